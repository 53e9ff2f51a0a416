"""Turning the faults that were seen into findings: each as a check that a run on a fresh bot has failed."""

from dataclasses import dataclass, replace
from typing import Any

from harness.core.reasons import Reason
from harness.core.results import CellResult
from harness.core.values import Platform
from harness.explore.faults import GUARD_OF, Fault
from harness.explore.moves import Kind, Path, shortest_first
from harness.explore.narrowing import Narrowing
from harness.explore.search import Search
from harness.explore.writing import check_text, matrix_text, name_of
from harness.judge import errors
from harness.matrix.load import parse_matrix
from harness.run.execute import execute

_FOLLOWS = {
    Reason.BOT_EXITED: {Reason.BOT_EXITED},
    Reason.BOT_RAISED: {Reason.BOT_RAISED, Reason.MESSAGE_REFUSED, Reason.BOT_EXITED, Reason.RAW_ERROR},
    Reason.NO_REPLY: {Reason.NO_REPLY, Reason.PRESS_UNANSWERED, Reason.OPERATOR_TIMEOUT},
}
"""The reasons for which a run may fail a check that has this fault."""
_GAPS = (Reason.HOST_REFUSED, Reason.NOT_SUPPORTED)
_MOST_GUARDS_TURNED_OFF = 3


@dataclass(frozen=True, slots=True)
class Finding:
    platform: Platform
    fault: Fault
    path: Path
    name: str
    check: str
    """As TOML."""
    also_at: tuple[str, ...] = ()
    cell: CellResult | None = None
    """What the check gave on a fresh bot. None if it was not run."""

    @property
    def reason(self) -> Reason:
        return (self.is_confirmed and self.cell and self.cell.reason) or self.fault.reason

    @property
    def summary(self) -> str:
        """A lost message is told by the platform's words, even if the bot then raised."""
        why = self.cell.shown.explanation if self.cell else None
        if why and self.reason is Reason.MESSAGE_REFUSED:
            return f"The platform refused {why.actual}"
        return self.fault.summary

    @property
    def is_confirmed(self) -> bool:
        reasons = _FOLLOWS.get(self.fault.reason, {self.fault.reason})
        return self.cell is not None and self.cell.reason in reasons

    @property
    def is_hearsay(self) -> bool:
        """The explorer does not wait as long as the app does, so only a run can say that no answer came."""
        return not self.is_confirmed and self.fault.reason in (Reason.PRESS_UNANSWERED, Reason.NO_REPLY)

    @property
    def follows_from_a_gap(self) -> bool:
        return self.cell is not None and self.cell.reason in _GAPS


def unconfirmed_findings(search: Search, names: list[str]) -> list[Finding]:
    """One for each cause. An error that one kind of move raises in many handlers is one. Adds to `names`."""
    groups: dict[object, list[tuple[Fault, Path]]] = {}
    for fault, paths in search.sightings.paths.items():
        if not paths or Fault(Reason.BOT_EXITED, fault.key) in search.sightings.paths.keys() - {fault}:
            continue
        path = shortest_first(paths)[0]
        is_habit = fault.origin and path.last.kind in (Kind.EDIT, Kind.MEDIA)
        key = (fault.reason, path.last.kind, errors.signature(fault.summary)) if is_habit else fault
        groups.setdefault(key, []).append((fault, path))
    findings = []
    for group in groups.values():
        fault, path = min(group, key=lambda pair: len(pair[1]))
        names.append(name_of(path, names, "" if path.oddity in (Kind.PLAIN, Kind.WRONG) else path.oddity))
        alike = [other for other in search.sightings.untraced if other.summary == fault.summary]
        others = tuple(
            other.origin for other in (*(other for other, _ in group), *alike) if other.key != fault.key
        )
        findings.append(_written(search, Finding(search.platform, fault, path, names[-1], "", others), set()))
    return findings


async def narrowed(search: Search, finding: Finding) -> Finding:
    """With the fewest steps, and with what its check gave on a fresh bot."""
    narrowing = Narrowing(search, finding.fault)
    finding = await _run(search, replace(finding, path=await narrowing.shortened(finding.path)))
    if finding.is_confirmed or finding.follows_from_a_gap or finding.is_hearsay:
        return finding
    if longer := await narrowing.with_what_it_needs(finding.path):
        return await _run(search, replace(finding, path=await narrowing.shortened(longer)))
    return finding


async def _run(search: Search, finding: Finding) -> Finding:
    """As `harness run` would. A guard that fails the check for something else is turned off."""
    off: set[str] = set()
    for _ in range(_MOST_GUARDS_TURNED_OFF):
        finding = _written(search, finding, off)
        matrix = parse_matrix(
            matrix_text("", "found", [finding.check], search.request.matrices), "found.toml"
        )
        request = replace(search.request, matrices=(matrix,), platforms=(search.platform,), store=False)
        (cell,) = (await execute(request)).cells
        finding = replace(finding, cell=cell)
        if finding.is_confirmed or cell.reason not in GUARD_OF or GUARD_OF[cell.reason] in off:
            break
        off.add(GUARD_OF[cell.reason])
    return finding


def _written(search: Search, finding: Finding, off: set[str]) -> Finding:
    path = finding.path
    steps: list[dict[str, Any]] = path.tables
    for count, step in enumerate(steps[:-1], 1):
        if search.was_answered(path.first(count)):
            step["expect"] = {"reply": True}
    # A bot that is fixed may well ignore the last move, so another prompt shows that it is alive.
    if not any("expect" in step for step in steps):
        prompts = search.plan.answered_prompts(path.place)
        harmless = (move for move in prompts if not search.sightings.on_path.get(Path(path.place, (move,))))
        if alive := next((move for move in harmless if move != path.last), None):
            steps.append(alive.table)
        steps[-1]["expect"] = {"reply": True}
    own = {finding.fault.reason, *_FOLLOWS.get(finding.fault.reason, ())}
    earlier = (search.sightings.on_path.get(path.first(count), ()) for count in range(1, len(path) + 1))
    off = off | {
        GUARD_OF[reason] for reasons in earlier for reason in reasons if reason in GUARD_OF.keys() - own
    }
    more: dict[str, Any] = {"description": finding.fault.summary.partition("\n")[0][:200], "timeout": "10s"}
    more |= {"guards": dict.fromkeys(sorted(off), False)} if off else {}
    return replace(finding, check=check_text(finding.name, finding.platform, path, steps, **more))
