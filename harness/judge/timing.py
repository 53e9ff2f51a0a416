"""A turn's clock: when it starts, when it is due, and how long a quiet must last."""

import itertools
from bisect import bisect_left
from math import inf

from harness.core.actions import Action
from harness.judge.ledger import Ledger
from harness.judge.records import Gap, Revision, StepRecord
from harness.judge.turn import Judging, Turn
from harness.matrix.resolve import LEVEL_BUDGETS

_LONGEST_STRETCH = 10.0
_RECENT_EDITS = 50
_WAKING = 0.7
_QUICK_READ = 0.5
"""History that is read this soon after the deadline shows what was there at the deadline."""


def _waits(judging: Judging, step: StepRecord, end: float) -> list[tuple[float, float]]:
    found = []
    for lane in (step.lane, None):
        waits = judging.ledger.throttles.get(lane, [])
        found += waits[bisect_left(waits, (step.at,)) : bisect_left(waits, (end,))]
    return sorted(found)


def stalled(ledger: Ledger, start: float, end: float) -> float:
    """For how long the harness did not run between these times."""
    return stalled_on_the_clock(ledger, start, end) + sum(stalls_off_the_clock(ledger, start, end))


def stalled_on_the_clock(ledger: Ledger, start: float, end: float) -> float:
    """In a transcript whose clock ran on through stalls."""
    spans = ((at - stall.seconds, at) for at, stall in ledger.stalls if not stall.uncounted)
    return sum(max(min(to, end) - max(since, start), 0.0) for since, to in spans)


def stalls_off_the_clock(ledger: Ledger, start: float, end: float) -> list[float]:
    return [stall.seconds for at, stall in ledger.stalls if stall.uncounted and start <= at <= end]


def throttled(judging: Judging, step: StepRecord) -> float:
    """How long the step's action was held up by rate limits and pacing."""
    total, covered, acted = 0.0, step.at, step.acted_at or judging.conversation.last_busy
    for start, end in _waits(judging, step, acted):
        total += max(min(end, acted) - max(start, covered), 0.0)
        covered = max(covered, end)
    return total


def origin(turn: Turn) -> float:
    """The earliest that the bot could have seen the action. Latency is measured from here."""
    step = turn.step
    if step.began.by_person or step.began.action is Action.HOOK:
        return began(turn)
    acted = step.acted_at or step.at
    # A wait that ended after the prompt or its answer was seen held up a retry, not the prompt.
    sent = min(began(turn), turn.first_reply or inf)
    return max([step.at, *(end for _, end in _waits(turn.judging, step, acted) if end <= sent)])


def began(turn: Turn) -> float:
    """When the action had surely happened: its result came, or its effect was seen if that was sooner."""
    step = turn.step
    if step.acted_at is None:
        return turn.revisions[0].at if turn.revisions else step.at
    heard = turn.judging.ledger.heard_at.get((step.lane.chat, step.prompt or 0), inf)
    return heard if step.at <= heard < step.acted_at else step.acted_at


def budget_end(turn: Turn) -> float:
    """When the check's level runs out. Hooks, people, waits and rate limits do not spend it."""
    spent, longest = turn.judging.spent(turn.index)
    # A timeout that the user raised above the level is meant.
    budget = max(LEVEL_BUDGETS[turn.judging.check.table.level], longest, turn.spec.timeout)
    return began(turn) + turn.spec.window + budget - spent


def deadline(turn: Turn) -> float:
    return min(began(turn) + turn.spec.window + turn.spec.timeout, budget_end(turn))


def _goes_on(before: str, after: str) -> bool:
    """One edit is a stream if it adds to the text or changes its end; an answer for a status line is not."""
    start = before[: (len(before) + 1) // 2].strip()
    return bool(start) and after.startswith(start)


def quiet_needed(turn: Turn) -> float:
    """`settle`, stretched to twice the longest pause of a bot that streams."""
    settle, longest = turn.spec.settle, 0.0
    streams = [[(r.at, r.message.text) for r in item.revisions if not r.recovered] for item in turn.items]
    for stream in (*streams, [(at, draft) for at, draft in turn.typing if draft]):
        if len(stream) > 2 or (len(stream) == 2 and _goes_on(stream[0][1], stream[1][1])):
            pauses = (b[0] - a[0] for a, b in itertools.pairwise(stream[-_RECENT_EDITS:]))
            longest = max(longest, *pauses)
    return max(settle, min(2 * longest, _LONGEST_STRETCH), _held_back(turn))


def _held_back(turn: Turn) -> float:
    """For how long a bot that has used up its edits cannot make the next."""
    ledger = turn.judging.ledger
    if not ledger.header.paced or not ledger.rules.edit_limit:
        return 0.0
    count, seconds = ledger.rules.edit_limit
    edits = [r.at for r in turn.revisions[-count:] if r.message.edited]
    return seconds + _WAKING - (edits[-1] - edits[0]) if len(edits) == count else 0.0


def gaps(turn: Turn, end: float) -> list[Gap]:
    """In the order in which they closed."""
    ledger, chats = turn.judging.ledger, turn.judging.conversation.floors
    known = itertools.chain(ledger.gaps, *(ledger.chat_gaps.get(chat, ()) for chat in chats))
    during = (gap for gap in known if gap.opened <= end and gap.closed >= turn.start)
    return sorted(during, key=lambda gap: gap.closed)


def last_read(turn: Turn, upto: float) -> float:
    """When the latest finished reading of the lane's history began."""
    reads = reversed(turn.judging.ledger.reads.get(turn.step.lane, ()))
    floor = turn.judging.conversation.floors[turn.step.lane.chat]
    return next((read.began for at, read in reads if at <= upto and read.after <= floor), -inf)


def latency_by_ids(turn: Turn) -> float | None:
    """An id may hold the server's own time, which no delay on the way to us can change."""
    prompt, first = turn.step.prompt, next(iter(turn.revisions), None)
    milliseconds = turn.judging.ledger.rules.id_milliseconds
    if not milliseconds or not prompt or not milliseconds(prompt):
        return None
    if first is None or first.message.edited or first.message.loading or first.message.id < prompt:
        return None
    return (milliseconds(first.message.id) - milliseconds(prompt)) / 1000


def after_deadline(turn: Turn) -> list[Revision]:
    due = deadline(turn)
    return [each for each in turn.revisions if each.at > due + (_QUICK_READ if each.recovered else 0)]
