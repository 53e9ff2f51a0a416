// Writing a message: its text, files, completions, and what the app offers in return.

import { act, formFor } from "./actions.js";
import { after, list, room, setup, view } from "./board.js";
import { close, complete, handleKey, withValue, write } from "./completions.js";
import { $, fill, h, menu, titled, toast } from "./dom.js";
import { openModal } from "./modal.js";

/** How long a message waits for the one before it. A command may wait far longer for its response. */
const PATIENCE_MS = 500;

const text = $("text");
const filesByRoom = new Map();
let sending = Promise.resolve();
let modal;

const draft = () => view.drafts?.[view.room] ?? {};
const files = () => filesByRoom.get(view.room) ?? [];

function keep(change) {
  view.drafts = { ...view.drafts, [view.room]: { ...draft(), ...change } };
}

/** The next message replies to another, or edits one. What was typed before an edit comes back after it. */
export function setContext(context, value = text.value) {
  const { unsent } = draft();
  const editing = context?.action === "edit";
  keep({ context, unsent: editing ? (unsent ?? text.value) : undefined });
  showContext();
  write(editing ? value : (unsent ?? value));
}

export function say(value) {
  write(value);
  $("composer").requestSubmit();
}

function showContext() {
  const { context } = draft();
  $("context").hidden = !context;
  if (!context) return;
  const cancel = h("button.icon", { "aria-label": "Cancel", onclick: () => setContext(null) }, "×");
  fill($("context"), h("strong", null, context.action === "edit" ? "Editing" : "Replying to"), h("span", null, context.words), cancel);
}

function setFiles(entries) {
  filesByRoom.set(view.room, entries);
  const chip = (entry) => {
    const options = setup().kinds.map((kind) => h("option", { selected: kind === entry.kind }, kind));
    const onchange = ({ target }) => (entry.kind = target.value);
    const remove = () => {
      setFiles(files().filter((other) => other !== entry));
      text.focus();
    };
    return h(
      "span.chip",
      null,
      entry.file.name,
      h("select", { "aria-label": `Send ${entry.file.name} as`, onchange }, options),
      h("button.icon", { "aria-label": `Remove ${entry.file.name}`, onclick: remove }, "×"),
    );
  };
  fill($("files"), entries.map(chip)).hidden = !entries.length;
}

function attach(chosen) {
  for (const file of chosen) {
    if (file.size > setup().largest) toast(`${file.name} is over the limit of ${setup().largest / 2 ** 20} MiB.\nAttach a smaller file.`);
    else setFiles([...files(), { file, kind: /^image\/(png|jpeg)$/.test(file.type) ? "photo" : "document" }]);
  }
  text.focus();
}

function encoded({ file, kind }) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, kind, content: String(reader.result).split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

/** A message that was refused goes back into the box, unless the user has gone on. */
async function deliver(value, sent, context, more) {
  try {
    if (await act(context?.action ?? "send", value, { ...more, files: await Promise.all(sent.map(encoded)) })) return;
  } catch (error) {
    toast(error.message);
  }
  if (view.room !== more.room || text.value || files().length) return;
  setFiles(sent);
  setContext(context, value);
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const [value, sent, { context }] = [text.value.trim(), files(), draft()];
  if (!value && !sent.length) return;
  const more = { room: view.room, subject: context?.subject, by: $("by").value, mention: $("mention").checked };
  const waiting = h("div", null, `Sending ${sent.map(({ file }) => file.name).join(", ") || value.slice(0, 60)}…`);
  if (sent.length || $("sending").children.length) $("sending").append(waiting);
  setFiles([]);
  setContext(null, "");
  // In turn, so that messages keep their order, however long an upload takes.
  sending = sending.then(() => {
    const done = deliver(value, sent, context, more).finally(() => waiting.remove());
    return sent.length ? done : Promise.race([done, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
  });
};

text.oninput = () => {
  keep({ text: text.value });
  complete();
};

text.onblur = close;

text.onkeydown = (event) => {
  if (handleKey(event)) event.preventDefault();
  else if (event.key === "Escape") setContext(null);
  else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    $("composer").requestSubmit();
  } else if (event.key === "ArrowUp" && !text.value) {
    event.preventDefault();
    [...$("messages").querySelectorAll(".row")].at(-1)?.focus();
  }
};

text.onpaste = ({ clipboardData }) => attach(clipboardData.files);
$("chooser").onchange = ({ target }) => (attach(target.files), (target.value = ""));
$("talk").ondragover = (event) => event.preventDefault();
$("talk").ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach(event.dataTransfer.files);
};
$("by").addEventListener("change", () => (view.actors = { ...view.actors, [room().platform]: $("by").value }));
$("mention").addEventListener("change", () => (view.unmentioned = !$("mention").checked));

$("more").onclick = () => {
  const typed = ["send", "slash"];
  const others = Object.entries(setup().actions)
    .filter(([action, { aimed }]) => !aimed && !typed.includes(action) && room().actions.includes(action))
    .map(([action, { does }]) => [titled(action), does.replaceAll("`", ""), () => formFor(action)]);
  menu($("more"), [["Attach files", "Or drop them on the chat.", () => $("chooser").click()], ...others]);
};

function showOffer() {
  const offer = [...list("offers").values()].find((each) => each.room === view.room);
  const open = offer && view.dismissed !== offer.step;
  const dismiss = () => ((view.dismissed = offer.step), showOffer());
  if (open && offer.modal && !modal) {
    modal = openModal(offer);
    modal.addEventListener("close", () => ((modal = null), dismiss()));
  }
  const pick = (at) => {
    dismiss();
    if (offer.to === "suggest") write(withValue(offer.typed, offer.values[at]));
    else act("click", offer.names[at]);
  };
  const choices = open ? offer.choices.map((choice, at) => h("button", { onclick: () => pick(at) }, choice)) : [];
  const shut = h("button.icon", { "aria-label": "Close the results", onclick: dismiss }, "×");
  fill($("offers"), choices, shut).hidden = !choices.length;
}

after(["room", "setup"], () => {
  if (!room()) return;
  text.value = draft().text ?? "";
  text.placeholder = `Message in ${room().title}${room().commands.length ? ", or / for commands" : ""}`;
  $("manner").hidden = room().place === "dm";
  // On Discord the sender is a bot, and most bots ignore other bots.
  $("by").value = view.actors?.[room().platform] ?? (room().platform === "discord" ? "person" : "sender");
  setFiles(files());
  $("mention").checked = !view.unmentioned;
  showContext();
});
after(["room", "offers"], showOffer);
