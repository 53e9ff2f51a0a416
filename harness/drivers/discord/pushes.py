"""Watching through the gateway: its raw events, in order, as observations."""

import math
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from harness.core.chat_events import Deleted, Seen, Sink, Typing
from harness.core.reasons import Reason
from harness.core.values import Author, Lane
from harness.drivers.calls import TIMEOUTS, CallRefused
from harness.drivers.discord.gateway import LOST, Gateway
from harness.drivers.discord.messages import emoji_name
from harness.drivers.discord.rest import Rest
from harness.drivers.discord.rooms import Rooms
from harness.drivers.watching import Gaps
from harness.drivers.web import Json
from harness.errors import Blocked

_CHANNEL_NEWS = ("GUILD_CREATE", "THREAD_LIST_SYNC", "CHANNEL_CREATE", "THREAD_CREATE", "THREAD_UPDATE")
_AWAY = "GUILD_DELETE"
"""The server has an outage, or the observer was removed from it. The connection itself stays up."""


class Pushes:
    def __init__(
        self, rest: Rest, url: str, guild_id: int, rooms: Rooms, gaps: Gaps, sink: Sink, paced: bool
    ) -> None:
        self._rest = rest
        self._guild = str(guild_id)
        self._rooms = rooms
        self._gaps = gaps
        self._sink = sink
        self._in_lane: dict[str, Callable[[str, Json, Lane], Awaitable[None]]] = {
            "MESSAGE_CREATE": self._message,
            "MESSAGE_UPDATE": self._message,
            "MESSAGE_DELETE": self._deleted,
            "MESSAGE_DELETE_BULK": self._deleted,
            "MESSAGE_REACTION_ADD": self._reacted,
            "MESSAGE_REACTION_REMOVE": self._reacted,
            "MESSAGE_REACTION_REMOVE_ALL": self._cleared,
            "MESSAGE_REACTION_REMOVE_EMOJI": self._cleared,
            "TYPING_START": self._typing,
        }
        self._queue, self._events = anyio.create_memory_object_stream[tuple[str, Json]](math.inf)
        self._gateway = Gateway(rest, url, [*self._in_lane, *_CHANNEL_NEWS, _AWAY], self._deliver, paced)
        self._listening = anyio.Event()
        self._started = False
        self._new_session = False

    async def start(self, tasks: TaskGroup) -> None:
        tasks.start_soon(self._rest.calls.watch, self._run, self._gaps.missed)
        await self.ready()
        self._started = True

    async def ready(self) -> None:
        """Return once an answer to a prompt sent now would be seen."""
        if not self._listening.is_set():
            with anyio.move_on_after(TIMEOUTS.outage):
                await self._listening.wait()
        if self._gateway.problem:
            raise self._gateway.problem.with_traceback(None)
        if not self._listening.is_set():
            raise Blocked(Reason.CONNECTION_LOST, "The Discord gateway does not answer.")

    async def confirm(self) -> None:
        await self._gateway.confirm()

    def _deliver(self, name: str, data: Json) -> None:
        if name == LOST:
            data = {"since": self._gateway.last_heard}
            if self._started:
                self._gaps.open(self, data["since"])
            if self._gateway.problem:
                self._listening.set()
            elif self._listening.is_set():
                self._listening = anyio.Event()
        self._queue.send_nowait((name, data))

    async def _run(self) -> None:
        with self._queue, self._events:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._gateway.run)
                async for name, data in self._events:
                    self._rest.calls.pushed(name, data)
                    await self._handle(name, data)

    async def _handle(self, name: str, data: Json) -> None:
        if name == LOST:
            # Again, in case a close that was still in the queue has come between.
            if self._started:
                self._gaps.open(self, data["since"])
            if self._listening.is_set() and not self._gateway.problem:
                self._listening = anyio.Event()
        elif name == "READY":
            self._new_session = True
        elif name == "RESUMED":
            self._resumed()
        elif data.get("guild_id", data.get("id")) != self._guild:
            return
        elif name == _AWAY:
            self._gaps.open(_AWAY)
        elif name in _CHANNEL_NEWS:
            listed = [*data.get("channels", ()), *data.get("threads", ())]
            for channel in listed if name in _CHANNEL_NEWS[:2] else [data]:
                self._rooms.learn(channel)
            # A session gets a server's events only from here on, not from READY.
            if name == "GUILD_CREATE" and not data.get("unavailable"):
                self._gaps.close(_AWAY, lossless=False)
                self._resumed()
        else:
            try:
                if lane := await self._rooms.lane(self._rest, int(data["channel_id"])):
                    await self._in_lane[name](name, data, lane)
            except Blocked as problem:
                if not (isinstance(problem, CallRefused) and problem.status == 404):
                    self._gaps.missed(name)

    def _resumed(self) -> None:
        self._gaps.close(self, lossless=not self._new_session)
        self._new_session = False
        self._listening.set()

    async def _message(self, name: str, data: Json, lane: Lane) -> None:
        if "author" not in data or "content" not in data:
            data = await self._rest.get(f"/channels/{data['channel_id']}/messages/{data['id']}")
        if message := self._rooms.message(data, lane):
            self._sink(Seen(message))

    async def _deleted(self, name: str, data: Json, lane: Lane) -> None:
        for message_id in data["ids"] if "ids" in data else [data["id"]]:
            self._sink(Deleted(lane.chat, int(message_id)))

    async def _reacted(self, name: str, data: Json, lane: Lane) -> None:
        ref = (lane.chat, int(data["message_id"]))
        removed = name == "MESSAGE_REACTION_REMOVE"
        self._rooms.reactions.change(ref, self._actor(data), emoji_name(data["emoji"]), removed=removed)

    async def _cleared(self, name: str, data: Json, lane: Lane) -> None:
        ref = (lane.chat, int(data["message_id"]))
        reactions = self._rooms.reactions
        kept = [
            pair for pair in reactions.of(ref) if "emoji" in data and pair[1] != emoji_name(data["emoji"])
        ]
        reactions.set(ref, kept)

    async def _typing(self, name: str, data: Json, lane: Lane) -> None:
        self._sink(Typing(lane, self._actor(data)))

    def _actor(self, data: Json) -> Author:
        return self._rooms.cast.author((data.get("member") or {}).get("user") or {"id": data["user_id"]})
