import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from harness.core.reasons import Reason, Status
from harness.core.results import PlatformResult
from harness.core.values import Author, Environment, Lane, Message, Place, Platform, Role, SenderKind
from harness.lemon.flat_proof import _Scan, flat_proof
from harness.lemon.handoff import handoff
from harness.lemon.rows import Row
from harness.redact import Secret
from tests.support import ROOT

LANE = Lane(Place.GROUP, 900100200300400500)
RESULT = PlatformResult(
    "ab", Platform.DISCORD, Environment.LIVE, SenderKind.BOT, "", (), private=frozenset({"4242"})
)
PROMPT = Message(11, LANE, Author(700100, Role.SENDER), "Reply with exactly: RESTART_SEED k4abcdefgh")
ANSWER = Message(12, LANE, Author(800100, Role.BOT), "RESTART_SEED k4abcdefgh")
SEED = Row(
    "discord_restart_replay_seed", Status.PASSED, None, "", "k4abcdefgh", (LANE,), (PROMPT,), (ANSWER,)
)
ROWS = [
    SEED,
    Row("discord_all_slash_registration", Status.SKIPPED, Reason.NOT_RUN),
    Row("discord_dm_prompt_round_trip", Status.BLOCKED, Reason.DISCORD_DM_SETUP_REFUSED, "Code 50007."),
]


def flat(rows, result=RESULT):
    return flat_proof(result, rows, lambda kind, value: f"keyed-{kind}", datetime(2026, 3, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("name", "make"), [("flat-proof", flat), ("result-v1", lambda rows: handoff(RESULT, rows))]
)
def test_both_files_keep_their_published_form(name, make):
    assert make(ROWS) == json.loads((ROOT / f"tests/fixtures/lemon/{name}.json").read_text())


def test_a_blocked_check_fails_the_proof_and_gives_it_its_reason():
    assert (flat(ROWS)["status"], flat(ROWS)["reason_kind"]) == ("failed", "discord_dm_setup_refused")


def test_a_skipped_check_claims_no_coverage_and_skips_alone_complete_nothing():
    proof = flat(ROWS[:2])
    claimed = {flag for flag, value in proof["coverage"].items() if value is True}
    assert (proof["status"], claimed) == ("completed", {"bot_to_bot_sender", "contains_restart_seed"})
    assert flat(ROWS[1:2])["status"] == "skipped"
    assert handoff(RESULT, ROWS[1:2])["ok"] is False


@pytest.mark.parametrize(
    ("private", "flag"),
    [
        (Secret("a-key-of-the-flat-proof-test").reveal(), "includes_raw_bot_tokens"),
        ("aW50ZXJhY3Rpb246MTIz", "includes_raw_interaction_tokens"),
        (str(LANE.chat), "includes_raw_channel_ids"),
        ("700100", "includes_raw_user_ids"),
        ("4242", "includes_raw_application_ids"),
        (ANSWER.text, "includes_raw_message_bodies"),
        ("DISCORD_BOT_TOKEN", "includes_secret_names"),
    ],
)
def test_the_scan_finds_each_kind_and_such_a_name_is_left_out(private, flag):
    assert _Scan(RESULT, ROWS).flags([f"check_{private}"])[flag] is True
    proof = flat([SEED, Row(f"check_{private}", Status.PASSED)])
    assert private not in json.dumps(proof)
    assert set(proof["cleanup"].values()) == {False}


def test_the_result_file_masks_a_secret_in_a_reply():
    leak = Message(12, LANE, ANSWER.author, f"my key is {Secret('another-key-of-this-test').reveal()}")
    assert (
        handoff(RESULT, [Row("x", Status.FAILED, answers=(leak,))])["checks"][0]["replies"][0]["text"]
        == "my key is [secret]"
    )


def test_a_sandbox_proof_holds_no_reason_that_a_live_gate_looks_for():
    proof = flat(ROWS, replace(RESULT, environment=Environment.SANDBOX))
    reasons = [each["reason_kind"] for each in (proof, *proof["checks"])]
    refused = "sandbox_discord_dm_setup_refused"
    assert reasons == [refused, None, "sandbox_not_run", refused]
