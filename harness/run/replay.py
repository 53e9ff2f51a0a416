"""Judging a stored transcript again, against its own matrices or edited ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.reasons import Reason
from harness.core.results import CellId, CellResult
from harness.core.transcript import Header
from harness.errors import Blocked, InputError
from harness.judge.ledger import Ledger
from harness.matrix.checks import Check
from harness.matrix.load import load_matrices, parse_matrix
from harness.matrix.resolve import Overrides
from harness.matrix.select import cells_of, selects
from harness.run.transcripts import read_run
from harness.run.verdicts import final_results, unplayed


def matching(names: Sequence[str], cells: Sequence[CellId]) -> set[CellId]:
    """The cells of a past run that these names select; with no name, all."""
    for name in names:
        if not any(selects(name, cell) for cell in cells):
            raise InputError(
                f"no cell of that run matches `{name}`", "Run `harness replay` to see its cells."
            )
    return {cell for cell in cells if not names or any(selects(name, cell) for name in names)}


def replay(
    path: Path, edited: Sequence[str], variables: Mapping[str, str], overrides: Overrides
) -> tuple[Header, list[CellResult]]:
    transcript, plan = read_run(path)
    header, variables = transcript.header, {**plan.variables, **variables}
    settle = header.settle if overrides.settle is None else overrides.settle
    ledger = Ledger(
        replace(header, timeout=overrides.timeout or header.timeout, settle=settle), transcript.entries
    )
    if ledger.ended_at == float("inf"):
        raise InputError(f"{path} is cut short: it does not reach the end of its run", "Use a whole one.")
    stored = [parse_matrix(matrix.text, matrix.file, variables) for matrix in plan.matrices]
    checks = {(check.matrix, check.name): check for matrix in stored for check in matrix.checks}
    if not edited:
        return header, list(final_results(ledger, plan, checks))

    # An edited copy may have another file name, and so another matrix name.
    new: list[Check] = [check for matrix in load_matrices(edited, variables) for check in matrix.checks]
    by_name = {check.name: check for check in new}
    exact = {(check.matrix, check.name): check for check in new}
    keys = {(cell.matrix, cell.check) for cell in plan.cells if cell.check in by_name}
    checks = {key: exact.get(key) or by_name[key[1]] for key in keys}
    kept = tuple(cell for cell in plan.cells if cell.check in by_name)
    results = list(final_results(ledger, replace(plan, cells=kept), checks))
    known = {check.name for matrix in stored for check in matrix.checks}
    added = (id for check in new if check.name not in known for id in cells_of(check, [header.platform]))
    never_run = unplayed(Blocked(Reason.NOT_RECORDED, "The run had no such check."))
    return header, results + [CellResult.once(id, never_run) for id in added]
