// A modal that the bot has opened, with each field as the app would show it.

import { perform } from "./actions.js";
import { dialog, field, h } from "./dom.js";

/** Each of these gives a field's element, and a function that reads what it holds. */
function textField({ kind, value, placeholder, required, least, most }, label) {
  const limits = kind === "file" ? { placeholder: "The text of the file to upload" } : { minLength: least, maxLength: most };
  const input = h(kind === "line" ? "input" : "textarea", { value, placeholder, required, dir: "auto", ...limits });
  const hint = most > 0 && most < 4000 && h("small.soft", null, `${least > 0 ? `From ${least} to` : "Up to"} ${most} characters`);
  return [field(label, [input, hint]), () => input.value];
}

function checkbox({ value }, label) {
  const box = h("input", { type: "checkbox", checked: Boolean(value) });
  return [h("label", null, box, " ", label), () => box.checked];
}

function menuField({ menu, label: name }, label, options) {
  const type = menu.most > 1 ? "checkbox" : "radio";
  const boxes = options.map(([value, , checked]) => h("input", { type, name, value, checked }));
  const rows = options.map(([value, description], at) => h("label", null, boxes[at], ` ${value} `, h("small.soft", null, description)));
  const chosen = () => boxes.filter((box) => box.checked).map((box) => box.value);
  return [h("fieldset", null, h("legend", null, label), h("small.soft", null, menu.placeholder), rows), chosen];
}

/** Whether it differs from nothing, or the bot had filled it in. */
function worthSending(shown, value) {
  const prefilled = shown.value || shown.menu?.options.some((option) => option.chosen);
  return Boolean(prefilled) || value === true || value.length > 0;
}

export function openModal({ modal, form, options }) {
  const fields = form.map((shown, at) => {
    const draw = { checkbox, menu: menuField }[shown.kind] ?? textField;
    return draw(shown, shown.required ? `${shown.label} *` : shown.label, options[at]);
  });
  const submit = () => {
    const answers = form.map((shown, at) => [shown, fields[at][1]()]).filter(([shown, value]) => worthSending(shown, value));
    return perform("fill", Object.fromEntries(answers.map(([shown, value]) => [shown.label, value])));
  };
  return dialog(modal, fields.map(([element]) => element), "Submit", submit);
}
