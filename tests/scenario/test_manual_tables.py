"""The manual's tables of actions, expectations and guards have a row for each that the code has."""

import re

from harness.core.actions import Action
from harness.core.values import Platform
from harness.matrix.model import Expect, Guards
from tests.support import ROOT


def rows(page):
    lines = (ROOT / "docs" / page).read_text().splitlines()
    cells = [
        [cell.strip() for cell in line.strip("|").split(" | ")] for line in lines if line.startswith("| `")
    ]
    return {key: row for row in reversed(cells) for key in re.findall(r"`(\w+)", row[0])}


def test_each_action_is_listed_with_where_it_runs():
    listed = rows("matrices.md")
    for action in Action:
        assert listed[action][-2:] == [action.reach[platform] for platform in Platform], action


def test_each_expectation_and_guard_is_listed():
    assert Expect.model_fields.keys() <= rows("matrices.md").keys()
    assert Guards.model_fields.keys() <= rows("verdicts.md").keys()
