"""Channels, invite links, join requests, administrators and stickers."""

import anyio
import pytest

from harness.core.actions import Action
from harness.core.user_actions import UserAction
from harness.sandbox.telegram.model import Content
from harness.sandbox.telegram.refusals import TelegramError

pytestmark = pytest.mark.anyio

STICKER = "CAACAgIAAxkBAAEBQ2Zk" + "x" * 50


async def test_a_channels_posts_have_no_author(bot, server):
    sent = await bot("sendMessage", chat_id="@sandbox_channel", text="news")
    assert (sent["chat"]["type"], sent["sender_chat"], "from" in sent) == ("channel", sent["chat"], False)
    member = await bot("getChatMember", chat_id=sent["chat"]["id"], user_id=server.world.user.id)
    assert member["status"] == "member"

    world = server.world
    post = world.post(world.person, world.channel, Content("from the owner"))
    assert (await bot.next("channel_post"))["text"] == "from the owner"
    world.edit(world.person, post, Content("corrected"))
    assert (await bot.next("edited_channel_post"))["text"] == "corrected"
    refusal = await bot.refusal(
        "sendMessage", chat_id="@sandbox_channel", text="a", reply_markup={"keyboard": [["a"]]}
    )
    assert "inline keyboard expected" in refusal


async def test_an_invite_link_is_made_changed_and_revoked(bot, group, server):
    made = await bot("createChatInviteLink", chat_id=group, name="one", member_limit=1)
    link = {"chat_id": group, "invite_link": made["invite_link"]}
    assert (await bot("editChatInviteLink", **link, name="two"))["name"] == "two"
    assert "member limit" in await bot.refusal(
        "editChatInviteLink", **link, member_limit=1, creates_join_request=True
    )
    assert (await bot("revokeChatInviteLink", **link))["is_revoked"]
    assert "INVITE_HASH_EXPIRED" in await bot.refusal("editChatInviteLink", **link)
    primary = await bot("exportChatInviteLink", chat_id=group)
    assert (await bot("getChat", chat_id=group))["invite_link"] == primary
    server.switches.deny = frozenset({"create_instant_invite"})
    assert "not enough rights" in await bot.refusal("createChatInviteLink", chat_id=group)


@pytest.mark.parametrize(("decision", "status"), [("approve", "member"), ("decline", "left")])
async def test_with_join_requests_the_bot_decides_who_joins(bot, group, server, decision, status):
    server.switches.join_requests = True
    applicant = {"chat_id": group, "user_id": server.world.bystander.id}
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.person_does, UserAction(Action.JOIN, server.group_lane()))
        request = await bot.next("chat_join_request")
        await bot("sendMessage", chat_id=request["user_chat_id"], text="one moment")
        await bot(f"{decision}ChatJoinRequest", **applicant)
    assert (await bot("getChatMember", **applicant))["status"] == status
    assert await bot.refusal("approveChatJoinRequest", **applicant)


async def test_a_promotion_grants_only_the_rights_named_and_none_is_a_demotion(bot, group, server):
    who = {"chat_id": group, "user_id": server.world.bystander.id}
    await bot("promoteChatMember", **who, can_pin_messages=True)
    admin = await bot("getChatMember", **who)
    assert (admin["can_pin_messages"], admin["can_delete_messages"], admin["can_be_edited"]) == (
        True,
        False,
        True,
    )
    await bot("promoteChatMember", **who)
    assert (await bot("getChatMember", **who))["status"] == "member"
    server.switches.deny = frozenset({"manage_messages"})
    assert "RIGHT_FORBIDDEN" in await bot.refusal("promoteChatMember", **who, can_delete_messages=True)


async def test_the_groups_permissions_bind_members_and_not_administrators(bot, group, server):
    world = server.world
    await bot("setChatPermissions", chat_id=group, permissions={"can_send_messages": False})
    assert not (await bot("getChat", chat_id=group))["permissions"]["can_send_messages"]
    with pytest.raises(TelegramError, match="CHAT_SEND_PLAIN_FORBIDDEN"):
        world.post(world.bystander, world.group, Content("hello"))
    await bot("sendMessage", chat_id=group, text="locked")
    await bot("setChatPermissions", chat_id=group, permissions={"can_send_messages": True})
    assert world.post(world.bystander, world.group, Content("hello"))


async def test_a_file_id_written_into_the_bot_is_sent_as_its_own_kind_only(bot, dm):
    assert "sticker" in await bot("sendSticker", chat_id=dm, sticker=STICKER)
    assert "photo" in await bot("sendPhoto", chat_id=dm, photo="AgAC" + STICKER[4:])
    assert "type Sticker as Photo" in await bot.refusal("sendPhoto", chat_id=dm, photo=STICKER)
    assert "wrong file identifier" in await bot.refusal("sendSticker", chat_id=dm, sticker="YOUR_STICKER_ID")
    first, *_ = (await bot("getStickerSet", name="Animals"))["stickers"]
    assert "sticker" in await bot("sendSticker", chat_id=dm, sticker=first["file_id"])
    assert "STICKERSET_INVALID" in await bot.refusal("getStickerSet", name="https://t.me/addstickers/Animals")
