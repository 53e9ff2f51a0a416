"""The result of one try: the verdicts of its conversations, with their times and their matrix lines."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from harness.core.actions import Action
from harness.core.reasons import NEVER_AVERAGED, Reason, Status
from harness.core.results import Explanation, TryResult
from harness.judge import timing
from harness.judge.conversation import judge
from harness.judge.diagnosis import diagnose
from harness.judge.expectations import said
from harness.judge.ledger import Ledger
from harness.judge.reading import SlowPattern
from harness.judge.records import Conversation
from harness.judge.step import answer
from harness.judge.turn import TOAST, Judging
from harness.judge.verdict import Finding, Held
from harness.matrix.checks import Check


def _milliseconds(seconds: float) -> int:
    return max(round(seconds * 1000), 0)


def _first_reply(judging: Judging, now: float) -> int | None:
    for index, spec in enumerate(judging.specs):
        if spec.action not in (Action.RECALL, Action.WAIT, Action.HOOK, Action.OUTAGE):
            try:
                turn = answer(judging, index, now)
            except SlowPattern:
                return None
            if turn.first_reply is not None:
                return _milliseconds(turn.first_reply - timing.origin(turn))
    return None


def _accepted(judging: Judging, now: float) -> str:
    """What a check took for its answers, if it would have taken any."""
    scripted = judging.ledger.header.scripted_model
    if any(spec.specific or (scripted and spec.script) for spec in judging.specs):
        return ""
    return "\n".join(
        said(answer(judging, n, now)) for n, spec in enumerate(judging.specs) if spec.expect.reply
    )


def _explain(check: Check, step: int, finding: Finding) -> Explanation:
    step -= finding.reason is Reason.SILENCE_TOO_SHORT
    written = check.steps[min(step, len(check.table.step) - 1)]
    key = "silence" if check.is_control(step) else finding.key
    keys = (
        ("expect", key)
        if key in written.expect.given
        else (key,)
        if key == "http"
        else (str(written.action) if getattr(written, written.action) else "attach",)
    )
    line = check.document.line(check.loc(step, *keys))
    return Explanation(
        finding.expected,
        finding.actual,
        finding.cause,
        finding.near_misses,
        check.document.name,
        line,
        check.document.source(line),
        finding.fix,
        finding.message.ref if finding.message and finding.message.id != TOAST else None,
    )


def _conversation_result(
    ledger: Ledger, conversation: Conversation, check: Check, now: float
) -> TryResult | None:
    judging = Judging(ledger, conversation, check)
    verdict = judge(judging, now)
    end = conversation.last_busy if conversation.last_busy < inf else now
    if conversation.steps and conversation.steps[-1].ended_at:
        end = conversation.steps[-1].ended_at
    result = TryResult(
        Status.PASSED,
        first_reply_ms=_first_reply(judging, now),
        duration_ms=_milliseconds(end - conversation.at),
        throttled_ms=_milliseconds(sum(timing.throttled(judging, step) for step in conversation.steps)),
    )
    if isinstance(verdict.state, Held):
        return replace(result, click=verdict.state.click, accepted=_accepted(judging, now))
    if not isinstance(verdict.state, Finding):
        return None
    finding = diagnose(judging, verdict.step, verdict.state, now)
    explanation = _explain(check, verdict.step, finding)
    return replace(result, status=finding.reason.status, reason=finding.reason, explanation=explanation)


def gravity(result: TryResult) -> tuple[bool, bool, bool]:
    return result.reason in NEVER_AVERAGED, result.status is Status.FAILED, result.status is not Status.PASSED


def judge_try(
    ledger: Ledger, conversations: Sequence[Conversation], check: Check, now: float
) -> TryResult | None:
    """The gravest result of the conversations. None while one of them is still open."""
    results = [_conversation_result(ledger, conversation, check, now) for conversation in conversations]
    known = [result for result in results if result]
    if len(known) < len(results):
        return None
    latencies = [result.first_reply_ms for result in known if result.first_reply_ms is not None]
    return replace(
        max(known, key=gravity),
        first_reply_ms=max(latencies, default=None),
        duration_ms=max(result.duration_ms for result in known),
        throttled_ms=max(result.throttled_ms for result in known),
        conversations=tuple(conversation.began.conversation for conversation in conversations),
        lanes=tuple(lane for conversation in conversations for lane in conversation.began.lanes),
        nonces=tuple(conversation.nonce for conversation in conversations),
    )
