"""python-telegram-bot 13, with a token of its own."""

from telegram.ext import CommandHandler, Updater

updater = Updater("123456:written-into-the-source")
updater.dispatcher.add_handler(CommandHandler("start", lambda update, _: update.message.reply_text("Hello")))
updater.start_polling()
updater.idle()
