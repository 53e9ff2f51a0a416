"""Dice on discord.py with three faults, each marked. With `--fixed` it has none."""

import os
import sys

import discord
from discord import app_commands
from discord.ext import commands

FIXED = "--fixed" in sys.argv
intents = discord.Intents.default()
intents.message_content = True
bot = commands.Bot("!", intents=intents)


@bot.event
async def setup_hook():
    await bot.tree.sync()


@bot.command()
async def shout(context, *, words: str):
    """Without its argument the library raises, and that is no fault."""
    mentions = discord.AllowedMentions.none() if FIXED else None
    await context.send(f"You shout: {words[:100]}", allowed_mentions=mentions)  # FAULT: it pings everyone


@bot.tree.command()
async def share(interaction, people: app_commands.Range[int, 0, 10]):
    each = 12 // (people or 1 if FIXED else people)  # FAULT: nobody to share with
    await interaction.response.send_message(f"{each} each.", ephemeral=True)


class Wager(discord.ui.Modal, title="Wager"):
    amount = discord.ui.TextInput(label="Amount")

    async def on_submit(self, interaction):
        if self.amount.value.isdigit():
            await interaction.response.send_message("Your wager stands.")
        elif FIXED:  # FAULT: no response to anything else
            await interaction.response.send_message("Give a whole number.")
        else:
            await interaction.channel.send("Give a whole number.")


class Table(discord.ui.View):
    @discord.ui.button(label="Wager")
    async def wager(self, interaction, button):
        await interaction.response.send_modal(Wager())

    @discord.ui.button(label="Taken")
    async def taken(self, interaction, button):
        """Ignored on purpose, as a game ignores a square that is taken."""


@bot.tree.command()
async def table(interaction):
    await interaction.response.send_message("Sit down.", view=Table())


bot.run(os.environ["DISCORD_BOT_TOKEN"])
