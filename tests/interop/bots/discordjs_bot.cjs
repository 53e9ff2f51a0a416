require("./offline.cjs");
const {
  ActionRowBuilder,
  AttachmentBuilder,
  ButtonBuilder,
  ButtonStyle,
  Client,
  Events,
  GatewayIntentBits,
  Partials,
  REST,
  Routes,
  SlashCommandBuilder,
} = require("discord.js");

const token = process.env.DISCORD_TOKEN;
const client = new Client({
  intents: [
    GatewayIntentBits.Guilds,
    GatewayIntentBits.GuildMessages,
    GatewayIntentBits.DirectMessages,
    GatewayIntentBits.MessageContent,
  ],
  partials: [Partials.Channel],
});

client.on(Events.InteractionCreate, async (interaction) => {
  if (interaction.isChatInputCommand()) {
    await interaction.deferReply();
    await interaction.editReply("Hello from the bot");
  } else if (interaction.isButton()) {
    await interaction.update({ content: `confirmed ${interaction.customId}`, components: [] });
  }
});

client.on(Events.MessageCreate, async (message) => {
  if (message.author.id === client.user.id || (message.inGuild() && !message.mentions.has(client.user))) return;
  const [verb, word] = message.content.split(" ").slice(-2);
  if (message.attachments.size) {
    const response = await fetch(message.attachments.first().url);
    await message.reply(`It says ${await response.text()}`);
  } else if (verb === "ping") {
    await message.channel.send(`pong ${word}`);
  } else if (verb === "style") {
    await message.channel.send(`**bold** and \`${word}\``);
  } else if (verb === "edit") {
    await message.channel.sendTyping();
    const sent = await message.channel.send("Working…");
    await sent.edit(`edited ${word}`);
  } else if (verb === "ask") {
    const button = new ButtonBuilder().setCustomId(word).setLabel("Confirm").setStyle(ButtonStyle.Success);
    await message.reply({ content: `Sure about ${word}?`, components: [new ActionRowBuilder().addComponents(button)] });
  } else if (verb === "give") {
    await message.reply({ files: [new AttachmentBuilder(Buffer.from(`report ${word}`), { name: "report.txt" })] });
  } else if (verb === "like") {
    await message.react("👍");
  } else if (verb === "long") {
    for (let start = 1; start < 301; start += 50) {
      await message.channel.send(Array.from({ length: 50 }, (_, n) => `line ${start + n} of ${word}.`).join("\n"));
    }
  }
});

(async () => {
  const rest = new REST().setToken(token);
  const application = await rest.get(Routes.currentApplication());
  const hello = new SlashCommandBuilder().setName("hello").setDescription("Say hello");
  await rest.put(Routes.applicationCommands(application.id), { body: [hello.toJSON()] });
  await client.login(token);
})();
