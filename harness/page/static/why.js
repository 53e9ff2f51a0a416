// Beside the chat: the bot's calls, its log, and its model.

import { after, announce, ask, each, list, request, room, view } from "./board.js";
import { $, clock, fill, followEnd, h, submitOnEnter, toast } from "./dom.js";

/** Keeps one element for each item of a list, and shows those of the platform that is open. */
function mirror(name, draw) {
  const elements = new Map();
  const content = h("div");
  const fit = (element) => (element.hidden = Boolean(element.platform) && element.platform !== room()?.platform);
  followEnd(fill($(name), content), content);
  each(name, (id, item) => {
    const old = elements.get(id);
    if (!item) return old?.remove(), elements.delete(id);
    const element = Object.assign(draw(item, id), { platform: item.platform });
    fit(element);
    elements.set(id, element);
    old ? old.replaceWith(element) : content.append(element);
  });
  after(["room"], () => elements.forEach(fit));
}

mirror("log", ({ at, text }) => h("div.logged", null, clock(at), h("span", null, text)));

mirror("calls", ({ at, call, sent, error, advice }) => {
  const head = [clock(at), h("code", { title: call }, call.replace(/\{\w+\}/g, "…").replaceAll("/", "/\u200b"))];
  const parameters = h("pre", null, sent || "No parameters.");
  if (!error) return h("details.call", null, h("summary.head", null, head), parameters);
  return h(
    "div.call.refused",
    null,
    h("div.head", null, head, h("span.tag.failed", null, "refused")),
    h("pre", null, error),
    h("p", null, advice),
    h("details", null, h("summary", null, "Parameters"), parameters),
  );
});

function answerBox(call, tools) {
  const kinds = [["says", "Say"], ...tools.map(([tool]) => [`calls:${tool}`, `Call ${tool}`]), ["fails", "Fail"]];
  const hints = { says: "What the model says, in Markdown", calls: 'The arguments as JSON: {"city": "Oslo"}', fails: "500, 429, hang, empty or cut" };
  const kind = h("select", { "aria-label": "What the model does" }, kinds.map(([value, label]) => h("option", { value }, label)));
  const kept = view.answer?.call === call ? view.answer.text : "";
  const input = h("textarea", { "aria-label": "The model's answer", placeholder: hints.says, value: kept, dir: "auto" });
  const schema = h("pre.schema", { hidden: true });
  const form = h("form.answer", null, input, schema, h("div", null, kind, h("button.primary", { type: "submit" }, "Answer")));
  kind.onchange = () => {
    input.placeholder = hints[kind.value.split(":")[0]];
    schema.textContent = tools.find(([tool]) => kind.value === `calls:${tool}`)?.[1] ?? "";
    schema.hidden = !schema.textContent;
  };
  input.oninput = () => (view.answer = { call, text: input.value });
  submitOnEnter(input);
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const tool = kind.value.startsWith("calls:") && kind.value.slice(6);
      const line = tool ? { calls: tool, with: JSON.parse(input.value || "{}") } : { [kind.value]: input.value };
      await request("answer", { call, line });
      $("text").focus();
    } catch (error) {
      toast(error.message);
    }
  };
  view.panel = "model";
  queueMicrotask(() => {
    announce("panel");
    if (!$("text").value) input.focus();
  });
  return form;
}

mirror("model", ({ at, messages, tools, waiting, answer, hangs }, id) => {
  const tool = ([name, schema]) => h("details", null, h("summary", null, name), h("pre", null, schema));
  const told = ([role, text, files]) => h("div.told", null, h("span.key", null, role), h("pre", { dir: "auto" }, text, files.map((type) => `\n[${type}]`)));
  const earlier = messages.slice(0, -1);
  return h(
    "div.asked",
    null,
    h("div.head", null, clock(at), h("strong", null, `Call ${id}`)),
    earlier.length > 0 && h("details", null, h("summary", null, `${earlier.length} earlier message${earlier.length > 1 ? "s" : ""}`), earlier.map(told)),
    tools.length > 0 && h("details", null, h("summary", null, `${tools.length} tool${tools.length > 1 ? "s" : ""}`), tools.map(tool)),
    messages.slice(-1).map(told),
    answer && told(["model", answer, []]),
    hangs && h("p.remark", null, "This call is never answered. The chat goes on once the bot gives up on it, or when you press Restart bot."),
    waiting && answerBox(Number(id), tools),
  );
});

after(["manner"], () => ($("ask").checked = list("manner").get("").ask));
$("ask").onchange = () => ask("manner", { ask: $("ask").checked });
