"""What a run found. These hold raw text and ids; only a proof's allow-list makes them safe to share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from harness.core.reasons import Reason, Status
from harness.core.values import Environment, Lane, Place, Platform, SenderKind


class ClickSource(StrEnum):
    OBSERVED = "observed"
    """The public reply was seen from outside."""
    RECORDED = "recorded"
    """The bot's own record appeared while the harness waited."""
    AFTER_THE_FACT = "after_the_fact"
    """The bot's own record, read with no connection: unsigned evidence."""


@dataclass(frozen=True, slots=True)
class Click:
    source: ClickSource
    command_verified: bool


@dataclass(frozen=True, slots=True)
class NearMiss:
    text: str
    why: str


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a try did not pass, for the private terminal output."""

    expected: str = ""
    actual: str = ""
    cause: str = ""
    near_misses: tuple[NearMiss, ...] = ()
    file: str = ""
    line: int = 0
    source: str = ""
    """The text of that matrix line."""
    fix: str | None = None
    """Advice that fits this case, in place of the reason's own. Empty if there is none to give."""
    message: tuple[int, int] | None = None
    """The chat and the id of the message at fault, if one is."""


@dataclass(frozen=True, slots=True)
class TryResult:
    status: Status
    reason: Reason | None = None
    first_reply_ms: int | None = None
    duration_ms: int = 0
    throttled_ms: int = 0
    explanation: Explanation | None = None
    click: Click | None = None
    conversations: tuple[str, ...] = ()
    """Keys of this try's conversations in the transcript: one, or one per lane."""
    lanes: tuple[Lane, ...] = ()
    nonces: tuple[str, ...] = ()
    accepted: str = ""
    """What a pass that rests only on `reply = true` accepted. Private: no proof or shared report holds it."""

    @property
    def fix(self) -> str:
        """The advice to show, which may be none."""
        if self.explanation and self.explanation.fix is not None:
            return self.explanation.fix
        return self.reason.fix if self.reason else ""


@dataclass(frozen=True, slots=True)
class CellId:
    platform: Platform
    place: Place
    check: str
    matrix: str
    digest: str
    """SHA-256, in hex, of the check's meaning: see `Check.digest`."""

    @property
    def name(self) -> str:
        return f"{self.platform}/{self.place}/{self.check}"


@dataclass(frozen=True, slots=True)
class CellResult:
    id: CellId
    status: Status
    reason: Reason | None
    tries: tuple[TryResult, ...]
    """Never empty: a skipped cell has one skipped try that says why."""
    sequential: bool = False
    """Wald's sequential test decided it."""

    @classmethod
    def once(cls, id: CellId, only: TryResult) -> "CellResult":
        return cls(id, only.status, only.reason, (only,))

    @property
    def unserved(self) -> bool:
        """It was skipped for a cause of its own, and not because an earlier failure stopped the run."""
        return self.status is Status.SKIPPED and self.reason is not Reason.NOT_RUN

    @property
    def shown(self) -> TryResult:
        """The try that best explains the cell's verdict."""
        same_reason = (t for t in self.tries if t.reason is self.reason)
        not_passed = (t for t in self.tries if t.status is not Status.PASSED)
        return next(same_reason, None) or next(not_passed, self.tries[0])


@dataclass(frozen=True, slots=True)
class Shard:
    index: int
    """From 1."""
    count: int
    selection: str
    """SHA-256 of the whole selection on every platform, the same in each shard of one split."""
    platforms: tuple[Platform, ...] = ()
    """Every shard of the split writes a proof for each of these, even one with no cells."""


@dataclass(frozen=True, slots=True)
class Setting:
    """Something besides the check's text that can change a verdict."""

    name: str
    """One with a dot, such as `vars.total`, bears only on the cells that use it."""
    value: str
    """Raw."""
    overridden: bool = False
    """The run's own choice, and not harness.toml's."""


class Bot(StrEnum):
    """Whose bot answered in a sandbox run."""

    OWN = "own"
    """The project's: the sandbox started it with harness.toml's command, or with any if that names none."""
    DEMO = "demo"
    """The demo bot or the example agent."""
    OTHER = "other"
    EXTERNAL = "external"
    """This run did not start it, so nothing is known of its code."""


@dataclass(frozen=True, slots=True)
class TestedCode:
    """The code that was in the project's folder as a sandbox run began."""

    digest: str
    local: str
    """The digest of the source and settings that git ignores. Raw."""
    bot: Bot = Bot.OWN
    edited: bool = False
    """It changed while the run lasted."""


@dataclass(frozen=True, slots=True)
class PlatformResult:
    """One platform's part of a run. It becomes one proof."""

    run: str
    """Lower-case hex."""
    platform: Platform
    environment: Environment
    sender: SenderKind
    target: str
    """The target's `identity`. Raw."""
    cells: tuple[CellResult, ...]
    transcript_sha256: str | None = None
    shard: Shard | None = None
    private: frozenset[str] = frozenset()
    """The raw ids, account names and nonces that the run knew."""
    scripted_model: bool = False
    """The bot's model was played from a script."""
    settings: tuple[Setting, ...] | None = None
    """None when they are not known, as in a replay."""
    uses: Mapping[CellId, tuple[str, ...]] = field(default_factory=dict)
    """The dotted names of the settings that each cell would use, whether they are set or not."""
    code: TestedCode | None = None
    """None in a live run, whose bot is elsewhere."""
    test_server: bool = False
    """It ran in Telegram's test environment."""


def overall(statuses: Iterable[Status]) -> Status:
    """The status of a run. One that judged nothing has not passed."""
    seen = set(statuses)
    if Status.FAILED in seen:
        return Status.FAILED
    if Status.PASSED in seen and not seen & {Status.BLOCKED, Status.INCONCLUSIVE}:
        return Status.PASSED
    return Status.BLOCKED
