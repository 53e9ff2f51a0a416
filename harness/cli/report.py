"""`harness report`."""

from pathlib import Path

import click

from harness.app.evidence import shown
from harness.app.report import rendered
from harness.cli.evidence import ENVIRONMENT, commit_option, open_evidence, proof_dir_option
from harness.core.values import Environment
from harness.files import atomic
from harness.files.home import private_dir
from harness.files.outputs import REPORT, require_replaceable
from harness.report.html import report_html
from harness.report.markdown import report_markdown

_SUFFIXES = {"html": ".html", "markdown": ".md"}


@click.command()
@click.argument("which", metavar="[RUN_OR_PROOF]", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="PATH",
    help="Where to write it; - for stdout.  [default: report.html; with --transcript, in .harness/]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_SUFFIXES), case_sensitive=False),
    help="The report's format. By default, the file's name decides.",
)
@click.option("--transcript", is_flag=True, help="Include the conversations. Keep such a report private.")
@click.option("--env", type=ENVIRONMENT, help="Read live or sandbox proofs.  [default: the newest proof's]")
@commit_option
@proof_dir_option
def report(
    which: str | None,
    output: str | None,
    form: str | None,
    transcript: bool,
    env: Environment | None,
    commit: str | None,
    proof_dir: Path | None,
) -> None:
    """Write one self-contained page about a run: by default, the newest on each platform.

    It is built from proofs alone, so it is safe to share, unless you add --transcript.
    """
    evidence = open_evidence(proof_dir)
    form = form or ("markdown" if (output or "").lower().endswith((".md", ".markdown")) else "html")
    render = report_html if form == "html" else report_markdown
    if output == "-":
        click.echo(rendered(evidence, render, which, env, commit, transcript=transcript), nl=False)
        return
    default = (private_dir(evidence.project.root) if transcript else Path()) / f"report{_SUFFIXES[form]}"
    path = Path(output) if output else default
    require_replaceable(path, REPORT, "-o")
    data = rendered(evidence, render, which, env, commit, transcript=transcript)
    atomic.replace(path, data, 0o600 if transcript else 0o644)
    click.echo("This report is private: do not publish it." if transcript else "Safe to share.", err=True)
    click.echo(shown(path))
