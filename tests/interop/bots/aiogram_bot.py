import asyncio
from os import getenv

import offline  # noqa: F401
from aiogram import Bot, Dispatcher, F, html
from aiogram.client.default import DefaultBotProperties
from aiogram.enums import ParseMode
from aiogram.filters import Command
from aiogram.types import BotCommand, BufferedInputFile, ReactionTypeEmoji
from aiogram.utils.keyboard import InlineKeyboardBuilder

dispatcher = Dispatcher()


@dispatcher.message(Command("hello"))
async def hello(message):
    await message.answer("Hello from the bot")


@dispatcher.message(F.document)
async def read(message, bot):
    content = await bot.download(message.document)
    await message.reply(f"It says {html.quote(content.read().decode())}")


@dispatcher.message(F.text)
async def answer(message, bot):
    verb, word = message.text.split()[-2:]
    if verb == "ping":
        await message.answer(f"pong {word}")
    elif verb == "style":
        await message.answer(f"{html.bold('bold')} and {html.code(word)}")
    elif verb == "edit":
        await bot.send_chat_action(message.chat.id, "typing", message_thread_id=message.message_thread_id)
        sent = await message.answer("Working…")
        await sent.edit_text(f"edited {word}")
    elif verb == "ask":
        keyboard = InlineKeyboardBuilder().button(text="Confirm", callback_data=word)
        await message.answer(f"Sure about {word}?", reply_markup=keyboard.as_markup())
    elif verb == "give":
        await message.answer_document(BufferedInputFile(f"report {word}".encode(), "report.txt"))
    elif verb == "like":
        await message.react([ReactionTypeEmoji(emoji="👍")])
    elif verb == "long":
        for start in range(1, 301, 100):
            await message.answer("\n".join(f"line {n} of {word}." for n in range(start, start + 100)))


@dispatcher.callback_query()
async def confirm(query):
    await query.answer()
    await query.message.edit_text(f"confirmed {query.data}")


async def main():
    bot = Bot(token=getenv("BOT_TOKEN"), default=DefaultBotProperties(parse_mode=ParseMode.HTML))
    await bot.set_my_commands([BotCommand(command="hello", description="Say hello")])
    await bot.delete_webhook(drop_pending_updates=True)
    await dispatcher.start_polling(bot)


asyncio.run(main())
