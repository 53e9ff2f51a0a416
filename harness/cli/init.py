"""`harness init`."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import click

from harness.cli.options import platform_option
from harness.config import resolve
from harness.config.guess import Guess, guess_bot
from harness.config.project import CONFIG, load_project
from harness.config.scaffold import write_files
from harness.core.values import Platform
from harness.errors import InputError
from harness.files.home import PRIVATE
from harness.proof.keys import ensure_keys

EXAMPLES = """\b
Examples:
  harness init
  harness init --bot-cmd "node bot.js" --platform discord
  harness init --github"""


@click.command(epilog=EXAMPLES)
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--bot-cmd", metavar="CMD", help="The command that starts your bot. Guessed if left out.")
@platform_option("Where the bot lives. Repeatable; guessed if left out.")
@click.option("--github", is_flag=True, help="Also write a GitHub Actions workflow.")
def init(folder: Path, bot_cmd: str | None, platforms: tuple[Platform, ...], github: bool) -> None:
    """Set up a folder for your own bot.

    Writes harness.toml, a starter matrix, secrets.toml, keys and ignore rules. It never overwrites a file,
    so it is safe to run again.
    """
    if re.search("[\ud800-\udfff]", bot_cmd or ""):
        raise InputError("--bot-cmd is not UTF-8", "Retype it, or rename the file that it names.")
    folder.mkdir(parents=True, exist_ok=True)
    command, known = _configured(folder)
    bot = guess_bot(folder, (bot_cmd or "").strip() or command, platforms or known)
    configured = command if os.path.lexists(folder / CONFIG) else bot.command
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


def _configured(folder: Path) -> tuple[str | None, tuple[Platform, ...]]:
    """The bot's command and platforms in a project that is already set up."""
    with suppress(InputError):
        project = load_project(folder)
        return project.bot_cmd, tuple(resolve.configured(project))
    return None, ()


def _next_steps(folder: Path, bot: Guess) -> list[str]:
    where = " and ".join(platform.title() for platform in bot.platforms)
    lines = [
        f"\nSet up for {f'`{bot.command}`' if bot.command else 'a bot'} on {where}; {CONFIG} can change that."
    ]
    lines += ["", "Next, with no account:"]
    lines += [f"  cd {shlex.quote(str(folder))}"] if folder != Path() else []
    if not bot.command:
        lines += [f"  # set `bot_cmd` in {CONFIG} to the command that starts your bot: none could be guessed"]
    lines += ["  harness run --sandbox"]
    lines += ["  harness doctor --env sandbox"]
    lines += ["  harness run --sandbox --matrix relay", "  harness fuzz --sandbox"] if bot.agent else []
    if len(bot.platforms) > 1:
        lines += [f"For a bot on one platform, remove the other from `platforms` in {CONFIG}."]
    lines += ["", "Then live, once secrets.toml and the target in harness.toml are filled in:"]
    lines += ["  harness login"] if Platform.TELEGRAM in bot.platforms else []
    return [*lines, "  harness preflight", "  harness run", "  harness doctor"]
