"""The report as one HTML page, with no script and nothing to fetch."""

from harness.core.values import Place, Platform
from harness.doctor.cells import GateStatus
from harness.proof.schema import ProofCell
from harness.report import wording
from harness.report.drawing import TEMPLATES, draw_chat
from harness.report.page import Report
from harness.report.terminal import tally


def report_html(report: Report) -> str:
    cells = report.cells
    rows: dict[tuple[str, str], list[ProofCell]] = {}
    for cell in wording.worst_first(cells):
        rows.setdefault((cell.matrix, cell.check), []).append(cell)
    return TEMPLATES.get_template("report.html.jinja").render(
        report=report,
        cells=cells,
        rows={
            name: sorted(row, key=lambda cell: list(Place).index(cell.place)) for name, row in rows.items()
        },
        several_matrices=len({cell.matrix for cell in cells}) > 1,
        platforms=[platform for platform in Platform if any(cell.platform is platform for cell in cells)],
        gates=sorted(report.verdict.gates, key=lambda gate: list(GateStatus).index(gate.status)),
        slowest=max((cell.latency_ms.p95 for cell in cells if cell.latency_ms), default=0) or 1,
        wording=wording,
        tally=tally,
        draw_chat=draw_chat,
    )
