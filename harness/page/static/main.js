// The frame: which platform, room and panel are shown, and whether the bot runs.

import { after, announce, ask, connect, list, room, setup, view } from "./board.js";
import { $, h, tabs, titled } from "./dom.js";
import "./cells.js";
import "./composer.js";
import "./messages.js";
import "./recorder.js";
import "./why.js";

const unread = new Set();
const badge = (count, kind) => count > 0 && h(`span.count.${kind}`, null, String(count));

function enter(id) {
  view.room = id;
  view[room().platform] = id;
  announce("room");
}

function showRooms() {
  const rooms = [...list("rooms")].sort(([, a], [, b]) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1]);
  const on = (platform) => rooms.filter(([, each]) => each.platform === platform);
  const dot = (ids) => ids.some((id) => unread.has(id)) && h("span.dot", { role: "img", "aria-label": "new messages" });
  const platforms = [...list("bots").keys()];
  if (!rooms.length) return;
  if (!room()) return enter(on(platforms[0])[0][0]);
  unread.delete(view.room);
  const first = (platform) => view[platform] ?? on(platform)[0][0];
  const platformTabs = platforms.map((name) => [name, titled(name), dot(on(name).map(([id]) => id))]);
  tabs($("platforms"), platformTabs, room().platform, (name) => enter(first(name)));
  tabs($("rooms"), on(room().platform).map(([id, each]) => [id, each.title, dot([id])]), view.room, enter);
}

function showPanels() {
  if (!room()) return;
  const count = (name, fits) => [...list(name).values()].filter(fits).length;
  const panels = [
    ["check", "Check"],
    ["calls", "Calls", badge(count("calls", (call) => call.error && call.platform === room().platform), "failed")],
    ["log", "Log"],
    ["model", "Model", badge(count("model", (call) => call.waiting), "waiting")],
  ];
  const chosen = view.panel ?? "check";
  for (const [id] of panels) $(`${id}-panel`).hidden = id !== chosen;
  tabs($("panels"), panels.slice(0, setup().model ? 4 : 3), chosen, (id) => {
    view.panel = id;
    announce("panel");
  });
}

function showBot() {
  if (!room()) return;
  const { state, detail } = list("bots").get(room().platform);
  Object.assign($("bot-state"), { textContent: titled(state), className: `state ${state}` });
  Object.assign($("restart"), { hidden: false, disabled: state === "starting", className: state === "exited" ? "primary" : "" });
  $("died").hidden = state !== "exited";
  // The error is at the end of a bot's last output.
  const output = $("died").lastChild;
  output.textContent = detail.slice(detail.indexOf("\n") + 1);
  output.scrollTop = output.scrollHeight;
  $("died").firstChild.textContent = `The bot is not running. ${detail.includes("\n") ? detail.split("\n", 1)[0] : ""}`;
}

function start() {
  $("live").hidden = false;
  $("subject").textContent = $("subject").title = setup().bot;
  $("text").focus();
}

after(["setup"], () => setup().actions && start());
after(["rooms", "room", "unread"], showRooms);
after(["calls", "model", "room", "panel", "setup"], showPanels);
after(["bots", "room"], showBot);
$("restart").onclick = () => ask("restart", { room: view.room });
document.addEventListener("unread", (/** @type {CustomEvent} */ { detail }) => {
  unread.add(detail);
  announce("unread");
});
connect();
