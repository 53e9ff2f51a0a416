"""`harness run`, `harness telegram` and `harness discord`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.chat.values import Platform
from harness.cli import lemon, slash, targets
from harness.cli.options import (
    Command,
    json_option,
    level_option,
    parse_shard,
    selection_options,
    timing_options,
    together,
)
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.config.project import Project
    from harness.run.request import Outcome, RunRequest

_FILE = click.Path(dir_okay=False, path_type=Path)


def _run_options(command: Command) -> Command:
    count = click.IntRange(1, 10_000)
    decorate: Callable[[Command], Command] = together(
        selection_options,
        level_option,
        timing_options,
        click.option("--sandbox", is_flag=True, help="Use local servers, with no account and no network."),
        click.option("--bot-cmd", metavar="CMD", help="Run this bot in the sandbox, not the demo bot."),
        click.option(
            "--switch",
            "switches",
            metavar="NAME[=VALUE]",
            multiple=True,
            help="Make the sandbox unkind: privacy-mode, latency=50ms. Repeatable.",
        ),
        click.option("--jobs", type=count, metavar="N", help="Cells at once: 4, or 8 in the sandbox."),
        click.option("--fail-fast", is_flag=True, help="Begin no new cell after a failure."),
        click.option("--shard", metavar="I/N", callback=parse_shard, help="Run one of N even parts."),
        click.option("--per-check-thread", is_flag=True, help="Make a new thread for each check."),
        click.option("--keep-threads", is_flag=True, help="Keep the threads that the run made."),
        click.option("--repeat", type=count, metavar="N", help="Try each cell N times; all must pass."),
        click.option("--sprt", is_flag=True, help="Try each cell until Wald's sequential test decides."),
        click.option("--sprt-p0", type=float, metavar="P", help="The pass rate that must fail: 0.70."),
        click.option("--sprt-p1", type=float, metavar="P", help="The pass rate that must pass: 0.85."),
        click.option("--sprt-alpha", type=float, metavar="P", help="The chance of a wrong pass: 0.05."),
        click.option("--sprt-beta", type=float, metavar="P", help="The chance of a wrong failure: 0.05."),
        click.option("--sprt-max", type=count, metavar="N", help="The most tries: 100."),
        click.option(
            "--test-iterations",
            type=click.IntRange(0, 100),
            default=1,
            metavar="N",
            help="Attempts, with --repair between them: 1. 0 turns the loop off.",
        ),
        click.option("--repair", metavar="HOOK", help="The hook that is given each failure report."),
        click.option("--commit", metavar="SHA", help="The bot's commit, for the proof. Default: git's HEAD."),
        click.option(
            "--proof-dir", type=click.Path(file_okay=False), metavar="DIR", help="Where proofs go: proofs."
        ),
        click.option("--junit", type=_FILE, metavar="PATH", help="Write JUnit XML."),
        click.option("--markdown", type=_FILE, metavar="PATH", help="Append a Markdown summary."),
        json_option,
    )
    return decorate(command)


def _attempts(project: "Project", options: Mapping[str, Any]) -> int:
    attempts, hook = options["test_iterations"], options["repair"]
    if attempts > 1 and not hook:
        raise InputError("--test-iterations needs a hook that repairs the bot", "Add --repair HOOK.")
    if attempts and hook and hook not in project.hooks:
        raise InputError(
            f"there is no hook `{hook}`", f'Add {hook} = ["command"] under [hooks] in harness.toml.'
        )
    return max(attempts, 1)


def _require_writable(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Choose another path.") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied", "Choose another path.")


def _write_reports(outcome: "Outcome", options: Mapping[str, Any]) -> None:
    if path := options["junit"]:
        from harness.report.junit import junit_xml

        path.write_text(junit_xml(outcome.results), encoding="utf-8")
    if path := options["markdown"]:
        from harness.report.markdown import run_summary

        with path.open("a", encoding="utf-8") as file:
            file.write(run_summary(outcome.results))


def _run(platform: Platform | None, options: Mapping[str, Any]) -> int:
    from harness.cli.repairing import run_attempts
    from harness.cli.requests import build_request, rerun_command
    from harness.cli.running import outcome_json, print_json
    from harness.config.project import load_project

    context, project = click.get_current_context(), load_project()
    attempts, loaded = _attempts(project, options), list["RunRequest"]()
    for path in filter(None, map(options.get, ("junit", "markdown", "result_path", "proof_path"))):
        _require_writable(path)

    def load() -> "RunRequest":
        request = build_request(project, platform, options)
        own = options if platform else {}
        if Platform.DISCORD in request.platforms:
            request = slash.apply(request, own)
        for each in request.platforms:
            request = lemon.apply(request, each, own)
        loaded.append(request)
        return request

    outcome, made = run_attempts(
        load,
        lambda cell: rerun_command(context, loaded[-1], cell),
        options["repair"],
        attempts,
        as_json=options["as_json"],
    )
    if options["as_json"]:
        print_json(outcome_json(outcome) | ({"attempts": made} if attempts > 1 else {}))
    _write_reports(outcome, options)
    if platform:
        lemon.export(outcome, platform, options)
    return outcome.exit_code


@click.command(
    epilog="""\b
Examples:
  harness run --sandbox --bot-cmd "python bot.py" --matrix smoke
  harness run --matrix agent --matrix restart --junit out/junit.xml
  harness run --check round_trip --sprt"""
)
@_run_options
@targets.telegram_options
@targets.discord_options
def run(**options: Any) -> int:
    """Run checks on every configured platform at once.

    With no selection, the matrices in harness.toml are run, or else level 1 of `agent`.
    """
    return _run(None, options)


@click.command(
    epilog="""\b
Examples:
  harness telegram --sandbox --topic 35
  harness telegram --bot @my_bot --group -1001234567890 --topic 35 --matrix agent"""
)
@_run_options
@targets.telegram_options
@lemon.telegram_options
def telegram(**options: Any) -> int:
    """Run checks on Telegram.

    With no selection, the matrices in harness.toml are run, or else level 1 of `agent`.
    """
    return _run(Platform.TELEGRAM, options)


@click.command(
    epilog="""\b
Examples:
  harness discord --sandbox --matrix agent
  harness discord --channel-id 123456789012345678 --per-check-thread
  harness discord --wait-slash-click --slash-command "/media status\""""
)
@_run_options
@targets.discord_options
@slash.slash_options
@lemon.discord_options
def discord(**options: Any) -> int:
    """Run checks on Discord.

    With no selection, the matrices in harness.toml are run, or else level 1 of `agent`.
    """
    return _run(Platform.DISCORD, options)
