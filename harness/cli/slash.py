"""The options of `harness discord` for slash commands: a person's click, and their registration."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli.options import Command, together
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.run.request import RunRequest

Options = Mapping[str, Any]

_OPTIONS = (
    click.option("--wait-slash-click", is_flag=True, help="Ask a person to run a slash command, and wait."),
    click.option(
        "--slash-command", metavar="/COMMAND", help="The command to ask for. [default: /media status]"
    ),
    click.option(
        "--click-record",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Where the bot records a click, which proves an ephemeral reply.",
    ),
    click.option(
        "--expect-commands",
        metavar="NAMES|FILE",
        help="Compare the registered commands with these names, or with the schemas in a JSON file.",
    ),
    click.option(
        "--register-commands", is_flag=True, help="First register those that differ, one at a time."
    ),
    click.option(
        "--command-scope",
        type=click.Choice(["global", "guild"], case_sensitive=False),
        help="Where the commands are registered. [default: global]",
    ),
)


def slash_options(command: Command) -> Command:
    return together(*_OPTIONS)(command)


def resources() -> ExitStack:
    """Closed when the command ends."""
    return click.get_current_context().with_resource(ExitStack())


def names_selection(options: Options) -> bool:
    return any(options.get(name) for name in ("matrices", "checks", "level"))


def asked_command(options: Options) -> str | None:
    return options.get("slash_command") or options.get("slash_client_click_command")


def asked_record(options: Options) -> Path | None:
    return options.get("click_record") or options.get("slash_client_click_proof_path")


def apply(request: "RunRequest", options: Options) -> "RunRequest":
    from harness.lemon import sandboxed
    from harness.recorder import DEFAULT_PATH
    from harness.run import slash

    project, record = request.project, asked_record(options)
    request = replace(
        request,
        click_record=record or request.click_record or project.click_record or project.root / DEFAULT_PATH,
    )
    waits, expected = options.get("wait_slash_click"), options.get("expect_commands")
    if (waits or expected is not None) and not names_selection(options):
        request = replace(request, matrices=(), checks=(), level=None)
    if expected is not None:
        in_guild, upsert = options.get("command_scope") == "guild", bool(options.get("register_commands"))
        request = slash.with_registration(request, expected, in_guild=in_guild, upsert=upsert)
    elif options.get("register_commands") or options.get("command_scope"):
        raise InputError(
            "--register-commands and --command-scope go with --expect-commands",
            "Add --expect-commands with a JSON file of the commands.",
        )
    if waits:
        notify = not options.get("skip_slash_client_click_instruction")
        request = slash.with_click(request, asked_command(options), notify=notify)
        if record and sandboxed.runs_demo_bot(request):
            request = replace(request, click_record=sandboxed.demo_record(resources(), record))
    return request
