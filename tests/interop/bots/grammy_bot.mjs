import "./offline.cjs";
import { Bot, InlineKeyboard, InputFile } from "grammy";

const token = process.env.BOT_TOKEN;
const bot = new Bot(token);

bot.command("hello", (ctx) => ctx.reply("Hello from the bot"));

bot.on("message:document", async (ctx) => {
  const file = await ctx.getFile();
  const response = await fetch(`https://api.telegram.org/file/bot${token}/${file.file_path}`);
  await ctx.reply(`It says ${await response.text()}`);
});

bot.on("message:text", async (ctx) => {
  const [verb, word] = ctx.message.text.split(" ").slice(-2);
  if (verb === "ping") {
    await ctx.reply(`pong ${word}`);
  } else if (verb === "style") {
    await ctx.reply(`*bold* and \`${word}\``, { parse_mode: "MarkdownV2" });
  } else if (verb === "edit") {
    await ctx.replyWithChatAction("typing");
    const sent = await ctx.reply("Working…");
    await ctx.api.editMessageText(ctx.chatId, sent.message_id, `edited ${word}`);
  } else if (verb === "ask") {
    await ctx.reply(`Sure about ${word}?`, { reply_markup: new InlineKeyboard().text("Confirm", word) });
  } else if (verb === "give") {
    await ctx.replyWithDocument(new InputFile(Buffer.from(`report ${word}`), "report.txt"));
  } else if (verb === "like") {
    await ctx.react("👍");
  } else if (verb === "long") {
    for (let start = 1; start < 301; start += 100) {
      await ctx.reply(Array.from({ length: 100 }, (_, n) => `line ${start + n} of ${word}.`).join("\n"));
    }
  }
});

bot.on("callback_query:data", async (ctx) => {
  await ctx.answerCallbackQuery();
  await ctx.editMessageText(`confirmed ${ctx.callbackQuery.data}`);
});

await bot.api.setMyCommands([{ command: "hello", description: "Say hello" }]);
await bot.start();
