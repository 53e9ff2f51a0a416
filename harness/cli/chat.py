"""`harness chat`."""

import os
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any

import anyio
import click

from harness.app.options import RunOptions
from harness.app.request import base_request
from harness.app.signals import until_stopped
from harness.cli.options import isolation_options, model_options, one_bot_option, platform_option, var_option
from harness.cli.progress import Notes, say
from harness.config import resolve
from harness.config.project import Project, load_project
from harness.errors import InputError
from harness.page.cells import past_run
from harness.page.server import Site, listen, serve
from harness.run.request import RunRequest
from harness.run.transcripts import find_transcripts

EXAMPLES = """\b
Examples:
  harness chat
  harness chat --bot-cmd "python bot.py" --platform telegram
  harness chat --run 3f9c2a7d81b0"""


def _live(options: RunOptions, project: Project) -> AbstractAsyncContextManager[Site]:
    if os.name != "posix":
        raise InputError("`harness chat` starts a bot on Linux and macOS only.", "On Windows, use WSL.")
    pairs = [
        ("--bot-cmd", options.bot_cmd),
        ("--model", options.model),
        ("--model-port", options.model_port),
        *(("--switch", switch) for switch in options.switches),
        *(("--allow-host", host) for host in options.allow_host),
        *(("--var", f"{name}={value}") for name, value in options.variables.items()),
    ]
    flags = [str(word) for flag, value in pairs if value for word in (flag, value)]
    flags += [
        flag
        for flag, given in (("--one-bot", options.one_bot), ("--no-isolate", options.no_isolate))
        if given
    ]
    return _on_its_platforms(base_request(options, project), flags, named=bool(options.platforms))


@asynccontextmanager
async def _on_its_platforms(request: RunRequest, flags: list[str], *, named: bool) -> AsyncIterator[Site]:
    """With no word of where the user's bot lives, that is found out by starting it."""
    # Both are slow to import, and a past run needs no sandbox.
    from harness.explore.platforms import platforms_of
    from harness.page.live import open_chat

    notes, project = Notes(), request.project
    if request.bot and not (named or request.one_bot or resolve.configured(project)):
        request = replace(request, platforms=await platforms_of(request, notes))
    async with open_chat(request, flags, notes) as site:
        yield site


def _open_browser(address: str) -> None:
    # With no display, `webbrowser` would start a text browser in this terminal.
    os.environ.pop("TERM", None)
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


@click.command(epilog=EXAMPLES)
@click.option("--bot-cmd", metavar="CMD", help="The bot to start. Default: the project's, else the demo bot.")
@isolation_options
@one_bot_option
@platform_option("Chat only on this platform. Default: wherever the bot logs in.")
@click.option(
    "--switch",
    "switches",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Change the sandbox's set-up, or inject a fault. Repeatable.",
)
@model_options
@var_option
@click.option("--run", metavar="RUN", help="Show a past run: its id, its folder, or one file in it.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="PORT",
    help="The page's port. Default: a free one.",
)
@click.option("--no-open", is_flag=True, help="Print the page's address, and open no browser.")
def chat(run: str | None, port: int, no_open: bool, **typed: Any) -> int:
    """Talk to your bot in a browser, in the sandbox, and turn the talk into a check.

    The first line of stdout is the page's address, with its key.
    """
    project = load_project()
    if run is not None and any(typed.values()):
        raise InputError("--run shows a past run, and starts no bot.", "Leave out the sandbox's options.")
    opening = (
        _live(RunOptions(sandbox=True, **typed), project)
        if run is None
        else nullcontext(Site(past_run(find_transcripts(project.root, run))))
    )

    async def show() -> None:
        async with opening as site, serve(site, listener) as address:
            click.echo(address.page)
            say(
                "The page is there until you press Ctrl-C. Its address contains a key: keep it to yourself.",
                err=True,
            )
            if not no_open:
                _open_browser(address.once)
            await anyio.sleep_forever()

    with listen(port) as listener:
        return until_stopped(show)
