import aiohttp
import anyio
import pytest

from harness.core.outages import Outage
from harness.sandbox.discord import gateway as gateway_module

pytestmark = pytest.mark.anyio


async def missed_message(server, bot, old):
    await server.person_says(server.group_lane(), "meanwhile")
    server.end_outage()
    resumed = await old.resume_on(await bot.open())
    return (await resumed.next("MESSAGE_CREATE"))["content"]


async def test_a_cut_refuses_the_bot_alone_and_its_session_can_be_resumed(server, bot, sender):
    old = await bot.connect()
    server.begin_outage(Outage.CUT)
    await old.closed()
    with pytest.raises(aiohttp.ClientError):
        await bot.say()
    assert await (await old.resume_on(await bot.open())).receive() is None
    await sender("GET", "/users/@me")
    assert await missed_message(server, bot, old) == "meanwhile"
    assert server.refusals == []


async def test_bad_gateway_answers_each_call_and_has_no_effect(server, bot):
    server.begin_outage(Outage.BAD_GATEWAY)
    assert (await bot.attempt("POST", bot.messages, {"content": "a"})).status == 502
    server.end_outage()
    assert await bot("GET", bot.messages) == []


async def test_a_silent_socket_stays_open_and_never_speaks_again(server, bot):
    old = await bot.connect()
    server.begin_outage(Outage.SILENCE)
    assert await missed_message(server, bot, old) == "meanwhile"
    await old.send(1, old.sequence)
    with anyio.move_on_after(0.1) as waited:
        await old.receive()
    assert waited.cancelled_caught


async def test_reconnect_is_op_7_and_a_client_that_ignores_it_is_closed(server, bot, monkeypatch):
    monkeypatch.setattr(gateway_module, "_TIME_TO_RECONNECT", 0.01)
    old = await bot.connect()
    server.begin_outage(Outage.RECONNECT)
    while (await old.receive())["op"] != 7:
        pass
    await bot("GET", "/users/@me")
    assert await old.closed() == 4000
    assert await missed_message(server, bot, old) == "meanwhile"
