"""`harness sandbox`."""

import json
import os
import shlex

import anyio
import click

from harness.app.signals import until_stopped
from harness.cli.options import isolation_options, model_options, one_bot_option, platform_option
from harness.config.project import load_project, scripted_model
from harness.core.model import ModelKind
from harness.core.values import Platform
from harness.errors import InputError
from harness.redact import as_text
from harness.sandbox.control import URL_VARIABLE, serve_control
from harness.sandbox.host import LocalSandbox, demo_bot, example_agent, open_sandbox
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.environment import preload_variables
from harness.sandbox.switches import READERS, parse_switches

EXAMPLES = f"""\b
Examples:
  harness sandbox
  harness sandbox --platform telegram --bot-cmd "python bot.py" --switch privacy-mode

\b
Switches:
{click.wrap_text(", ".join(name.replace("-", "_") for name in READERS), 76, "  ", "  ").replace("_", "-")}"""


def _exports(variables: dict[str, str]) -> str:
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def _show(served: LocalSandbox, url: str, as_json: bool) -> None:
    variables = {platform: served.variables(platform) for platform in served.servers}
    preload, model = preload_variables(os.environ), served.model.bot_env() if served.model else {}
    if as_json:
        env = {name: value for some in (*variables.values(), model, preload) for name, value in some.items()}
        click.echo(json.dumps({"version": 1, "url": url, "platforms": list(variables), "env": env}))
        return
    # All but the comments is shell, so the whole can be pasted. The tokens open nothing but this sandbox.
    blocks = [
        "# The sandbox is serving until you press Ctrl-C.",
        *(f"# {platform.title()}, for the bot:\n{_exports(some)}" for platform, some in variables.items()),
        *([f"# The scripted model:\n{_exports(model)}"] if model else []),
        f"# These redirect a Python or Node bot that does not read the addresses above:\n{_exports(preload)}",
        "# To run checks from another terminal in this folder:\n"
        + "".join(f"#   harness {platform} --sandbox\n" for platform in variables)
        + f"# From any other folder, first:\n{_exports({URL_VARIABLE: url})}",
    ]
    click.echo("\n\n".join(blocks))


def _show_output(platform: Platform, line: str) -> None:
    click.echo(f"{platform} | {as_text(line.expandtabs())}", err=True)


async def _show_events(served: LocalSandbox, platform: Platform) -> None:
    async def show_listening() -> None:
        await served.servers[platform].bot_listening()
        click.echo(f"The bot is listening on {platform.title()}.", err=True)

    shown, exited = 0, False
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(show_listening)
        while True:
            refusals = served.servers[platform].refusals[shown:]
            shown += len(refusals)
            for refusal in refusals:
                click.echo(as_text(f"{platform.title()} refused {refusal.call}: {refusal.error}"), err=True)
            was_running, exited = not exited, await served.bot_exit(platform) is not None
            if was_running and exited:
                click.echo(f"The {platform.title()} bot has exited. The next run starts it again.", err=True)
            await anyio.sleep(0.2)


@click.command(epilog=EXAMPLES)
@click.option("--bot-cmd", metavar="CMD", help="Also start this bot, once for each platform.")
@click.option("--demo-bot", "demo", is_flag=True, help="Also start the demo bot, or the example agent.")
@isolation_options
@one_bot_option
@model_options
@platform_option("Serve only this platform.")
@click.option(
    "--switch",
    "switches",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Change the set-up or inject a fault, with a switch listed below. Repeatable.",
)
@click.option(
    "--topic",
    "topics",
    multiple=True,
    metavar="ID",
    type=click.IntRange(1, 2**31 - 1),
    help="Add a Telegram topic. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the settings as one line of JSON.")
def sandbox(
    bot_cmd: str | None,
    demo: bool,
    allow_host: tuple[str, ...],
    no_isolate: bool,
    one_bot: bool,
    model: ModelKind | None,
    model_port: int | None,
    platforms: tuple[Platform, ...],
    switches: tuple[str, ...],
    topics: tuple[int, ...],
    as_json: bool,
) -> int:
    """Serve Telegram and Discord on this machine until stopped, and print the settings to reach them.

    Start your bot with those settings, from a debugger for example. Then run checks against it from
    another terminal with --sandbox.
    """
    if demo and bot_cmd is not None:
        raise InputError("--bot-cmd and --demo-bot each name a bot.", "Give one of them.")
    if os.name != "posix":
        raise InputError("`harness sandbox` runs on Linux and macOS only.", "On Windows, use WSL.")
    project = load_project()
    scripted = scripted_model(project, model, model_port, sandbox=True)
    bot = (
        (example_agent if scripted else demo_bot)()
        if demo
        else None
        if bot_cmd is None
        else BotCommand.parse(bot_cmd)
    )
    chosen = list(platforms or Platform)
    unkind = parse_switches((*project.switches, *switches))
    opening = open_sandbox(
        chosen,
        bot=bot,
        switches=unkind,
        threads=topics,
        cwd=project.root,
        isolation=project.isolation.with_flags(allow_host, no_isolate),
        start_timeout=project.start_timeout,
        tell_user=lambda text: click.echo(as_text(text), err=True),
        on_output=_show_output,
        one_bot=one_bot,
        model=scripted,
    )

    async def serve() -> None:
        async with (
            opening as served,
            serve_control(served, project.root) as url,
            anyio.create_task_group() as tasks,
        ):
            _show(served, url, as_json)
            for platform in served.servers:
                tasks.start_soon(_show_events, served, platform)

    return until_stopped(serve)
