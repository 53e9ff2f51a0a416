"""`expect.silence`. It shows that a prompt was ignored only if it outlasts the bot's own time to answer."""

from harness.core.actions import PASSIVE
from harness.core.reasons import Reason
from harness.files.durations import show_duration
from harness.judge import timing
from harness.judge.turn import Turn
from harness.judge.verdict import Finding
from harness.matrix.model import Step


def _ignores_prompt(step: Step) -> bool:
    return step.expect.silence is not None and step.action not in PASSIVE


def _time_to_answer(turn: Turn) -> float:
    asked = turn.spec.wants_answer and turn.spec.action not in PASSIVE and turn.step.prompt is not None
    return turn.answered_at - timing.began(turn) if asked and turn.answered_at is not None else 0.0


def window(turn: Turn) -> float:
    """The written one, stretched to twice what the step before took to be answered."""
    steps, index = turn.judging.check.steps, turn.index
    # A wait after it may be there for what the bot was told to say later.
    if (
        not index
        or not _ignores_prompt(steps[index])
        or any(s.action in PASSIVE for s in steps[index + 1 :][:1])
    ):
        return turn.spec.window
    before = _time_to_answer(turn.judging.turn(index - 1, turn.start))
    return max(turn.spec.window, min(2 * before, turn.spec.window + turn.spec.timeout / 2))


def too_short(turn: Turn) -> Finding | None:
    """For the step after a silence, once it is answered."""
    judging = turn.judging
    if not turn.index or not _ignores_prompt(judging.check.steps[turn.index - 1]):
        return None
    watched = turn.step.at - timing.began(judging.turn(turn.index - 1, turn.start))
    if (took := _time_to_answer(turn)) <= watched:
        return None
    expected = f"a silence longer than the {show_duration(took)} that the next answer took"
    cause = "The bot may have been about to answer the first prompt too."
    return Finding(Reason.SILENCE_TOO_SHORT, expected, show_duration(watched), "silence", cause)
