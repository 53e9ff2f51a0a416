"""The options that `doctor`, `proofs` and `report` share."""

from pathlib import Path

import click

from harness.app.evidence import Evidence
from harness.config.project import Project, load_project
from harness.core.values import Environment

proof_dir_option = click.option(
    "--proof-dir",
    type=click.Path(path_type=Path),
    help="The proof folder, which contains live/ and sandbox/.",
)
commit_option = click.option(
    "--commit",
    metavar="SHA",
    help="Judge this commit. Default: the code in this folder, or for live proofs the newest run's commit.",
)
ENVIRONMENT = click.Choice(Environment, case_sensitive=False)


def open_evidence(proof_dir: Path | None, project: Project | None = None) -> Evidence:
    return Evidence(
        project or load_project(), proof_dir, lambda text: click.echo(f"warning: {text}", err=True)
    )
