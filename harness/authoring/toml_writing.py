"""From what was recorded to a check's TOML."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from harness.errors import InputError
from harness.files import toml
from harness.files.problems import FileError
from harness.matrix.model import Expect, Step

Expectation = tuple[str, str]
"""A key of `expect`, and one value as a person would type it."""

_NOT_TEXT = frozenset(
    {"reply", "started", "messages", "min_length", "replies_to_prompt", "typing", "as_said"}
    | {"model_calls", "sequence", "member"}
)
_TEXT_OR_TABLE = frozenset({"attachment", "button", "model_saw", "model_never_saw", "elsewhere"})
_WIDTH = 100


def literal(value: Any) -> Any:
    """So that nothing in it is read as a variable."""
    if isinstance(value, str):
        return re.sub(r"\{[A-Za-z_]\w*\}", r"{\g<0>}", value, flags=re.ASCII)
    if isinstance(value, dict):
        return {key: literal(inner) for key, inner in value.items()}
    return list(map(literal, value)) if isinstance(value, list) else value


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {inline(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    # JSON's escapes are TOML's too. These others would end a line, or could not be seen.
    written = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]", lambda c: f"\\u{ord(c[0]):04x}", written)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else inline(key)


def lines_of(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if key == "expect":
            yield from lines_of(value, "expect.")
        elif isinstance(value, list) and len(inline(value)) > _WIDTH:
            yield "\n".join([f"{prefix}{key} = [", *(f"  {inline(inner)}," for inner in value), "]"])
        else:
            yield f"{prefix}{key} = {inline(value)}"


def check_toml(head: Mapping[str, Any], steps: Sequence[Mapping[str, Any]]) -> str:
    tables = [("check", head), *(("check.step", step) for step in steps)]
    return "\n".join("\n".join([f"[[{name}]]", *lines_of(table), ""]) for name, table in tables)


def _value(key: str, typed: str) -> Any:
    if key not in _NOT_TEXT and not (key in _TEXT_OR_TABLE and re.match(r"\{\s*\w+\s*=", typed)):
        return typed
    try:
        return tomllib.loads(f"value = {typed}")["value"]
    except (ValueError, RecursionError):
        fix = "Write it as in a matrix: true, 2 or { min = 1, max = 3 }."
        raise InputError(f"`{typed}` is no value for `{key}`.", fix) from None


def tidied(expectations: Sequence[Expectation]) -> list[Expectation]:
    """Those of one key stand together. Of a key that takes one value, the last counts."""
    values: dict[str, list[str]] = {}
    for key, typed in expectations:
        # Each text of `exactly` is a message, and two messages may be alike.
        if key != "exactly" and typed in values.get(key, ()):
            continue
        if key not in Expect.model_fields:
            raise InputError(f"There is no expectation `{key}`.")
        values[key] = [*(values.get(key, ()) if Expect.model_fields[key].default == () else ()), typed]
    return [(key, typed) for key, some in values.items() for typed in some]


def expect_table(expectations: Sequence[Expectation]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for key, typed in tidied(expectations):
        values.setdefault(key, []).append(_value(key, typed))
    return {key: some if len(some) > 1 else some[0] for key, some in values.items()}


def step_of(written: Mapping[str, Any]) -> Step:
    """Raises `InputError` for a step that a matrix could not hold."""
    with without_place():
        return toml.parse("\n".join(lines_of(written)), "step").validate(Step)


@contextmanager
def without_place() -> Iterator[None]:
    """The user has typed no file, so a line's number would tell them nothing."""
    try:
        yield
    except FileError as error:
        raise InputError(error.problems[0].cause, error.problems[0].fix) from None
