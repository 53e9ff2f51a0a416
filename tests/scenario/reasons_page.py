"""Writes docs/reasons.md from the code: `python -m tests.scenario.reasons_page`."""

from harness.core.reasons import Reason, Status
from tests.support import ROOT

PAGE = ROOT / "docs" / "reasons.md"
SECTIONS = {
    Status.FAILED: "The bot is at fault. Exit code 1.",
    Status.BLOCKED: "The harness could not tell. Exit code 3, unless something else failed.",
    Status.INCONCLUSIVE: "As blocked.",
    Status.SKIPPED: "The check does not apply. A skip neither passes nor fails a run.",
}


def page():
    lines = ["# Reasons", "", "Every cell that does not pass has one of these. A later release may add more."]
    for status, meaning in SECTIONS.items():
        lines += ["", f"## {status.title()}", "", meaning, "", "| Reason | Means | Fix |", "|---|---|---|"]
        lines += [f"| `{r}` | {r.summary}. | {r.fix} |" for r in Reason if r.status is status]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
