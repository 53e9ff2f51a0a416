"""The scripted model: what it is told to do for a step, and the events of its calls."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from harness.core.values import Platform

OF_THE_CALL = ("result", "result_path", "attachment")
"""The variables that only a call can fill in: the last tool's output, the last path in that output, and the
path at which the agent saved a file that it was sent."""


class ModelKind(StrEnum):
    SCRIPTED = "scripted"
    OWN = "own"
    """Whichever the bot is set up with, if any."""


@dataclass(frozen=True, slots=True)
class ModelOptions:
    port: int = 0
    """With 0, any free one."""
    shell_tool: str = ""
    shell_argument: str = ""
    strict: bool = True
    """Refuse the requests that the real providers refuse."""


@dataclass(frozen=True, slots=True)
class ScriptLine:
    """One answer of a script, with its variables filled in but for those of the call."""

    says: str = ""
    thinks: str = ""
    runs: str = ""
    """A command for the agent's shell tool."""
    calls: str = ""
    arguments: str = "{}"
    """Of `calls`, as JSON."""
    after: float = 0.0
    fails: str = ""
    """An HTTP status, or `hang`, `empty`, `cut`, `context` or `length`."""
    times: int = 0
    """How many calls fail before the script goes on. With 0, all of them."""
    pieces: tuple[str, ...] = ()
    """Of `says`, if the script chooses where a stream pauses."""
    file: str = ""
    """With `caption`, what `calls` is to send. They take the place of `arguments`."""
    caption: str = ""
    parallel: tuple["ScriptLine", ...] = ()
    """Several uses of tools in one answer."""

    @property
    def tool_lines(self) -> tuple["ScriptLine", ...]:
        return (self,) if self.runs or self.calls else self.parallel


@dataclass(frozen=True, slots=True)
class Cue:
    """Given to the model just before a step's text reaches the bot."""

    platform: Platform
    nonce: str
    """The conversation's."""
    step: int
    prompt: str
    """Empty for an action with no words."""
    script: tuple[ScriptLine, ...] = ()
    lag: float = 0.0
    """How late a message may be seen. A failure that lasts waits so long, so that none from before it
    is taken for word of it."""


class Model(Protocol):
    async def cue(self, cue: Cue) -> None: ...


@dataclass(frozen=True, slots=True)
class Told:
    """One message of those that the model was sent."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str
    files: tuple[str, ...] = ()
    """The media type of each picture, sound or document in it."""


@dataclass(frozen=True, slots=True)
class ModelCalled:
    call: int
    nonce: str = ""
    """With `step`, the cue that it belongs to. Empty for a side call, such as for a chat's title."""
    step: int = 0
    messages: tuple[Told, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ModelAnswered:
    """The call has ended, however it did; or it has begun to hang."""

    call: int
    says: str = ""
    thinks: str = ""
    tool: str = ""
    arguments: str = ""
    fails: str = ""
    script_used: bool = False
    """This was the script's last line, or a failure that lasts."""
    lacks_tool: str = ""
    """The cause and the fix, if the script's line fits no tool that the agent offered."""
    ago: float = 0.0
    """It happened this many seconds before it was recorded, so the bot's reaction may be recorded first."""
    more_tools: tuple[tuple[str, str], ...] = ()
    """The name and the arguments of each tool that was called together with `tool`."""
    invalid: str = ""
    """The provider's words, if the request was one that it refuses."""
    invalid_turns: str = ""
    """The turn of the history that `invalid` is about, with its neighbours."""

    @property
    def tool_calls(self) -> tuple[tuple[str, str], ...]:
        return ((self.tool, self.arguments), *self.more_tools) if self.tool else ()
