"""`harness run`, `harness telegram` and `harness discord`."""

from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from harness.app.options import RunOptions
from harness.app.repair import RepairLoop
from harness.app.request import build_request
from harness.app.rerun import rerun_line
from harness.app.signals import interruptible
from harness.cli import targets
from harness.cli.options import (
    Decorator,
    json_option,
    level_option,
    model_options,
    parse_shard,
    platform_option,
    sandbox_options,
    selection_options,
    timing_options,
    together,
)
from harness.cli.progress import progress, say
from harness.cli.running import outcome_json, print_json, run_with_progress, show_outcome
from harness.config.project import load_project
from harness.config.resolve import TargetFlags
from harness.core.values import Platform
from harness.errors import InputError
from harness.extensions import extensions
from harness.files.atomic import require_writable
from harness.files.outputs import JUNIT, require_replaceable
from harness.report.junit import junit_xml
from harness.report.markdown import run_summary
from harness.report.terminal import as_text
from harness.run.execute import Interrupted

_FILE = click.Path(dir_okay=False, path_type=Path)
_COUNT = click.IntRange(1, 10_000)
_NO_SELECTION = "With no selection, the matrices in harness.toml are run, or else level 1 of `agent`."

_run_options = together(
    selection_options,
    click.option(
        "--skip", metavar="NAME", multiple=True, help="Leave out a check, named as for --check. Repeatable."
    ),
    level_option,
    timing_options,
    sandbox_options,
    model_options,
    click.option("--spread", is_flag=True, help="Give each check its own chat, and run them all at once."),
    click.option("--watch", is_flag=True, help="Run again when a file is saved. Writes no proof."),
    click.option(
        "--jobs",
        type=_COUNT,
        metavar="N",
        help="How many checks run at once. Default: 4 live, 8 in the sandbox.",
    ),
    click.option("--fail-fast", is_flag=True, help="Start no more checks after a failure."),
    click.option(
        "--shard",
        metavar="I/N",
        callback=parse_shard,
        help="Split the checks into N equal parts, and run part I.",
    ),
    click.option("--per-check-thread", is_flag=True, help="Make a new thread for each check."),
    click.option("--keep-threads", is_flag=True, help="Keep the threads that the run made."),
    click.option("--repeat", type=_COUNT, metavar="N", help="Run each check N times. Every try must pass."),
    click.option(
        "--sprt",
        is_flag=True,
        help="Repeat each check until Wald's sequential test can tell whether it passes often enough.",
    ),
    click.option(
        "--sprt-p0", type=float, metavar="P", help="A pass rate that --sprt should reject. Default: 0.70."
    ),
    click.option(
        "--sprt-p1", type=float, metavar="P", help="A pass rate that --sprt should accept. Default: 0.85."
    ),
    click.option("--sprt-alpha", type=float, metavar="P", help="The chance of a wrong pass. Default: 0.05."),
    click.option(
        "--sprt-beta", type=float, metavar="P", help="The chance of a wrong failure. Default: 0.05."
    ),
    click.option("--sprt-max", type=_COUNT, metavar="N", help="Give up after this many tries. Default: 100."),
    click.option(
        "--test-iterations",
        type=click.IntRange(0, 100),
        default=1,
        metavar="N",
        help="How many attempts to make, running --repair between them. Default: 1. 0 turns the loop off.",
    ),
    click.option("--repair", metavar="HOOK", help="A hook that gets the failure report and fixes the bot."),
    click.option("--commit", metavar="SHA", help="The bot's commit, for the proof. Default: git's HEAD."),
    click.option(
        "--proof-dir",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Where to save proofs. Default: proofs.",
    ),
    click.option("--junit", type=_FILE, metavar="PATH", help="Write JUnit XML."),
    click.option("--markdown", type=_FILE, metavar="PATH", help="Append a Markdown summary."),
    json_option,
)
_slash_options = together(
    click.option("--wait-slash-click", is_flag=True, help="Ask a person to run a slash command, and wait."),
    click.option(
        "--slash-command", metavar="/COMMAND", help="The command to ask for. [default: /media status]"
    ),
    click.option(
        "--click-record",
        type=_FILE,
        help="The file in which the bot records a click. Needed for an ephemeral reply.",
    ),
    click.option(
        "--expect-commands",
        metavar="NAMES|FILE",
        help="Compare the registered commands with these names, or with the schemas in a JSON file.",
    ),
    click.option(
        "--register-commands",
        is_flag=True,
        help="First register the expected commands that are missing or differ.",
    ),
    click.option(
        "--command-scope",
        type=click.Choice(["global", "guild"], case_sensitive=False),
        help="Where the commands are registered. [default: global]",
    ),
)


def _extension_options(platform: Platform) -> Decorator:
    return together(*(partial(extension.add, platform=platform) for extension in extensions("flags")))


def _run(
    *platforms: Platform,
    test_iterations: int,
    repair: str | None,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    watch: bool,
    **typed: Any,
) -> int:
    def take(kind: type) -> dict[str, Any]:
        return {field.name: typed.pop(field.name) for field in fields(kind) if field.name in typed}

    target, own = TargetFlags(**take(TargetFlags)), take(RunOptions)
    options, project = RunOptions(platforms=platforms, target=target, extra=typed, **own), load_project()
    if watch:
        once = {"--repair": repair, "--junit": junit, "--markdown": markdown, "--json": as_json}
        return _watch(options, project.root, next(filter(once.get, once), None))
    loop = RepairLoop.of(project, repair, test_iterations)
    if junit:
        require_replaceable(junit, JUNIT, "--junit")
    if markdown:
        require_writable(markdown)
    with ExitStack() as resources:
        outcome, made = loop.run(
            lambda: build_request(options, project, resources),
            run_with_progress,
            lambda request, done: show_outcome(done, partial(rerun_line, options, request), as_json=as_json),
            partial(say, err=True),
        )
    if as_json:
        print_json(outcome_json(outcome) | ({"attempts": made} if test_iterations > 1 else {}))
    if junit:
        junit.write_text(junit_xml(outcome.results), encoding="utf-8")
    if markdown:
        with markdown.open("a", encoding="utf-8") as file:
            file.write(run_summary(outcome.results))
    for extension in extensions("request"):
        extension.export(outcome, options)
    return outcome.exit_code


def _watch(options: RunOptions, root: Path, unfit: str | None) -> int:
    from harness.app.watch import Watch  # Slow to import.

    if not options.sandbox:
        raise InputError("--watch is for the sandbox, and this would be a live run", "Add --sandbox.")
    if unfit:
        raise InputError(f"{unfit} is for a run that ends, and --watch does not", "Leave one of them out.")
    with ExitStack() as resources:
        watch = Watch(
            root,
            lambda: build_request(options, load_project(), resources),
            progress,
            lambda request, done: show_outcome(done, partial(rerun_line, options, request), as_json=False),
            lambda text: say(as_text(text), err=True),
        )
        interruptible(watch.run)
    return Interrupted.exit_code


@click.command(
    help=f"Run checks on every configured platform at once.\n\n{_NO_SELECTION}",
    epilog="""\b
Examples:
  harness run --sandbox --bot-cmd "python bot.py" --matrix smoke
  harness run --matrix agent --matrix restart --junit out/junit.xml
  harness run --check round_trip --sprt""",
)
@platform_option("Run only on this platform. Repeatable.")
@together(_run_options, targets.telegram_options, targets.discord_options)
def run(platforms: tuple[Platform, ...], **typed: Any) -> int:
    return _run(*platforms, **typed)


@click.command(
    help=f"Run checks on Telegram.\n\n{_NO_SELECTION}",
    epilog="""\b
Examples:
  harness telegram --sandbox --topic 35
  harness telegram --bot @my_bot --group -1001234567890 --topic 35 --matrix agent""",
)
@together(_run_options, targets.telegram_options, _extension_options(Platform.TELEGRAM))
def telegram(**typed: Any) -> int:
    return _run(Platform.TELEGRAM, **typed)


@click.command(
    help=f"Run checks on Discord.\n\n{_NO_SELECTION}",
    epilog="""\b
Examples:
  harness discord --sandbox --matrix agent
  harness discord --channel-id 123456789012345678 --per-check-thread
  harness discord --wait-slash-click --slash-command "/media status\"""",
)
@together(_run_options, targets.discord_options, _slash_options, _extension_options(Platform.DISCORD))
def discord(**typed: Any) -> int:
    return _run(Platform.DISCORD, **typed)
