"""`harness show`."""

import click

from harness.config.project import load_project
from harness.report.chats import chats_of
from harness.report.terminal import as_text
from harness.run.replay import matching
from harness.run.transcripts import find_transcripts, read_run


@click.command(epilog="\b\nExamples:\n  harness show\n  harness show telegram/dm/ping --run 3f9c2a7d81b0")
@click.argument("cell", required=False)
@click.option("--run", metavar="RUN", help="A run's id, its folder, or one file in it. Default: the latest.")
def show(cell: str | None, run: str | None) -> None:
    """Print a run's conversations, with times, edits, the model's calls, and the bot's errors.

    CELL is a check, such as ping or telegram/dm/ping. The output contains the bot's text, so it is private.
    """
    runs = [read_run(path) for path in find_transcripts(load_project().root, run)]
    wanted = matching([cell] if cell else [], [id for _, plan in runs for id in plan.cells])
    chats = [
        chat for transcript, _ in runs for chat in chats_of(transcript) if not cell or chat.cell in wanted
    ]
    for chat in chats:
        click.secho(as_text(chat.title), bold=True)
        for line in chat.lines:
            click.secho(f"  {as_text(line.caption)}", dim=True)
            # Behind the bar, so that the bot's text cannot pass for a line of ours.
            for text in filter(None, (*(f"was: {text}" for text in line.earlier), line.text, *line.extras)):
                click.echo("\n".join(f"  | {row}" for row in as_text(text).split("\n")))
        click.echo()
    if not chats:
        click.echo("Nothing was said. `harness replay` gives each cell's reason.")
