"""A second bot's queue of updates.

Telegram keeps an update until a later poll confirms it, so an outage only delays. But a bot is never told
of deletions, typing, drafts, or the reactions of other bots. `bot_deletions` asks about the first.
"""

import time
from collections import deque
from collections.abc import Collection

import anyio

from harness.core.chat_events import Observation, Reacted, Seen, Sink, Throttled
from harness.core.reasons import Reason
from harness.core.values import Message
from harness.drivers.calls import TIMEOUTS, CallRefused, backoff
from harness.drivers.telegram.bot_messages import author_of, is_speech, to_message
from harness.drivers.telegram.botapi import BotApi
from harness.drivers.telegram.revisions import Revisions
from harness.drivers.watching import Gaps, Recent
from harness.drivers.web import Json
from harness.errors import Blocked

_LONG_POLL = 25
_PAGE = 100
_WANTED = ["message", "edited_message", "message_reaction"]
_CONFLICT = 409
# Which of our last polls Telegram saw last is not known, since some are given up on.
_OFFSETS_AVOIDED = 4


class Updates:
    def __init__(
        self, api: BotApi, chats: Collection[int], bot_id: int, own_id: int, gaps: Gaps, sink: Sink
    ) -> None:
        self.file_ids: Recent[str, str] = Recent()
        """For an attachment's id, the one with which it is fetched."""
        self._api = api
        self._chats = chats
        self._ids = (bot_id, own_id)
        self._sink = sink
        self._gaps = gaps
        self._offset = 2 * _OFFSETS_AVOIDED
        """At first below every update's id, so that it confirms none."""
        self._asked: deque[int] = deque(maxlen=_OFFSETS_AVOIDED)
        self._revisions = Revisions(sink)
        self._count = 0
        self._problem: Blocked | None = None
        self._polling = anyio.CancelScope()
        self._draining: list[anyio.Event] = []
        self._polled = time.monotonic()
        self._limited_until = 0.0

    async def read_backlog(self) -> None:
        """What waited from before this run is history."""
        # An earlier run's last poll may have had our first offset, so a short page is not yet the end.
        before = None
        while before != self._offset:
            before = self._offset
            await self._poll(0, backlog=True)

    async def run(self) -> None:
        pauses, answered = backoff(), True
        while self._problem is None:
            await anyio.sleep_until(self._limited_until)
            asked = self._draining.copy()
            # A poll that we gave up on may reach Telegram after this one, and end it with a conflict.
            alone, answered = answered, False
            try:
                # A long poll gives way to a drain. What it did not confirm comes again.
                with anyio.CancelScope() as self._polling:
                    if await self._poll(0 if asked or self._gaps.is_open else _LONG_POLL) < _PAGE:
                        self._gaps.close(self, lossless=True)
                        pauses = backoff()
                        for drained in asked:
                            self._draining.remove(drained)
                            drained.set()
                    answered, self._polled = True, time.monotonic()
            except Blocked as problem:
                self._gaps.open(self, self._polled)
                answered = isinstance(problem, CallRefused)
                if alone and isinstance(problem, CallRefused) and problem.status == _CONFLICT:
                    cause = "Something else is taking the second bot's updates."
                    self._problem = Blocked(
                        Reason.CONNECTION_LOST, cause, "Stop its other poller or webhook."
                    )
                elif problem.reason is Reason.AUTH_FAILED or self._api.stopped:
                    self._problem = problem
                else:
                    await anyio.sleep(next(pauses))
        for drained in self._draining:
            drained.set()

    async def drain(self) -> None:
        """Return once everything that was queued before now has been reported."""
        drained = anyio.Event()
        if self._problem is None:
            if not self._draining:
                self._polling.cancel()
            self._draining.append(drained)
            with anyio.move_on_after(TIMEOUTS.outage + TIMEOUTS.answer):
                await drained.wait()
        self.require_working()
        if not drained.is_set():
            raise Blocked(Reason.CONNECTION_LOST, "The second bot's updates cannot be read from Telegram.")

    def require_working(self) -> None:
        if self._problem:
            raise self._problem.with_traceback(None)

    def message(self, data: Json) -> Message:
        message, files = to_message(data, author_of(data, *self._ids), None)
        for file_id, attachment in files.items():
            self.file_ids[attachment.id] = file_id
        return self._revisions.dated(message, data.get("edit_date"), self._count)

    async def _poll(self, timeout: int, *, backlog: bool = False) -> int:
        # Asked for the same offset twice running, Telegram waits 3 s and may give a single update. A lower
        # one gets the same updates at once, with at most a few that have been reported already.
        offset = self._offset
        while not timeout and offset in self._asked:
            offset -= 1
        self._asked.append(offset)
        params = {"offset": offset, "limit": _PAGE, "timeout": timeout, "allowed_updates": _WANTED}
        # While running, a failure is not retried in there: it must open a gap first.
        sink = None if backlog else self._held_up
        updates = await self._api.call("getUpdates", params, extra=timeout, repeatable=backlog, sink=sink)
        for update in sorted(updates, key=lambda update: update["update_id"]):
            if update["update_id"] >= self._offset:
                self._offset = update["update_id"] + 1
                self._count += 1
                self._report(update, backlog)
        return len(updates)

    def _held_up(self, wait: Observation) -> None:
        """Updates wait while a limit lasts, which is no delay of the bot's. The next poll is a short one."""
        assert isinstance(wait, Throttled)
        self._gaps.open(self, self._polled)
        self._sink(wait)
        self._limited_until = anyio.current_time() + wait.seconds
        self._polling.cancel()

    def _report(self, update: Json, backlog: bool) -> None:
        data = next((update[kind] for kind in _WANTED if kind in update), None)
        if data is None or data["chat"]["id"] not in self._chats:
            return
        if "message_reaction" in update:
            author = author_of(data, *self._ids)
            old, new = ({_emoji(each) for each in data[key]} for key in ("old_reaction", "new_reaction"))
            for emoji in sorted(old ^ new):
                self._sink(Reacted(data["chat"]["id"], data["message_id"], author, emoji, emoji in old))
        elif is_speech(data):
            self._sink(Seen(self.message(data), from_history=backlog))


def _emoji(reaction: Json) -> str:
    return str(reaction.get("emoji") or reaction.get("custom_emoji_id") or "⭐")
