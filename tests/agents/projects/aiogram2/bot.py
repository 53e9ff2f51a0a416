"""aiogram 2, with a token of its own."""

from aiogram import Bot, Dispatcher, executor

dispatcher = Dispatcher(Bot("123456:written-into-the-source"))


@dispatcher.message_handler(commands=["start"])
async def start(message):
    await message.answer("Hello")


executor.start_polling(dispatcher)
