"""`harness list`."""

import json
from typing import Any

import click

from harness.cli.options import json_option, level_option, selection_options
from harness.config.project import load_project
from harness.core.actions import Reach
from harness.core.values import Platform
from harness.matrix.checks import Check, Matrix
from harness.matrix.load import builtin_names, load_matrices
from harness.matrix.select import cells_of, selects
from harness.report.terminal import as_text


def _described(check: Check) -> dict[str, Any]:
    table = check.table
    return {
        "name": check.name,
        "description": table.description,
        "level": table.level,
        "platforms": list(table.platforms),
        "places": list(table.where),
        "opt_in": table.opt_in,
        "hooks": sorted(check.hooks),
        "digest": check.digest,
        "runs": {platform: check.reach(platform) for platform in table.platforms},
    }


def _with_reach(check: Check, platform: Platform) -> str:
    reach = check.reach(platform)
    return platform if reach is Reach.LIVE else f"{platform} ({'never' if reach is Reach.NONE else reach})"


def _lines(matrix: Matrix, checks: list[Check]) -> list[str]:
    rows = [
        (
            check.name,
            f"level {check.table.level}",
            ",".join(_with_reach(check, platform) for platform in check.table.platforms),
            ",".join(check.table.where),
            ("(opt-in) " if check.table.opt_in else "") + check.table.description,
        )
        for check in checks
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(5)]
    lines = [f"{matrix.name}: {matrix.description}" if matrix.description else matrix.name]
    lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return lines + [f"  --var {name}={value!r}" for name, value in checks[0].declared.items()]


@click.command(
    "list",
    epilog="""\b
Examples:
  harness list
  harness list agent --level 2
  harness list --matrix matrices/shop.toml --json""",
)
@click.argument("names", metavar="[MATRIX]...", nargs=-1)
@selection_options
@level_option
@json_option
def list_checks(names: tuple[str, ...], **options: Any) -> None:
    """Show checks and variables: of the named matrices, or of the project's and the built-in ones."""
    project, level, patterns = load_project(), options["level"] or 4, options["checks"]
    variables = project.vars | options["variables"]
    matrices = load_matrices((*names, *options["matrices"]) or project.matrices, variables)
    if not names and not options["matrices"]:
        own = {matrix.name for matrix in matrices}
        matrices += load_matrices([name for name in builtin_names() if name not in own], variables)

    def wanted(check: Check) -> bool:
        named = any(selects(name, id) for name in patterns for id in cells_of(check, list(Platform)))
        return check.table.level <= level and (named or not patterns)

    listed = [(matrix, checks) for matrix in matrices if (checks := list(filter(wanted, matrix.checks)))]
    if options["as_json"]:
        described = [
            {"name": matrix.name, "vars": checks[0].declared, "checks": list(map(_described, checks))}
            for matrix, checks in listed
        ]
        click.echo(json.dumps({"version": 1, "matrices": described}))
    else:
        click.echo(as_text("\n\n".join("\n".join(_lines(*pair)) for pair in listed) or "No check matches."))
