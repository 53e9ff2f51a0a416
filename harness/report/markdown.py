"""Markdown, for a CI job's summary page."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from harness.core.reasons import Status
from harness.core.results import PlatformResult, overall
from harness.proof.schema import ProofCell, Try
from harness.report import wording
from harness.report.chats import ShownChat
from harness.report.page import Report
from harness.report.terminal import as_text, tally

# GitHub drops a summary over 1 MiB.
_MOST_ROWS = 1000


def run_summary(results: Sequence[PlatformResult]) -> str:
    """Holds only what a proof may hold."""
    cells = [cell for result in results for cell in wording.shareable_cells(result)]
    where = " and ".join(sorted({result.environment for result in results}))
    status = overall(cell.status for cell in cells)
    settings = (setting for result in results for setting in wording.shareable_settings(result))
    caveats = wording.caveats(settings, scripted=any(result.scripted_model for result in results))
    return _document([f"## harness: {status} ({where})", _tally(cells, caveats), *_cells(cells)])


def _tally(cells: Sequence[ProofCell], caveats: Sequence[str]) -> str:
    return " ".join([f"{tally(cells)}.", *map(_code, caveats)])


def report_markdown(report: Report) -> str:
    gates = (
        (g.status, _code(g.id), _code(g.reason), _code(g.next_action or "")) for g in report.verdict.gates
    )
    changes = "\n".join(f"- {_code(cell.name)}: {change}" for cell, change in report.changes[:_MOST_ROWS])
    private = "> **PRIVATE.** This report holds the chats' own text and ids. Do not publish it."
    return _document(
        [
            "" if report.chats is None else private,
            f"## harness: {report.verdict.headline}",
            f"Judged: {report.verdict.judged}.",
            *map(_code, report.verdict.notes),
            _table(("Status", "Gate", "Reason", "Next"), gates),
            *_earlier_problems(report),
            f"### This run: {report.status}",
            _tally(report.cells, report.caveats),
            "\n".join(f"- {wording.origin(proof)}" for proof in report.proofs),
            *_cells(report.cells, report.drift),
            "### Change from the previous run",
            changes
            or ("No verdict changed." if report.previous else "There is no earlier run to compare with."),
            *(block for chat in report.chats or () for block in _chat(chat, report.try_of(chat))),
        ]
    )


def _earlier_problems(report: Report) -> list[str]:
    rows = [
        (problem.status, _code(problem.text), problem.reason.summary if problem.reason else "", problem.run)
        for problem in report.earlier_problems[:_MOST_ROWS]
    ]
    if not rows:
        return []
    return ["### Still standing from other runs", _table(("Status", "Result", "Reason", "Run"), rows)]


def _chat(chat: ShownChat, attempt: Try | None) -> Iterator[str]:
    yield f"### {_code(chat.title)}"
    if attempt:
        yield f"This try: {attempt.status}." + (f" {attempt.reason.summary}." if attempt.reason else "")
    for line in chat.lines:
        earlier = (f"before an edit: {text}" for text in line.earlier)
        text = as_text("\n".join([*earlier, line.text, *line.extras]))  # Markdown is also read in a terminal.
        fence = "`" * max(3, _longest_ticks(text) + 1)
        yield f"{line.caption}\n\n{fence}text\n{text}\n{fence}"


def _cells(cells: Sequence[ProofCell], drift: Callable[[ProofCell], str] = lambda cell: "") -> list[str]:
    rows = [
        (
            f"{wording.MARKS[cell.status]} {cell.status}",
            _code(cell.name),
            _code(cell.matrix),
            _code(cell.reason or ""),
            wording.latency(cell) + (f" ({drift(cell)})" if drift(cell) else ""),
            wording.notes(cell),
        )
        for cell in wording.worst_first(cells)[:_MOST_ROWS]
    ]
    blocks = [_table(("Status", "Cell", "Matrix", "Reason", "First reply", "Notes"), rows)]
    if len(cells) > _MOST_ROWS:
        blocks.append(f"And {len(cells) - _MOST_ROWS} more cells, none worse than these.")
    reasons = dict.fromkeys(c.reason for c in wording.worst_first(cells) if c.status is not Status.SKIPPED)
    return [*blocks, "\n".join(f"- `{r}`: {r.summary}. {r.fix}".rstrip() for r in reasons if r)]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(text.replace("|", r"\|") for text in line) + " |" for line in lines)


def _code(text: str) -> str:
    """Inside a code span nothing is markup, a link or a mention."""
    text = as_text(" ".join(text.split()))
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
