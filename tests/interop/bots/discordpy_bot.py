import io
import os

import discord
import offline  # noqa: F401
from discord import app_commands

intents = discord.Intents.default()
intents.message_content = True
client = discord.Client(intents=intents)
tree = app_commands.CommandTree(client)


class Question(discord.ui.View):
    def __init__(self, word):
        super().__init__()
        self.word = word

    @discord.ui.button(label="Confirm", style=discord.ButtonStyle.green)
    async def confirm(self, interaction, button):
        await interaction.response.edit_message(content=f"confirmed {self.word}", view=None)


@tree.command(description="Say hello")
async def hello(interaction: discord.Interaction):
    await interaction.response.defer()
    await interaction.followup.send("Hello from the bot")


@client.event
async def setup_hook():
    await tree.sync()


@client.event
async def on_message(message):
    if message.author == client.user or (message.guild and client.user not in message.mentions):
        return
    verb, word = message.content.split()[-2:]
    if message.attachments:
        await message.reply(f"It says {(await message.attachments[0].read()).decode()}")
    elif verb == "ping":
        await message.channel.send(f"pong {word}")
    elif verb == "style":
        await message.channel.send(f"**bold** and `{word}`")
    elif verb == "edit":
        async with message.channel.typing():
            sent = await message.channel.send("Working…")
        await sent.edit(content=f"edited {word}")
    elif verb == "ask":
        await message.reply(f"Sure about {word}?", view=Question(word))
    elif verb == "give":
        await message.reply(file=discord.File(io.BytesIO(f"report {word}".encode()), "report.txt"))
    elif verb == "like":
        await message.add_reaction("👍")
    elif verb == "long":
        for start in range(1, 301, 50):
            await message.channel.send("\n".join(f"line {n} of {word}." for n in range(start, start + 50)))


client.run(os.environ["DISCORD_BOT_TOKEN"])
