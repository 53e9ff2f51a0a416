"""JUnit XML: a suite for each platform and a case for each cell. It holds only what a proof may hold.

It fits junit-10.xsd, against which Jenkins's xUnit plugin validates a report.
"""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from harness.core.reasons import Status
from harness.core.results import PlatformResult
from harness.proof.schema import ProofCell
from harness.report import wording

# What could not be judged is an error, not a skip: CI must not show it as green.
_ELEMENTS = {
    Status.FAILED: "failure",
    Status.BLOCKED: "error",
    Status.INCONCLUSIVE: "error",
    Status.SKIPPED: "skipped",
}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(results: Sequence[PlatformResult]) -> str:
    suites = [(result, wording.shareable_cells(result)) for result in results]
    root = Element("testsuites", _totals([cell for _, cells in suites for cell in cells]), name="harness")
    del root.attrib["skipped"]
    for result, cells in suites:
        suite = SubElement(root, "testsuite", _totals(cells), name=result.platform.value)
        facts = {
            "environment": result.environment,
            "sender": result.sender,
            "overrides": wording.overrides(wording.shareable_settings(result)) or None,
            "model": "scripted" if result.scripted_model else None,
            "server": "test" if result.test_server else None,
        }
        figures = {f"{cell.name}.{name}": value for cell in cells for name, value in _figures(cell).items()}
        _properties(suite, {**facts, **figures})
        suite.extend(map(_case, cells))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _totals(cells: Sequence[ProofCell]) -> dict[str, str]:
    kinds = [_ELEMENTS.get(cell.status) for cell in cells]
    counts = {name: str(kinds.count(element)) for name, element in _COUNTS.items()}
    return {"tests": str(len(cells)), **counts, "time": _seconds(cells)}


def _seconds(cells: Sequence[ProofCell]) -> str:
    return f"{sum(attempt.duration_ms for cell in cells for attempt in cell.tries) / 1000:.3f}"


def _figures(cell: ProofCell) -> dict[str, object]:
    figures: dict[str, object] = {"tries": len(cell.tries), "pass_rate": cell.pass_rate}
    if wording.is_flaky(cell):
        figures["flaky"] = "true"
    if cell.latency_ms:
        figures |= {"p50_ms": cell.latency_ms.p50, "p95_ms": cell.latency_ms.p95}
    return figures


def _case(cell: ProofCell) -> Element:
    case = Element(
        "testcase", classname=f"{cell.matrix}.{cell.platform}", name=cell.name, time=_seconds([cell])
    )
    if element := _ELEMENTS.get(cell.status):
        message = f"{cell.reason}: {cell.reason.summary}" if cell.reason else cell.status.value
        problem = SubElement(case, element, message=message)
        if cell.status is not Status.SKIPPED:
            problem.set("type", str(cell.reason or cell.status))
        problem.text = cell.reason.fix if cell.reason else None
    if notes := wording.notes(cell):
        tries = (
            f"try {number}: {attempt.reason or attempt.status} in {attempt.duration_ms} ms"
            for number, attempt in enumerate(cell.tries, 1)
        )
        SubElement(case, "system-out").text = "\n".join([notes, *tries])
    return case


def _properties(parent: Element, values: Mapping[str, object]) -> None:
    properties = SubElement(parent, "properties")
    for name, value in values.items():
        if value is not None:
            SubElement(properties, "property", name=name, value=str(value))
