"""What Telegram documents that it may do, and the sandbox does only when a test makes it."""

import anyio
import pytest

from harness.core.chat_events import Deleted, GapClosed, GapOpened, Seen, Throttled
from harness.drivers.base import Prompt
from harness.drivers.calls import TIMEOUTS
from harness.errors import Blocked
from harness.sandbox.telegram.model import OTHER_DC, Content, File
from harness.sandbox.telegram.mtproto import service
from harness.sandbox.telegram.refusals import TelegramError
from tests.conformance.key_exchange import offer_key_exchange
from tests.conformance.stage import settings_for, staged, word

pytestmark = pytest.mark.anyio
second_bot = pytest.mark.parametrize("driver", ["telegram-second-bot"])


@pytest.fixture
def driver():
    return "telegram-account"


@pytest.fixture
def quick_holes(monkeypatch):
    monkeypatch.setattr("harness.drivers.telegram.feed._HOLE_WAIT", 0.02)
    monkeypatch.setattr("harness.drivers.telegram.feed._LONGEST_LAG", 0.1)


@pytest.fixture
def calls(monkeypatch):
    """The names of the MTProto calls that were answered."""
    names = []
    for name, handler in service._HANDLERS.items():

        def counted(call, request, name=name, handler=handler):
            names.append(name)
            return handler(call, request)

        monkeypatch.setitem(service._HANDLERS, name, counted)
    return names


@pytest.fixture
def keys_abroad(server, monkeypatch):
    return offer_key_exchange(server, monkeypatch)


def refuse(monkeypatch, method, error, code):
    refused = []

    def handler(call, request):
        refused.append(request)
        raise TelegramError(error, code)

    monkeypatch.setitem(service._HANDLERS, method, handler)
    return refused


async def file_abroad(server, stage, content):
    world, text = server.world, word()
    world.post(world.bot, world.dm, Content(text, file=File("document", content, "a.bin", dc=OTHER_DC)))
    message = await stage.log.message(text)

    async def download():
        return b"".join([piece async for piece in stage.channel.download(message, message.attachments[0])])

    return download


async def test_a_file_in_another_data_centre_takes_one_sign_in_for_the_run(server, stage, keys_abroad, calls):
    download = await file_abroad(server, stage, content := bytes(range(256)) * 2500)
    assert await download() == content
    assert stage.log.gaps == []
    server.drop_connections()
    await stage.log.event(GapClosed)
    assert await download() == content
    assert len(keys_abroad) == calls.count("auth.exportAuthorization") == 1


async def test_a_refusal_by_another_data_centre_blocks_only_that_download(server, stage, keys_abroad):
    download = await file_abroad(server, stage, b"bytes")
    await download()
    keys_abroad[0].authorised = False
    with pytest.raises(Blocked, match="data centre 4") as blocked:
        await download()
    assert blocked.value.reason == "connection_lost"
    assert await download() == b"bytes"


async def test_a_supergroup_is_asked_as_often_as_it_says_so_its_updates_keep_coming(driver, server, calls):
    server.mtproto.shared.journal(server.world.user).channel_timeout = 1
    async with staged(settings_for(driver, server)) as stage:
        assert calls.count("updates.getChannelDifference") == 1
        await stage.log.until(lambda: calls.count("updates.getChannelDifference") > 1)
        await stage.bot.say(stage.group, text := word())
        assert await stage.log.message(text)
        assert stage.log.gaps == []


async def test_an_answer_that_is_never_pushed_is_found_by_asking(driver, server, quick_holes):
    server.mtproto.shared.journal(server.world.user).channel_timeout = 1
    async with staged(settings_for(driver, server)) as stage:
        server.mtproto.shared.journal(server.world.user).channel_pushed_until = 0
        server.world.post(server.world.bot, server.world.group, Content(text := word()))
        assert await stage.log.message(text)
        assert stage.log.gaps == []


async def test_an_edit_that_is_never_pushed_is_a_gap_with_a_loss(server, stage, quick_holes):
    server.mtproto.shared.journal(server.world.user).subscribers = []
    server.mtproto.shared.journal(server.world.user).channel_pushed_until = 0
    await stage.bot.edit(stage.group, await stage.bot.say(stage.group, "shown for a moment"), "final")
    assert [message.text for message in await stage.channel.history(stage.group)] == ["final"]
    assert stage.log.outcomes == [False]


@pytest.mark.parametrize("place", ["dm", "group", "thread"])
async def test_history_is_not_trusted_until_what_was_never_pushed_is_a_gap(server, stage, quick_holes, place):
    lane, journal = getattr(stage, place), server.mtproto.shared.journal(server.world.user)
    listeners, journal.subscribers = journal.subscribers, []
    await stage.bot.delete(lane, await stage.bot.say(lane, "shown for a moment"))
    journal.subscribers = listeners
    assert list(await stage.channel.history(lane)) == []
    assert stage.log.outcomes == [False]


async def test_a_missed_update_about_another_chat_loses_nothing(server, stage, quick_holes):
    world, journal = server.world, server.mtproto.shared.journal(server.world.user)
    listeners, journal.subscribers = journal.subscribers, []
    world.post(world.person, world.private(world.person, world.user), Content("private"))
    journal.subscribers = listeners
    await stage.channel.history(stage.dm)
    assert stage.log.outcomes == [True]


@pytest.mark.parametrize(
    ("error", "code", "reason"),
    [
        ("FROZEN_METHOD_INVALID", 420, "auth_failed"),
        ("USER_MIGRATE_4", 303, "auth_failed"),
        ("AUTH_KEY_DUPLICATED", 406, "auth_failed"),
        ("PEER_FLOOD", 400, "rate_limited"),
    ],
)
async def test_an_account_in_trouble_makes_no_further_call(stage, monkeypatch, error, code, reason):
    refused = refuse(monkeypatch, "messages.sendMessage", error, code)
    for _ in range(2):
        with pytest.raises(Blocked) as blocked:
            await stage.channel.send(stage.group, Prompt(word()))
        assert blocked.value.reason == reason
    assert len(refused) == 1


async def test_slow_mode_is_no_limit_on_the_account(stage, monkeypatch):
    with monkeypatch.context() as slow:
        refuse(slow, "messages.sendMessage", "SLOWMODE_WAIT_900", 420)
        with pytest.raises(Blocked, match="900 s"):
            await stage.channel.send(stage.group, Prompt(word()))
    assert await stage.channel.send(stage.dm, Prompt(word()))


async def test_a_short_slow_mode_is_waited_out(stage, monkeypatch):
    answer = service._HANDLERS["messages.sendMessage"]
    refuse(monkeypatch, "messages.sendMessage", "SLOWMODE_WAIT_1", 420)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stage.channel.send, stage.group, Prompt(text := word()))
        assert await stage.log.event(Throttled) == Throttled(1, stage.group)
        service._HANDLERS["messages.sendMessage"] = answer
    assert [seen.message.text for seen in stage.log.of(Seen)][:1] == [text]


async def test_a_press_that_times_out_as_a_server_error_was_not_answered(stage, monkeypatch):
    await stage.bot.offer(stage.group, text := word())
    message = await stage.log.message(text)
    refused = refuse(monkeypatch, "messages.getBotCallbackAnswer", "Timeout", -503)
    assert await stage.channel.click(message, message.buttons[0]) is None
    assert len(refused) == 1


async def test_a_group_that_shuts_the_account_out_is_not_asked_again_and_again(server, stage, monkeypatch):
    refused = refuse(monkeypatch, "updates.getChannelDifference", "CHANNEL_PRIVATE", 400)
    pauses, sleep = [], anyio.sleep
    monkeypatch.setattr(TIMEOUTS, "quiet", 777)
    monkeypatch.setattr(anyio, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    server.drop_connections()
    await stage.log.until(lambda: refused and 777 in pauses)
    assert (len(refused), stage.log.outcomes) == (1, [None])


@second_bot
@pytest.mark.parametrize("place", ["dm", "thread"])
async def test_a_second_bot_learns_of_a_deletion_when_it_reads_history(server, stage, place):
    lane = getattr(stage, place)
    await stage.channel.send(lane, Prompt(word()))
    await stage.bot.offer(lane, kept := word())
    await stage.channel.send(lane, Prompt(word()))
    await stage.bot.delete(lane, await stage.bot.say(lane, gone := word()))
    await stage.channel.history(lane)
    assert stage.log.of(Deleted) == [Deleted(*(await stage.log.message(gone)).ref)]
    chat = (
        server.world.group if lane.thread else server.world.private(server.world.bot, server.world.sender_bot)
    )
    assert [bool(post.buttons) for post in chat.posts if post.content.text == kept] == [True]


@second_bot
async def test_a_second_bot_learns_by_itself_that_a_status_line_was_replaced(stage):
    await stage.channel.send(stage.thread, Prompt(word()))
    status = await stage.bot.say(stage.thread, "Thinking")
    await stage.bot.delete(stage.thread, status)
    await stage.bot.say(stage.thread, "The answer")
    assert await stage.log.event(Deleted) == Deleted(stage.thread.chat, status)


@second_bot
async def test_a_limit_on_a_second_bot_s_polls_is_a_gap_that_loses_nothing(server, stage):
    server.switches.throttle = 1
    await stage.bot.say(stage.group, word())
    await stage.log.event(GapOpened)
    server.switches.throttle = 0
    await stage.bot.say(stage.group, text := word())
    await stage.channel.history(stage.group)
    assert await stage.log.message(text)
    assert (stage.log.outcomes, len(stage.log.of(Throttled))) == ([True], 1)


@second_bot
async def test_while_a_second_bot_cannot_ask_about_deletions_there_is_a_gap(server, stage):
    for text in ("preview", "answer"):
        await stage.bot.say(stage.thread, text)
    await stage.log.message("answer")
    server.switches.hang = True
    assert (await stage.log.event(GapOpened)).ago < TIMEOUTS.answer


async def test_a_difference_that_is_always_refused_is_no_gap_and_is_asked_for_less_and_less(
    driver, server, monkeypatch
):
    refused = refuse(monkeypatch, "updates.getChannelDifference", "PERSISTENT_TIMESTAMP_OUTDATED", 500)
    async with staged(settings_for(driver, server)) as stage:
        await stage.bot.say(stage.group, text := word())
        await stage.log.message(text)
        assert (await stage.channel.history(stage.group))[-1].text == text
        assert stage.log.gaps == []
        assert len(refused) < 10


async def test_a_hole_that_no_difference_fills_is_a_gap_in_that_group_alone(
    driver, server, monkeypatch, quick_holes
):
    refuse(monkeypatch, "updates.getChannelDifference", "PERSISTENT_TIMESTAMP_OUTDATED", 500)
    async with staged(settings_for(driver, server)) as stage:
        server.mtproto.shared.journal(server.world.user).channel_pushed_until = 0
        server.world.post(server.world.bot, server.world.group, Content(text := word()))
        assert (await stage.channel.history(stage.group))[-1].text == text
        assert stage.log.outcomes == [False]
        assert {gap.chat for gap in stage.log.gaps} == {stage.group.chat}


async def test_the_newest_id_of_a_busy_forum_takes_one_call(server, stage, calls):
    world = server.world
    topic = next(iter(world.group.topics.values()))
    *_, last = [world.post(world.person, world.group, Content("chat"), topic=topic) for _ in range(250)]
    assert await stage.channel.newest(stage.group) == last.id_for(world.user)
    assert calls.count("messages.getHistory") == 1
