"""Reasons to doubt a verdict: a gap in the connection, a slow one, or a stalled machine.

A step in doubt is blocked. It is never passed, and the bot is never blamed for it.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from math import inf

from harness.core.actions import Action
from harness.core.reasons import Reason
from harness.core.values import Environment, Place, Platform
from harness.files.durations import show_duration
from harness.judge import guards, model_calls, timing, typing_signs
from harness.judge.records import Revision
from harness.judge.turn import Turn
from harness.judge.verdict import Finding, Pending

_RECONNECT_GRACE = 15.0
_SLOWEST_POLL = 3.0
_ENOUGH_TO_RESPOND = 5.0
_HELD_UP = 1.0
HID_THE_TIME = Finding(Reason.CONNECTION_LOST, cause="An outage hid whether the answer came in time.")


def of_failure(turn: Turn, finding: Finding) -> Finding:
    """The finding, or what stands in its place if it cannot be trusted."""
    for reasons, doubt in _OF_FAILURES:
        if finding.reason in reasons and (instead := doubt(turn, finding)):
            return instead
    return finding


def of_pass(turn: Turn, now: float) -> Finding | None:
    return (
        _unseen(turn, now)
        or _stall_hid_latency(turn)
        or _stall_hid_a_lapse(turn)
        or _typing_never_pushed(turn)
    )


def of_lateness(turn: Turn, late: list[Revision]) -> Finding | None:
    """For a bot that was seen to be active after the deadline."""
    deadline = timing.deadline(turn)
    # Changes that kept coming up to the deadline show that nothing had stalled.
    flowing = sum(deadline - 2 * timing.quiet_needed(turn) < r.at <= deadline for r in turn.revisions) >= 3
    if timing.gaps(turn, turn.upto) or (not flowing and any(_age_unknown(turn, each) for each in late)):
        return HID_THE_TIME
    return None


def may_be_withdrawn(turn: Turn) -> bool:
    """Its answer could be gone without our knowing, so history must be read before the step passes."""
    ledger = turn.judging.ledger
    polled_slowly = ledger.header.paced and ledger.rules.polled and turn.step.lane.place is Place.DM
    waits_for_quiet = turn.spec.wants_answer and not turn.spec.step.overlap
    return (ledger.header.deletions_unheard or polled_slowly) and waits_for_quiet and bool(turn.surviving)


def of_tidying(turn: Turn, ended: float) -> Finding | None:
    """For an answer that is gone, and that we learned was gone only after the step had settled."""
    if may_be_withdrawn(turn):
        return None  # History was read as it settled.
    if timing.gaps(turn, ended) or any(item.post.found_gone for item in turn.items):
        cause = "The bot withdrew its answer, and it is not known whether that was before the step settled."
        return Finding(Reason.CONNECTION_LOST, cause=cause)
    return None


def unrepaired(turn: Turn, now: float) -> Pending | Finding | None:
    """By what was known at the time: a gap that is noticed later does not reopen a step."""
    gaps = [gap for gap in timing.gaps(turn, now) if gap.noticed <= now]
    if gaps and gaps[-1].closed > now:
        if now < (give_up := max(timing.deadline(turn), gaps[-1].opened + _RECONNECT_GRACE)):
            return Pending(give_up)
        return Finding(Reason.CONNECTION_LOST, cause="The connection was lost and did not come back.")
    if any(not gap.lossless and gap.closed > timing.last_read(turn, now) for gap in gaps):
        return Pending(history=(turn.step.lane,))
    return None


def in_hindsight(turn: Turn, ended: float, now: float) -> Pending | Finding | None:
    """For a step that ended inside a gap which nobody had noticed yet. It may still close with no loss."""
    gaps = [gap for gap in timing.gaps(turn, ended) if gap.noticed > ended]
    if not gaps:
        return None
    give_up = gaps[-1].noticed + _RECONNECT_GRACE
    waiting = gaps[-1].closed > now and now < min(give_up, turn.judging.ledger.ended_at)
    return Pending(give_up) if waiting else HID_THE_TIME


def _age_unknown(turn: Turn, revision: Revision) -> bool:
    """It came from history, or during a reading of it, which also frees what a stalled poll held."""
    reads = turn.judging.ledger.reads.get(turn.step.lane, ())
    return revision.recovered or any(read.began <= revision.at <= at for at, read in reads)


def _too_late_to_stop(turn: Turn, finding: Finding) -> Finding | None:
    """A step was to stop a job, but was held up until the job had shown what it must never show."""
    judging, step = turn.judging, turn.step
    if not turn.index or not judging.check.steps[turn.index - 1].overlap:
        return None
    arrived = timing.began(turn)
    if arrived - step.at > _HELD_UP and guards.forbidden(
        judging.turn(turn.index, arrived).with_notices, arrived
    ):
        cause = f"This step was delayed by {arrived - step.at:.0f} s, and the bot's work ended meanwhile."
        return Finding(Reason.CONNECTION_LOST, key="never", cause=cause)
    return None


def _slow_for_our_sake(turn: Turn, finding: Finding) -> Finding | None:
    limit, first = turn.spec.first_within, turn.first_reply
    if finding.key != "first_within" or limit is None or first is None:
        return None
    origin, began = timing.origin(turn), timing.began(turn)
    if first - origin - timing.stalled_on_the_clock(turn.judging.ledger, origin, first) <= limit:
        return replace(finding, reason=Reason.FELL_BEHIND, fix=None)
    slow_send = began - origin > 0.25 and first - began <= limit
    fetched = any(_age_unknown(turn, revision) for revision in turn.revisions[:1])
    if slow_send or fetched or timing.gaps(turn, first):
        cause = "The delay may have been the network's."
        return replace(finding, reason=Reason.CONNECTION_LOST, cause=cause, fix=None)
    return None


def _stall_hid_latency(turn: Turn) -> Finding | None:
    """A stall is off the run's clock, but the bot may have been running meanwhile."""
    limit, first = turn.spec.first_within, turn.first_reply
    if limit is None or first is None:
        return None
    origin, by_ids = timing.origin(turn), timing.latency_by_ids(turn)
    lost = sum(timing.stalls_off_the_clock(turn.judging.ledger, origin, first))
    if not lost or first - origin + lost <= limit or (by_ids is not None and by_ids <= limit):
        return None
    return Finding(Reason.FELL_BEHIND, key="first_within", cause=_stood_still(lost))


def _stall_hid_a_lapse(turn: Turn) -> Finding | None:
    pause = typing_signs.longest_pause(turn)
    if pause is None or pause.at_most <= typing_signs.longest_allowed(turn):
        return None
    return Finding(Reason.FELL_BEHIND, key="typing", cause=_stood_still(pause.at_most - pause.at_least))


def _stalled_before_stopping(turn: Turn, finding: Finding) -> Finding | None:
    """A job's own timer runs on through a stall, so it may end before the step that stops it is heard."""
    judging, steps = turn.judging, turn.judging.conversation.steps
    for index, step in enumerate(steps[: turn.index + 1]):
        if judging.check.steps[index].overlap:
            stopped = steps[min(index + 1, len(steps) - 1)].ended_at or turn.upto
            longest = max(timing.stalls_off_the_clock(judging.ledger, step.at, stopped), default=0.0)
            if longest > _HELD_UP:
                return Finding(Reason.FELL_BEHIND, key="never", cause=_stood_still(longest))
    return None


def _typing_hidden(turn: Turn, finding: Finding) -> Finding | None:
    """History holds no signs of typing."""
    if turn.spec.expect.typing and timing.gaps(turn, turn.answered_at or turn.upto):
        return Finding(Reason.CONNECTION_LOST, cause="An outage hid the typing.")
    return _typing_never_pushed(turn)


def _typing_never_pushed(turn: Turn) -> Finding | None:
    """Telegram does not promise to push typing to an account that is not shown as online."""
    ledger = turn.judging.ledger
    on_telegram = (
        ledger.header.platform is Platform.TELEGRAM and ledger.header.environment is Environment.LIVE
    )
    if turn.spec.expect.typing is None or not on_telegram or ledger.first_typing_at <= turn.upto:
        return None
    cause = "No typing has been seen in this run, so it is not known that Telegram sends it to this account."
    fix = "Run it after a check in which the bot types, with the account open in an app; or in the sandbox."
    return Finding(Reason.CONNECTION_LOST, key="typing", cause=cause, fix=fix)


def _stalled_before_response(turn: Turn, finding: Finding) -> Finding | None:
    """A platform's limit for a response to a press or a command runs on through a stall."""
    step = turn.step
    if step.unanswered_at == inf or (finding.reason is not Reason.PRESS_UNANSWERED and turn.messages):
        return None
    ledger, since, until = turn.judging.ledger, step.at, step.unanswered_at
    lost = timing.stalled(ledger, since, until)
    watched = until - since - timing.stalled_on_the_clock(ledger, since, until)
    if lost > _HELD_UP and watched < _ENOUGH_TO_RESPOND:
        return Finding(Reason.FELL_BEHIND, cause=_stood_still(lost))
    return None


def name_a_stall(turn: Turn, finding: Finding) -> Finding:
    """With no gap in the connection, it was a stall that looked like one."""
    ledger = turn.judging.ledger
    lost = 0.0 if ledger.gaps else timing.stalled(ledger, turn.step.at, turn.step.ended_at or turn.upto)
    return (
        replace(finding, reason=Reason.FELL_BEHIND, cause=_stood_still(lost), fix=None) if lost else finding
    )


def _stood_still(seconds: float) -> str:
    return f"The harness was stalled for {show_duration(seconds)} of this step."


_OF_FAILURES: tuple[tuple[tuple[Reason, ...], Callable[[Turn, Finding], Finding | None]], ...] = (
    ((Reason.FORBIDDEN_TEXT,), _too_late_to_stop),
    ((Reason.FORBIDDEN_TEXT,), _stalled_before_stopping),
    ((Reason.TOO_SLOW,), _slow_for_our_sake),
    ((Reason.WRONG_TYPING,), _typing_hidden),
    ((Reason.PRESS_UNANSWERED, Reason.TOO_SLOW, Reason.NO_REPLY), _stalled_before_response),
)
"""Each row is the reasons that a doubt applies to, and the doubt."""


def _came_and_went(turn: Turn, now: float) -> bool:
    """In a lane that is polled, all that is known of a short-lived message may be its id, a poll later."""
    ledger, lane = turn.judging.ledger, turn.step.lane
    vanished, heard = ledger.vanished.get(lane.chat, []), ledger.others_in.get(lane, [])
    if not ledger.rules.polled or not vanished:
        return False
    following = heard[bisect_right(heard, now, key=lambda pair: pair[0]) :][:1]
    floor, ceiling = turn.judging.conversation.floors[lane.chat], following[0][1].id if following else inf
    meanwhile = vanished[
        bisect_right(vanished, (turn.start,)) : bisect_right(vanished, (now + _SLOWEST_POLL,))
    ]
    return any(floor < id < ceiling and not ledger.knows((lane.chat, id)) for _, id in meanwhile)


def _unseen(turn: Turn, now: float) -> Finding | None:
    """History holds only the last revision, so it cannot show what was there for a moment in a gap."""
    expect, thought = turn.spec.expect, bool(model_calls.thoughts(turn))
    lossy = any(not gap.lossless for gap in timing.gaps(turn, now))
    rewritten = any(r.recovered and r.message.edited for r in turn.revisions)
    if lossy and (expect.never or thought or expect.silence or expect.typing is not None or rewritten):
        cause = "The connection dropped, so text that was shown and then edited or deleted would be missed."
        return Finding(Reason.CONNECTION_LOST, cause=cause)
    # Not for the `never` of [defaults], or no bot that streams could pass in a lane that is polled.
    asked = thought or turn.spec.step.expect.never or "never" in turn.judging.check.table.model_fields_set
    polled_dm = turn.judging.ledger.rules.polled and turn.step.lane.place is Place.DM
    way_out = " This DM can only be polled: run the check in a channel or a thread." if polled_dm else ""
    fix = "" if polled_dm else None
    if (asked or expect.silence) and _came_and_went(turn, now):
        cause = f"A message came and went between two polls, so it could not be read.{way_out}"
        return Finding(Reason.CONNECTION_LOST, cause=cause, fix=fix)
    posts = (item.post for item in turn.items if not item.earlier and turn.spec.action is not Action.RECALL)
    if asked and any(post.first.message.edited and not post.overtaken for post in posts):
        cause = "A message had already been edited when it was first seen, so its first text was missed."
        key = "as_said" if thought else "never"
        return Finding(Reason.CONNECTION_LOST, key=key, cause=cause + way_out, fix=fix)
    return None
