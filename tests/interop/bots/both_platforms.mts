// One process for both platforms, in TypeScript, with its tokens in its source.
import "./offline.cjs";
import { Client, Events, GatewayIntentBits } from "discord.js";
import { Telegraf } from "telegraf";

const pong = (text: string): string => `pong ${text.split(" ").at(-1)}`;

const telegram = new Telegraf("111111:not-the-sandbox-token");
telegram.on("text", (ctx) => ctx.reply(pong(ctx.message.text)));

const discord = new Client({ intents: [GatewayIntentBits.Guilds, GatewayIntentBits.GuildMessages] });
discord.on(Events.MessageCreate, (message) => {
  if (message.author.id !== discord.user?.id) message.reply(pong(message.content));
});

await Promise.all([telegram.launch(), discord.login("not.the.sandbox-token")]);
