"""How every driver calls its platform: with a deadline, bounded retries, and waits that it reports."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import anyio

from harness.core.chat_events import Observation, Sink, Throttled
from harness.core.reasons import Reason
from harness.core.values import Lane
from harness.errors import Blocked, InputError
from harness.redact import scrub

T = TypeVar("T")


@dataclass(slots=True)
class Timeouts:
    """All in seconds."""

    answer: float = 10
    """For one attempt."""
    outage: float = 15
    """No new attempt is made after this long without success."""
    longest_wait: float = 60
    """A limit that asks for more blocks the call."""
    all_waits: float = 180
    unspecified_waits: tuple[float, ...] = (1, 2, 4, 8)
    """Guesses, for a limit that does not say how long to wait."""
    quiet: float = 30
    """A connection that has been silent for this long is asked for a sign of life."""


TIMEOUTS = Timeouts()
_SLOWEST_UPLOAD = 100_000  # bytes a second


class CallRefused(Blocked):
    """The platform answered, and said no."""

    def __init__(self, reason: Reason, cause: str, status: int, code: int | str) -> None:
        super().__init__(reason, scrub(cause))
        self.status = status
        self.code = code


class Failed(Exception):
    """An attempt got no usable answer. Unless it was `unsent`, it may have had its effect."""

    def __init__(self, cause: str, *, unsent: bool = False) -> None:
        super().__init__(scrub(cause))
        self.unsent = unsent


class Limited(Exception):
    """An attempt met a rate limit, and had no effect."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds if seconds is not None and seconds > 0 else None


class Unsure(Blocked):
    """A call that must not be repeated may or may not have had its effect."""


async def persist(
    attempt: Callable[[], Awaitable[T]],
    what: str,
    sink: Sink,
    lane: Lane | None = None,
    *,
    repeatable: bool = True,
) -> T:
    guesses = iter(TIMEOUTS.unspecified_waits)
    pauses = backoff()
    began, waited = anyio.current_time(), 0.0
    while True:
        try:
            return await attempt()
        except Limited as limit:
            seconds = limit.seconds or next(guesses, None)
            if seconds is None:
                raise Blocked(Reason.RATE_LIMITED, f"{what} stays rate limited, with no end given.") from None
            waited += seconds
            if seconds > TIMEOUTS.longest_wait or waited > TIMEOUTS.all_waits:
                raise Blocked(Reason.RATE_LIMITED, f"{what} is rate limited for {waited:.0f} s.") from None
            await throttle(seconds, sink, lane)
        except Failed as failure:
            if not (repeatable or failure.unsent):
                cause = f"{what} failed ({failure}). It may have gone through, so it was not repeated."
                raise Unsure(Reason.CONNECTION_LOST, cause) from None
            pause = next(pauses)
            if anyio.current_time() + pause - began - waited > TIMEOUTS.outage:
                raise Blocked(Reason.CONNECTION_LOST, f"{what} keeps failing: {failure}.") from None
            await anyio.sleep(pause)


async def throttle(seconds: float, sink: Sink, lane: Lane | None) -> None:
    if seconds > 0:
        sink(Throttled(seconds, lane))
        await anyio.sleep(seconds)


def backoff(longest: float = 4) -> Iterator[float]:
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 2, longest)


@contextmanager
def deadline(extra: float = 0) -> Iterator[None]:
    seconds = TIMEOUTS.answer + extra
    with anyio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise Failed(f"no answer in {seconds:.0f} s")


def upload_time(size: int) -> float:
    return size / _SLOWEST_UPLOAD


@contextmanager
def entering(credential: str, fix: str = "") -> Iterator[None]:
    """Before anything was sent, a refused credential is a mistake in the input."""
    try:
        yield
    except Blocked as problem:
        if problem.reason is not Reason.AUTH_FAILED:
            raise
        raise InputError(f"{credential} was refused. {problem.cause}", fix or problem.fix) from None


def ignore(observation: Observation) -> None:
    """The sink of a caller that only asks questions."""
