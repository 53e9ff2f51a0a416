"""A bot with one of each thing that the page draws, on python-telegram-bot or discord.py."""

import asyncio
import io
import os
import random
import time
from pathlib import Path

from harness.sandbox.demo import media

HOSTILE = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
PASSWORD = "correct-horse-battery"
PAGE = b"<!doctype html><script>window.hacked=1</script>"


async def answer(text, send, token):
    """What both platforms do. `send` takes a text, and perhaps a file's name and bytes."""
    print("heard", text, flush=True)
    match text.split()[-1:]:
        case ["greet"]:
            greeting = Path("greeting.txt")
            await send(greeting.read_text() if greeting.exists() else "Good morning, friend")
        case ["clock"]:
            await send(f"It is {time.strftime('%H:%M:%S')}. Your ticket is {time.time_ns()}, thank you")
        case ["password"]:
            await send(f"It is {PASSWORD}")
        case ["visit"]:
            with Path("visits.txt").open("a") as visits:
                visits.write("x")
            await send(f"Visits: {len(Path('visits.txt').read_text())}")
        case ["milk"]:
            await send("Noted")
        case ["list"]:
            await send("You need milk today")
        case ["hostile"]:
            await send(HOSTILE, "<b>page.html", PAGE)
        case ["picture"]:
            await send("A square", "square.png", media.png((200, 30, 30)))
        case ["twice"]:
            await send("The same answer, word for word")
            await send("The same answer, word for word")
        case ["leak"]:
            print("token", token, flush=True)
            await send(f"My token is {token}")
        case ["long"]:
            await send("x" * 5000)
        case ["die"]:
            print("out of cheese", flush=True)
            os._exit(7)
        case ["now"]:
            await asyncio.sleep(0.05)
            await send(f"sent at {time.time()}")
        case ["flood"]:
            for n in range(int(text.split()[-2])):
                await send(f"Message {n}: " + "some words that fill a line " * (1 + n % 5))


def on_telegram(token):
    import telegram
    from telegram import InlineKeyboardButton as Key
    from telegram import InlineKeyboardMarkup, InlineQueryResultArticle, InputTextMessageContent, ext

    tasks, polls = set(), []

    async def voted(update, context):
        await polls[-1].reply_text(f"Votes for {list(update.poll_answer.option_ids)}")

    async def heard(update, context):
        message = update.effective_message

        async def send(text, name=None, data=None):
            if name:
                reply = message.reply_photo if name.endswith(".png") else message.reply_document
                return await reply(data, caption=text, filename=name)
            return await message.reply_text(text)

        text = message.text or ""
        if message.location:
            await send(f"You are at {message.location.latitude:g}")
        elif message.photo:
            await send("What a photo")
        elif text.endswith("format"):
            await message.reply_html(
                'a <b>a</b> <s>gone</s> <a href="https://example.org/x">link</a>\n<pre>x = 1</pre>'
            )
        elif text.endswith("keys"):
            rows = [[Key("Tea", callback_data="tea"), Key("Coffee", callback_data="coffee")]]
            rows.append([Key("Site", url="https://example.org")])
            await message.reply_text("What will it be?", reply_markup=InlineKeyboardMarkup(rows))
        elif message.contact:
            await message.reply_text("Thank you", reply_markup=telegram.ReplyKeyboardRemove())
        elif message.document:
            await send(f"Got {message.document.file_size} bytes")
        elif text.endswith("add"):
            id = str(random.randrange(1000, 10000))
            tasks.add(id)
            keys = InlineKeyboardMarkup([[Key(f"Done #{id}", callback_data=f"done {id}")]])
            await message.reply_text(f"Added #{id}: tea. Total: 1", reply_markup=keys)
        elif text.startswith("undo "):
            await send(f"Reopened {text[5:]}" if text[5:] in tasks else "No such task")
        elif text.endswith("share"):
            keys = [["Later", telegram.KeyboardButton("My number", request_contact=True)]]
            await message.reply_text("Who are you?", reply_markup=telegram.ReplyKeyboardMarkup(keys))
        elif text.endswith("everything"):
            await message.reply_location(59.9, 10.7)
            await message.reply_contact("+4712345", "Ada")
            await message.reply_venue(59.9, 10.7, "Opera", "Bjørvika")
            await message.reply_dice()
            await message.reply_invoice("Tea", "A pot", "tea", "XTR", [telegram.LabeledPrice("Tea", 5)])
        elif text.endswith("toppings"):
            polls.append(
                await message.reply_poll(
                    "On top?", ["Ham", "Egg"], is_anonymous=False, allows_multiple_answers=True
                )
            )
        elif text.endswith("close"):
            await polls[-1].stop_poll()
        elif text.endswith("privately"):
            await message.from_user.send_message("Between us")
        elif text.endswith("pin"):
            await message.pin()
        elif text.endswith("ban"):
            await message.chat.ban_member(message.from_user.id)
        elif text.endswith("poll"):
            await message.reply_poll("Which is best?", ["Red", "Blue"], is_anonymous=False)
        elif text.endswith("stream"):
            await message.reply_chat_action("typing")
            await asyncio.sleep(0.5)
            sent = await send("One")
            for words in ("One two", "One two three"):
                await asyncio.sleep(0.3)
                await sent.edit_text(words)
        else:
            await answer(text, send, token)

    async def pressed(update, context):
        await update.callback_query.answer("Coming up")
        data = update.callback_query.data
        await update.callback_query.edit_message_text(
            f"Finished {data[5:]}" if " " in data else f"One {data}"
        )

    async def asked(update, context):
        results = [
            InlineQueryResultArticle(n, n, InputTextMessageContent(f"An {n}")) for n in ("apple", "apricot")
        ]
        await update.inline_query.answer(results)

    async def register(application):
        await application.bot.set_my_commands([("greet", "Say hello"), ("grumble", "Complain")])

    application = ext.Application.builder().token(token).post_init(register).build()
    application.add_handler(
        ext.CommandHandler("greet", lambda u, _: u.message.reply_text("Hello by command"))
    )
    application.add_handler(ext.MessageHandler(ext.filters.ALL, heard))
    application.add_handler(ext.CallbackQueryHandler(pressed))
    application.add_handler(ext.PollAnswerHandler(voted))
    application.add_handler(ext.InlineQueryHandler(asked))
    application.run_polling()


def on_discord(token):
    import datetime

    import discord

    client = discord.Client(intents=discord.Intents.all())
    tree = discord.app_commands.CommandTree(client)

    class Feedback(discord.ui.Modal, title="Feedback"):
        name = discord.ui.TextInput(label="Name")

        async def on_submit(self, interaction):
            await interaction.response.send_message(f"Thanks, {self.name.value}")

    class Colours(discord.ui.View):
        @discord.ui.select(
            options=[discord.SelectOption(label=c) for c in ("Red", "Green", "Blue")], max_values=2
        )
        async def chosen(self, interaction, select):
            await interaction.response.send_message(f"You like {' and '.join(select.values)}")

    def menus():
        """Each says what it was sent."""
        numbers = [discord.SelectOption(label=n) for n in "123"]
        twins = [
            discord.SelectOption(label="Tea", value=kind, description=kind) for kind in ("green", "black")
        ]
        view = discord.ui.View()
        for menu in (
            discord.ui.Select(placeholder="Adults", options=numbers),
            discord.ui.Select(placeholder="Children", options=numbers),
            discord.ui.Select(placeholder="Drink", options=twins),
            discord.ui.UserSelect(placeholder="Guest"),
            discord.ui.ChannelSelect(placeholder="Room"),
        ):

            async def chosen(interaction, menu=menu):
                await interaction.response.send_message(f"{menu.placeholder} is {menu.values[0]}")

            menu.callback = chosen
            view.add_item(menu)
        return view

    class Profile(discord.ui.Modal, title="Profile"):
        city = discord.ui.TextInput(label="City", default="Oslo", max_length=20)
        motto = discord.ui.TextInput(
            label="Motto", default="None yet", placeholder="Be brief", required=False
        )
        size = discord.ui.Label(
            text="Size", component=discord.ui.Select(options=[discord.SelectOption(label=s) for s in "SML"])
        )

        async def on_submit(self, interaction):
            said = [self.city.value, self.motto.value, *self.size.component.values]
            await interaction.response.send_message(f"Saved {said}")

    @tree.command(description="Who you are")
    async def profile(interaction):
        await interaction.response.send_modal(Profile())

    @tree.command(description="Name a fruit")
    async def fruit(interaction, name: str):
        await interaction.response.send_message(f"The bot got {name}")

    @fruit.autocomplete("name")
    async def fruits(interaction, typed):
        return [discord.app_commands.Choice(name="Banana", value="fruit-b")]

    @tree.command(description="Read a file")
    async def read(interaction, file: discord.Attachment):
        copy = discord.File(io.BytesIO((await file.read()).upper()), file.filename)
        await interaction.response.send_message("In capitals", file=copy, ephemeral=True)

    @tree.command(description="Tell us what you think")
    async def feedback(interaction):
        await interaction.response.send_modal(Feedback())

    @tree.command(description="Only for you")
    async def whisper(interaction, word: str):
        await interaction.response.send_message(f"Psst: {word}", ephemeral=True)

    @tree.context_menu(name="Count")
    async def count(interaction, message: discord.Message):
        await interaction.response.send_message(f"{len(message.content)} characters")

    client.setup_hook = tree.sync

    @client.event
    async def on_message(message):
        async def send(text, name=None, data=None):
            await message.channel.send(text, file=name and discord.File(io.BytesIO(data), name))

        text = message.content
        if message.author == client.user:
            return
        if text.endswith("embed"):
            embed = discord.Embed(
                title="Weather in **Oslo**", description="Light rain\n> Take a coat", colour=0x2ECC71
            )
            embed.add_field(name="Wind", value="`4 m/s`").set_footer(text="From the roof")
            await message.reply(f"For {message.author.mention}:", embed=embed)
        elif text.endswith("booking"):
            await message.channel.send("Book a table", view=menus())
        elif text.endswith("menu"):
            await message.channel.send("Pick colours", view=Colours())
        elif text.endswith("poll"):
            poll = discord.Poll("Which is best?", datetime.timedelta(hours=1))
            await message.channel.send(poll=poll.add_answer(text="Red").add_answer(text="Blue"))
        elif text.endswith("thread"):
            await (await message.create_thread(name="aside")).send("Let us talk here")
        else:
            await answer(text, send, token)

    @client.event
    async def on_raw_poll_vote_add(vote):
        await client.get_partial_messageable(vote.channel_id).send(f"A vote for answer {vote.answer_id}")

    client.run(token)


if __name__ == "__main__":
    platform = os.environ["HARNESS_PLATFORM"]
    {"telegram": on_telegram, "discord": on_discord}[platform](os.environ[f"{platform.upper()}_BOT_TOKEN"])
