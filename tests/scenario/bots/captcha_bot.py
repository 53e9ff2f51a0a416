"""A group's doorman on python-telegram-bot. With `--only-talks` it says the same and does nothing."""

import os
import sys

from telegram import ChatPermissions, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.ext import Application, CallbackQueryHandler, CommandHandler, MessageHandler, filters

ACTS = "--only-talks" not in sys.argv
LOG = os.environ["HARNESS_TELEGRAM_LOG_ID"]
watched_groups = {}


async def challenge(update, context):
    member = update.message.new_chat_members[0]
    if ACTS:
        await update.effective_chat.restrict_member(member.id, ChatPermissions.no_permissions())
    keys = [InlineKeyboardButton(label, callback_data=label) for label in ("Human", "Robot")]
    await update.message.reply_text(
        f"{member.first_name}, what are you?", reply_markup=InlineKeyboardMarkup([keys])
    )


async def answered(update, context):
    query, chat = update.callback_query, update.effective_chat
    await query.answer()
    if query.data == "Human":
        await chat.restrict_member(query.from_user.id, ChatPermissions.all_permissions())
    elif ACTS:
        await chat.ban_member(query.from_user.id)
    await query.edit_message_text("Welcome." if query.data == "Human" else "Goodbye.")


async def kick(update, context):
    picked = next(entity.user for entity in update.message.entities if entity.user)
    if ACTS:
        await update.effective_chat.ban_member(picked.id)
        await update.effective_chat.unban_member(picked.id)
    await update.message.reply_text("Kicked.")


async def pin(update, context):
    if ACTS:
        await update.message.pin()
    await update.message.reply_text("Pinned.")


async def remove_spam(update, context):
    if ACTS:
        await update.message.delete()
        await context.bot.send_message(LOG, f"Removed: {update.message.text}")


async def watch(update, context):
    watched_groups[update.effective_chat.id] = context.args[0]
    await update.message.reply_text("Watching.")


async def status(update, context):
    await update.message.reply_text(f"Status: {watched_groups.get(update.effective_chat.id, 'unknown')}")


async def migrated(update, context):
    old_id = update.message.migrate_from_chat_id
    if ACTS and old_id:
        watched_groups[update.effective_chat.id] = watched_groups.pop(old_id)


async def rank(update, context):
    member = await update.effective_chat.get_member(update.effective_user.id)
    await update.message.reply_text(f"You are: {member.status if ACTS else 'member'}")


application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
application.add_handlers(
    [
        MessageHandler(filters.StatusUpdate.NEW_CHAT_MEMBERS, challenge),
        MessageHandler(filters.StatusUpdate.MIGRATE, migrated),
        MessageHandler(filters.Regex("casino"), remove_spam),
        CallbackQueryHandler(answered),
        *(CommandHandler(handler.__name__, handler) for handler in (kick, pin, watch, status, rank)),
    ]
)
application.run_polling()
