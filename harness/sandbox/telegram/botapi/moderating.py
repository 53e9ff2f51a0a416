"""Bans, restrictions and promotions."""

from harness.sandbox.telegram import members
from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.standings import ADMIN_RIGHTS, MEMBER_RIGHTS
from harness.sandbox.telegram.model import MANAGING, Standing
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.rights import MEDIA, SENDING

method = Registry("Bot API: bans, restrictions and promotions")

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
    if standing.admin and not standing.promoted:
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


def _withheld(call: Call, given: Params) -> frozenset[str]:
    """The rights that a `ChatPermissions` does not grant."""
    granted = {right for name, right in MEMBER_RIGHTS.items() if given.flag(name) and "preview" not in name}
    if not call.flag("use_independent_chat_permissions"):
        granted.update(right for name, rights in _IMPLIED.items() if given.flag(name) for right in rights)
    if "stickers" in granted:
        granted.add("gifs")
    if "plain" in granted and not given.text("can_react_to_messages"):
        granted.add("react")
    return frozenset(right for right in (*SENDING, "react") if right not in granted)


@method("restrictChatMember")
def restrict_chat_member(call: Call) -> bool:
    lacks = _withheld(call, Params(call.object("permissions", "permissions") or call.values))
    if call.group().is_channel:
        raise TelegramError("method is available only in supergroups")
    if _target(call).present:
        _move(call, Standing("restricted", lacks, _until(call)) if lacks else Standing("member"))
    return True


@method("setChatPermissions")
def set_chat_permissions(call: Call) -> bool:
    lacks = _withheld(call, Params(call.object("permissions", "permissions") or {}))
    group = call.group()
    if group.is_channel:
        raise TelegramError("can't change channel chat permissions")
    call.world.require(call.bot, group, "restrict", "not enough rights to change chat permissions")
    group.members_lack = lacks
    return True


@method("promoteChatMember")
def promote_chat_member(call: Call) -> bool:
    """With no right named, it is a demotion."""
    group, account = call.group(), call.account()
    standing = call.world.standing(account, group)
    if account is call.bot:
        raise TelegramError("can't promote self")
    if standing.status == "creator":
        raise TelegramError("can't remove chat owner")
    call.world.require(call.bot, group, "promote", "CHAT_ADMIN_REQUIRED")
    if standing.admin and not standing.promoted:
        raise TelegramError("CHAT_ADMIN_REQUIRED", verbatim=True)
    if not standing.present:
        raise TelegramError("bots can't add new chat members")
    granted = {right for name, right in ADMIN_RIGHTS.items() if call.flag(name)}
    if granted & call.world.standing(call.bot, group).lacks:
        raise TelegramError("RIGHT_FORBIDDEN")
    lacks = frozenset(right for right in MANAGING if right not in granted)
    _move(call, Standing("administrator", lacks, promoted=True) if granted else Standing("member"))
    return True
