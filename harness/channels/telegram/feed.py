"""Following an account's updates, and knowing when some are missing.

Telegram numbers updates with a counter, `pts`: one for the account and one for each supergroup. Telethon's
own loop holds updates back after a hole, gives up on a difference silently and drops edits from it. Here
every update is reported as it comes, and a hole is a gap until it is filled or a difference was read.
"""

import math
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import anyio
from telethon import functions, types

from harness.channels.calls import PATIENCE, backoff
from harness.channels.tasks import together
from harness.channels.telegram.link import Link
from harness.channels.telegram.reader import Reader
from harness.channels.telegram.target import Found
from harness.channels.watching import Gaps
from harness.errors import Blocked

# Both are what Telegram's guide to updates asks for.
_HOLE_WAIT = 0.5
_LONGEST_SILENCE = 15 * 60
_PAGE = 100
_WAKE = object()


@dataclass(slots=True, eq=False)
class Counter:
    first: int
    pts: int
    """Every update up to this one has come."""
    highest: int
    ahead: dict[int, int] = field(default_factory=dict)
    """Updates beyond a hole, from the value before each to the value after it."""
    whole_at: float = field(default_factory=time.monotonic)
    """When it was last known to have no hole."""

    def advance(self, pts: int, count: float = math.inf) -> None:
        """With no count, all that came before is accounted for too."""
        self.highest = max(self.highest, pts)
        start = int(max(pts - count, 0))
        self.ahead[start] = max(pts, self.ahead.get(start, 0))
        for start in sorted(self.ahead):
            if start > self.pts:
                break
            self.pts = max(self.pts, self.ahead.pop(start))
        if not self.ahead:
            self.whole_at = time.monotonic()


class Feed:
    def __init__(self, link: Link, found: Found, reader: Reader, gaps: Gaps) -> None:
        self._link = link
        self._found = found
        self._reader = reader
        self._gaps = gaps
        self._counters: dict[int | None, Counter] = {}
        """By supergroup; None is the account's."""
        self._hole_deadline = math.inf
        self._behind = False
        self._last_update = time.monotonic()
        self._caught_up = anyio.current_time()

    async def start(self) -> None:
        self._state, *pages = await together(
            self._link.call(functions.updates.GetStateRequest()), *self._newest_in_supergroup()
        )
        starts = {None: self._state.pts} | ({self._found.group.id: pages[0].pts} if pages else {})
        self._counters = {key: Counter(pts, pts, pts) for key, pts in starts.items()}
        self._link.on_loss = self._lost

    def position(self, chat: int) -> int:
        counter = self._counters[self._found.group.id if self._in_supergroup(chat) else None]
        return counter.highest - counter.first

    async def run(self) -> None:
        while not self._link.stopped:
            update = None
            with anyio.move_on_after(min(PATIENCE.quiet, self._hole_deadline - anyio.current_time())):
                update = await self._link.updates.get()
            try:
                await (self._check_in() if update is None else self._receive(update))
            except Blocked:
                self._behind = True
            if self._behind or anyio.current_time() >= self._hole_deadline:
                await self._repair()
        self._gaps.open(self)

    def _lost(self) -> None:
        self._gaps.open(self, max(self._link.last_answer, self._last_update))
        self._behind = True
        self._link.updates.put_nowait(_WAKE)

    def _newest_in_supergroup(self) -> list[Any]:
        if not self._found.supergroup:
            return []
        peer = self._found.peer(self._found.lanes[-1].chat)
        return [self._link.call(functions.messages.GetHistoryRequest(peer, 0, None, 0, 1, 0, 0, 0))]

    def _in_supergroup(self, chat: int) -> bool:
        return chat == self._found.group_id and len(self._counters) > 1

    async def _check_in(self) -> None:
        if anyio.current_time() - self._caught_up > _LONGEST_SILENCE:
            await self._catch_up()
        elif self._hole_deadline == math.inf:
            await self._link.call(functions.PingRequest(secrets.randbits(63)), repeatable=False)

    async def _receive(self, batch: Any) -> None:
        if batch is _WAKE or isinstance(batch, types.UpdatesTooLong):
            self._behind |= batch is not _WAKE
            return
        self._last_update = time.monotonic()
        self._reader.meet(getattr(batch, "users", ()))
        for update in self._unpack(batch):
            counter = self._counters.get(_channel_of(update))
            if isinstance(update, types.UpdateChannelTooLong):
                self._behind |= counter is not None
            elif counter and hasattr(update, "pts_count"):
                counter.advance(update.pts, update.pts_count)
                if counter.ahead:
                    self._gaps.open(counter, counter.whole_at)
                    self._hole_deadline = min(self._hole_deadline, anyio.current_time() + _HOLE_WAIT)
                await self._reader.update(update, update.pts - counter.first)
            else:
                await self._reader.update(update, 0)
        self._close_filled_holes(lossless=True)

    def _unpack(self, batch: Any) -> list[Any]:
        if isinstance(batch, types.UpdateShort):
            # Telethon makes one of these from any result with a counter, without saying whose counter it is.
            return [] if getattr(batch, "_self_outgoing", False) else [batch.update]
        if isinstance(batch, types.UpdateShortMessage | types.UpdateShortChatMessage):
            in_dm = isinstance(batch, types.UpdateShortMessage)
            message = types.Message(
                id=batch.id,
                peer_id=types.PeerUser(batch.user_id) if in_dm else types.PeerChat(batch.chat_id),
                from_id=None if in_dm else types.PeerUser(batch.from_id),
                date=batch.date,
                message=batch.message,
                out=batch.out,
                reply_to=batch.reply_to,
                entities=batch.entities,
            )
            return [types.UpdateNewMessage(message, batch.pts, batch.pts_count)]
        return list(getattr(batch, "updates", [batch]))

    def _close_filled_holes(self, *, lossless: bool) -> None:
        for counter in self._counters.values():
            if not counter.ahead:
                self._gaps.close(counter, lossless=lossless)
        if not any(counter.ahead for counter in self._counters.values()):
            self._hole_deadline = math.inf

    async def _repair(self) -> None:
        """A difference holds no draft and only the last revision of a message, so it is never lossless."""
        self._gaps.open(self, min(counter.whole_at for counter in self._counters.values()))
        for pause in backoff(longest=1):
            self._behind = False
            try:
                await self._catch_up()
            except Blocked:
                self._behind = True
            if not self._behind:
                break
            if self._link.stopped:
                return
            await anyio.sleep(pause)
        self._hole_deadline = anyio.current_time() + _HOLE_WAIT
        self._close_filled_holes(lossless=False)
        self._gaps.close(self, lossless=False)

    async def _catch_up(self) -> None:
        await self._account_difference(self._counters[None])
        if self._found.supergroup:
            await self._group_difference(self._counters[self._found.group.id])
        self._caught_up = anyio.current_time()

    async def _account_difference(self, counter: Counter) -> None:
        while True:
            state = self._state
            result = await self._link.call(
                functions.updates.GetDifferenceRequest(counter.pts, state.date, state.qts)
            )
            if isinstance(result, types.updates.DifferenceEmpty):
                return None
            if isinstance(result, types.updates.DifferenceTooLong):
                return counter.advance(result.pts)
            final = isinstance(result, types.updates.Difference)
            self._state = result.state if final else result.intermediate_state
            await self._replay(result, counter, self._state.pts, None)
            if final:
                return None

    async def _group_difference(self, counter: Counter) -> None:
        while True:
            request = functions.updates.GetChannelDifferenceRequest(
                self._found.supergroup, types.ChannelMessagesFilterEmpty(), counter.pts, _PAGE
            )
            result = await self._link.call(request)
            too_long = isinstance(result, types.updates.ChannelDifferenceTooLong)
            await self._replay(
                result, counter, result.dialog.pts if too_long else result.pts, self._found.group.id
            )
            if result.final or too_long:
                return

    async def _replay(self, difference: Any, counter: Counter, pts: int, channel: int | None) -> None:
        self._reader.meet(getattr(difference, "users", ()))
        new = [types.UpdateNewMessage(message, 0, 0) for message in getattr(difference, "new_messages", ())]
        for update in (*new, *getattr(difference, "other_updates", ())):
            # A supergroup's updates are taken only from its own difference, where their order is known.
            if _channel_of(update) in (channel, None):
                await self._reader.update(update, (getattr(update, "pts", 0) or pts) - counter.first)
        counter.advance(pts)


def _channel_of(update: Any) -> int | None:
    peer = getattr(getattr(update, "message", None), "peer_id", None)
    return getattr(update, "channel_id", None) or getattr(peer, "channel_id", None)
