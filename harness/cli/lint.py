"""`harness lint`."""

import json

import click

from harness.app.lint import Linter, Report
from harness.cli.options import json_option, var_option
from harness.errors import InputError
from harness.redact import scrub

EXAMPLES = """\b
Examples:
  harness lint
  harness lint matrices/shop.toml --var user=alice
  harness lint secrets.toml ~/bot/credentials.txt"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@var_option
@json_option
def lint(paths: tuple[str, ...], variables: dict[str, str], as_json: bool) -> int:
    """Validate matrices, harness.toml, secrets and credentials files, or folders of them.

    With no PATH, the whole project. It needs no credentials, runs no command and prints no secret.
    Exits 2 if a file has an error.
    """
    linter = Linter(variables)
    reports = linter.paths(paths) if paths else linter.project()
    failed = any(report.errors for report in reports)
    if as_json:
        files = list(map(_as_json, reports))
        click.echo(
            scrub(json.dumps({"version": 1, "status": "failed" if failed else "passed", "files": files}))
        )
    else:
        for report in reports:
            _show(report)
    return InputError.exit_code if failed else 0


def _as_json(report: Report) -> dict[str, object]:
    problems = [
        {"severity": severity, "line": problem.line, "message": problem.cause, "fix": problem.fix or None}
        for severity, problem in report.problems
    ]
    return {"path": report.path, "kind": report.kind, "problems": problems}


def _show(report: Report) -> None:
    for severity, problem in report.problems:
        click.echo(
            scrub(f"{severity}: {problem}" + (f"\n  fix: {problem.fix}" if problem.fix else "")), err=True
        )
    if not report.errors:
        click.echo(
            scrub(f"ok: {report.path}: {report.kind}" + (f", {report.summary}" if report.summary else ""))
        )
