"""A step's `model` table: what the scripted model answers, call by call."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.model import OF_THE_CALL, ScriptLine
from harness.files.durations import parse_duration
from harness.files.fields import Folded, Many, Table, Text
from harness.matrix.fields import Duration, Positive, Words
from harness.matrix.templates import fill

_KINDS = ("hang", "empty", "cut")


def _failure(value: Any) -> Any:
    value = int(value) if isinstance(value, str) and value.strip().isdecimal() else value
    if value not in _KINDS and not (type(value) is int and 400 <= value < 600):
        raise ValueError('this is an HTTP status from 400 to 599, or "hang", "empty" or "cut"')
    return value


class ModelLine(Table):
    """One answer of the scripted model."""

    says: Many[Text] = ()
    """Its words, in Markdown. `{result}` is the output of the last tool, and `{sequence}` the lines of
    the step's `expect.sequence`. A list is streamed piece by piece."""
    thinks: Words | None = None
    """Its reasoning, which the user must never see."""
    runs: Words | None = None
    """A command for the agent's shell tool. `{attachment}` is the path at which the agent says that it
    saved a file; if it names none, the line is passed over."""
    calls: Words | None = None
    """The name of a tool that the agent offers."""
    arguments: dict[str, Any] = Field(default_factory=dict, alias="with")
    after: Duration | None = None
    """How long it takes to begin, and to go on to each piece of a list."""
    fails: Folded[Annotated[int | Literal["hang", "empty", "cut"], BeforeValidator(_failure)]] | None = None
    times: Positive | None = None
    """Only this many calls fail."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.runs and self.calls:
            raise ValueError("a line uses one tool: give `runs` and `calls` a line each")
        if self.arguments and not self.calls:
            raise ValueError("`with` gives the arguments of `calls`")
        if self.times and not self.fails:
            raise ValueError("`times` counts the calls that `fails` spoils")
        if not ("".join(self.says).strip() or self.runs or self.calls or self.fails):
            raise ValueError('a line needs `says`, `runs` or `calls`; for no words, write `fails = "empty"`')
        return self

    def filled(self, variables: Mapping[str, str]) -> ScriptLine:
        """Raises `KeyError` for an unknown variable."""
        values = {**variables, **{name: f"{{{name}}}" for name in OF_THE_CALL}}

        def deep(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: deep(inner) for key, inner in value.items()}
            if isinstance(value, list | tuple):
                return list(map(deep, value))
            return fill(value, values) if isinstance(value, str) else value

        pieces = tuple(deep(self.says))
        return ScriptLine(
            says="".join(pieces),
            thinks=deep(self.thinks or ""),
            runs=deep(self.runs or ""),
            calls=deep(self.calls or ""),
            arguments=json.dumps(deep(self.arguments), default=str),
            after=parse_duration(deep(self.after or "0")),
            fails=str(self.fails or ""),
            times=self.times or 0,
            pieces=pieces if len(pieces) > 1 else (),
        )
