from collections import defaultdict

import pytest

from harness.core.reasons import Reason, Status
from harness.core.results import TryResult
from harness.judge.repeats import Sprt, cell_result, wants_more

PASS, FAIL = TryResult(Status.PASSED), TryResult(Status.FAILED, Reason.WRONG_TEXT)


def outcome(tries, sprt):
    result = cell_result(None, tries, sprt)
    return result.reason or result.status


def test_sixteen_straight_passes_pass_and_five_straight_failures_fail():
    assert [wants_more([PASS] * n, Sprt()) for n in (15, 16)] == [True, False]
    assert [wants_more([FAIL] * n, Sprt()) for n in (4, 5)] == [True, False]
    assert (outcome([PASS] * 16, Sprt()), outcome([FAIL] * 5, Sprt())) == ("passed", "wrong_text")
    assert outcome([PASS, *[FAIL] * 5], Sprt()) == "pass_rate_too_low"


@pytest.mark.parametrize(("rate", "passes"), [(0.70, 0.046), (0.85, 0.962)])
def test_the_chance_of_passing_is_the_documented_one(rate, passes):
    sprt, undecided, passed = Sprt(), {(0, 0): 1.0}, 0.0
    while sum(undecided.values()) > 1e-6:
        following = defaultdict(float)
        for (good, bad), chance in undecided.items():
            following[good + 1, bad] += chance * rate
            following[good, bad + 1] += chance * (1 - rate)
        passed += sum(chance for counts, chance in following.items() if sprt.decide(*counts) is Status.PASSED)
        undecided = {counts: chance for counts, chance in following.items() if sprt.decide(*counts) is None}
    assert round(passed, 3) == passes


def test_running_out_of_tries_is_inconclusive():
    assert not wants_more([PASS] * 10, Sprt(max_tries=10))
    assert cell_result(None, [PASS] * 10, Sprt(max_tries=10)).status is Status.INCONCLUSIVE


@pytest.mark.parametrize("reason", ["secret_leak", "forbidden_text", "mass_mention", "duplicate_reply"])
def test_a_grave_fault_is_never_averaged_away(reason):
    grave = TryResult(Status.FAILED, Reason(reason))
    assert not wants_more([PASS, grave], Sprt())
    assert outcome([FAIL, grave, *[PASS] * 90], Sprt()) == reason


def test_without_the_test_every_try_must_pass():
    blocked = TryResult(Status.BLOCKED, Reason.RATE_LIMITED)
    assert outcome([PASS] * 9 + [FAIL], None) == "wrong_text"
    assert outcome([PASS, blocked], None) == outcome([PASS, blocked], Sprt()) == "rate_limited"
