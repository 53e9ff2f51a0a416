"""Options that several commands take."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harness.files.durations import parse_duration

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _seconds(_: click.Context, option: click.Parameter, value: str | None) -> float | None:
    try:
        seconds = None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if seconds == 0 and option.name == "timeout":
        raise click.BadParameter("a timeout cannot be zero")
    return seconds


def _variables(_: click.Context, __: click.Parameter, values: Iterable[str]) -> dict[str, str]:
    pairs = [value.partition("=") for value in values]
    if not all(equals and re.fullmatch(r"[A-Za-z_]\w*", name.strip(), re.ASCII) for name, equals, _ in pairs):
        raise click.BadParameter("write NAME=VALUE, with a name of letters, digits and `_`")
    variables = {name.strip(): value for name, _, value in pairs}
    if "nonce" in variables:
        raise click.BadParameter("`nonce` is always random")
    return variables


def parse_shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def _matrix_names(_: click.Context, __: click.Parameter, typed: str) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    from harness.matrix.load import builtin_names

    # A shell offers either words or files, not both.
    names = [CompletionItem(name) for name in builtin_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def selection_options(command: Command) -> Command:
    decorate: Callable[[Command], Command] = together(
        click.option(
            "--matrix",
            "matrices",
            metavar="NAME_OR_PATH",
            multiple=True,
            shell_complete=_matrix_names,
            help="A built-in matrix, a file or a folder. Repeatable.",
        ),
        click.option(
            "--check",
            "checks",
            metavar="NAME",
            multiple=True,
            help="A check, or a cell such as telegram/dm/ping; * is a wildcard. Repeatable.",
        ),
        click.option(
            "--var",
            "variables",
            metavar="KEY=VALUE",
            multiple=True,
            callback=_variables,
            help="Set a matrix variable. Repeatable.",
        ),
    )
    return decorate(command)


def timing_options(command: Command) -> Command:
    decorate: Callable[[Command], Command] = together(
        click.option("--timeout", metavar="TIME", callback=_seconds, help="How long a step waits: 90s, 2m."),
        click.option(
            "--settle", metavar="TIME", callback=_seconds, help="The quiet that ends a turn: 500ms."
        ),
    )
    return decorate(command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
level_option = click.option("--level", type=click.IntRange(1, 4), help="Every check up to this level.")
