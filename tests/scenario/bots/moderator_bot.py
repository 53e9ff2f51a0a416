"""A moderator on discord.py. With `--only-talks` it says the same and does nothing."""

import os
import sys
from datetime import timedelta

import discord

ACTS = "--only-talks" not in sys.argv
client = discord.Client(intents=discord.Intents.all())


class Claim(discord.ui.View):
    claims = 0

    @discord.ui.button(label="Claim")
    async def claim(self, interaction, button):
        self.claims += 1
        if self.claims > 1 and ACTS:
            await interaction.response.defer()
        else:
            await interaction.response.send_message(f"Prize {self.claims}")


def role(message, name):
    return discord.utils.get(message.guild.roles, name=name)


async def make_mute_role(message):
    muted = await message.guild.create_role(name="Muted")
    await message.channel.set_permissions(muted, send_messages=False)


async def warn(message):
    try:
        await message.mentions[0].send("Behave.")
    except discord.Forbidden:
        await message.channel.send("Unreachable.")


EFFECTS = {
    "!ban": lambda message: message.mentions[0].ban(),
    "!kick": lambda message: message.mentions[0].kick(),
    "!timeout": lambda message: message.mentions[0].timeout(timedelta(minutes=5)),
    "!mute": lambda message: message.mentions[0].add_roles(role(message, "Muted")),
    "!verify": lambda message: message.author.add_roles(role(message, "Verified")),
    "!resign": lambda message: message.author.remove_roles(role(message, "Mod")),
    "!pin": lambda message: message.pin(),
    "!secret": lambda message: message.delete(),
    "!help": lambda message: message.author.send(f"Help for {message.content}"),
    "!report": lambda message: client.get_channel(int(os.environ["HARNESS_DISCORD_LOG_ID"])).send(
        message.content
    ),
    "!confess": lambda message: client.guilds[0].text_channels[0].send("Somebody confessed."),
    "!warn": warn,
}


@client.event
async def on_message(message):
    command = message.content.removeprefix(f"{client.user.mention} ").partition(" ")[0]
    if message.author == client.user or not command.startswith("!"):
        return
    if command == "!prize":
        await message.channel.send("Come and get it.", view=Claim())
        return
    if command == "!makerole":
        await make_mute_role(message)
    elif ACTS and command in EFFECTS:
        await EFFECTS[command](message)
    await message.channel.send("Done.")


client.run(os.environ["DISCORD_BOT_TOKEN"])
