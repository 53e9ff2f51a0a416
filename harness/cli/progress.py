"""Progress on stderr: a live display on a terminal, plain lines anywhere else."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from harness.core.reasons import Status
from harness.core.results import CellId, TryResult
from harness.report.terminal import MARKS, as_text
from harness.run.request import Listener

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_MOST_ROWS = 12


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


class Notes(Listener):
    """The bot is started many times, and has the same said of it each time."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            say(as_text(text), err=True)


class PlainProgress(Listener):
    def __init__(self) -> None:
        self.total = 0
        self.counts: Counter[Status] = Counter()

    def planned(self, tries: int) -> None:
        self.total += tries

    def ended(self, cell: CellId, result: TryResult) -> None:
        self.counts[result.status] += 1
        say(f"[{self.counts.total()}/{self.total}] {cell.name} {result.reason or result.status}", err=True)

    def note(self, text: str) -> None:
        say(as_text(text), err=True)


class LiveProgress(PlainProgress):
    def __init__(self, console: "Console") -> None:
        super().__init__()
        self._console = console
        self._running: list[tuple[CellId, float]] = []
        self._deadlines: dict[CellId, float] = {}

    def began(self, cell: CellId) -> None:
        self._running.append((cell, time.monotonic()))

    def ended(self, cell: CellId, result: TryResult) -> None:
        self.counts[result.status] += 1
        if row := next((row for row in self._running if row[0] == cell), None):
            self._running.remove(row)

    def note(self, text: str) -> None:
        # Not wrapped, so that a prompt can be copied as it stands.
        self._console.print(as_text(text), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def ask(self, cell: CellId, instruction: str, seconds: float) -> None:
        self._deadlines[cell] = time.monotonic() + seconds
        super().ask(cell, instruction, seconds)

    def answered(self, cell: CellId) -> None:
        self._deadlines.pop(cell, None)

    def render(self) -> "RenderableType":
        from rich.text import Text

        now, text = time.monotonic(), Text(no_wrap=True, overflow="ellipsis")
        spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 10) % 10]
        text.append(
            f"{spinner} {self.counts.total()}/{self.total}" if self.total else f"{spinner} starting", "bold"
        )
        for status, (sign, colour) in MARKS.items():
            if self.counts[status]:
                text.append(f"  {sign} {self.counts[status]} {status}", colour)
        for cell, since in sorted(self._running, key=lambda row: row[0] not in self._deadlines)[:_MOST_ROWS]:
            text.append(f"\n  {cell.name}  ")
            if (deadline := self._deadlines.get(cell, 0)) > now:
                text.append(f"waiting for you, {deadline - now:.0f} s left", "bold yellow")
            else:
                text.append(f"{now - since:.1f} s", "dim")
        return text


@contextmanager
def progress() -> Iterator[Listener]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield PlainProgress()
        return
    from rich.console import Console
    from rich.live import Live

    listener = LiveProgress(console := Console(stderr=True))
    with Live(get_renderable=listener.render, console=console, transient=True, refresh_per_second=10):
        yield listener
