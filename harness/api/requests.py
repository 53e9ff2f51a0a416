"""From the API's arguments to a `RunRequest`, and from a run's results to the API's values."""

import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from click import unstyle

from harness.api.values import Cell
from harness.chat.results import CellId, CellResult
from harness.chat.values import PLACE_ALIASES, Place, Platform
from harness.cli.progress import PlainProgress
from harness.cli.requests import chosen_matrices
from harness.config import resolve
from harness.config.project import CONFIG, load_project
from harness.errors import InputError
from harness.files.durations import parse_duration
from harness.report import terminal
from harness.run.request import Listener, RunRequest
from harness.sandbox.command import BotCommand

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
Duration = str | float
Choice = TypeVar("Choice", bound=StrEnum)


class Announcer(Listener):
    """Quiet, but for what a person must know while the run waits."""

    def note(self, text: str) -> None:
        print(terminal.as_text(text), file=sys.stderr)

    def ask(self, cell: CellId, instruction: str, seconds: float) -> None:
        PlainProgress().ask(cell, instruction, seconds)


def several(value: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    values = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(os.fspath(each) for each in values)


def choice(kind: type[Choice], text: str) -> Choice:
    word = str(text).strip().lower()
    try:
        return kind(PLACE_ALIASES.get(word, word) if kind is Place else word)
    except ValueError:
        raise InputError(f"`{text}` is not a {kind.__name__.lower()}", f"Use {', '.join(kind)}.") from None


def _seconds(name: str, value: Duration | None, otherwise: float | None) -> float | None:
    try:
        return otherwise if value is None else parse_duration(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def base_request(
    *,
    platforms: Names = (),
    live: bool = False,
    bot_cmd: str | None = None,
    config: PathLike | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: Duration | None = None,
    settle: Duration | None = None,
) -> RunRequest:
    if not isinstance(live, bool):
        raise InputError(f"`live` is {live!r}, and only True starts a live run", "Give True or False.")
    if live and bot_cmd is not None:
        raise InputError(
            "a bot command is for the sandbox, and this would be a live run", "Drop one of them."
        )
    project = load_project(None if config is None else Path(config))
    chosen = [choice(Platform, name) for name in several(platforms)] or resolve.configured(project)
    if live and not chosen:
        fix = "Fill in [telegram] or [discord] in harness.toml (`harness init` writes one)."
        raise InputError("no platform is configured", fix)
    return RunRequest(
        project,
        tuple(dict.fromkeys(chosen or Platform)),
        variables=project.vars | {name: str(value) for name, value in (variables or {}).items()},
        sandbox=not live,
        bot=None if bot_cmd is None else BotCommand.parse(bot_cmd),
        timeout=_seconds("timeout", timeout, None) or project.timeout,
        settle=_seconds("settle", settle, project.settle),
        jobs=project.jobs,
        click_record=project.click_record,
    )


def with_checks(
    request: RunRequest, matrices: Sequence[str], checks: Sequence[str] = (), level: int | None = None
) -> RunRequest:
    """The selection means what it means on the command line."""
    if level not in (None, 1, 2, 3, 4):
        raise InputError(f"there is no level {level!r}", "Levels go from 1 to 4.")
    selected = matrices or checks or request.project.matrices
    return replace(
        request,
        matrices=tuple(chosen_matrices(request.project, matrices, checks, request.variables)),
        checks=tuple(checks),
        level=level or (None if selected else 1),
    )


def rerun_command(request: RunRequest, cell: CellId) -> str:
    project, words = request.project, ["harness", cell.platform.value]
    if project.document and Path(project.document.name).absolute() != Path(CONFIG).absolute():
        words.insert(0, f"HARNESS_CONFIG={project.document.name}")
    words += ["--sandbox"] if request.sandbox else []
    if request.bot:
        words += ["--bot-cmd", request.bot.text]
    for name, value in request.variables.items():
        words += [] if project.vars.get(name) == value else ["--var", f"{name}={value}"]
    for name in ("timeout", "settle"):
        if (seconds := getattr(request, name)) != getattr(project, name):
            words += [f"--{name}", f"{seconds:g}"]
    origin = next(matrix.origin for matrix in request.matrices if matrix.name == cell.matrix)
    return shlex.join([*words, "--matrix", origin, "--check", cell.name])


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
    )
