"""`harness fuzz`."""

import json
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from harness.app.fuzz.answers import PAUSE
from harness.app.fuzz.search import FuzzFinding, Search, as_matrix
from harness.app.options import RunOptions
from harness.app.request import base_request
from harness.app.signals import interruptible
from harness.cli import options, targets
from harness.cli.progress import PlainProgress, say
from harness.cli.running import print_json, show_cells
from harness.config.project import load_project
from harness.config.resolve import TargetFlags
from harness.core.model import ModelKind
from harness.errors import InputError
from harness.files.outputs import FUZZ_MATRIX, require_replaceable
from harness.report.terminal import as_text
from harness.run.execute import Interrupted

_SHOWN = 200


@contextmanager
def _phases() -> Iterator[Callable[[str, int], Callable[[], None]]]:
    from rich.console import Console
    from rich.progress import Progress

    shown = sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=not shown) as bar:
        task = bar.add_task("starting", total=None)

        def phase(name: str, total: int) -> Callable[[], None]:
            bar.reset(task, total=total, description=name)
            if total and not shown:
                say(f"{name}: {total} tries", err=True)
            return lambda: bar.advance(task)

        yield phase


def _show(number: int, found: FuzzFinding) -> None:
    def brief(text: str) -> str:
        return as_text(json.dumps(text[:_SHOWN], ensure_ascii=False)) + "…" * (len(text) > _SHOWN)

    why = found.cell.shown.explanation
    say(f"\n✗ {found.case[0]} found_{number}: {found.cell.reason}", err=True)
    say(f"  said   {' then '.join(map(brief, found.text.split(PAUSE)))}", err=True)
    say(f"  shown  {brief(why.actual if why else '')}", err=True)
    if why and why.cause:
        say(f"  cause  {as_text(' '.join(why.cause.split()))}", err=True)
    if not found.alone:
        say(
            "  It passed alone, so the agent may share state between chats. Try --jobs 1.",
            err=True,
        )


@click.command(
    epilog="""\b
Examples:
  harness fuzz --sandbox --bot-cmd "python agent.py"
  harness fuzz --sandbox --cases 1000 --seed 7 -o found.toml
  harness run --sandbox --model scripted --matrix found.toml"""
)
@click.option(
    "--cases",
    type=click.IntRange(1, 100_000),
    default=200,
    metavar="N",
    help="How many answers to try. Default: 200.",
)
@click.option("--seed", type=int, metavar="S", help="Repeat an earlier run's answers. Default: a new seed.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="found.toml",
    help="Write the failures here, as checks. Default: found.toml.",
)
@options.together(options.sandbox_options, options.model_options, options.timing_options)
@options.platform_option("Fuzz only this platform.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="How many answers to try at once on each platform.",
)
@options.together(options.json_option, targets.telegram_options, targets.discord_options)
def fuzz(cases: int, seed: int | None, output: Path, as_json: bool, **typed: Any) -> int:
    """Find model answers that your agent garbles or loses, by having the scripted model generate them.

    The chat must show each answer as the model said it. Failures are shrunk. No proof is written.
    """
    if typed.pop("model") is ModelKind.OWN:
        raise InputError("fuzzing needs the scripted model", "Leave --model out.")
    require_replaceable(output, FUZZ_MATRIX, "-o")
    aim = TargetFlags(**{f.name: typed.pop(f.name) for f in fields(TargetFlags) if f.name in typed})
    asked = RunOptions(target=aim, model=ModelKind.SCRIPTED, **typed)
    request = base_request(asked, load_project())
    seed = secrets.randbelow(100_000) if seed is None else seed
    with _phases() as phase:
        search = Search(request, PlainProgress(), phase)
        interruptible(lambda interrupt: search.run(seed, cases, interrupt))
    for number, each in enumerate(search.found, 1):
        _show(number, each)
    show_cells(search.unjudged, lambda _: "", as_json=True)
    if search.found:
        output.write_text(as_matrix([each.case for each in search.found], "found"), encoding="utf-8")
    status = "failed" if search.found else "blocked" if search.unjudged or search.interrupted else "passed"
    counts = {"tried": search.tried, "failed": search.failed, "unjudged": len(search.unjudged)}
    tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count or name == "tried")
    say(f"\n{status.upper()} (seed {seed}): {tally}", err=as_json)
    if search.found:
        say(f"{len(search.found)} check(s) are in {output}. Run them with --matrix.", err=as_json)
    if as_json:
        found = [{"platform": each.case[0], "reason": each.cell.reason} for each in search.found]
        print_json({"version": 1, "status": status, "seed": seed, **counts, "found": found})
    return Interrupted.exit_code if search.interrupted else {"passed": 0, "failed": 1}.get(status, 3)
