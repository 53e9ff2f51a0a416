"""A run as Lemon counts it: one row for each check, with the messages that belong to it."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.reasons import Reason, Status
from harness.core.results import CellResult, PlatformResult
from harness.core.transcript import Transcript
from harness.core.values import Lane, Message
from harness.judge.ledger import Ledger
from harness.judge.records import Conversation
from harness.lemon.selection import TOPIC_ROUND_TRIP


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    status: Status
    reason: Reason | None = None
    detail: str = ""
    nonce: str | None = None
    lanes: tuple[Lane, ...] = ()
    prompts: tuple[Message, ...] = ()
    answers: tuple[Message, ...] = ()

    @property
    def lane(self) -> Lane | None:
        return self.lanes[0] if self.lanes else None


def rows_of(result: PlatformResult, transcript: Transcript | None) -> list[Row]:
    ledger = Ledger(transcript.header, transcript.entries) if transcript else None
    return [row for cell in result.cells for row in _rows(cell, ledger)]


def _rows(cell: CellResult, ledger: Ledger | None) -> Iterator[Row]:
    shown = cell.shown
    detail = (shown.explanation and shown.explanation.cause) or (cell.reason.summary if cell.reason else "")
    verdict = (cell.id.check, cell.status, cell.reason, detail)
    conversations = (
        [ledger.conversations[key] for key in shown.conversations if key in ledger.conversations]
        if ledger
        else []
    )
    if ledger is None or not conversations:
        yield Row(*verdict, next(iter(shown.nonces), None), shown.lanes)
        return
    # Lemon lists its round trip once for each topic.
    for group in (
        [[conversation] for conversation in conversations]
        if cell.id.check == TOPIC_ROUND_TRIP
        else [conversations]
    ):
        yield Row(
            *verdict,
            nonce=group[0].nonce,
            lanes=tuple(lane for conversation in group for lane in conversation.began.lanes),
            prompts=tuple(prompt for conversation in group for prompt in _prompts(conversation, ledger)),
            answers=tuple(
                sorted((p.message for s in group for p in s.posts), key=lambda message: message.id)
            ),
        )


def _prompts(conversation: Conversation, ledger: Ledger) -> Iterator[Message]:
    refs = dict.fromkeys(
        (step.lane.chat, step.prompt) for step in conversation.steps if step.prompt is not None
    )
    return (ledger.others[ref] for ref in refs if ref in ledger.others)
