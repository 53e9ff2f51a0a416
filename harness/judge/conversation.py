"""The verdict on one conversation: its steps in order, under the guards."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from harness.core.actions import Action, Trait
from harness.core.reasons import NEVER_AVERAGED, Reason, Status
from harness.core.results import Click
from harness.judge import troubles
from harness.judge.guards import broken_guard
from harness.judge.reading import PATTERN_SECONDS, SlowPattern
from harness.judge.records import StepRecord
from harness.judge.step import State, judge_step
from harness.judge.turn import Judging
from harness.judge.verdict import Finding, Held, Next, Pending, Settled, Verdict
from harness.matrix.resolve import Overrides, Resolved, Unresolved, resolve

_JUDGED_AGAIN = 2


@dataclass(frozen=True, slots=True)
class Passed:
    """A step that has passed and ended, and what the steps up to it have left for the next."""

    spec: Resolved
    variables: Mapping[str, str]
    click: Click | None


def judge_latest(judging: Judging, now: float, passed: list[Passed]) -> Verdict:
    """For a conversation under way: takes all but the last few of `passed` as read, and adds to that list.

    A late event may yet fail one of those steps, so only `judge` gives a verdict.
    """
    del passed[max(len(judging.conversation.steps) - 1 - _JUDGED_AGAIN, 0) :]
    verdict = judge(judging, now, passed)
    if verdict.status is None:
        return verdict
    return judge(Judging(judging.ledger, judging.conversation, judging.check), now)


def judge(judging: Judging, now: float, passed: list[Passed] | None = None) -> Verdict:
    """Pure: the same ledger, check and time always give the same verdict. Each `Judging` is used once."""
    verdict = _judge_steps(judging, now, [] if passed is None else passed)
    if judging.conversation.steps and (broken := broken_guard(judging)):
        return Verdict(*broken)
    if exited := _exited(judging, verdict):
        return Verdict(min(verdict.step, len(judging.conversation.steps) - 1), exited)
    if verdict.status in (None, Status.PASSED) and (stopped := judging.conversation.stopped):
        finding = Finding(stopped[1].reason, cause=stopped[1].cause, fix=stopped[1].fix)
        verdict = Verdict(verdict.step, finding)
    verdict = _with_troubles(judging, verdict, now)
    if judging.ledger.ended_at == inf:
        return verdict
    if verdict.status is None:
        cause = "The run ended before this step." if isinstance(verdict.state, Next) else ""
        return Verdict(verdict.step, Finding(Reason.NOT_RECORDED, cause=cause))
    if verdict.status is Status.PASSED and not _read_at_end(judging):
        cause = "The history was not read at the end, so a late message may have been missed."
        return Verdict(verdict.step, Finding(Reason.CONNECTION_LOST, cause=cause))
    return verdict


def _with_troubles(judging: Judging, verdict: Verdict, now: float) -> Verdict:
    """An exception or a lost message spoils a pass, and is the reason for whatever a failed step lacks.

    They never cut a conversation short, since a solo may yet show that a trace was somebody else's.
    """
    lacking = isinstance(verdict.state, Finding) and verdict.state.reason in troubles.SYMPTOMS
    if not judging.specs or not (lacking or verdict.status is Status.PASSED):
        return verdict
    try:
        trouble = troubles.lost_message(judging, now) or troubles.exception(judging, now)
    except SlowPattern as slow:
        return Verdict(verdict.step, _too_slow_a_pattern(slow))
    if trouble is None or (lacking and trouble[1].reason is Reason.UNCLAIMED_ERROR):
        return verdict
    return Verdict(*trouble)


def _too_slow_a_pattern(slow: SlowPattern) -> Finding:
    cause = f"The pattern ran over the limit of {PATTERN_SECONDS:g} s."
    expected = f"text that matches: {slow}"
    return Finding(Reason.LIMIT_EXCEEDED, expected, key="matches", cause=cause, fix="Simplify the pattern.")


def _exited(judging: Judging, verdict: Verdict) -> Finding | None:
    """It explains whatever is lacking since, but not a fault that came before it."""
    conversation, state = judging.conversation, verdict.state
    if not conversation.exited or not conversation.steps:
        return None
    at, exit = conversation.exited
    if isinstance(state, Finding) and (state.reason in NEVER_AVERAGED or conversation.last_busy < at):
        return None
    cause = f"The end of its output:\n{exit.output}" if exit.output else "It printed nothing."
    return Finding(
        Reason.BOT_EXITED, "the bot to keep running", f"it exited with code {exit.code}", cause=cause
    )


def _read_at_end(judging: Judging) -> bool:
    ended, reads = judging.conversation.steps[-1].ended_at or inf, judging.ledger.reads
    return all(
        any(read.began >= ended for _, read in reversed(reads.get(lane, ())))
        for lane in judging.conversation.began.lanes
    )


def _judge_steps(judging: Judging, now: float, passed: list[Passed]) -> Verdict:
    check, conversation, header = judging.check, judging.conversation, judging.ledger.header
    variables = {**check.variables, **conversation.began.variables}
    overrides, click = Overrides(header.timeout, header.settle), None
    if passed:
        variables, click = dict(passed[-1].variables), passed[-1].click
    judging.specs.extend(earlier.spec for earlier in passed)
    for index in range(len(passed), len(check.steps)):
        step = conversation.steps[index] if index < len(conversation.steps) else None
        if step and step.acted:
            variables |= step.acted.variables or {}
        own = variables | {"nonce": step.began.nonce} if step and step.began.nonce else variables
        # These two set variables that their own expectations may use.
        if check.steps[index].action in (Action.HOOK, Action.RECALL) and not (step and step.acted):
            return Verdict(index, Pending() if step else Next(variables))
        try:
            spec = resolve(check, index, own, overrides)
        except Unresolved as error:
            return Verdict(index, Finding(_blame(judging, index), cause=f"{error}.", fix=""))
        if step is None:
            return Verdict(index, Next(variables))
        judging.specs.append(spec)
        state = _judge_recorded(judging, step, spec, now)
        if not isinstance(state, Held):
            return Verdict(index, state)
        if step.ended_at is None:
            return Verdict(index, Settled())
        variables |= state.captures
        click = state.click or click
        passed.append(Passed(spec, dict(variables), click))
    return Verdict(len(check.steps) - 1, Held(variables, click))


def _blame(judging: Judging, index: int) -> Reason:
    """A value that is missing or empty came from a hook, or else from the bot's text."""
    hooked = any(step.hook for step in judging.check.steps[: index + 1])
    return Reason.HOOK_FAILED if hooked else Reason.WRONG_TEXT


def _judge_recorded(judging: Judging, step: StepRecord, spec: Resolved, now: float) -> State:
    began, action = step.began, spec.action
    if began.action is not action or (
        action not in (Action.WAIT, Action.RECALL) and began.text != spec.argument
    ):
        return Finding(Reason.NOT_RECORDED, f"{spec.action} {spec.argument}", f"{began.action} {began.text}")
    watched_for = began.by_person and began.action.has(Trait.INTERACTION)
    if step.acted is None and not watched_for:
        return Pending()
    try:
        return judge_step(judging, began.step, now)
    except SlowPattern as slow:
        return _too_slow_a_pattern(slow)
