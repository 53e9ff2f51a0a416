"""`harness replay`."""

from typing import Any

import click

from harness.app.options import RunOptions
from harness.cli.options import json_option, selection_options, timing_options
from harness.cli.progress import say
from harness.cli.running import print_json, show_cells, verdict_line
from harness.config.project import load_project
from harness.core.results import overall
from harness.matrix.resolve import Overrides
from harness.report.summary import summary
from harness.run.replay import matching
from harness.run.replay import replay as judge_again
from harness.run.request import exit_code
from harness.run.transcripts import find_transcripts


@click.command(
    epilog="""\b
Examples:
  harness replay
  harness replay .harness/runs/3f9c2a7d81b0 --matrix matrices/shop.toml"""
)
@click.argument("transcript", required=False)
@selection_options
@timing_options
@json_option
def replay(transcript: str | None, as_json: bool, **typed: Any) -> int:
    """Judge a stored transcript again, with no network. It writes no proof.

    TRANSCRIPT is a run's folder, its id, or one file in it; the default is the latest run.
    With --matrix, the same conversations are judged against that edited matrix.
    """
    options = RunOptions(**typed)
    overrides, paths = (
        Overrides(options.timeout, options.settle),
        find_transcripts(load_project().root, transcript),
    )
    parts = [judge_again(path, options.matrices, options.variables, overrides) for path in paths]
    header, cells = parts[0][0], [cell for _, results in parts for cell in results]
    wanted = matching(options.checks, [cell.id for cell in cells])
    cells = [cell for cell in cells if cell.id in wanted]
    status = overall(cell.status for cell in cells)
    show_cells(cells, lambda _: "", as_json=as_json)
    say("\n" + verdict_line(status, cells, f"replay of {header.run}"), err=as_json)
    if as_json:
        print_json(summary(status, header.environment, cells, (), header.run))
    return exit_code(status)
