"""What the commands that run checks share: progress, and showing an outcome."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from harness.app.signals import interruptible
from harness.cli.progress import progress, say
from harness.core.reasons import Status
from harness.core.results import CellId, CellResult
from harness.report import terminal
from harness.report.summary import summary
from harness.run.execute import execute
from harness.run.request import Outcome, RunRequest

Rerun = Callable[[CellId], str]

_MOST_FAILURES = 25
_MOST_ACCEPTED = 200


def run_with_progress(request: RunRequest) -> Outcome:
    with progress() as listener:
        return interruptible(lambda interrupt: execute(request, listener, interrupt))


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def show_cells(cells: Sequence[CellResult], rerun: Rerun, *, as_json: bool) -> None:
    """Failures hold the bot's text, so they go to stderr; stdout holds nothing private."""
    if not as_json:
        say("\n".join(terminal.cell_lines(cells)))
    _show_accepted(cells)
    explained: set[object] = set()
    wrong = [cell for cell in cells if cell.reason and cell.status is not Status.SKIPPED]
    for cell in sorted(wrong, key=lambda cell: cell.status is not Status.FAILED):
        explanation = cell.shown.explanation
        # An outage blocks many cells for one cause.
        key = cell.id if cell.status is Status.FAILED else (cell.reason, explanation and explanation.cause)
        if key not in explained and len(explained) < _MOST_FAILURES:
            say("\n" + terminal.failure(cell, rerun(cell.id)), err=True)
        explained.add(key)
    if len(explained) > _MOST_FAILURES:
        say(
            f"\n{len(explained) - _MOST_FAILURES} more: see each with `harness replay --check NAME`.",
            err=True,
        )


def _show_accepted(cells: Sequence[CellResult]) -> None:
    if weak := [cell for cell in cells if cell.status is Status.PASSED and cell.shown.accepted]:
        say("\nnote: `reply = true` takes any message, an error included. These passed on no more:", err=True)
        for cell in weak[:_MOST_FAILURES]:
            text = terminal.as_text(" ".join(cell.shown.accepted.split()))
            say(f"  {cell.id.name}: {text[:_MOST_ACCEPTED]}{'…' * (len(text) > _MOST_ACCEPTED)}", err=True)
        say("  Expect some of the answer's words, or read it all with `harness show`.", err=True)


def verdict_line(status: Status, cells: Sequence[CellResult], where: str) -> str:
    word = click.style(status.upper(), fg=terminal.MARKS[status][1], bold=True)
    judged = any(cell.status is not Status.SKIPPED for cell in cells)
    return f"{word} ({where}): {terminal.tally(cells)}" + ("" if judged else "; nothing was judged")


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    proofs = list(map(shown_path, outcome.proofs))
    return summary(outcome.status, outcome.environment, outcome.cells, proofs, outcome.results[0].run)


def show_outcome(outcome: Outcome, rerun: Rerun, *, as_json: bool) -> None:
    """With `as_json`, stdout is left for `print_json`."""
    cells = outcome.cells
    show_cells(cells, rerun, as_json=as_json)
    for note in outcome.notes:
        say(f"\nnote: {terminal.as_text(note)}", err=True)
    for problem in outcome.unwritten:
        say(f"\nerror: {terminal.as_text(problem)}", err=True)
    lines = ["", verdict_line(outcome.status, cells, outcome.environment)]
    lines += [f"proof       {shown_path(path)}" for path in outcome.proofs]
    if outcome.transcript_dir:
        lines.append(f"transcript  {shown_path(outcome.transcript_dir)}{os.sep} (private)")
        if outcome.status is not Status.PASSED:
            lines.append(f"see it      harness chat --run {outcome.transcript_dir.name}")
    say("\n".join(lines), err=as_json)


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value))
