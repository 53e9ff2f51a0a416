"""A small Telegram bot with one bug. docs/tutorial.md finds and fixes it."""

import os

from telegram.ext import Application, CommandHandler

USAGE = "Send /tip <amount> and I will add ten percent."


async def start(update, context):
    await update.effective_message.reply_text(USAGE)


async def tip(update, context):
    if not context.args:
        await update.effective_message.reply_text(USAGE)
        return
    amount = int(context.args[0])
    await update.effective_message.reply_text(f"With the tip: {amount * 1.1:.2f}")


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
application.add_handler(CommandHandler("start", start))
application.add_handler(CommandHandler("tip", tip))
application.run_polling()
