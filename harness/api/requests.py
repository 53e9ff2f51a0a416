"""From the API's arguments to `RunOptions`, and from a run's results to the API's values."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from click import unstyle

from harness.api.values import Cell
from harness.app.options import RunOptions
from harness.core.model import ModelKind
from harness.core.results import CellResult
from harness.core.values import PLACE_ALIASES, Place, Platform
from harness.errors import InputError
from harness.files.durations import parse_duration
from harness.report import terminal
from harness.run.request import Listener

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
Duration = str | float
Choice = TypeVar("Choice", bound=StrEnum)


class Announcer(Listener):
    """Quiet, but for what a person must know while the run waits."""

    def note(self, text: str) -> None:
        print(terminal.as_text(text), file=sys.stderr)


def several(value: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    values = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(os.fspath(each) for each in values)


def choice(kind: type[Choice], text: str) -> Choice:
    word = str(text).strip().lower()
    try:
        return kind(PLACE_ALIASES.get(word, word) if kind is Place else word)
    except ValueError:
        raise InputError(
            f"`{text}` is not a {kind.__name__.lower().removesuffix('kind')}", f"Use {', '.join(kind)}."
        ) from None


def _seconds(name: str, value: Duration | None) -> float | None:
    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def run_options(
    platforms: Names,
    live: bool,
    bot_cmd: str | None,
    config: PathLike | None,
    variables: Mapping[str, str] | None,
    timeout: Duration | None,
    settle: Duration | None,
    model: str | None = None,
) -> RunOptions:
    if not isinstance(live, bool):
        raise InputError(f"`live` is {live!r}, and only True starts a live run", "Give True or False.")
    if live and bot_cmd is not None:
        raise InputError(
            "a bot command is for the sandbox, and this would be a live run", "Drop one of them."
        )
    return RunOptions(
        config=None if config is None else Path(config),
        platforms=tuple(choice(Platform, name) for name in several(platforms)),
        sandbox=not live,
        bot_cmd=bot_cmd,
        model=None if model is None else choice(ModelKind, model),
        variables={name: str(value) for name, value in (variables or {}).items()},
        timeout=_seconds("timeout", timeout),
        settle=_seconds("settle", settle),
    )


def public_cell(result: CellResult, rerun: str = "", notes: Iterable[str] = ()) -> Cell:
    account = [unstyle(terminal.failure(result, rerun))] if result.reason else []
    account += [f"note: {terminal.as_text(note)}" for note in notes if result.reason]
    return Cell(
        platform=result.id.platform.value,
        place=result.id.place.value,
        check=result.id.check,
        matrix=result.id.matrix,
        status=result.status.value,
        reason=result.reason.value if result.reason else None,
        first_reply_ms=result.shown.first_reply_ms,
        duration_ms=result.shown.duration_ms,
        explanation="\n\n".join(account),
        _cause=terminal.as_text(why.cause) if (why := result.shown.explanation) else "",
    )
