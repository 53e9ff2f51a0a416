"""What the real services do, by their source or by their users' reports, that a driver would not guess."""

import anyio
import pytest

from harness.core.actions import Action
from harness.core.chat_events import Reacted, Seen, Throttled
from harness.core.values import Role
from harness.drivers.base import Prompt
from harness.errors import Blocked
from harness.sandbox.discord import faults
from harness.sandbox.telegram.model import Content
from tests.conformance.stage import settings_for, staged, word

pytestmark = pytest.mark.anyio
account = pytest.mark.parametrize("driver", ["telegram-account"])
second_bot = pytest.mark.parametrize("driver", ["telegram-second-bot"])


def revisions(stage, message):
    return {seen.message for seen in stage.log.of(Seen) if seen.message.ref == message.ref}


@account
@pytest.mark.parametrize("place", ["dm", "thread"])
@pytest.mark.parametrize("edited", [False, True])
async def test_our_own_reaction_is_no_revision_by_the_bot(stage, place, edited):
    lane = getattr(stage, place)
    message_id = await stage.bot.say(lane, text := word())
    if edited:
        await stage.bot.edit(lane, message_id, text := word())
    answer = await stage.log.message(text)
    before = revisions(stage, answer)
    await stage.channel.react(answer, "👍")
    await stage.log.event(Reacted)
    assert list(await stage.channel.history(lane, after=answer.id - 1)) == [answer]
    assert revisions(stage, answer) == before


@second_bot
async def test_a_person_s_reaction_is_no_revision_for_a_second_bot(server, stage):
    await stage.bot.say(stage.group, text := word())
    answer = await stage.log.message(text)
    server.world.react(server.world.person, server.world.group.posts[-1], ["👍"])
    await stage.log.event(Reacted)
    assert revisions(stage, answer) == {answer}


@account
async def test_the_first_reaction_to_a_prompt_reaches_the_bot_as_an_edit(server, stage):
    prompt = await stage.channel.send(stage.dm, Prompt(word()))
    for emoji in ("👍", "🔥"):
        await stage.channel.react(prompt, emoji)
    _, edit = await stage.bot.api.call("getUpdates")
    assert edit["edited_message"]["text"] == prompt.text


@second_bot
async def test_without_bot_to_bot_a_dm_is_skipped_from_its_first_prompt_on(driver, server):
    server.switches.no_bot_to_bot = True
    async with staged(settings_for(driver, server)) as stage:
        with pytest.raises(Blocked, match="Bot-to-Bot") as refused:
            await stage.channel.send(stage.dm, Prompt(word()))
        assert refused.value.reason.status == "skipped"
        assert "Bot-to-Bot" in stage.channel.obstacle(Action.SEND, stage.dm)


@second_bot
@pytest.mark.parametrize("answers", [0, 3])
async def test_a_second_bot_s_queue_is_drained_without_being_made_to_wait(
    server, stage, monkeypatch, answers
):
    server.switches.like_live = True
    inbox = server.bot_api.inboxes[server.world.sender_bot.token]
    slowed, waits = inbox._slowed, []

    def watched(offset, limit, timeout):
        given = slowed(offset, limit, timeout)
        waits.extend([given] if not timeout and given != (limit, timeout) else [])
        return given

    monkeypatch.setattr(inbox, "_slowed", watched)
    for _ in range(6):
        texts = {word() for _ in range(answers)}
        for text in texts:
            server.world.post(server.world.bot, server.world.group, Content(text))
        await stage.channel.history(stage.group, limit=1)
        assert texts <= {seen.message.text for seen in stage.log.of(Seen)}
        assert waits == []


@account
@pytest.mark.parametrize("edited", [False, True])
async def test_a_group_s_late_updates_lose_nothing(server, stage, monkeypatch, edited):
    monkeypatch.setattr("harness.drivers.telegram.feed._HOLE_WAIT", 0.02)
    server.switches.group_lag = 0.3
    message_id = await stage.bot.say(stage.group, first := word())
    if edited:
        await stage.bot.edit(stage.group, message_id, word())
    await stage.channel.send(stage.group, Prompt(word()))
    await stage.channel.history(stage.group)
    assert first in [seen.message.text for seen in stage.log.of(Seen)]
    assert set(stage.log.outcomes) <= {True}


@pytest.mark.parametrize("driver", ["discord-person-polled"])
async def test_polling_leaves_the_bot_a_share_of_its_history_readings(server, stage, monkeypatch):
    # Five in five seconds, five times as fast.
    monkeypatch.setitem(faults._RATES, "GET /channels/{channel_id}/messages", (5, 1.0))
    monkeypatch.setitem(faults._RATES, "GET", (1000, 1.0))
    server.switches.faults_for, server.switches.rate_limits = "both", True
    answers = []
    server.observe(answers.append)
    await stage.channel.watch(stage.dm)
    await stage.log.until(lambda: sum(answer.route.endswith("/messages") for answer in answers) >= 7)
    await server.person_says(stage.dm, text := word())
    await stage.log.message(text, Role.PERSON)
    assert ({answer.status for answer in answers}, stage.log.of(Throttled), stage.log.gaps) == ({200}, [], [])


@pytest.mark.parametrize("driver", ["discord-second-bot"])
async def test_a_link_s_preview_is_not_the_bot_s_words_even_if_it_is_rich(stage):
    own = {"description": "its own words", "url": "https://example.com/page"}
    await stage.bot.say(stage.group, text := "See https://x.com/somebody/status/20?s=1", embeds=[own])
    assert (await stage.log.message(text)).text == f"{text}\nits own words"


@pytest.mark.parametrize("driver", ["discord-second-bot"])
@pytest.mark.parametrize(
    ("written", "is_its_own"),
    [("<https://a.example/b>", True), ("`https://a.example/b`", True), ("https://a.example/b", False)],
)
async def test_an_embed_that_could_be_a_preview_is_only_searched_for_secrets(stage, written, is_its_own):
    await stage.bot.say(stage.group, written, embeds=[{"description": "words", "url": "https://a.example/b"}])
    seen = await stage.log.message(written)
    assert ("words" in seen.text, "words" in seen.links) == (is_its_own, not is_its_own)


@pytest.mark.parametrize("driver", ["telegram-account", "telegram-second-bot"])
async def test_a_prompt_waits_until_the_bot_may_answer_it_and_a_command_does_not(driver, server):
    async with staged(settings_for(driver, server, paced=True)) as stage, anyio.create_task_group() as tasks:
        for _ in range(14):
            await stage.bot.say(stage.group, text := word())
        await stage.log.message(text)
        tasks.start_soon(stage.channel.send, stage.thread, Prompt(word()))
        assert 45 < (await stage.log.event(Throttled)).seconds <= 60
        await stage.channel.send(stage.thread, Prompt("/cancel"))
        await stage.channel.send(stage.dm, Prompt(word()))
        assert len(stage.log.of(Throttled)) == 1
        tasks.cancel_scope.cancel()
