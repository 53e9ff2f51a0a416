"""The second account as the other member: who it is, and what has become of it in the group."""

from telethon import functions, types

from harness.core.people import ExtraChat, Member, Membership, MemberState
from harness.drivers.calls import CallRefused
from harness.drivers.telegram.account import Account
from harness.drivers.telegram.peers import usernames


def as_member(account: Account) -> Member:
    """With no username, its id stands for the mention. Most bots take either."""
    me = account.found.me
    username = next(iter(usernames(me)), None)
    return Member(me.id, f"@{username}" if username else str(me.id), ExtraChat(account.found.dm))


async def membership_of(account: Account) -> Membership:
    """As its own app shows the group. It never leaves by itself, so if it is out, it was removed."""
    try:
        answer = await account.link.call(functions.channels.GetChannelsRequest([account.found.supergroup]))
    except CallRefused as refusal:
        if refusal.code != "CHANNEL_PRIVATE":
            raise
        return Membership(MemberState.BANNED)
    group = answer.chats[0]
    if isinstance(group, types.ChannelForbidden) or (
        group.banned_rights and group.banned_rights.view_messages
    ):
        return Membership(MemberState.BANNED)
    if group.left:
        return Membership(MemberState.KICKED)
    limits = () if group.creator or group.admin_rights else (group.banned_rights, group.default_banned_rights)
    muted = any(each and (each.send_messages or each.send_plain) for each in limits)
    return Membership(MemberState.MUTED if muted else MemberState.PRESENT)
