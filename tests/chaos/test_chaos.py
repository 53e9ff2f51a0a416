"""Correct and broken bots under every fault. docs/faults.md has the method; `-s` shows the counts."""

import os
import random

import pytest

from tests.chaos.network_faults import WEATHERS
from tests.chaos.parts import PARTS
from tests.chaos.rounds import SENDERS, Round, play_all

pytestmark = pytest.mark.anyio

SEED = int(os.environ.get("CHAOS_SEED", "1"))
CLEARING = [name for name, weather in WEATHERS.items() if weather.clears]
COLUMNS = ((True, "passed"), (True, "blocked"), (False, "failed"), (False, "blocked"))


@pytest.fixture(autouse=True)
def no_word_of_each_drop(caplog):
    caplog.set_level("CRITICAL", logger="telethon")


def judged_share(tally, weathers, **which):
    judged = sum(tally.count(weather=w, status=s, **which) for w in weathers for s in ("passed", "failed"))
    return judged / sum(tally.count(weather=weather, **which) for weather in weathers)


def show(tally):
    print(f"\n{'':26}correct: passed blocked  broken: failed blocked")
    for name, which in [*((w, {"weather": w}) for w in WEATHERS), *((s, {"sender": s}) for s in SENDERS)]:
        print(f"{name:26}", *(f"{tally.count(correct=c, status=s, **which):11}" for c, s in COLUMNS))
    print(f"{tally.count()} cells, {tally.stalled} more left out; {tally.prompts} prompts")
    print(f"{tally.throttled_cells} cells throttled; {tally.replies_before_result} replies before the result")
    print(*tally.breaches, sep="\n")


async def test_every_fault_once(tmp_path):
    senders = random.Random(SEED).sample(list(SENDERS), len(SENDERS))
    rounds = [Round(senders[n % 3], weather, SEED, cells=8) for n, weather in enumerate(WEATHERS)]
    # The ones that never clear take longest.
    tally = await play_all(sorted(rounds, key=lambda r: r.weather in CLEARING), tmp_path, at_once=7)
    show(tally)
    assert tally.breaches == []
    assert tally.stalled < tally.count(), "more than half of the cells were left out"
    assert judged_share(tally, CLEARING, correct=True) > 0.5
    assert judged_share(tally, CLEARING, correct=False) > 0.5


@pytest.mark.soak
async def test_every_fault_with_every_sender_and_bot(tmp_path):
    rounds = [Round(sender, weather, SEED, cells=len(PARTS)) for weather in WEATHERS for sender in SENDERS]
    tally = await play_all(rounds, tmp_path, at_once=6)
    show(tally)
    assert tally.breaches == []
    assert tally.count() > 3000
    assert tally.stalled < tally.count() / 20
    assert tally.throttled_cells > 0 and tally.replies_before_result > 0
    for sender in SENDERS:
        assert judged_share(tally, CLEARING, sender=sender, correct=True) > 0.6
        assert judged_share(tally, CLEARING, sender=sender, correct=False) > 0.6
    assert min(judged_share(tally, [weather]) for weather in CLEARING) > 0.25
