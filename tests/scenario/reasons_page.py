"""Writes docs/reasons.md from the code: `python -m tests.scenario.reasons_page`."""

from harness.core.reasons import Reason, Status
from tests.support import ROOT

PAGE = ROOT / "docs" / "reasons.md"
INTRODUCTION = """\
# Reasons

When a check does not pass, the harness gives a reason, as in `failed[wrong_place]`. Look it up here
to see what it means and what to do. [Verdicts](verdicts.md) explains how the harness decides.
A later release may add more reasons."""
SECTIONS = {
    Status.FAILED: "The bot is at fault. Exit code 1.",
    Status.BLOCKED: "The harness could not tell. Exit code 3, unless something else failed.",
    Status.INCONCLUSIVE: "Treated like blocked: exit code 3, unless something else failed.",
    Status.SKIPPED: "The check does not apply. A skip neither passes nor fails a run.",
}


def page():
    lines = [INTRODUCTION]
    for status, meaning in SECTIONS.items():
        lines += ["", f"## {status.title()}", "", meaning, "", "| Reason | Means | Fix |", "|---|---|---|"]
        lines += [f"| `{r}` | {r.summary}. | {r.fix} |" for r in Reason if r.status is status]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
