// What is offered while a command is typed: its name, its options, and the bot's own suggestions.

import { request, room, view } from "./board.js";
import { $, fill, h } from "./dom.js";

const PAUSE_MS = 200;

const text = $("text");
let completions = [];
let highlighted = -1;
let timer;

export function write(value) {
  text.value = value;
  text.focus();
  text.dispatchEvent(new Event("input"));
}

function show() {
  const option = ({ label, hint, value }, at) => {
    const state = { role: "option", id: `completion-${at}`, "aria-selected": at === highlighted };
    const onmousedown = (event) => {
      event.preventDefault();
      write(value);
    };
    return h("li", { ...state, onmousedown }, h("strong", null, label), h("span", null, hint));
  };
  fill($("completions"), completions.map(option)).hidden = !completions.length;
  text.setAttribute("aria-activedescendant", highlighted < 0 ? "" : `completion-${highlighted}`);
  $("completions").children[highlighted]?.scrollIntoView({ block: "nearest" });
}

function offer(found) {
  [completions, highlighted] = [found, -1];
  show();
}

const commandOf = (typed) => room().commands.find(({ name }) => typed.startsWith(`${name} `));

function namesAndOptions(typed) {
  const names = room()
    .commands.filter(({ name }) => name.startsWith(typed))
    .map(({ name, description, options }) => ({ label: [name, ...options].join(" "), hint: description, value: `${name} ` }));
  const [, before, word] = typed.match(/^(.*\s)?(\S*)$/s) ?? [];
  const options = (commandOf(typed)?.options ?? [])
    .filter((name) => name.startsWith(word) && !typed.includes(` ${name}:`))
    .map((name) => ({ label: `${name}:`, hint: "option", value: `${before}${name}:` }));
  return [...names, ...options];
}

/** The line with `value` in place of what is typed for its last option. */
export function withValue(typed, value) {
  const command = commandOf(typed) ?? { name: typed, options: [] };
  const starts = command.options.map((name) => [typed.lastIndexOf(` ${name}:`), name.length + 2]).filter(([at]) => at >= 0);
  if (starts.length) return typed.slice(0, Math.max(...starts.map(([at, length]) => at + length))) + value;
  return `${command.name} ${command.options.length ? `${command.options[0]}:` : ""}${value}`;
}

async function askTheBot(typed) {
  const found = await request("suggest", { room: view.room, text: typed, by: $("by").value }).catch(() => []);
  if (text.value !== typed || document.activeElement !== text) return;
  const suggestions = found.map(([label, value]) => ({ label, hint: "suggestion", value: withValue(typed, value) }));
  offer([...completions, ...suggestions.filter(({ value }) => value !== typed)]);
}

export function complete() {
  const typed = text.value;
  clearTimeout(timer);
  offer(typed[0] === "/" ? namesAndOptions(typed) : []);
  if (room().actions.includes("suggest") && commandOf(typed)?.options.length) timer = setTimeout(askTheBot, PAUSE_MS, typed);
}

export const close = () => offer([]);

/** Returns whether the key was one for the list. */
export function handleKey({ key, shiftKey, isComposing }) {
  if (!completions.length || shiftKey || isComposing) return false;
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (step) {
    highlighted = (Math.max(highlighted, step < 0 ? 0 : -1) + step + completions.length) % completions.length;
    show();
  } else if (key === "Tab" || (key === "Enter" && highlighted >= 0)) write(completions[Math.max(highlighted, 0)].value);
  else if (key === "Escape") close();
  else return false;
  return true;
}
