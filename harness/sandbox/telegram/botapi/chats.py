"""Chats, their members and their topics."""

from functools import partial

from harness.sandbox.telegram import members
from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.botapi.changing import unpin_all
from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.botapi.standings import MEMBER_RIGHTS, chat_member, rights_of
from harness.sandbox.telegram.model import GENERAL, Account, Chat, Group, Json, Standing, Topic
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: chats, members and topics")

_GIFTS = ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription", "gifts_from_channels")
_TOPIC_COLOURS = (0x6FB9F0, 0xFFD67E, 0xCB86DB, 0x8EEE98, 0xFF93B2, 0xFB6F5F)


def _member(call: Call, chat: Chat, account: Account) -> Json:
    if isinstance(chat, Group):
        return chat_member(account, call.world.standing(account, chat))
    return chat_member(account, Standing("member" if account in chat.members else "left"))


@method("getChat")
def get_chat(call: Call) -> Json:
    chat = call.chat(writing=False)
    pinned = next((post for post in reversed(chat.posts) if post.pinned), None)
    full = call.view.chat(chat) | {
        "accent_color_id": 0,
        "max_reaction_count": 11,
        "accepted_gift_types": dict.fromkeys(_GIFTS, False),
    }
    if isinstance(chat, Group):
        primary = (
            url for url, link in chat.invite_links.items() if link["is_primary"] and not link["is_revoked"]
        )
        permissions = rights_of(Standing("member", chat.members_lack), MEMBER_RIGHTS)
        full |= present(
            description=chat.description,
            invite_link=next(primary, None),
            permissions=not chat.is_channel and permissions,
        )
    return full | present(pinned_message=pinned and call.view.message(pinned, nested=True))


@method("getChatMember")
def get_chat_member(call: Call) -> Json:
    return _member(call, call.chat(), call.account())


@method("getChatAdministrators")
def get_chat_administrators(call: Call) -> list[Json]:
    chat = call.chat()
    if not isinstance(chat, Group):
        raise TelegramError("there are no administrators in the private chat")
    shown = (m for m in chat.members if not m.is_bot or m is call.bot or call.flag("return_bots"))
    return [_member(call, chat, member) for member in shown if call.world.standing(member, chat).admin]


@method("getChatMemberCount", "getChatMembersCount")
def get_chat_member_count(call: Call) -> int:
    chat = call.chat()
    return sum(call.world.is_in(member, chat) for member in chat.members)


@method("getUserProfilePhotos")
def get_user_profile_photos(call: Call) -> Json:
    call.account()
    return {"total_count": 0, "photos": []}


@method("leaveChat")
def leave_chat(call: Call) -> bool:
    members.move(call.world, call.group(), call.bot, Standing("left"), by=call.bot)
    return True


@method("setChatTitle")
def set_chat_title(call: Call) -> bool:
    group = call.group()
    if not (title := call.text("title").strip()[:128]):
        raise TelegramError("title must be non-empty")
    call.world.retitle(call.bot, group, title)
    return True


@method("setChatDescription")
def set_chat_description(call: Call) -> bool:
    group, description = call.group(), call.text("description").strip()[:255]
    call.world.require(call.bot, group, "info", "not enough rights to set chat description")
    if description == group.description:
        raise TelegramError("chat description is not modified")
    group.description = description
    return True


def _forum(call: Call) -> dict[int, Topic]:
    if not isinstance(call.chat(), Group) or call.world.switches.no_forum:
        raise TelegramError("CHANNEL_FORUM_MISSING")
    return call.world.forum(call.group())


def _topic(call: Call, general: bool) -> Topic:
    if topic := _forum(call).get(GENERAL if general else call.integer("message_thread_id")):
        return topic
    raise TelegramError("TOPIC_ID_INVALID")


@method("createForumTopic")
def create_forum_topic(call: Call) -> Json:
    _forum(call)
    if (colour := call.integer("icon_color", _TOPIC_COLOURS[0])) not in _TOPIC_COLOURS:
        raise TelegramError("invalid icon color specified")
    call.world.require(call.bot, call.group(), "topics", "not enough rights to create a topic")
    call.pace(call.group())
    topic = call.world.create_topic(call.bot, call.group(), call.text("name"), colour)
    return {"message_thread_id": topic.id, "name": topic.title, "icon_color": topic.icon_color}


@method("deleteForumTopic")
def delete_forum_topic(call: Call) -> bool:
    topic = _topic(call, general=False)
    call.world.delete_topic(call.bot, call.group(), topic)
    return True


def _edit(closed: bool | None, general: bool, call: Call) -> bool:
    topic = _topic(call, general)
    call.world.edit_topic(call.bot, call.group(), topic, title=call.text("name").strip()[:128], closed=closed)
    return True


def _unpin_all(general: bool, call: Call) -> bool:
    return unpin_all(call, _topic(call, general).posts)


for _general, _name in ((False, "ForumTopic"), (True, "GeneralForumTopic")):
    method(f"edit{_name}")(partial(_edit, None, _general))
    method(f"close{_name}")(partial(_edit, True, _general))
    method(f"reopen{_name}")(partial(_edit, False, _general))
    method(f"unpinAll{_name}Messages")(partial(_unpin_all, _general))
