"""Following an account's updates, and knowing when some are missing.

Telegram numbers updates with a counter, `pts`: one for the account and one for each supergroup. Telethon's
own loop holds updates back after a hole, gives up on a difference silently and drops edits from it. Here
every update is reported as it comes, and a hole is a gap until it is filled or a difference was read.
Telegram may also stop pushing without a word, so its own counters are compared with ours from time to time.

A supergroup's updates may come seconds late, so a hole there is no gap for as long as they keep coming.
A reading of history waits for them, and every verdict rests on one.

Telegram can refuse a supergroup's difference for days while its pushes and its history work. The group's
counter is then read from its history, and only a real hole is a gap, for that group alone.
"""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import anyio
from telethon import functions, types

from harness.core.reasons import Reason
from harness.drivers.calls import TIMEOUTS, CallRefused, Unsure, backoff
from harness.drivers.tasks import background, together
from harness.drivers.telegram.link import Link
from harness.drivers.telegram.reader import Reader
from harness.drivers.telegram.target import AccountPeers
from harness.drivers.watching import Gaps
from harness.errors import Blocked

# Both are what Telegram's guide to updates asks for.
_HOLE_WAIT = 0.5
_USUAL_GROUP_TIMEOUT = 1
_LONGEST_LAG = 5.0
_PAGE = 100
_TRIES_FOR_A_DIFFERENCE = 4
_FIRST_REST, _LONGEST_REST = 1.0, 60.0
"""For how long a difference that was refused is not asked for again. It doubles each time."""
_HISTORY_INTERVAL = 3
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
    noticed: float = math.inf
    """When the open hole was noticed."""
    due: float = math.inf
    """When it will be given up on, by the event loop's clock."""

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


@dataclass(frozen=True, slots=True)
class _Progress:
    """How far Telegram says that a counter has come. It waits in line behind the updates that came before."""

    counter: Counter
    pts: int
    count: int = 0


@dataclass(slots=True, eq=False)
class _Confirmation:
    counter: Counter
    pts: int = 0
    reached: anyio.Event = field(default_factory=anyio.Event)


class Feed:
    def __init__(self, link: Link, found: AccountPeers, reader: Reader, gaps: Gaps) -> None:
        self._link = link
        self._found = found
        self._supergroup = None if found.guest else found.supergroup
        self._reader = reader
        self._gaps = gaps
        self._counters: dict[int | None, Counter] = {}
        """By supergroup; None is the account's."""
        self._behind = False
        self._group_behind = False
        self._rest = self._resting_until = 0.0
        self._last_update = time.monotonic()
        self._lossless = True
        self._group_timeout = _USUAL_GROUP_TIMEOUT
        self._confirming: list[_Confirmation] = []

    @property
    def _hole_deadline(self) -> float:
        return min(counter.due for counter in self._counters.values())

    async def start(self) -> None:
        self._state, *pages = await together(
            self._link.call(functions.updates.GetStateRequest()), *self._newest_in_supergroup()
        )
        starts = {None: self._state.pts} | ({self._found.group.id: pages[0].pts} if pages else {})
        self._counters = {key: Counter(pts, pts, pts) for key, pts in starts.items()}
        self._link.on_loss = self._lost
        if self._supergroup:
            await self._ask_group()

    def position(self, chat: int) -> int:
        counter = self._counter(chat)
        return counter.highest - counter.first

    def note(self, chat: int, pts: int, count: int = 0) -> None:
        """An answer gave the chat's counter, of which the last `count` steps were the call's own doing."""
        if not self._found.guest or chat == self._found.dm.chat:
            self._link.updates.put_nowait(_Progress(self._counter(chat), pts, count))

    async def confirm(self, chat: int) -> None:
        """After a reading of history: return once every update before it has been reported or is a gap."""
        asked = _Confirmation(self._counter(chat))
        in_supergroup = asked.counter is not self._counters[None]
        # A supergroup's history comes with its counter.
        if not in_supergroup:
            await self._ask_account()
        self._link.updates.put_nowait(asked)
        with anyio.move_on_after(TIMEOUTS.outage + TIMEOUTS.answer):
            with anyio.move_on_after(_HOLE_WAIT):
                await asked.reached.wait()
            if in_supergroup and not (asked.reached.is_set() or self._gaps.is_open):
                await self._ask_group()
            await asked.reached.wait()
        if not asked.reached.is_set():
            raise Blocked(Reason.CONNECTION_LOST, "Telegram's missed updates cannot be read.")

    async def run(self) -> None:
        async with background() as tasks:
            tasks.start_soon(self._keep_asking, self._ask_account, lambda: TIMEOUTS.quiet)
            if self._supergroup:
                tasks.start_soon(self._keep_asking, self._ask_group, lambda: self._group_timeout)
            while not self._link.stopped:
                await self._step()
        self._gaps.open(self)
        for asked in self._confirming:
            asked.reached.set()

    async def _step(self) -> None:
        batch = _WAKE
        with anyio.CancelScope(deadline=self._hole_deadline):
            batch = await self._link.updates.get()
        try:
            await self._receive(batch)
        except Blocked:
            self._behind = True
        overdue = anyio.current_time() >= self._hole_deadline and self._link.updates.empty()
        if self._behind or self._group_behind or overdue:
            await self._repair()
        for asked in self._confirming.copy():
            if asked.counter.pts >= asked.pts or not asked.counter.ahead:
                self._confirming.remove(asked)
                asked.reached.set()

    async def _keep_asking(self, ask: Callable[[], Awaitable[None]], pause: Callable[[], float]) -> None:
        while True:
            await anyio.sleep(pause())
            try:
                if not self._gaps.is_open:
                    await ask()
            except Blocked:
                self._fall_behind()

    async def _ask_account(self) -> None:
        """This also shows that the connection lives, and carries the acknowledgements of what was pushed."""
        state = await self._link.call(functions.updates.GetStateRequest())
        self._link.updates.put_nowait(_Progress(self._counters[None], state.pts))

    async def _ask_group(self) -> None:
        """Only a client that keeps asking is promised a supergroup's updates."""
        counter = self._counters[self._found.group.id]
        since = counter.pts
        page = await self._group_page(counter)
        if page is None:
            self._link.updates.put_nowait(_Progress(counter, await self._pts_from_history()))
            return
        if _tells_all(page, since):
            messages = enumerate(sorted(page.new_messages, key=lambda message: message.id), since + 1)
            updates = [types.UpdateNewChannelMessage(message, pts, 1) for pts, message in messages]
            self._link.updates.put_nowait(types.Updates(updates, page.users, page.chats, None, 0))
        self._link.updates.put_nowait(_Progress(counter, _reached(page)))

    def _lost(self) -> None:
        self._gaps.open(self, max(self._link.last_answer, self._last_update))
        self._fall_behind()

    def _fall_behind(self) -> None:
        self._behind = True
        self._link.updates.put_nowait(_WAKE)

    def _newest_in_supergroup(self) -> list[Any]:
        if not self._supergroup:
            return []
        peer = self._found.peer(self._found.lanes[-1].chat)
        return [self._link.call(functions.messages.GetHistoryRequest(peer, 0, None, 0, 1, 0, 0, 0))]

    def _counter(self, chat: int) -> Counter:
        own = chat == self._found.group_id and self._supergroup
        return self._counters[self._found.group.id if own else None]

    async def _receive(self, batch: Any) -> None:
        if isinstance(batch, _Confirmation):
            batch.pts = batch.counter.highest
            self._confirming.append(batch)
        elif isinstance(batch, _Progress):
            self._advance(batch.counter, batch.pts, batch.count)
        elif isinstance(batch, types.UpdatesTooLong):
            self._behind = True
        elif batch is not _WAKE:
            self._last_update = time.monotonic()
            self._link.calls.pushed("update", batch)
            self._reader.meet(getattr(batch, "users", ()))
            for update in self._unpack(batch):
                await self._apply(update)
        self._close_filled_holes(lossless=True)

    async def _apply(self, update: Any) -> None:
        counter, position = self._counters.get(_channel_of(update)), 0
        if isinstance(update, types.UpdateChannelTooLong):
            self._group_behind |= counter is not None
        elif counter and hasattr(update, "pts_count"):
            self._advance(counter, update.pts, update.pts_count)
            position = update.pts - counter.first
        await self._reader.update(update, position)

    def _advance(self, counter: Counter, pts: int, count: int) -> None:
        before, now = counter.pts, anyio.current_time()
        counter.advance(pts, count)
        if counter is self._counters[None]:
            if counter.ahead:
                self._gaps.open(counter, counter.whole_at)
                counter.due = min(counter.due, now + _HOLE_WAIT)
            return
        if counter.pts > before and time.monotonic() > counter.noticed + _HOLE_WAIT:
            # Nothing is lost, but the delay is not the bot's.
            self._gaps.open(counter, counter.noticed, self._found.group_id)
        if counter.ahead and (counter.pts > before or counter.due == math.inf):
            counter.noticed, counter.due = min(counter.noticed, time.monotonic()), now + _LONGEST_LAG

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
                fwd_from=batch.fwd_from,
                via_bot_id=batch.via_bot_id,
                reply_to=batch.reply_to,
                entities=batch.entities,
            )
            return [types.UpdateNewMessage(message, batch.pts, batch.pts_count)]
        return list(getattr(batch, "updates", [batch]))

    def _close_filled_holes(self, *, lossless: bool) -> None:
        for counter in self._counters.values():
            if not counter.ahead:
                counter.noticed = counter.due = math.inf
            if not counter.ahead or counter is not self._counters[None]:
                self._gaps.close(counter, lossless=lossless)

    async def _repair(self) -> None:
        """A difference holds no draft and only the last revision of a message.

        So a gap is lossless only if it is a hole in which nothing happened in the watched chats, or
        nothing but new messages in the supergroup.
        """
        whole_at = min(counter.whole_at for counter in self._counters.values())
        self._lossless = not self._group_behind
        group_behind, self._group_behind = self._group_behind, False
        for pause in backoff(longest=1):
            if self._behind or self._counters[None].ahead:
                self._gaps.open(self, whole_at)
            else:
                self._gaps.open(self, self._counters[self._found.group.id].whole_at, self._found.group_id)
            self._lossless &= not self._behind
            everything, self._behind, refused = self._behind, False, False
            try:
                for key, counter in self._counters.items():
                    if everything or counter.ahead or (key and group_behind):
                        await (self._group_difference if key else self._account_difference)(counter)
                        # There is no more to come, so a hole that was kept would be asked about for ever.
                        counter.ahead.clear()
            except Blocked as problem:
                self._behind, refused = True, isinstance(problem, CallRefused)
            if not self._behind:
                break
            if self._link.stopped:
                return
            await anyio.sleep(TIMEOUTS.quiet if refused else pause)
        self._close_filled_holes(lossless=self._lossless)
        self._gaps.close(self, lossless=self._lossless)

    async def _account_difference(self, counter: Counter) -> None:
        while True:
            state = self._state
            result = await self._link.call(
                functions.updates.GetDifferenceRequest(counter.pts, state.date, state.qts)
            )
            if isinstance(result, types.updates.DifferenceEmpty):
                return None
            if isinstance(result, types.updates.DifferenceTooLong):
                self._lossless = False
                return counter.advance(result.pts)
            final = isinstance(result, types.updates.Difference)
            self._state = result.state if final else result.intermediate_state
            await self._replay(result, counter, self._state.pts, None)
            if final:
                return None

    async def _group_page(self, counter: Counter) -> Any:
        """None if Telegram will not give it for now."""
        if time.monotonic() < self._resting_until:
            return None
        request = functions.updates.GetChannelDifferenceRequest(
            self._supergroup, types.ChannelMessagesFilterEmpty(), counter.pts, _PAGE
        )
        for pause in islice(backoff(), 1 if self._rest else _TRIES_FOR_A_DIFFERENCE):
            try:
                page = await self._link.call(request, repeatable=False)
            except (Unsure, CallRefused) as problem:
                if self._link.stopped or problem.reason is Reason.MISSING_PERMISSION:
                    raise
                await anyio.sleep(pause)
                continue
            self._rest = 0.0
            if page.final:
                self._group_timeout = page.timeout or _USUAL_GROUP_TIMEOUT
            return page
        self._rest = min(2 * self._rest or _FIRST_REST, _LONGEST_REST)
        self._resting_until = time.monotonic() + self._rest
        self._group_timeout = _HISTORY_INTERVAL
        return None

    async def _pts_from_history(self) -> int:
        (page,) = await together(*self._newest_in_supergroup())
        return int(page.pts)

    async def _group_difference(self, counter: Counter) -> None:
        while True:
            page = await self._group_page(counter)
            if page is None:
                # After a gap that is not lossless, the judge asks for the group's history.
                self._lossless = False
                counter.advance(await self._pts_from_history())
                return
            too_long = isinstance(page, types.updates.ChannelDifferenceTooLong)
            all_told = self._lossless and _tells_all(page, counter.pts)
            await self._replay(page, counter, _reached(page), self._found.group.id)
            self._lossless = all_told or (self._lossless and not too_long)
            if page.final or too_long:
                return

    async def _replay(self, difference: Any, counter: Counter, pts: int, channel: int | None) -> None:
        self._reader.meet(getattr(difference, "users", ()))
        new = [types.UpdateNewMessage(message, 0, 0) for message in getattr(difference, "new_messages", ())]
        for update in (*new, *getattr(difference, "other_updates", ())):
            # A supergroup's updates are taken only from its own difference, where their order is known.
            if _channel_of(update) in (channel, None):
                self._lossless &= not self._reader.concerns(update)
                await self._reader.update(update, (getattr(update, "pts", 0) or pts) - counter.first)
        counter.advance(pts)


def _tells_all(page: Any, since: int) -> bool:
    """Whether each step of the counter is a new message that has never been edited."""
    if not isinstance(page, types.updates.ChannelDifference) or page.other_updates:
        return False
    hidden = any(
        isinstance(m, types.MessageEmpty) or getattr(m, "edit_date", None) for m in page.new_messages
    )
    return bool(len(page.new_messages) == page.pts - since and not hidden)


def _reached(page: Any) -> int:
    return int(page.dialog.pts if isinstance(page, types.updates.ChannelDifferenceTooLong) else page.pts)


def _channel_of(update: Any) -> int | None:
    """None for the account's counter. An empty message need not name its supergroup, which gives 0."""
    peer = getattr(getattr(update, "message", None), "peer_id", None)
    unnamed = (
        0 if isinstance(update, types.UpdateNewChannelMessage | types.UpdateEditChannelMessage) else None
    )
    return getattr(update, "channel_id", None) or getattr(peer, "channel_id", unnamed)
