"""A transcript as it is being made: it stamps events, masks them, and wakes whoever they concern."""

import time
from collections.abc import Callable

import anyio

from harness.core import run_events
from harness.core.transcript import Entry, Event, Header, Transcript
from harness.judge.ledger import Ledger
from harness.judge.records import Conversation
from harness.run.masking import Masker

_TICK = 1e-6
_SAVED_UP = 0.5
"""Time in which nothing was judged counts for this long, so that a burst of work needs no rest."""
_HEARTBEAT, _LATE = 0.05, 0.15
_LONGEST_REST = 0.5


class Recording:
    def __init__(self, header: Header) -> None:
        self.ledger = Ledger(header)
        self.entries: list[Entry] = []
        self.listeners: list[Callable[[Entry], None]] = []
        """Each hears of an entry once it is masked."""
        self._began = time.monotonic()
        self._last_ran: float | None = None
        """While the clock is watched: when the harness last had a turn."""
        self._rested_at = 0.0
        self._masker = Masker()
        self._waiting: dict[Conversation, anyio.Event] = {}

    def now(self) -> float:
        """The run's clock. It stands still while the harness does not run: a stall is no quiet or timeout."""
        self._skip_stall()
        return self._reading()

    def _reading(self) -> float:
        elapsed = round((self._last_ran or time.monotonic()) - self._began, 6)
        return max(elapsed, self.entries[-1].at + _TICK) if self.entries else elapsed

    def _skip_stall(self) -> None:
        if self._last_ran is None:
            return
        before, self._last_ran = self._last_ran, time.monotonic()
        if (late := self._last_ran - before - _HEARTBEAT) > _LATE:
            self._began += late
            self.add(run_events.FellBehind(round(late, 3), uncounted=True))

    def add(self, event: Event) -> None:
        if self.ledger.ended_at < float("inf"):
            return
        event, leaks = self._masker.event(event)
        self._skip_stall()
        for recorded in (run_events.Leaked(), event) if leaks else (event,):
            self.entries.append(entry := Entry(self._reading(), recorded))
            for conversation in self.ledger.add(entry):
                if waiter := self._waiting.pop(conversation, None):
                    waiter.set()
            for listener in self.listeners:
                listener(entry)

    async def wait(self, conversation: Conversation, until: float) -> None:
        """Until that time, or an event that concerns the conversation."""
        waiter = self._waiting[conversation] = anyio.Event()
        with anyio.move_on_after(until - self.now()):
            await waiter.wait()
        self._waiting.pop(conversation, None)

    def rest_after(self, cost: float) -> float:
        """How long to wait after a judging, so that all of them together take a fifth of the time.

        One judging then covers many events, and a storm of edits costs linear time.
        """
        now = self.now()
        self._rested_at = max(self._rested_at, now - _SAVED_UP) + cost * 5
        return max(min(self._rested_at - now, max(_LONGEST_REST, cost * 4)), 0.0)

    async def watch_clock(self) -> None:
        """Reads the clock so often that a longer time between two readings can only be a stall."""
        self._last_ran = time.monotonic()
        try:
            while True:
                await anyio.sleep(_HEARTBEAT)
                self.now()
        finally:
            self._last_ran = None

    def transcript(self) -> Transcript:
        return Transcript(self.ledger.header, tuple(self.entries))
