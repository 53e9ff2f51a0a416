"""`harness explore`."""

import secrets
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import click

from harness.app.options import RunOptions
from harness.app.request import base_request
from harness.app.signals import interruptible
from harness.cli import options
from harness.cli.exploring import as_json_object, exploring_progress, show_exploration
from harness.cli.progress import Notes
from harness.cli.running import print_json
from harness.config import resolve
from harness.config.project import Project, load_project
from harness.config.start_command import find_command
from harness.errors import InputError
from harness.explore.exploration import Exploration, for_exploring
from harness.explore.search import Budget
from harness.explore.starting_points import own_matrices
from harness.explore.writing import matrix_text
from harness.files import atomic, outputs
from harness.run.execute import Interrupted
from harness.run.request import RunRequest, exit_code
from harness.run.session import Session
from harness.sandbox.host import demo_bot
from harness.sandbox.supervisor.command import BotCommand

_USUAL_SECONDS = 60.0
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(
    epilog="""\b
Examples:
  harness explore --sandbox --bot-cmd "python bot.py"
  harness explore --sandbox --budget 5m --record matrices/recorded.toml
  harness run --sandbox --matrix found.toml"""
)
@options.together(options.sandbox_options, options.model_options)
@options.platform_option("Explore only this platform. Default: wherever the bot logs in.")
@click.option("--seed", type=int, metavar="S", help="Repeat an earlier run's actions. Default: a new seed.")
@click.option("--budget", metavar="TIME", callback=options.seconds, help="How long to explore. Default: 60s.")
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="Stop after about this many steps, however long it takes.",
)
@click.option(
    "-o",
    "--output",
    type=_FILE,
    default="found.toml",
    help="Write the faults here, as checks. Default: found.toml.",
)
@click.option("--record", type=_FILE, metavar="FILE", help="Also write what works as regression checks.")
@options.json_option
def explore(
    seed: int | None,
    budget: float | None,
    steps: int | None,
    output: Path,
    record: Path | None,
    as_json: bool,
    **typed: Any,
) -> int:
    """Use your bot as many real users would, and report what breaks it. No check is needed.

    It learns the commands and buttons from the bot's own answers. Each fault is confirmed on a fresh bot,
    and written as a check that fails until the bot is fixed. No proof is written.
    """
    if not typed["sandbox"]:
        raise InputError("exploring never runs against the real platforms", "Add --sandbox.")
    if budget == 0:
        raise InputError("--budget cannot be zero", "Write a time such as 60s.")
    if record and record.resolve() == output.resolve():
        raise InputError("--record and -o name the same file", "Give each a file of its own.")
    outputs.require_replaceable(output, outputs.FOUND_MATRIX, "-o")
    if record:
        outputs.require_new(record, "--record")
    project, notes = load_project(), Notes()
    request = _request(RunOptions(**typed), project, notes)
    platforms = typed["platforms"] or tuple(resolve.configured(project))
    seed = secrets.randbelow(100_000) if seed is None else seed
    limits = Budget(budget or (inf if steps else _USUAL_SECONDS), steps or inf)
    with exploring_progress() as progress:
        done = Exploration(request, seed, limits, notes, progress, platforms, records=record is not None)
        interruptible(done.run)
    if done.found:
        checks = [each.check for each in done.found]
        _write(output, matrix_text(outputs.FOUND_HEADING, "found", checks, request.matrices))
    if record and done.recorded:
        _write(
            record,
            matrix_text("# Recorded by `harness explore`.", "recorded", done.recorded, request.matrices),
        )
    show_exploration(done, output, record, typed, as_json=as_json)
    if as_json:
        print_json(as_json_object(done))
    return Interrupted.exit_code if done.interrupted else exit_code(done.status)


def _request(asked: RunOptions, project: Project, notes: Notes) -> RunRequest:
    request = for_exploring(base_request(asked, project))
    Session(request)  # Reads the secrets that the bot must not show.
    return replace(request, bot=request.bot or _bot(project, notes), matrices=own_matrices(request))


def _bot(project: Project, notes: Notes) -> BotCommand:
    if project.bot_cmd:
        return BotCommand.parse(project.bot_cmd)
    if command := find_command(project.root):
        notes.note(f"No --bot-cmd was given, so the bot is started with `{command}`.")
        return BotCommand.parse(command)
    notes.note("No --bot-cmd was given, and no bot was found here, so this explores the demo bot.")
    return demo_bot()


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.replace(path, text.encode(), 0o644)
