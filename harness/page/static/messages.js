// The messages of each room, and what can be done to one.

import { act, formFor } from "./actions.js";
import { after, ask, each, list, room, setup, view } from "./board.js";
import { failureCard } from "./cells.js";
import { say, setContext } from "./composer.js";
import { $, drawn, fill, followEnd, h, keepingFocus, menu, place, titled, toast } from "./dom.js";

const PER_BLOCK = 40;
const EMOJI = ["👍", "❤", "🔥", "🎉", "😁", "👎"];

const rows = new Map();
const columns = new Map();
const toEnd = followEnd($("scroller"), $("messages"), $("typing"));
let typingTimer;
let loaded = false;

function column(id) {
  if (!columns.has(id)) columns.set(id, h("div", null, h("div.block")));
  return columns.get(id);
}

/** Rows are kept in blocks, so that the browser can skip those that are out of sight. */
function insert(row, item) {
  let block = column(item.room).lastChild;
  while (block.previousSibling && block.firstChild?.item.order > item.order) block = block.previousSibling;
  const later = [...block.children].find((other) => other.item.order > item.order);
  if (!later && !block.nextSibling && block.children.length >= PER_BLOCK) block.after((block = h("div.block")));
  block.insertBefore(row, later ?? null);
}

each("lines", (id, item) => {
  let row = rows.get(id);
  if (!item) return row?.remove(), rows.delete(id);
  if (!row) {
    rows.set(id, (row = h("div.row", { tabIndex: -1, item })));
    insert(row, item);
    if (loaded && item.room !== view.room) document.dispatchEvent(new CustomEvent("unread", { detail: item.room }));
  }
  const focused = row.contains(document.activeElement);
  const more = item.message && h("button.icon.more", { "aria-label": "Message actions", "aria-haspopup": "menu" }, "⋯");
  row.item = item;
  fill(row, item.failure ? failureCard(item.failure) : drawn(item.html), more);
  if (focused) row.focus({ preventScroll: true });
});

function showEmpty() {
  if (!room()) return;
  const empty = !column(view.room).querySelector(".row");
  $("empty").hidden = !empty;
  if (!empty) return;
  const commands = room().commands.map(({ name }) => name).filter((name) => name[0] === "/");
  const usual = room().platform === "telegram" ? ["/start", "Hello"] : ["Hello"];
  const tries = setup().tries.length ? setup().tries : [...new Set([...commands, ...usual])].slice(0, 6);
  const buttons = tries.map((text) => h("button", { onclick: () => say(text), "data-key": text }, text));
  const where = `This is a sandbox on your machine. Nothing here reaches ${titled(room().platform)}.`;
  keepingFocus($("empty"), () =>
    fill($("empty"), h("strong", null, "Say something to the bot"), h("p", null, where), h("div.tries", null, buttons)),
  );
}

function showTyping() {
  const typing = list("typing").get(view.room);
  const left = typing && typing.at + setup().typing[room().platform] - Date.now() / 1000;
  clearTimeout(typingTimer);
  $("typing").hidden = !(left > 0);
  if (!(left > 0)) return;
  fill($("typing"), typing.draft && h("div.draft", { dir: "auto" }, typing.draft), "The bot is typing…");
  typingTimer = setTimeout(showTyping, left * 1000 + 20);
}

after(["room", "setup"], () => {
  if (!room()) return;
  $("messages").className = `chat ${room().platform}`;
  fill($("messages"), column(view.room));
  toEnd();
  loaded = true;
});
after(["room", "rooms", "lines"], showEmpty);
after(["room", "typing"], showTyping);
document.addEventListener("acted", toEnd);

function actionsOn(row) {
  const { message: subject, bot, own } = row.item;
  const can = (action) => room().actions.includes(action);
  const words = row.querySelector(".words")?.textContent ?? "this message";
  const inMenu = room().commands.filter(({ name }) => name[0] !== "/");
  const react = (emoji) => [emoji, "", () => act("react", emoji, { subject })];
  const reactions = [...EMOJI.map(react), ["Another…", "", () => formFor("react", { subject })]];
  const keys = [...row.querySelectorAll("[data-kind=button]:enabled")];
  const twice = keys.map((key) => [key.textContent, "", () => act("click", Number(key.dataset.press), { subject, times: 2 })]);
  return [
    ["Reply", "", () => setContext({ action: "send", subject, words })],
    bot && can("react") && ["React…", "", () => menu(row.querySelector(".more"), reactions)],
    twice.length > 0 && ["Press twice…", "Both presses arrive before any answer", () => menu(row.querySelector(".more"), twice)],
    can("forward") && ["Forward here", "", () => act("forward", "", { subject })],
    own && ["Edit", "", () => setContext({ action: "edit", subject, words }, own.text.replace(room().address, "").trim())],
    own && ["Delete", "", () => act("delete", true, { subject })],
    ...inMenu.map(({ name }) => can("menu") && [name, "The bot's command", () => act("menu", name, { subject })]),
  ].filter(Boolean);
}

$("messages").onclick = ({ target }) => {
  const button = target.closest("button");
  const row = button?.closest(".row");
  if (!row) return;
  const { message: subject } = row.item;
  const { press, kind, vote, choose } = button.dataset;
  const ticked = [...button.parentNode.querySelectorAll(":checked")].map((box) => box.value.trim());
  if (kind === "pay") act("pay", true, { subject });
  else if (kind === "web_app") formFor("web_app", { subject });
  else if (kind === "contact" || kind === "location") formFor(kind);
  else if (press) act("click", Number(press), { subject });
  else if (vote !== undefined && button.value) act("vote", [button.value.trim()], { subject });
  else if (vote === undefined && !choose) menu(button, actionsOn(row));
  else if (!ticked.length) toast("Pick at least one first.");
  else if (choose) act("choose", ticked, { subject, menu: Number(choose) });
  else act("vote", ticked, { subject });
};

$("messages").onsubmit = (event) => {
  event.preventDefault();
  event.target.querySelector("[data-choose]")?.click();
};

$("scroller").onkeydown = (event) => {
  const row = event.target.closest(".row");
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (event.key === "Escape") $("text").focus();
  if (event.key === "Enter" && row === event.target) event.preventDefault(), row.querySelector(".more")?.click();
  if (!step || event.shiftKey || event.target.matches("audio, video, input")) return;
  event.preventDefault();
  const all = [...$("messages").querySelectorAll(".row")];
  const at = row ? all.indexOf(row) + step : all.length - 1;
  (all[Math.max(at, 0)] ?? $("text")).focus();
};

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const text = selection.toString().trim();
  const rowOf = (node) => (node instanceof Element ? node : node?.parentElement)?.closest("#messages .row");
  const row = text ? rowOf(selection.anchorNode) : null;
  $("picker").hidden = !row?.item.bot;
  if ($("picker").hidden) return;
  const pick = (key, label) => {
    const onclick = () => {
      ask("pick", { room: view.room, message: row.item.message, key, text });
      selection.removeAllRanges();
    };
    return h("button", { onclick, onmousedown: (event) => event.preventDefault() }, label);
  };
  fill($("picker"), pick("contains", "Expect this"), pick("never", "Never this"));
  place($("picker"), selection.getRangeAt(0).getBoundingClientRect());
});
