"""`harness demo`."""

import tempfile
import textwrap
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import click

from harness.app.demo import Comparison, compare_all, demo_project, demo_run
from harness.app.rerun import rerun_line
from harness.app.signals import interruptible
from harness.cli import running
from harness.cli.doctor import gate_table
from harness.cli.evidence import open_evidence
from harness.cli.options import json_option
from harness.cli.progress import say
from harness.config.project import Project
from harness.core.reasons import Status
from harness.errors import InputError
from harness.matrix.validate import nearest
from harness.proof.keys import local_signing_key
from harness.report.terminal import mark
from harness.sandbox.demo.catalogue import ROWS, Row


def _names(title: str, *, broken: bool) -> str:
    names = ", ".join(row.name for row in ROWS.values() if bool(row.reason) is broken)
    return "\b\n" + textwrap.fill(f"{title}: {names}.", 76, break_on_hyphens=False)


def _row(name: str) -> Row:
    folded = name.strip().lower().replace("_", "-")
    if folded not in ROWS:
        fix = f"{nearest(folded, list(ROWS))}`harness demo --help` lists them."
        raise InputError(f"there is no defect {name[:40]!r}", fix)
    return ROWS[folded]


def _show_gates(project: Project, run: str, *, as_json: bool) -> None:
    # Naming the key keeps the doctor from looking for one among the user's secrets.
    if key := local_signing_key(project.root):
        project = replace(project, trusted_keys=(str(key.public),))
    click.echo("\n" + gate_table(open_evidence(project.proof_dir, project).verdict_of_demo(run)), err=as_json)


def _run(row: Row | None, proof_dir: Path | None, *, as_json: bool) -> int:
    project = demo_project(proof_dir)
    if row:
        say(f"The `{row.name}` bot {row.does}. Expected: {row.reason or Status.PASSED}.", err=True)
    with ExitStack() as resources:
        options, request = demo_run(project, row, resources)
        outcome = running.run_with_progress(request)
    running.show_outcome(outcome, partial(rerun_line, options, request), as_json=as_json)
    if as_json:
        running.print_json(running.outcome_json(outcome))
    if outcome.proofs and not outcome.interrupted:
        _show_gates(project, outcome.results[0].run, as_json=as_json)
    if not (row or outcome.exit_code):
        say("\nSee a fault caught: harness demo --defect twice\nCheck your own bot: harness init", err=True)
    return outcome.exit_code


def _table(comparisons: list[Comparison]) -> str:
    rows = [(" ", "bot", "platform", "expected", "actual")]
    for each in comparisons:
        sign = mark(Status.PASSED if each.agrees else Status.FAILED)
        rows.append((sign, each.row.name, each.platform, each.expected, ", ".join(each.actual)))
    name, platform, expected = (max(len(row[column]) for row in rows) for column in (1, 2, 3))
    return "\n".join(f"{a} {b:{name}}  {c:{platform}}  {d:{expected}}  {e}" for a, b, c, d, e in rows)


def _run_all(*, as_json: bool) -> int:
    finished = count(1)

    def done(row: Row) -> None:
        say(f"[{next(finished)}/{len(ROWS)}] {row.name}", err=True)

    with tempfile.TemporaryDirectory(prefix="harness-demo-") as folder:
        comparisons = interruptible(
            lambda interrupt: compare_all(list(ROWS.values()), Path(folder), interrupt, done)
        )
    wrong = [each for each in comparisons if not each.agrees]
    if as_json:
        status = Status.FAILED if wrong else Status.PASSED
        running.print_json({"version": 1, "status": status, "defects": [c.as_json() for c in comparisons]})
    else:
        say(_table(comparisons))
    say(f"\n{len(comparisons) - len(wrong)} of {len(comparisons)} verdicts are as expected.", err=as_json)
    for each in wrong:
        causes = (attempt.explanation for cell in each.cells for attempt in cell.tries)
        for cause in dict.fromkeys(told.cause for told in causes if told and told.cause):
            say(f"{each.row.name} on {each.platform}: {cause}", err=True)
    for name in dict.fromkeys(each.row.name for each in wrong):
        say(f"Look closer: harness demo --defect {name}", err=True)
    return 1 if wrong else 0


@click.command(epilog=f"{_names('Broken bots', broken=True)}\n\n{_names('Correct bots', broken=False)}")
@click.option("--defect", metavar="NAME", help="Run one of the bots below, on the checks that show it.")
@click.option("--all-defects", is_flag=True, help="Run them all, and compare expected and actual verdicts.")
@click.option(
    "--proof-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to save proofs. Default: proofs.",
)
@json_option
def demo(defect: str | None, all_defects: bool, proof_dir: Path | None, as_json: bool) -> int:
    """Check the demo bot in the sandbox, write proofs, and show the gates.

    It needs no account and no network, and reads no secret.
    """
    if all_defects and (defect is not None or proof_dir):
        raise InputError("--all-defects runs every bot and keeps no proofs", "Give it alone, or with --json.")
    if all_defects:
        return _run_all(as_json=as_json)
    return _run(None if defect is None else _row(defect), proof_dir, as_json=as_json)
