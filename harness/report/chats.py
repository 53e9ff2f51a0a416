"""A transcript as the chats that a reader would have seen. The ledger says whose each line is. Private."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from harness.core.actions import Action, By
from harness.core.model import ModelAnswered, ModelCalled, Told
from harness.core.results import CellId
from harness.core.sandbox_events import BotExited, BotRaised, HostRefused
from harness.core.transcript import Transcript
from harness.core.user_actions import Offer
from harness.core.values import Platform
from harness.judge.effects import describe
from harness.judge.incidents import Incident
from harness.judge.ledger import Ledger
from harness.judge.records import Conversation, Post
from harness.report.lines import ChatLine, line_of

_NOBODY = (None,)


@dataclass(slots=True)
class ShownChat:
    title: str
    platform: Platform
    cell: CellId | None = None
    conversation: str = ""
    lines: list[ChatLine] = field(default_factory=list)
    attempt: int = 0
    """Which of the cell's tries it belongs to, from 0."""


def chats_of(transcript: Transcript) -> list[ShownChat]:
    """One chat for each conversation, and a last one for all that belongs to none."""
    ledger, platform = Ledger(transcript.header, transcript.entries), transcript.header.platform
    chats: dict[Conversation | None, ShownChat] = {
        conversation: _chat_of(conversation, platform) for conversation in ledger.conversations.values()
    }
    chats[None] = ShownChat(f"{platform}: outside any check", platform)
    for owner, line in (*_messages(ledger), *_pins(ledger), *_troubles(ledger)):
        chats[owner].lines.append(line)
    for chat in chats.values():
        chat.lines.sort(key=lambda line: line.at)
    return [chat for chat in chats.values() if chat.lines]


def _chat_of(conversation: Conversation, platform: Platform) -> ShownChat:
    began = conversation.began
    title = f"{began.cell.name} in {', '.join(map(str, began.lanes))}"
    if began.solo:
        title += ", run again alone"
    lines = [
        *_steps(conversation),
        *_drafts(conversation),
        *_model_calls(conversation),
        *_context(conversation),
        *_effects(conversation),
    ]
    return ShownChat(title, platform, began.cell, began.conversation, lines, began.attempt)


def _messages(ledger: Ledger) -> Iterator[tuple[Conversation | None, ChatLine]]:
    for ref, post in ledger.all_posts.items():
        line = line_of(post)
        prompted = ledger.step_that_sent(ref)
        line.by_other = bool(prompted and prompted.began.by is By.OTHER)
        if post in ledger.other_chats.claimed:
            line.posted_in = str(post.message.lane)
        yield ledger.owner_of(post), line
    for at, message, conversation in ledger.found_elsewhere:
        yield conversation, ChatLine(at, [f"the bot wrote in its owner's DM: {message.text}"])


def _context(conversation: Conversation) -> Iterator[ChatLine]:
    """Messages that are not the conversation's, and that its verdict may rest on all the same."""
    foreign: dict[Post, None] = {**conversation.nearby, **conversation.crossed}
    for post in foreign:
        if post.owner is not conversation:
            line = line_of(post)
            line.belongs_to = post.owner.began.cell.name if post.owner else "no check"
            yield line


def _steps(conversation: Conversation) -> Iterator[ChatLine]:
    for step in conversation.steps:
        if step.began.action is not Action.SEND:
            yield ChatLine(step.at, [f"{step.began.action} {step.began.text}".strip()])
        if step.offer:
            yield ChatLine(step.offered_at, [offer_text(step.offer)])


def _effects(conversation: Conversation) -> Iterator[ChatLine]:
    for at, membership in conversation.memberships:
        yield ChatLine(at, [f"the other member is now {describe(membership)}"])
    for at, call in conversation.http_calls:
        answer = (
            "which no `http` entry fits" if call.entry is None else f"and got {call.status or 'no answer'}"
        )
        yield ChatLine(at, [f"the bot called {call.method} {call.url}, {answer}"], trouble=call.entry is None)
    for step in conversation.steps:
        if step.refused_as:
            text = f"the platform refused the other member's {step.began.action}: {step.refused_as}"
            yield ChatLine(step.acted_at or step.at, [text])
        for at, found in step.inspections[-1:]:
            if found.prompt:
                yield ChatLine(at, [f"the prompt is {found.prompt}"])
            if found.hook:
                yield ChatLine(at, [found.hook_failure or f"the hook `{found.hook}` exited with 0"])


def _pins(ledger: Ledger) -> Iterator[tuple[Conversation | None, ChatLine]]:
    for at, pin in ledger.pins:
        post = ledger.all_posts.get((pin.lane.chat, pin.id))
        text = f"{'pinned' if pin.pinned else 'unpinned'}: {post.message.text if post else 'a message'}"
        yield ledger.owner_of(post) if post else None, ChatLine(at, [text])


def _drafts(conversation: Conversation) -> Iterator[ChatLine]:
    """The drafts that led up to one message are one line."""
    posted = [post.first.at for post in conversation.posts]
    lines: dict[tuple[object, int], ChatLine] = {}
    for at, typing, _ in conversation.typing:
        if typing.draft:
            messages_before = sum(time < at for time in posted)
            line = lines.setdefault((typing.lane, messages_before), ChatLine(at, []))
            line.texts.append(f"draft: {typing.draft}")
    yield from lines.values()


def _model_calls(conversation: Conversation) -> Iterator[ChatLine]:
    before: tuple[Told, ...] = ()
    for call in sorted(
        (call for step in conversation.steps for call in step.calls), key=lambda call: call.at
    ):
        yield ChatLine(call.at, [_asked(call.called, before)])
        before = call.called.messages
        if call.answer:
            yield ChatLine(call.answered_at, [_answered(call.answer)])


def _troubles(ledger: Ledger) -> Iterator[tuple[Conversation | None, ChatLine]]:
    for incident in ledger.incidents:
        owners = ledger.incidents.owners(incident)
        for owner in owners or _NOBODY:
            yield owner, ChatLine(incident.at, [_trouble_text(incident)], trouble=True)
    for at, exit in ledger.exits:
        affected = [each for each in ledger.conversations.values() if each.exited and each.exited[1] is exit]
        for owner in affected or _NOBODY:
            yield owner, ChatLine(at, [_exit_text(exit)], trouble=True)


def _trouble_text(incident: Incident) -> str:
    event = incident.event
    if isinstance(event, BotRaised):
        return f"the bot raised an error:\n{event.output}"
    if isinstance(event, HostRefused):
        return f"the bot's connection to {event.address} was refused"
    return f"the bot's call {event.call} was refused: {event.error}"


def _exit_text(exit: BotExited) -> str:
    return f"the bot exited with {exit.code}\n{exit.output}".strip()


def _asked(called: ModelCalled, before: tuple[Told, ...]) -> str:
    """The messages that the conversation's previous call did not have."""
    changes = SequenceMatcher(None, before, called.messages, autojunk=False).get_opcodes()
    new = [
        told for kind, _, _, start, end in changes if kind != "equal" for told in called.messages[start:end]
    ]
    kept = len(called.messages) - len(new)
    heading = f"the model was sent {len(called.messages)} message(s)"
    if kept:
        heading += f", {kept} of them as before"
    rows = [heading]
    for told in new:
        rows += [f"{told.role}: {told.text}", *(f"file: {kind}" for kind in told.files)]
    return "\n".join(rows)


def _answered(answer: ModelAnswered) -> str:
    if answer.invalid:
        return f"the model refused the request: {answer.invalid}\n{answer.invalid_turns}".strip()
    parts = (
        answer.thinks and f"the model thought: {answer.thinks}",
        answer.says and f"the model said: {answer.says}",
        *(f"the model called {tool}: {arguments}" for tool, arguments in answer.tool_calls),
        answer.fails and f"the model failed: {answer.fails}",
        answer.lacks_tool,
    )
    return "\n".join(filter(None, parts)) or "the bot hung up on the model"


def offer_text(offer: Offer) -> str:
    parts = []
    if offer.text:
        parts.append(f"the app showed: {offer.text}")
    if offer.modal:
        parts.append(f"the modal “{offer.modal}” opened")
    if offer.choices:
        parts.append(f"offered: {', '.join(offer.choices)}")
    return "; ".join(parts)
