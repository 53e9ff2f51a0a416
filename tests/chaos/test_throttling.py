"""A rate limit on the harness is reported, and changes no verdict on the bot's speed."""

import anyio
import pytest

from tests.chaos.network_faults import WEATHERS, NetworkFaults
from tests.chaos.parts import PARTS
from tests.chaos.rounds import SENDERS, Round, play_all


async def lifts(server, bot, dice):
    await anyio.sleep(1)
    server.switches.throttle = 0


@pytest.mark.anyio
async def test_a_wait_longer_than_first_within_and_the_timeout_is_reported_and_not_counted(
    tmp_path, monkeypatch
):
    parts = {name: PARTS[name] for name in ("prompt", "sluggish")}
    monkeypatch.setattr("tests.chaos.rounds.PARTS", parts)
    monkeypatch.setitem(WEATHERS, "wait", NetworkFaults({"throttle": 1, "retry_after": 3}, lifts))
    tally = await play_all([Round(sender, "wait", 1, cells=2) for sender in SENDERS], tmp_path, at_once=3)
    assert tally.breaches == []
    assert tally.throttled_cells == tally.count() > 0
    # A second bot's polls are throttled too, and then it cannot always tell whose delay it saw.
    judged = [key for key in tally.verdicts if key[0] != "telegram-second-bot"]
    assert {status for *_, status in judged} == {"passed", "failed"}
