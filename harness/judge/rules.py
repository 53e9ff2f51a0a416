"""What the bot did wrong in one turn, by what was seen. Whether that can be trusted is for `doubts`."""

from collections.abc import Callable

from harness.core.reasons import Reason
from harness.files.durations import show_duration
from harness.judge import duplicates, guards, model_calls, previews, raw, timing, typing_signs
from harness.judge.expectations import said
from harness.judge.turn import Turn
from harness.judge.verdict import Finding

MOST_EVENTS = 10_000

Rule = Callable[[Turn, float], Finding | None]
Rules = tuple[tuple[str, Rule], ...]
"""Each row is a rule, after the guard that turns it off, if one does. The first that is broken counts."""


def _with_notices(rule: Rule) -> Rule:
    return lambda turn, now: rule(turn.with_notices, now)


def _repeats_earlier(turn: Turn, now: float) -> Finding | None:
    return duplicates.of_earlier(turn.judging.turn(turn.index, turn.upto))


def _doubled(turn: Turn, now: float) -> Finding | None:
    return previews.abandoned(turn) or duplicates.within(turn)


_REPEAT: Rules = (("duplicates", _repeats_earlier),)
_AT_ONCE: Rules = (
    ("", _with_notices(guards.forbidden)),
    ("", _with_notices(model_calls.overstepped)),
    ("raw_errors", _with_notices(raw.raw_errors)),
    ("", _with_notices(guards.broken_silence)),
    ("", typing_signs.renewed),
    ("presses", guards.unanswered_press),
)
_AT_THE_END: Rules = (("", duplicates.more_than_once), *_REPEAT)
_ONCE_QUIET: Rules = (
    ("duplicates", _doubled),
    ("code_fences", _with_notices(guards.broken_fence)),
    ("raw_markup", _with_notices(raw.raw_markup)),
    ("", typing_signs.lapsed),
)
"""A bot that is still at work may be about to fix these, by an edit or a deletion."""


def _first_broken(rules: Rules, turn: Turn, now: float) -> Finding | None:
    for guard, rule in rules:
        if guard and not getattr(turn.judging.check.table.guards, guard):
            continue
        if finding := rule(turn, now):
            return finding
    return None


def violation(turn: Turn, now: float) -> Finding | None:
    """A fault that nothing can undo."""
    if len(turn.revisions) + len(turn.typing) > MOST_EVENTS:
        return Finding(Reason.LIMIT_EXCEEDED, cause=f"The turn has over the limit of {MOST_EVENTS:,} events.")
    finding = _first_broken(_AT_ONCE, turn, now)
    if finding and finding.reason is Reason.UNEXPECTED_REPLY:
        return _first_broken(_REPEAT, turn, now) or finding
    return finding


def settled_fault(turn: Turn, now: float) -> Finding | None:
    """A fault in what the bot has left in the chat."""
    return _first_broken(_AT_THE_END if turn.spec.step.overlap else _AT_THE_END + _ONCE_QUIET, turn, now)


def unfinished(turn: Turn) -> Finding | None:
    if turn.spec.step.overlap:
        return None
    if model_calls.still_open(turn):
        return Finding(
            Reason.UNSETTLED, "a finished answer", "a call of the model that had not ended", fix=""
        )
    for item in turn.items:
        if item.alive and item.message.loading:
            actual, fix = (
                "a deferred reply that was never filled in",
                "Edit the deferred reply, or follow it up.",
            )
            return Finding(Reason.UNSETTLED, "a finished answer", actual, fix=fix, message=item.message)
    if turn.messages and previews.CURSOR.search(turn.messages[-1].text):
        actual, fix = (
            f"a preview with its cursor: {said(turn)}",
            "End the stream with an edit that has no cursor.",
        )
        return Finding(Reason.UNSETTLED, "a finished answer", actual, fix=fix, message=turn.messages[-1])
    return None


def still_changing(turn: Turn) -> Finding:
    quiet = show_duration(timing.quiet_needed(turn))
    expected = f"{quiet} of quiet within {show_duration(turn.spec.timeout)}"
    actual = f"{len(turn.revisions)} changes and {len(turn.typing)} signs of typing: {said(turn)}"
    fix = "Look for an edit or typing loop that does not stop. For a slow answer, raise `timeout`."
    return Finding(Reason.UNSETTLED, expected, actual, fix=fix)


def too_slow(turn: Turn) -> Finding | None:
    """`first_within`. Whether a silent bot is slow or dead is known only when it answers or times out."""
    limit, first = turn.spec.first_within, turn.first_reply
    if limit is None or first is None:
        return None
    latency, by_ids = first - timing.origin(turn), timing.latency_by_ids(turn)
    if latency <= limit or (by_ids is not None and by_ids <= limit):
        return None
    expected, fix = f"an answer within {show_duration(limit)}", "Speed the bot up, or raise `first_within`."
    return Finding(Reason.TOO_SLOW, expected, show_duration(latency), "first_within", fix=fix)
