"""The search: play the answers as checks, shrink the failures, and try the smallest alone."""

import itertools
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import tomlkit

from harness.app.fuzz.answers import PAUSE, answer
from harness.app.fuzz.shrink import Shrinking
from harness.core.reasons import Status
from harness.core.results import CellId, CellResult, TryResult
from harness.core.values import Platform
from harness.files.outputs import FUZZ_HEADING
from harness.matrix.load import parse_matrix
from harness.run.execute import execute
from harness.run.request import Listener, RunRequest
from harness.run.session import open_sandbox, serving_sandbox

_LANES, _BATCH = 16, 100
_OF_A_KIND, _MOST_KINDS = 2, 4
_FEWEST_TRIES = 4
"""For each finding in each round of shrinking."""
_SHRINKING_SECONDS = 90.0
"""No round begins after this. A real agent needs its processor for every try, so more lanes do not help."""
_SPARE_SECONDS = 4.0
_PLAINEST = "Hello there."

Case = tuple[Platform, str]


@dataclass(frozen=True, slots=True)
class FuzzFinding:
    text: str
    cell: CellResult
    alone: bool = True
    """It failed again when nothing else ran."""

    @property
    def platform(self) -> Platform:
        return self.cell.id.platform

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


class _Progress(Listener):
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
            began = anyio.current_time()
            self.found = await self._failures([(platform, _PLAINEST) for platform in platforms], "starting")
            # With nothing else to do, the agent needs little longer than it did for its first answer.
            self._timeout_alone = min(timeout, 2 * (anyio.current_time() - began) + _SPARE_SECONDS)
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

    async def _failures(self, cases: Sequence[Case], phase: str, *, alone: bool = False) -> list[FuzzFinding]:
        counter, failures = _Progress(self.phase(phase, len(cases))), []
        for batch in (cases[at : at + _BATCH] for at in range(0, len(cases), _BATCH)):
            if self._interrupt.is_set():
                break
            request = self._asking(batch, "found" if alone else "case")
            if alone:
                request = replace(request, jobs=1, timeout=self._timeout_alone)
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

    async def _shrunk(self, samples: Sequence[FuzzFinding]) -> list[str]:
        """Each round fills the lanes of every platform with tries for all of its findings."""
        shrinking = [(sample, Shrinking(sample.text)) for sample in samples]
        stop_at = anyio.current_time() + _SHRINKING_SECONDS
        for round in itertools.count(1):
            tries = _next_tries(shrinking, self.request.jobs or _LANES)
            if not tries or self.interrupted or anyio.current_time() > stop_at:
                break
            cases = dict.fromkeys((sample.platform, text) for sample, _, texts in tries for text in texts)
            failures = await self._failures(list(cases), f"shrinking, round {round}")
            kinds = {each.case: each.kind for each in failures}
            for sample, progress, texts in tries:
                progress.note(texts, [t for t in texts if kinds.get((sample.platform, t)) == sample.kind])
        return [progress.text for _, progress in shrinking]

    async def _alone(self, cases: Iterable[Case]) -> dict[Case, FuzzFinding]:
        """Those that fail when nothing else runs."""
        failures = await self._failures(list(dict.fromkeys(cases)), "trying alone", alone=True)
        return {each.case: each for each in failures}

    async def _narrow(self, samples: Sequence[FuzzFinding]) -> list[FuzzFinding]:
        texts = await self._shrunk(samples)
        small = {sample.case: (sample.platform, text) for sample, text in zip(samples, texts, strict=True)}
        sure = await self._alone(small.values())
        # A try may have failed only for what ran beside it, and so have led the shrinking astray.
        astray = [whole for whole, shrunk in small.items() if shrunk not in sure and shrunk != whole]
        sure |= await self._alone(astray)
        unsure = [each for each in samples if each.case not in sure and small[each.case] not in sure]
        if self.interrupted:
            return [*sure.values(), *unsure]
        return [*sure.values(), *(replace(each, alone=False) for each in unsure[:1])]


def _next_tries(
    shrinking: Sequence[tuple[FuzzFinding, Shrinking]], lanes: int
) -> list[tuple[FuzzFinding, Shrinking, list[str]]]:
    unfinished = [(sample, progress) for sample, progress in shrinking if progress.untried()]
    sharing = Counter(sample.platform for sample, _ in unfinished)
    return [
        (sample, progress, progress.untried()[: max(_FEWEST_TRIES, lanes // sharing[sample.platform])])
        for sample, progress in unfinished
    ]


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
