// The check that the talk becomes: its steps and expectations, Run and Save.

import { after, ask, list, request, setup, takeEntry, view } from "./board.js";
import { cellView, failureCard, statusTag } from "./cells.js";
import { $, dialog, field, fill, followEnd, h, keepingFocus, submitOnEnter, toast } from "./dom.js";

const take = () => takeEntry()[1];
const here = (more) => ({ room: view.room, ...more });
const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const pairs = (step) => step.expect.map(({ key, typed }) => [key, typed]);
const earlier = () => [...list("earlier").values()].find(({ rooms }) => rooms.includes(view.room));
const HOLE = /((?<!\{)\{(?:\*|\?\w*)\}|\{(?:\*|\?\w*)\}(?!\}))/;
const VERDICTS = new Map([
  [true, ["div.expected", "Edit"]],
  [false, ["div.expected.unmet", "The answer in the chat does not meet this. Edit"]],
  [null, ["div.expected.untried", "Only Run can tell whether this holds. Edit"]],
]);
let shownSteps = new Map();

/** With no `at`, it is a new one. */
function editExpectation(step, at) {
  const [key, value] = pairs(step)[at] ?? ["contains", ""];
  const kind = h("select", null, setup().expectations.map((name) => h("option", { selected: name === key }, name)));
  const input = h("textarea.code", { value, required: true, autofocus: true, dir: "auto", spellcheck: false });
  submitOnEnter(input);
  const hint = h("p.soft", null, "Text needs no quotes. Other values are written as in a matrix: true, 2, { min = 1 }. In exactly, {?} is any word and {*} any text.");
  dialog("Expectation", [field("Expect", kind), field("Value", input), hint], "Keep", () => {
    const expect = pairs(step).toSpliced(at ?? Infinity, 1, [kind.value, input.value]);
    return request("expect", here({ step: step.index, expect }));
  });
}

function tomlLine(line) {
  const [, key, rest] = line.match(/^(\S+)( = .*)$/s);
  return h("div", null, h("span.key", null, key), rest);
}

/** The value, with each hole of a snapshot marked as unchecked. */
function marked({ key, value }) {
  if (key !== "exactly") return value;
  const title = (hole) => `Not checked: ${hole === "{*}" ? "any text" : "any one word"} passes here`;
  return value.split(HOLE).map((part, at) => (at % 2 ? h("mark", { title: title(part) }, part) : part));
}

/** A step as its TOML. The controls' labels come from the style sheet, so that the text is only the TOML. */
function stepView(step) {
  const set = (expect) => ask("expect", here({ step: step.index, expect }));
  const control = (kind, label, key, onclick) =>
    h(`button.${kind}`, { "aria-label": label, title: label, "data-key": `${step.index}.${key}`, onclick });
  const expectation = (each, ...text) => {
    const at = step.expect.indexOf(each);
    const [selector, title] = VERDICTS.get(each.holds);
    // The texts of a snapshot are one expectation.
    const rest = pairs(step).filter(([key], index) => index !== at && !(key === "exactly" && each.key === key));
    return h(
      selector,
      null,
      h("button.value", { title, "data-key": `${step.index}.${at}`, onclick: () => editExpectation(step, at) }, text),
      control("icon.remove", `Remove ${each.key} ${each.typed}`, `x${at}`, () => set(rest)),
    );
  };
  const ofKey = ([key, some]) => {
    const name = h("span.key", null, `expect.${key}`);
    if (some.length === 1) return expectation(some[0], name, " = ", marked(some[0]));
    return [h("div", null, name, " = ["), some.map((each) => expectation(each, "  ", marked(each), ",")), h("div", null, "]")];
  };
  return h(
    "li.step",
    null,
    h(
      "div.table",
      null,
      h("span", null, "[[check.step]]"),
      step.edited && control("quiet.again", "Propose again", "again", () => set(null)),
      control("quiet.add", "Add an expectation", "add", () => editExpectation(step)),
      control("icon.remove", "Leave this step out", "drop", () => ask("drop", here({ step: step.index }))),
    ),
    step.does.map(tomlLine),
    [...Map.groupBy(step.expect, ({ key }) => key)].map(ofKey),
    step.remarks.map((remark) => h("div.remark", null, `# ${remark}`)),
  );
}

function showTake() {
  const { steps = [], name, everywhere, head, closing, full } = take() ?? {};
  $("no-steps").hidden = steps.length > 0;
  $("recording").hidden = $("run").disabled = $("copy").disabled = $("save").disabled = !steps.length;
  $("start-over").disabled = !take();
  $("undo").disabled = !(take()?.undo || earlier()?.undo);
  $("everywhere").parentNode.hidden = list("bots").size < 2;
  if (!take()) return;
  if (document.activeElement !== $("name")) $("name").value = name;
  $("everywhere").checked = everywhere;
  fill($("head"), h("div.table", null, "[[check]]"), head.map(tomlLine));
  const why = () => h("div.remark", null, "# Added, to show that the bot is still alive.");
  fill($("closing"), closing.map((lines) => h("li.step", null, h("div.table", null, "[[check.step]]"), lines.map(tomlLine), why())));
  Object.assign($("full"), { hidden: !full, textContent: `A recording holds ${full} steps. Start over to record more.` });
  const before = shownSteps;
  shownSteps = new Map(steps.map((step) => [JSON.stringify(step), step]).map(([id, step]) => [id, before.get(id) ?? stepView(step)]));
  keepingFocus($("steps"), () => {
    for (const [id, element] of before) if (!shownSteps.has(id)) element.remove();
    [...shownSteps.values()].forEach((element, at) => element.isConnected || $("steps").insertBefore(element, $("steps").children[at] ?? null));
  });
}

function showEarlier() {
  const recording = (toml, at) => h("details", null, h("summary", null, `Earlier recording ${at + 1}`), h("pre", null, toml));
  fill($("earlier"), (earlier()?.tomls ?? []).map(recording));
}

function showTrial() {
  const trial = list("trials").get(take()?.id);
  const shown = JSON.stringify([trial, trial?.toml === take()?.toml]);
  $("trial").hidden = !trial;
  if (!trial || $("trial").shown === shown) return;
  const verdict = (cell) => [
    h(
      "div.verdict",
      null,
      statusTag(cell),
      h("code", null, cell.name),
      cell.chats.length > 0 && h("button.quiet", { onclick: () => dialog(cell.name, cellView(cell), "Close").classList.add("wide") }, "See the run"),
    ),
    cell.failure && failureCard({ ...cell.failure, place: "" }),
  ];
  fill(
    $("trial"),
    trial.running && h("p.busy", null, `Running on a fresh copy of the bot. Each step waits up to ${trial.running} s.`),
    trial.error && h("pre.error", null, trial.error),
    trial.cells?.map(verdict),
    !trial.running && trial.toml !== take().toml && h("p.remark", null, "The check has changed since this run."),
  ).shown = shown;
}

function save() {
  const paths = list("matrices").get("");
  const path = h("input", { value: view.matrix ?? paths[0], required: true, list: "matrices", spellcheck: false });
  const name = h("input", { value: take().name, required: true, spellcheck: false });
  const body = [
    field("Name", name),
    field("Matrix", path),
    h("datalist", { id: "matrices" }, paths.map((value) => h("option", { value }))),
    h("p.soft", null, "The check is added at the end of that file. Nothing in the file is changed. Files that it sends are written beside it."),
  ];
  dialog("Save the check", body, "Save", async () => {
    const saved = await request("save", here({ path: path.value, name: name.value }));
    view.matrix = saved.path;
    const command = `${setup().run} --matrix ${quoted(saved.path)} --check ${quoted(saved.check)}`;
    setTimeout(() => dialog("Saved", [h("p", null, `It is in ${saved.path}. To run it:`), h("pre", null, command)], "Close"));
  });
}

followEnd($("recording").parentNode, $("recording"));

const rename = () => ask("name", here({ name: $("name").value, everywhere: $("everywhere").checked }));
$("name").onchange = rename;
$("everywhere").onchange = rename;
$("run").onclick = () => ask("run", here());
$("save").onclick = save;
$("undo").onclick = () => ask("undo", here());
$("start-over").onclick = () => ask("start-over", here()).then(() => $("text").focus());
$("copy").onclick = () => navigator.clipboard.writeText(take().toml).then(() => toast("Copied."), (error) => toast(error.message));
after(["takes", "earlier", "room", "setup"], showTake);
after(["earlier", "room"], showEarlier);
after(["trials", "takes", "room"], showTrial);
