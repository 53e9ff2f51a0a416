"""What the doctor keeps of verified proofs, and what it compares them with."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from harness.config.proof_settings import THREADS
from harness.core.reasons import Reason, Status
from harness.core.results import Bot
from harness.core.values import Environment, Place, Platform

if TYPE_CHECKING:
    from harness.proof.envelope import Flaw
    from harness.proof.schema import Click, Proof
    from harness.proof.unfinished import Unfinished

# Of two results with the same time, the worse is taken for the newer.
_BADNESS = {Status.SKIPPED: 0, Status.PASSED: 1, Status.INCONCLUSIVE: 2, Status.BLOCKED: 3, Status.FAILED: 4}
_SHORTEST_PREFIX = 7

RANK = attrgetter("rank")
SCRIPTED = ("model", "scripted")
TEST_SERVER = ("server", "test")

K = TypeVar("K")


class Build(NamedTuple):
    """Which version of the bot. Live that is a commit; in the sandbox it is the code itself."""

    commit: str | None = None
    dirty: bool = False
    code: str | None = None
    local: tuple[tuple[str, str], ...] = ()
    """The hash of the code that git ignores, after the id of each hash key under which it is known."""
    edited: bool = False

    @classmethod
    def of(cls, run: "Proof | Unfinished") -> "Build":
        if run.code is None:
            return cls(run.commit, run.dirty)
        local = ((run.hash_key_id, run.code.local_hash),)
        return cls(run.commit, run.dirty, run.code.digest, local, run.code.edited)

    def is_same(self, other: "Build") -> bool:
        """Whether it is known that nothing changed between the two."""
        if self.edited or other.edited:
            return False
        if self.code or other.code:
            theirs = dict(other.local)
            return self.code == other.code and all(theirs.get(key, own) == own for key, own in self.local)
        if self.dirty or other.dirty or self.commit is None or other.commit is None:
            return False
        return same_commit(self.commit, other.commit)


class LostRun(NamedTuple):
    """It began, and has left no proof."""

    began: datetime
    build: Build
    cells: tuple[tuple[str, str], ...]
    """The matrix and the name of each."""


class Origin(NamedTuple):
    """What the results of one proof share."""

    source: str
    run: str
    at: datetime
    platform: Platform
    build: Build
    key: str
    """The id of the key that made its hashes."""
    target: tuple[str, str | None] | None
    """That id and the target's hash. None in the sandbox, which is not anybody's target."""


class CellKey(NamedTuple):
    """One cell of one matrix."""

    matrix: str
    name: str
    unsigned: bool


class Settings(NamedTuple):
    """Those that bear on one cell."""

    values: frozenset[tuple[str, str]]
    """Each name, with what tells its values apart."""
    overridden: frozenset[str]
    uses: tuple[str, ...]

    def unlike(self, other: "Settings") -> list[str]:
        return sorted({name for name, _ in self.values ^ other.values})


class Result(NamedTuple):
    origin: Origin
    cell: CellKey
    digest: str
    settings: Settings
    tries: tuple[int, int]
    """How many passed, and how many failed."""
    status: Status
    reason: Reason | None
    click: "Click | None"
    rank: tuple[datetime, int, str]
    """Greater is newer."""

    @property
    def spotless(self) -> bool:
        return self.status is Status.PASSED and not self.tries[1]

    @property
    def shows_fault(self) -> bool:
        return self.status is Status.FAILED or self.tries[1] > 0


class Split(NamedTuple):
    """The shards that belong together."""

    selection: str
    size: int
    platforms: tuple[Platform, ...]
    build: object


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
    sandbox_only: frozenset[str] = frozenset()
    """The cells of a built-in matrix that no live run can serve. A user cannot move them elsewhere."""


@dataclass(frozen=True, slots=True)
class Context:
    now: datetime
    environment: Environment = Environment.LIVE
    folder: str = "proofs"
    commit: str | None = None
    """As `--commit` named it."""
    build: Build | None = None
    """What is judged. None: that commit, or else the build of the newest proof."""
    unfinished: tuple[LostRun, ...] = ()
    has_bot_cmd: bool = True
    demo_counts: bool = False
    """The folder has no bot of its own, so the demo bot stands for nobody."""
    configured: frozenset[Platform] = frozenset()
    targets: Mapping[Platform, Mapping[str, str]] = field(default_factory=dict)
    """Each configured target's hash, under every hash key for which it is known."""
    settings: Mapping[Platform, Mapping[str, Mapping[str, frozenset[str]]]] = field(default_factory=dict)
    """The same for the values of each setting in harness.toml, by its name."""
    skips: Callable[[str], bool] = lambda cell: False
    """Whether `skip` in harness.toml names the cell."""
    text: Callable[[str], Text | None] = lambda matrix: None
    matrices: tuple[str, ...] = ()
    """The names of those that the project lists."""
    claims: Mapping[str, Claims] = field(default_factory=dict)
    """By the `unsigned_dir` that they came from."""
    proof_dir: str = ""
    """What a run must give `--proof-dir` for its proof to be read here."""


class Ledger:
    """The newest result of each kind for each subject. No older one can bear on any gate."""

    def __init__(self, bots: Collection[Bot] = (Bot.OWN,)) -> None:
        """The proofs of other bots are counted, and otherwise left out."""
        self._bots = bots
        self.newest_of_bot: dict[Bot, Origin] = {}
        self.results: dict[CellKey, dict[tuple[object, ...], Result]] = {}
        self.dismissals: dict[CellKey, dict[tuple[object, ...], Result]] = {}
        self.skips: dict[tuple[CellKey, bool], Result] = {}
        """The newest skip of each cell, and the newest one that only an earlier failure caused."""
        self.splits: dict[Split, dict[tuple[int, Platform, object], Origin]] = {}
        self.latest: dict[tuple[Platform, object], Origin] = {}
        """The newest proof for each platform and target."""
        self.flaws: list[tuple[str, Flaw]] = []
        self.count = 0
        # A large folder holds the same few values over and over, so they are shared.
        self._cells: dict[tuple[object, ...], CellKey] = {}
        self._settings: dict[object, dict[object, Settings]] = {}

    def add(self, source: str, proof: "Proof") -> None:
        self.count += 1
        key, at = sys.intern(proof.hash_key_id), proof.generated_at
        target = (key, proof.target_hash) if proof.environment is Environment.LIVE else None
        build, bot = Build.of(proof), proof.code.bot if proof.code else Bot.OWN
        origin = Origin(source, proof.run, at, proof.platform, build, key, target)
        if not proof.dismisses:
            _keep_newest(self.newest_of_bot, bot, origin)
        if bot not in self._bots:
            return
        if not proof.dismisses:
            _keep_newest(self.latest, (proof.platform, target), origin)
        if shard := proof.shard:
            split = Split(shard.selection, shard.count, tuple(sorted(shard.platforms)), build.code or build)
            _keep_newest(self.splits.setdefault(split, {}), (shard.index, proof.platform, target), origin)
        ranks = {status: (at, badness, source) for status, badness in _BADNESS.items()}
        chosen = tuple((s.name, s.hash, s.overridden) for s in proof.settings or ())
        run = (chosen, proof.sender, proof.model)
        settings_of = self._settings.setdefault(run, {})
        for each in proof.cells:
            name = (each.matrix, each.platform, each.place, each.check, each.click)
            if (cell := self._cells.get(name)) is None:
                cell = self._cells[name] = CellKey(each.matrix, each.name, each.unsigned)
            if (scope := (each.uses, each.place)) not in settings_of:
                settings_of[scope] = _settings(proof, *scope)
            digest, settings, status = sys.intern(each.digest), settings_of[scope], each.status
            tries = _count(tuple([attempt.status for attempt in each.tries]))
            result = Result(
                origin, cell, digest, settings, tries, status, each.reason, each.click, ranks[status]
            )
            subject = (digest, build, target, settings.values)
            if proof.dismisses:
                _keep_best(self.dismissals.setdefault(cell, {}), subject, result)
            elif status is Status.SKIPPED:
                _keep_best(self.skips, (cell, each.reason is Reason.NOT_RUN), result)
            else:
                kind = (status, tries[1] and tries)
                _keep_best(self.results.setdefault(cell, {}), (*subject, *kind), result)

    @cached_property
    def standing(self) -> dict[CellKey, list[Result]]:
        """Each cell's results, newest first, without the failures that were dismissed. Add all first."""
        found = {}
        for cell, results in self.results.items():
            kept = list(results.values())
            if dismissals := self.dismissals.get(cell):
                kept = [r for key, r in results.items() if not _dismissed(r, dismissals.get(key[:-2]))]
            if kept:
                found[cell] = sorted(kept, key=RANK, reverse=True)
        return found


@lru_cache(maxsize=64)
def _count(tries: tuple[Status, ...]) -> tuple[int, int]:
    return tries.count(Status.PASSED), tries.count(Status.FAILED)


def _dismissed(result: Result, record: Result | None) -> bool:
    return record is not None and result.origin.at < record.origin.at and not result.spotless


def bears_on(name: str, uses: tuple[str, ...]) -> bool:
    return name in uses or ("." not in name and name != THREADS)


def _settings(proof: "Proof", uses: tuple[str, ...], place: Place) -> Settings:
    uses += (THREADS,) if place in (Place.THREAD, Place.ANY) else ()
    own = [setting for setting in proof.settings or () if bears_on(setting.name, uses)]
    plain = [("sender", proof.sender.value)]
    if proof.model:
        plain.append(SCRIPTED)
    if proof.server:
        plain.append(TEST_SERVER)
    values = frozenset([*((setting.name, setting.hash) for setting in own), *plain])
    return Settings(values, frozenset(setting.name for setting in own if setting.overridden), uses)


def same_commit(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= _SHORTEST_PREFIX and long.startswith(short))


def _keep_newest(kept: dict[K, Origin], key: K, origin: Origin) -> None:
    if key not in kept or (origin.at, origin.source) > (kept[key].at, kept[key].source):
        kept[key] = origin


def _keep_best(kept: dict[K, Result], key: K, result: Result) -> None:
    if key not in kept or result.rank > kept[key].rank:
        kept[key] = result
