"""Keeping under a platform's documented rates, so that it never has to refuse."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple


class Rate(NamedTuple):
    scope: Hashable
    calls: int
    seconds: float


# The platform counts a call when it arrives, which may be later for one call than for the next.
_MARGIN = 1.05


class Pacer:
    def __init__(self) -> None:
        self._booked: dict[Rate, deque[float]] = {}

    def book(self, rates: Iterable[Rate], now: float) -> float:
        """Take the next slot that keeps to every rate, and return the wait for it."""
        slots = {rate: self._booked.setdefault(rate, deque(maxlen=rate.calls)) for rate in rates}
        full = (
            times[0] + rate.seconds * _MARGIN for rate, times in slots.items() if len(times) == rate.calls
        )
        at = max([now, *full])
        for times in slots.values():
            times.append(at)
        return at - now
