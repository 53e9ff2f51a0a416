"""Answers every text, and assumes all that a first bot assumes. It is on python-telegram-bot."""

import os

from telegram import Update
from telegram.ext import Application, TypeHandler


async def answer(update, context):
    message = update.message  # None for an edit, and when a user blocks the bot.
    command = message.text.split()[0]  # A sticker has no text.
    if "@" in command[1:] and not command.endswith(context.bot.username):
        raise KeyError(command)
    await message.reply_text(f"Hello, @{message.from_user.username}. Your code is {message.text[-11:]}")


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
application.add_handler(TypeHandler(Update, answer))
application.run_polling()
