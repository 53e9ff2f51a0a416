"""What the doctor keeps of verified proofs, and what it compares them with."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from harness.chat.reasons import Reason, Status
from harness.chat.values import Environment, Platform

if TYPE_CHECKING:
    from harness.proof.envelope import Flaw
    from harness.proof.schema import Click, Proof

# Of two results with the same time, the worse is taken for the newer.
_BADNESS = {Status.SKIPPED: 0, Status.PASSED: 1, Status.INCONCLUSIVE: 2, Status.BLOCKED: 3, Status.FAILED: 4}
_SHORTEST_PREFIX = 7

K = TypeVar("K")


class Origin(NamedTuple):
    """What the results of one proof share."""

    source: str
    at: datetime
    platform: Platform
    commit: str | None
    dirty: bool
    target: tuple[str, str | None] | None
    """The hash key's id and the target's hash. None in the sandbox, which is not anybody's target."""


class Subject(NamedTuple):
    """One cell of one matrix."""

    matrix: str
    name: str
    unsigned: bool


class Result(NamedTuple):
    origin: Origin
    subject: Subject
    digest: str
    status: Status
    reason: Reason | None
    click: "Click | None"
    rank: tuple[datetime, int, str]
    """Greater is newer."""


class Split(NamedTuple):
    """The shards that belong together."""

    selection: str
    size: int
    platforms: tuple[Platform, ...]
    commit: str | None
    dirty: bool


@dataclass(frozen=True, slots=True)
class Claim:
    """A check in another tool's flat proof. Nobody vouches for it."""

    check: str
    status: Status
    at: datetime


@dataclass(frozen=True, slots=True)
class Claims:
    found: tuple[Claim, ...] = ()
    unreadable: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Text:
    """A matrix as it reads today."""

    argument: str
    """What `--matrix` takes to run it."""
    digests: Mapping[str, str]
    """By the name of each cell that it has."""
    whole: bool = True
    """False for a built-in matrix: code adds cells to those, and a user's own may share the name."""
    opt_in: frozenset[str] = frozenset()
    """The cells that a run of the whole matrix leaves out."""


@dataclass(frozen=True, slots=True)
class Context:
    now: datetime
    environment: Environment = Environment.LIVE
    folder: str = "proofs"
    commit: str | None = None
    configured: frozenset[Platform] = frozenset()
    targets: Mapping[Platform, Mapping[str, str]] = field(default_factory=dict)
    """Each configured target's hash, under every hash key for which it is known."""
    text: Callable[[str], Text | None] = lambda matrix: None
    matrices: tuple[str, ...] = ()
    """The names of those that the project lists."""
    claims: Mapping[str, Claims] = field(default_factory=dict)
    """By the `unsigned_dir` that they came from."""
    run_flags: tuple[str, ...] = ()
    """What a run needs for its proof to count here."""


class Ledger:
    """The newest result of each cell for each build and target. No older one can bear on any gate."""

    def __init__(self) -> None:
        self.results: dict[Subject, dict[tuple[object, ...], Result]] = {}
        self.skips: dict[tuple[Subject, bool], Result] = {}
        """The newest skip of each cell, and the newest one that only an earlier failure caused."""
        self.splits: dict[Split, dict[tuple[int, Platform, object], Origin]] = {}
        self.latest: dict[Platform, Origin] = {}
        self.flaws: list[tuple[str, Flaw]] = []
        self.count = 0
        self._subjects: dict[tuple[object, ...], Subject] = {}

    def add(self, source: str, proof: "Proof") -> None:
        self.count += 1
        target = (proof.hash_key_id, proof.target_hash) if proof.environment is Environment.LIVE else None
        origin = Origin(source, proof.generated_at, proof.platform, proof.commit, proof.dirty, target)
        _keep_newest(self.latest, proof.platform, origin)
        if shard := proof.shard:
            split = Split(
                shard.selection, shard.count, tuple(sorted(shard.platforms)), proof.commit, proof.dirty
            )
            _keep_newest(self.splits.setdefault(split, {}), (shard.index, proof.platform, target), origin)
        # A large folder holds the same few values over and over, so they are shared.
        build = (proof.commit, proof.dirty, target)
        ranks = {status: (origin.at, badness, source) for status, badness in _BADNESS.items()}
        for cell in proof.cells:
            key = (cell.matrix, cell.platform, cell.place, cell.check, cell.click)
            if (subject := self._subjects.get(key)) is None:
                subject = self._subjects[key] = Subject(cell.matrix, cell.name, cell.unsigned)
            digest = sys.intern(cell.digest)
            result = Result(origin, subject, digest, cell.status, cell.reason, cell.click, ranks[cell.status])
            if cell.status is Status.SKIPPED:
                _keep_best(self.skips, (subject, cell.reason is Reason.NOT_RUN), result)
            else:
                _keep_best(self.results.setdefault(subject, {}), (digest, build), result)


def same_commit(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= _SHORTEST_PREFIX and long.startswith(short))


def _keep_newest(kept: dict[K, Origin], key: K, origin: Origin) -> None:
    if key not in kept or (origin.at, origin.source) > (kept[key].at, kept[key].source):
        kept[key] = origin


def _keep_best(kept: dict[K, Result], key: K, result: Result) -> None:
    if key not in kept or result.rank > kept[key].rank:
        kept[key] = result
