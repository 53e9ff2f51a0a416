"""A Discord bot that passes each prompt on to its owner's DM."""

import os

import discord

client = discord.Client(intents=discord.Intents.default())


@client.event
async def on_message(message):
    if message.author != client.user:
        owner = (await client.application_info()).owner
        await owner.send(f"Somebody wrote: {message.content}")
        await message.reply("Passed on")


client.run(os.environ["DISCORD_BOT_TOKEN"])
