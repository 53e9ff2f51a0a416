"""A user account's way to Telegram: calls that outlive any one connection, and the raw updates."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from telethon import functions
from telethon.sessions import StringSession

from harness.core.chat_events import Sink
from harness.core.reasons import Reason
from harness.core.values import Lane
from harness.drivers.addresses import check_addresses, is_loopback, session_address
from harness.drivers.call_log import CallLog
from harness.drivers.calls import TIMEOUTS, CallRefused, Failed, deadline, ignore, persist
from harness.drivers.settings import TelegramSettings
from harness.drivers.telegram.account_lock import AccountLock, lock_account
from harness.drivers.telegram.wire import FloodWait, Wire, introduction, require_same_side
from harness.errors import Blocked, InputError

SESSION = "The Telegram session"
LOG_IN = "Run `harness login`."

_KEY_EXCHANGE_TIME = 20


class Link:
    def __init__(self, session: Any, api_id: int, lock: AccountLock, sink: Sink, calls: CallLog) -> None:
        self.calls = calls
        self.updates: asyncio.Queue[Any] = asyncio.Queue()
        self.on_loss: Callable[[], None] = lambda: None
        """Called when the connection that brings the updates ends."""
        self.last_answer = time.monotonic()
        self.clock_offset = 0.0
        """Seconds by which the server's clock is ahead. Known after the first call."""
        self._session = session
        self._api_id = api_id
        self._lock = lock
        self._sink = sink
        self._wires: dict[int, Wire] = {}
        self._dialling: defaultdict[int, anyio.Lock] = defaultdict(anyio.Lock)
        self._data_centres: list[Any] = []
        self._keys_abroad: dict[int, Any] = {}
        """Kept for the run: an idle connection is soon closed, and signing in often earns a long wait."""
        self._stopped: Blocked | None = None

    @property
    def stopped(self) -> bool:
        """No call will be made again, since one more could harm the account."""
        return self._stopped is not None

    async def call(
        self,
        request: Any,
        lane: Lane | None = None,
        *,
        repeatable: bool = True,
        extra: float = 0,
        dc_id: int | None = None,
    ) -> Any:
        what = f"{type(request).__name__.removesuffix('Request')} on Telegram"
        dc_id = dc_id or self._session.dc_id
        home = dc_id == self._session.dc_id

        async def attempt() -> Any:
            if self._stopped:
                raise self._stopped.with_traceback(None)
            try:
                wire = await self._wire(dc_id)
                result = await wire.ask(request, what, extra)
                if home and wire.alive:
                    self.last_answer = time.monotonic()
                return result
            except FloodWait as wait:
                if wait.seconds and wait.seconds > TIMEOUTS.longest_wait:
                    self._lock.remember_wait(wait.seconds)
                    cause = f"Telegram tells this account to wait {wait.seconds:.0f} s."
                    self._stopped = Blocked(Reason.RATE_LIMITED, cause)
                raise
            except CallRefused as refusal:
                if refusal.reason is Reason.AUTH_FAILED and not (home or self._stopped):
                    # Only the borrowed key is refused. The session itself may be sound.
                    self._keys_abroad.pop(dc_id, None)
                    if lapsed := self._wires.get(dc_id):
                        await lapsed.close()
                    cause = f"Telegram's data centre {dc_id}, which has the file, refused the account."
                    raise Blocked(Reason.CONNECTION_LOST, cause) from None
                # An account that is limited for spam is limited for longer if it goes on.
                if refusal.reason in (Reason.AUTH_FAILED, Reason.RATE_LIMITED):
                    self._stopped = refusal
                raise

        return await persist(attempt, what, self._sink, lane, repeatable=repeatable)

    @asynccontextmanager
    async def beside(self, session: str) -> AsyncIterator["Link"]:
        """For one of the sandbox's spare users, who needs no lock of their own."""
        stored = StringSession(session)
        if not is_loopback(stored.server_address):
            raise InputError(
                "A spare session does not lead to the sandbox.", "Start `harness sandbox` again."
            )
        link = Link(stored, self._api_id, self._lock, self._sink, self.calls)
        try:
            yield link
        finally:
            await link.close()

    async def close(self) -> None:
        self._stopped = Blocked(Reason.INTERRUPTED, "The connection to Telegram was closed.")
        for wire in list(self._wires.values()):
            await wire.close()

    async def _wire(self, dc_id: int) -> Wire:
        home = dc_id == self._session.dc_id
        try:
            with deadline(0 if home else _KEY_EXCHANGE_TIME):
                while not ((wire := self._wires.get(dc_id)) and wire.alive):
                    async with self._dialling[dc_id]:
                        if self._wires.get(dc_id) is wire:
                            self._wires[dc_id] = await (
                                self._dial_home() if home else self._dial_abroad(dc_id)
                            )
                return wire
        except Failed as failure:
            raise Failed(str(failure), unsent=True) from None

    async def _dial_home(self) -> Wire:
        session = self._session
        wire = Wire(session.auth_key, self.updates, self.calls)
        try:
            await wire.open(session.server_address, session.port, session.dc_id, self._lost)
            config = await wire.ask(
                introduction(self._api_id, functions.help.GetConfigRequest()), "Connecting"
            )
        except BaseException:
            await wire.close()
            raise
        self.clock_offset = config.date.timestamp() - time.time()
        self._data_centres = config.dc_options
        return wire

    async def _dial_abroad(self, dc_id: int) -> Wire:
        """A file stays in the data centre of whoever uploaded it."""
        home = self._session.server_address
        for option in self._data_centres:
            ordinary = not (option.cdn or option.tcpo_only or option.media_only)
            if option.id == dc_id and ordinary and bool(option.ipv6) == (":" in home):
                break
        else:
            raise Blocked(Reason.CONNECTION_LOST, f"Telegram lists no data centre {dc_id}.")
        require_same_side(home, option.ip_address)
        wire = Wire(self._keys_abroad.get(dc_id), asyncio.Queue(), self.calls)
        try:
            await wire.open(option.ip_address, option.port, dc_id, lambda: None)
            first = functions.help.GetConfigRequest()
            if dc_id not in self._keys_abroad:
                granted = await self.call(functions.auth.ExportAuthorizationRequest(dc_id))
                first = functions.auth.ImportAuthorizationRequest(granted.id, granted.bytes)
            await wire.ask(introduction(self._api_id, first), "Connecting")
            self._keys_abroad[dc_id] = wire.auth_key
        except BaseException:
            await wire.close()
            raise
        return wire

    def _lost(self) -> None:
        if self._stopped is None or self._stopped.reason is not Reason.INTERRUPTED:
            self.on_loss()


@asynccontextmanager
async def open_link(
    settings: TelegramSettings, sink: Sink = ignore, calls: CallLog | None = None, name: str = SESSION
) -> AsyncIterator[Link]:
    """Holds the session's lock. It connects at the first call."""
    if settings.session is None:
        raise InputError("There is no Telegram session.", f"{LOG_IN} In CI, set TELEGRAM_SESSION_STRING.")
    if not settings.api_id:
        raise InputError(
            "The Telegram API id is missing.",
            "Get it from https://my.telegram.org, and set TELEGRAM_API_ID or add it to secrets.toml.",
        )
    session_address(settings.session)
    check_addresses(settings)
    session = StringSession(settings.session.reveal())
    async with lock_account(session.auth_key.key, name, settings.state_dir) as lock:
        link = Link(session, settings.api_id, lock, sink, calls or CallLog())
        try:
            yield link
        finally:
            await link.close()
