"""A judged cell: its conversation on a timeline, with the failure beside the message at fault."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

from harness.core.results import CellResult, Explanation, TryResult
from harness.core.transcript import Transcript
from harness.matrix.resolve import Overrides
from harness.page.board import Board
from harness.redact import scrub
from harness.report.chats import ShownChat, chats_of
from harness.report.drawing import draw_line, drawing_context_of
from harness.report.lines import ChatLine
from harness.report.terminal import MARKS, evidence
from harness.run.replay import replay
from harness.run.transcripts import read_run


def line_at_fault(lines: Sequence[ChatLine], explanation: Explanation) -> int | None:
    """The message that the failure names, or if it names none, the conversation's end."""
    if explanation.message is None:
        return len(lines) - 1
    refs = [line.message and line.message.ref for line in lines]
    return refs.index(explanation.message) if explanation.message in refs else None


def _failure(attempt: TryResult) -> dict[str, object] | None:
    if attempt.reason is None:
        return None
    why = attempt.explanation or Explanation()
    rows = [*evidence(why), ("fix", attempt.fix)]
    return {
        "status": attempt.status,
        "reason": attempt.reason,
        "summary": attempt.reason.summary,
        "place": f"{why.file}:{why.line}" if why.line else "",
        "source": scrub(why.source.strip()),
        "rows": [(label, scrub(text[:4000])) for label, text in rows if text],
    }


def _timeline(chat: ShownChat, attempt: TryResult) -> dict[str, object]:
    scene, start = drawing_context_of(chat), chat.lines[0].at
    by_id = {line.message.id: line for line in chat.lines if line.message}

    def drawn(line: ChatLine) -> Markup:
        return draw_line(line, scene, by_id.get(line.message.reply_to or 0) if line.message else None)

    return {
        "title": chat.title,
        "lines": [(round(line.at - start, 2), drawn(line)) for line in chat.lines],
        "fault": line_at_fault(chat.lines, attempt.explanation)
        if attempt.reason and attempt.explanation
        else None,
    }


def by_conversation(transcript: Transcript) -> dict[str, ShownChat]:
    return {chat.conversation: chat for chat in chats_of(transcript)}


def shown_cell(cell: CellResult, chats: Mapping[str, ShownChat]) -> dict[str, object]:
    def shown_try(attempt: TryResult) -> dict[str, object]:
        own = (chats[key] for key in attempt.conversations if key in chats)
        return {"failure": _failure(attempt), "chats": [_timeline(chat, attempt) for chat in own]}

    return {
        "name": cell.id.name,
        "platform": cell.id.platform,
        "status": cell.status,
        "mark": MARKS[cell.status][0],
        "rank": list(MARKS).index(cell.status),
        "reason": cell.reason,
        "tries": len(cell.tries),
        **shown_try(cell.shown),
    }


def past_run(transcripts: Sequence[Path]) -> Board:
    board = Board()
    for path in transcripts:
        header, cells = replay(path, (), {}, Overrides())
        board.put("setup", "", {"run": header.run, "environment": header.environment})
        chats = by_conversation(read_run(path)[0])
        for cell in cells:
            board.put("cells", f"{cell.id.matrix}/{cell.id.name}", shown_cell(cell, chats))
    return board
