"""One MTProto connection. It never reconnects or resends by itself, so every loss is seen."""

import asyncio
import logging
import platform
from collections.abc import Callable
from typing import Any

import anyio
from telethon import errors, functions
from telethon.network import ConnectionTcpFull, MTProtoSender
from telethon.tl.alltlobjects import LAYER

from harness import __version__
from harness.core.reasons import Reason
from harness.drivers.addresses import is_loopback
from harness.drivers.call_log import CallLog
from harness.drivers.calls import TIMEOUTS, CallRefused, Failed, Limited, deadline
from harness.errors import Blocked

DEVICE = "harness"
"""How the session is listed among the account's devices."""

_NAMES = {
    kind: name.replace(r"(\d+)", "X")
    for name, kind in (*errors.rpcerrorlist.rpc_errors_dict.items(), *errors.rpcerrorlist.rpc_errors_re)
}
_FROZEN = (errors.FrozenMethodInvalidError, errors.FrozenParticipantMissingError)
_FOR_THE_BOT = (functions.messages.GetBotCallbackAnswerRequest, functions.messages.GetInlineBotResultsRequest)
_MEANINGS = {
    "BOT_INLINE_DISABLED": " Turn on the bot's inline mode with /setinline at @BotFather.",
    "CHAT_FORWARDS_RESTRICTED": " The message is protected from forwarding.",
    "IMAGE_PROCESS_FAILED": " The photo is damaged.",
    "PHOTO_INVALID_DIMENSIONS": " A photo's sides add up to at most 10,000, at a ratio of at most 20.",
    "PHOTO_SAVE_FILE_INVALID": " A photo is at most 10 MB.",
}
_NOT_ALLOWED = frozenset(
    {
        "CHANNEL_PRIVATE",
        "CHAT_ADMIN_REQUIRED",
        "CHAT_RESTRICTED",
        "TOPIC_CLOSED",
        "USER_BANNED_IN_CHANNEL",
        "USER_IS_BLOCKED",
        "USER_NOT_PARTICIPANT",
        "YOU_BLOCKED_USER",
    }
)

# With no handler at all, Python prints a library's warnings, and we report those events ourselves.
logging.getLogger("telethon").addHandler(logging.NullHandler())


class FloodWait(Limited):
    """A limit on the account, unlike a group's slow mode."""


class _Loggers(dict[str, logging.Logger]):
    def __missing__(self, name: str) -> logging.Logger:
        return logging.getLogger(name)


def require_same_side(start: str, destination: str) -> None:
    if is_loopback(start) != is_loopback(destination):
        raise Blocked(
            Reason.CONNECTION_LOST,
            f"The Telegram server at {start} points to {destination}, which was not followed.",
            "A session for the sandbox never leaves this machine, and a live one never comes back to it.",
        )


def introduction(api_id: int, first_request: Any) -> Any:
    """The wrapping that the first request of a connection needs."""
    details = functions.InitConnectionRequest(
        api_id, DEVICE, platform.system() or "unknown", __version__, "en", "", "en", first_request
    )
    return functions.InvokeWithLayerRequest(LAYER, details)


class Wire:
    def __init__(self, auth_key: Any, updates: "asyncio.Queue[Any]", calls: CallLog) -> None:
        """With no key, connecting makes one."""
        self._calls = calls
        self._sender = MTProtoSender(
            auth_key,
            loggers=_Loggers(),
            retries=0,
            delay=0,
            auto_reconnect=False,
            connect_timeout=TIMEOUTS.answer,
            updates_queue=updates,
        )

    @property
    def alive(self) -> bool:
        return bool(self._sender.is_connected())

    @property
    def auth_key(self) -> Any:
        return self._sender.auth_key

    async def open(self, host: str, port: int, dc_id: int, on_close: Callable[[], None]) -> None:
        try:
            await self._sender.connect(ConnectionTcpFull(host, port, dc_id, loggers=_Loggers()))
        except (OSError, EOFError, BufferError):
            raise Failed(f"cannot connect to {host}:{port}", unsent=True) from None
        self._closed: asyncio.Future[None] = self._sender.disconnected
        self._closed.add_done_callback(_outcome)
        self._closed.add_done_callback(lambda _: on_close())

    async def close(self) -> None:
        with anyio.move_on_after(1, shield=True):
            await self._sender.disconnect()

    async def ask(self, request: Any, what: str, extra: float = 0) -> Any:
        with self._calls.call(type(request).__name__.removesuffix("Request")) as reply:
            try:
                reply.body, reply.status = await self._ask(request, what, extra), 200
            except (CallRefused, Limited) as error:
                reply.status = error.status if isinstance(error, CallRefused) else 420
                raise
        return reply.body

    async def _ask(self, request: Any, what: str, extra: float) -> Any:
        if not self.alive:
            raise Failed("the connection was lost", unsent=True)
        answer: asyncio.Future[Any] = self._sender.send(request)
        answer.add_done_callback(_outcome)
        # Telethon cancels some requests of a closed connection and forgets others, so both ends are awaited.
        try:
            with deadline(extra):
                await asyncio.wait([answer, self._closed], return_when=asyncio.FIRST_COMPLETED)
        except Failed:
            await self.close()
            raise
        if answer.done() and not answer.cancelled() and answer.exception() is None:
            return answer.result()
        raise _translate(_outcome(answer) or _outcome(self._closed), what)


def _outcome(future: "asyncio.Future[Any]") -> BaseException | None:
    """Reading the error also keeps asyncio from printing it when the future is dropped."""
    return future.exception() if future.done() and not future.cancelled() else None


def _translate(error: BaseException | None, what: str) -> Exception:
    if isinstance(error, errors.InvalidBufferError) and error.code == 429:
        return Limited(None)
    if isinstance(error, errors.AuthKeyNotFound) or (
        isinstance(error, errors.InvalidBufferError) and error.code == 404
    ):
        return CallRefused(
            Reason.AUTH_FAILED, "Telegram does not know this session.", 404, "AUTH_KEY_NOT_FOUND"
        )
    if isinstance(error, errors.TypeNotFoundError):
        return ValueError(f"Telethon knows no constructor {error.invalid_constructor_id:#x}")
    if not isinstance(error, errors.RPCError):
        return Failed("the connection was lost")
    if isinstance(error, _FROZEN):
        return CallRefused(Reason.AUTH_FAILED, "Telegram has frozen this account.", 420, "FROZEN")
    if isinstance(error, errors.FloodError):
        kind = Limited if isinstance(error, errors.SlowModeWaitError) else FloodWait
        return kind(getattr(error, "seconds", None))
    name = _NAMES.get(type(error), error.message)
    if isinstance(error, errors.FileMigrateError):
        name = f"FILE_MIGRATE_{error.new_dc}"
    elif isinstance(error, errors.InvalidDCError):
        cause = "The account is in another of Telegram's data centres than its session."
        return CallRefused(Reason.AUTH_FAILED, cause, 303, name)
    if isinstance(error.request, _FOR_THE_BOT) and isinstance(error, errors.TimedOutError):
        # The other way in which Telegram says that the bot did not answer.
        name = "BOT_RESPONSE_TIMEOUT"
    elif isinstance(error, errors.ServerError | errors.TimedOutError) and name != "RANDOM_ID_DUPLICATE":
        return Failed(f"error {error.code} {name}")
    return CallRefused(
        _reason(error, name), f"{what} got {name}.{_MEANINGS.get(name, '')}", error.code or 0, name
    )


def _reason(error: Any, name: str) -> Reason:
    if isinstance(error, errors.UnauthorizedError | errors.AuthKeyDuplicatedError) or name.startswith(
        "API_ID_"
    ):
        return Reason.AUTH_FAILED
    if isinstance(error, errors.ForbiddenError) or name in _NOT_ALLOWED:
        return Reason.MISSING_PERMISSION
    return Reason.RATE_LIMITED if name == "PEER_FLOOD" else Reason.PROMPT_REFUSED
