"""Turning a script's `runs` or `calls` into a call of a tool that the agent offers."""

import json
import re
from collections.abc import Mapping
from typing import Any

from harness.core.model import ModelOptions, ScriptLine
from harness.sandbox.model.wire import Json

_SHELL = re.compile(
    r"(?:(?:run|exec|execute|local)[_-]?)?(?:(?:shell|bash|terminal)(?:[_-]?(?:command|cmd|exec|tool))?"
    r"|command|cmd)|exec|execute|sh",
    re.IGNORECASE,
)
_COMMAND = ("command", "cmd", "commands", "script", "input")
_BLANKS: dict[str, Any] = {"boolean": False, "integer": 60, "number": 60, "array": [], "object": {}}


class NoSuchTool(LookupError):
    """Says the cause and the fix."""


def tool_call(line: ScriptLine, offered: Mapping[str, Json], options: ModelOptions) -> tuple[str, str]:
    """The tool's name, and its arguments as JSON. Both are empty if the line uses none."""
    if not (line.calls or line.runs):
        return "", ""
    name = line.calls or options.shell_tool or next(filter(_SHELL.fullmatch, offered), "")
    if name not in offered:
        lacks = f"the tool `{name}`" if name else "a shell tool"
        fix = "the script, or the variable that it uses" if line.calls else "`shell_tool` under [model]"
        has = f"It offers: {', '.join(offered)}. Name one in {fix}." if offered else "It offers none."
        raise NoSuchTool(f"The script needs {lacks}, which the agent did not offer to the model. {has}")
    return name, line.arguments if line.calls else json.dumps(
        _running(line.runs, name, offered[name], options)
    )


def _running(command: str, tool: str, schema: Json, options: ModelOptions) -> Json:
    known, required = schema.get("properties") or {"command": {}}, schema.get("required") or []
    likely = [*(key for key in _COMMAND if key in known), *(known if len(known) == 1 else ())]
    if (key := options.shell_argument or next(iter(likely), "")) not in known:
        raise NoSuchTool(
            f"It is not known which argument of `{tool}` is the command. It takes: {', '.join(known)}. "
            "Name one in `shell_argument` under [model]."
        )
    listed = [command] if key == "commands" else ["sh", "-c", command]
    others = {name: _blank(known.get(name, {})) for name in required}
    return {**others, key: listed if known[key].get("type") == "array" else command}


def _blank(schema: Json) -> Any:
    """For an argument that a real model would have to make up, such as why it runs the command."""
    if "null" in (kind := schema.get("type", "")):
        return None
    return schema.get("default", (schema.get("enum") or [_BLANKS.get(str(kind), "As asked.")])[0])
