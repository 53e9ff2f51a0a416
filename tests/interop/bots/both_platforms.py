"""One process for both platforms, whose own .env overrides all that the sandbox set."""

import asyncio
import os

import discord
import offline  # noqa: F401
from dotenv import load_dotenv
from telegram.ext import Application, MessageHandler, filters

load_dotenv(".env", override=True)
client = discord.AutoShardedClient(intents=discord.Intents.default(), proxy=os.environ["HTTPS_PROXY"])


@client.event
async def on_message(message):
    if message.author != client.user:
        await message.reply(f"pong {message.content.split()[-1]}")


async def answer(update, context):
    await update.message.reply_text(f"pong {update.message.text.split()[-1]}")


async def run_telegram():
    builder = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"])
    application = builder.base_url(os.environ["TELEGRAM_API_URL"] + "/bot").build()
    application.add_handler(MessageHandler(filters.TEXT, answer))
    await application.initialize()
    await application.start()
    await application.updater.start_polling()
    await asyncio.Event().wait()


async def main():
    await asyncio.gather(run_telegram(), client.start(os.environ["MY_DISCORD_KEY"]))


asyncio.run(main())
