// A Node bot that downloads as careful agents do: it looks the host up, refuses a private address,
// and has undici connect to exactly the address that it checked.
import { lookup } from "node:dns/promises";
import { Bot } from "grammy";
import { Agent, fetch } from "undici";

// Made up.
const token = "1000000006:AAPinnedBotMadeUpForTests0123456789";
const bot = new Bot(token);

async function download(url) {
  const addresses = await lookup(url.hostname, { all: true });
  if (addresses.some(({ address }) => /^(10\.|127\.|169\.254\.|192\.168\.|::1$)/.test(address))) {
    return "nothing, as its address is private";
  }
  const pinned = (host, options, done) =>
    options.all ? done(null, addresses) : done(null, addresses[0].address, addresses[0].family);
  const response = await fetch(url, { dispatcher: new Agent({ connect: { lookup: pinned } }) });
  return response.text();
}

bot.on("message:text", (ctx) => ctx.reply(ctx.message.text.replace("ping", "pong")));
bot.on("message:document", async (ctx) => {
  const file = await ctx.getFile();
  const url = new URL(`https://api.telegram.org/file/bot${token}/${file.file_path}`);
  await ctx.reply(`It says ${await download(url)}`);
});
bot.start();
