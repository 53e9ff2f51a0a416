"""What the commands that run checks share: signals, progress, and showing an outcome."""

import asyncio
import json
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import anyio
import click

from harness.chat.reasons import Status
from harness.chat.results import CellId, CellResult
from harness.cli.progress import progress, say
from harness.errors import ungrouped
from harness.report import terminal
from harness.report.summary import summary
from harness.run.execute import execute
from harness.run.request import Outcome, RunRequest

T = TypeVar("T")
Rerun = Callable[[CellId], str]

_MOST_FAILURES = 25


def stopping_signals() -> list[signal.Signals]:
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    wanted = [signal.Signals[name] for name in names if name in signal.Signals.__members__]
    # Under nohup a hang-up is meant to be ignored.
    return [s for s in wanted if s.name != "SIGHUP" or signal.getsignal(s) is not signal.SIG_IGN]


def interruptible(work: Callable[[anyio.Event], Awaitable[T]]) -> T:
    """Ctrl-C, SIGTERM and SIGHUP set the event. `work` must then end in bounded time."""

    asked = False
    before = {number: signal.getsignal(number) for number in stopping_signals()}

    async def main() -> T:
        loop, interrupt = asyncio.get_running_loop(), anyio.Event()

        def ask(*_: object) -> None:
            nonlocal asked
            asked = True
            if not loop.is_closed():
                loop.call_soon_threadsafe(interrupt.set)

        for number in before:
            signal.signal(number, ask)
        return await work(interrupt)

    try:
        with ungrouped():
            return anyio.run(main)
    finally:
        # A second Ctrl-C must not cut off the reports that are still to be written.
        for number, handler in before.items():
            signal.signal(number, signal.SIG_IGN if asked else handler)


def run_with_progress(request: RunRequest) -> Outcome:
    with progress() as listener:
        return interruptible(lambda interrupt: execute(request, listener, interrupt))


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def cells_of(outcome: Outcome) -> list[CellResult]:
    return [cell for result in outcome.results for cell in result.cells]


def show_cells(cells: Sequence[CellResult], rerun: Rerun, *, as_json: bool) -> None:
    """Failures hold the bot's text, so they go to stderr; stdout holds nothing private."""
    if not as_json:
        say("\n".join(terminal.cell_lines(cells)))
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


def verdict_line(status: Status, cells: Sequence[CellResult], where: str) -> str:
    word = click.style(status.upper(), fg=terminal.MARKS[status][1], bold=True)
    judged = any(cell.status is not Status.SKIPPED for cell in cells)
    return f"{word} ({where}): {terminal.tally(cells)}" + ("" if judged else "; nothing was judged")


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    proofs = list(map(shown_path, outcome.proofs))
    return summary(outcome.status, outcome.environment, cells_of(outcome), proofs, outcome.results[0].run)


def show_outcome(outcome: Outcome, rerun: Rerun, *, as_json: bool) -> None:
    """With `as_json`, stdout is left for `print_json`."""
    cells = cells_of(outcome)
    show_cells(cells, rerun, as_json=as_json)
    for note in outcome.notes:
        say(f"\nnote: {terminal.as_text(note)}", err=True)
    for problem in outcome.unwritten:
        say(f"\nerror: {terminal.as_text(problem)}", err=True)
    lines = ["", verdict_line(outcome.status, cells, outcome.environment)]
    lines += [f"proof       {shown_path(path)}" for path in outcome.proofs]
    if outcome.transcript_dir:
        lines.append(f"transcript  {shown_path(outcome.transcript_dir)}{os.sep} (private)")
    say("\n".join(lines), err=as_json)


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value))
