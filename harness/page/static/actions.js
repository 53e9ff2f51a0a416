// Doing an action. Its form follows from the shape of its value, so a new action needs nothing here.

import { request, setup, view } from "./board.js";
import { $, dialog, field, h, titled, toast } from "./dom.js";

const SHAPES = {
  point: [["Latitude", "Longitude"], (values) => values.map(Number)],
  contact: [["Name", "Phone"], ([name, phone]) => ({ name, phone })],
  duration: [["Time, such as 5s"], ([time]) => time],
  name: [["Name"], ([name]) => name],
};

/** Throws what the server refuses. */
export function perform(action, value, more) {
  document.dispatchEvent(new Event("acted"));
  return request("act", { room: view.room, by: $("by").value, mention: $("mention").checked, action, value, ...more });
}

export function act(action, value, more) {
  return perform(action, value, more).then(
    () => true,
    (error) => (toast(error.message), false),
  );
}

/** Asks for the action's value, if it takes one. */
export function formFor(action, more) {
  const { takes, does } = setup().actions[action];
  if (takes === "true") return act(action, true, more);
  const [labels, value] = SHAPES[takes] ?? [["Text"], ([text]) => text];
  const inputs = labels.map(() => h("input", { required: true, dir: "auto" }));
  const body = [h("p.soft", null, does.replaceAll("`", "")), labels.map((label, at) => field(label, inputs[at]))];
  dialog(titled(action), body, "Send", () => perform(action, value(inputs.map((input) => input.value)), more));
}
