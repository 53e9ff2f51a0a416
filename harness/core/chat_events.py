"""What a driver can observe. It reports these to a `Sink`, which stamps them with the run's clock."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.core.values import Author, Lane, Message


@dataclass(frozen=True, slots=True)
class Seen:
    """A new message or a new revision of one, by anybody. Reporting one twice is harmless."""

    message: Message
    from_history: bool = False


@dataclass(frozen=True, slots=True)
class Deleted:
    chat: int
    id: int


@dataclass(frozen=True, slots=True)
class Reacted:
    chat: int
    id: int
    author: Author
    emoji: str
    removed: bool = False


@dataclass(frozen=True, slots=True)
class Typing:
    lane: Lane
    author: Author
    draft: str = ""
    """The text of a streamed draft, which the user can read."""


@dataclass(frozen=True, slots=True)
class Throttled:
    """The driver is about to wait this long, for a platform's limit or for its own pacing."""

    seconds: float
    lane: Lane | None = None


@dataclass(frozen=True, slots=True)
class GapOpened:
    """From now on events may be missed."""

    ago: float = 0.0
    """The loss may have begun this many seconds before it was noticed."""
    chat: int | None = None
    """The only chat whose events may be missed. None is every chat."""


@dataclass(frozen=True, slots=True)
class GapClosed:
    lossless: bool = False
    """Every missed event has been replayed and reported, as after a Discord resume."""
    chat: int | None = None


@dataclass(frozen=True, slots=True)
class PolledLate:
    """A gap in one chat, already over. What the poll found is reported next."""

    chat: int
    ago: float
    """Seconds since the poll before."""


Observation = Seen | Deleted | Reacted | Typing | Throttled | GapOpened | GapClosed | PolledLate
Sink = Callable[[Observation], None]
