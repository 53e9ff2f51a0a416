"""`harness init`."""

import os
import re
import shlex
from pathlib import Path

import anyio
import click

from harness.app.options import RunOptions
from harness.app.request import base_request
from harness.cli.options import platform_option
from harness.cli.progress import Notes
from harness.config import resolve
from harness.config.project import CONFIG, Project, load_project, read_project
from harness.config.scaffold import STARTER, NewProject, write_files
from harness.config.start_command import find_command
from harness.core.values import Platform
from harness.errors import InputError
from harness.explore.first_look import first_look
from harness.files.home import PRIVATE
from harness.proof.keys import ensure_keys
from harness.redact import as_text, scrub
from harness.run.session import Session

_TO_BE_CHANGED = "python bot.py"
"""With no command at all, a run would test the demo bot."""

EXAMPLES = """\b
Examples:
  harness init
  harness init --bot-cmd "node bot.js" --platform discord
  harness init --github"""


@click.command(epilog=EXAMPLES)
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--bot-cmd", metavar="CMD", help="The command that starts your bot. Guessed if left out.")
@platform_option("A platform that the bot runs on. Repeatable. Default: wherever it logs in.")
@click.option("--github", is_flag=True, help="Also write a GitHub Actions workflow.")
def init(folder: Path, bot_cmd: str | None, platforms: tuple[Platform, ...], github: bool) -> None:
    """Set up a folder for your own bot.

    Starts the bot in the sandbox, and writes starter checks from its answers. Also writes harness.toml,
    secrets.toml, keys and ignore rules. It never overwrites a file, so it is safe to run again.
    """
    if re.search("[\ud800-\udfff]", bot_cmd or ""):
        raise InputError("--bot-cmd is not UTF-8", "Retype it, or rename the file that it names.")
    folder.mkdir(parents=True, exist_ok=True)
    project = _project(folder)
    command = (bot_cmd or "").strip() or project.bot_cmd or find_command(folder)
    platforms = platforms or tuple(resolve.configured(project))
    bot = NewProject(command or _TO_BE_CHANGED, platforms or tuple(Platform))
    if not command:
        _warn(f"No bot was found here. Set `bot_cmd` in {CONFIG} to the command that starts it.")
    elif not os.path.lexists(folder / STARTER):
        bot = _watched(project, bot, platforms)
    configured = project.bot_cmd if os.path.lexists(folder / CONFIG) else bot.command
    had_keys = any((folder / PRIVATE).glob("*.key"))
    signing_key, _ = ensure_keys(folder, None, None)
    done = list(write_files(folder, bot, str(signing_key.public), workflow=github, configured=configured))
    for outcome, name in [*done, ("kept" if had_keys else "created", f"{PRIVATE}/ (keys)")]:
        click.echo(f"{outcome:<9}{name}")
    if ("created", CONFIG) in done:
        click.echo("\n".join(_next_steps(folder, bot)))
    else:
        click.echo(
            f"\n{CONFIG} was left as it is. `harness lint` checks it, and `harness run --sandbox` runs it."
        )


def _project(folder: Path) -> Project:
    """With its settings, if it has some that can be read."""
    try:
        return load_project(folder)
    except InputError:
        return read_project(None, folder)


def _warn(text: str) -> None:
    click.echo(f"{as_text(text)}\n", err=True)


def _watched(project: Project, unseen: NewProject, platforms: tuple[Platform, ...]) -> NewProject:
    click.echo(f"Starting `{as_text(unseen.command)}` in the sandbox, to see what it answers.", err=True)
    again = f"Then delete {CONFIG} and {STARTER}, and run `harness init` again."
    try:
        request = base_request(RunOptions(sandbox=True, bot_cmd=unseen.command), project)
        Session(request)  # Reads the secrets that no starter check may hold.
        bot = anyio.run(first_look, request, platforms, Notes())
    except InputError as error:
        _warn(f"{scrub(str(error))}\n{again}")
        return unseen
    if not bot.checks:
        _warn(
            f"The bot answered no greeting and no command, so the check in {STARTER} will fail.\n"
            "Put a prompt there that it answers, and [[setup]] steps if it must first be set up in the chat."
        )
    return bot


def _next_steps(folder: Path, bot: NewProject) -> list[str]:
    where = " and ".join(platform.title() for platform in bot.platforms)
    lines = [f"\nSet up for `{as_text(bot.command)}` on {where}. {CONFIG} can change that."]
    lines += ["", "Next, with no account:"]
    lines += [f"  cd {shlex.quote(str(folder))}"] if folder != Path() else []
    lines += ["  harness run --sandbox", "  harness doctor --env sandbox", "  harness explore --sandbox"]
    lines += ["  harness run --sandbox --matrix relay", "  harness fuzz --sandbox"] if bot.agent else []
    lines += ["", "Then live, once secrets.toml and the target in harness.toml are filled in:"]
    lines += ["  harness login"] if Platform.TELEGRAM in bot.platforms else []
    return [*lines, "  harness preflight", "  harness run", "  harness doctor"]
