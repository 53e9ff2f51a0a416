"""Bans and restrictions."""

from harness.sandbox.telegram import members
from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.standings import MEMBER_RIGHTS
from harness.sandbox.telegram.model import Standing
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.rights import MEDIA, SENDING

method = Registry("Bot API: bans and restrictions")

_SHORTEST, _LONGEST = 30, 366 * 86_400
"""Any other term is for ever."""
# What a permission brings with it, unless the call asks for independent ones.
_IMPLIED = {
    "can_send_other_messages": MEDIA | {"plain"},
    "can_add_web_page_previews": MEDIA | {"plain"},
    "can_send_media_messages": MEDIA | {"plain"},
    "can_send_polls": {"plain"},
}


def _target(call: Call) -> Standing:
    group, account = call.group(), call.account()
    standing = call.world.standing(account, group)
    if account is call.bot:
        raise TelegramError("can't restrict self")
    if standing.status == "creator":
        raise TelegramError("can't remove chat owner")
    call.world.require(call.bot, group, "restrict", "not enough rights to restrict/unrestrict chat member")
    if standing.admin:
        raise TelegramError("user is an administrator of the chat")
    return standing


def _until(call: Call) -> int:
    until = call.integer("until_date")
    return until if _SHORTEST <= until - call.world.now() <= _LONGEST else 0


def _move(call: Call, new: Standing) -> None:
    members.move(call.world, call.group(), call.account(), new, by=call.bot)


@method("banChatMember", "kickChatMember")
def ban_chat_member(call: Call) -> bool:
    _target(call)
    _move(call, Standing("kicked", until=_until(call)))
    return True


@method("unbanChatMember")
def unban_chat_member(call: Call) -> bool:
    # Without the flag, this throws out a member who was not banned.
    if _target(call).status == "kicked" or not call.flag("only_if_banned"):
        _move(call, Standing("left"))
    return True


@method("restrictChatMember")
def restrict_chat_member(call: Call) -> bool:
    given = Params(call.object("permissions", "permissions") or call.values)
    granted = {right for name, right in MEMBER_RIGHTS.items() if given.flag(name) and "preview" not in name}
    if not call.flag("use_independent_chat_permissions"):
        granted.update(right for name, rights in _IMPLIED.items() if given.flag(name) for right in rights)
    if "stickers" in granted:
        granted.add("gifs")
    if "plain" in granted and not given.text("can_react_to_messages"):
        granted.add("react")
    lacks = frozenset(right for right in (*SENDING, "react") if right not in granted)
    if _target(call).present:
        _move(call, Standing("restricted", lacks, _until(call)) if lacks else Standing("member"))
    return True
