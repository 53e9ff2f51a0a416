// Node runs this before the bot, through --require in NODE_OPTIONS. It has the rules of harness_preload/routes.py.
// The HTTP clients are redirected, so every framework built on one is; sockets and DNS refuse the rest.
"use strict";

const childProcess = require("child_process");
const diagnostics = require("diagnostics_channel");
const dns = require("dns");
const fs = require("fs");
const http = require("http");
const https = require("https");
const Module = require("module");
const net = require("net");
const path = require("path");
const tls = require("tls");

// The sandbox's variables as they were before the bot's own .env could change them.
const saved = (process.env.HARNESS_REDIRECT || "").split(" ").filter(Boolean);
const found = saved.length ? Object.fromEntries(saved.map((pair) => pair.split(/=(.*)/s, 2))) : process.env;
const sandbox = Object.fromEntries(
  Object.entries(found).filter(
    ([name, value]) =>
      /^(TELEGRAM|DISCORD)_BOT_TOKEN$/.test(name) ||
      (/^(TELEGRAM_API|DISCORD_API|DISCORD_GATEWAY|HARNESS_MODEL)_URL$/.test(name) && value.includes("://127.0.0.1:")),
  ),
);
const redirect = Object.entries(sandbox).map((pair) => pair.join("=")).join(" ");
process.env.HARNESS_REDIRECT = redirect;
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^HARNESS_(ISOLATION|LIMITS|TROUBLE|SCRIPTED)$/.test(name)),
);

const MODEL_HOSTS = ["api.openai.com", "api.anthropic.com", "openrouter.ai"];
const SERVED_HOSTS = {
  telegram: ["api.telegram.org"],
  discord: ["discord.com", "discordapp.com", "gateway.discord.gg", "cdn.discordapp.com", "media.discordapp.net"],
  model: MODEL_HOSTS,
};
// What those names resolve to. They look public, because agents refuse to fetch from a private address.
const STAND_IN_ADDRESSES = { telegram: "11.0.0.1", discord: "11.0.0.2", model: "11.0.0.3" };
const MODEL_KEY = "sk-scripted-model-no-real-key";
const apiOf = (platform) => sandbox[platform === "model" ? "HARNESS_MODEL_URL" : `${platform.toUpperCase()}_API_URL`];
const tokenFor = (platform) =>
  apiOf(platform) && (platform === "model" ? MODEL_KEY : sandbox[`${platform.toUpperCase()}_BOT_TOKEN`]);

const refused = fs
  .readFileSync(path.join(__dirname, "refused.txt"), "ascii")
  .split(/\r?\n/)
  .filter((line) => line && !line.startsWith("#"))
  .map((line) => {
    const [platform, place, prefix] = line.split(/[ /]/);
    if (!prefix) return { platform, holds: (name) => `.${name}`.endsWith(`.${place}`) };
    const network = new net.BlockList();
    network.addSubnet(place, Number(prefix), `ipv${net.isIP(place)}`);
    return { platform, holds: (name) => net.isIP(name) && network.check(name, `ipv${net.isIP(name)}`) };
  });

function platformOf(host) {
  const name = String(host).toLowerCase().replace(/^\[|[\].]$/g, "");
  if (MODEL_HOSTS.includes(name) && apiOf("model")) return "model";
  const standsFor = Object.keys(STAND_IN_ADDRESSES).find((platform) => STAND_IN_ADDRESSES[platform] === name);
  return standsFor || refused.find(({ holds }) => holds(name))?.platform;
}

// The address to give for a name that this process's sandbox serves.
function standInAddress(host) {
  const platform = platformOf(host);
  const isServed = platform && tokenFor(platform) && SERVED_HOSTS[platform].includes(String(host).toLowerCase());
  return isServed ? STAND_IN_ADDRESSES[platform] : undefined;
}

// In namespaces, the served names and their addresses lead to the sandbox.
const leadsToSandbox = (host) =>
  inherited.HARNESS_ISOLATION === "namespaces" &&
  (standInAddress(host) || Object.values(STAND_IN_ADDRESSES).includes(host));

const { closeSync, openSync, readFileSync, writeSync } = fs;

// The sandbox's port that stands in for this host, while a check scripts it with `http`.
function scriptedPort(host, port) {
  try {
    const [ownPort, ...scripted] = readFileSync(inherited.HARNESS_SCRIPTED, "utf8").split("\n");
    return scripted.includes(`${String(host).toLowerCase()}:${port}`) ? Number(ownPort) : undefined;
  } catch {
    return undefined;
  }
}

function scriptedRoute(url, authorization) {
  const port = url.port || (url.protocol === "https:" ? 443 : 80);
  const ownPort = scriptedPort(url.hostname, port);
  if (!ownPort) return undefined;
  const where = `/.outside/${url.hostname}:${port}${url.pathname}${url.search}`;
  return { url: new URL(`http://127.0.0.1:${ownPort}${where}`), authorization };
}

// Tells the harness, in the terms of supervisor/trouble.py. False if no harness started this bot.
function report(kind, subject) {
  try {
    const pipe = openSync(inherited.HARNESS_TROUBLE, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
    try {
      writeSync(pipe, `${JSON.stringify([kind, subject.slice(0, 500)])}\n`);
    } finally {
      closeSync(pipe);
    }
    return true;
  } catch {
    return false;
  }
}

const noted = new Set();

// Makes it known that something was kept from a real platform, and gives that as an error.
function refusal(platform, what, host = "") {
  const served = tokenFor(platform);
  const why = served ? "it could not be redirected" : "this process has no sandbox for it";
  const title = platform[0].toUpperCase() + platform.slice(1);
  const line = `harness sandbox: kept ${`${what} ${host}`.trim()} from the real ${title}: ${why}`;
  const reported = served ? report("not_redirected", host) : report("other_platform", platform);
  if (!reported && !noted.has(line)) process.stderr.write(`${line}\n`);
  noted.add(line);
  return Object.assign(new Error(line), { code: "ECONNREFUSED" });
}

// An application's id goes with its token, whose first part spells it.
const withOwnId = (where, token) =>
  where.replace(
    /^\/applications\/(?!@me\/|%40me\/)[^/]*\//,
    `/applications/${Buffer.from(token.split(".")[0], "base64")}/`,
  );

// Gives {url, authorization} to use instead, {error}, or nothing for a request that goes where it is sent.
function route(address, authorization = "") {
  let url;
  try {
    url = new URL(address);
  } catch {
    return undefined;
  }
  const ours = Object.keys(sandbox).find((name) => name.endsWith("_URL") && new URL(sandbox[name]).host === url.host);
  let platform = ours ? ours.replace("HARNESS_", "").split("_")[0].toLowerCase() : platformOf(url.hostname);
  if (platform === "model") {
    const where = ours ? url.pathname : url.pathname.replace(/^\/api(?=\/)/, "");
    return { url: new URL(new URL(apiOf(platform)).origin + where + url.search), authorization: `Bearer ${MODEL_KEY}` };
  }
  const shape = platform === "telegram" ? /(\/file)?\/bot[^/]*(\/.+)/ : /(\/file)?\/bot\d+(?::|%3A)[\w-]{20,}(\/.+)/i;
  const botApi = shape.exec(url.pathname);
  const rest = /^\/api(?:\/v\d+)?(\/.*)/.exec(url.pathname);
  const asBot = String(authorization).startsWith("Bot ");
  platform = platform || (botApi ? "telegram" : rest && asBot ? "discord" : undefined);
  if (!platform) return scriptedRoute(url, authorization);
  const token = tokenFor(platform);
  if (!token || (platform === "telegram" && !botApi && !ours)) {
    return { error: refusal(platform, "a request to", url.hostname) };
  }
  let target = new URL(ours ? url : apiOf(platform)).origin + url.pathname;
  if (platform === "telegram" && botApi) target = `${apiOf(platform)}${botApi[1] || ""}/bot${token}${botApi[2]}`;
  else if (rest) target = apiOf(platform) + (asBot ? withOwnId(rest[1], token) : rest[1]);
  else if (url.hostname.startsWith("gateway")) target = sandbox.DISCORD_GATEWAY_URL;
  return { url: new URL(target + url.search), authorization: asBot ? `Bot ${token}` : authorization };
}

function wrap(owner, name, replacement) {
  const original = owner?.[name];
  if (typeof original !== "function") return;
  owner[name] = function (...args) {
    return replacement((...changed) => original.apply(this, changed), args, this);
  };
  // util.promisify finds its instructions under a symbol.
  for (const key of Object.getOwnPropertySymbols(original)) owner[name][key] = original[key];
}

function failedSocket(socket, error) {
  socket.connecting = true;
  setImmediate(() => socket.destroy(error));
  return socket;
}

// First, so that the platforms' rules below are asked before these.
if (inherited.HARNESS_LIMITS) {
  require("./limits.cjs")(JSON.parse(inherited.HARNESS_LIMITS), { report, wrap, failedSocket });
}

// http and https: node-fetch (grammY, Telegraf), ws, axios. A proxy's agent is left behind with the address.
const plainRequest = http.request;
const directAgent = new http.Agent({ keepAlive: true });

function redirectRequest(protocol, original, args) {
  const given = typeof args[0] === "string" || args[0] instanceof URL ? new URL(args[0]) : undefined;
  const options = Object.assign(
    given ? { hostname: given.hostname, port: given.port, path: given.pathname + given.search } : {},
    args.slice(given ? 1 : 0).find((arg) => arg && typeof arg === "object"),
  );
  const host = options.hostname || options.host || "localhost";
  const where = options.path || "/";
  const tunnelled = options.method === "CONNECT" && platformOf(where.replace(/:\d+$/, ""));
  const headers = { ...options.headers };
  const authorization = Object.keys(headers).find((name) => name.toLowerCase() === "authorization");
  const address = where.includes("://") && !where.startsWith("/")
    ? where
    : `${protocol}//${host.replace(/:\d+$/, "")}${options.port ? `:${options.port}` : ""}${where}`;
  const routed = tunnelled
    ? { error: refusal(tunnelled, "a connection to", where) }
    : route(address, headers[authorization]);
  if (!routed) return original(...args);
  const callback = args.find((arg) => typeof arg === "function");
  if (routed.error) {
    return plainRequest({ createConnection: () => failedSocket(new net.Socket(), routed.error) }, callback);
  }
  for (const name of Object.keys(headers)) if (/^(host|proxy-authorization)$/i.test(name)) delete headers[name];
  if (authorization) headers[authorization] = routed.authorization;
  for (const name of Object.keys(headers)) if (/^x-api-key$/i.test(name)) headers[name] = MODEL_KEY;
  const { hostname, port, pathname, search } = routed.url;
  const { method, timeout, signal } = options;
  return plainRequest(
    { hostname, port, path: pathname + search, method, headers, timeout, signal, agent: directAgent },
    callback,
  );
}

for (const [client, protocol] of [[http, "http:"], [https, "https:"]]) {
  wrap(client, "request", (original, args) => redirectRequest(protocol, original, args));
  client.get = (...args) => client.request(...args).end();
}

// undici: fetch and discord.js. Every copy of it, bundled or not, announces its requests on this channel.
const requests = diagnostics.channel("undici:request:create");
requests.subscribe(({ request }) => {
  if (request.method === "CONNECT") {
    // No proxy is asked to dial a platform. Port 9 discards.
    if (platformOf(request.path.replace(/:\d+$/, ""))) request.path = "127.0.0.1:9";
    return;
  }
  // Headers are one string up to undici 5, and a flat list after it.
  const { headers } = request;
  const listed = Array.isArray(headers) ? headers : headers.split(/: |\r\n/);
  const at = listed.findIndex((name, index) => index % 2 === 0 && /^authorization$/i.test(name)) + 1;
  const routed = route(String(request.origin).replace(/\/$/, "") + request.path, at ? listed[at] : "");
  if (!routed) return;
  // The connection cannot be changed from here, so a mirror of the API is denied the token instead.
  request.path = routed.error ? "/" : routed.url.pathname + routed.url.search;
  const key = listed.findIndex((name, index) => index % 2 === 0 && /^x-api-key$/i.test(name)) + 1;
  if (key && Array.isArray(headers)) headers[key] = MODEL_KEY;
  if (!at) return;
  if (Array.isArray(headers)) headers[at] = routed.authorization || "";
  else request.headers = headers.replace(listed[at], routed.authorization || "");
});

// A connection to the sandbox in the clear, which the caller of tls.connect takes for an encrypted one.
function connectInTheClear(port, args) {
  const socket = net.connect({ host: "127.0.0.1", port }, () => socket.emit("secureConnect"));
  const callback = args.find((arg) => typeof arg === "function");
  if (callback) socket.once("secureConnect", callback);
  return Object.assign(socket, { authorized: true, encrypted: true });
}

wrap(tls, "connect", (original, args) => {
  const options = args.find((arg) => arg && typeof arg === "object") || {};
  const scripted = scriptedPort(options.servername || options.host, options.port || 443);
  if (scripted) return connectInTheClear(scripted, args);
  const host = [options.servername, options.host, args[1]].find((name) => typeof name === "string" && platformOf(name));
  if (!host) return original(...args);
  const platform = platformOf(host);
  options.socket?.destroy();
  if (!tokenFor(platform) || (net.isIP(host) && host !== STAND_IN_ADDRESSES[platform])) {
    return failedSocket(new net.Socket(), refusal(platform, "a connection to", host));
  }
  const { port } = new URL(host.startsWith("gateway") ? sandbox.DISCORD_GATEWAY_URL : apiOf(platform));
  return connectInTheClear(port, args);
});

wrap(net.Socket.prototype, "connect", (original, args, socket) => {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = first && typeof first === "object" ? first.host : second;
  const scripted = typeof host === "string" && scriptedPort(host, first.port);
  if (scripted) return original({ ...first, host: "127.0.0.1", port: scripted }, second);
  const platform = typeof host === "string" && !leadsToSandbox(host) && platformOf(host);
  return platform ? failedSocket(socket, refusal(platform, "a connection to", host)) : original(...args);
});

// Agents look a host up before they fetch from it, to see that it is not a private one.
function lookUp(method, host, options) {
  const address = standInAddress(host);
  if (!address) throw refusal(platformOf(host), "a connection to", host);
  if (method !== "lookup") return method === "resolve6" ? [] : [address];
  return options?.all ? [{ address, family: 4 }] : { address, family: 4 };
}

for (const method of ["lookup", "resolve", "resolve4", "resolve6"]) {
  const isOurs = (host) => platformOf(host) && !net.isIP(host);
  wrap(dns.promises, method, async (original, args) => (isOurs(args[0]) ? lookUp(method, ...args) : original(...args)));
  wrap(dns, method, (original, args) => {
    if (!isOurs(args[0])) return original(...args);
    const callback = args[args.length - 1];
    const answer = (found) => (Array.isArray(found) ? callback(null, found) : callback(null, found.address, found.family));
    dns.promises[method](...args.slice(0, -1)).then((found) => process.nextTick(answer, found), callback);
    return {};
  });
}

// npm scripts, cross-env and supervisors may replace the variables that carry the preloads.
const required = `--require ${JSON.stringify(__filename)}`;
wrap(childProcess.ChildProcess.prototype, "spawn", (original, [options]) => {
  const env = Object.fromEntries((options.envPairs || []).map((pair) => pair.split(/=(.*)/s, 2)));
  if (!env.NODE_OPTIONS?.includes(required)) env.NODE_OPTIONS = `${required} ${env.NODE_OPTIONS || ""}`.trim();
  const others = (env.PYTHONPATH || "").split(path.delimiter).filter((entry) => entry && entry !== __dirname);
  env.PYTHONPATH = [__dirname, ...others].join(path.delimiter);
  Object.assign(env, inherited, { HARNESS_REDIRECT: redirect, HARNESS_NODE_OPTIONS: required, HARNESS_PYTHONPATH: __dirname });
  const kept = { NODE_OPTIONS: '"$HARNESS_NODE_OPTIONS "', PYTHONPATH: '"$HARNESS_PYTHONPATH":' };
  const keep = (script) =>
    script.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|(])(NODE_OPTIONS|PYTHONPATH)=/gs, (text, name) =>
      name ? text + kept[name] : text,
    );
  const args = options.args?.map((arg, at, all) => (all[at - 1] === "-c" && /sh$/.test(options.file) ? keep(arg) : arg));
  return original({ ...options, args, envPairs: Object.entries(env).map((pair) => pair.join("=")) });
});

// Libraries, known by the folder that they load from. ES modules reach all of these through CommonJS.
function waitIfUnserved(prototype, name, platform) {
  // A bot that serves both platforms goes on with one while its login to the other waits for ever.
  wrap(prototype, name, (original, args) => {
    if (tokenFor(platform)) return original(...(platform === "discord" ? [tokenFor(platform)] : args));
    refusal(platform, "a login");
    return new Promise(() => {});
  });
}

function telegramFramework(exported, name, start) {
  if (typeof exported[name] !== "function") return;
  waitIfUnserved(exported[name].prototype, start, "telegram");
  // With no token at all, as when a .env is missing, it would stop before making any request.
  exported[name] = new Proxy(exported[name], {
    construct: (target, [token, ...rest], kind) =>
      Reflect.construct(target, [tokenFor("telegram") || token, ...rest], kind),
  });
}

function withToken(data) {
  if (typeof data !== "string" || !/^\{"op":[26],/.test(data)) return data;
  const payload = JSON.parse(data);
  return JSON.stringify({ ...payload, d: { ...payload.d, token: tokenFor("discord") } });
}

const libraries = {
  "discord.js/src/client/Client.js": (Client) => waitIfUnserved(Client.prototype, "login", "discord"),
  "grammy/out/bot.js": (exported) => telegramFramework(exported, "Bot", "start"),
  "telegraf/lib/telegraf.js": (exported) => telegramFramework(exported, "Telegraf", "launch"),
  "ws/lib/websocket.js": (WebSocket) =>
    wrap(WebSocket.prototype, "send", (original, [data, ...rest], socket) => {
      const toGateway = socket.url && route(socket.url)?.url && tokenFor("discord");
      return original(toGateway ? withToken(data) : data, ...rest);
    }),
  "undici/index.js": ({ Agent, ProxyAgent }) => {
    const direct = new Agent();
    wrap(ProxyAgent?.prototype, "dispatch", (original, args) =>
      route(String(args[0].origin).replace(/\/$/, "") + args[0].path) ? direct.dispatch(...args) : original(...args),
    );
  },
};

wrap(Module.prototype, "load", (original, args, loaded) => {
  const result = original(...args);
  libraries[String(args[0]).split(path.sep).join("/").split("node_modules/").pop()]?.(loaded.exports);
  return result;
});

Module.syncBuiltinESMExports();
// Exported so that the channel is not collected, and so that the rules can be tested alone.
module.exports = { platformOf, route, requests };
