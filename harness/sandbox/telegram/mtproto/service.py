"""MTProto connections: sessions, salts, faults, and the way from a request to its handler."""

import asyncio
import inspect
import logging
import math
import struct
from itertools import count
from typing import Any

import anyio
from anyio.abc import TaskGroup
from telethon.tl import functions, types

from harness.sandbox.telegram.faults import Faults
from harness.sandbox.telegram.model import DC, random_id
from harness.sandbox.telegram.mtproto import auth, bots, files, peers, reading, sending, wire
from harness.sandbox.telegram.mtproto.call import Call, Shared, schema_name
from harness.sandbox.telegram.mtproto.journal import Journal
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.signin import Key, SignIn
from harness.sandbox.telegram.world import World

GROUPS = (auth.request, peers.request, sending.request, bots.request, reading.request, files.request)

_HANDLERS = {name: handler for group in GROUPS for name, handler in group.handlers.items()}
_WRAPPERS = (
    functions.InvokeWithLayerRequest,
    functions.InitConnectionRequest,
    functions.InvokeWithoutUpdatesRequest,
    functions.InvokeAfterMsgRequest,
)
_NEEDS_NO_ACCOUNT = {"help.getConfig", *auth.request.handlers} - {"auth.logOut", "auth.exportAuthorization"}
_OLDEST, _NEWEST = 300, 30
_log = logging.getLogger(__name__)


class Mtproto:
    def __init__(self, world: World, sign_in: SignIn, port: int) -> None:
        self.shared = Shared(world, Faults(world.switches, "sender"), sign_in, port)
        self._salt = random_id()
        self._open: set[asyncio.StreamWriter] = set()

    def drop_connections(self) -> None:
        if self.shared.faults.named:
            for writer in self._open:
                writer.close()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(self.shared, self._salt, writer)
        self._open.add(writer)
        try:
            async with anyio.create_task_group() as tasks:
                await connection.read(reader, tasks)
                tasks.cancel_scope.cancel()
        finally:
            connection.unsubscribe()
            self._open.discard(writer)
            writer.close()


class _Connection:
    def __init__(self, shared: Shared, salt: int, writer: asyncio.StreamWriter) -> None:
        self._shared = shared
        self._faults = shared.faults
        self._salt = salt
        self._writer = writer
        self._key = Key()
        self._wants_updates = True
        self._subscribed: Journal | None = None
        self._session = self._frames = self._sequence = self._last_id = 0

    def unsubscribe(self) -> None:
        if self._subscribed and self._push in self._subscribed.subscribers:
            self._subscribed.subscribers.remove(self._push)

    async def read(self, reader: asyncio.StreamReader, tasks: TaskGroup) -> None:
        try:
            for index in count():
                payload = await wire.read_frame(reader, index)
                if self._writer.is_closing() or not self._identify(payload[:8]):
                    return
                envelope = wire.unseal(self._key.secret, payload)
                self._session = envelope.session
                if not self._faults.on.hang and self._acceptable(envelope):
                    for request_id, request in wire.requests(envelope.message_id, envelope.body):
                        tasks.start_soon(self._answer, request_id, request)
        except (wire.Malformed, asyncio.IncompleteReadError, OSError):
            return

    def _identify(self, key_id: bytes) -> bool:
        if key_id != wire.key_id(self._key.secret):
            known = [key for key in self._shared.sign_in.keys if wire.key_id(key.secret) == key_id]
            if not known:
                self._writer.write(wire.frame(self._frames, struct.pack("<i", -404)))
                return False
            self._key = known[0]
        return True

    def _acceptable(self, envelope: wire.Envelope) -> bool:
        """A new client learns the salt from its first refusal, and sets its clock by it."""
        about = (envelope.message_id, envelope.sequence)
        ahead = (envelope.message_id >> 32) - self._shared.world.clock()
        if envelope.salt != self._salt:
            self._write(bytes(types.BadServerSalt(*about, 48, self._salt)))
        elif not -_OLDEST <= ahead <= _NEWEST:
            self._write(bytes(types.BadMsgNotification(*about, 16 if ahead < 0 else 17)))
        else:
            return True
        return False

    async def _answer(self, request_id: int, request: Any) -> None:
        if isinstance(request, types.MsgsAck) or self._writer.is_closing():
            return
        if isinstance(request, functions.PingRequest | functions.PingDelayDisconnectRequest):
            self._send(bytes(types.Pong(request_id, request.ping_id)), self._faults.on.latency)
            return
        while isinstance(request, _WRAPPERS):
            self._wants_updates &= not isinstance(request, functions.InvokeWithoutUpdatesRequest)
            self._key.introduced |= isinstance(request, functions.InitConnectionRequest)
            request = request.query
        name = schema_name(request)
        drop = self._faults.moment("drop")
        if drop != "before":
            body = await self._result(request_id, name, request)
        if drop:
            self._writer.close()
        else:
            self._send(body, self._faults.delay(overtakable=name in sending.request.handlers))

    async def _result(self, request_id: int, name: str, request: Any) -> bytes:
        try:
            return wire.result(request_id, await self._perform(name, request))
        except Unimplemented as error:
            # Never 500, which a client tries again and again.
            failure = types.RpcError(400, f"SANDBOX_UNIMPLEMENTED: {error}")
        except TelegramError as error:
            failure = types.RpcError(error.code, error.name)
        except Exception:
            _log.exception("The sandbox could not answer %s", name)
            failure = types.RpcError(400, f"SANDBOX_FAULT: {name}")
        return wire.result(request_id, failure)

    async def _perform(self, name: str, request: Any) -> Any:
        if not hasattr(request, "resolve"):
            raise TelegramError("INPUT_METHOD_INVALID")
        faults, key = self._faults, self._key
        call = Call(self._shared, key, self._push)
        if not key.introduced:
            raise TelegramError("CONNECTION_NOT_INITED")
        if name not in _NEEDS_NO_ACCOUNT:
            if faults.on.revoked:
                raise TelegramError("SESSION_REVOKED", 401)
            if not key.authorised:
                raise TelegramError(
                    "SESSION_PASSWORD_NEEDED" if key.needs_password else "AUTH_KEY_UNREGISTERED", 401
                )
            if key.dc != DC and name != "upload.getFile":
                raise TelegramError(f"USER_MIGRATE_{DC}", 303)
            if key.dc == DC and self._wants_updates and self._push not in call.journal.subscribers:
                self._subscribed = call.journal
                call.journal.subscribers.append(self._push)
        if name not in _HANDLERS:
            raise Unimplemented(name)
        if name != "help.getConfig" and faults.strikes("throttle"):
            raise TelegramError(f"FLOOD_WAIT_{math.ceil(faults.on.retry_after)}", 420)
        failure = faults.moment("server_errors")
        if failure != "before":
            result = _HANDLERS[name](call, request)
            if inspect.isawaitable(result):
                result = await result
        if failure:
            raise TelegramError("RPC_CALL_FAIL", 500)
        return result

    def _push(self, updates: Any) -> None:
        faults = self._faults
        signing_in = isinstance(getattr(updates, "update", None), types.UpdateLoginToken)
        if faults.on.hang or faults.on.revoked or not (self._key.authorised or signing_in):
            return
        body, drop = bytes(updates), faults.moment("drop")
        lag = faults.on.group_lag if _about_the_group(updates) else 0
        if drop != "before":
            self._send(body, lag + faults.delay(overtakable=True), pushed=True)
        if drop:
            self._writer.close()
        elif faults.strikes("redeliver"):
            self._send(body, lag + faults.on.latency + faults.holdback(), pushed=True)

    def _send(self, body: bytes, delay: float, *, pushed: bool = False) -> None:
        if delay:
            asyncio.get_running_loop().call_later(delay, self._write, body, pushed)
        else:
            self._write(body, pushed)

    def _write(self, body: bytes, pushed: bool = False) -> None:
        if self._writer.is_closing():
            return
        # An id is the time; its last two bits are 1 for an answer and 3 for anything else.
        now = int(self._shared.world.clock() * 2**32) & ~3
        self._last_id = now if abs(now - self._last_id) > 2**32 else max(now, self._last_id + 4)
        self._sequence += 2
        message_id = self._last_id + (3 if pushed else 1)
        envelope = wire.Envelope(self._salt, self._session, message_id, self._sequence - 1, body)
        self._writer.write(wire.frame(self._frames, wire.seal(self._key.secret, envelope)))
        self._frames += 1


def _about_the_group(updates: Any) -> bool:
    return bool(getattr(updates, "chats", None)) or hasattr(getattr(updates, "update", None), "channel_id")
