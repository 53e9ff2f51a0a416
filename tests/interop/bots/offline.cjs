// The test bots' own safety net: should the preload ever break, nothing leaves this machine.
const dns = require("dns");
const fs = require("fs");
const net = require("net");

function loopbackOnly(owner, name, hostOf) {
  const original = owner[name];
  owner[name] = function (...args) {
    const host = hostOf(args.flat());
    if (typeof host === "string" && !["127.0.0.1", "localhost", "::1"].includes(host)) {
      fs.writeSync(2, `SAFETY NET: stopped a dial to ${host}\n`);
      process.exit(97);
    }
    return original.apply(this, args);
  };
}

loopbackOnly(net.Socket.prototype, "connect", ([first, second]) => first?.host ?? second);
for (const resolver of [dns, dns.promises]) {
  for (const name of ["lookup", "resolve", "resolve4", "resolve6"]) loopbackOnly(resolver, name, ([host]) => host);
}
