"""The verdict on one step.

An open step passes when its expectations hold and the lane has been quiet, and fails at its deadline. It is
judged in two passes: `rules` and `expectations` say what the bot did, and `doubts` says whether an outage or
a stall makes that uncertain. Once a step has ended, what came later can still fail it, and can never turn a
failure into a pass.
"""

from dataclasses import replace
from math import inf

from harness.core.actions import PASSIVE, Action, Trait
from harness.core.reasons import NEVER_AVERAGED, Reason, Status
from harness.core.sandbox_events import Refused
from harness.judge import (
    doubts,
    effects,
    errors,
    guards,
    model_calls,
    people,
    previews,
    rules,
    silences,
    timing,
    typing_signs,
)
from harness.judge.expectations import captures, unmet
from harness.judge.tidying import before_tidying
from harness.judge.turn import Judging, Turn
from harness.judge.verdict import Finding, Held, Pending

_PREVIEW_PATIENCE = 3
_LAST_WORDS = 4.0
"""How long a bot gets to say more, once the scripted model has finished."""

State = Pending | Held | Finding


def judge_step(judging: Judging, index: int, now: float) -> State:
    ended = judging.conversation.steps[index].ended_at
    if ended is None:
        return _as_of(judging, index, min(now, judging.conversation.last_busy))
    then, turn = _as_of(judging, index, ended), answer(judging, index, now)
    if isinstance(then, Finding):
        return _after_failure(turn, then, ended, now)
    state = _violation(turn, now) or _after_pass(turn, ended, now, cut_short=isinstance(then, Pending))
    return doubts.of_failure(turn, state) if isinstance(state, Finding) else state


def unasked_fault(judging: Judging, index: int, now: float) -> Finding | Pending | None:
    """What the guards alone say of a step, for a chat in which nobody waits for a verdict."""
    turn = answer(judging, index, now)
    if finding := _violation(turn, now):
        return finding
    posts = [item.post for item in turn.items]
    if any(post.revisions[-1].at > turn.upto or turn.upto < post.deleted_at < inf for post in posts):
        return None  # The next step cut into the answer.
    due = turn.last_activity + timing.quiet_needed(turn)
    return Pending(due) if now < due else rules.settled_fault(turn, now)


def answer(judging: Judging, index: int, upto: float) -> Turn:
    """The turn, without the messages that cannot show that this step's action was answered."""
    turn = judging.turn(index, upto)
    if turn.step.began.by_person and turn.spec.action.has(Trait.INTERACTION):
        return people.proven_part(turn)
    if turn.spec.action in (Action.SEND, Action.SLASH) and any(item.earlier for item in turn.items):
        # If the step's expectations were true before its prompt, more of the earlier answer shows nothing.
        before = [item for step in range(index) for item in judging.turn(step, turn.start).surviving]
        if judging.check.is_control(index) or not turn.spec.specific or unmet(turn.keeping(before)) is None:
            return turn.keeping([item for item in turn.items if not item.earlier])
    return turn


def _violation(turn: Turn, now: float) -> Finding | None:
    """The guards read every message, also those that `answer` leaves out."""
    return rules.violation(turn.judging.turn(turn.index, now), now)


def _as_of(judging: Judging, index: int, now: float) -> State:
    """Where the step stood at that time, while it was open."""
    turn = answer(judging, index, now)
    state = _open(turn, now)
    if isinstance(state, Finding):
        return doubts.of_failure(turn, state)
    return state


def _open(turn: Turn, now: float) -> State:
    deadline = timing.deadline(turn)
    if finding := _violation(turn, now) or effects.refused(turn):
        return finding
    if recorded := people.no_response(turn, now) or people.by_record(turn, now, deadline):
        return recorded
    if state := doubts.unrepaired(turn, now) or _downloads(turn) or rules.too_slow(turn):
        return state

    lacking = effects.uncalled(turn) or rules.unfinished(turn) or unmet(turn) or effects.unposted(turn)
    if lacking and lacking.reason.status is Status.BLOCKED and lacking.reason is not Reason.SCRIPT_UNUSED:
        return lacking
    # An open fence in the last message may be a stream that has paused.
    paused_in_code = any(message is turn.messages[-1] for message in guards.open_fences(turn)[:1])
    if not lacking and not paused_in_code:
        return _overran(turn, deadline) or _settle(turn, now)
    due = min(deadline, _hopeless_at(turn))
    if now < due:
        return Pending(due, lacking=lacking)
    if timing.last_read(turn, now) < due:
        lanes = (*effects.lanes_elsewhere(turn), turn.step.lane, turn.step.lane.parent)
        return Pending(history=tuple(dict.fromkeys(lanes)))
    return _at_deadline(turn, now, lacking)


def _downloads(turn: Turn) -> Pending | Finding | None:
    """Files are fetched to be compared, and to be searched for secrets."""
    expect = turn.spec.expect
    if not (expect.attachment or expect.elsewhere or turn.judging.check.table.guards.secrets):
        return None
    known = turn.judging.ledger.downloads
    elsewhere = (message for _, there in effects.turns_elsewhere(turn) for message in there.messages)
    files = [(message, file) for message in (*turn.messages, *elsewhere) for file in message.attachments]
    if missing := tuple((message, file) for message, file in files if file.id not in known):
        return Pending(downloads=missing)
    for _, file in files:
        if (problem := known[file.id].problem) and problem is not Reason.LIMIT_EXCEEDED:
            return Finding(problem, actual=f"the file {file.name}", cause=known[file.id].cause)
    return None


def _hopeless_at(turn: Turn) -> float:
    """Nothing better is to come once the model has finished, and the bot has answered and gone quiet."""
    incidents = turn.judging.ledger.incidents.around(turn.judging.conversation, turn.start, turn.upto)
    # A bot that has run into trouble may be waiting to try again.
    harmless = all(
        isinstance(each.event, Refused) and errors.needs_no_retry(each.event) for each in incidents
    )
    if not harmless or not turn.messages or turn.last_change < model_calls.finished_at(turn):
        return inf
    return turn.last_activity + max(_LAST_WORDS, timing.quiet_needed(turn))


def _at_deadline(turn: Turn, now: float, lacking: Finding | None) -> Finding:
    if lacking and (missed := people.nobody_came(turn, lacking)):
        return missed
    deadline, edits = timing.deadline(turn), len(turn.revisions) - len(turn.items)
    if edits >= 3 and turn.last_change > deadline - timing.quiet_needed(turn):
        return rules.still_changing(turn)
    finding = rules.settled_fault(turn, now) or lacking
    assert finding is not None
    if deadline < min(now, timing.began(turn) + turn.spec.window + turn.spec.timeout):
        cause = f"The check's time as level {turn.judging.check.table.level} ran out."
        fix = "Speed the bot up, or raise the check's `level`."
        return replace(finding, reason=Reason.TOO_SLOW, cause=cause, fix=fix)
    return finding


def _overran(turn: Turn, deadline: float) -> Finding | None:
    """The expectations hold, but the bot was active after the deadline."""
    late = timing.after_deadline(turn)
    if not late and not (turn.typing and turn.typing[-1][0] > deadline):
        return None
    if doubt := doubts.of_lateness(turn, late):
        return doubt
    if turn.spec.wants_answer and (turn.first_reply or inf) > deadline:
        return unmet(turn.keeping([])) or rules.still_changing(turn)
    return rules.settled_fault(turn, turn.upto) or rules.still_changing(turn)


def _settle(turn: Turn, now: float) -> State:
    """The expectations hold. The step passes once the bot has been quiet for long enough."""
    spec, began, read = turn.spec, timing.began(turn), timing.last_read(turn, now)
    watched = max(began + silences.window(turn), typing_signs.watch_until(turn))
    quiet = 0.0 if spec.step.overlap else timing.quiet_needed(turn)
    # After a wait or a hook the bot had nothing to answer, so only its own activity needs to settle.
    asked = -inf if spec.action in PASSIVE or spec.window else began
    since = max(
        turn.last_activity, model_calls.last_activity(turn), effects.last_change_elsewhere(turn), asked
    )
    if now < (due := max(watched, since + quiet)):
        return Pending(due)
    if spec.window and (spec.expect.silence or spec.expect.never) and read < watched:
        return Pending(history=(turn.step.lane,))
    if finding := rules.settled_fault(turn, now):
        # A bot may post its final text first and delete the preview after it.
        patient = since + _PREVIEW_PATIENCE * quiet
        streamed = previews.abandoned(turn) or any(map(previews.grew, turn.surviving))
        if now < patient and streamed:
            return Pending(patient)
        # The deletion that fixes it may be the very thing that did not reach us.
        return Pending(history=(turn.step.lane,)) if read < due else finding
    if read < due and doubts.may_be_withdrawn(turn):
        return Pending(history=(turn.step.lane,))
    return effects.inspection(turn, due, now) or doubts.of_pass(turn, now) or _passed(turn)


def _passed(turn: Turn) -> Held | Finding:
    return silences.too_short(turn) or Held(captures(turn) | effects.captures(turn), people.click_proof(turn))


def _after_failure(turn: Turn, then: Finding, ended: float, now: float) -> Pending | Finding:
    """What came later can make a failure graver, or show that an outage may have caused it."""
    late = _violation(turn, now)
    unread = then.reason is Reason.CONNECTION_LOST and timing.last_read(turn, now) < ended
    grave = late if unread else rules.settled_fault(turn, now) or late
    grave = grave and doubts.of_failure(turn, grave)
    # The step that would have stopped the bot's job was never taken.
    left_running = grave and grave.reason is Reason.FORBIDDEN_TEXT and turn.spec.step.overlap
    if grave and grave.reason in NEVER_AVERAGED and not left_running:
        return grave
    doubt = doubts.in_hindsight(turn, ended, now)
    if then.reason is Reason.CONNECTION_LOST:
        return doubt if isinstance(doubt, Pending) else then
    answered_since = doubt and not late and unmet(answer(turn.judging, turn.index, ended)) and not unmet(turn)
    return doubts.HID_THE_TIME if answered_since else then


def _after_pass(turn: Turn, ended: float, now: float, *, cut_short: bool) -> State:
    """A step that had not failed when it ended. `cut_short`: a replay asks for more than the run did."""
    judging = turn.judging
    watched_until = min(judging.horizon(turn.index), judging.ledger.ended_at)
    if isinstance(recorded := people.by_record(turn, ended, inf), Held):
        return recorded
    if not turn.spec.step.overlap:
        if _edited_past_deadline(turn, ended):
            return rules.still_changing(turn)
        due = turn.last_change + timing.quiet_needed(turn)
        if watched_until == inf and turn.last_change > ended and now < due:
            return Pending(due)
    state = _downloads(turn)
    if isinstance(state, Finding) or (state and watched_until == inf):
        return state
    if cut_short:
        too_brief = timing.began(turn) + turn.spec.window > watched_until
        if too_brief or (turn.spec.wants_answer and not before_tidying(turn, ended).messages):
            return Finding(Reason.NOT_RECORDED, cause="The run did not watch for as long as this step needs.")
        if doubt := doubts.of_pass(turn, ended):
            return doubt
    if turn.spec.step.overlap:
        turn = answer(judging, turn.index, ended)
    finding = rules.settled_fault(turn, now) or rules.unfinished(turn)
    if not finding and unmet(turn):
        turn = before_tidying(turn, ended)
        finding = unmet(turn) or doubts.of_tidying(turn, ended)
    if finding := finding or rules.too_slow(turn) or effects.after_the_end(turn):
        late = not cut_short and not finding.cause
        return replace(finding, cause="This came after the step had settled.") if late else finding
    return _passed(turn)


def _edited_past_deadline(turn: Turn, ended: float) -> bool:
    """Edits that were too far apart to keep the step open, and went on until it would have timed out."""
    edits = [r.at for r in turn.revisions if r.at > ended and r.message.edited and not r.recovered]
    return len(edits) >= 3 and edits[-1] > timing.deadline(turn)
