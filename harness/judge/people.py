"""Clicks and slash commands on Discord, which a person makes and the harness can only watch for."""

from dataclasses import replace

from harness.core.actions import Action, Trait
from harness.core.reasons import Reason
from harness.core.results import Click, ClickSource
from harness.core.run_events import ClickRecorded
from harness.core.sandbox_events import Refused
from harness.core.values import Interaction
from harness.judge.interactions import command_verified
from harness.judge.turn import Turn
from harness.judge.verdict import Finding, Held, Pending
from harness.matrix.model import EFFECTS

_LATE_RESPONSE = 3.0
"""How long to watch for a response that the platform no longer takes."""
_EPHEMERAL = (
    "An ephemeral reply is invisible to everyone but its reader. To prove one, have the bot write a "
    "click record and give its path with --click-record. In the sandbox, --switch show-ephemeral shows it."
)


def _interactions(turn: Turn) -> list[Interaction]:
    own = (item.message for item in turn.items if item.post.answers == turn.index)
    return [message.interaction for message in own if message.interaction]


def proven_part(turn: Turn) -> Turn:
    """Nothing that the bot does counts until there is a sign that the person acted."""
    began = turn.step.began
    if not began.action.has(Trait.COMMAND):
        proven = turn.step.acted or any(item.message.id == began.subject for item in turn.items)
        return turn if proven or _interactions(turn) else turn.keeping([])
    return turn if _interactions(turn) else turn.keeping([])


def no_response(turn: Turn, now: float) -> Pending | Finding | None:
    """For a command that the person was told had failed. Only a refused response shows a slow bot."""
    step = turn.step
    if not step.began.action.has(Trait.ANSWERED) or step.unanswered_at > now:
        return None
    expected = f"a response in time to {step.began.text}"
    since = [each.event for each in turn.judging.ledger.incidents.of(turn.judging.conversation, step.at, now)]
    if any(isinstance(trouble, Refused) and "Unknown interaction" in trouble.error for trouble in since):
        fix = "Respond or defer within Discord's 3 s, and do the work afterwards."
        return Finding(Reason.TOO_SLOW, expected, "a later one, which was refused", fix=fix)
    if not since and now < step.unanswered_at + _LATE_RESPONSE:
        return Pending(step.unanswered_at + _LATE_RESPONSE)
    return Finding(Reason.NO_REPLY, expected, "none, so the app gave up waiting")


def _record(turn: Turn, upto: float) -> ClickRecorded | None:
    records = [record for at, record in turn.step.records if at <= upto]
    return next((record for record in records if record.problem is None), records[-1] if records else None)


def by_record(turn: Turn, now: float, deadline: float) -> Held | Pending | Finding | None:
    """The verdict from the bot's click record, where there is no public reply to judge."""
    record = _record(turn, now)
    if record and record.problem is None:
        # A record holds no text, so it cannot meet an expectation about the answer.
        step = turn.spec.step
        wants_more = turn.spec.specific or step.expect.never or step.expect.given & EFFECTS or step.http
        if not turn.items and not wants_more:
            return Held(click=Click(ClickSource.RECORDED, record.command_verified))
    elif turn.step.began.needs_record:
        if now < deadline:
            return Pending(deadline)
        reason = record.problem if record and record.problem else Reason.DISCORD_SLASH_CLIENT_CLICK_MISSING
        return Finding(reason, "a fresh, valid click record", record.detail if record else "none")
    return None


def click_proof(turn: Turn) -> Click | None:
    began = turn.step.began
    if began.action is not Action.SLASH or not began.by_person or turn.step.offer:
        return None
    if (record := _record(turn, turn.upto)) and record.problem is None:
        return Click(ClickSource.RECORDED, record.command_verified)
    return Click(ClickSource.OBSERVED, any(command_verified(i, began.text) for i in _interactions(turn)))


def nobody_came(turn: Turn, lacking: Finding) -> Finding | None:
    """With no sign of the person's action, silence is not known to be the bot's fault."""
    began = turn.step.began
    if not began.by_person or lacking.reason is not Reason.NO_REPLY:
        return None
    if began.action.has(Trait.COMMAND) and began.action is not Action.SUGGEST:
        record = _record(turn, turn.upto)
        actual = (
            f"no public reply; the click record: {record.detail or 'valid'}" if record else "no public reply"
        )
        # The sandbox's person always follows the instruction.
        fix = None if turn.step.acted is None else "If the reply is ephemeral, add `--switch show-ephemeral`."
        return Finding(
            Reason.OPERATOR_TIMEOUT, f"an answer to {began.text}", actual, cause=_EPHEMERAL, fix=fix
        )
    if turn.step.acted is None:
        cause = "From outside, a click shows only as an edit of its message or as a public reply to it."
        return replace(lacking, reason=Reason.OPERATOR_TIMEOUT, cause=cause)
    return None
