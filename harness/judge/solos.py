"""Which tries a run must repeat alone before it can judge them, and what such a solo then decides.

A solo never turns a failure into a pass. It only shows whose a stack trace or a message was.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.core.actions import Action
from harness.core.reasons import Reason, Status
from harness.core.results import Explanation, TryResult
from harness.judge import timing, troubles
from harness.judge.conversation import judge
from harness.judge.incidents import LONGEST_DELAY, Incident
from harness.judge.ledger import Ledger
from harness.judge.reading import SlowPattern
from harness.judge.records import Conversation
from harness.judge.step import answer
from harness.judge.tries import judge_try
from harness.judge.turn import Judging, Turn
from harness.matrix.checks import Check

_USUAL_JITTER = 0.1
_FOLLOW_UPS_END = 60.0
"""For how long after a check's end the bot may still post about it."""


def is_excused(ledger: Ledger, conversation: Conversation, check: Check, incident: Incident) -> bool:
    with suppress(SlowPattern):
        return troubles.is_excused(ledger, conversation, check, incident)
    return False


def lender(ledger: Ledger, conversation: Conversation, check: Check, now: float) -> Conversation | None:
    """The check before this one in its lane, if a late message of that one may have passed for an answer."""
    previous = conversation.previous
    if previous is None or previous.began.cell.check == conversation.began.cell.check:
        return None
    if any(previous.last_busy < started < conversation.at for started in ledger.starts):
        return None
    judging = Judging(ledger, conversation, check)
    if judge(judging, now).status is not Status.PASSED:
        return None
    usual = _first_latency(previous)
    for index, spec in enumerate(judging.specs):
        if spec.wants_answer and spec.action in (Action.SEND, Action.SLASH):
            turn = answer(judging, index, now)
            if turn.start < previous.last_busy + _FOLLOW_UPS_END and _could_be_anybodys(turn, usual):
                return previous
    return None


def _first_latency(conversation: Conversation) -> float:
    asked = next((step.at for step in conversation.steps if step.prompt is not None), conversation.at)
    first = min((post.first.at for post in conversation.posts), default=asked)
    return first - asked if first <= conversation.last_busy else 0.0


def _could_be_anybodys(turn: Turn, usual: float) -> bool:
    """Nothing ties the answer to the prompt: no reply, no nonce, no call of the model, and not its timing."""
    if not turn.items or turn.step.calls or turn.first_reply is None:
        return False
    if any(item.post.anchored for item in turn.items):
        return False
    first_sign = min(turn.first_reply, *(at for at, _ in turn.typing[:1]), turn.upto)
    return first_sign - timing.origin(turn) > 2 * usual + _USUAL_JITTER


def since_start(ledger: Ledger, incident: Incident) -> float | None:
    """How long after the bot's start a trace came, if that was soon enough to be a part of starting."""
    started = max((at for at in ledger.starts if at <= incident.at), default=None)
    return None if started is None or incident.at - started > LONGEST_DELAY else incident.at - started


def _raised(ledger: Ledger, conversation: Conversation, check: Check) -> bool:
    own = ledger.incidents.of(conversation)
    return any(each.trace and not is_excused(ledger, conversation, check, each) for each in own)


def judge_with_solo(ledger: Ledger, conversations: Sequence[Conversation], check: Check) -> TryResult | None:
    """The result of one try in a finished transcript, from its conversations and those of its solo."""
    now = ledger.ended_at
    first = [each for each in conversations if not each.began.solo]
    again = [each for each in conversations if each.began.solo]
    result = judge_try(ledger, first, check, now) if first else None
    alone = judge_try(ledger, again, check, now) if again else None
    if result is None or alone is None:
        return result
    passed = result.status is Status.PASSED
    if alone.status is Status.FAILED and any(_raised(ledger, each, check) for each in again):
        return alone if passed or result.reason in troubles.SYMPTOMS else result
    if not passed or alone.status is Status.PASSED:
        return result
    if alone.status is Status.BLOCKED:
        return alone  # The question that the solo was to answer is still open.
    previous = next(filter(None, (lender(ledger, each, check, now) for each in first)), None)
    if previous and alone.reason is Reason.NO_REPLY:
        cause = (
            f"The message that first passed for its answer came after {previous.began.cell.name} had run in "
            "the same chat. Run alone on a fresh bot, this check got no answer."
        )
        return replace(alone, explanation=replace(alone.explanation or Explanation(), cause=cause))
    return result
