"""The verdict on one cell, from all its results.

1. The newest result must have passed, whatever it is for.
2. A pass supersedes only what it speaks for. So the newest result of each matrix and each target must have
   passed as well, and a pass for another commit or text does not cover a failure for this one. Such an
   outranked result stops counting once it is stale, as any evidence does.
3. A fresh pass must be for this commit, this target and today's text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from harness.chat.reasons import Status
from harness.doctor.evidence import Context, Origin, Result, same_commit
from harness.doctor.gates import MADE_IN_CODE
from harness.files.durations import show_duration

RANK = attrgetter("rank")


class GateStatus(StrEnum):
    FAIL = "fail"
    WARN = "warn"
    PASS = "pass"
    SKIP = "skip"


@dataclass(frozen=True, slots=True)
class Finding:
    status: GateStatus
    text: str = ""
    result: Result | None = None
    command: str = ""
    """Empty: run `result`'s cell again."""
    current: bool = False
    """A fresh result that did not pass, which a pass of another check cannot make up for."""


class Doubt(NamedTuple):
    text: str
    certain: bool = True
    """False when it may be for this build after all. Then it counts against a gate, though never for it."""
    command: str = ""


def judge_cell(results: Sequence[Result], max_age: float, context: Context) -> Finding:
    newest = max(results, key=RANK)
    if newest.status is not Status.PASSED:
        return _not_passed(newest, max_age, context)

    streams: dict[object, Result] = {}
    bound: Result | None = None
    older = sorted(results, key=RANK)
    adverse = sum(result.status is not Status.PASSED for result in older)
    while older and (adverse or not bound) and is_fresh(older[-1].origin.at, max_age, context):
        result = older.pop()
        adverse -= result.status is not Status.PASSED
        doubt = doubt_about(result, context)
        if doubt is None:
            bound = bound or result
        if doubt is None or not (doubt.certain or result.status is Status.PASSED):
            target = None if result.origin.platform in context.targets else result.origin.target
            streams.setdefault((result.subject, target), result)

    against = [result for result in streams.values() if result.status is not Status.PASSED]
    if against:
        worst = max(against, key=lambda result: (result.status is Status.FAILED, result.rank))
        return _not_passed(worst, max_age, context, _unlike(worst, newest, context))
    if bound:
        return Finding(GateStatus.PASS, result=bound)
    doubt = doubt_about(newest, context) or Doubt(
        f"{ago(newest.origin.at, context)}, which is stale: max_age is {show_duration(max_age)}"
    )
    return Finding(GateStatus.WARN, f"{newest.subject.name} passed {doubt.text}", newest, doubt.command)


def is_fresh(at: datetime, max_age: float, context: Context) -> bool:
    return max(0, (context.now - at).total_seconds()) < max_age


def ago(at: datetime, context: Context) -> str:
    seconds = (context.now - at).total_seconds()
    return "just now" if seconds < 1 else f"{show_duration(round(seconds))} ago"


def doubt_about(result: Result, context: Context) -> Doubt | None:
    """Why a result is not known to be for this commit, this target and today's text."""
    # A record checked with no connection has no target.
    target = None if result.subject.unsigned else doubt_about_target(result.origin, context)
    doubts = [d for d in (_commit(result.origin, context), target, _text(result, context)) if d]
    return max(doubts, key=attrgetter("certain"), default=None)


def doubt_about_target(origin: Origin, context: Context) -> Doubt | None:
    hashes = context.targets.get(origin.platform)
    if hashes is None or origin.target is None:
        return None
    key, target = origin.target
    if target is None:
        return Doubt("for no recorded target", certain=False)
    if key not in hashes:
        return Doubt(
            "for a target that cannot be compared with the configured one: "
            "its hash key is not here, and `target_pins` has no pin for it",
            certain=False,
            command="harness proofs key  # where the proof was made; add what it prints to harness.toml",
        )
    return None if hashes[key] == target else Doubt("for another target")


def is_retired(result: Result, context: Context) -> bool:
    """Its matrix no longer has the cell."""
    text = context.text(result.subject.matrix)
    return bool(text and text.whole and result.subject.name not in text.digests and _text(result, context))


def _commit(origin: Origin, context: Context) -> Doubt | None:
    if context.commit is None:
        return None
    if origin.commit is None:
        return Doubt(f"for no recorded commit, not for {context.commit[:12]}", certain=False)
    if not same_commit(origin.commit, context.commit):
        # An abbreviation that is too short to vouch for a commit may still mean it.
        if origin.commit.startswith(context.commit) or context.commit.startswith(origin.commit):
            short = min(origin.commit, context.commit, key=len)
            return Doubt(f"but {short} is too short to name a commit: give seven digits", certain=False)
        return Doubt(f"for another commit, {origin.commit[:12]}")
    return Doubt("with uncommitted changes on top of the commit", certain=False) if origin.dirty else None


def _text(result: Result, context: Context) -> Doubt | None:
    text = context.text(result.subject.matrix)
    if text is None or result.digest == text.digests.get(result.subject.name):
        return None
    check = "/" + result.subject.name.rpartition("/")[2]
    today = {digest for name, digest in text.digests.items() if name.endswith(check)}
    if result.digest in today or (not text.whole and (not today or result.subject.name == MADE_IN_CODE)):
        return None
    if not today:
        return Doubt(f"but matrix {result.subject.matrix} no longer has that check")
    return Doubt(f"for another text of the check: it has changed in matrix {result.subject.matrix}")


def _unlike(result: Result, newest: Result, context: Context) -> str:
    if newest.subject.matrix != result.subject.matrix:
        other = f"in another matrix, {newest.subject.matrix}"
    elif newest.subject.unsigned != result.subject.unsigned:
        other = "unsigned" if newest.subject.unsigned else "of another kind"
    else:
        other = (doubt_about(newest, context) or Doubt("for another target")).text
    return f"; the newer pass is {other}"


def _not_passed(result: Result, max_age: float, context: Context, more: str = "") -> Finding:
    failed = result.status is Status.FAILED
    outcome = "failed" if failed else f"was {result.status}"
    text = f"{result.subject.name} {outcome} {ago(result.origin.at, context)}"
    if result.reason:
        text += f" ({result.reason})"
    if (doubt := doubt_about(result, context)) and doubt.certain:
        text += f", {doubt.text}"
    return Finding(
        GateStatus.FAIL if failed else GateStatus.WARN,
        text + more,
        result,
        current=is_fresh(result.origin.at, max_age, context),
    )
