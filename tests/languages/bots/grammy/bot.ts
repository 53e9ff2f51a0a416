// An ordinary grammY bot, for Bun and Deno. It answers "ping", and reads out a file that it is sent.
import { Bot } from "grammy";

// Made up.
const token = "1000000003:AAGrammyBotMadeUpForTests0123456789";
const bot = new Bot(token);

bot.on("message:text", (ctx) => ctx.reply(ctx.message.text.replace("ping", "pong")));
bot.on("message:document", async (ctx) => {
  const file = await ctx.getFile();
  const response = await fetch(`https://api.telegram.org/file/bot${token}/${file.file_path}`);
  await ctx.reply(`It says ${await response.text()}`);
});
bot.start();
