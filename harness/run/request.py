"""What a run is asked to do, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.config.isolation import ISOLATED, Isolation
from harness.config.project import Project
from harness.config.resolve import NO_FLAGS, TargetFlags
from harness.core.model import Model, ModelKind
from harness.core.reasons import Reason, Status
from harness.core.results import CellId, CellResult, PlatformResult, TryResult, overall
from harness.core.transcript import Transcript
from harness.core.values import Environment, Lane, Place, Platform
from harness.drivers.base import Connection
from harness.drivers.settings import Settings
from harness.files.durations import show_duration
from harness.judge.repeats import Sprt
from harness.matrix.checks import Matrix
from harness.sandbox.supervisor.command import BotCommand

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox


@dataclass(frozen=True, slots=True)
class Context:
    """One platform of a run in progress."""

    settings: Settings | None
    """None only for a run of offline probes."""
    sandbox: "Sandbox | None"
    model: Model | None = None


@dataclass(frozen=True, slots=True)
class HookCall:
    cell: CellId
    lane: Lane
    variables: Mapping[str, str]
    connection: Connection
    context: Context


Hook = Callable[[HookCall], Awaitable[Mapping[str, str] | None]]
"""Returns variables. It may raise `Blocked`, whose reason then decides the cell's status."""


@dataclass(frozen=True, slots=True)
class Probe:
    """A cell that is judged by code and not by a conversation. Probes run first, one at a time."""

    id: CellId
    run: Callable[[Context], Awaitable[TryResult]]
    offline: bool = False
    """It needs no credentials."""
    precedes: tuple[str, ...] = ()
    """Checks that are not run unless this passes."""


@dataclass(frozen=True, slots=True)
class CheckOptions:
    threads: tuple[int, ...] = ()
    """Run in these threads. A check with several lanes holds all of them."""
    reasons: Mapping[Reason, Reason] = field(default_factory=dict)
    """Other names for its reasons."""
    after_restart: bool = False
    """The run's `before_each` restarts the bot for this check."""
    needs_record: bool = False
    notify: bool = True
    """Post the instruction for a person in the chat too."""


@dataclass(frozen=True, slots=True)
class RunRequest:
    project: Project
    platforms: tuple[Platform, ...]
    matrices: tuple[Matrix, ...] = ()
    """Loaded with `variables`. May be empty when there are probes."""
    checks: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    level: int | None = None
    notices: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    flags: TargetFlags = NO_FLAGS
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Values by their environment names, which beat the environment and secrets.toml."""

    sandbox: bool = False
    bot: BotCommand | None = None
    """None is the bot of a sandbox that is serving, else harness.toml's, else the demo bot."""
    switches: tuple[str, ...] = ()
    isolation: Isolation = ISOLATED
    one_bot: bool = False
    spread: bool = False
    spare: Mapping[Place, int] = field(default_factory=dict)
    """Further lanes for the sandbox to have, when there are no checks for `spread` to count."""
    model: ModelKind | None = None
    """None is the model of a sandbox that is serving, else harness.toml's."""
    model_port: int | None = None
    held: "Sandbox | None" = None
    """A sandbox that the caller keeps up from run to run."""
    use_secrets: bool = True
    """Read the project's secrets, for its signing key and to catch the bot showing one."""

    timeout: float | None = None
    settle: float | None = None
    jobs: int | None = None
    repeat: int = 1
    sprt: Sprt | None = None
    shard: tuple[int, int] | None = None
    fail_fast: bool = False
    mention: bool = True
    per_check_thread: bool = False
    keep_threads: bool = False
    click_record: Path | None = None
    commit: str | None = None
    proof_dir: Path | None = None
    write_proofs: bool = True
    store: bool = True
    """False leaves nothing at all on disk: no proof, no transcript and no key."""

    hooks: Mapping[str, Hook] = field(default_factory=dict)
    """These beat the hooks in harness.toml."""
    before_each: Hook | None = None
    """Called in each lane before a try's first step."""
    after_prompt: Hook | None = None
    probes: tuple[Probe, ...] = ()
    options: Mapping[str, CheckOptions] = field(default_factory=dict)
    """By the check's name."""
    required: frozenset[str] = frozenset()
    """Checks without which the run does not pass, even if they can only be skipped."""


@dataclass(frozen=True, slots=True)
class Outcome:
    environment: Environment
    results: tuple[PlatformResult, ...]
    transcripts: Mapping[Platform, Transcript]
    proofs: tuple[Path, ...] = ()
    transcript_dir: Path | None = None
    hash: Callable[[str, object], str] | None = None
    """The proofs' keyed hash of a kind and a value, if the run was stored."""
    notes: tuple[str, ...] = ()
    unwritten: tuple[str, ...] = ()
    """Why evidence could not be stored. Such a run never exits 0."""
    interrupted: bool = False
    unserved: tuple[CellId, ...] = ()
    """Required cells that were skipped."""

    @property
    def cells(self) -> list[CellResult]:
        return [cell for result in self.results for cell in result.cells]

    @property
    def status(self) -> Status:
        status = overall(cell.status for cell in self.cells)
        incomplete = self.unwritten or self.interrupted or self.unserved
        return Status.BLOCKED if incomplete and status is Status.PASSED else status

    @property
    def exit_code(self) -> int:
        return 130 if self.interrupted else exit_code(self.status)


def exit_code(status: Status) -> int:
    return {Status.PASSED: 0, Status.FAILED: 1}.get(status, 3)


class Listener:
    """Told of a run's progress. A try's result may still change before the run ends."""

    def planned(self, tries: int) -> None: ...

    def began(self, cell: CellId) -> None: ...

    def ended(self, cell: CellId, result: TryResult) -> None: ...

    def note(self, text: str) -> None: ...

    def ask(self, cell: CellId, instruction: str, seconds: float) -> None:
        """A person must act within that time."""
        self.note(f"{cell.name}: you have {show_duration(seconds)}. {instruction}")

    def answered(self, cell: CellId) -> None: ...
