"""Paths as the checks of a matrix."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from harness.authoring.toml_writing import check_toml, inline, lines_of, literal
from harness.core.values import Platform
from harness.explore.moves import LONG_TEXTS, STRANGER, Path
from harness.files import toml
from harness.matrix.checks import Matrix


def name_of(path: Path, taken: Iterable[str], ending: str = "") -> str:
    """Such as `add_long`: the command, and what is special."""
    last = "" if path.last.command else path.last.step.argument
    words = re.findall(r"[a-z][a-z0-9]*", f"{path.flow} {ending or last}".lower())
    stem, used = "_".join(words[:5])[:40] or "message", set(taken)
    return next(
        name for name in (stem, *(f"{stem}_{n}" for n in range(2, len(used) + 3))) if name not in used
    )


def check_text(
    name: str, platform: Platform, path: Path, steps: Sequence[Mapping[str, Any]], **more: Any
) -> str:
    head: dict[str, Any] = {"name": name, "platforms": platform.value, "where": path.place.value}
    head |= {"profile": STRANGER} if path.stranger else {}
    return check_toml(head | ({"level": 2} if len(steps) > 1 else {}) | more, steps)


def matrix_text(heading: str, name: str, checks: Sequence[str], own: Sequence[Matrix]) -> str:
    """With the set-up of the project's `own` matrices, which the bot had when it was explored."""
    body = "\n".join(filter(None, [setup_text(own), *checks]))
    used = [f"{key} = {inline(text)}" for key, text in LONG_TEXTS.items() if f"{{{key}}}" in body]
    ending = "\n".join(["", "[vars]", *used, ""]) if used else ""
    return f"{heading}\nversion = 1\nname = {inline(name)}\n\n{body}{ending}"


def setup_text(matrices: Sequence[Matrix]) -> str:
    """Their `[[setup]]` tables, with their own variables filled in."""
    tables = []
    for matrix in (matrix for matrix in matrices if matrix.setup):
        data = toml.parse(matrix.text, matrix.origin).data
        written = next(value for key, value in data.items() if key.lower() == "setup")
        for step in written if isinstance(written, list) else [written]:
            tables.append("\n".join(["[[setup]]", *lines_of(filled(step, matrix.checks[0].variables)), ""]))
    return "\n".join(tables)


def filled(value: Any, variables: Mapping[str, str]) -> Any:
    """Other variables, such as the nonce, stay."""
    if isinstance(value, dict):
        return {key: filled(inner, variables) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, variables) for inner in value]
    if not isinstance(value, str):
        return value
    return re.sub(r"(?<!\{)\{(\w+)\}", lambda name: literal(variables.get(name[1])) or name[0], value)


def shown_step(table: Mapping[str, Any]) -> str:
    """For a terminal."""
    action, value = next(iter(table.items()))
    if action == "attach":
        return f"send a {value['kind']}"
    text = inline(value) if not isinstance(value, str) else value
    text = re.sub(r"\{text_(\d+)\}", lambda long: f"<{int(long[1]):,} characters>", text)
    text = re.sub(r"x{40,}", lambda long: f"<{len(long[0]):,} characters>", text)
    return f"{action} {text}" + (f" ({table['times']} times at once)" if "times" in table else "")
