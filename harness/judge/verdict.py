"""What the judge answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from harness.core.reasons import Reason, Status
from harness.core.results import Click, NearMiss
from harness.core.values import Attachment, Lane, Message


@dataclass(frozen=True, slots=True)
class Finding:
    """Why a step does not pass."""

    reason: Reason
    expected: str = ""
    actual: str = ""
    key: str = ""
    """The expectation at fault, to find its line."""
    cause: str = ""
    near_misses: tuple[NearMiss, ...] = ()
    fix: str | None = None
    """Advice that the evidence supports, in place of the reason's own. Empty for none."""
    message: Message | None = None
    """The message at fault, if one is."""


@dataclass(frozen=True, slots=True)
class Pending:
    """No verdict yet. Ask again at `until`, on a new event, or once these things are fetched."""

    until: float = inf
    history: tuple[Lane, ...] = ()
    downloads: tuple[tuple[Message, Attachment], ...] = ()
    inspect: bool = False
    """The effects that the step expects are to be looked at."""
    lacking: Finding | None = None
    """What the step would fail for if nothing more came."""


@dataclass(frozen=True, slots=True)
class Held:
    """The step passes."""

    captures: Mapping[str, str] = field(default_factory=dict)
    click: Click | None = None


@dataclass(frozen=True, slots=True)
class Settled:
    """The open step has passed, and can be ended."""


@dataclass(frozen=True, slots=True)
class Next:
    """Every step so far has passed, and this one is due."""

    variables: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Verdict:
    """Where a conversation stands: `Held` once its last step has passed."""

    step: int
    state: Pending | Settled | Next | Held | Finding

    @property
    def status(self) -> Status | None:
        if isinstance(self.state, Finding):
            return self.state.reason.status
        return Status.PASSED if isinstance(self.state, Held) else None
