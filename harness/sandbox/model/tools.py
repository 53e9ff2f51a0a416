"""Turning a script's `runs` or `calls` into a call that fits a tool which the agent offers."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from harness.core.model import ModelOptions, ScriptLine
from harness.sandbox.model.wire import Json

_SHELL = re.compile(
    r"(?:(?:run|exec|execute|local)[_-]?)?(?:(?:shell|bash|terminal)(?:[_-]?(?:command|cmd|exec|tool))?"
    r"|command|cmd)|exec|execute|sh",
    re.IGNORECASE,
)
_COMMAND = ("command", "cmd", "commands", "script", "input")
_FILE = ("media", "file", "files", "path", "file_path", "filePath", "attachment", "attachments")
_CAPTION = ("content", "message", "text", "caption")
_YIELD_MS = re.compile(r"yield(?:_?time)?_?ms", re.IGNORECASE)
_LONGEST_YIELD_MS = 120_000
_BLANKS: dict[str, Any] = {"boolean": False, "integer": 60, "number": 60, "array": [], "object": {}}
_MOST_PROBLEMS = 3


class NoSuchTool(LookupError):
    """The agent offers no tool that the script's line fits. Says the cause and the fix."""


def tool_call(line: ScriptLine, offered: Mapping[str, Json], options: ModelOptions) -> tuple[str, str]:
    """The tool's name, and its arguments as JSON."""
    name = line.calls or options.shell_tool or next(filter(_SHELL.fullmatch, offered), "")
    if name not in offered:
        lacks = f"the tool `{name}`" if name else "a shell tool"
        fix = "the script, or the variable that it uses" if line.calls else "`shell_tool` under [model]"
        has = f"It offers: {', '.join(offered)}. Name one in {fix}." if offered else "It offers none."
        raise NoSuchTool(f"The script needs {lacks}, which the agent did not offer to the model. {has}")
    schema = offered[name]
    if line.runs:
        arguments = _running(line.runs, name, schema, options)
    elif line.file:
        arguments = _sending(line, name, schema)
    else:
        arguments = json.loads(line.arguments)
    if problems := _problems(arguments, schema):
        raise NoSuchTool(
            f"The script's arguments do not fit the agent's tool `{name}`: {'; '.join(problems)}. "
            f"The script gives: {', '.join(arguments) or 'none'}. {_takes(schema)}"
        )
    return name, json.dumps(arguments)


def _takes(schema: Json) -> str:
    return f"The tool takes: {', '.join(schema.get('properties') or ()) or 'no argument'}."


def _first_of(likely: Iterable[str], known: Json) -> str:
    return next((key for key in likely if key in known), "")


def _running(command: str, tool: str, schema: Json, options: ModelOptions) -> Json:
    known = schema.get("properties") or {"command": {}}
    only = list(known) if len(known) == 1 else []
    key = options.shell_argument or _first_of((*_COMMAND, *only), known)
    if key not in known:
        raise NoSuchTool(
            f"It is not known which argument of `{tool}` is the command. {_takes(schema)} "
            "Name one in `shell_argument` under [model]."
        )
    arguments = _required(schema)
    # Some shells return "still running" after a few seconds, unless they are asked to wait.
    for name in filter(_YIELD_MS.fullmatch, known):
        arguments[name] = min(known[name].get("maximum", _LONGEST_YIELD_MS), _LONGEST_YIELD_MS)
    listed = [command] if key == "commands" else ["sh", "-c", command]
    arguments[key] = listed if known[key].get("type") == "array" else command
    return arguments


def _sending(line: ScriptLine, tool: str, schema: Json) -> Json:
    known = schema.get("properties") or {}
    file_key, caption_key = _first_of(_FILE, known), _first_of(_CAPTION, known)
    if not file_key or (line.caption and not caption_key):
        raise NoSuchTool(f"It is not known how `{tool}` takes a file and its caption. {_takes(schema)}")
    arguments = _required(schema)
    for name in arguments:
        if "send" in known.get(name, {}).get("enum", ()):
            arguments[name] = "send"
    arguments[file_key] = [line.file] if known[file_key].get("type") == "array" else line.file
    if line.caption:
        arguments[caption_key] = line.caption
    return arguments


def _required(schema: Json) -> Json:
    known = schema.get("properties") or {}
    return {name: _blank(known.get(name, {})) for name in schema.get("required") or ()}


def _blank(schema: Json) -> Any:
    """For an argument that a real model would have to make up, such as why it runs the command."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _blank(choices[-1])
    kind = schema.get("type", "")
    if "null" in kind:
        return None
    for key in ("default", "const"):
        if key in schema:
            return schema[key]
    if schema.get("enum"):
        return schema["enum"][0]
    if kind in ("integer", "number"):
        return max(schema.get("minimum", 0), min(schema.get("maximum", _BLANKS[kind]), _BLANKS[kind]))
    return _BLANKS.get(str(kind), "As asked.")


def _problems(arguments: Json, schema: Json) -> list[str]:
    from jsonschema import Draft202012Validator, validators  # Slow to import.
    from referencing import Registry

    # With an empty registry, a `$ref` to an address is never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        errors = list(validator.iter_errors(arguments))
    except Exception:
        return []  # The agent's schema cannot be read, which says nothing against the script.
    return [
        f"`{error.path[0]}`: {error.message}" if error.path else error.message
        for error in errors[:_MOST_PROBLEMS]
    ]
