"""discord.py itself against the server, changed only in where it connects."""

import io
from contextlib import asynccontextmanager

import anyio
import discord
import pytest
import yarl

from tests.unit.sandbox_discord.clients import PATIENCE, until

pytestmark = pytest.mark.anyio


@pytest.fixture
def running(server, traffic, monkeypatch):
    env = server.bot_env()
    monkeypatch.setattr(discord.http.Route, "BASE", env["DISCORD_API_URL"])
    monkeypatch.setattr(
        discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(env["DISCORD_GATEWAY_URL"])
    )
    monkeypatch.setattr(discord.Asset, "BASE", server.world.origin)

    @asynccontextmanager
    async def running(user):
        intents = discord.Intents.default() | discord.Intents(members=True, message_content=True)
        async with (
            anyio.create_task_group() as tasks,
            discord.Client(intents=intents, guild_ready_timeout=0.05) as client,
        ):
            tasks.start_soon(client.start, user.token)
            await until(client.is_ready)
            yield client

    return running


async def test_two_clients_talk_with_files_and_threads(running, world):
    async with running(world.bot) as bot, running(world.sender) as sender:

        @bot.event
        async def on_message(message):
            if bot.user in message.mentions:
                thread = await message.create_thread(name="answer")
                words = await message.attachments[0].read()
                await thread.send(embed=discord.Embed(title=words.decode()))

        channel = sender.get_channel(world.general.id)
        prompt = await channel.send(bot.user.mention, file=discord.File(io.BytesIO(b"words"), "a.txt"))
        await until(lambda: any(message.embeds for message in sender.cached_messages))
        answer = sender.cached_messages[-1]
        assert (answer.embeds[0].title, answer.channel.id, answer.author) == ("words", prompt.id, bot.user)
        assert (await answer.channel.edit(archived=True)).archived
        assert len(channel.guild.members) == 5
        assert (await answer.author.display_avatar.read()).startswith(b"\x89PNG")


async def test_a_command_and_its_button_reach_their_callbacks(running, server, world):
    class Confirm(discord.ui.View):
        @discord.ui.button(label="Sure")
        async def sure(self, interaction, button):
            await interaction.response.edit_message(content="confirmed", view=None)

    def latest():
        return world.dm.messages[world.dm.history[-1]].body if world.dm.history else None

    async with running(world.bot) as bot:
        tree, view = discord.app_commands.CommandTree(bot), Confirm()

        @tree.command()
        async def double(interaction: discord.Interaction, number: int):
            await interaction.response.send_message(str(2 * number), view=view)

        await tree.sync()
        await server.person_runs(world.dm.lane, "/double 21")
        await until(view.is_dispatching)
        assert latest().content == "42"
        await server.person_clicks(world.dm.lane, world.dm.history[-1], "Sure")
        await until(lambda: latest().content == "confirmed")
    assert server.refusals == []


async def test_the_client_works_out_the_permissions_that_the_server_applies(running, world, switches):
    switches.deny = frozenset({"attach_files", "manage_messages"})
    async with running(world.bot) as bot:
        channel = bot.get_channel(world.general.id)
        own = channel.permissions_for(channel.guild.me)
        assert (own.send_messages, own.attach_files, own.manage_messages) == (True, False, False)
        with pytest.raises(discord.Forbidden, match="50013"):
            await channel.send(file=discord.File(io.BytesIO(), "a"))


async def test_the_client_waits_out_a_429(running, server, world, switches):
    async with running(world.bot) as bot:
        switches.throttle, switches.retry_after = 1, 0.05
        server.observe(lambda exchange: setattr(switches, "throttle", 0))
        with anyio.fail_after(PATIENCE):
            await bot.get_channel(world.general.id).send("patient")
    assert (len(world.general.history), server.refusals[0].error[:3]) == (1, "429")
