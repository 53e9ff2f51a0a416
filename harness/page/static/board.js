// The page's copy of the server's board, and the way to ask the server for something.

import { $, toast } from "./dom.js";

const lists = new Map();
const onEach = new Map();
const onBatch = [];

export function list(name) {
  if (!lists.has(name)) lists.set(name, new Map());
  return lists.get(name);
}

/** `listener(id, item)` hears of each change to the list. The item is null once it has gone. */
export function each(name, listener) {
  onEach.set(name, listener);
}

/** `listener` is called once after a batch that changed any of these lists. */
export function after(names, listener) {
  onBatch.push([names, listener]);
}

/** For what the user changes on the page itself, such as the room. */
export function announce(...names) {
  for (const [wanted, listener] of onBatch) if (wanted.some((name) => names.includes(name))) listener();
}

export function connect() {
  const link = new WebSocket(new URL("changes", location.href).href.replace("http", "ws"));
  const lost = !$("offline").hidden;
  link.onopen = () => lost && location.reload();
  link.onclose = () => {
    $("offline").hidden = false;
    setTimeout(connect, 2000);
  };
  link.onmessage = ({ data }) => {
    const changes = JSON.parse(data);
    for (const [name, id, item] of changes) item === null ? list(name).delete(id) : list(name).set(id, item);
    for (const [name, id, item] of changes) onEach.get(name)?.(id, item);
    announce(...new Set(changes.map(([name]) => name)));
  };
}

/** Throws an error with the server's cause and fix. */
export async function request(command, body) {
  const response = await fetch(`do/${command}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("harness chat does not answer.");
  });
  const answer = await response.json().catch(() => ({ cause: response.statusText }));
  if (!response.ok) throw new Error([answer.cause, answer.fix].filter(Boolean).join("\n"));
  return answer;
}

/** Shows a refusal itself. Gives whether it was done. */
export function ask(command, body) {
  return request(command, body).then(
    () => true,
    (error) => (toast(error.message), false),
  );
}

/** What the user has chosen and typed. It outlives a reload. */
export const view = new Proxy(JSON.parse(sessionStorage.getItem(location.pathname) ?? "{}"), {
  set(kept, key, value) {
    kept[key] = value;
    sessionStorage.setItem(location.pathname, JSON.stringify(kept));
    return true;
  },
});

export const setup = () => list("setup").get("");
export const room = () => list("rooms").get(view.room);
export const takeEntry = () => [...list("takes")].find(([, take]) => take.rooms.includes(view.room)) ?? [];
