"""Writes docs/sandbox-calls.md from the servers' own tables: `python -m tests.interop.calls_page`."""

import textwrap

from harness.sandbox.discord import calls as discord
from harness.sandbox.telegram import calls as telegram
from tests.support import ROOT

PAGE = ROOT / "docs" / "sandbox-calls.md"
INTRODUCTION = """\
# Calls that the sandbox supports

Use this page to see whether [the sandbox](sandbox.md) implements a call that your bot makes, and where it
behaves differently from the real service. A call that is not listed gets an error, and the run names it.
This page is made from the code by `python -m tests.interop.calls_page`.
"""


def _section(name, calls):
    yield f"\n## {name}\n\n| Area | Calls |\n|---|---|"
    for area, names in calls.supported().items():
        separator = "<br>" if any(" " in call for call in names) else ", "
        yield f"| {area} | {separator.join(f'`{call}`' for call in names)} |"
    yield f"\n### Where it differs from {name}\n"
    for difference in calls.DIFFERENCES:
        yield textwrap.fill(
            f"- {difference}", 120, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )


def page():
    return INTRODUCTION + "\n".join([*_section("Telegram", telegram), *_section("Discord", discord)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
