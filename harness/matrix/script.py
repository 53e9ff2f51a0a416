"""A step's `model` table: what the scripted model answers, call by call."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.model import OF_THE_CALL, ScriptLine
from harness.files.durations import parse_duration
from harness.files.fields import Folded, Many, Table, Text
from harness.matrix.fields import Duration, Positive, Words
from harness.matrix.templates import fill

_KINDS = ("hang", "empty", "cut", "context", "length")


def _failure(value: Any) -> Any:
    value = int(value) if isinstance(value, str) and value.strip().isdecimal() else value
    if value not in _KINDS and not (type(value) is int and 400 <= value < 600):
        raise ValueError(
            'this is an HTTP status from 400 to 599, or "hang", "empty", "cut", "context" or "length"'
        )
    return value


Failure = Annotated[int | Literal["hang", "empty", "cut", "context", "length"], BeforeValidator(_failure)]


class SentFile(Table):
    """A file for a tool to send. The arguments are worked out from the tool's schema."""

    file: Words
    """Its path on the agent's host."""
    caption: Words | None = None


class ToolUse(Table):
    """One call of a tool."""

    runs: Words | None = None
    """A command for the agent's shell tool. `{attachment}` is the path at which the agent says that it
    saved a file; if it names none, the line is passed over."""
    calls: Words | None = None
    """The name of a tool that the agent offers."""
    arguments: dict[str, Any] = Field(default_factory=dict, alias="with")
    sends: SentFile | None = None
    """In place of `with`, for a tool that sends a file."""

    @model_validator(mode="after")
    def _one_tool(self) -> Self:
        if self.runs and self.calls:
            raise ValueError("a line uses one tool: give `runs` and `calls` a line each, or use `parallel`")
        if self.arguments and not self.calls:
            raise ValueError("`with` gives the arguments of `calls`")
        if self.sends and (self.arguments or not self.calls):
            raise ValueError("`sends` goes with `calls`, in place of `with`")
        return self

    def _tool_line(self, values: Mapping[str, str]) -> ScriptLine:
        return ScriptLine(
            runs=fill(self.runs or "", values),
            calls=fill(self.calls or "", values),
            arguments=json.dumps(_filled(self.arguments, values), default=str),
            file=fill(self.sends.file, values) if self.sends else "",
            caption=fill(self.sends.caption or "", values) if self.sends else "",
        )


class ModelLine(ToolUse):
    """One answer of the scripted model."""

    says: Many[Text] = ()
    """Its words, in Markdown. `{result}` is the output of the last tool, and `{sequence}` the lines of
    the step's `expect.sequence`. A list is streamed piece by piece."""
    thinks: Words | None = None
    """Its reasoning, which the user must never see."""
    parallel: Many[ToolUse] = ()
    """Several tools, called in one answer."""
    after: Duration | None = None
    """How long it takes to begin, and to go on to each piece of a list."""
    fails: Folded[Failure] | None = None
    times: Positive | None = None
    """Only this many calls fail."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        speaks = bool("".join(self.says).strip())
        if self.parallel and (self.runs or self.calls):
            raise ValueError("with `parallel`, put every `runs` and `calls` in its list")
        if not all(each.runs or each.calls for each in self.parallel):
            raise ValueError("each entry of `parallel` needs `runs` or `calls`")
        if self.times and not self.fails:
            raise ValueError("`times` says how many calls fail, so it needs `fails`")
        if self.times and self.fails == "context":
            raise ValueError('`fails = "context"` lasts until the request is smaller, so it takes no `times`')
        if self.fails == "length" and not speaks:
            raise ValueError('`fails = "length"` stops the answer halfway, so it needs `says`')
        if not (speaks or self.runs or self.calls or self.parallel or self.fails):
            raise ValueError('a line needs `says`, `runs` or `calls`; for no words, write `fails = "empty"`')
        return self

    def filled(self, variables: Mapping[str, str]) -> ScriptLine:
        """Raises `KeyError` for an unknown variable."""
        values = {**variables, **{name: f"{{{name}}}" for name in OF_THE_CALL}}
        pieces = tuple(fill(piece, values) for piece in self.says)
        return replace(
            self._tool_line(values),
            says="".join(pieces),
            pieces=pieces if len(pieces) > 1 else (),
            thinks=fill(self.thinks or "", values),
            parallel=tuple(each._tool_line(values) for each in self.parallel),
            after=parse_duration(fill(self.after or "0", values)),
            fails=str(self.fails or ""),
            times=self.times or 0,
        )


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, values) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_filled(inner, values) for inner in value]
    return fill(value, values) if isinstance(value, str) else value
