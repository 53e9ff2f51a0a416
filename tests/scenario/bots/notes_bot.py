"""A notebook on python-telegram-bot with five faults, each marked. With `--fixed` it has none."""

import os
import secrets
import sys

from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.ext import Application, CallbackQueryHandler, CommandHandler, MessageHandler, filters

FIXED = "--fixed" in sys.argv
NEW = filters.UpdateType.MESSAGE
HELP = "Commands:\n/note - write one down\n/notes - show them\n/times <number> - double it\n/colour"


async def start(update, context):
    await update.effective_message.reply_text(HELP)


async def note(update, context):
    context.chat_data["writing"] = True
    await update.message.reply_text("What shall I write down?")


async def heard(update, context):
    if not context.chat_data.pop("writing", False):
        return
    text = (update.message.text or "a picture") if FIXED else update.message.text
    context.chat_data.setdefault("notes", []).append(text.strip())  # FAULT: a sticker has no text
    await update.message.reply_text(f"Saved as #{secrets.randbelow(9000) + 1000}.")


async def notes(update, context):
    text = "\n".join(["Your notes:", *context.chat_data.get("notes", ())])
    await update.message.reply_text(text[:4000] if FIXED else text)  # FAULT: it outgrows a message


async def times(update, context):
    word = context.args[0] if context.args else "1"
    if FIXED and not (word.isascii() and word.isdigit() and len(word) < 9):
        await update.message.reply_text("Give me a small number.")
        return
    await update.message.reply_text(f"That makes {2 * int(word[:30])}.")  # FAULT: a word for a number


async def colour(update, context):
    keys = [InlineKeyboardButton(label, callback_data=label) for label in ("Red", "Quit")]
    await update.message.reply_text("Pick one.", reply_markup=InlineKeyboardMarkup([keys]))


async def picked(update, context):
    query = update.callback_query
    if query.data == "Quit" and not FIXED:
        os._exit(3)  # FAULT: it stops for everybody
    await query.answer(f"You picked {query.data}.")


async def whoami(update, context):
    user = update.effective_user
    name = (user.username or "nameless") if FIXED else user.username
    await update.message.reply_text("You are " + name)  # FAULT: not everybody has a username


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
for names, handler in (
    ("help", start),
    ("note", note),
    ("notes", notes),
    ("times", times),
    ("colour", colour),
):
    application.add_handler(CommandHandler(names, handler, NEW))
application.add_handler(CommandHandler("me", whoami, NEW))
application.add_handler(CallbackQueryHandler(picked))
application.add_handler(MessageHandler(NEW & ~filters.COMMAND, heard))
application.run_polling()
