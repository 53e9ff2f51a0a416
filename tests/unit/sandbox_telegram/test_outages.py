import asyncio

import aiohttp
import pytest

from harness.core.outages import Outage
from harness.core.values import Lane, Place

pytestmark = pytest.mark.anyio


@pytest.fixture
async def poll(server, bot):
    waiting = asyncio.create_task(bot.raw("getUpdates", timeout=30))
    await server.bot_listening()
    yield waiting
    waiting.cancel()


async def is_heard_again(server, bot):
    await server.person_says(Lane(Place.DM, server.world.bot.id), "meanwhile")
    server.end_outage()
    return await bot.texts() == ["meanwhile"] and server.refusals == []


async def test_a_cut_ends_the_poll_and_refuses_the_bot_alone(server, bot, sender, poll):
    server.begin_outage(Outage.CUT)
    for call in (poll, bot("getMe")):
        with pytest.raises(aiohttp.ClientError):
            await call
    await sender("getMe")
    assert await is_heard_again(server, bot)


async def test_bad_gateway_answers_the_poll_and_each_call(server, bot, poll):
    server.begin_outage(Outage.BAD_GATEWAY)
    assert (await poll)["error_code"] == 502
    assert await bot.refusal("getMe") == "502 Bad Gateway"
    assert await is_heard_again(server, bot)


async def test_a_silent_poll_is_never_answered_and_a_new_one_is(server, bot, poll):
    server.begin_outage(Outage.SILENCE)
    assert await is_heard_again(server, bot)
    assert not poll.done()
