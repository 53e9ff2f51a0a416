"""How every report words a cell. Only a proof's fields are used, so each of these is safe to share."""

from collections.abc import Iterable, Sequence

from harness.core.reasons import Status
from harness.core.results import PlatformResult, Setting
from harness.proof.barrier import Barrier
from harness.proof.build import build_cell
from harness.proof.schema import HashedSetting, Proof, ProofCell
from harness.report import terminal

MARKS = {status: sign for status, (sign, _) in terminal.MARKS.items()}
"""Worst first."""


def shareable_cells(result: PlatformResult) -> list[ProofCell]:
    """A name that would stop a proof is withheld here, so that the verdict can still be reported."""
    barrier = Barrier.of_run(result)
    cells = []
    for cell in map(build_cell, result.cells):
        leaking = [field for field in ("check", "matrix") if barrier.search_words(getattr(cell, field))]
        cells.append(cell.model_copy(update=dict.fromkeys(leaking, "withheld")))
    return cells


def milliseconds(value: int) -> str:
    return f"{value} ms" if value < 1000 else f"{value / 1000:.1f} s"


def latency(cell: ProofCell) -> str:
    if cell.latency_ms is None:
        return ""
    if len(cell.tries) == 1:
        return milliseconds(cell.latency_ms.p50)
    return f"p50 {milliseconds(cell.latency_ms.p50)}, p95 {milliseconds(cell.latency_ms.p95)}"


def notes(cell: ProofCell) -> str:
    """What else there is to say: the pass rate, throttling, and how a click was seen."""
    parts = []
    if len(cell.tries) > 1:
        passed = sum(attempt.status is Status.PASSED for attempt in cell.tries)
        rate = "" if cell.pass_rate is None else f", pass rate {cell.pass_rate:.0%}"
        parts.append(f"{passed} of {len(cell.tries)} tries passed{rate}")
    if is_flaky(cell):
        parts.append("flaky")
    if cell.sequential:
        parts.append("sequential test")
    if throttled := sum(attempt.throttled_ms for attempt in cell.tries):
        parts.append(f"throttled {milliseconds(throttled)}")
    if click := cell.click:
        parts.append(f"click {click.source}, command {'' if click.command_verified else 'not '}verified")
    if cell.unsigned:
        parts.append("unsigned evidence")
    return "; ".join(parts)


def is_flaky(cell: ProofCell) -> bool:
    return {Status.PASSED, Status.FAILED} <= {attempt.status for attempt in cell.tries}


def overrides(settings: Iterable[Setting | HashedSetting] | None) -> str:
    return ", ".join(sorted({setting.name for setting in settings or () if setting.overridden}))


def caveats(settings: Iterable[Setting | HashedSetting] | None, *, scripted: bool) -> list[str]:
    """What makes a run's passes say less than they seem to."""
    names = overrides(settings)
    return ["scripted model"] * scripted + [f"overrides: {names}"] * bool(names)


def shareable_settings(result: PlatformResult) -> list[Setting]:
    barrier = Barrier.of_run(result)
    return [
        Setting("withheld" if barrier.search_words(each.name) else each.name, "", each.overridden)
        for each in result.settings or ()
    ]


def origin(proof: Proof) -> str:
    parts = (
        f"{proof.platform}, {proof.environment}",
        proof.server and "test server",
        f"{proof.generated_at:%Y-%m-%d %H:%M:%S} UTC",
        f"run {proof.run[:12]}",
        proof.shard and f"shard {proof.shard.index}/{proof.shard.count}",
        proof.commit and f"commit {proof.commit[:12]}{' with uncommitted changes' if proof.dirty else ''}",
        f"sent by a {proof.sender}",
        f"harness {proof.harness_version}",
    )
    return " · ".join(part for part in parts if isinstance(part, str))


def worst_first(cells: Iterable[ProofCell]) -> Sequence[ProofCell]:
    return sorted(cells, key=lambda cell: list(MARKS).index(cell.status))
