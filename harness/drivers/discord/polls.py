"""Watching over REST, for where only the token of the bot under test can see.

That token never opens a gateway session, which would spend the bot's own daily identifies. Polling sees
no typing, and no revision that lives for less than the time between two polls. A channel does keep the id
of its last message after that is deleted, so one that came and went between polls is reported as deleted.
"""

import time
from functools import partial

import anyio
from anyio.abc import TaskGroup

from harness.core.chat_events import Deleted, PolledLate, Seen, Sink
from harness.core.reasons import Reason
from harness.core.values import Lane, Message
from harness.drivers.calls import CallRefused
from harness.drivers.discord.rest import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Rest
from harness.drivers.discord.rooms import Rooms, channel_of
from harness.drivers.watching import Gaps
from harness.errors import Blocked

# The bot under test shares the token's allowance, reported as five readings of a channel in five seconds.
# Polls take four, and fewer if the headers show less. Those are reported to overstate it at times.
_INTERVAL_PACED = 1.25
_INTERVAL = 0.1
# The answer to what was just said, and its edits, come soon after it.
_HURRY_FOR, _INTERVAL_HURRIED = 3.0, 0.03
# With `--spread`, many DMs take turns.
_EACH_LANE = 0.004
_IN_USE_FOR = 120.0
_LONGEST_INTERVAL = 3.0
# Older messages are left to `history`, so that a poll costs the same however long the run is.
_WINDOW = 50


class Polls:
    def __init__(
        self, rest: Rest, rooms: Rooms, gaps: Gaps, sink: Sink, tasks: TaskGroup, paced: bool
    ) -> None:
        self._rest = rest
        self._rooms = rooms
        self._gaps = gaps
        self._sink = sink
        self._tasks = tasks
        self._paced = paced
        self._watched: set[Lane] = set()

    async def watch(self, lane: Lane) -> None:
        if lane not in self._watched:
            last = await self._last_posted(lane)
            if lane not in self._watched:
                self._watched.add(lane)
                self._tasks.start_soon(
                    self._rest.calls.watch, partial(self._poll, lane, last), self._gaps.missed
                )

    def forget(self, lane: Lane) -> None:
        self._watched.discard(lane)

    async def _last_posted(self, lane: Lane) -> int:
        return int((await self._rest.get(f"/channels/{channel_of(lane)}")).get("last_message_id") or 0)

    async def _is_gone(self, lane: Lane, message_id: int) -> bool:
        """If not, it is one of the notices that a reading leaves out."""
        try:
            await self._rest.get(f"/channels/{channel_of(lane)}/messages/{message_id}")
        except CallRefused as refusal:
            if refusal.code != UNKNOWN_MESSAGE:
                raise
            return True
        return False

    async def _poll(self, lane: Lane, after: int) -> None:
        known: dict[int, Message] = {}
        polled = changed = time.monotonic()
        accounted = after
        while lane in self._watched:
            unpaced = _INTERVAL_HURRIED if polled - changed < _HURRY_FOR else _INTERVAL
            spacing = self._rest.spacing(f"/channels/{channel_of(lane)}/messages")
            crowded = len(self._watched) * _EACH_LANE
            await anyio.sleep(max(_INTERVAL_PACED if self._paced else unpaced, spacing, crowded))
            try:
                last = await self._last_posted(lane) if polled - changed < _IN_USE_FOR else 0
                # A thread that has a poll of its own is not read twice.
                apart = self._watched - {lane}
                read = await self._rooms.read(self._rest, lane, after, without=apart)
                current = {message.id: message for message in read}
                unseen = last > accounted and last not in current
                if unseen and await self._is_gone(lane, last):
                    self._sink(Deleted(lane.chat, last))
                accounted = max([accounted, last, *(m.id for m in current.values() if m.lane == lane)])
            except Blocked as problem:
                if isinstance(problem, CallRefused) and problem.code == UNKNOWN_CHANNEL:
                    self.forget(lane)
                    break
                self._gaps.open(lane, polled, lane.chat)
                if problem.reason in (Reason.AUTH_FAILED, Reason.MISSING_PERMISSION):
                    return
                continue
            if (ago := time.monotonic() - polled) > _LONGEST_INTERVAL:
                self._sink(PolledLate(lane.chat, ago))
            polled = time.monotonic()
            for message in current.values():
                if known.get(message.id) != message:
                    changed = polled
                    self._sink(Seen(message))
            for message_id in sorted(known.keys() - current.keys()):
                if known[message_id].lane not in apart:
                    self._sink(Deleted(lane.chat, message_id))
            self._gaps.close(lane, lossless=False)
            own = [message.id for message in current.values() if message.lane == lane]
            if len(own) > _WINDOW:
                after = own[-_WINDOW - 1]
            known = {
                message.id: message
                for message in current.values()
                if (message.id if message.lane == lane else channel_of(message.lane)) > after
            }
        self._gaps.close(lane, lossless=False)
