"""A step with its variables filled in and its times worked out: what is done, and what is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from harness.core.actions import Action
from harness.core.http import HttpAnswer
from harness.core.model import ScriptLine
from harness.files.durations import parse_duration
from harness.matrix.checks import Check, wants_answer
from harness.matrix.model import Expect, Step
from harness.matrix.templates import fill, fill_glob, fill_pattern

DEFAULT_TIMEOUT = 60.0
DEFAULT_SETTLE = 1.0
LEVEL_BUDGETS = {1: 120.0, 2: 180.0, 3: 300.0, 4: 600.0}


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
    values: Mapping[str, str]
    quotes: str
    """The text of the message that the prompt replies to."""
    expect: Expect
    wants_answer: bool
    specific: bool
    """It says what the answer is, not only that there is one."""
    timeout: float
    settle: float
    window: float
    """How long the step lasts at least: its `wait` and its `silence`."""
    first_within: float | None
    script: tuple[ScriptLine, ...]
    http: tuple[HttpAnswer, ...] = ()
    in_menu: int | str | None = None


def _words(text: str, variables: Mapping[str, str]) -> str:
    if not (filled := fill(text, variables)).strip():
        raise Unresolved(f"`{text}` is empty once its variables are filled in")
    return filled


def filled(value: Any, variables: Mapping[str, str], key: str = "") -> Any:
    """Every text in a value of the matrix, each as its key is read."""
    if isinstance(value, BaseModel):
        given = ((key, inner) for key, inner in value if inner)
        return value.model_copy(update={key: filled(inner, variables, key) for key, inner in given})
    if isinstance(value, tuple):
        return tuple(filled(inner, variables, key) for inner in value)
    if type(value) is not str:
        return value
    match key:
        case "matches":
            return fill_pattern(value, variables)
        case "name":
            return fill_glob(value, variables)
        case "each":
            return fill(value, {**variables, "n": "{n}"})
        case "type" | "sha256":
            return _words(value, variables).lower()
    return _words(value, variables)


def resolve(check: Check, index: int, variables: Mapping[str, str], overrides: Overrides) -> Resolved:
    step = check.steps[index]

    def seconds(*choices: str | float | None) -> float | None:
        chosen = next((choice for choice in choices if choice is not None), None)
        return parse_duration(fill(chosen, variables)) if isinstance(chosen, str) else chosen

    try:
        action, expect = step.action, step.expect
        expect = filled(expect.model_copy(update={"never": expect.never + check.table.never}), variables)
        counted = {"sequence": "\n".join(expect.sequence.parts)} if expect.sequence and step.model else {}
        wait = step.argument if action is Action.WAIT else None
        if action is Action.OUTAGE:
            seconds(step.argument)  # Raises for a variable that holds no duration.
        return Resolved(
            step=step,
            action=action,
            argument=(_words if isinstance(getattr(step, action), str) else fill)(step.argument, variables),
            values={name: fill(value, variables) for name, value in step.values.items()},
            quotes=_words(step.reply, variables) if isinstance(step.reply, str) else "",
            expect=expect,
            wants_answer=wants_answer(step),
            specific=step.expect.specific,
            timeout=seconds(overrides.timeout, step.timeout, check.table.timeout, DEFAULT_TIMEOUT) or 0.0,
            settle=seconds(overrides.settle, step.settle, check.table.settle, DEFAULT_SETTLE) or 0.0,
            window=max(seconds(wait) or 0.0, seconds(step.expect.silence) or 0.0),
            first_within=seconds(step.expect.first_within),
            script=tuple(line.filled({**variables, **counted}) for line in step.model),
            http=tuple(entry.answer(index, number, variables) for number, entry in enumerate(step.http)),
            in_menu=filled(step.in_menu, variables),
        )
    except KeyError as missing:
        raise Unresolved(f"nothing has set the variable `{missing.args[0]}`") from None
    except ValueError as error:
        raise Unresolved(str(error)) from None
