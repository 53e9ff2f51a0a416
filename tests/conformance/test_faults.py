"""Every driver that sends, under the sandbox's faults."""

import anyio
import pytest

from harness.core.chat_events import GapClosed, GapOpened, Seen, Throttled
from harness.core.values import Role
from harness.drivers.base import Prompt, Upload
from harness.drivers.calls import TIMEOUTS
from harness.drivers.connect import connect
from harness.errors import Blocked, InputError
from tests.conformance.stage import SENDERS, Log, settings_for, staged, word

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("driver", SENDERS)]


async def posted(server, driver, lane):
    """The lane's texts, read calmly by an observer with history and a session of its own."""
    if driver == "telegram-second-bot":
        settings = settings_for("telegram-account", server)
    elif driver == "telegram-account":
        settings = settings_for(driver, server, session=server.new_session(authorised=True))
    else:
        settings = settings_for("discord-person-polled", server)
    async with connect(settings, Log().append) as channel:
        return [message.text for message in await channel.history(lane)]


async def reason_of(call):
    with pytest.raises(Blocked) as blocked:
        await call
    return blocked.value.reason


def closed(log):
    return log.gaps and isinstance(log.gaps[-1], GapClosed)


@pytest.mark.parametrize("fault", ["drop", "server_errors"])
async def test_no_prompt_is_ever_posted_twice(driver, server, stage, fault):
    texts, sent = [word() for _ in range(8)], {}
    setattr(server.switches, fault, 0.25)
    for text in texts:
        try:
            sent[text] = await stage.channel.send(stage.thread, Prompt(text))
        except Blocked as blocked:
            assert stage.is_bot_api, "only the Bot API cannot repeat a send safely"
            assert blocked.reason == "connection_lost"
    setattr(server.switches, fault, 0)
    found = await posted(server, driver, stage.thread)
    assert len(found) == len(set(found))
    assert sent and set(sent) <= set(found)
    assert all(message.text == text for text, message in sent.items())


async def test_a_dropped_connection_is_a_gap_and_watching_goes_on(server, stage):
    await stage.channel.send(stage.group, Prompt(word()))
    while not stage.log.gaps:
        server.drop_connections()
        await anyio.sleep(0.01)
    during = word()
    await stage.bot.say(stage.group, during)
    await stage.log.until(lambda: closed(stage.log))
    assert await stage.log.message(during)
    assert [type(gap) for gap in stage.log.gaps] == [GapOpened, GapClosed]
    await stage.bot.say(stage.thread, later := word())
    assert (await stage.log.message(later)).lane == stage.thread


async def test_a_gap_is_never_called_lossless_when_a_revision_was_lost(server, stage):
    server.switches.failed_resume = True
    server.switches.latency = 0.05
    hidden = word()
    message_id = await stage.bot.say(stage.group, word())
    await anyio.wait_all_tasks_blocked()
    server.drop_connections()
    await stage.bot.edit(stage.group, message_id, hidden)
    await stage.bot.edit(stage.group, message_id, final := word())
    await stage.log.until(lambda: closed(stage.log))
    read = await stage.channel.history(stage.group) or ()
    texts = [message.text for message in (*read, *(seen.message for seen in stage.log.of(Seen)))]
    assert final in texts
    assert hidden in texts or not all(gap.lossless for gap in stage.log.of(GapClosed))


async def test_the_last_revision_wins_however_events_are_repeated_and_reordered(server, stage):
    server.switches.redeliver = server.switches.reorder = 0.5
    texts = [word() for _ in range(10)]
    message_id = await stage.bot.say(stage.thread, texts[0])
    for text in texts[1:]:
        await stage.bot.edit(stage.thread, message_id, text)
    for text in texts:
        await stage.log.message(text)
    revisions = sorted((seen.message for seen in stage.log.of(Seen)), key=lambda message: message.edited or 0)
    assert list(dict.fromkeys(message.text for message in revisions)) == texts
    await stage.log.until(lambda: not stage.log.gaps or closed(stage.log))


async def test_a_short_limit_is_reported_and_waited_out(server, stage):
    server.switches.throttle, server.switches.retry_after = 1, 0.05

    async def relent():
        await stage.log.event(Throttled, lambda event: event.lane == stage.thread)
        server.switches.throttle = 0

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(relent)
        sent = await stage.channel.send(stage.thread, Prompt(text := word()))
    assert sent.text == text
    assert 0 < stage.log.of(Throttled)[0].seconds <= 1


@pytest.mark.parametrize("seconds", [23 * 3600, 0], ids=["hours", "unspecified"])
async def test_a_limit_with_no_near_end_blocks(server, stage, seconds, monkeypatch):
    monkeypatch.setattr(TIMEOUTS, "unspecified_waits", (0.01, 0.02))
    monkeypatch.setattr(TIMEOUTS, "all_waits", 0.5)
    server.switches.throttle, server.switches.retry_after = 1, seconds
    assert await reason_of(stage.channel.send(stage.group, Prompt(word()))) == "rate_limited"
    assert all(event.seconds < 1 for event in stage.log.of(Throttled))


async def test_a_credential_revoked_in_mid_run_blocks_every_call(server, stage):
    server.switches.revoked = True
    assert await reason_of(stage.channel.send(stage.group, Prompt(word()))) == "auth_failed"
    server.drop_connections()
    assert await reason_of(stage.channel.history(stage.group)) == "auth_failed"
    await stage.log.until(lambda: stage.log.gaps and not closed(stage.log))


async def test_a_credential_refused_at_the_start_is_a_mistake_in_the_input(driver, server):
    server.switches.revoked = True
    with pytest.raises(InputError, match="was refused"):
        async with connect(settings_for(driver, server), Log().append):
            pass


async def test_a_hung_server_blocks_and_history_is_not_passed_off_as_empty(server, stage, impatient):
    impatient()
    server.switches.hang = True
    assert await reason_of(stage.channel.send(stage.group, Prompt(word()))) == "connection_lost"
    assert await reason_of(stage.channel.history(stage.group)) == "connection_lost"


async def test_a_server_that_hangs_from_the_start_blocks(driver, server, impatient):
    impatient()
    server.switches.hang = True
    with pytest.raises(Blocked, match="no answer"):
        async with connect(settings_for(driver, server), Log().append):
            pass


async def test_cancelling_in_a_hung_call_closes_everything_and_frees_the_account(driver, server):
    before = len(anyio.get_running_tasks())
    with anyio.CancelScope() as scope:
        async with staged(settings_for(driver, server)) as stage:
            server.switches.hang = True
            scope.deadline = anyio.current_time() + 0.05
            await stage.channel.send(stage.group, Prompt(word()))
    assert scope.cancelled_caught
    server.switches.hang = False
    async with staged(settings_for(driver, server)) as again:
        assert again.group == stage.group
    await Log().until(lambda: len(anyio.get_running_tasks()) <= before)


@pytest.mark.parametrize("skew", [-7200, 7200])
async def test_a_clock_that_is_hours_off_changes_nothing(driver, server, skew):
    server.switches.clock_skew = skew
    async with staged(settings_for(driver, server)) as stage:
        await stage.channel.send(stage.group, Prompt(word()))
        await stage.bot.say(stage.group, text := word())
        assert await stage.log.message(text)
        assert stage.log.gaps == []


async def test_a_large_file_comes_whole_through_a_bad_network(server, stage):
    content = bytes(range(256)) * 2500
    await stage.bot.upload(stage.group, text := word(), Upload("big.bin", content))
    seen = await stage.log.message(text)
    server.switches.server_errors = 0.4
    pieces = [piece async for piece in stage.channel.download(seen, seen.attachments[0])]
    assert len(pieces) > 1
    assert b"".join(pieces) == content


async def test_a_sender_that_may_not_speak_is_blocked_by_permission(server, stage):
    server.switches.sender_deny = frozenset({"send_messages"})
    assert await reason_of(stage.channel.send(stage.group, Prompt(word()))) == "missing_permission"


async def test_an_error_of_the_caller_comes_out_as_it_was_raised(driver, server):
    with pytest.raises(LookupError):
        async with connect(settings_for(driver, server), Log().append):
            raise LookupError


async def test_bystanders_are_never_taken_for_the_bot(server, stage):
    await server.bystanders_say(stage.thread, text := word())
    for role in (Role.PERSON, Role.OTHER_BOT):
        assert (await stage.log.message(text, role)).lane == stage.thread
    await stage.bot.say(stage.thread, last := word())
    await stage.log.message(last)
    assert [s.message.text for s in stage.log.of(Seen) if s.message.author.role is Role.BOT] == [last]


async def test_one_send_of_the_bot_is_throttled_and_the_host_hears_of_it(server, stage):
    heard = []
    server.refusals.listeners.append(heard.append)
    server.switches.retry_after = 0.01
    await stage.bot.say(stage.group, "before the count")
    server.switches.throttle_send = 2
    await stage.channel.send(stage.group, Prompt("not the bot's"))
    await stage.bot.edit(stage.group, await stage.bot.say(stage.group, "first"), "an edit is no send")
    assert heard == []
    for text in ("second", "third"):
        await stage.bot.say(stage.thread, text)
    assert [(refusal.error[:3], refusal.lane) for refusal in heard] == [("429", stage.thread)]
    server.send_throttle.arm(1)
    await stage.bot.say(stage.group, "again")
    assert [refusal.lane for refusal in heard] == [stage.thread, stage.group]


async def test_a_call_that_the_sandbox_lacks_is_heard_of_with_its_lane(driver, server, stage):
    heard = []
    server.refusals.listeners.append(heard.append)
    with pytest.raises(Blocked):
        if driver.startswith("discord"):
            await stage.bot.call("POST", stage.thread, "/followers", {})
        else:
            await stage.bot.call("sendGame", stage.thread, message_thread_id=stage.thread.thread)
    assert [(refusal.unimplemented, refusal.lane) for refusal in heard] == [(True, stage.thread)]
