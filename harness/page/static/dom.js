// Small parts that every view is built from. Text goes in as text; only `drawn` takes the server's HTML.

/** @type {(id: string) => any} */
export const $ = (id) => document.getElementById(id);

/**
 * h("button.quiet", { onclick }, "Label"). Children that are false, null or empty are left out.
 * @returns {any}
 */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.includes("-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter(Boolean));
  return element;
}

/** A line as harness/report/drawing.py drew it, with all of the bot's text escaped. */
export function drawn(html) {
  const template = h("template", { innerHTML: html });
  for (const embed of template.content.querySelectorAll("[data-colour]")) {
    embed.style.borderLeftColor = embed.dataset.colour;
  }
  return template.content.firstElementChild;
}

/** Draws an element anew, and gives the focus back to the part with the same `data-key`. */
export function keepingFocus(element, draw) {
  const key = element.contains(document.activeElement) && document.activeElement.getAttribute("data-key");
  draw();
  if (key) [...element.querySelectorAll("[data-key]")].find((part) => part.dataset.key === key)?.focus();
}

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

function neighbour(event, among) {
  if (!(event.key in STEPS)) return null;
  event.preventDefault();
  return among.at((among.indexOf(document.activeElement) + STEPS[event.key]) % among.length);
}

/** `choices` are [id, ...label]. */
export function tabs(element, choices, chosen, choose) {
  element.onkeydown = (event) => {
    const next = neighbour(event, [...element.children]);
    next?.focus();
    next?.click();
  };
  const tab = ([id, ...label]) => {
    const state = { "aria-selected": id === chosen, tabIndex: id === chosen ? 0 : -1, "data-key": id };
    return h("button", { role: "tab", ...state, onclick: () => choose(id) }, label);
  };
  const fresh = choices.map(tab);
  // A button that is replaced between press and release would lose the click.
  const same = fresh.length === element.children.length && fresh.every((t, at) => t.isEqualNode(element.children[at]));
  if (!same) keepingFocus(element, () => fill(element, fresh));
}

/** `entries` are [label, hint, action]. */
export function menu(anchor, entries) {
  const entry = ([label, hint, action]) =>
    h("button", { role: "menuitem", onclick: () => (box.hidePopover(), action()) }, label, hint && h("small", null, hint));
  const box = h("div.floating.menu", { role: "menu", popover: "auto" }, entries.map(entry));
  box.onkeydown = (event) => neighbour(event, [...box.children])?.focus();
  box.ontoggle = (event) => event.newState === "closed" && box.remove();
  document.body.append(box);
  box.showPopover();
  place(box, anchor.getBoundingClientRect());
  box.firstChild.focus();
}

/** Above the rectangle if there is room, else below. */
export function place(box, { left, top, bottom }) {
  const { offsetWidth: width, offsetHeight: height } = box;
  box.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
  box.style.top = `${Math.max(8, top > height + 14 ? top - height - 6 : Math.min(bottom + 6, innerHeight - height - 8))}px`;
}

/** A form in a dialog. It stays open, with the error, if `submit` throws. */
export function dialog(title, body, label, submit) {
  const error = h("p.error", { role: "alert", hidden: true });
  const button = submit && h("button.primary", { type: "submit" }, label);
  const close = h("button.quiet", { onclick: () => box.close() }, submit ? "Cancel" : label);
  const form = h("form", null, h("h2", null, title), body, error, h("footer", null, close, button));
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      await submit();
      box.close();
    } catch ({ message }) {
      Object.assign(error, { hidden: false, textContent: message });
      button.disabled = false;
    }
  };
  document.body.append(box);
  box.showModal();
  return box;
}

/** Enter submits the box's form, and Shift+Enter makes a new line. */
export function submitOnEnter(box) {
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
}

export const field = (label, input) => h("label.field", null, label, input);

let toastTimer;

export function toast(text) {
  Object.assign($("toast"), { hidden: false, textContent: text, onclick: () => ($("toast").hidden = true) });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 9000);
}

/** Keeps a list at its end as it grows, unless the user has scrolled up. Returns a way to go there. */
export function followEnd(scroller, ...contents) {
  let following = true;
  let before = 0;
  const go = () => {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
    before = scroller.scrollTop;
  };
  scroller.addEventListener("scroll", () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 30;
    following = atEnd || (following && scroller.scrollTop >= before);
    before = scroller.scrollTop;
  });
  const observer = new ResizeObserver(() => following && go());
  for (const element of [scroller, ...contents]) observer.observe(element);
  return go;
}

export const clock = (at) => h("time", null, new Date(at * 1000).toLocaleTimeString([], { hour12: false }));
export const titled = (word) => word[0].toUpperCase() + word.slice(1).replaceAll("_", " ");
