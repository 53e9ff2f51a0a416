"""`expect.typing`. A sign of typing shows for a few seconds, and must be renewed to go on showing."""

import itertools
from dataclasses import dataclass
from math import inf

from harness.core.reasons import Reason
from harness.files.durations import show_duration
from harness.judge import timing
from harness.judge.turn import Turn
from harness.judge.verdict import Finding

_SLACK = 1.0
"""For a bot that renews it just as it runs out, and for the network."""


def watch_until(turn: Turn) -> float:
    """Whether an earlier sign is renewed is known only once it has run out."""
    signs = [at for at, _, _ in turn.judging.conversation.typing if at <= turn.start]
    if turn.spec.expect.typing is not False or not signs:
        return -inf
    return signs[-1] + turn.judging.ledger.rules.typing_lasts + _SLACK


def renewed(turn: Turn, now: float) -> Finding | None:
    if turn.spec.expect.typing is not False or not turn.typing:
        return None
    actual = f"it was renewed {show_duration(turn.typing[0][0] - turn.start)} into the step"
    return Finding(Reason.WRONG_TYPING, "no typing", actual, "typing")


@dataclass(frozen=True, slots=True)
class Pause:
    """A time with no sign of typing. The two bounds differ if the harness stalled during it."""

    at_least: float
    at_most: float


def longest_allowed(turn: Turn) -> float:
    return turn.judging.ledger.rules.typing_lasts + _SLACK


def longest_pause(turn: Turn) -> Pause | None:
    """Before the answer of a step that expects typing."""
    if not turn.spec.expect.typing or (answered := turn.answered_at) is None:
        return None
    signs = [at for at, _ in turn.typing if at <= answered]
    pauses = []
    for start, end in itertools.pairwise([timing.began(turn), *signs, answered]):
        stalls = timing.stalls_off_the_clock(turn.judging.ledger, start, end)
        # A bot that renews its sign would have done so between any two stalls.
        elapsed = end - start + sum(stalls)
        pauses.append(Pause(elapsed - max(stalls, default=0.0), elapsed))
    return Pause(max(pause.at_least for pause in pauses), max(pause.at_most for pause in pauses))


def lapsed(turn: Turn, now: float) -> Finding | None:
    if (pause := longest_pause(turn)) is None:
        return None
    if not any(at <= (turn.answered_at or inf) for at, _ in turn.typing):
        actual = "none"
    elif pause.at_least > longest_allowed(turn):
        lasts = show_duration(turn.judging.ledger.rules.typing_lasts)
        actual = f"none was sent for {show_duration(pause.at_least)}, and one shows for {lasts}"
    else:
        return None
    return Finding(Reason.WRONG_TYPING, "typing until the answer", actual, "typing")
