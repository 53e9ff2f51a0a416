import time
from email.utils import parsedate_to_datetime

import aiohttp
import anyio
import pytest

from harness.sandbox.base import Switches
from harness.sandbox.discord.bits import Intent, Permission
from harness.sandbox.discord.server import serve
from tests.unit.sandbox_discord.clients import Client, button, row, until

pytestmark = pytest.mark.anyio

HELLO = {"content": "hello"}


async def test_asking_for_a_content_intent_that_is_off_closes_with_4014(bot, sender, server, switches):
    switches.no_content_intent = True
    socket = await bot.open()
    await socket.send(2, {"token": bot.user.token, "intents": Intent.MESSAGE_CONTENT})
    assert await socket.closed() == 4014
    assert "Message Content Intent" in server.refusals[0].error
    assert not (await bot("GET", "/applications/@me"))["flags"] & 3 << 18
    assert (await sender("GET", "/applications/@me"))["flags"] & 3 << 18


async def test_without_the_content_intent_only_own_private_and_mentioning_messages_show(
    bot, sender, server, world, switches
):
    socket = await bot.connect(Intent.GUILD_MESSAGES | Intent.DIRECT_MESSAGES)
    await sender.say("hidden", embeds=[{"title": "a"}], components=[row(button())], files={"a": b""})
    await sender.say(f"<@{bot.id}>")
    await bot.say("own")
    await server.person_says(world.dm.lane, "private")
    pushed = [message for _, message in await socket.drain()]
    assert [message["content"] for message in pushed] == ["", f"<@{bot.id}>", "own", "private"]
    assert pushed[0]["embeds"] == pushed[0]["components"] == pushed[0]["attachments"] == []
    assert (await bot("GET", bot.messages))[-1]["content"] == "hidden"
    switches.no_content_intent = switches.sender_no_content_intent = True
    assert [message["content"] for message in await bot("GET", bot.messages)] == ["own", f"<@{bot.id}>", ""]
    assert (await sender("GET", bot.messages))[0]["content"] == ""


@pytest.mark.parametrize(
    ("denied", "call", "code"),
    [
        ("view_channel", ("GET", "/channels/35"), 50001),
        ("send_messages", ("POST", "{messages}", HELLO), 50013),
        ("send_messages_in_threads", ("POST", "/channels/35/messages", HELLO), 50013),
        ("attach_files", ("POST", "{messages}", HELLO, {"a": b""}), 50013),
        ("embed_links", ("POST", "{messages}", {"embeds": [{"title": "a"}]}), 50013),
        ("add_reactions", ("PUT", "{message}/reactions/👍/@me"), 50013),
        ("read_message_history", ("GET", "{message}"), 50001),
        ("create_public_threads", ("POST", "{message}/threads", {"name": "a"}), 50013),
        ("manage_threads", ("DELETE", "/channels/35"), 50013),
        ("manage_messages", ("DELETE", "{message}"), 50013),
    ],
)
async def test_a_denied_permission_refuses_its_call(bot, sender, server, switches, denied, call, code):
    method, path, *rest = call
    path = path.format(messages=bot.messages, message=f"{bot.messages}/{(await sender.say())['id']}")
    switches.deny = frozenset({denied})
    assert (await bot.attempt(method, path, *rest)).refusal == (403, code)
    assert server.refusals[0].lane
    switches.deny, switches.sender_deny = frozenset(), switches.deny
    await bot(method, path, *rest)


async def test_without_history_the_channel_looks_empty_and_replies_are_refused(bot, switches):
    reply = HELLO | {"message_reference": {"message_id": (await bot.say())["id"]}}
    switches.deny = frozenset({"read_message_history"})
    assert await bot("GET", bot.messages) == []
    assert (await bot.attempt("POST", bot.messages, reply)).refusal == (403, 160002)


async def test_a_denial_shows_in_the_channels_overwrites(sender, world, switches):
    switches.sender_deny = frozenset({"attach_files"})
    (overwrite,) = (await sender("GET", f"/channels/{world.general.id}"))["permission_overwrites"]
    assert overwrite == {"id": sender.id, "type": 1, "allow": "0", "deny": str(Permission.ATTACH_FILES.value)}


async def test_an_absent_bot_has_no_guild(bot, sender, world, switches):
    switches.bot_absent = True
    socket = await bot.connect()
    await sender.say()
    assert (socket.ready["guilds"], await socket.names(), await bot("GET", "/users/@me/guilds")) == (
        [],
        [],
        [],
    )
    assert (await bot.attempt("GET", bot.messages)).refusal == (403, 50001)
    assert (await sender.attempt("GET", f"/guilds/{world.guild_id}/members/{bot.id}")).refusal == (404, 10007)
    switches.sender_absent = True
    assert (await sender.attempt("GET", bot.messages)).refusal == (403, 50001)


async def test_dms_are_refused_with_a_bot_and_with_a_person_who_closed_them(bot, sender, world, switches):
    assert (await sender.attempt("POST", "/users/@me/channels", {"recipient_id": bot.id})).refusal == (
        400,
        50007,
    )
    await bot.say(to=world.dm.id)
    switches.closed_dms = True
    await bot("POST", "/users/@me/channels", {"recipient_id": str(world.person.id)})
    assert (await bot.attempt("POST", f"/channels/{world.dm.id}/messages", HELLO)).refusal == (403, 50007)


async def test_a_skewed_clock_shows_in_dates_and_ids_keep_growing(bot, switches):
    switches.clock_skew = 3600
    ahead = await bot.attempt("POST", bot.messages, HELLO)
    assert parsedate_to_datetime(ahead.headers["Date"]).timestamp() > time.time() + 3000
    switches.clock_skew = -3600
    assert int((await bot.say())["id"]) > int(ahead.body["id"])


async def test_rate_limits_apply_by_channel_and_only_when_asked(bot, sender, switches):
    for _ in range(7):
        await sender.say()
    switches.rate_limits = True
    answers = [await bot.attempt("POST", bot.messages, HELLO) for _ in range(6)]
    refused = answers[-1]
    assert [answer.headers["X-RateLimit-Remaining"] for answer in answers] == list("432100")
    assert [answer.status for answer in answers] == [200] * 5 + [429]
    assert 0 < refused.body["retry_after"] <= int(refused.headers["Retry-After"]) <= 5
    assert "Via" in refused.headers
    await bot.say(to=35)


async def test_a_throttled_call_has_no_effect_and_may_lack_its_wait(bot, world, switches, traffic):
    switches.throttle, switches.retry_after = 1, 82_800
    assert (await bot.attempt("POST", bot.messages, HELLO)).headers["Retry-After"] == "82800"
    switches.retry_after = 0
    bare = await bot.attempt("POST", bot.messages, HELLO)
    assert (bare.status, "Retry-After" in bare.headers, "retry_after" in bare.body) == (429, False, False)
    assert world.general.history == []
    # Such a 429 is reported of Discord, but is not in its description.
    traffic.exchanges.pop()


async def test_server_errors_come_before_or_after_the_effect_and_spare_the_other_party(
    bot, sender, world, switches
):
    switches.server_errors, switches.faults_for = 1, "bot"
    assert {(await bot.attempt("POST", bot.messages, HELLO)).status for _ in range(12)} == {500, 502}
    assert 0 < len(world.general.history) < 12
    await sender.say()


async def test_a_download_meets_the_faults_of_the_party_it_is_meant_for(bot, sender, switches):
    urls = [(await who.say(files={"a": b"a"}))["attachments"][0]["url"] for who in (bot, sender)]
    switches.server_errors, switches.faults_for = 1, "sender"
    assert [(await bot.session.get(url)).status for url in urls] == [502, 200]


async def test_the_seed_decides_the_faults(session):
    async def luck(seed):
        async with serve(Switches(server_errors=0.5, seed=seed)) as server:
            bot = Client(server, session, server.world.bot)
            return [(await bot.attempt("GET", "/users/@me")).status for _ in range(16)]

    assert await luck(1) == await luck(1) != await luck(2)


async def test_a_dropped_call_may_have_had_its_effect(bot, world, switches):
    switches.drop = 1
    for _ in range(12):
        with pytest.raises(aiohttp.ClientConnectionError):
            await bot.say()
    assert 0 < len(world.general.history) < 12


async def test_pushes_that_drop_the_connection_are_each_seen_once_after_resuming(
    bot, server, world, switches
):
    socket, seen = await bot.connect(), []
    switches.drop = 1
    for number in "012345":
        await server.person_says(world.general.lane, number)
        while payload := await socket.receive():
            seen += [payload["d"]["content"]] if payload["t"] == "MESSAGE_CREATE" else []
        socket = await socket.resume_on(await bot.open())
        seen += [data["content"] for name, data in await socket.drain() if name == "MESSAGE_CREATE"]
    assert seen == list("012345")


async def test_pushes_are_reordered_and_redelivered(bot, server, world, switches):
    socket = await bot.connect()
    switches.reorder = 1
    await server.person_says(world.general.lane, "first")
    switches.reorder, switches.redeliver = 0, 1
    await server.person_says(world.general.lane, "second")
    assert [(await socket.next("MESSAGE_CREATE"))["content"] for _ in range(3)] == [
        "second",
        "first",
        "second",
    ]


async def test_latency_delays_answers_and_pushes(bot, server, world, switches):
    socket = await bot.connect()
    switches.latency, began = 0.05, time.monotonic()
    await bot("GET", "/users/@me")
    await server.person_says(world.general.lane, "slow")
    await socket.next("MESSAGE_CREATE")
    assert time.monotonic() - began >= 0.095


async def test_a_revoked_token_is_refused_everywhere(bot, sender, switches):
    socket = await sender.connect()
    switches.revoked, switches.faults_for = True, "sender"
    assert (await sender.attempt("GET", "/users/@me")).refusal == (401, 0)
    await bot.say()
    assert await socket.closed() == 4004


async def test_a_hung_server_answers_nothing(bot, world, switches):
    socket = await bot.connect()
    switches.hang = True
    for call in (bot.say, socket.drain):
        with pytest.raises(TimeoutError), anyio.fail_after(0.1):
            await call()
    assert world.general.history == []


async def test_dropping_connections_cuts_a_call_under_way(bot, server, world, switches):
    async def cut():
        await until(lambda: world.general.history)
        server.drop_connections()

    switches.latency = 60
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cut)
        with pytest.raises(aiohttp.ClientConnectionError):
            await bot.say()
