"""`harness replay`."""

from typing import Any

import click

from harness.cli.options import json_option, selection_options, timing_options
from harness.errors import InputError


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
def replay(transcript: str | None, **options: Any) -> int:
    """Judge a stored transcript again, with no network. It writes no proof.

    TRANSCRIPT is a run's folder, its id, or one file in it; the default is the latest run.
    With --matrix, the same conversations are judged against that edited matrix.
    """
    from harness.chat.results import overall
    from harness.cli.progress import say
    from harness.cli.running import print_json, show_cells, verdict_line
    from harness.config.project import load_project
    from harness.matrix.resolve import Overrides
    from harness.matrix.select import selects
    from harness.report.summary import summary
    from harness.run.replay import replay as judge_again
    from harness.run.request import exit_code
    from harness.run.transcripts import find_transcripts

    overrides, names = Overrides(options["timeout"], options["settle"]), options["checks"]
    paths = find_transcripts(load_project().root, transcript)
    parts = [judge_again(path, options["matrices"], options["variables"], overrides) for path in paths]
    header, cells = parts[0][0], [cell for _, results in parts for cell in results]
    for name in names:
        if not any(selects(name, cell.id) for cell in cells):
            raise InputError(
                f"no cell of that run matches `{name}`", "Run `harness replay` to see its cells."
            )
    cells = [cell for cell in cells if not names or any(selects(name, cell.id) for name in names)]
    status = overall(cell.status for cell in cells)
    show_cells(cells, lambda _: "", as_json=options["as_json"])
    say("\n" + verdict_line(status, cells, f"replay of {header.run}"), err=options["as_json"])
    if options["as_json"]:
        print_json(summary(status, header.environment, cells, (), header.run))
    return exit_code(status)
