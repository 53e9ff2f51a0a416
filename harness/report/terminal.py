"""Results for a terminal. A failure shows the bot's own text, so this output is private."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from click import style

from harness.core.reasons import Status
from harness.core.results import CellResult, Explanation, TryResult
from harness.files.durations import show_duration
from harness.redact import as_text as as_text

if TYPE_CHECKING:
    from harness.proof.schema import ProofCell

MARKS = {
    Status.FAILED: ("✗", "red"),
    Status.BLOCKED: ("!", "yellow"),
    Status.INCONCLUSIVE: ("?", "yellow"),
    Status.PASSED: ("✓", "green"),
    Status.SKIPPED: ("–", "bright_black"),
}
"""A sign and a colour, worst first."""

_MOST_LINES = 12
_MOST_COLUMNS = 300
_LABEL = 11


def _clipped(text: str) -> list[str]:
    lines, half = as_text(text).split("\n"), _MOST_LINES // 2
    if len(lines) > _MOST_LINES:
        lines = [*lines[:half], f"… {len(lines) - 2 * half} more lines …", *lines[-half:]]
    half = _MOST_COLUMNS // 2
    return [f"{line[:half]} … {line[-half:]}" if len(line) > _MOST_COLUMNS else line for line in lines]


def mark(status: Status) -> str:
    return style(MARKS[status][0], fg=MARKS[status][1])


def _percentile(values: Sequence[int], share: int) -> int:
    return sorted(values)[-(-len(values) * share // 100) - 1]


def statistics(tries: Sequence[TryResult]) -> dict[str, float | None]:
    """Percentiles are by nearest rank. The pass rate leaves out tries that could not be judged."""
    counts = Counter(attempt.status for attempt in tries)
    judged = counts[Status.PASSED] + counts[Status.FAILED]
    latencies = [attempt.first_reply_ms for attempt in tries if attempt.first_reply_ms is not None]
    return {
        "tries": len(tries),
        "passed": counts[Status.PASSED],
        "pass_rate": round(counts[Status.PASSED] / judged, 4) if judged else None,
        "p50_ms": _percentile(latencies, 50) if latencies else None,
        "p95_ms": _percentile(latencies, 95) if latencies else None,
    }


def _remarks(cell: CellResult) -> Iterable[str]:
    shown = cell.shown
    if cell.reason:
        yield cell.reason
    if len(cell.tries) > 1:
        stats = statistics(cell.tries)
        rate = "" if stats["pass_rate"] is None else f" ({stats['pass_rate']:.0%})"
        yield f"{stats['passed']}/{stats['tries']} passed{rate}"
        if stats["p50_ms"] is not None:
            yield f"p50 {stats['p50_ms']} ms, p95 {stats['p95_ms']} ms"
    elif shown.first_reply_ms is not None and cell.status is Status.PASSED:
        yield f"{shown.first_reply_ms} ms"
    if throttled := sum(attempt.throttled_ms for attempt in cell.tries):
        yield f"throttled {show_duration(throttled / 1000)}"
    if click := shown.click:
        yield f"click {click.source}, command {'' if click.command_verified else 'not '}verified"
    if cell.status is Status.SKIPPED and cell.reason:
        cause = shown.explanation.cause if shown.explanation else ""
        yield as_text(f"{cause or cell.reason.summary + '.'} {shown.fix}".replace("\n", " "))


def cell_lines(cells: Sequence[CellResult]) -> list[str]:
    width = max((len(cell.id.name) for cell in cells), default=0)
    return [
        f"{mark(cell.status)} {cell.id.name:<{width}}  {cell.status:<7}  {'  '.join(_remarks(cell))}".rstrip()
        for cell in cells
    ]


def tally(cells: Iterable["CellResult | ProofCell"]) -> str:
    counts = Counter(cell.status for cell in cells)
    return ", ".join(f"{counts[status]} {status}" for status in MARKS if counts[status]) or "no cells"


def evidence(explanation: Explanation) -> list[tuple[str, str]]:
    """What was expected and what came, by label."""
    rows = [("expected", explanation.expected), ("actual", explanation.actual)]
    rows += [("near miss", f"{miss.text}\n↳ {miss.why}") for miss in explanation.near_misses]
    return [(label, text) for label, text in (*rows, ("cause", explanation.cause)) if text]


def failure(cell: CellResult, rerun: str) -> str:
    """The matrix line, expected beside actual, the near misses, the cause, and what to do next."""
    assert cell.reason is not None
    explanation = cell.shown.explanation or Explanation()
    colour, number = MARKS[cell.status][1], str(explanation.line or "")
    bar = style(f"{' ' * len(number)} |", fg="blue")
    title = style(f"{cell.status}[{cell.reason}]", fg=colour, bold=True)
    lines = [f"{title} {style(cell.id.name, bold=True)}: {cell.reason.summary}"]
    if explanation.line:
        lines.append(f"{' ' * len(number)}{style('-->', fg='blue')} {as_text(explanation.file)}:{number}")
        lines += [bar, f"{style(f'{number} |', fg='blue')} {_clipped(explanation.source)[0]}", bar]
    rows = evidence(explanation)
    if len(cell.tries) > 1:
        reasons = Counter(attempt.reason or attempt.status for attempt in cell.tries)
        rows.append(("tries", ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())))
    fix = cell.shown.fix if cell.shown.reason is cell.reason else cell.reason.fix
    if fix:
        rows.append(("fix", fix))
    for label, text in rows:
        for index, line in enumerate(_clipped(text)):
            heading = "" if index else f"{label}:"
            lines.append(f"{bar} {style(heading.ljust(_LABEL), bold=True)}{line}")
    if rerun:
        lines.append(f"{bar} {style('run again:', bold=True)} {as_text(rerun)}")
    return "\n".join(lines)
