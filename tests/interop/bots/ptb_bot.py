import os

import offline  # noqa: F401
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.constants import ChatAction
from telegram.ext import Application, CallbackQueryHandler, CommandHandler, MessageHandler, filters


async def hello(update, context):
    await update.message.reply_text("Hello from the bot")


async def answer(update, context):
    message = update.message
    verb, word = message.text.split()[-2:]
    if verb == "ping":
        await message.reply_text(f"pong {word}")
    elif verb == "style":
        await message.reply_html(f"<b>bold</b> and <code>{word}</code>")
    elif verb == "edit":
        await message.reply_chat_action(ChatAction.TYPING)
        sent = await message.reply_text("Working…")
        await sent.edit_text(f"edited {word}")
    elif verb == "ask":
        keyboard = InlineKeyboardMarkup([[InlineKeyboardButton("Confirm", callback_data=word)]])
        await message.reply_text(f"Sure about {word}?", reply_markup=keyboard)
    elif verb == "give":
        await message.reply_document(f"report {word}".encode(), filename="report.txt")
    elif verb == "like":
        await message.set_reaction("👍")
    elif verb == "long":
        for start in range(1, 301, 100):
            await message.reply_text("\n".join(f"line {n} of {word}." for n in range(start, start + 100)))


async def read(update, context):
    file = await update.message.document.get_file()
    await update.message.reply_text(f"It says {(await file.download_as_bytearray()).decode()}")


async def confirm(update, context):
    await update.callback_query.answer()
    await update.callback_query.edit_message_text(f"confirmed {update.callback_query.data}")


async def register(application):
    await application.bot.set_my_commands([("hello", "Say hello")])


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).post_init(register).build()
application.add_handler(CommandHandler("hello", hello))
application.add_handler(MessageHandler(filters.TEXT & ~filters.COMMAND, answer))
application.add_handler(MessageHandler(filters.Document.ALL, read))
application.add_handler(CallbackQueryHandler(confirm))
application.run_polling()
