"""`expect.typing`. A sign of typing shows for a few seconds, and must be renewed to go on showing."""

import itertools
from math import inf

from harness.chat.reasons import Reason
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


def lapsed(turn: Turn, now: float) -> Finding | None:
    if not turn.spec.expect.typing or (answered := turn.answered_at) is None:
        return None
    began, lasts = timing.began(turn), turn.judging.ledger.rules.typing_lasts
    signs = [at for at, _ in turn.typing if at <= answered]
    start, end = max(itertools.pairwise([began, *signs, answered]), key=lambda pair: pair[1] - pair[0])
    if signs and end - start <= lasts + _SLACK:
        return None
    pause = f"none was sent for {show_duration(end - start)}, and one shows for {show_duration(lasts)}"
    return Finding(Reason.WRONG_TYPING, "typing until the answer", pause if signs else "none", "typing")
