import asyncio
import time
from email.utils import parsedate_to_datetime

import aiohttp
import anyio
import pytest
from telethon import errors, functions, types

from harness.core.values import Lane, Place
from harness.sandbox.base import Switches
from harness.sandbox.telegram.faults import Faults
from harness.sandbox.telegram.model import Content
from tests.unit.sandbox_telegram.clients import PATIENCE, connected, png, until

pytestmark = pytest.mark.anyio


def posted(server):
    return [post.content.text for post in server.world.group.posts if not post.service]


async def test_privacy_mode_lets_through_only_what_is_addressed(server, bot, user, group):
    server.switches.privacy_mode = True
    own = await bot("sendMessage", chat_id=group, text="own")
    for text in ("plain", "@sandbox_bot hi", "/go", "/go@other_bot", "/go@Sandbox_Bot"):
        await user.send_message(group, text)
    await user.send_message(group, "reply", reply_to=own["message_id"])
    await user.send_message("sandbox_bot", "private")
    assert await bot.texts() == ["/go@Sandbox_Bot", "reply", "private"]
    assert not (await bot("getMe"))["can_read_all_group_messages"]


async def test_bots_hear_each_other_only_if_they_opted_in(server, bot, sender, group):
    await sender("sendMessage", chat_id=group, text="plain")
    await sender("sendMessage", chat_id="@sandbox_bot", text="private")
    server.switches.privacy_mode = True
    await sender("sendMessage", chat_id=group, text="unaddressed")
    await sender("sendMessage", chat_id=group, text="/go@sandbox_bot")
    server.switches.no_bot_to_bot = True
    await sender("sendMessage", chat_id=group, text="/late@sandbox_bot")
    assert "USER_BOT_TO_BOT_DISABLED" in await sender.refusal("sendMessage", chat_id="@sandbox_bot", text="a")
    assert await bot.texts() == ["plain", "private", "/go@sandbox_bot"]


async def test_a_group_with_no_forum_has_no_topics(server, bot, user, group):
    server.switches.no_forum = True
    assert "is_forum" not in await bot("getChat", chat_id=group)
    assert "message_thread_id" not in await bot("sendMessage", chat_id=group, message_thread_id=35, text="a")
    assert "not a forum" in await bot.refusal("createForumTopic", chat_id=group, name="a")
    with pytest.raises(errors.RPCError, match=r"(?i)forum"):
        await user(functions.messages.GetForumTopicsRequest(group, None, 0, 0, 10))


@pytest.mark.parametrize(
    ("denied", "method", "error"),
    [
        ("send_messages", "sendMessage", "not enough rights to send text messages to the chat"),
        ("send_messages_in_threads", "sendMessage", "TOPIC_CLOSED"),
        ("attach_files", "sendDocument", "not enough rights to send documents to the chat"),
        ("add_reactions", "setMessageReaction", "REACTION_INVALID"),
        ("manage_messages", "deleteMessage", "message can't be deleted"),
        ("pin_messages", "pinChatMessage", "not enough rights to manage pinned messages in the chat"),
        ("manage_threads", "createForumTopic", "not enough rights to create a topic"),
    ],
)
async def test_a_denied_permission_is_refused(server, bot, group, denied, method, error):
    await server.person_says(Lane(Place.THREAD, group, 35), "theirs")
    theirs = (await bot.next())["message_id"]
    params = {"chat_id": group, "message_thread_id": 35, "message_id": theirs, "text": "a", "name": "a"}
    params["document"] = ("a.txt", b"a")
    server.switches.deny = frozenset({denied})
    assert await bot.refusal(method, **params) == f"400 Bad Request: {error}"
    await bot("getChatMember", chat_id=group, user_id=server.world.bot.id)
    server.switches.deny = frozenset()
    await bot(method, **params)


async def test_the_senders_can_lose_rights_and_membership(server, sender, user, group):
    server.switches.sender_deny = frozenset({"send_messages"})
    with pytest.raises(errors.ForbiddenError):
        await user.send_message(group, "a")
    server.switches.sender_absent = True
    with pytest.raises(errors.ChannelPrivateError):
        await user.send_message(group, "a")
    assert [dialog.name for dialog in await user.get_dialogs()] == ["Sandbox Bot"]
    assert (await sender.refusal("getChat", chat_id=group)).startswith("403")


async def test_an_absent_bot_neither_hears_nor_speaks(server, bot, group):
    server.switches.bot_absent = True
    await server.person_says(Lane(Place.GROUP, group), "a")
    assert await bot.updates() == []
    error = await bot.refusal("sendMessage", chat_id=group, text="a")
    assert error == "403 Forbidden: bot is not a member of the supergroup chat"


@pytest.mark.parametrize("skew", [-3600, 100, 3600])
async def test_a_skewed_clock_shows_on_both_protocols(server, http, skew):
    server.switches.clock_skew = skew
    async with connected(server) as user, http.get(server.api_url) as response:
        dates = [
            (await user.send_message("sandbox_bot", "a")).date,
            parsedate_to_datetime(response.headers["Date"]),
        ]
    assert [date.timestamp() - time.time() for date in dates] == pytest.approx([skew] * 2, abs=PATIENCE)


async def test_documented_rates_apply_on_request(server, bot, user, dm):
    server.switches.rate_limits = True
    answers = [await bot.raw("sendMessage", chat_id=dm, text="a") for _ in range(10)]
    assert [answer["ok"] for answer in answers[:3]] == [True] * 3
    assert any(answer.get("parameters", {}).get("retry_after") for answer in answers)
    with pytest.raises(errors.FloodWaitError):
        for _ in range(10):
            await user.send_message("sandbox_bot", "a")


@pytest.mark.parametrize("earlier", [1, 2, 3])
async def test_a_flood_wait_never_parts_an_album_or_a_forward(server, user, group, earlier):
    photos = [await user.upload_file(png(side), file_name="p.png") for side in (4, 5, 6)]
    album = await user.send_file("sandbox_bot", photos)
    server.switches.rate_limits = True
    for chat, send in (
        ("sandbox_bot", lambda: user.send_file("sandbox_bot", [each.photo for each in album])),
        (group, lambda: user.forward_messages(group, album)),
    ):
        last = [await user.send_message(chat, "a") for _ in range(earlier)][-1]
        try:
            expected = len(await send())
        except errors.FloodWaitError:
            expected = 0
        assert len(await user.get_messages(chat, None, min_id=last.id)) == expected


async def test_a_429_never_parts_the_messages_that_a_bot_copies(server, bot, group, dm):
    ids = [(await bot("sendMessage", chat_id=dm, text=text))["message_id"] for text in "abcd"]
    server.switches.rate_limits = True
    await bot("copyMessages", chat_id=group, from_chat_id=dm, message_ids=ids)
    assert posted(server) == list("abcd")


async def test_throttling_asks_for_the_wait_and_has_no_effect(server, bot, user, group):
    server.switches.throttle, server.switches.retry_after = 1, 7200
    assert (await bot.raw("sendMessage", chat_id=group, text="a"))["parameters"] == {"retry_after": 7200}
    with pytest.raises(errors.FloodWaitError) as flood:
        await user.send_message(group, "a")
    server.switches.retry_after = 0
    assert await bot.raw("getMe") == {"ok": False, "error_code": 429, "description": "Too Many Requests"}
    assert (flood.value.seconds, posted(server)) == (7200, [])


async def test_faults_meet_only_the_side_that_is_named(server, bot, sender, user):
    server.switches.revoked, server.switches.faults_for = True, "bot"
    assert await bot.refusal("getMe") == "401 Unauthorized"
    await sender("getMe")
    await user.get_dialogs()
    server.switches.faults_for = "sender"
    await bot("getMe")
    assert await sender.refusal("getMe") == "401 Unauthorized"
    with pytest.raises(errors.SessionRevokedError):
        await user.get_dialogs()


async def test_a_server_error_may_come_before_or_after_the_effect(server, bot, user, group):
    peer = await user.get_input_entity(group)
    server.switches.server_errors = 1
    for _ in range(12):
        assert await bot.refusal("sendMessage", chat_id=group, text="bot") == "502 Bad Gateway"
        with pytest.raises(errors.RpcCallFailError):
            # Below the client's own retries, which pause for seconds.
            await user._sender.send(functions.messages.SendMessageRequest(peer, "user"))
    assert 0 < posted(server).count("bot") < 12
    assert 0 < posted(server).count("user") < 12


async def test_a_dropped_call_may_have_had_its_effect(server, bot, group):
    server.switches.drop = 1
    for _ in range(12):
        with pytest.raises(aiohttp.ClientError):
            await bot("sendMessage", chat_id=group, text="a")
    assert 0 < len(posted(server)) < 12


async def test_telethon_resends_through_drops_and_nothing_is_posted_twice(server, user, group):
    server.switches.drop = 0.3
    with anyio.fail_after(PATIENCE):
        for index in range(12):
            await user.send_message(group, str(index))
    assert posted(server) == [str(index) for index in range(12)]


async def test_cut_connections_end_a_poll_and_the_user_catches_up(server, bot, user, group):
    async def poll():
        with pytest.raises(aiohttp.ClientError):
            await bot.updates(PATIENCE)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(poll)
        await server.bot_listening()
        server.drop_connections()
        server.world.post(server.world.bot, server.world.group, Content("missed"))
    await user.catch_up()
    assert (await user.push(types.UpdateNewChannelMessage)).message.message == "missed"


async def test_a_hung_server_answers_nothing(server, bot, user, group):
    server.switches.hang = True
    for call in (lambda: bot("sendMessage", chat_id=group, text="a"), lambda: user.send_message(group, "a")):
        with pytest.raises(TimeoutError), anyio.fail_after(0.1):
            await call()
    assert posted(server) == []


async def test_latency_delays_answers_and_pushes(server, bot, user, dm):
    async def push():
        server.world.post(server.world.bot, server.world.dm, Content("a"))
        await user.push(types.UpdateShortMessage)

    server.switches.latency = 0.05
    for call in (lambda: bot("getMe"), user.get_me, push):
        began = time.monotonic()
        await call()
        assert time.monotonic() - began >= 0.049


async def test_a_redelivered_update_comes_again_on_both_protocols(server, bot, user, group):
    server.switches.redeliver = 1
    await server.person_says(Lane(Place.GROUP, group), "a")
    assert await bot.updates() == await bot.updates(PATIENCE)
    # Telethon drops a repeated message by its pts. An action has none.
    await bot("sendChatAction", chat_id=group, action="typing")
    for _ in range(2):
        await user.push(types.UpdateChannelUserTyping)


async def test_reordered_updates_are_overtaken_but_not_lost(server, bot, user, group):
    sent = [str(index) for index in range(12)]
    server.switches.reorder = 0.5
    for text in sent:
        await server.person_says(Lane(Place.GROUP, group), text)
    received = [(await bot.next())["text"] for _ in sent]
    assert received != sent == sorted(received, key=int)
    await until(lambda: len(user.pushed) == len(sent))


def test_the_seed_decides_where_faults_strike():
    def strikes(seed):
        faults = Faults(Switches(drop=0.5, seed=seed), "bot")
        return [faults.moment("drop") for _ in range(40)]

    assert strikes(1) == strikes(1) != strikes(2)


async def test_reordering_keeps_the_edits_of_one_message_in_order(server, bot):
    world, server.switches.reorder = server.world, 0.5
    post = world.post(world.user, world.dm, Content("first"))
    for index in range(12):
        world.edit(world.user, post, Content(str(index)))
    assert (await bot.next())["text"] == "first"
    assert [int((await bot.next("edited_message"))["text"]) for _ in range(12)] == list(range(12))


async def test_a_failing_server_may_call_a_repeated_send_a_duplicate(server, user, group):
    peer, outcomes = await user.get_input_entity(group), set()
    server.switches.server_errors = 1e-9
    for index in range(12):
        request = functions.messages.SendMessageRequest(peer, str(index))
        await user(request)
        (outcome,) = await asyncio.gather(user._sender.send(request), return_exceptions=True)
        outcomes.add(type(outcome))
    assert outcomes == {types.Updates, errors.RandomIdDuplicateError}
    assert len(posted(server)) == 12


async def test_reading_much_history_earns_a_flood_wait(server, bot, user, group, monkeypatch):
    monkeypatch.setattr("harness.sandbox.telegram.faults._HISTORY", (8, 30.0))
    server.switches.rate_limits = True
    await user.get_messages(group, 5)
    with pytest.raises(errors.FloodWaitError):
        await user.get_messages(group, 5)
