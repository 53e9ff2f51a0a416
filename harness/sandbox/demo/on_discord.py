"""The bot on Discord: discord.py, pointed at the sandbox."""

import io
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import aiohttp
import discord
import yarl

from harness.sandbox.demo.bot import Bot
from harness.sandbox.demo.conversation import CallFailed, File, Post, Presses, Prompt

log = logging.getLogger(__name__)

_HISTORY = 50
"""How many messages of each channel the bot reads when it starts."""


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (discord.DiscordException, aiohttp.ClientError, TimeoutError) as error:
        raise CallFailed(str(error)) from None


def _content(post: Post) -> dict[str, Any]:
    mentions = discord.AllowedMentions.all() if post.pings else discord.AllowedMentions.none()
    content: dict[str, Any] = {"allowed_mentions": mentions}
    if post.file:
        content["file"] = discord.File(io.BytesIO(post.file.content), post.file.name)
    if post.style == "rich" and not post.file:
        layout = discord.ui.LayoutView().add_item(discord.ui.Container(discord.ui.TextDisplay(post.text)))
        return {**content, "view": layout}
    if post.buttons:
        content["view"] = view = discord.ui.View()
        for label in post.buttons:
            view.add_item(discord.ui.Button(label=label, custom_id=label))
        view.stop()  # Presses are taken in `on_interaction`.
    if post.style == "embed":
        return {**content, "embed": discord.Embed(description=post.text)}
    return {**content, "content": post.text}


@dataclass(frozen=True, slots=True)
class DiscordChat:
    client: "Client"
    chat: int
    thread: int | None
    direct: bool
    prompt: discord.Message | None = None
    interaction: discord.Interaction | None = None
    limit: int = 2000

    @property
    def _channel(self) -> discord.PartialMessageable:
        return self.client.get_partial_messageable(self.thread or self.chat)

    async def post(self, post: Post) -> int:
        content = _content(post)
        with _refusals():
            if self.interaction is None:
                if post.reply and self.prompt:
                    content["reference"] = self.prompt.to_reference(fail_if_not_exists=False)
                return (await self._channel.send(**content)).id
            content["ephemeral"] = post.private
            if self.interaction.response.is_done():
                return int((await self.interaction.followup.send(wait=True, **content)).id)
            return (await self.interaction.response.send_message(**content)).message_id or 0

    async def edit(self, message: int, post: Post) -> None:
        content: dict[str, Any] = {"view": None, **_content(post)}
        with _refusals():
            await self._channel.get_partial_message(message).edit(**content)

    async def delete(self, message: int) -> None:
        with _refusals():
            await self._channel.get_partial_message(message).delete()

    async def typing(self) -> None:
        with _refusals():
            if self.interaction and not self.interaction.response.is_done():
                await self.interaction.response.defer(thinking=True)
            else:
                await self._channel.typing()

    async def pressed(self, message: int, only: int | None = None) -> str:
        return await self.client.presses.take(self.thread or self.chat, message, only)

    def moved(self, thread: int | None) -> "DiscordChat":
        return replace(self, thread=thread, prompt=None, interaction=None)

    async def branch(self, name: str) -> "DiscordChat":
        if self.prompt is None or self.direct or self.thread:
            return self
        with _refusals():
            return self.moved((await self.prompt.create_thread(name=name)).id)


def _words(command: Mapping[str, Any]) -> str:
    """A slash command, or one of its options, as a person would type it."""
    if "value" in command:
        value = command["value"]
        return f"{command['name']}={str(value).lower() if isinstance(value, bool) else value}"
    return " ".join([command["name"], *map(_words, command.get("options", ()))])


class Client(discord.Client):
    def __init__(self, bot: Bot, *, reads_content: bool) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=reads_content)
        super().__init__(intents=intents, guild_ready_timeout=0.05)
        self.bot = bot
        self.presses = Presses()
        self._seen: set[int] = set()

    async def setup_hook(self) -> None:
        await self.http.bulk_upsert_global_commands(self.application_id or 0, cast(Any, self.bot.commands))

    async def on_guild_available(self, guild: discord.Guild) -> None:
        """Discord keeps no queue for a bot, so prompts sent while it was down are found in history."""
        channels: list[discord.TextChannel | discord.Thread] = [*guild.text_channels, *guild.threads]
        for channel in channels:
            for message in await self._missed(channel):
                self.dispatch("message", message)

    async def _missed(self, channel: discord.TextChannel | discord.Thread) -> list[discord.Message]:
        missed: list[discord.Message] = []
        try:
            async for message in channel.history(limit=_HISTORY):
                if message.author == self.user and not self.bot.forgets_progress:
                    break
                if message.thread is None:  # One that has a thread was answered there.
                    missed.insert(0, message)
        except discord.HTTPException as error:
            log.warning("could not read %s: %s", channel, error)
        return missed

    async def on_message(self, message: discord.Message) -> None:
        if message.id not in self._seen:
            self._seen.add(message.id)
            await self._hear(message, edited=False)

    async def on_message_edit(self, before: discord.Message, after: discord.Message) -> None:
        if before.content != after.content:
            await self._hear(after, edited=True)

    async def _hear(self, message: discord.Message, *, edited: bool) -> None:
        if self.user is None or message.author == self.user or message.is_system():
            return
        text, mentions = re.subn(rf"<@!?{self.user.id}>\s*", "", message.content)
        replied = message.reference.resolved if message.reference else None
        chat = replace(self._chat(message.channel), prompt=message)
        addressed = (
            chat.direct
            or mentions > 0
            or (isinstance(replied, discord.Message) and replied.author == self.user)
        )
        files = tuple([File(file.filename, await file.read()) for file in message.attachments])
        prompt = Prompt(text.strip(), addressed, message.author.id, files, edited=edited)
        await self.bot.receive(chat, replace(prompt, quoted=getattr(replied, "content", "")))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.id in self._seen:
            return
        self._seen.add(interaction.id)
        data = cast(Mapping[str, Any], interaction.data)
        if interaction.type is discord.InteractionType.application_command:
            chat = replace(self._chat(interaction.channel), interaction=interaction)
            await self.bot.receive(
                chat, Prompt(f"/{_words(data)}", True, interaction.user.id, (), interaction)
            )
        elif interaction.message:
            self.presses.add(
                interaction.message.channel.id, interaction.message.id, data["custom_id"], interaction.user.id
            )
            await self.bot.press(
                self._chat(interaction.channel), data["custom_id"], interaction.response.defer
            )

    def _chat(self, channel: Any) -> DiscordChat:
        if isinstance(channel, discord.Thread):
            return DiscordChat(self, channel.parent_id, channel.id, direct=False)
        return DiscordChat(self, channel.id, None, direct=channel.guild is None)


async def serve(bot: Bot, api_url: str, gateway_url: str) -> None:
    # discord.py never asks where the gateway is: unless both are set, it dials the real one.
    discord.http.Route.BASE = api_url.rstrip("/")
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(gateway_url)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    for reads_content in (True, False):
        try:
            async with Client(bot, reads_content=reads_content) as client:
                await client.start(bot.token)
        except discord.PrivilegedIntentsRequired:
            log.warning("no Message Content Intent: only DMs and mentions can be read")
        except (discord.DiscordException, aiohttp.ClientError) as error:
            raise CallFailed(str(error)) from None
        else:
            return
