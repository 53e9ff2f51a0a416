import os

import hikari
import offline  # noqa: F401

bot = hikari.GatewayBot(
    token=os.environ["BOT_TOKEN"], intents=hikari.Intents.ALL_UNPRIVILEGED | hikari.Intents.MESSAGE_CONTENT
)


@bot.listen()
async def register(event: hikari.StartingEvent):
    application = await bot.rest.fetch_application()
    await bot.rest.set_application_commands(
        application, [bot.rest.slash_command_builder("hello", "Say hello")]
    )


@bot.listen()
async def interact(event: hikari.InteractionCreateEvent):
    interaction = event.interaction
    if isinstance(interaction, hikari.CommandInteraction):
        await interaction.create_initial_response(hikari.ResponseType.MESSAGE_CREATE, "Hello from the bot")
    elif isinstance(interaction, hikari.ComponentInteraction):
        await interaction.create_initial_response(
            hikari.ResponseType.MESSAGE_UPDATE, f"confirmed {interaction.custom_id}", components=[]
        )


@bot.listen()
async def answer(event: hikari.MessageCreateEvent):
    message, me = event.message, bot.get_me()
    if event.author_id == me.id or (message.guild_id and me.id not in message.user_mentions_ids):
        return
    verb, word = message.content.split()[-2:]
    if message.attachments:
        await message.respond(f"It says {(await message.attachments[0].read()).decode()}", reply=True)
    elif verb == "ping":
        await message.respond(f"pong {word}")
    elif verb == "style":
        await message.respond(f"**bold** and `{word}`")
    elif verb == "edit":
        await bot.rest.trigger_typing(message.channel_id)
        sent = await message.respond("Working…")
        await sent.edit(f"edited {word}")
    elif verb == "ask":
        row = bot.rest.build_message_action_row()
        row.add_interactive_button(hikari.ButtonStyle.SUCCESS, word, label="Confirm")
        await message.respond(f"Sure about {word}?", component=row)
    elif verb == "give":
        await message.respond(attachment=hikari.Bytes(f"report {word}".encode(), "report.txt"), reply=True)
    elif verb == "like":
        await message.add_reaction("👍")
    elif verb == "long":
        for start in range(1, 301, 50):
            await message.respond("\n".join(f"line {n} of {word}." for n in range(start, start + 50)))


bot.run()
