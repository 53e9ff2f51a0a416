import pytest

from harness.core.chat_events import Seen
from harness.core.values import Author, Lane, Message, Place, Role
from harness.drivers.telegram import send_pacing

GROUP, DM = Lane(Place.GROUP, -100), Lane(Place.DM, 7)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("lane", "prompt", "waits"),
    [(GROUP, "Hello", 60), (GROUP, "", 60), (GROUP, "/cancel", 0), (GROUP, None, 0), (DM, "Hello", 0)],
)
async def test_only_new_work_in_a_group_waits_until_the_bot_has_room(monkeypatch, lane, prompt, waits):
    waited = []

    async def throttle(seconds, sink, lane):
        waited.append(seconds)

    monkeypatch.setattr(send_pacing, "throttle", throttle)
    monkeypatch.setattr(send_pacing.anyio, "current_time", lambda: sum(waited))
    pacing = send_pacing.SendPacing(True, lambda event: None)
    for number in range(14):
        pacing.observe(Seen(Message(number, GROUP, Author(1, Role.BOT), "An answer")))
    await pacing.wait_turn(lane, prompt=prompt)
    assert sum(waited) == waits


@pytest.mark.anyio
async def test_a_long_reading_of_history_waits_before_telegram_would_make_it(monkeypatch):
    waits = []

    async def note(seconds, sink, lane):
        waits.append(seconds)

    monkeypatch.setattr("harness.drivers.telegram.send_pacing.throttle", note)
    pacing = send_pacing.SendPacing(True, lambda event: None)
    for _ in range(21):
        await pacing.wait_for_next_page(GROUP)
    assert not any(waits[:20]) and waits[20] > 30
