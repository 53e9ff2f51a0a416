from dataclasses import replace
from types import SimpleNamespace

import anyio
import pytest
from click.testing import CliRunner

from harness.app import demo
from harness.cli import demo as command
from harness.core.reasons import Reason
from harness.sandbox.demo.catalogue import ROWS


@pytest.mark.anyio
@pytest.mark.parametrize("first", ["connection_lost", "fell_behind"])
async def test_a_row_that_was_held_up_is_reported_and_not_tried_again(tmp_path, monkeypatch, first):
    row, reasons = ROWS["dead"], map(Reason, [first, "no_reply"])

    async def execute(request, interrupt):
        cell = SimpleNamespace(id=SimpleNamespace(name=f"discord/{row.checks[0]}"), reason=next(reasons))
        return SimpleNamespace(results=[SimpleNamespace(platform="discord", cells=[cell])])

    monkeypatch.setattr(demo, "execute", execute)
    (comparison,) = await demo.compare_all([row], tmp_path, anyio.Event(), lambda row: None)
    assert comparison.actual == [first]


def test_a_verdict_that_was_not_expected_is_shown_with_its_cause(monkeypatch):
    monkeypatch.setattr(
        command, "ROWS", {"parse-error": replace(ROWS["parse-error"], reason=Reason.WRONG_TEXT)}
    )
    result = CliRunner().invoke(command.demo, ["--all-defects"], standalone_mode=False)
    assert result.return_value == 1
    assert "parse-error on telegram: The message was: 6 * 7 < 43" in result.output
    assert "Look closer: harness demo --defect parse-error" in result.output
