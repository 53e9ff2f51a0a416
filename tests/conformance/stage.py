"""A connected driver, what it has reported, and a puppet that speaks with the token of the bot under test."""

import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import anyio
import pytest

from harness.core.chat_events import GapClosed, GapOpened, Seen
from harness.core.values import Environment, Place, Platform, Role, SenderKind
from harness.drivers.base import Channel, Upload
from harness.drivers.connect import connect
from harness.drivers.discord.rest import open_rest
from harness.drivers.settings import DiscordSettings
from harness.drivers.telegram.botapi import open_bot_api
from harness.sandbox.discord.server import serve as serve_discord
from harness.sandbox.telegram.server import serve as serve_telegram

# The platform, the sender, and the credentials that the driver has to do without.
DRIVERS = {
    "telegram-account": (Platform.TELEGRAM, SenderKind.USER, ()),
    "telegram-second-bot": (Platform.TELEGRAM, SenderKind.BOT, ("session",)),
    "telegram-person-own-account": (Platform.TELEGRAM, SenderKind.PERSON, ()),
    "telegram-person-second-bot": (Platform.TELEGRAM, SenderKind.PERSON, ("session",)),
    "discord-second-bot": (Platform.DISCORD, SenderKind.BOT, ()),
    "discord-person-second-bot": (Platform.DISCORD, SenderKind.PERSON, ()),
    "discord-person-polled": (Platform.DISCORD, SenderKind.PERSON, ("sender_token",)),
}
SENDERS = [name for name, (_, sender, _) in DRIVERS.items() if sender is not SenderKind.PERSON]
WATCHERS = [name for name in DRIVERS if name not in SENDERS]


def word():
    return f"w{secrets.token_hex(5)}"


class Log(list):
    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]

    @property
    def gaps(self):
        return self.of(GapOpened | GapClosed)

    @property
    def outcomes(self):
        """Of each gap in turn: whether it was lossless, or None while it is open."""
        opened, closed = self.gaps[::2], self.gaps[1::2]
        assert (opened, closed) == (self.of(GapOpened), self.of(GapClosed))
        return [gap.lossless for gap in closed] + [None] * (len(opened) - len(closed))

    async def until(self, condition):
        with anyio.move_on_after(30):
            while not (found := condition()):
                await anyio.sleep(0.005)
            return found
        raise AssertionError(f"it never came; the last events: {self[-6:]}")

    async def event(self, kind, test=lambda event: True):
        return (await self.until(lambda: [event for event in self.of(kind) if test(event)]))[0]

    async def message(self, text, role=Role.BOT):
        def fits(seen):
            return text in seen.message.text and seen.message.author.role is role

        return (await self.event(Seen, fits)).message


class TelegramPuppet:
    """Ids are the bot's own, which in a DM are not the ones that the account sees."""

    def __init__(self, api, sender_id):
        self.api, self.sender_id = api, sender_id

    async def call(self, method, lane, files=None, **params):
        chat = self.sender_id if lane.place is Place.DM else lane.chat
        return await self.api.call(method, {"chat_id": chat, **params}, files=files)

    async def say(self, lane, text, *, reply_to=None, **params):
        reply = reply_to and {"message_id": reply_to}
        sent = await self.call(
            "sendMessage", lane, text=text, message_thread_id=lane.thread, reply_parameters=reply, **params
        )
        return sent["message_id"]

    async def say_formatted(self, lane, prefix):
        html = '<b>b</b> <i>i</i> <code>c</code> <a href="https://example.com/">l</a>\n<pre>p</pre>'
        await self.say(lane, f"{prefix} {html}", parse_mode="HTML")

    async def offer(self, lane, text):
        row = [{"text": "Yes", "callback_data": "yes"}, {"text": "Docs", "url": "https://example.com/"}]
        return await self.say(lane, text, reply_markup={"inline_keyboard": [row]})

    async def upload(self, lane, text, file: Upload):
        await self.call("sendDocument", lane, {"document": file}, caption=text, message_thread_id=lane.thread)

    async def edit(self, lane, message_id, text):
        await self.call("editMessageText", lane, message_id=message_id, text=text)

    async def delete(self, lane, message_id):
        await self.call("deleteMessage", lane, message_id=message_id)

    async def react(self, lane, message_id, emoji):
        reaction = [{"type": "emoji", "emoji": emoji}]
        await self.call("setMessageReaction", lane, message_id=message_id, reaction=reaction)

    async def type(self, lane):
        await self.call("sendChatAction", lane, action="typing", message_thread_id=lane.thread)

    async def skip_updates(self):
        for update in await self.api.call("getUpdates", {"offset": -1, "allowed_updates": []}):
            await self.api.call("getUpdates", {"offset": update["update_id"] + 1})

    async def next_update(self, kind):
        offset = None
        with anyio.fail_after(30):
            while True:
                params = {"offset": offset, "timeout": 5, "allowed_updates": []}
                for update in await self.api.call("getUpdates", params, extra=5):
                    offset = update["update_id"] + 1
                    if kind in update:
                        await self.api.call("getUpdates", {"offset": offset})
                        return update[kind]


class DiscordPuppet:
    def __init__(self, rest):
        self.rest = rest

    async def call(self, method, lane, path, body=None, files=()):
        return await self.rest.request(
            method, f"/channels/{lane.thread or lane.chat}{path}", body, files=files
        )

    async def say(self, lane, text, *, reply_to=None, files=(), **fields):
        if reply_to:
            fields["message_reference"] = {"message_id": str(reply_to)}
        return int((await self.call("POST", lane, "/messages", {"content": text, **fields}, files))["id"])

    async def say_formatted(self, lane, prefix):
        await self.say(lane, f"{prefix} **b** *i* `c` [l](https://example.com/)\n```\np\n```")

    async def offer(self, lane, text):
        row = [
            {"type": 2, "style": 1, "label": "Yes", "custom_id": "yes"},
            {"type": 2, "style": 5, "label": "Docs", "url": "https://example.com/"},
        ]
        return await self.say(lane, text, components=[{"type": 1, "components": row}])

    async def upload(self, lane, text, file: Upload):
        await self.say(lane, text, files=[file])

    async def edit(self, lane, message_id, text):
        await self.call("PATCH", lane, f"/messages/{message_id}", {"content": text})

    async def delete(self, lane, message_id):
        await self.call("DELETE", lane, f"/messages/{message_id}")

    async def react(self, lane, message_id, emoji):
        await self.call("PUT", lane, f"/messages/{message_id}/reactions/{emoji}/@me")

    async def type(self, lane):
        await self.call("POST", lane, "/typing")


@dataclass
class Stage:
    channel: Channel
    log: Log
    bot: TelegramPuppet | DiscordPuppet

    def lane(self, place):
        return next((lane for lane in self.channel.connection.lanes if lane.place is place), None)

    @property
    def group(self):
        return self.lane(Place.GROUP)

    @property
    def thread(self):
        return self.lane(Place.THREAD)

    @property
    def dm(self):
        return self.lane(Place.DM)

    @property
    def is_live(self):
        return self.channel.connection.environment is Environment.LIVE

    @property
    def is_bot_api(self):
        connection = self.channel.connection
        return connection.platform is Platform.TELEGRAM and connection.sender is SenderKind.BOT


def serve(driver, switches):
    return (serve_telegram if DRIVERS[driver][0] is Platform.TELEGRAM else serve_discord)(switches)


def settings_for(driver, server, **changes):
    _, sender, without = DRIVERS[driver]
    return replace(server.settings(sender), **{**dict.fromkeys(without), **changes})


async def refusal(kind, settings):
    with pytest.raises(kind) as raised:
        async with connect(settings, Log().append):
            pass
    return raised.value


@asynccontextmanager
async def staged(settings):
    log = Log()
    async with connect(settings, log.append) as channel:
        if isinstance(settings, DiscordSettings):
            async with open_rest(settings.bot_token, settings.api_url, paced=settings.paced) as rest:
                yield Stage(channel, log, DiscordPuppet(rest))
        else:
            async with open_bot_api(settings.bot_token, settings.api_url) as api:
                yield Stage(channel, log, TelegramPuppet(api, channel.connection.sender_id))
