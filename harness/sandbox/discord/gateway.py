"""One gateway connection: hello, identify, heartbeats, resume and compression."""

import asyncio
import json
import math
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum

import anyio
from aiohttp import WSMsgType, web

from harness.core.outages import Outage
from harness.sandbox.discord.bits import PRIVILEGED_INTENTS, VALID_INTENTS, Intent
from harness.sandbox.discord.errors import ApiError
from harness.sandbox.discord.events import Hub, Session
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import User
from harness.sandbox.discord.session_events import COMMANDS, MOST_BYTES, greet
from harness.sandbox.outages import fail

FROM_THE_BOT = web.RequestKey("from_the_bot", bool)
"""Marks a connection from an isolated bot's own network, where any token is the bot's."""
HEARTBEAT_INTERVAL = 41.25
_ACK_AFTER = 0.1
"""discord.py notes the time of a heartbeat just after it is sent. An answer that beats the note reads as a
latency of a whole interval, and a bot that watches its latency then reconnects."""
_MOST_A_MINUTE = 120
_PATIENCE = 1.0
"""How long a client that ignores a request for a heartbeat is given to read the guild."""
_TIME_TO_RECONNECT = 5.0
"""Discord closes the connection of a client that ignores Reconnect, after "a few seconds"."""


_Outgoing = str | int | None
"""A frame, a close code, or None to cut the connection."""


class Op(IntEnum):
    HEARTBEAT = 1
    IDENTIFY = 2
    RESUME = 6
    RECONNECT = 7
    INVALID_SESSION = 9
    HELLO = 10
    HEARTBEAT_ACK = 11


_CLOSES = {
    4000: "Unknown error.",
    4001: "Unknown opcode.",
    4002: "Error while decoding payload.",
    4003: "Not authenticated.",
    4004: "Authentication failed.",
    4005: "Already authenticated.",
    4007: "Invalid seq.",
    4008: "Rate limited.",
    4009: "Session timed out.",
    4010: "Invalid shard.",
    4012: "Invalid API version.",
    4013: "Invalid intent(s).",
    4014: "Disallowed intent(s).",
}


class _Close(Exception):
    def __init__(self, code: int, why: str = "") -> None:
        super().__init__(f"closed with {code} {_CLOSES[code]} {why}".strip())
        self.code = code


def _zlib_stream() -> Callable[[bytes], bytes]:
    stream = zlib.compressobj(1)
    return lambda data: stream.compress(data) + stream.flush(zlib.Z_SYNC_FLUSH)


def _zstd_stream() -> Callable[[bytes], bytes]:
    import zstandard

    stream = zstandard.ZstdCompressor(level=1).compressobj()
    return lambda data: stream.compress(data) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)


_COMPRESSORS = {"zlib-stream": _zlib_stream, "zstd-stream": _zstd_stream}


class Connection:
    def __init__(self, hub: Hub, request: web.Request) -> None:
        self._hub, self._world, self._request = hub, hub.world, request
        self._socket = web.WebSocketResponse(compress=False, timeout=1)
        self._outbox, self._pending = anyio.create_memory_object_stream[tuple[float, _Outgoing]](math.inf)
        self._version = request.query.get("v", "10")
        self._user: User | None = None
        self._session: Session | None = None
        self._commands: deque[float] = deque(maxlen=_MOST_A_MINUTE)
        self._tasks = anyio.create_task_group()
        self._silent = False

    def _queue(self, item: _Outgoing) -> None:
        if self._silent:
            return
        with suppress(anyio.ClosedResourceError):
            self._outbox.send_nowait((time.monotonic() + self._hub.faults.latency(self._user), item))

    def send(self, frame: str) -> None:
        self._queue(frame)

    def close(self, code: int) -> None:
        self._queue(code)

    def cut(self) -> None:
        self._queue(None)

    def meet(self, outage: Outage) -> None:
        """The session stays, to be resumed on another connection."""
        self._detach()
        if outage is Outage.SILENCE:
            self._silent = True
        elif outage is Outage.RECONNECT:
            self._tell(Op.RECONNECT)
            asyncio.get_running_loop().call_later(_TIME_TO_RECONNECT, self.close, 4000)
        else:
            self.cut()

    def _tell(self, op: Op, data: object = None) -> None:
        self.send(json.dumps({"t": None, "s": None, "op": op, "d": data}))

    async def serve(self) -> web.StreamResponse:
        query = self._request.query
        if query.get("encoding", "json") != "json" or query.get("compress") not in (None, *_COMPRESSORS):
            self._world.refuse("gateway", "only JSON, zlib-stream and zstd-stream are spoken", None, True)
            return web.Response(status=400, text="The sandbox does not implement this encoding")
        if self._request.get(FROM_THE_BOT) and (outage := self._hub.outages.current):
            return await fail(self._request, outage, web.Response(status=502))
        await self._socket.prepare(self._request)
        if self._version in ("9", "10"):
            self._tell(Op.HELLO, {"heartbeat_interval": int(HEARTBEAT_INTERVAL * 1000)})
        else:
            error = f"v{self._version[:4]} is not spoken, only v9 and v10. Upgrade the bot's library."
            self._world.refuse("gateway", error, None, unimplemented=True)
            self.close(4012)
        try:
            with self._outbox, self._pending:
                async with self._tasks:
                    self._tasks.start_soon(self._write)
                    await self._read()
                    self._tasks.cancel_scope.cancel()
        finally:
            self._detach()
        return self._socket

    def _detach(self) -> None:
        if self._session and self._session.link is self:
            self._session.link = None

    async def _write(self) -> None:
        compressor = _COMPRESSORS.get(self._request.query.get("compress", ""))
        compress = compressor() if compressor else None
        with suppress(ConnectionError):
            async for due, item in self._pending:
                while (wait := due - time.monotonic()) > 0 or self._hub.faults.hangs(self._user):
                    await anyio.sleep(wait if wait > 0 else 0.05)
                if isinstance(item, str):
                    socket = self._socket
                    await (socket.send_bytes(compress(item.encode())) if compress else socket.send_str(item))
                    continue
                if item:
                    # The reader wakes as the closing begins, and must not cancel it halfway.
                    with anyio.CancelScope(shield=True):
                        await self._socket.close(code=item, message=_CLOSES[item].encode())
                elif self._request.transport:
                    self._request.transport.close()
                return

    async def _read(self) -> None:
        while True:
            try:
                try:
                    frame = await self._socket.receive(HEARTBEAT_INTERVAL * 1.5)
                except TimeoutError:
                    raise _Close(4009, "No heartbeat came.") from None
                if frame.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                    break
                if not self._silent:
                    self._handle(frame.data)
            except _Close as refusal:
                if self._user is self._world.bot and not self._silent:
                    self._world.refuse("gateway", str(refusal), None)
                self._detach()
                self.close(refusal.code)
        # A client that says goodbye gives up its session. Any other end leaves it to be resumed.
        goodbye = frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001)
        if goodbye and self._session and self._session.link is self:
            self._hub.sessions.pop(self._session.id, None)

    def _handle(self, raw: str | bytes) -> None:
        now = time.monotonic()
        if self._hub.faults.revoked(self._user):
            raise _Close(4004)
        limited = self._world.switches.rate_limits and self._hub.faults.meets(self._user)
        if limited and len(self._commands) == _MOST_A_MINUTE and now - self._commands[0] < 60:
            raise _Close(4008)
        self._commands.append(now)
        try:
            if len(raw) > MOST_BYTES:
                raise _Close(4002, f"A payload is over {MOST_BYTES} bytes.")
            payload = Form(json.loads(raw))
            self._obey(payload.need("op", payload.integer("op")), payload)
        except (ValueError, RecursionError, ApiError):
            raise _Close(4002) from None

    async def _acknowledge(self) -> None:
        await anyio.sleep(_ACK_AFTER)
        self._tell(Op.HEARTBEAT_ACK)

    def _obey(self, op: int, payload: Form) -> None:
        session = self._session
        if op == Op.HEARTBEAT:
            if session:
                self._catch_up(session, payload.data.get("d"))
            if self._user is self._world.bot:
                self._tasks.start_soon(self._acknowledge)
            else:
                self._tell(Op.HEARTBEAT_ACK)
        elif op in (Op.IDENTIFY, Op.RESUME):
            if session:
                raise _Close(4005)
            form = payload.need_child("d")
            user = self._authenticate(form)
            # A bot that is not isolated can be told from the sender only now.
            if user is self._world.bot and (outage := self._hub.outages.current):
                self.meet(outage)
            elif op == Op.IDENTIFY:
                self._identify(user, form)
            else:
                self._resume(user, form)
        elif op not in COMMANDS:
            raise _Close(4001)
        elif not session:
            raise _Close(4003)
        else:
            COMMANDS[op](self._hub, session, payload.need_child("d"))
        if self._user is self._world.bot and op != Op.HEARTBEAT:
            self._hub.bot_last_active = time.monotonic()

    def _authenticate(self, form: Form) -> User:
        token = (form.text("token", 200) or "").removeprefix("Bot ")
        self._user = (
            self._world.bot if self._request.get(FROM_THE_BOT) else self._world.user_with_token(token)
        )
        if not self._user or self._hub.faults.revoked(self._user):
            raise _Close(4004)
        return self._user

    def _identify(self, user: User, form: Form) -> None:
        world, intents = self._world, form.data.get("intents")
        if type(intents) is not int or intents & ~VALID_INTENTS:
            raise _Close(4013)
        if user is world.bot:
            world.intents_asked |= intents
        lacking = [
            name
            for intent, name in PRIVILEGED_INTENTS.items()
            if intents & intent and not world.is_granted(user, intent)
        ]
        if lacking:
            raise _Close(4014, f"The application lacks the {' and the '.join(lacking)}.")
        # Before v10 the application's setting is enough, and the client need not ask.
        if self._version == "9" and world.has_content_intent(user):
            intents |= Intent.MESSAGE_CONTENT
        shard = form.snowflakes("shard", 2) or [0, 1]
        if len(shard) != 2 or shard[0] >= shard[1]:
            raise _Close(4010)
        gets_guild = (world.guild_id >> 22) % shard[1] == shard[0]
        session = self._session = Session(user, Intent(intents), gets_guild, shard[0] == 0, self)
        self._hub.sessions[session.id] = session
        greet(self._hub, session, form, int(self._version))
        self._tasks.start_soon(self._confirm, session)

    async def _confirm(self, session: Session) -> None:
        """Ask for a heartbeat: its sequence number shows that the client has read what came before."""
        with anyio.move_on_after(_PATIENCE):
            while not session.caught_up:
                self._tell(Op.HEARTBEAT)
                await anyio.sleep(_PATIENCE / 4)
        session.caught_up = True

    def _catch_up(self, session: Session, sequence: object) -> None:
        if type(sequence) is int and sequence >= min(session.sequence, 2) and not session.caught_up:
            session.caught_up = True
            if session.user is self._world.bot:
                self._hub.bot_last_active = time.monotonic()

    def _resume(self, user: User, form: Form) -> None:
        session = self._hub.sessions.get(form.need_text("session_id", 100))
        missed = session.sequence - (form.integer("seq") or 0) if session else 0
        if not session or session.user is not user:
            self._tell(Op.INVALID_SESSION, False)
            return
        if missed < 0:
            raise _Close(4007)
        if session.link:
            session.link.cut()
        if missed > len(session.backlog) or (
            self._world.switches.failed_resume and self._hub.faults.meets(user)
        ):
            del self._hub.sessions[session.id]
            self._tell(Op.INVALID_SESSION, False)
            return
        self._session, session.link, session.caught_up = session, self, True
        for frame in list(session.backlog)[len(session.backlog) - missed :]:
            self.send(frame)
        session.dispatch("RESUMED", {"_trace": ["sandbox"]})
