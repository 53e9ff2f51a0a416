"""The search: play the answers as checks, shrink the failures, and try the smallest alone."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import tomlkit

from harness.app.fuzz.answers import PAUSE, answer
from harness.app.fuzz.shrink import smaller
from harness.core.reasons import Status
from harness.core.results import CellId, CellResult, TryResult
from harness.core.values import Platform
from harness.files.outputs import FUZZ_HEADING
from harness.matrix.load import parse_matrix
from harness.run.execute import execute
from harness.run.request import Listener, RunRequest
from harness.run.session import open_sandbox, serving_sandbox

_LANES, _BATCH = 16, 100
_OF_A_KIND, _MOST_KINDS, _MOST_ROUNDS, _TRIES_A_ROUND = 2, 4, 16, 8
_PLAINEST = "Hello there."

Case = tuple[Platform, str]


@dataclass(frozen=True, slots=True)
class FuzzFinding:
    text: str
    cell: CellResult
    alone: bool = True
    """It failed again when nothing else ran."""

    @property
    def case(self) -> Case:
        return self.cell.id.platform, self.text

    @property
    def kind(self) -> tuple[object, ...]:
        """The cause, without the words that it quotes."""
        cause = self.cell.shown.explanation.cause if self.cell.shown.explanation else ""
        return self.cell.id.platform, self.cell.reason, *re.sub("“.*?”", "", cause).split(":")[:2]


def as_matrix(cases: Iterable[Case], name: str) -> str:
    checks = tomlkit.aot()
    for number, (platform, text) in enumerate(cases, 1):
        pieces = re.sub(r"\{([A-Za-z_]\w*)\}", r"{{\1}}", text).split(PAUSE)
        model = tomlkit.inline_table()
        model.update({"says": pieces, "after": "700ms"} if pieces[1:] else {"says": pieces[0]})
        step = {"send": "Tell me more. {nonce}", "model": model, tomlkit.key(["expect", "as_said"]): True}
        checks.append({"name": f"{name}_{number}", "platforms": [platform.value], "step": [step]})
    return f"{FUZZ_HEADING}\n" + tomlkit.dumps({"version": 1, "name": "fuzz", "check": checks})


class _Counter(Listener):
    def __init__(self, advance: Callable[[], None]) -> None:
        self._advance = advance

    def ended(self, cell: CellId, result: TryResult) -> None:
        self._advance()


@dataclass
class Search:
    request: RunRequest
    listener: Listener
    phase: Callable[[str, int], Callable[[], None]]
    """Begins a phase of so many tries. What it returns counts one."""

    tried: int = 0
    failed: int = 0
    found: list[FuzzFinding] = field(default_factory=list)
    unjudged: list[CellResult] = field(default_factory=list)
    interrupted: bool = False
    transcripts: Path | None = None

    async def run(self, seed: int, count: int, interrupt: anyio.Event) -> None:
        self._interrupt, platforms = interrupt, self.request.platforms
        own = self.request.sandbox and not serving_sandbox(self.request)
        timeout = self.request.timeout or 30.0
        self.request = replace(self.request, write_proofs=False, timeout=timeout, spread=own)
        shape = self._asking([(platform, _PLAINEST) for platform in platforms for _ in range(_LANES)])
        async with open_sandbox(shape, self.listener) if shape.sandbox else nullcontext() as sandbox:
            self.request = replace(self.request, held=sandbox)
            self.found = await self._failures([(platform, _PLAINEST) for platform in platforms], "starting")
            if self.found or self.unjudged:
                self.failed = len(self.found)
                return
            answers = [answer(seed, case) for case in range(count)]
            self.tried = 0
            failures = await self._failures([(p, text) for text in answers for p in platforms], "fuzzing")
            self.failed, tried, unjudged = len(failures), self.tried, list(self.unjudged)
            self.found = await self._narrow(_samples(failures))
            self.tried, self.unjudged = tried, unjudged

    def _asking(self, cases: Sequence[Case], name: str = "case") -> RunRequest:
        return replace(self.request, matrices=(parse_matrix(as_matrix(cases, name), "fuzz.toml"),))

    async def _failures(
        self, cases: Sequence[Case], phase: str, name: str = "case", jobs: int | None = None
    ) -> list[FuzzFinding]:
        counter, failures = _Counter(self.phase(phase, len(cases))), []
        for batch in (cases[at : at + _BATCH] for at in range(0, len(cases), _BATCH)):
            if self._interrupt.is_set():
                break
            request = replace(self._asking(batch, name), jobs=jobs or self.request.jobs)
            outcome = await execute(request, counter, self._interrupt)
            if self.transcripts:
                shutil.rmtree(self.transcripts, ignore_errors=True)
            self.transcripts = outcome.transcript_dir
            for cell in outcome.cells:
                self.tried += cell.status in (Status.PASSED, Status.FAILED)
                if cell.status is Status.FAILED:
                    failures.append(FuzzFinding(batch[int(cell.id.check.rpartition("_")[2]) - 1][1], cell))
                elif cell.status is not Status.PASSED and not outcome.interrupted:
                    self.unjudged.append(cell)
        self.interrupted = self._interrupt.is_set()
        return failures

    async def _shrunk(self, found: list[FuzzFinding]) -> list[FuzzFinding]:
        seen: dict[Case, FuzzFinding | None] = {}

        def options(each: FuzzFinding) -> list[Case]:
            return [(each.case[0], text) for text in smaller(each.text)]

        def best(old: FuzzFinding) -> FuzzFinding:
            return next((new for new in map(seen.get, options(old)) if new and new.kind == old.kind), old)

        for round in range(1, _MOST_ROUNDS + 1):
            untried = ([case for case in options(each) if case not in seen] for each in found)
            cases = list(dict.fromkeys(case for each in untried for case in _spaced(each)))
            if not cases or self.interrupted:
                break
            seen |= dict.fromkeys(cases)
            seen |= {each.case: each for each in await self._failures(cases, f"shrinking, round {round}")}
            found = list(map(best, found))
        return found

    async def _alone(self, found: Sequence[FuzzFinding]) -> dict[Case, FuzzFinding]:
        """Those that fail when nothing else runs."""
        cases = list(dict.fromkeys(each.case for each in found))
        return {each.case: each for each in await self._failures(cases, "trying alone", "found", jobs=1)}

    async def _narrow(self, samples: Sequence[FuzzFinding]) -> list[FuzzFinding]:
        sure = await self._alone(samples)
        by_chance = [replace(each, alone=self.interrupted) for each in samples if each.case not in sure]
        small = await self._shrunk(list(sure.values()))
        again = await self._alone(small)
        best = [again.get(new.case, old) for old, new in zip(sure.values(), small, strict=True)]
        return [*{each.case: each for each in best}.values(), *by_chance[: None if self.interrupted else 1]]


def _spaced(cases: Sequence[Case]) -> Sequence[Case]:
    """Some of every size, since it is not known how much may go."""
    return cases[:: len(cases) // _TRIES_A_ROUND + 1]


def _samples(failures: Iterable[FuzzFinding]) -> list[FuzzFinding]:
    """The shortest of each kind of failure, the commonest kinds first."""
    kinds = defaultdict(list)
    for failure in sorted(failures, key=lambda each: len(each.text)):
        kinds[failure.kind].append(failure)
    ranked = sorted(kinds.values(), key=len, reverse=True)
    chosen = [kind[rank] for rank in range(_OF_A_KIND) for kind in ranked if rank < len(kind)]
    return [
        f
        for p in Platform
        for f in [each for each in chosen if each.case[0] is p][: _OF_A_KIND * _MOST_KINDS]
    ]
