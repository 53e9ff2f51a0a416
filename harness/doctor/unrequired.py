"""What stops a release though no gate asks about it: a failure of this build, and a result that was lost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.config.gates import DEFAULT_MAX_AGE, OTHER_CHECKS
from harness.doctor import actions
from harness.doctor.cells import GateStatus, Ruling, ago, counting, is_fresh, judge_cell
from harness.doctor.evidence import CellKey, Context, Ledger, LostRun, Result
from harness.doctor.gates import Gate
from harness.doctor.proof_settings import doubt_about_build


def judge_the_rest(gates: Sequence[Gate], ledger: Ledger, context: Context) -> list[Ruling]:
    gate = Gate(OTHER_CHECKS, (), max_age=max([DEFAULT_MAX_AGE, *(gate.max_age for gate in gates)]))
    return [*_failures(gates, gate, ledger, context), *_lost(gate, ledger, context)]


def failed_but_skipped(ledger: Ledger, context: Context) -> list[str]:
    """The cells whose failure in this build only `skip` in harness.toml sets aside."""
    skipped = {cell.name: results for cell, results in ledger.standing.items() if context.skips(cell.name)}
    gate = Gate(OTHER_CHECKS, ())
    return [name for name, results in skipped.items() if _has_failed(results, gate, context)]


def failed_but_dismissed(gates: Sequence[Gate], ledger: Ledger, context: Context) -> list[str]:
    """Of the cells that no gate requires. A gate tells of its own."""
    gate = Gate(OTHER_CHECKS, ())
    return [
        cell.name
        for cell, records in sorted(ledger.dismissals.items())
        if not _is_required(cell, gates) and any(counting([each], gate, context) for each in records.values())
    ]


def _is_required(cell: CellKey, gates: Sequence[Gate]) -> bool:
    needs = (need for gate in gates for need in gate.needs)
    selectors = (selector for need in needs for selector in (*need.options, *need.partial))
    return any(selector.takes(cell.matrix, cell.name) for selector in selectors)


def _has_failed(results: Sequence[Result], gate: Gate, context: Context) -> bool:
    return any(result.shows_fault for result in counting(results, gate, context))


def _failures(gates: Sequence[Gate], gate: Gate, ledger: Ledger, context: Context) -> Iterator[Ruling]:
    for cell, results in sorted(ledger.standing.items()):
        if _is_required(cell, gates) or context.skips(cell.name) or not _has_failed(results, gate, context):
            continue
        ruling = judge_cell(results, gate, context)
        if ruling.result and ruling.status is not GateStatus.PASS:
            yield replace(ruling, command=ruling.command or actions.rerun([ruling.result], context))


def _lost(gate: Gate, ledger: Ledger, context: Context) -> Iterator[Ruling]:
    for run in context.unfinished:
        doubt = doubt_about_build(run.build, context)
        if (doubt and doubt.certain) or not is_fresh(run.began, gate.max_age, context):
            continue
        for matrix, name in run.cells:
            text = context.text(matrix)
            removed = text is not None and text.whole and name not in text.digests
            if not (removed or context.skips(name) or _ran_again(matrix, name, run, gate, ledger, context)):
                said = f"{name} began {ago(run.began, context)} in a run that has left no proof"
                yield Ruling(GateStatus.WARN, said, command=actions.run_in(matrix, [name], context))


def _ran_again(matrix: str, name: str, run: LostRun, gate: Gate, ledger: Ledger, context: Context) -> bool:
    cells = [CellKey(matrix, name, unsigned) for unsigned in (False, True)]
    results = [r for cell in cells for r in counting(ledger.standing.get(cell, []), gate, context)]
    skip = ledger.skips.get((cells[0], False))
    return any(result.origin.at > run.began for result in (*results, *([skip] if skip else [])))
