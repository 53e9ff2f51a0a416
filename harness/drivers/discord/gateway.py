"""One gateway session, kept alive across dropped connections.

discord.py speaks the protocol: identify, heartbeats, compression, resume. Its `Client` is left out, since
it caches whole servers, waits for them at every start, keeps its address process-wide and hides gaps.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import aiohttp
import anyio
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from harness.core.reasons import Reason
from harness.drivers import web
from harness.drivers.addresses import may_follow
from harness.drivers.calls import TIMEOUTS, Failed, backoff
from harness.drivers.discord.rest import Rest
from harness.errors import Blocked

LOST = "LOST"
"""An event of our own: the connection has ended. READY or RESUMED follows when there is a new one."""

# For one run. Using up a bot's daily sessions makes Discord reset its token.
_MOST_SESSIONS = 20
_INTENTS = discord.Intents(
    guilds=True, guild_messages=True, guild_reactions=True, guild_typing=True, message_content=True
)
_FATAL = {4004: Reason.AUTH_FAILED, 4014: Reason.MISSING_INTENT}
_SESSION_GONE = (4003, 4007, 4009)
_ENDS_SESSION, _KEEPS_SESSION = 1000, 4000
_HEARTBEAT_TIMEOUT = 60.0
_IDENTIFY_INTERVAL = 5.0
_STEADY = 10.0
# A sign of life this recent will do, which keeps extra heartbeats under Discord's 120 commands a minute.
_FRESH = 1.0


class Gateway:
    def __init__(
        self,
        rest: Rest,
        url: str,
        events: Iterable[str],
        deliver: Callable[[str, web.Json], None],
        paced: bool,
    ) -> None:
        self.problem: Blocked | None = None
        """Why there will be no more events."""
        self.last_heard = time.monotonic()
        self._rest = rest
        self._url = url
        self._deliver = deliver
        self._paced = paced
        self._parsers = {name: partial(self._event, name) for name in (*events, "READY", "RESUMED")}
        self._resumable: DiscordWebSocket | None = None
        self._live: DiscordWebSocket | None = None
        self._established = False
        self._next_identify = 0.0
        self._sessions = 0
        self._heard = anyio.Event()
        self._reading = anyio.CancelScope()

    async def run(self) -> None:
        pauses = backoff()
        while self.problem is None:
            began = anyio.current_time()
            try:
                await self._connection()
            except Blocked as problem:
                self.problem = problem
            except (Failed, ReconnectWebSocket):
                pass
            self._deliver(LOST, {})
            self._heard.set()
            # A gateway that takes a session and drops it at once is not dialled twenty times a second.
            if self._established and (not self._paced or anyio.current_time() - began > _STEADY):
                pauses = backoff()
            await anyio.sleep(next(pauses))

    async def confirm(self) -> None:
        """Return once the connection has shown that it is alive, or has been given up as dead."""
        socket = self._live
        if socket is None or time.monotonic() - self.last_heard < _FRESH:
            return
        if self._heard.is_set():
            self._heard = anyio.Event()
            with suppress(Failed), web.network():
                await socket.send_as_json({"op": socket.HEARTBEAT, "d": socket.sequence})
        with anyio.move_on_after(TIMEOUTS.answer) as scope:
            await self._heard.wait()
        if scope.cancelled_caught and socket is self._live:
            self._reading.cancel()
            await self._heard.wait()

    def _hear(self) -> None:
        self.last_heard = time.monotonic()
        self._heard.set()

    def _event(self, name: str, data: web.Json) -> None:
        self._established |= name in ("READY", "RESUMED")
        self._deliver(name, data)

    async def _connection(self) -> None:
        self._established = False
        previous = self._resumable
        if previous is None and self._paced:
            self._sessions += 1
            if self._sessions > _MOST_SESSIONS:
                raise Blocked(Reason.CONNECTION_LOST, "The Discord gateway keeps ending its sessions.")
            await anyio.sleep_until(self._next_identify)
        socket = await self._dial(previous)
        farewell = _ENDS_SESSION
        try:
            with web.network():
                await socket.poll_event()
                if previous is None:
                    self._next_identify = anyio.current_time() + _IDENTIFY_INTERVAL
                await (socket.resume() if previous else socket.identify())
            while not self._established:
                with web.network():
                    await socket.poll_event()
            self._live = socket
            self._hear()
            with anyio.CancelScope() as self._reading:
                while True:
                    await socket.poll_event()
                    self._hear()
            raise Failed("the gateway has gone silent")
        except discord.ConnectionClosed as closed:
            if closed.code != _ENDS_SESSION:
                reason = _FATAL.get(closed.code, Reason.CONNECTION_LOST)
                raise Blocked(reason, f"Discord closed the gateway with code {closed.code}.") from None
            socket.session_id = None
        except (Failed, ReconnectWebSocket, aiohttp.ClientError, OSError):
            farewell = _KEEPS_SESSION
        finally:
            self._live = None
            usable = socket.session_id and socket.socket.close_code not in _SESSION_GONE
            self._resumable = socket if usable else None
            with anyio.move_on_after(0.5, shield=True):
                await socket.close(farewell)

    async def _dial(self, previous: DiscordWebSocket | None) -> DiscordWebSocket:
        address = previous.gateway if previous else URL(self._url)
        if not may_follow(str(address), self._rest.url):
            raise Blocked(
                Reason.CONNECTION_LOST, f"The gateway is said to be at {address.host}: not trusted."
            )
        # If the session's own address has gone away, the next try goes to the general one.
        try:
            with web.network():
                query = address.with_query(v=10, encoding="json", compress=_compression())
                raw = await self._rest.session.ws_connect(query, max_msg_size=0, autoclose=False)
        except Failed:
            if previous:
                previous.gateway = URL(self._url)
            raise
        socket: Any = DiscordWebSocket(raw, loop=asyncio.get_running_loop())
        socket.token = self._rest.token.reveal()
        socket.gateway = address
        socket.shard_id = socket.shard_count = None
        socket.call_hooks = _no_hooks
        socket._connection = SimpleNamespace(_activity=None, _status=None, _intents=_INTENTS)
        socket._discord_parsers = self._parsers
        socket._initial_identify = True
        socket._max_heartbeat_timeout = _HEARTBEAT_TIMEOUT
        if previous:
            socket.session_id, socket.sequence = previous.session_id, previous.sequence
        ready: DiscordWebSocket = socket
        return ready


async def find_gateway(rest: Rest) -> str:
    gateway = await rest.get("/gateway/bot")
    if gateway["session_start_limit"]["remaining"] <= _MOST_SESSIONS:
        raise Blocked(
            Reason.RATE_LIMITED,
            "The second bot has nearly used up today's gateway sessions.",
            "Wait until Discord resets the day's limit.",
        )
    return str(gateway["url"])


def _compression() -> str:
    return str(discord.utils._ActiveDecompressionContext.COMPRESSION_TYPE)


async def _no_hooks(*args: object, **options: object) -> None:
    """Stands in for the hooks of a `Client`."""
