"""Lanes, each held by one try at a time, and the threads that a run makes."""

from collections.abc import Collection
from dataclasses import dataclass, field

import anyio

from harness.core.values import Lane
from harness.errors import Blocked
from harness.run.needs import Need
from harness.run.platform_session import PlatformSession

_MOST_SHARED_THREADS = 4
"""Discord makes a bot that creates many threads wait for minutes."""


@dataclass(slots=True)
class Hold:
    need: Need
    lanes: list[Lane] = field(default_factory=list)


class LanePool:
    def __init__(self, session: PlatformSession) -> None:
        self._session = session
        self._busy: set[Lane] = set()
        self._last_used: dict[Lane, int] = {}
        self._releases = 0
        self._shared: list[Lane] = []
        self._being_made = 0
        self._watched: set[Lane] = set()
        self.created: list[Lane] = []

    def take(self, need: Need, avoid: Collection[int] = ()) -> Hold | None:
        """The lanes that have rested longest, so that a late message is least likely to meet a new cell.

        None of them is in a chat that is to be avoided.
        """
        own = () if need.fresh else (*need.lanes, *(self._shared if need.may_create else ()))
        free = [lane for lane in own if lane not in self._busy and lane.chat not in avoid]
        free.sort(key=lambda lane: self._last_used.get(lane, 0))
        hold = Hold(need, free[: need.count])
        if (short := need.count - len(hold.lanes)) and not need.fresh:
            room = max(_MOST_SHARED_THREADS, need.count) - len(self._shared) - self._being_made
            if not need.may_create or short > room:
                return None
            self._being_made += short
        self._busy.update(hold.lanes)
        return hold

    async def open(self, hold: Hold, name: str) -> None:
        """Makes the threads that the hold still lacks."""
        channel, short = self._session.channel, hold.need.count - len(hold.lanes)
        try:
            for _ in range(short):
                # A thread that was made must be known, so that it is removed even after Ctrl-C.
                with anyio.CancelScope(shield=True):
                    lane = await channel.create_thread(
                        f"harness {name if hold.need.fresh else 'checks'}"[:90]
                    )
                self.created.append(lane)
                self._busy.add(lane)
                hold.lanes.append(lane)
                if not hold.need.fresh:
                    self._shared.append(lane)
        finally:
            self._being_made -= 0 if hold.need.fresh else short
        for lane in hold.lanes:
            if lane not in self._watched:
                await channel.watch(lane)
                self._watched.add(lane)

    def release(self, hold: Hold) -> None:
        self._releases += 1
        self._busy.difference_update(hold.lanes)
        self._last_used.update(dict.fromkeys(hold.lanes, self._releases))

    async def remove_created(self, keep: Collection[Lane]) -> None:
        channel, note = self._session.channel, self._session.listener.note
        for lane in self.created:
            if lane in keep:
                note(f"Kept {channel.describe(lane)}")
                continue
            try:
                await channel.remove_thread(lane)
            except Blocked as blocked:
                note(f"Could not remove {channel.describe(lane)}: {blocked.cause}")
