"""What only Telegram has."""

import os
from dataclasses import replace

import anyio
import pytest

from harness.core.actions import Action
from harness.core.chat_events import GapClosed, GapOpened, Reacted, Seen, Throttled, Typing
from harness.core.values import Button, Format, Lane, Place, Role, Span
from harness.drivers.base import Prompt
from harness.drivers.connect import connect
from harness.drivers.telegram.botapi import open_bot_api
from harness.errors import Blocked, InputError
from harness.redact import Secret
from tests.conformance.stage import Log, refusal, settings_for, staged, word

pytestmark = pytest.mark.anyio
both = pytest.mark.parametrize("driver", ["telegram-account", "telegram-second-bot"])
second_bot = pytest.mark.parametrize("driver", ["telegram-second-bot"])


@pytest.fixture
def driver():
    return "telegram-account"


def aimed(settings, **changes):
    return replace(settings, target=replace(settings.target, **changes))


@pytest.mark.parametrize("place", [Place.DM, Place.THREAD])
async def test_a_press_returns_the_toast_of_the_bot(stage, place):
    await stage.bot.offer(stage.lane(place), text := word())
    message = await stage.log.message(text)

    async def answer():
        query = await stage.bot.next_update("callback_query")
        await stage.bot.api.call(
            "answerCallbackQuery", {"callback_query_id": query["id"], "text": query["data"]}
        )

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer)
        assert await stage.channel.click(message, message.buttons[0]) == "yes"


async def test_an_unanswered_press_is_told_from_a_button_that_is_gone(server, stage):
    server.world.callback_timeout = 0.05
    message_id = await stage.bot.offer(stage.group, text := word())
    message = await stage.log.message(text)
    assert await stage.channel.click(message, message.buttons[0]) is None
    await stage.bot.edit(stage.group, message_id, "no buttons now")
    with pytest.raises(Blocked, match="was gone"):
        await stage.channel.click(message, message.buttons[0])


async def test_a_keyboard_button_sends_its_label(stage):
    keys = [[{"text": "Red"}, {"text": "Phone", "request_contact": True}]]
    await stage.bot.say(stage.dm, text := word(), reply_markup={"keyboard": keys})
    message = await stage.log.message(text)
    assert message.buttons == (
        Button("Red", row=1, column=1),
        Button("Phone", pressable=False, row=1, column=2),
    )
    assert await stage.channel.click(message, message.buttons[0]) == ""
    assert (await stage.bot.next_update("message"))["text"] == "Red"


async def test_a_draft_is_typing_with_text(stage):
    await stage.bot.call("sendMessageDraft", stage.dm, draft_id=1, text="half an ans")
    typing = await stage.log.event(Typing)
    assert (typing.lane, typing.author.role, typing.draft) == (stage.dm, Role.BOT, "half an ans")


@both
async def test_a_rich_message_is_flattened(stage):
    await stage.bot.call(
        "sendRichMessage", stage.group, rich_message={"markdown": "# Title\n\nSome **bold** text"}
    )
    message = await stage.log.message("Title")
    assert (message.text, message.spans) == ("Title\nSome bold text", (Span(Format.BOLD, "bold"),))


@both
async def test_a_rich_message_s_links_and_a_button_s_text_to_copy_are_reported(stage):
    await stage.bot.call(
        "sendRichMessage",
        stage.group,
        rich_message={"markdown": "See [this](https://example.com/a)"},
        reply_markup={"inline_keyboard": [[{"text": "Copy", "copy_text": {"text": "copied"}}]]},
    )
    assert (await stage.log.message("See this")).links == ("copied", "https://example.com/a")


async def test_a_reaction_in_a_dm_is_the_bot_s_and_no_edit(stage):
    prompt = await stage.channel.send(stage.dm, Prompt(word()))
    await stage.bot.react(stage.dm, (await stage.bot.next_update("message"))["message_id"], "👍")
    reacted = await stage.log.event(Reacted)
    assert (reacted.id, reacted.author.role, reacted.emoji) == (prompt.id, Role.BOT, "👍")
    assert {seen.message.text for seen in stage.log.of(Seen)} == {prompt.text}


@both
async def test_a_topic_that_is_not_configured_keeps_its_real_place(driver, server):
    async with staged(aimed(settings_for(driver, server), topics=(35, 1))) as stage:
        assert [lane.thread for lane in stage.channel.connection.lanes] == [None, None, 35]
        elsewhere = Lane(Place.THREAD, stage.group.chat, 16456)
        await stage.bot.say(elsewhere, text := word())
        assert (await stage.log.message(text)).lane == elsewhere


async def test_the_history_of_general_is_found_under_pages_of_other_topics(server, stage):
    await server.person_says(stage.group, "general")
    for number in range(205):
        await server.person_says(stage.thread, str(number))
    assert [message.text for message in await stage.channel.history(stage.group, limit=5)] == ["general"]
    assert [message.text for message in await stage.channel.history(stage.thread)] == list(
        map(str, range(205))
    )


async def test_ordinary_traffic_opens_no_gap(stage):
    for lane in (stage.dm, stage.group):
        prompt = await stage.channel.send(lane, Prompt(word()))
        await stage.channel.edit(prompt, word())
        await stage.channel.react(prompt, "❤️")
    await stage.channel.remove_thread(await stage.channel.create_thread(word()))
    for lane in (stage.dm, stage.group):
        await stage.bot.say(lane, text := word())
        await stage.log.message(text)
    assert stage.log.gaps == []


@both
async def test_a_topic_that_may_not_be_deleted_is_closed(server, stage):
    lane = await stage.channel.create_thread(word())
    server.switches.sender_deny = frozenset({"manage_messages"})
    await stage.channel.remove_thread(lane)
    assert lane.thread not in server.world.group.topics or server.world.group.topics[lane.thread].closed


async def test_a_connection_that_died_in_silence_is_noticed(driver, server, impatient, monkeypatch):
    monkeypatch.setattr("harness.drivers.calls.TIMEOUTS.quiet", 0.05)
    async with staged(settings_for(driver, server)) as stage:
        impatient()
        server.switches.hang = True
        assert (await stage.log.event(GapOpened)).ago >= 0.2
        monkeypatch.undo()
        server.switches.hang = False
        assert await stage.log.event(GapClosed) == GapClosed(lossless=False)


@both
async def test_paced_sends_wait_their_turn_and_say_so(driver, server):
    async with staged(settings_for(driver, server, paced=True)) as stage, anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(stage.channel.send, stage.thread, Prompt(word()))
        await stage.log.until(lambda: len(stage.log.of(Throttled)) == 2)
        tasks.cancel_scope.cancel()
    assert [(round(wait.seconds), wait.lane) for wait in stage.log.of(Throttled)] == [
        (1, stage.thread),
        (2, stage.thread),
    ]


@both
async def test_an_account_in_use_is_refused_with_the_name_of_its_holder(driver, server, stage, monkeypatch):
    monkeypatch.setattr("harness.drivers.telegram.account_lock._LOCK_WAIT", 0)
    assert (
        f"in use by process {os.getpid()}" in (await refusal(InputError, settings_for(driver, server))).cause
    )
    assert await stage.channel.send(stage.group, Prompt(word()))


@both
async def test_a_long_flood_wait_is_remembered_by_the_next_run(driver, server, tmp_path):
    settings = settings_for(driver, server, state_dir=tmp_path)
    async with staged(settings) as stage:
        server.switches.throttle, server.switches.retry_after = 1, 3600
        with pytest.raises(Blocked):
            await stage.channel.send(stage.group, Prompt(word()))
    server.switches.throttle = 0
    blocked = await refusal(Blocked, settings)
    assert blocked.reason == "rate_limited"
    assert "Nothing was sent" in blocked.cause


@both
async def test_the_bot_and_the_group_are_found_by_id_or_by_name(driver, server):
    settings = settings_for(driver, server)
    turned = aimed(settings, bot=str(server.world.bot.id), group="@sandbox_group")
    async with staged(settings) as stage:
        lanes = stage.channel.connection.lanes
    async with connect(replace(turned, bot_token=None), Log().append) as channel:
        assert channel.connection.lanes == lanes
        assert channel.address("/start now", lanes[1]) == "/start@sandbox_bot now"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bot": None}, "is not named"),
        ({"bot": "@nobody_here_bot"}, "finds no bot @nobody_here_bot"),
        ({"bot": "@sandbox_group"}, "is not a Telegram bot"),
        ({"group": "-1009999999999"}, "is in no group"),
        ({"group": "@sandbox_bot"}, "is not a Telegram group"),
        ({"group": None}, "not their group"),
        ({"topics": (35, 777, 2**40)}, f"has no topic 777, {2**40}"),
    ],
)
async def test_a_wrong_target_is_named(driver, server, changes, cause):
    assert cause in (await refusal(InputError, aimed(settings_for(driver, server), **changes))).cause


async def test_a_session_that_is_not_signed_in_is_sent_to_login(driver, server):
    problem = await refusal(InputError, settings_for(driver, server, session=server.new_session()))
    assert "harness login" in problem.fix


async def test_a_missing_session_is_sent_to_login(driver, server):
    assert "harness login" in (await refusal(InputError, settings_for(driver, server, session=None))).fix


@second_bot
async def test_a_second_bot_says_what_it_cannot_do(stage):
    obstacle = stage.channel.obstacle
    assert "cannot press" in obstacle(Action.CLICK, stage.group)
    assert "history" in obstacle(Action.RECALL, stage.group)
    assert "unaddressed" in obstacle(Action.SEND, stage.group, mention=False)
    assert obstacle(Action.SEND, stage.group) is obstacle(Action.SLASH, stage.thread) is None


@second_bot
async def test_a_rival_poller_blocks_the_run_since_it_takes_updates_away(driver, server, stage):
    settings = settings_for(driver, server)
    async with open_bot_api(settings.sender_token, settings.api_url) as rival:
        with pytest.raises(Blocked, match="Something else is taking"), anyio.fail_after(30):
            while True:
                await rival.call("getUpdates")
                await stage.channel.send(stage.group, Prompt(word()))
    assert isinstance(stage.log.gaps[-1], GapOpened)


@second_bot
async def test_what_waited_from_before_the_run_is_history(driver, server):
    await server.bystanders_say(Lane(Place.GROUP, server.world.group.marked_id), "earlier")
    async with staged(settings_for(driver, server)) as stage:
        assert {(seen.message.text, seen.from_history) for seen in stage.log.of(Seen)} == {("earlier", True)}


@second_bot
async def test_a_wrong_second_bot_is_named_and_its_token_is_not_shown(driver, server):
    settings = settings_for(driver, server)
    same = await refusal(InputError, replace(settings, sender_token=settings.bot_token))
    wrong = await refusal(InputError, replace(settings, sender_token=Secret(f"12345678:{'k' * 35}")))
    assert "cannot check itself" in same.cause
    assert "was refused" in wrong.cause
    assert "kkkk" not in str(wrong)
