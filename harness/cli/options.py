"""Options that several commands take."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from harness.config.layers import parse_variables
from harness.core.model import ModelKind
from harness.core.values import Platform
from harness.files.durations import parse_duration

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def seconds(_: click.Context, __: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def parse_shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def _matrix_names(_: click.Context, __: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem  # Slow to import, and only a shell asks.

    from harness.matrix.load import builtin_names

    # A shell offers either words or files, not both.
    names = [CompletionItem(name) for name in builtin_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def platform_option(help: str) -> Decorator:
    return click.option(
        "--platform",
        "platforms",
        multiple=True,
        type=click.Choice([platform.value for platform in Platform], case_sensitive=False),
        callback=lambda _, __, names: tuple(map(Platform, dict.fromkeys(names))),
        help=help,
    )


var_option = click.option(
    "--var",
    "variables",
    metavar="KEY=VALUE",
    multiple=True,
    callback=lambda _, __, pairs: parse_variables(pairs, "--var"),
    help="Set a matrix variable. Repeatable.",
)
selection_options = together(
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
        help="Run this check, such as ping or telegram/dm/ping. * is a wildcard. Repeatable.",
    ),
    var_option,
)
timing_options = together(
    click.option(
        "--timeout",
        metavar="TIME",
        callback=seconds,
        help="How long a step waits for its answer, such as 90s or 2m.",
    ),
    click.option(
        "--settle",
        metavar="TIME",
        callback=seconds,
        help="How long the bot must be quiet before its answer is complete, such as 500ms.",
    ),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
level_option = click.option("--level", type=click.IntRange(1, 4), help="Every check up to this level.")
one_bot_option = click.option("--one-bot", is_flag=True, help="Start one copy of the bot for both platforms.")
model_options = together(
    click.option(
        "--model",
        type=click.Choice([kind.value for kind in ModelKind], case_sensitive=False),
        callback=lambda _, __, name: name and ModelKind(name),
        help="Answer the bot's LLM calls from the checks' scripts, or let it use its own model.",
    ),
    click.option(
        "--model-port",
        type=click.IntRange(1, 65535),
        metavar="PORT",
        help="The scripted model's port. Default: a free one.",
    ),
)
isolation_options = together(
    click.option(
        "--allow-host",
        metavar="HOST[:PORT]",
        multiple=True,
        help="Let the bot reach this host, or this Unix socket, for real. Repeatable.",
    ),
    click.option("--no-isolate", is_flag=True, help="Let the bot change your files and reach any host."),
)
sandbox_options = together(
    click.option("--sandbox", is_flag=True, help="Use local servers, with no account and no network."),
    click.option(
        "--bot-cmd",
        metavar="CMD",
        help="The command that starts your bot. Default: bot_cmd in harness.toml, or the demo bot.",
    ),
    isolation_options,
    one_bot_option,
    click.option(
        "--switch",
        "switches",
        metavar="NAME[=VALUE]",
        multiple=True,
        help="Change the sandbox's set-up or inject a fault, as in privacy-mode or latency=50ms. Repeatable.",
    ),
)
