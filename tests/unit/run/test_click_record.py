import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.run.slash.click_record import (
    CLEANUP_FLAGS,
    INVALID,
    MISSING,
    NOT_PROMOTABLE,
    STALE,
    read_click_record,
)
from tests.support import ROOT

SAMPLES = ROOT / "tests/fixtures/click_record"
LEMON = (SAMPLES / "lemon.json").read_text()
BEGAN = datetime(2026, 3, 1, 12, 0, 0, 400_000, UTC)
NOW = BEGAN + timedelta(seconds=20)
ABSENT = object()


def changed(changes):
    record = json.loads(LEMON)
    for dotted, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in dotted.split("."))
        table = record
        for key in parents:
            table = table[key]
        if value is ABSENT:
            del table[last]
        else:
            table[last] = value
    return json.dumps(record)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "click.json"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_click_record(
            path, **{"newer_than": BEGAN, "command": "/media status", "now": NOW} | options
        )

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lemons_record_is_valid_but_verifies_only_the_first_word(read, encoding):
    state = read(LEMON.encode(encoding))
    assert (state.problem, state.command_verified) == (None, False)
    assert "only /media" in state.detail


@pytest.mark.parametrize(
    ("named", "wanted", "problem", "verified"),
    [
        ("media status", "/media status", None, True),
        ("/Media  Status", "media status limit:5", None, True),
        ("media status", "/media", None, True),
        ("unknown", "/media status", None, False),
        (ABSENT, "/media status", None, False),
        ("kanban", None, None, False),
        ("kanban", "/media status", MISSING, False),
        ("media purge", "/media status", MISSING, False),
        ("med", "/media", MISSING, False),
    ],
)
def test_the_command_is_compared_word_by_word(read, named, wanted, problem, verified):
    state = read(changed({"details.command": named}), command=wanted)
    assert (state.problem, state.command_verified) == (problem, verified)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("proof_object", "lemon.discord_live_matrix"),
        ("version", 2),
        ("status", "failed"),
        ("generated_at", ABSENT),
        ("generated_at", "yesterday"),
        ("generated_at", "2026-03-01T12:00:10"),
        ("generated_at", "2026-03-01T12:01:00Z"),
        ("generated_at", "9999-12-31T23:59:59-23:00"),
        ("coverage.real_client_click_proof", "true"),
        ("coverage", ABSENT),
        ("checks.0", ABSENT),
        ("checks.0.status", "skipped"),
        ("checks.1.status", "failed"),
        ("checks", {}),
        ("failed_count", 1),
        ("details.interaction_type", 3),
        ("details.response_type", 5),
        ("details.response_completed", False),
        *((f"cleanup.{flag}", value) for flag in CLEANUP_FLAGS for value in (True, 0, ABSENT)),
    ],
)
def test_a_record_that_breaks_any_rule_is_not_promotable(read, key, value):
    assert read(changed({key: value})).problem is NOT_PROMOTABLE


def test_a_deferred_answer_counts_once_the_record_says_that_it_completed(read):
    assert read(changed({"details.response_type": 5, "details.response_completed": True})).problem is None


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"generated_at": "2026-03-01T12:00:00.399Z"}, STALE),
        ({"generated_at": "2026-03-01T13:59:59+02:00"}, STALE),
        ({"generated_at": "0001-01-01T00:00:00+23:00"}, STALE),
        ({"details.clicked_at": "2026-03-01T11:59:00Z"}, STALE),
        ({"generated_at": "2026-03-01T12:00:00Z"}, None),
        ({"generated_at": "2026-03-01T07:00:01.123456789-05:00"}, None),
    ],
)
def test_only_a_click_made_during_the_wait_is_fresh(read, changes, problem):
    assert read(changed(changes)).problem is problem


def test_a_record_that_was_there_before_the_wait_is_stale_whatever_its_date(read):
    assert read(LEMON, earlier=read(LEMON).digest).problem is STALE


def test_with_no_wait_an_old_record_is_valid(read):
    assert read(LEMON, newer_than=None, now=NOW + timedelta(days=9)).problem is None


def test_a_half_written_record_is_unreadable_at_every_length(read):
    assert {read(LEMON[:length]).problem for length in range(len(LEMON.rstrip()))} == {INVALID}


@pytest.mark.parametrize(
    "content",
    ["[]", "[" * 100_000, b"\xff\xfe\x00", LEMON + " " * 2**20, '{"status": "failed",' + LEMON[1:]],
    ids=["list", "deep", "binary", "huge", "repeated key"],
)
def test_what_is_not_one_json_object_is_unreadable(read, content):
    assert read(content).problem is INVALID


def test_an_absent_file_is_missing_and_a_pipe_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    states = [
        read_click_record(tmp_path / name, newer_than=None, command=None, now=NOW)
        for name in ("none", "pipe")
    ]
    assert [state.problem for state in states] == [MISSING, INVALID]


@given(
    key=st.sampled_from(
        [*json.loads(LEMON), "checks.0", "checks.1.name", "details.command", "details.user_hash"]
    ),
    value=st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    ),
)
def test_any_value_anywhere_gives_a_verdict_with_its_cause(read, key, value):
    state = read(changed({key: value}), person=7)
    assert state.problem is None or state.detail


@pytest.mark.parametrize(
    ("ids", "problem"),
    [({"person": 1001, "application": 2002}, None), ({"person": 7}, MISSING), ({"application": 7}, MISSING)],
)
def test_the_recorders_format_names_its_person_and_application(read, ids, problem):
    state = read((SAMPLES / "recorder-v1.json").read_text(), **ids)
    assert (state.problem, state.command_verified) == (problem, problem is None)
