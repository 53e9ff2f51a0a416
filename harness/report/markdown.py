"""Markdown, for a CI job's summary page."""

import re
from collections.abc import Iterable, Sequence

from harness.chat.reasons import Status
from harness.chat.results import PlatformResult, overall
from harness.proof.schema import Cell
from harness.report import wording

# GitHub drops a summary over 1 MiB.
_MOST_ROWS = 1000


def run_summary(results: Sequence[PlatformResult]) -> str:
    """Holds only what a proof may hold."""
    cells = [cell for result in results for cell in wording.shareable_cells(result)]
    where = " and ".join(sorted({result.environment for result in results}))
    status = overall(cell.status for cell in cells)
    return _document([f"## harness: {status} ({where})", f"{wording.tally(cells)}.", *_cells(cells)])


def _cells(cells: Sequence[Cell]) -> list[str]:
    rows = [
        (
            f"{wording.MARKS[cell.status]} {cell.status}",
            _code(cell.name),
            _code(cell.matrix),
            _code(cell.reason or ""),
            wording.latency(cell),
            wording.notes(cell),
        )
        for cell in wording.worst_first(cells)[:_MOST_ROWS]
    ]
    blocks = [_table(("Status", "Cell", "Matrix", "Reason", "First reply", "Notes"), rows)]
    if len(cells) > _MOST_ROWS:
        blocks.append(f"And {len(cells) - _MOST_ROWS} more cells, none worse than these.")
    reasons = dict.fromkeys(c.reason for c in wording.worst_first(cells) if c.status is not Status.SKIPPED)
    return [*blocks, "\n".join(f"- `{r}`: {r.summary}. {r.fix}" for r in reasons if r)]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(text.replace("|", r"\|") for text in line) + " |" for line in lines)


def _code(text: str) -> str:
    """Inside a code span nothing is markup, a link or a mention."""
    text = " ".join(text.split())
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
