"""The parts that all drivers share."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.chat_events import GapClosed, GapOpened
from harness.core.values import Author, Role
from harness.drivers.pacing import Pacer, Rate
from harness.drivers.telegram.account_lock import AccountLock
from harness.drivers.watching import Gaps, Reactions, Recent
from harness.errors import Blocked
from tests.support import ROOT

BOT = Author(1, Role.BOT)


def test_overlapping_losses_are_one_gap_and_one_real_loss_taints_it():
    events = []
    gaps = Gaps(events.append)
    gaps.open("hole")
    gaps.missed("connection")
    gaps.close("hole", lossless=True)
    gaps.close("hole", lossless=True)
    assert events == [GapOpened(), GapClosed(lossless=False)]


def test_a_reading_of_history_never_undoes_a_newer_reaction():
    events = []
    reactions = Reactions(events.append)
    before = reactions.mark()
    for _ in range(2):
        reactions.change((5, 9), BOT, "👍", removed=False)
    reactions.set((5, 9), [], before)
    assert [event.removed for event in events] == [False]
    reactions.set((5, 9), [], reactions.mark())
    assert [event.removed for event in events] == [False, True]


def test_memory_keeps_only_what_is_recent():
    recent = Recent()
    for key in [*range(Recent.size), 0, "new"]:
        recent[key] = key
    assert (len(recent), 0 in recent, 1 in recent) == (Recent.size, True, False)


@given(st.lists(st.floats(0, 5), min_size=25, max_size=50))
def test_paced_calls_keep_to_every_rate(pauses):
    pacer, rates, now, times = Pacer(), [Rate("chat", 1, 1), Rate("chat", 20, 60)], 0.0, []
    for pause in pauses:
        now += pause
        times.append(now + pacer.book(rates, now))
    assert times[0] == pauses[0]
    for rate in rates:
        assert all(b - a >= rate.seconds for a, b in zip(times, times[rate.calls :], strict=False))


def test_a_stored_flood_wait_is_obeyed(tmp_path):
    (tmp_path / "account.wait").write_bytes((ROOT / "tests/fixtures/flood_wait/v1.json").read_bytes())
    with pytest.raises(Blocked, match="told this account to wait"):
        AccountLock(tmp_path / "account").require_no_wait()


@pytest.mark.parametrize("content", ["", "[]", '{"until": "soon"}', '{"version": 1, "until": 1}'])
def test_a_flood_wait_that_is_over_or_damaged_stops_nothing(tmp_path, content):
    (tmp_path / "account.wait").write_text(content)
    assert AccountLock(tmp_path / "account").require_no_wait() is None
