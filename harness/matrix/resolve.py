"""A step with its variables filled in and its times worked out: what is done, and what is judged."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.chat.acts import Action
from harness.files.durations import parse_duration
from harness.matrix.checks import Check, expected_keys, wants_answer
from harness.matrix.model import Expect, ExpectedFile, Step
from harness.matrix.templates import fill, fill_glob, fill_pattern

DEFAULT_TIMEOUT = 60.0
DEFAULT_SETTLE = 1.0
LEVEL_BUDGETS = {1: 120.0, 2: 180.0, 3: 300.0, 4: 600.0}

_PLAIN = ("equals", "contains", "never", "once", "button", "reaction")
_VAGUE = frozenset({"reply", "never", "messages", "replies_to_prompt", "first_within", "silence"})


class Unresolved(ValueError):
    """A variable is missing, or its value makes no sense where it stands."""


@dataclass(frozen=True, slots=True)
class Overrides:
    timeout: float | None = None
    settle: float | None = None


@dataclass(frozen=True, slots=True)
class Resolved:
    step: Step
    action: Action
    argument: str
    expect: Expect
    wants_answer: bool
    specific: bool
    """It says what the answer is, not only that there is one."""
    timeout: float
    settle: float
    window: float
    """How long the step lasts at least: its `wait` and its `silence`."""
    first_within: float | None


def _words(text: str, variables: Mapping[str, str]) -> str:
    if not (filled := fill(text, variables)).strip():
        raise Unresolved(f"`{text}` is empty once its variables are filled in")
    return filled


def _file(wanted: ExpectedFile, variables: Mapping[str, str]) -> ExpectedFile:
    return wanted.model_copy(
        update={
            "name": wanted.name and fill_glob(wanted.name, variables),
            "type": wanted.type and _words(wanted.type, variables).lower(),
            "sha256": wanted.sha256 and _words(wanted.sha256, variables).lower(),
            "contains": tuple(_words(text, variables) for text in wanted.contains),
        }
    )


def _expect(check: Check, expect: Expect, variables: Mapping[str, str]) -> Expect:
    written = {key: getattr(expect, key) for key in _PLAIN} | {"never": expect.never + check.table.never}
    update: dict[str, object] = {
        key: tuple(_words(text, variables) for text in texts) for key, texts in written.items() if texts
    }
    update["matches"] = tuple(fill_pattern(pattern, variables) for pattern in expect.matches)
    update["attachment"] = tuple(_file(wanted, variables) for wanted in expect.attachment)
    if expect.sequence:
        each = fill(expect.sequence.each, {**variables, "n": "{n}"})
        update["sequence"] = expect.sequence.model_copy(update={"each": each})
    return expect.model_copy(update=update)


def resolve(check: Check, index: int, variables: Mapping[str, str], overrides: Overrides) -> Resolved:
    step = check.steps[index]

    def seconds(*choices: str | float | None) -> float | None:
        chosen = next((choice for choice in choices if choice is not None), None)
        return parse_duration(fill(chosen, variables)) if isinstance(chosen, str) else chosen

    try:
        action = step.action
        return Resolved(
            step=step,
            action=action,
            argument=_words(step.argument, variables),
            expect=_expect(check, step.expect, variables),
            wants_answer=wants_answer(step),
            specific=bool(expected_keys(step.expect) - _VAGUE),
            timeout=seconds(overrides.timeout, step.timeout, check.table.timeout, DEFAULT_TIMEOUT) or 0.0,
            settle=seconds(overrides.settle, step.settle, check.table.settle, DEFAULT_SETTLE) or 0.0,
            window=max(seconds(step.wait) or 0.0, seconds(step.expect.silence) or 0.0),
            first_within=seconds(step.expect.first_within),
        )
    except KeyError as missing:
        raise Unresolved(f"nothing has set the variable `{missing.args[0]}`") from None
    except ValueError as error:
        raise Unresolved(str(error)) from None
