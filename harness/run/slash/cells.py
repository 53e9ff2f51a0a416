"""The cells of the matrix `slash`, which is made from options: a person's click, and registration."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.config import resolve
from harness.core.results import TryResult
from harness.core.values import Platform
from harness.drivers.settings import DiscordTarget
from harness.errors import InputError
from harness.matrix.load import parse_matrix
from harness.run.request import RunRequest
from harness.run.slash.application import application_probe, coded_cell, judge_registration
from harness.run.slash.registration import compare, names_file, read_expected, register

if TYPE_CHECKING:
    from harness.drivers.discord.application import Application

MATRIX = "slash"
CLICK = "slash_click"
DEFAULT_COMMAND = "/media status"
_CLICK = """\
name = "slash"

[[check]]
name = "slash_click"
platforms = "discord"
where = "group"
level = 2

[[check.step]]
slash = "{slash_command}"
timeout = "120s"
"""


def command_for(request: RunRequest, asked: str | None) -> str:
    typed = (
        asked or request.variables.get("slash_command") or request.project.slash_command or DEFAULT_COMMAND
    )
    command = "/" + " ".join(typed.split()).removeprefix("/")
    if not re.fullmatch(r"/[^\s/:]{1,32}( .{1,500})?", command):
        raise InputError(f"{typed[:40]!r} is not a slash command", 'Write it like "/media status".')
    return command


def widened(request: RunRequest) -> RunRequest:
    """So that naming one more check does not leave out all that a bare --matrix selects."""
    bare = request.matrices and not request.checks and request.level is None
    return replace(request, level=4) if bare else request


def with_click(request: RunRequest, asked: str | None) -> RunRequest:
    request = widened(request)
    variables = {**request.variables, "slash_command": command_for(request, asked)}
    matrix = parse_matrix(_CLICK, "--wait-slash-click", variables, origin=MATRIX)
    return replace(
        request, matrices=(*request.matrices, matrix), checks=(*request.checks, CLICK), variables=variables
    )


def with_registration(request: RunRequest, argument: str, *, in_guild: bool, upsert: bool) -> RunRequest:
    expected = read_expected(argument)
    if upsert and (outlines := [f"/{command.name}" for command in expected if not command.complete]):
        raise InputError(
            f"--register-commands needs a whole schema, with a description, for {' '.join(outlines)}",
            "Give --expect-commands a JSON file of the commands as Discord takes them.",
        )
    if in_guild and not (
        request.sandbox or resolve.target(request.project, Platform.DISCORD, request.flags).guild_id
    ):
        raise InputError("--command-scope guild needs the server's id", "Add --guild-id.")

    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        guild = target.guild_id if in_guild else None
        if upsert:
            registered = await application.commands(guild)
            await register(
                application, [one for one in expected if compare([one], registered).differences], guild
            )
        return await judge_registration(application, expected, guild)

    # A file is the bot's whole set, however short. One name typed by hand is a spot check.
    one = len({command.name for command in expected}) == 1 and not names_file(argument)
    name = "slash_registration_one" if one else "slash_registration"
    cell = coded_cell(MATRIX, name, [in_guild, [dict(command.schema) for command in expected]])
    return replace(request, probes=(*request.probes, application_probe(cell, question)))
