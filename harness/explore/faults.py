"""What counts as a fault, and what tells one fault from another. Silence is none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.core.actions import Trait
from harness.core.reasons import Reason
from harness.explore.inputs import WORD
from harness.explore.moves import Path
from harness.explore.origins import own_line
from harness.judge import errors, guards, troubles
from harness.judge.step import unasked_fault
from harness.judge.turn import Judging
from harness.judge.verdict import Finding

GUARD_OF = {
    Reason.BOT_RAISED: "exceptions",
    Reason.MESSAGE_REFUSED: "refusals",
    Reason.PRESS_UNANSWERED: "presses",
    Reason.SECRET_LEAK: "secrets",
    Reason.MASS_MENTION: "mass_mentions",
    Reason.RAW_ERROR: "raw_errors",
    Reason.RAW_MARKUP: "raw_markup",
    Reason.BROKEN_CODE_FENCE: "code_fences",
    Reason.DUPLICATE_REPLY: "duplicates",
    Reason.WRONG_PLACE: "wrong_place",
}
"""The guard that a written check turns off, so that it is about one fault alone."""


@dataclass(frozen=True, slots=True)
class Fault:
    reason: Reason
    key: str
    """The same wherever this fault shows."""
    summary: str = field(default="", compare=False)
    origin: str = field(default="", compare=False)
    """The bot's own file and line."""


def raised(trace: str, origin: str) -> Fault:
    """An error's message may quote the user, so only its type and its place tell it from another."""
    summary = errors.headline(trace)
    kind = found[0] if (found := re.search(r"[\w.$]*(?:Error|Exception)\b|^[\w.$]+", summary)) else ""
    frames = "\n".join(line for line in trace.splitlines() if line[:1].isspace())
    return Fault(Reason.BOT_RAISED, f"{kind} {origin or frames}", summary, origin)


def exited(code: int, cause: Fault | None, path: Path) -> Fault:
    if cause:
        return Fault(Reason.BOT_EXITED, cause.key, cause.summary, cause.origin)
    return Fault(Reason.BOT_EXITED, path.flow, f"It exited with code {code}.")


def unanswered(path: Path) -> Fault:
    if path.last.step.action.has(Trait.PRESS):
        return Fault(Reason.PRESS_UNANSWERED, path.flow, "The press is never acknowledged.")
    return Fault(Reason.NO_REPLY, path.flow, "The app says that the application did not respond.")


def in_the_chat(judging: Judging, path: Path, now: float) -> Iterator[tuple[int, Fault]]:
    """Each lost message and broken guard, with its step."""
    if lost := troubles.lost_message(judging, now):
        index, finding = lost
        key = f"{path.first(index + 1).flow} {errors.signature(finding.actual)}"
        yield index, Fault(finding.reason, key, finding.actual)
    if broken := guards.broken_guard(judging):
        yield broken[0], _of_guard(broken[1])
    for index in range(len(judging.specs)):
        found = unasked_fault(judging, index, now)
        if isinstance(found, Finding) and found.reason in GUARD_OF.keys() - {Reason.PRESS_UNANSWERED}:
            yield index, _of_guard(found)


def _of_guard(finding: Finding) -> Fault:
    if finding.reason is not Reason.RAW_ERROR:
        return Fault(finding.reason, "", finding.cause or finding.actual)
    lines = finding.actual.replace("```", "").strip().splitlines()
    origin, last = own_line(lines[::-1]), errors.headline("\n".join(lines))
    return Fault(finding.reason, origin or errors.signature(last)[:40], f"The chat shows: {last}", origin)


def is_by_design(fault: Fault, path: Path) -> bool:
    """Only a check can say where an answer belongs. An argument or an earlier move may ask for a repeat."""
    if fault.reason is Reason.DUPLICATE_REPLY:
        return len(path) > 1 or path.last.step.argument not in (path.last.command, WORD)
    return fault.reason is Reason.WRONG_PLACE
