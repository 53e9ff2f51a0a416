"""Which cells a gate's need is about, and what each of them shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from harness.core.reasons import Reason
from harness.core.values import Environment
from harness.doctor import actions
from harness.doctor.cells import GateStatus, Ruling, counting, is_fresh, judge_cell, worst_first
from harness.doctor.evidence import RANK, CellKey, Context, Ledger, Result
from harness.doctor.gates import NEVER_EVIDENCE, Gate, Need, Selector
from harness.doctor.proof_settings import is_retired

Rulings = dict[str, Ruling]
"""By the cell's name."""


@dataclass(frozen=True, slots=True)
class _Question:
    selector: Selector
    every: bool
    gate: Gate
    ledger: Ledger
    context: Context

    def wants(self, matrix: str, name: str) -> bool:
        return self.selector.takes(matrix, name) and not self.context.skips(name)

    def can_run(self, matrix: str, name: str) -> bool:
        text = self.context.text(matrix)
        return not (text and name in text.sandbox_only and self.context.environment is Environment.LIVE)

    def is_fresh(self, result: Result) -> bool:
        return is_fresh(result.origin.at, self.gate.max_age, self.context)


def judge_need(need: Need, gate: Gate, ledger: Ledger, context: Context) -> list[Ruling]:
    """Worst first. Empty if `skip` in harness.toml names every cell that it is about."""
    options = [_cells(_Question(selector, need.every, gate, ledger, context)) for selector in need.options]
    partial = [
        r for selector in need.partial for r in _cells(_Question(selector, False, gate, ledger, context))
    ]
    rulings = [ruling for option in options for ruling in option]
    shown = [r for option in options if all(r.status is GateStatus.PASS for r in option) for r in option]
    if shown:
        latest = max(ruling.result.origin.at for ruling in shown if ruling.result)
        later = [ruling for ruling in partial if ruling.result and ruling.result.origin.at >= latest]
        rulings = shown + [ruling for ruling in rulings + later if ruling.current]
    else:
        missing = not rulings and not _is_left_out(need, ledger, context)
        rulings += [ruling for ruling in partial if ruling.current]
        rulings += [_missing(need, partial, gate, ledger, context)] if missing else []

    rulings = worst_first(rulings)
    again = [r.result for r in rulings if r.result and r.status is not GateStatus.PASS and not r.command]
    command = actions.rerun(again, context) if again else ""
    return [replace(ruling, command=ruling.command or command) for ruling in rulings]


def _with_results(question: _Question, _: Rulings) -> Iterator[tuple[str, Ruling]]:
    gate, context = question.gate, question.context
    by_name: defaultdict[str, list[Result]] = defaultdict(list)
    for cell, results in question.ledger.standing.items():
        if not question.wants(cell.matrix, cell.name) or (cell.unsigned and not gate.allow_unsigned):
            continue
        # A check that was removed from its matrix is forgotten, unless it found a fault in this build.
        if (
            not is_retired(results[0], context)
            or judge_cell(results, gate, context).status is GateStatus.FAIL
        ):
            by_name[cell.name] += results
    for name, results in by_name.items():
        yield name, judge_cell(sorted(results, key=RANK, reverse=True), gate, context)


def _only_dismissed(question: _Question, found: Rulings) -> Iterator[tuple[str, Ruling]]:
    for cell, records in question.ledger.dismissals.items():
        if cell.name in found or not question.wants(cell.matrix, cell.name):
            continue
        failure = max(records.values(), key=RANK)
        if question.is_fresh(failure) and not is_retired(failure, question.context):
            text = f"{cell.name} has not passed since its failure was dismissed"
            yield cell.name, Ruling(GateStatus.WARN, text, failure)


def _cut_short(question: _Question, found: Rulings) -> Iterator[tuple[str, Ruling]]:
    for (cell, cut_short), skip in question.ledger.skips.items():
        wanted = cell.name not in found and question.wants(cell.matrix, cell.name)
        if cut_short and wanted and question.is_fresh(skip):
            yield cell.name, Ruling(GateStatus.WARN, f"{cell.name} was never run", skip)


def _only_skipped(question: _Question, found: Rulings) -> Iterator[tuple[str, Ruling]]:
    if not (found and question.every):
        return
    # A live gate does not miss a check whose pass it would not count.
    own_model = question.context.environment is Environment.LIVE and not question.gate.allow_scripted_model
    for (cell, cut_short), skip in question.ledger.skips.items():
        if cut_short or cell.name in found or not question.wants(cell.matrix, cell.name):
            continue
        if is_retired(skip, question.context) or (own_model and skip.reason is Reason.NEEDS_MODEL):
            continue
        if not question.can_run(cell.matrix, cell.name):
            continue
        text = f"{cell.name} was skipped ({skip.reason}), and `skip` in harness.toml does not name it"
        yield cell.name, Ruling(GateStatus.WARN, text, skip, actions.after_a_skip(skip, question.context))


def _not_run(question: _Question, found: Rulings) -> Iterator[tuple[str, Ruling]]:
    """A listed matrix says which cells there are, so a run of some of them does not speak for the rest."""
    if not found:
        return
    ledger, context = question.ledger, question.context
    platforms = context.configured | {name.partition("/")[0] for name in found}

    def tried(matrix: str, name: str, digest: str) -> bool:
        if name in found and found[name].status is not GateStatus.PASS:
            return True
        skip = ledger.skips.get((CellKey(matrix, name, False), False))
        results = (ledger.standing.get(CellKey(matrix, name, unsigned), []) for unsigned in (False, True))
        judged = any(r.digest == digest for each in results for r in counting(each, question.gate, context))
        return judged or (skip is not None and skip.digest == digest)

    for matrix in context.matrices:
        text = context.text(matrix)
        if text is None:
            continue
        owed = [
            name
            for name, digest in text.digests.items()
            if name.partition("/")[0] in platforms and name not in text.opt_in
            if question.wants(matrix, name)
            and question.can_run(matrix, name)
            and not tried(matrix, name, digest)
        ]
        command = actions.run_cells(owed, text, context)
        for name in owed:
            yield name, Ruling(GateStatus.WARN, f"{name} of matrix {matrix} was never run", command=command)


# Every way in which a cell comes to a gate's notice. Each row sees the rulings of the rows above it.
_SOURCES: tuple[Callable[[_Question, Rulings], Iterable[tuple[str, Ruling]]], ...] = (
    _with_results,
    _only_dismissed,
    _cut_short,
    _only_skipped,
    _not_run,
)


def _cells(question: _Question) -> list[Ruling]:
    found: Rulings = {}
    for source in _SOURCES:
        found |= dict(source(question, found))
    return [found[name] for name in sorted(found)]


def _is_left_out(need: Need, ledger: Ledger, context: Context) -> bool:
    cells = [(cell.matrix, cell.name) for cell in (*ledger.standing, *(cell for cell, _ in ledger.skips))]
    for matrix in context.matrices:
        text = context.text(matrix)
        cells += [(matrix, name) for name in text.digests] if text else []
    names = [name for matrix, name in cells if any(option.takes(matrix, name) for option in need.options)]
    return bool(names) and all(map(context.skips, names))


def _missing(need: Need, partial: list[Ruling], gate: Gate, ledger: Ledger, context: Context) -> Ruling:
    def newest(results: Iterable[Result]) -> Result | None:
        ours = (r for r in results if any(o.takes(r.cell.matrix, r.cell.name) for o in need.options))
        return max((r for r in ours if not context.skips(r.cell.name)), key=RANK, default=None)

    first = need.options[0]
    text = f"no evidence for {first.pattern}".replace("[!d]*", "*").replace("[gt]*", "*")
    if len(need.options) == 1 and first.matrices:
        text += f" in matrix {first.matrices[0]}"
    command = actions.first_run(need, context)
    uncounted = newest(results[0] for results in ledger.standing.values())
    skip = newest(ledger.skips.values())
    if any(ruling.status is GateStatus.PASS for ruling in partial):
        text = need.not_enough
    elif first.pattern.endswith(NEVER_EVIDENCE):
        text, command = (
            f"{text}: that check is never evidence",
            "harness lint  # after changing `requires`",
        )
    elif uncounted and uncounted.cell.unsigned and not gate.allow_unsigned:
        text += ": a click record checked after the fact is unsigned evidence"
    elif uncounted:
        text += f": the check has changed, and matrix {uncounted.cell.matrix} no longer has that cell"
    elif skip and skip.reason:
        text += f": it was skipped ({skip.reason}). {skip.reason.fix}".rstrip(". ")
    return Ruling(GateStatus.WARN, text, command=command)
