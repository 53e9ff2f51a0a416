"""Serving the local Discord on a free loopback port."""

import re
import socket
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial

import anyio
from aiohttp import web
from yarl import URL

from harness.core.actions import Action
from harness.core.chat_events import Deleted, Observation, Seen, Typing
from harness.core.outages import Outage
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Author, Lane, Place, Platform, Role, SenderKind
from harness.drivers.discord.messages import Cast, to_message
from harness.drivers.settings import DiscordSettings, DiscordTarget
from harness.redact import Secret, guard_bots_own
from harness.sandbox.base import Command, Service, Switches
from harness.sandbox.community import Community
from harness.sandbox.discord import cdn, endpoint, message_shapes, slash
from harness.sandbox.discord.bits import PRIVILEGED_INTENTS
from harness.sandbox.discord.community import DiscordCommunity
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.gateway import FROM_THE_BOT, Connection
from harness.sandbox.discord.model import Channel, Message
from harness.sandbox.discord.person import People
from harness.sandbox.discord.rest import MAX_REQUEST_SIZE, Exchange, Rest
from harness.sandbox.discord.world import World
from harness.sandbox.supervisor.preload.harness_preload.routes import with_own_id

_QUIET = 0.12
"""A connected bot that makes no call for this long is taken to have finished its ready handler."""
_LONGEST_START = 2.0
_SHORTEST_TOKEN = 50
"""Anything shorter is a placeholder, and no secret."""


class DiscordServer:
    platform = Platform.DISCORD
    service: Service

    def __init__(
        self, switches: Switches, origin: str, threads: Sequence[int], spread: Mapping[Place, int] | None
    ) -> None:
        self.switches = switches
        self.world = World(switches, origin, threads, spread)
        self.refusals = self.world.refusals
        self.send_throttle = self.world.send_throttle
        self.bot_network = self.world.bot_network
        self._hub = Hub(self.world)
        self._rest = Rest(self._hub)
        self._people = People(self._hub)
        self.community: Community = DiscordCommunity(self._hub)
        self._bot_token, self._sender_token = Secret(self.world.bot.token), Secret(self.world.sender.token)
        self.call_listeners = self._rest.call_listeners

    def show_private(self, listener: Callable[[Observation, bool], None]) -> None:
        """Tell it what a person sees where a driver cannot, or is late; with True, an ephemeral message."""
        self.world.watchers.append(partial(self._show, listener))

    def _show(
        self, listener: Callable[[Observation, bool], None], channel: Channel, message: Message | None
    ) -> None:
        ephemeral = bool(message and message.ephemeral and not self.world.reveals(message, self.world.sender))
        if not (channel.is_dm or ephemeral):
            return
        world = self.world
        event: Observation
        if message is None:
            event = Typing(channel.lane, Author(world.bot.id, Role.BOT, world.bot.name))
        elif message.id not in channel.messages:
            event = Deleted(channel.lane.chat, message.id)
        elif message.type.is_system:
            return
        else:
            shape = message_shapes.message(world, message, world.bot, True)
            event = Seen(to_message(shape, channel.lane, Cast(world.bot.id, world.sender.id)))
        listener(event, ephemeral)

    def commands(self, lane: Lane) -> list[Command]:
        channel = self.world.channels.get(lane.thread or lane.chat)
        return slash.offered(self.world, channel) if channel else []

    def group_lane(self) -> Lane:
        return self.world.general.lane

    def observe(self, observer: Callable[[Exchange], None]) -> None:
        """Show every REST answer to `observer`."""
        self._rest.observers.append(observer)

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_REQUEST_SIZE)
        app.router.add_get("/", self._connect)
        app.router.add_get("/attachments/{channel}/{id:[0-9]{1,20}}/{name}", partial(cdn.download, self._hub))
        app.router.add_get("/embed/avatars/{index:[0-5]}.png", cdn.default_avatar)
        app.router.add_route("*", "/api/{path:.*}", self._rest.handle)
        return app

    def as_the_bot(self, request: web.BaseRequest) -> web.BaseRequest:
        token, given = self.world.bot.token, request.headers.get("Authorization", "")
        if given.startswith("Bot ") and given != f"Bot {token}":
            if len(given) >= _SHORTEST_TOKEN:
                guard_bots_own(given.removeprefix("Bot "))
            headers = request.headers.copy()
            headers["Authorization"] = f"Bot {token}"
            request = request.clone(headers=headers)
        if api := re.match(r"(/api(?:/v\d+)?)(/applications/.*)", request.raw_path):
            request = request.clone(rel_url=URL(api[1] + with_own_id(api[2], token), encoded=True))
        request[FROM_THE_BOT] = True
        return request

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        return await Connection(self._hub, request).serve()

    def bot_env(self) -> dict[str, str]:
        return {
            "DISCORD_BOT_TOKEN": self.world.bot.token,
            "DISCORD_API_URL": f"{self.world.origin}/api/v10",
            "DISCORD_GATEWAY_URL": self.world.gateway_url,
            "DISCORD_PUBLIC_KEY": self.world.public_key,
        }

    def spread_ids(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        world = self.world
        users = (world.sender, world.person, *(dm.recipients[1] for dm in world.spare if dm.is_dm))
        chats = (world.general, *(channel for channel in world.spare if not channel.is_dm))
        return tuple(user.id for user in users), tuple(channel.id for channel in chats)

    def settings(self, sender: SenderKind | None = None) -> DiscordSettings:
        world = self.world
        return DiscordSettings(
            DiscordTarget(
                channel_id=world.general.id,
                bot_id=world.bot.id,
                guild_id=world.guild_id,
                threads=world.threads,
                dm_recipient_id=world.person.id,
                # Each spare DM has a person of its own.
                person=None if any(channel.is_dm for channel in world.spare) else world.person.id,
            ),
            sender=sender or SenderKind.BOT,
            bot_token=self._bot_token,
            sender_token=self._sender_token,
            api_url=f"{world.origin}/api/v10",
            gateway_url=world.gateway_url,
            paced=self.switches.like_live,
            other_dm=world.other_dm.lane,
            spare=tuple(channel.lane for channel in world.spare),
        )

    def _bot_connected(self) -> bool:
        sessions = self._hub.sessions.values()
        return any(s.user is self.world.bot and s.link and s.caught_up and s.gets_guild for s in sessions)

    async def bot_listening(self) -> None:
        while not (self._bot_connected() or self.world.endpoint):
            await anyio.sleep(0.01)
        if self.world.endpoint:
            await endpoint.until_verified(self.world)
        with anyio.move_on_after(_LONGEST_START):
            while (wait := self._hub.bot_last_active + _QUIET - time.monotonic()) > 0:
                await anyio.sleep(wait)

    def forget_bot(self) -> None:
        self._hub.forget(self.world.bot)

    def drop_connections(self) -> None:
        self._hub.drop_connections()
        self._rest.drop_connections()

    def begin_outage(self, outage: Outage) -> None:
        self._hub.begin_outage(outage)

    def end_outage(self) -> None:
        self._hub.outages.end()

    def privileged_intents(self) -> list[str]:
        """Those that the bot has asked for. On Discord each must be turned on for its application."""
        return [name for intent, name in PRIVILEGED_INTENTS.items() if intent & self.world.intents_asked]

    async def person_does(self, user_action: UserAction) -> ActionResult:
        return await self._people.do(user_action)

    async def person_says(self, lane: Lane, text: str) -> None:
        user, channel = self._people.place(lane)
        self._people.post(channel, user, text)

    async def person_runs(self, lane: Lane, command: str) -> None:
        await self._people.interactions.begin(
            UserAction(Action.SLASH, lane, text=command), *self._people.place(lane)
        )

    async def person_clicks(self, lane: Lane, message: int, label: str) -> None:
        user_action = UserAction(Action.CLICK, lane, text=label, subject=message)
        await self._people.interactions.begin(user_action, *self._people.place(lane))

    async def person_saw_failure(self, lane: Lane) -> bool:
        return (await self._people.interactions.outcome(*self._people.place(lane))).unanswered

    async def bystanders_say(self, lane: Lane, text: str) -> None:
        self._people.bystanders_say(lane, text)


@asynccontextmanager
async def serve(
    switches: Switches, threads: Sequence[int] = (), spread: Mapping[Place, int] | None = None
) -> AsyncIterator[DiscordServer]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = DiscordServer(switches, f"http://127.0.0.1:{listener.getsockname()[1]}", threads, spread)
        runner = web.AppRunner(
            server.application(), access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await runner.setup()
        assert runner.server
        server.service = Service(listener.getsockname()[1], runner.server, server.as_the_bot)
        try:
            await web.SockSite(runner, listener).start()
            yield server
        finally:
            with anyio.CancelScope(shield=True):
                await runner.cleanup()
