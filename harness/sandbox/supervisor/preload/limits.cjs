// What a bot that runs in a copy of the project may reach and write. It has the rules of harness_preload/limits.py.
// On Linux the kernel enforces them too. Here a refusal has the host's name or the file's path.
"use strict";

const dns = require("dns");
const fs = require("fs");
const net = require("net");
const os = require("os");
const path = require("path");
const { fileURLToPath } = require("url");

const { closeSync, openSync } = fs;
const isBelow = (file, folder) => file === folder || file.startsWith(`${folder.replace(/\/$/, "")}/`);

// As far as it exists, with every link followed.
function realPath(file) {
  try {
    return fs.realpathSync.native(file);
  } catch {
    const folder = path.dirname(file);
    return folder === file ? file : path.join(realPath(folder), path.basename(file));
  }
}

function plain(host) {
  const name = String(host || "").toLowerCase().replace(/^\[|[\].]$/g, "");
  return /^(|(.*\.)?localhost|::1?|0\.0\.0\.0|(::ffff:)?127\.[\d.]+)$/.test(name) ? "localhost" : name;
}

function limitConnections(limits, { report, wrap, failedSocket }) {
  const permit = (name) => closeSync(openSync(path.join(limits.permits, name), "a"));
  const isPermitted = (name) => fs.existsSync(path.join(limits.permits, name));
  const isAllowed = (host, port) =>
    limits.hosts.some(
      ([name, ports]) =>
        (name.startsWith("*.") ? host.endsWith(name.slice(1)) : host === name) && (!port || ports.includes(port)),
    );

  function refusal(host, port) {
    const address = !port || port === 80 || port === 443 ? host : `${host}:${port}`;
    report("host", address);
    return Object.assign(new Error(`The sandbox refused a connection to ${address}`), { code: "ECONNREFUSED" });
  }

  function mayConnect(host, port) {
    if (isAllowed(host, port)) return true;
    if (host !== "localhost" && !net.isIP(host)) return false;
    if (limits.guarded) return true;
    if (host === "localhost") return limits.ports.includes(port) || isPermitted(`port-${port}`);
    return isPermitted(host) && limits.hosts.some(([, ports]) => ports.includes(port));
  }

  function mayUseSocket(file) {
    const allowed = limits.hosts.filter(([name]) => name.startsWith("/")).map(([name]) => realPath(name));
    return limits.guarded || [...limits.writable, ...allowed].some((each) => isBelow(file, each));
  }

  wrap(net.Socket.prototype, "connect", (original, args, socket) => {
    const [first, second] = Array.isArray(args[0]) ? args[0] : args;
    let target = first;
    if (typeof first !== "object") {
      target = Number.isNaN(Number(first)) ? { path: first } : { port: first, host: typeof second === "string" && second };
    }
    if (target.path) {
      const file = realPath(path.resolve(target.path));
      return mayUseSocket(file) ? original(...args) : failedSocket(socket, refusal(file));
    }
    const [host, port] = [plain(target.host), Number(target.port)];
    return mayConnect(host, port) ? original(...args) : failedSocket(socket, refusal(host, port));
  });

  wrap(net.Server.prototype, "listen", (original, args, server) => {
    server.prependOnceListener("listening", () => server.address()?.port && permit(`port-${server.address().port}`));
    return original(...args);
  });

  const isLocal = (name) => name === "localhost" || net.isIP(name) || name === os.hostname().toLowerCase();
  const permitAll = (found) => [found].flat().forEach((each) => permit(each.address || each));
  for (const method of ["lookup", "resolve", "resolve4", "resolve6"]) {
    wrap(dns, method, (original, args) => {
      const [name, callback] = [plain(args[0]), args[args.length - 1]];
      if (isLocal(name)) return original(...args);
      if (!isAllowed(name)) return process.nextTick(callback, refusal(name));
      return original(...args.slice(0, -1), (error, found, ...rest) => {
        if (!error && method === "lookup") permitAll(found);
        callback(error, found, ...rest);
      });
    });
    wrap(dns.promises, method, async (original, args) => {
      const name = plain(args[0]);
      if (isLocal(name)) return original(...args);
      if (!isAllowed(name)) throw refusal(name);
      const found = await original(...args);
      if (method === "lookup") permitAll(found);
      return found;
    });
  }
}

// The functions of `fs` that change a file, each with the places of its paths among the arguments.
const CHANGES_CONTENT = { open: [0], writeFile: [0], appendFile: [0], truncate: [0], chmod: [0], copyFile: [1], cp: [1] };
const CHANGES_NAME = { unlink: [0], rm: [0], rmdir: [0], mkdir: [0], rename: [0, 1], link: [0, 1], symlink: [1] };

function limitWrites(limits, { report, wrap }) {
  const { O_WRONLY, O_RDWR, O_CREAT } = fs.constants;
  const opensToWrite = (flags) =>
    typeof flags === "number" ? flags & (O_WRONLY | O_RDWR | O_CREAT) : typeof flags === "string" && /[wa+]/.test(flags);

  function mayWrite(file) {
    if (limits.writable.some((each) => isBelow(file, each))) return true;
    // In /tmp the bot may make files, but not change those that were there before it.
    const isOld = fs.existsSync(file) && fs.lstatSync(file).ctimeMs < limits.began * 1000;
    return Boolean(limits.temporary) && isBelow(file, limits.temporary) && !isOld;
  }

  function refusal(method, args) {
    if (method === "open" && !opensToWrite(args[1])) return undefined;
    for (const given of (CHANGES_CONTENT[method] || CHANGES_NAME[method]).map((at) => args[at])) {
      if (typeof given !== "string" && !Buffer.isBuffer(given) && !(given instanceof URL)) continue;
      const whole = path.resolve(given instanceof URL ? fileURLToPath(given) : String(given));
      if (/^\/(dev|proc\/self)\//.test(whole) || (method === "mkdir" && fs.existsSync(whole))) continue;
      const file = CHANGES_CONTENT[method] ? realPath(whole) : path.join(realPath(path.dirname(whole)), path.basename(whole));
      if (mayWrite(file)) continue;
      // Tools do without a cache that they cannot write.
      if (!file.includes("/.cache/")) report("write", file);
      const message = `The sandbox keeps the bot's writes in its copy of the project: ${file}`;
      return Object.assign(new Error(message), { code: "EACCES", path: file });
    }
    return undefined;
  }

  for (const method of Object.keys({ ...CHANGES_CONTENT, ...CHANGES_NAME })) {
    wrap(fs, method, (original, args) => {
      const error = refusal(method, args);
      return error ? process.nextTick(args[args.length - 1], error) : original(...args);
    });
    wrap(fs, `${method}Sync`, (original, args) => {
      const error = refusal(method, args);
      if (error) throw error;
      return original(...args);
    });
    wrap(fs.promises, method, (original, args) => {
      const error = refusal(method, args);
      return error ? Promise.reject(error) : original(...args);
    });
  }
}

module.exports = function applyLimits(limits, tools) {
  limitConnections(limits, tools);
  limitWrites(limits, tools);
};
