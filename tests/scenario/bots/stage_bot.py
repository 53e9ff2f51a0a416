"""A bot on python-telegram-bot or discord.py that acts out the script which its prompt names.

`scripts.json` maps a name to a list of lines. A number is a pause, `verb: text` is one of the verbs
below, and any other line is a message.
"""

import asyncio
import io
import json
import os
import re
from pathlib import Path

SCRIPTS = json.loads(Path("scripts.json").read_text())
TOKEN = os.environ.get("TELEGRAM_BOT_TOKEN") or os.environ["DISCORD_BOT_TOKEN"]


async def act(actor, text):
    prompt = re.sub(r"\A(<@\d+>|@\w+) ", "", text)
    name, nonce = [*prompt.split(), ""][:2]
    for line in SCRIPTS.get(name, ()):
        if not isinstance(line, str):
            await asyncio.sleep(line)
            continue
        filled = line.replace("{nonce}", nonce).replace("{prompt}", prompt).replace("{token}", TOKEN)
        verb, _, rest = filled.partition(":")
        await (getattr(actor, verb)(rest.strip()) if verb in VERBS else actor.say(filled))


VERBS = {
    "reply",
    "edit",
    "delete",
    "markdown",
    "parent",
    "file",
    "link",
    "embed",
    "thread",
    "quiet",
    "button",
}


def on_telegram():
    from telegram import InputFile
    from telegram.ext import Application, MessageHandler, filters

    class Actor:
        def __init__(self, prompt):
            self.prompt, self.last = prompt, None
            self.topic = prompt.message_thread_id if prompt.is_topic_message else None

        async def say(self, text, **options):
            self.last = await self.prompt.chat.send_message(text, message_thread_id=self.topic, **options)

        async def reply(self, text):
            await self.say(text, reply_to_message_id=self.prompt.message_id)

        async def edit(self, text):
            await self.last.edit_text(text)

        async def delete(self, _):
            await self.last.delete()

        async def markdown(self, text):
            await self.say(text.replace("**", "*"), parse_mode="Markdown")

        async def parent(self, _):
            self.topic = None

        async def file(self, text):
            file = InputFile(io.BytesIO(text.encode()), "notes.txt")
            await self.prompt.chat.send_document(file, message_thread_id=self.topic)

        async def link(self, url):
            await self.say(f'<a href="{url}">log</a>', parse_mode="HTML")

    async def heard(update, _):
        await act(Actor(update.message), update.message.text)

    app = Application.builder().token(TOKEN).concurrent_updates(True).connection_pool_size(64).build()
    app.add_handler(MessageHandler(filters.TEXT, heard))
    app.run_polling()


def on_discord():
    import discord

    class Actor:
        def __init__(self, prompt):
            self.prompt, self.channel, self.last = prompt, prompt.channel, None

        async def say(self, text=None, **options):
            self.last = await self.channel.send(text, **options)

        markdown = say

        async def reply(self, text):
            await self.say(text, reference=self.prompt)

        async def edit(self, text):
            await self.last.edit(content=text)

        async def delete(self, _):
            await self.last.delete()

        async def parent(self, _):
            self.channel = self.channel.parent

        async def file(self, text):
            await self.say(file=discord.File(io.BytesIO(text.encode()), "notes.txt"))

        async def link(self, url):
            await self.say(embed=discord.Embed(title="log", url=url))

        async def embed(self, text):
            await self.say(embed=discord.Embed(description=text))

        async def thread(self, name):
            self.channel = await self.prompt.create_thread(name=name)

        async def quiet(self, text):
            await self.say(text, allowed_mentions=discord.AllowedMentions.none())

        async def button(self, label):
            await self.say("Sure?", view=discord.ui.View().add_item(discord.ui.Button(label=label)))

    client = discord.Client(intents=discord.Intents(guilds=True, messages=True, message_content=True))

    @client.event
    async def on_message(message):
        if message.author != client.user:
            await act(Actor(message), message.content)

    @client.event
    async def on_interaction(interaction):
        await interaction.response.send_message("Done")

    client.run(TOKEN)


(on_telegram if "TELEGRAM_API_URL" in os.environ else on_discord)()
