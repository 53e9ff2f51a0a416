"""Invite links and requests to join."""

import secrets

from harness.sandbox.telegram import members
from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.botapi.render import present, user
from harness.sandbox.telegram.model import Group, JoinRequest, Json, Standing
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: invite links and join requests")


def _group(call: Call) -> Group:
    group = call.group()
    call.world.require(call.bot, group, "invite", "not enough rights to manage chat invite link")
    return group


def _store(call: Call, address: str = "", *, primary: bool = False) -> Json:
    """A link with the call's terms, under a new address unless one is given."""
    group, address = _group(call), address or f"https://t.me/+{secrets.token_urlsafe(12)}"
    limit, expires = call.bounded("member_limit", 0, 0, 100_000), call.bounded("expire_date", 0, 0, 2**31 - 1)
    if limit and call.flag("creates_join_request"):
        raise TelegramError("member limit can't be specified for links requiring administrator approval")
    if 0 < expires <= call.world.now():
        raise TelegramError("EXPIRE_DATE_INVALID")
    group.invite_links[address] = {
        "invite_link": address,
        "creator": user(call.bot),
        "creates_join_request": call.flag("creates_join_request"),
        "is_primary": primary,
        "is_revoked": False,
    } | present(name=call.text("name")[:32], expire_date=expires, member_limit=limit)
    return group.invite_links[address]


def _named_link(call: Call) -> Json:
    link = _group(call).invite_links.get(call.text("invite_link"))
    if link is None or link["is_revoked"]:
        raise TelegramError("INVITE_HASH_EXPIRED")
    return link


@method("createChatInviteLink")
def create_chat_invite_link(call: Call) -> Json:
    return _store(call)


@method("exportChatInviteLink")
def export_chat_invite_link(call: Call) -> str:
    for link in _group(call).invite_links.values():
        if link["is_primary"]:
            link["is_revoked"] = True
    return str(_store(call, primary=True)["invite_link"])


@method("editChatInviteLink")
def edit_chat_invite_link(call: Call) -> Json:
    if _named_link(call)["is_primary"]:
        raise TelegramError("CHAT_INVITE_PERMANENT")
    return _store(call, call.text("invite_link"))


@method("revokeChatInviteLink")
def revoke_chat_invite_link(call: Call) -> Json:
    link = _named_link(call)
    link["is_revoked"] = True
    if link["is_primary"]:
        _store(call, primary=True)
    return link


def _decide(call: Call) -> JoinRequest:
    group, account = _group(call), call.account()
    if call.world.is_in(account, group):
        raise TelegramError("USER_ALREADY_PARTICIPANT")
    if account not in group.join_requests:
        raise TelegramError("HIDE_REQUESTER_MISSING")
    request = group.join_requests.pop(account)
    request.decided.set()
    return request


@method("approveChatJoinRequest")
def approve_chat_join_request(call: Call) -> bool:
    request, account = _decide(call), call.account()
    request.notice = members.move(call.world, call.group(), account, Standing("member"), by=account)
    return True


@method("declineChatJoinRequest")
def decline_chat_join_request(call: Call) -> bool:
    _decide(call)
    return True
