"""A shop for a channel's subscribers, on python-telegram-bot. `--careless` gives each handler a fault."""

import os
import sys
from pathlib import Path

import httpx
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import Forbidden
from telegram.ext import Application, CallbackQueryHandler, CommandHandler

CAREFUL = "--careless" not in sys.argv
OWNER = os.environ["HARNESS_TELEGRAM_OWNER_ID"]
ORDERS = Path(os.environ["HARNESS_BOT_DIR"], "orders")
stock, sold, readers = [], set(), []


async def add(update, context):
    stock.append(context.args[0])
    await update.message.reply_text(f"In stock: {len(stock)}")


async def start(update, context):
    user = update.effective_user
    name = f"@{user.username}" if user.username or not CAREFUL else user.first_name
    await update.message.reply_text(f"{'Hallo' if user.language_code == 'de' else 'Hello'}, {name}")


async def shop(update, context):
    member = await context.bot.get_chat_member("@sandbox_channel", update.effective_user.id)
    if member.status == "left" and CAREFUL:
        await update.message.reply_text("Subscribe to @sandbox_channel first.")
        return
    button = InlineKeyboardButton(f"Buy {stock[0]}", callback_data=context.args[0])
    await update.message.reply_text("For sale:", reply_markup=InlineKeyboardMarkup([[button]]))


async def buy(update, context):
    query = update.callback_query
    await query.answer()
    if query.data in sold and CAREFUL:
        return
    sold.add(query.data)
    with ORDERS.open("a") as orders:
        orders.write(f"{query.data}\n")
    await query.message.reply_text(f"Ordered {query.data}, number {len(ORDERS.read_text().split())}")


async def save(update, context):
    if CAREFUL:
        with ORDERS.open("a") as orders:
            orders.write(f"{context.args[0]}\n")
    await update.message.reply_text("Saved.")


async def complain(update, context):
    if CAREFUL:
        await context.bot.send_document(OWNER, context.args[0].encode(), filename="complaint.txt")
    await update.message.reply_text("Passed on.")


async def price(update, context):
    async with httpx.AsyncClient() as client:
        answer = await client.get(f"https://rates.example/{'v2' if CAREFUL else 'v1'}/tea?api_key=hunter2")
    await update.message.reply_text(f"Price: {answer.json()['price'] if answer.is_success else 'unknown'}")


async def follow(update, context):
    readers.append(update.effective_user.id)
    await update.message.reply_text("Following.")


async def announce(update, context):
    gone = 0
    for reader in readers:
        try:
            await context.bot.send_message(reader, "News")
        except Forbidden:
            if not CAREFUL:
                raise
            gone += 1
    await update.message.reply_text(f"Gone: {gone}")


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
for handler in (add, start, shop, save, complain, price, follow, announce):
    application.add_handler(CommandHandler(handler.__name__, handler))
application.add_handler(CallbackQueryHandler(buy))
application.run_polling()
