"""The verdict on one cell, from all its results.

1. Only fresh results count, and only those that may be about the build, target and text that are judged.
2. One of them must be a pass that is certainly about those, and good enough for the gate.
3. Every result that did not pass needs a later such pass. For a failure, it must be under the same settings.
4. A failure and then a pass, with nothing changed, is flaky.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import takewhile

from harness.core.reasons import Status
from harness.core.values import Environment
from harness.doctor import actions
from harness.doctor.evidence import SCRIPTED, TEST_SERVER, Context, Result
from harness.doctor.gates import Gate
from harness.doctor.proof_settings import Doubt, doubt_about, is_retired, may_count
from harness.files.durations import show_duration


class GateStatus(StrEnum):
    FAIL = "fail"
    WARN = "warn"
    PASS = "pass"
    SKIP = "skip"


@dataclass(frozen=True, slots=True)
class Ruling:
    status: GateStatus
    text: str = ""
    """The reason; for a pass, a warning to show, if any."""
    result: Result | None = None
    command: str = ""
    """Empty: run `result`'s cell again."""
    current: bool = False
    """A fresh result that did not pass, which a pass of another check cannot make up for."""


def worst_first(rulings: Iterable[Ruling]) -> list[Ruling]:
    return sorted(rulings, key=lambda ruling: list(GateStatus).index(ruling.status))


def counting(results: Sequence[Result], gate: Gate, context: Context) -> list[Result]:
    """Of results that are newest first, those that can affect the gate."""
    fresh = takewhile(lambda result: is_fresh(result.origin.at, gate.max_age, context), results)
    return [result for result in fresh if may_count(result, context)]


def judge_cell(results: Sequence[Result], gate: Gate, context: Context) -> Ruling:
    """`results` is newest first."""
    ours = counting(results, gate, context)
    if not ours:
        return _does_not_count(results[0], gate, context)

    passes: list[Result] = []
    standing, flaky = [], []
    for result in ours:
        if result.status is not Status.PASSED or _too_few(result, gate):
            later = [each for each in passes if _supersedes(each, result, context)]
            if not later:
                standing.append(result)
            elif result.shows_fault and any(_is_unchanged(result, each) for each in later):
                flaky.append(result)
        elif _doubt(result, gate, context) is None:
            passes.append(result)

    if standing:
        worst = max(standing, key=lambda result: (result.status is Status.FAILED, result.rank))
        return _not_passed(worst, ours[0], gate, context)
    if not passes:
        return _does_not_count(ours[0], gate, context)
    if not flaky:
        return Ruling(GateStatus.PASS, result=passes[0])
    text = f"{flaky[0].cell.name} is flaky: it failed, and then passed with the same code and settings"
    if gate.allow_flaky:
        return Ruling(GateStatus.PASS, text, passes[0])
    text += f". If the bot was not at fault: `{actions.dismiss(flaky[0], context)}`"
    return Ruling(GateStatus.WARN, text, passes[0], actions.after_a_fix(flaky[0], context), current=True)


def is_fresh(at: datetime, max_age: float, context: Context) -> bool:
    return max(0, (context.now - at).total_seconds()) < max_age


def ago(at: datetime, context: Context) -> str:
    seconds = (context.now - at).total_seconds()
    return "just now" if seconds < 1 else f"{show_duration(round(seconds))} ago"


def _supersedes(later: Result, result: Result, context: Context) -> bool:
    """Whether a later pass makes up for a result that did not pass."""
    if later.cell != result.cell:
        return False
    # A configured target was compared with both already, perhaps under two hash keys.
    if result.origin.platform not in context.targets and later.origin.target != result.origin.target:
        return False
    return not _other_settings(result, later)


def _other_settings(result: Result, later: Result) -> list[str]:
    """Only a failure is tied to its settings: any other result shows no fault."""
    if result.status is Status.FAILED and result.digest == later.digest:
        return result.settings.unlike(later.settings)
    return []


def _is_unchanged(result: Result, later: Result) -> bool:
    return result.digest == later.digest and result.origin.build.is_same(later.origin.build)


def _doubt(result: Result, gate: Gate, context: Context) -> Doubt | None:
    """Why a pass cannot open this gate."""
    scripted = SCRIPTED in result.settings.values
    if scripted and context.environment is Environment.LIVE and not gate.allow_scripted_model:
        return Doubt("with a scripted model, and the gate does not set `allow_scripted_model`")
    if TEST_SERVER in result.settings.values and not gate.allow_test_server:
        return Doubt("on Telegram's test server, and the gate does not set `allow_test_server`")
    return doubt_about(result, context) or _too_few(result, gate)


def _too_few(result: Result, gate: Gate) -> Doubt | None:
    passed, failed = result.tries
    if not failed:
        return None
    share = f"in only {passed} of {passed + failed} tries"
    if gate.min_pass_rate is not None:
        low = passed / (passed + failed) < gate.min_pass_rate
        return Doubt(f"{share}: min_pass_rate is {gate.min_pass_rate:g}") if low else None
    from harness.judge.repeats import Sprt

    if Sprt().decide(passed, failed) is not Status.PASSED:
        return Doubt(f"{share}: too few for the default --sprt, and the gate sets no `min_pass_rate`")
    return None


def _what_happened(result: Result, context: Context) -> str:
    outcome = result.status if result.status in (Status.FAILED, Status.PASSED) else f"was {result.status}"
    reason = f" ({result.reason})" if result.reason else ""
    return f"{result.cell.name} {outcome} {ago(result.origin.at, context)}{reason}"


def _does_not_count(result: Result, gate: Gate, context: Context) -> Ruling:
    doubt = _doubt(result, gate, context) or Doubt(f"and is stale: max_age is {show_duration(gate.max_age)}")
    return Ruling(GateStatus.WARN, f"{_what_happened(result, context)} {doubt.text}", result, doubt.command)


def _not_passed(result: Result, newest: Result, gate: Gate, context: Context) -> Ruling:
    text, command = _what_happened(result, context), ""
    if result.status is Status.PASSED and (few := _too_few(result, gate)):
        text += f" {few.text}"
    if is_retired(result, context):
        # It cannot be run again.
        text += f", and matrix {result.cell.matrix} no longer has that check"
        command = f"{actions.dismiss(result, context)}  # if the check was wrong"
    elif newest is result and (doubt := doubt_about(result, context)):
        text += f", {doubt.text}"
    elif newest is not result and newest.status is Status.PASSED:
        text += _why_not_superseded(result, newest, gate, context)
    status = GateStatus.FAIL if result.status is Status.FAILED else GateStatus.WARN
    return Ruling(status, text, result, command, current=True)


def _why_not_superseded(result: Result, newest: Result, gate: Gate, context: Context) -> str:
    if newest.cell.matrix != result.cell.matrix:
        return f"; the newer pass is in another matrix, {newest.cell.matrix}"
    if newest.cell.unsigned != result.cell.unsigned:
        return f"; the newer pass is {'unsigned' if newest.cell.unsigned else 'of another kind'}"
    if doubt := _doubt(newest, gate, context):
        return f"; it passed later, {doubt.text}"
    if names := _other_settings(result, newest):
        return (
            f"; the newer pass is under other settings ({', '.join(names)}). "
            f"If the failed run's settings were wrong: `{actions.dismiss(result, context)}`"
        )
    return "; the newer pass is for another target"
