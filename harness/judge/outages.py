"""What a gap in the connection, or a slow one, leaves unknown. Such a step is blocked, never passed."""

from bisect import bisect_right
from math import inf

from harness.chat.actions import Action
from harness.chat.reasons import Reason
from harness.chat.values import Place
from harness.judge import guards, model_calls, timing
from harness.judge.ledger import Ledger
from harness.judge.records import Revision
from harness.judge.turn import Turn
from harness.judge.verdict import Finding, Pending

_RECONNECT_GRACE = 15.0
_SLOWEST_POLL = 3.0
_HELD_UP = 1.0
QUICK_READ = 0.5
"""History that is read this soon after the deadline shows what was there at the deadline."""
HID_THE_TIME = Finding(Reason.CONNECTION_LOST, cause="An outage hid whether the answer came in time.")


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


def age_unknown(turn: Turn, revision: Revision) -> bool:
    """It came from history, or during a reading of it, which also frees what a stalled poll held."""
    reads = turn.judging.ledger.reads.get(turn.step.lane, ())
    return revision.recovered or any(read.began <= revision.at <= at for at, read in reads)


def stalled(ledger: Ledger, start: float, end: float) -> float:
    """For how long the harness itself fell behind between these times."""
    return sum(max(min(to, end) - max(since, start), 0.0) for since, to in ledger.stalls)


def too_late_to_stop(turn: Turn) -> Finding | None:
    """A step was to stop a job, but was held up until the job had shown what it must never show."""
    judging, step = turn.judging, turn.step
    if not turn.index or not judging.check.steps[turn.index - 1].overlap:
        return None
    arrived = timing.began(turn)
    if arrived - step.at > _HELD_UP and guards.forbidden(
        judging.turn(turn.index, arrived).with_notices, arrived
    ):
        cause = f"This step was held up for {arrived - step.at:.0f} s, and the bot's work ended meanwhile."
        return Finding(Reason.CONNECTION_LOST, key="never", cause=cause)
    return None


def latency_by_ids(turn: Turn) -> float | None:
    """An id may hold the server's own time, which no delay on the way to us can change."""
    prompt, first = turn.step.prompt, next(iter(turn.revisions), None)
    milliseconds = turn.judging.ledger.rules.id_milliseconds
    if not milliseconds or not prompt or not milliseconds(prompt):
        return None
    if first is None or first.message.edited or first.message.loading or first.message.id < prompt:
        return None
    return (milliseconds(first.message.id) - milliseconds(prompt)) / 1000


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


def unseen(turn: Turn, now: float) -> Finding | None:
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
    if (asked or expect.silence) and _came_and_went(turn, now):
        cause = f"A message came and went between two polls, so it could not be read.{way_out}"
        return Finding(Reason.CONNECTION_LOST, cause=cause)
    posts = (item.post for item in turn.items if not item.earlier and turn.spec.action is not Action.RECALL)
    if asked and any(post.first.message.edited and not post.overtaken for post in posts):
        cause = "A message had already been edited when it was first seen, so what it first held was missed."
        return Finding(Reason.CONNECTION_LOST, key="as_said" if thought else "never", cause=cause + way_out)
    return None
