"""Every driver that only watches while a person sends."""

import pytest

from harness.core.actions import Action
from harness.core.chat_events import Seen, Typing
from harness.core.values import Role
from tests.conformance.stage import WATCHERS, word

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("driver", WATCHERS)]


async def test_the_prompt_of_a_person_and_each_revision_of_the_answer_are_seen(server, stage):
    lane = stage.thread
    assert stage.channel.connection.sender_id is None
    assert stage.channel.needs_person(Action.SEND, lane)
    assert not stage.channel.needs_person(Action.WAIT, lane)
    await stage.channel.watch(lane)
    await server.person_says(lane, stage.channel.address(prompt := word(), lane))
    asked = await stage.log.message(prompt, Role.PERSON)
    message_id = await stage.bot.say(lane, draft := word(), reply_to=asked.id)
    assert (await stage.log.message(draft)).reply_to == asked.id
    await stage.bot.edit(lane, message_id, final := word())
    assert (await stage.log.message(final)).lane == asked.lane == lane


async def test_an_answer_that_strays_to_the_parent_is_seen_there(stage):
    await stage.channel.watch(stage.thread)
    await stage.bot.say(stage.group, text := word())
    assert (await stage.log.message(text)).lane == stage.group


async def test_an_instruction_is_never_seen_as_anybody_s_message(driver, stage):
    await stage.channel.watch(stage.group)
    notice = await stage.channel.notify(stage.group, "Please send: @everyone ping")
    await stage.bot.say(stage.group, last := word())
    await stage.log.message(last)
    assert [seen.message.text for seen in stage.log.of(Seen)] == [last]
    assert (notice is None) == (driver == "telegram-person-own-account")
    assert notice is None or not notice.mass_mention


async def test_a_dm_is_watched_or_has_a_stated_obstacle(driver, server, stage):
    if driver == "telegram-person-second-bot":
        assert "cannot see a person's DM" in stage.channel.obstacle(Action.SEND, stage.dm)
        return
    await stage.channel.watch(stage.dm)
    await server.person_says(stage.dm, text := word())
    role = Role.SENDER if driver == "telegram-person-own-account" else Role.PERSON
    assert (await stage.log.message(text, role)).lane == stage.dm


async def test_typing_is_seen_unless_the_driver_says_that_it_is_blind_to_it(driver, stage):
    blind = driver in ("telegram-person-second-bot", "discord-person-polled")
    await stage.channel.watch(stage.group)
    await stage.bot.type(stage.group)
    await stage.bot.say(stage.group, text := word())
    await stage.log.message(text)
    assert (bool(stage.channel.blind_to("typing", stage.group)), not stage.log.of(Typing)) == (blind, blind)
    assert bool(stage.channel.blind_to("typing", stage.dm)) == (driver != "telegram-person-own-account")
    assert stage.channel.needs_person(Action.DELETE, stage.group)
