"""Compares the commands that a Discord application has registered with those it should have."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.errors import InputError
from harness.files.text import read_text

Json = Mapping[str, Any]

_SLASH_COMMAND = 1
_DEEPEST = 3  # a group, its subcommand, and that one's option
_OPTION_TYPES = (
    "subcommand",
    "group",
    "string",
    "integer",
    "boolean",
    "user",
    "channel",
    "role",
    "mentionable",
    "number",
    "attachment",
)
# What a schema is compared on, besides names and options, and the value that Discord leaves out.
_FIELDS: dict[str, Any] = {
    "type": _SLASH_COMMAND,
    "description": "",
    "required": False,
    "choices": [],
    "autocomplete": False,
    "channel_types": [],
    "min_value": None,
    "max_value": None,
    "min_length": None,
    "max_length": None,
    "default_member_permissions": None,
    "nsfw": False,
}
# Discord assigns these, so a schema that was saved from its answer must not send them back.
_ASSIGNED = ("id", "application_id", "guild_id", "version")
_WORD = r"[^\s,/\\.:=\"`]{1,32}"


class Registry(Protocol):
    async def commands(self, guild_id: int | None) -> Sequence[Json]: ...

    async def upsert_command(self, schema: dict[str, Any], guild_id: int | None) -> object: ...


@dataclass(frozen=True, slots=True)
class Expected:
    schema: Json
    """In Discord's own JSON form."""
    complete: bool = False
    """A full schema, which can be registered and must match. Otherwise only what it states is required."""

    @property
    def name(self) -> str:
        return str(self.schema["name"])

    def is_for(self, command: Json) -> bool:
        # A slash command and a context-menu command may share a name.
        kind = self.schema.get("type", _SLASH_COMMAND)
        return command.get("name") == self.name and command.get("type", _SLASH_COMMAND) == kind


@dataclass(frozen=True, slots=True)
class Comparison:
    differences: tuple[str, ...]
    others: tuple[str, ...]
    """Registered, but not expected. These are shown and do not fail."""


def compare(expected: Sequence[Expected], registered: Sequence[Json]) -> Comparison:
    others = (command for command in registered if not any(wanted.is_for(command) for wanted in expected))
    return Comparison(
        tuple(dict.fromkeys(line for wanted in expected for line in _against(wanted, registered))),
        tuple(sorted(f"/{command.get('name')}" for command in others)),
    )


async def register(registry: Registry, commands: Sequence[Expected], guild_id: int | None) -> None:
    """One call for each command. A bulk overwrite would delete every command that is not listed."""
    for command in commands:
        schema = {key: value for key, value in command.schema.items() if key not in _ASSIGNED}
        await registry.upsert_command(schema, guild_id)


def _against(wanted: Expected, registered: Sequence[Json]) -> Iterator[str]:
    found = next((command for command in registered if wanted.is_for(command)), None)
    return _differences(f"/{wanted.name}", wanted.schema, found, wanted.complete)


def _differences(path: str, wanted: Json, found: Json | None, complete: bool) -> Iterator[str]:
    if found is None:
        yield f"{path} is not registered"
        return
    for key in _FIELDS:
        ours, theirs = _field(wanted, key), _field(found, key)
        if (complete or key in wanted) and ours != theirs:
            yield f"{path}: {key} is {_shown(key, theirs)}, expected {_shown(key, ours)}"
    options = {option.get("name"): option for option in found.get("options") or ()}
    for option in wanted.get("options") or ():
        name = option["name"]
        yield from _differences(f"{path} {name}", option, options.pop(name, None), complete)
    if complete:
        yield from (f"{path} {name} is registered, but not in the schema" for name in options)


def _field(node: Json, key: str) -> Any:
    value = node.get(key)
    if value is None:
        return _FIELDS[key]
    if key == "choices":
        return [[choice.get("name"), choice.get("value")] for choice in value]
    if key == "channel_types":
        return sorted(value, key=str)
    return str(value) if key == "default_member_permissions" else value


def _shown(key: str, value: Any) -> str:
    if key == "type" and value in range(1, len(_OPTION_TYPES) + 1):
        return _OPTION_TYPES[int(value) - 1]
    return json.dumps(value, ensure_ascii=False)


def read_expected(argument: str) -> tuple[Expected, ...]:
    """From names such as `ping,/media status`, or from the path of a file of names or of JSON schemas."""
    if not names_file(argument):
        return _named(argument.split(","), "--expect-commands")
    path = Path(argument).expanduser()
    text = read_text(path)
    if not (text.lstrip().startswith(("[", "{")) or path.suffix.lower() == ".json"):
        lines = (line.partition("#")[0] for line in text.splitlines())
        return _named(",".join(lines).split(","), argument)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{argument}:{error.lineno}: not valid JSON: {error.msg}", "Correct it.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{argument} is nested too deeply, or has a huge number", "Correct it.") from None
    return parse_schemas(data, argument)


def names_file(argument: str) -> bool:
    """No command's name has an extension or an inner slash, so a mistyped path is not taken for one."""
    return os.path.isfile(argument) or bool(re.search(r"\.\w+$|[^\s,]/", argument.strip()))


def parse_schemas(data: Any, source: str) -> tuple[Expected, ...]:
    """From one command, a list of commands or names, or an object with such a list under `commands`."""
    if isinstance(data, dict):
        data = data.get("commands", [data])
    if not isinstance(data, list) or not data:
        raise InputError(f"{source} lists no commands", "Give a JSON list of names or of command schemas.")
    names = [item for item in data if isinstance(item, str)]
    schemas = [item for item in data if not isinstance(item, str)]
    _validate(schemas, source, "", 0)
    # Discord requires a description of a slash command, so one that has none is only an outline.
    expected = (Expected(s, "description" in s or s.get("type", 1) != _SLASH_COMMAND) for s in schemas)
    return (*expected, *(_named(names, source) if names else ()))


def _validate(nodes: list[Any], source: str, parent: str, depth: int) -> None:
    def refuse(cause: str) -> InputError:
        return InputError(f"{source}: {cause}", "Write each command in Discord's JSON form.")

    seen = set()
    for node in nodes:
        if not isinstance(node, dict) or not isinstance(node.get("name"), str) or not node["name"]:
            raise refuse(f"an option of {parent} has no `name`" if parent else "a command has no `name`")
        path = f"{parent} {node['name']}" if parent else f"/{node['name']}"
        if type(node.get("type", 1)) is not int:
            raise refuse(f"the `type` of {path} is not a number")
        if (identity := (path, node.get("type", 1) if not parent else None)) in seen:
            raise refuse(f"{path} is there twice")
        seen.add(identity)
        for key, kind in (("options", dict), ("choices", dict), ("channel_types", int)):
            items = [] if node.get(key) is None else node[key]
            if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
                raise refuse(f"`{key}` of {path} is not a list of {'objects' if kind is dict else 'numbers'}")
        if node.get("options") and depth == _DEEPEST:
            raise refuse(f"{path} is nested deeper than Discord allows")
        _validate(node.get("options") or [], source, path, depth + 1)


def _named(names: Iterable[str], source: str) -> tuple[Expected, ...]:
    expected = []
    for name in filter(None, (" ".join(name.lower().split()) for name in names)):
        if not re.fullmatch(rf"/?{_WORD}( {_WORD}){{0,2}}", name):
            raise InputError(
                f"{source}: {name[:40]!r} is not the name of a command",
                "Separate names with commas, as in `ping,media status`.",
            )
        schema: Json | None = None
        for word in reversed(name.removeprefix("/").split()):
            schema = {"name": word, "options": [schema] if schema else []}
        expected.append(Expected(schema or {}))
    if not expected:
        raise InputError(f"{source} names no command", "Give names, as in `ping,media status`, or a file.")
    return tuple(expected)
