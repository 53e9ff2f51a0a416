"""New members in a spare group, and what the Bot API says after a block or a migration."""

import aiohttp
import pytest

from harness.core.actions import Action
from harness.core.people import MemberState, Profile
from harness.core.user_actions import UserAction
from harness.core.values import Lane, Place
from harness.drivers.base import Prompt
from harness.drivers.connect import connect
from harness.sandbox.base import Switches
from harness.sandbox.telegram.server import serve

pytestmark = pytest.mark.anyio


async def call(server, method, **parameters):
    url = f"{server.api_url}/bot{server.world.bot.token}/{method}"
    async with aiohttp.request("POST", url, json=parameters) as answer:
        return await answer.json()


async def test_a_new_member_acts_in_a_spare_group_and_a_ban_is_theirs_alone():
    async with serve(Switches(), spread={Place.GROUP: 1}) as server:
        (lane,) = server.world.spare
        zoe, ada = (server.community.new_member(Profile(name), lane, True) for name in ("Zoë", "Ada"))
        async with connect(server.settings(), lambda event: None) as channel:
            channel.add_chat(zoe.dm)
            await channel.acting_as(zoe.dm.lane).send(lane, Prompt("Hello"))
        message = (await call(server, "getUpdates"))["result"][-1]["message"]
        assert (message["chat"]["id"], message["from"]["first_name"]) == (lane.chat, "Zoë")
        await call(server, "banChatMember", chat_id=lane.chat, user_id=zoe.id)
        states = [server.community.membership(member.id).state for member in (zoe, ada)]
        assert states == [MemberState.BANNED, MemberState.PRESENT]


async def test_the_sender_s_block_lasts_until_it_is_undone():
    async with serve(Switches()) as server:
        user = server.world.user.id
        await server.person_does(UserAction(Action.BLOCK, Lane(Place.DM, server.world.bot.id)))
        change = (await call(server, "getUpdates"))["result"][-1]["my_chat_member"]
        assert (change["from"]["id"], change["new_chat_member"]["status"]) == (user, "kicked")
        refused = await call(server, "sendMessage", chat_id=user, text="Hi")
        assert refused["description"] == "Forbidden: bot was blocked by the user"
        server.community.unblock()
        assert (await call(server, "sendMessage", chat_id=user, text="Hi"))["ok"]


async def test_after_a_migration_the_old_id_is_refused_with_the_new_one():
    async with serve(Switches()) as server:
        group = server.group_lane()
        await server.person_does(UserAction(Action.MIGRATE, group))
        refused = await call(server, "sendMessage", chat_id=group.chat, text="Hi")
        new_id = refused["parameters"]["migrate_to_chat_id"]
        sent = await call(server, "sendMessage", chat_id=new_id, text="Hi")
        assert sent["result"]["chat"]["id"] == new_id != group.chat
