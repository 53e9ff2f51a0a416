"""What only Discord has."""

from dataclasses import replace

import anyio
import pytest

from harness.core.actions import Action
from harness.core.chat_events import (
    Deleted,
    GapClosed,
    GapOpened,
    PolledLate,
    Reacted,
    Seen,
    Throttled,
    Typing,
)
from harness.core.reasons import Reason
from harness.core.values import Environment, Lane, Place, Role, SenderKind
from harness.drivers.base import Prompt, Upload
from harness.drivers.connect import connect
from harness.drivers.discord.application import open_application
from harness.drivers.discord.permissions import Permission, permissions_in
from harness.errors import Blocked, InputError
from harness.redact import Secret
from harness.sandbox.discord import posting
from harness.sandbox.discord.bits import ChannelType
from tests.conformance.stage import Log, refusal, settings_for, staged, word

pytestmark = pytest.mark.anyio
polled = pytest.mark.parametrize("driver", ["discord-person-polled"])


@pytest.fixture
def driver():
    return "discord-second-bot"


async def test_a_thread_that_the_bot_starts_is_watched_and_read_with_its_channel(stage):
    prompt = await stage.channel.send(stage.group, Prompt(word()))
    await stage.bot.call("POST", stage.group, f"/messages/{prompt.id}/threads", {"name": "answer"})
    thread = Lane(Place.THREAD, stage.group.chat, prompt.id)
    await stage.bot.say(thread, text := word())
    seen = await stage.log.message(text)
    assert seen.lane == thread
    assert list(await stage.channel.history(stage.group, after=prompt.id - 1)) == [prompt, seen]


async def test_a_conversation_goes_on_in_a_thread_that_the_bot_starts(stage):
    prompt = await stage.channel.send(stage.group, Prompt(word()))
    await stage.bot.call("POST", stage.group, f"/messages/{prompt.id}/threads", {"name": "answer"})
    thread = Lane(Place.THREAD, stage.group.chat, prompt.id)
    await stage.bot.type(thread)
    assert (await stage.log.event(Typing)).lane == thread
    await stage.channel.watch(thread)
    again = await stage.channel.send(thread, Prompt(stage.channel.address(word(), thread)))
    await stage.bot.say(thread, text := word(), reply_to=again.id)
    seen = await stage.log.message(text)
    assert (again.lane, seen.lane, seen.reply_to) == (thread, thread, again.id)
    assert list(await stage.channel.history(thread)) == [again, seen]


@polled
async def test_polling_follows_a_person_into_a_thread_that_the_bot_starts(server, stage):
    await stage.channel.watch(stage.group)
    await server.person_says(stage.group, text := word())
    prompt = await stage.log.message(text, Role.PERSON)
    await stage.bot.call("POST", stage.group, f"/messages/{prompt.id}/threads", {"name": "answer"})
    thread = Lane(Place.THREAD, stage.group.chat, prompt.id)
    await stage.bot.say(thread, text)
    assert (await stage.log.message(text)).lane == thread
    await stage.channel.watch(thread)
    await server.person_says(thread, text := word())
    assert (await stage.log.message(text, Role.PERSON)).lane == thread


async def test_the_notice_of_a_new_thread_is_not_an_answer(stage):
    await stage.bot.call("POST", stage.group, "/threads", {"name": "the expected text", "type": 11})
    await stage.bot.say(stage.group, last := word())
    await stage.log.message(last)
    assert [seen.message.text for seen in stage.log.of(Seen)] == [last]
    assert [message.text for message in await stage.channel.history(stage.group)] == [last]


async def test_a_webhook_is_not_the_bot(server, stage):
    await server.bystanders_say(stage.group, text := word())
    assert await stage.log.message(text, Role.WEBHOOK)


async def test_a_mass_mention_is_judged_by_the_ping_and_not_the_text(stage):
    await stage.bot.say(stage.group, "@everyone loud")
    await stage.bot.say(stage.group, "@everyone quiet", allowed_mentions={"parse": []})
    assert (await stage.log.message("loud")).mass_mention
    assert not (await stage.log.message("quiet")).mass_mention


async def test_a_prompt_pings_only_the_bot_also_after_an_edit(server, stage):
    text = stage.channel.address(f"@everyone <@{server.world.person.id}>", stage.group)
    prompt = await stage.channel.send(stage.group, Prompt(text))
    for _ in range(2):
        stored = await stage.bot.call("GET", stage.group, f"/messages/{prompt.id}")
        assert [int(user["id"]) for user in stored["mentions"]] == [stage.channel.connection.bot_id]
        assert not stored["mention_everyone"]
        await stage.channel.edit(prompt, f"{text} again")


async def test_history_is_read_to_its_end_over_many_pages(server, stage):
    for number in range(205):
        await server.person_says(stage.thread, str(number))
    read = await stage.channel.history(stage.thread)
    assert [message.text for message in read] == [str(number) for number in range(205)]
    assert await stage.channel.history(stage.thread, after=read[2].id) == read[3:]
    assert await stage.channel.history(stage.thread, limit=101) == read[-101:]


async def test_history_that_discord_withholds_is_not_taken_as_empty(server, stage):
    await stage.channel.send(stage.thread, Prompt(word()))
    server.switches.sender_deny = frozenset({"read_message_history"})
    with pytest.raises(Blocked, match="Read Message History"):
        await stage.channel.history(stage.thread)


@pytest.mark.parametrize("failed_resume", [False, True])
async def test_only_a_resumed_session_is_lossless(server, stage, failed_resume):
    server.switches.failed_resume = failed_resume
    server.drop_connections()
    await stage.log.event(GapClosed)
    assert stage.log.outcomes == [not failed_resume]


async def test_a_gateway_that_died_in_silence_is_a_gap_before_history_is_trusted(
    server, stage, impatient, monkeypatch
):
    monkeypatch.setattr("harness.drivers.discord.gateway._FRESH", 0)
    await stage.channel.history(stage.group)  # Leaves no frame on its way, which would be a sign of life.
    impatient()
    server.switches.hang = True
    with pytest.raises(Blocked):
        await stage.channel.history(stage.group)
    assert stage.log.gaps[0].ago >= 0.2


async def test_an_exhausted_bucket_is_waited_for_and_no_429_is_provoked(server, stage):
    server.switches.rate_limits = True
    answers = []
    server.observe(answers.append)

    async def chatter():
        while True:
            await stage.channel.send(stage.group, Prompt(word()))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(chatter)
        assert (await stage.log.event(Throttled)).lane == stage.group
        tasks.cancel_scope.cancel()
    assert {answer.status for answer in answers} == {200}


async def test_a_file_that_is_gone_is_not_an_empty_download(stage):
    await stage.bot.upload(stage.group, text := word(), Upload("résumé 1.txt", b"text"))
    seen = await stage.log.message(text)
    assert [piece async for piece in stage.channel.download(seen, seen.attachments[0])] == [b"text"]
    await stage.bot.delete(stage.group, seen.id)
    with pytest.raises(Blocked, match="was removed"):
        await anext(stage.channel.download(seen, seen.attachments[0]))


async def test_no_call_is_made_while_waiting_nor_for_a_dm_that_is_not_in_use(server, stage):
    await stage.channel.watch(stage.thread)
    calls = []
    server.observe(calls.append)
    await server.person_says(stage.thread, text := word())
    await stage.log.message(text, Role.PERSON)
    assert (calls, stage.channel._polls._watched) == ([], set())


async def test_a_thread_is_made_once_even_if_the_answer_is_lost(server, stage):
    server.switches.server_errors = 0.4
    names = [word() for _ in range(5)]
    lanes = [await stage.channel.create_thread(name) for name in names]
    active = await stage.bot.rest.get(f"/guilds/{server.world.guild_id}/threads/active")
    made = [int(thread["id"]) for thread in active["threads"] if thread["name"] in names]
    assert sorted(made) == sorted(lane.thread for lane in lanes)


async def test_clicks_commands_and_dms_need_a_person(stage):
    needs = stage.channel.needs_person
    assert (
        needs(Action.CLICK, stage.group) and needs(Action.SLASH, stage.group) and needs(Action.SEND, stage.dm)
    )
    assert not needs(Action.SEND, stage.group)


async def test_a_closed_dm_blocks_only_its_own_lane(driver, server):
    server.switches.closed_dms = True
    async with staged(settings_for(driver, server)) as stage:
        with pytest.raises(Blocked) as refused:
            await stage.channel.watch(stage.dm)
            await stage.channel.notify(stage.dm, "hello")
        assert refused.value.reason == "discord_dm_setup_refused"
        assert await stage.channel.send(stage.group, Prompt(word()))


async def test_a_dm_that_cannot_be_opened_still_has_its_lane(driver, server):
    settings = settings_for(driver, server)
    with_a_bot = replace(settings.target, dm_recipient_id=server.world.sender.id)
    async with staged(replace(settings, target=with_a_bot)) as stage:
        with pytest.raises(Blocked) as refused:
            await stage.channel.watch(stage.dm)
        assert refused.value.reason == "discord_dm_setup_refused"


@polled
async def test_polling_sees_reactions_and_deletions_and_never_opens_a_gateway(driver, server):
    async with staged(settings_for(driver, server, gateway_url="ws://127.0.0.1:9")) as stage:
        await stage.channel.watch(stage.group)
        await server.person_says(stage.group, text := word())
        prompt = await stage.log.message(text, Role.PERSON)
        await stage.bot.react(stage.group, prompt.id, "👍")
        assert (await stage.log.event(Reacted)).author.role is Role.BOT
        message_id = await stage.bot.say(stage.group, text)
        await stage.log.message(text)
        await stage.bot.delete(stage.group, message_id)
        assert await stage.log.event(Deleted) == Deleted(stage.group.chat, message_id)


@polled
async def test_a_failed_poll_is_a_gap_and_deletes_nothing(server, stage, monkeypatch):
    await stage.channel.watch(stage.group)
    await stage.bot.say(stage.group, text := word())
    await stage.log.message(text)
    monkeypatch.setattr("harness.drivers.calls.TIMEOUTS.outage", 0.1)
    server.switches.faults_for, server.switches.server_errors = "bot", 1
    await stage.log.event(GapOpened)
    server.switches.server_errors = 0
    assert await stage.log.event(GapClosed) == GapClosed(lossless=False, chat=stage.group.chat)
    assert stage.log.of(Deleted) == []


@polled
async def test_a_late_poll_names_its_chat_and_opens_no_gap_for_the_others(stage, monkeypatch):
    monkeypatch.setattr("harness.drivers.discord.polls._LONGEST_INTERVAL", 0.01)
    await stage.channel.watch(stage.group)
    await stage.log.until(lambda: any(late.chat == stage.group.chat for late in stage.log.of(PolledLate)))
    assert all(late.ago > 0.01 for late in stage.log.of(PolledLate))
    assert stage.log.gaps == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sender_token": None}, "second bot, which sends the prompts, is missing"),
        ({"sender_token": Secret("not.a.token")}, "second bot was refused"),
        ({"bot_token": Secret("not.a.token")}, "bot under test was refused"),
        ({"bot_token": Secret("Bot with spaces\n")}, "contains a space"),
        ({"sender": SenderKind.USER}, "forbids automating"),
    ],
)
async def test_a_wrong_credential_is_named(driver, server, changes, cause):
    assert cause in (await refusal(InputError, settings_for(driver, server, **changes))).cause


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"channel_id": 123456789012345678}, "knows no channel"),
        ({"threads": (123456789012345678,)}, "knows no thread"),
        ({"guild_id": 123456789012345678}, "not in the server"),
        ({"bot_id": 123456789012345678}, "not to the bot"),
    ],
)
async def test_a_wrong_target_is_named(driver, server, changes, cause):
    settings = settings_for(driver, server)
    wrong = replace(settings, target=replace(settings.target, **changes))
    assert cause in (await refusal(InputError, wrong)).cause


async def test_the_bot_under_test_cannot_be_its_own_sender(driver, server):
    settings = settings_for(driver, server)
    same = replace(settings, sender_token=settings.bot_token)
    assert "cannot check itself" in (await refusal(InputError, same)).cause


@pytest.mark.parametrize(
    ("switch", "value", "reason"),
    [
        ("sender_no_content_intent", True, "missing_intent"),
        ("sender_absent", True, "missing_permission"),
        ("sender_deny", frozenset({"read_message_history"}), "missing_permission"),
    ],
)
async def test_an_observer_that_would_be_blind_is_refused(driver, server, switch, value, reason):
    setattr(server.switches, switch, value)
    assert (await refusal(Blocked, settings_for(driver, server))).reason == reason


async def test_the_second_bot_is_enough_and_finds_the_gateway_by_itself(driver, server):
    settings = settings_for(driver, server, bot_token=None, gateway_url=None)
    settings = replace(settings, target=replace(settings.target, dm_recipient_id=None))
    log = Log()
    async with connect(settings, log.append) as channel:
        await server.person_says(channel.connection.lanes[0], text := word())
        assert await log.message(text, Role.PERSON)


async def test_the_application_registers_one_command_and_reads_its_own_posts(driver, server):
    settings = settings_for(driver, server)
    guild, channel = settings.target.guild_id, settings.target.channel_id
    async with open_application(settings) as application:
        assert (application.environment, application.has_content_intent) == (Environment.SANDBOX, True)
        for name in ("one", "two", "two"):
            await application.upsert_command({"name": name, "description": "A command"}, guild)
        assert [command["name"] for command in await application.commands(guild)] == ["one", "two"]
        assert await application.commands(None) == []
        assert str(channel) in [each["id"] for each in await application.channels(None)]
        assert await application.read(channel, await application.post(channel, "hello")) == "hello"


@polled
async def test_a_message_that_came_and_went_between_two_polls_is_reported_as_deleted(server, stage):
    await stage.channel.watch(stage.group)
    await stage.channel.notify(stage.group, "an instruction, which is never reported")
    answers = []
    server.observe(answers.append)
    # The reading that comes after a whole poll.
    await stage.log.until(lambda: sum(answer.route.endswith("/messages") for answer in answers) >= 3)
    assert stage.log.of(Deleted) == []
    await server.person_says(stage.group, "shown for a moment")
    last = server.world.general.last_message
    posting.delete(server._hub, server.world.general.messages[last])
    assert await stage.log.event(Deleted) == Deleted(stage.group.chat, last)
    assert stage.log.gaps == []


async def test_an_outage_of_the_server_is_a_gap_though_the_gateway_stays_up(server, stage):
    guild = {"id": str(server.world.guild_id)}
    server._hub.publish("GUILD_DELETE", None, None, guild | {"unavailable": True})
    await stage.log.event(GapOpened)
    server._hub.publish("GUILD_CREATE", None, None, guild)
    assert await stage.log.event(GapClosed) == GapClosed(lossless=False)


@pytest.mark.parametrize("driver", ["discord-second-bot", "discord-person-polled"])
async def test_a_forum_s_post_is_checked_though_the_forum_takes_no_messages(driver, server):
    server.world.general.type = ChannelType.FORUM
    settings, calls = settings_for(driver, server), []
    bare = replace(settings, target=replace(settings.target, threads=()))
    assert "takes no messages" in (await refusal(InputError, bare)).cause
    async with staged(settings) as stage:
        server.observe(calls.append)
        assert list(await stage.channel.history(stage.thread.parent)) == calls == []
        await stage.channel.watch(stage.thread)
        await stage.bot.say(stage.thread, text := word())
        assert (await stage.log.message(text)).lane == stage.thread
        assert not stage.channel.connection.can_create_threads
        assert [message.text for message in await stage.channel.history(stage.thread)] == [text]


async def test_a_member_who_is_timed_out_may_only_read(server, stage):
    world = server.world
    world.member(world.bot.id).timed_out_until = world.now() + 60
    channel = await stage.bot.rest.get(f"/channels/{stage.group.chat}")
    allowed = await permissions_in(stage.bot.rest, channel, world.bot.id)
    assert allowed == Permission.VIEW_CHANNEL | Permission.READ_MESSAGE_HISTORY
    world.member(world.bot.id).timed_out_until = world.now() - 60
    assert Permission.SEND_MESSAGES in await permissions_in(stage.bot.rest, channel, world.bot.id)


async def test_a_prompt_reopens_an_archived_thread(server, stage):
    server.world.channels[stage.thread.thread].thread.archived = True
    await stage.channel.send(stage.thread, Prompt(word()))
    await stage.bot.say(stage.thread, text := word())
    assert (await stage.log.message(text)).lane == stage.thread


async def test_a_dm_that_cannot_be_polled_is_a_gap_in_that_dm_alone(server, stage, monkeypatch):
    async def fail(*arguments, **options):
        raise Blocked(Reason.CONNECTION_LOST, "It keeps failing.")

    await stage.channel.watch(stage.dm)
    monkeypatch.setattr("harness.drivers.discord.rooms.Rooms.read", fail)
    assert (await stage.log.event(GapOpened)).chat == stage.dm.chat
