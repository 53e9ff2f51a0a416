"""The verdict on one conversation: its steps in order, under the guards."""

from math import inf

from harness.chat.acts import Action
from harness.chat.reasons import Reason, Status
from harness.judge.guards import broken_guard
from harness.judge.reading import PATTERN_SECONDS, SlowPattern
from harness.judge.records import StepRecord
from harness.judge.step import State, judge_step
from harness.judge.turn import Scene
from harness.judge.verdict import Finding, Held, Next, Pending, Settled, Verdict
from harness.matrix.resolve import Overrides, Resolved, Unresolved, resolve


def judge(scene: Scene, now: float) -> Verdict:
    """Pure: the same ledger, check and time always give the same verdict. A scene is judged once."""
    verdict = _judge_steps(scene, now)
    if scene.strand.steps and (broken := broken_guard(scene)):
        return Verdict(*broken)
    if verdict.status in (None, Status.PASSED) and (stopped := scene.strand.stopped):
        return Verdict(verdict.step, Finding(stopped[1].reason, cause=stopped[1].cause))
    if scene.ledger.ended_at == inf:
        return verdict
    if verdict.status is None:
        cause = "The run ended before this step." if isinstance(verdict.state, Next) else ""
        return Verdict(verdict.step, Finding(Reason.NOT_RECORDED, cause=cause))
    if verdict.status is Status.PASSED and not _read_at_end(scene):
        cause = "The history was not read at the end, so a late message may have been missed."
        return Verdict(verdict.step, Finding(Reason.CONNECTION_LOST, cause=cause))
    return verdict


def _read_at_end(scene: Scene) -> bool:
    ended, reads = scene.strand.steps[-1].ended_at or inf, scene.ledger.reads
    return all(
        any(read.began >= ended for _, read in reversed(reads.get(lane, ())))
        for lane in scene.strand.began.lanes
    )


def _judge_steps(scene: Scene, now: float) -> Verdict:
    check, strand, header = scene.check, scene.strand, scene.ledger.header
    variables = {**check.variables, **strand.began.variables}
    overrides, click = Overrides(header.timeout, header.settle), None
    for index in range(len(check.steps)):
        step = strand.steps[index] if index < len(strand.steps) else None
        if step and step.acted:
            variables |= step.acted.variables or {}
        own = variables | {"nonce": step.began.nonce} if step and step.began.nonce else variables
        # These two set variables that their own expectations may use.
        if check.steps[index].action in (Action.HOOK, Action.RECALL) and not (step and step.acted):
            return Verdict(index, Pending() if step else Next(variables))
        try:
            spec = resolve(check, index, own, overrides)
        except Unresolved as error:
            return Verdict(index, Finding(_blame(scene, index), cause=f"{error}."))
        if step is None:
            return Verdict(index, Next(variables))
        scene.specs.append(spec)
        state = _judge_recorded(scene, step, spec, now)
        if not isinstance(state, Held):
            return Verdict(index, state)
        if step.ended_at is None:
            return Verdict(index, Settled())
        variables |= state.captures
        click = state.click or click
    return Verdict(len(check.steps) - 1, Held(variables, click))


def _blame(scene: Scene, index: int) -> Reason:
    """A value that is missing or empty came from a hook, or else from the bot's text."""
    hooked = any(step.hook for step in scene.check.steps[: index + 1])
    return Reason.HOOK_FAILED if hooked else Reason.WRONG_TEXT


def _judge_recorded(scene: Scene, step: StepRecord, spec: Resolved, now: float) -> State:
    began, action = step.began, spec.action
    if began.action is not action or (
        action not in (Action.WAIT, Action.RECALL) and began.text != spec.argument
    ):
        return Finding(Reason.NOT_RECORDED, f"{spec.action} {spec.argument}", f"{began.action} {began.text}")
    watched_for = began.by_person and began.action in (Action.CLICK, Action.SLASH)
    if step.acted is None and not watched_for:
        return Pending()
    try:
        return judge_step(scene, began.step, now)
    except SlowPattern as slow:
        cause = f"The pattern ran over the limit of {PATTERN_SECONDS:g} s."
        return Finding(Reason.LIMIT_EXCEEDED, f"text that matches: {slow}", key="matches", cause=cause)
