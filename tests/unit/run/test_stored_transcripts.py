import pytest

from harness.matrix.resolve import Overrides
from harness.run.replay import replay
from tests.support import ROOT


@pytest.mark.parametrize("platform", ["telegram", "discord"])
def test_a_version_1_transcript_gives_the_verdicts_of_its_run(platform):
    _, cells = replay(
        ROOT / "tests" / "fixtures" / "transcript" / f"v1-{platform}.jsonl", [], {}, Overrides()
    )
    assert {cell.id.name: cell.reason or cell.status for cell in cells} == {
        f"{platform}/thread/order": "passed",
        f"{platform}/group/wrong": "wrong_text",
        f"{platform}/any/hooked": "needs_hook",
    }


def test_so_does_one_with_a_scripted_model_and_a_restart():
    _, cells = replay(ROOT / "tests" / "fixtures" / "transcript" / "v1-model.jsonl", [], {}, Overrides())
    assert {cell.id.name: cell.reason or cell.status for cell in cells} == {
        "telegram/dm/said": "passed",
        "telegram/group/unseen": "wrong_context",
        "telegram/group/restarted": "passed",
    }


def test_so_does_one_with_parallel_tools_and_a_refused_request():
    path = ROOT / "tests" / "fixtures" / "transcript" / "v1-strict-model.jsonl"
    _, cells = replay(path, [], {}, Overrides())
    assert {cell.id.name: cell.reason or cell.status for cell in cells} == {
        "telegram/dm/both": "passed",
        "telegram/group/lost_result": "invalid_request",
    }


def test_so_does_one_with_an_exception_a_refused_message_and_solos():
    _, cells = replay(ROOT / "tests" / "fixtures" / "transcript" / "v1-troubles.jsonl", [], {}, Overrides())
    assert {cell.id.name: cell.reason or cell.status for cell in cells} == {
        "telegram/dm/ping": "passed",
        "telegram/group/save": "bot_raised",
        "telegram/thread/lose": "message_refused",
    }


def test_so_does_one_with_an_outage():
    _, cells = replay(ROOT / "tests" / "fixtures" / "transcript" / "v1-outage.jsonl", [], {}, Overrides())
    assert {cell.id.name: cell.status for cell in cells} == {"telegram/any/outage_502": "passed"}


def test_so_does_one_with_effects_and_one_with_a_set_up():
    folder = ROOT / "tests" / "fixtures" / "transcript"
    replays = (replay(folder / f"v1-{name}.jsonl", [], {}, Overrides()) for name in ("effects", "setup"))
    assert {cell.id.check: cell.reason or cell.status for _, cells in replays for cell in cells} == {
        "muted_member_asks": "member_refused",
        **dict.fromkeys(
            ("kick", "pin", "spam_is_logged", "migration", "saved", "price", "blocked"), "passed"
        ),
    }
