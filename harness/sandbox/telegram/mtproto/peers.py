"""Requests that look up accounts, the group, its members and its topics."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.members import come_back
from harness.sandbox.telegram.model import DC, OTHER_DC, Account, Chat, Group, Topic
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.mtproto.reading import PAGE, state
from harness.sandbox.telegram.mtproto.render import admin_rights, banned_rights
from harness.sandbox.telegram.mtproto.sending import once, sent
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.world import CAPTION_LIMIT, TEXT_LIMIT

request = Registry("MTProto: accounts, chats and topics")


@request("help.getConfig")
def get_config(call: Call, asked: Any) -> Any:
    now, here = call.world.now(), [types.DcOption(dc, "127.0.0.1", call.shared.port) for dc in (DC, OTHER_DC)]
    sizes = (200, 200_000, 100)
    periods = (210_000, 5000, 30_000, 300_000, 30_000, 1500, 60_000, 2, 172_800, 2**31 - 1, 2**31 - 1)
    others = (2_419_200, 200, 604_800, 20_000, 90_000, 30_000, 10_000)
    return types.Config(
        *(now, now + 3600, False, call.key.dc, here, "", *sizes, *periods, *others),
        *("https://t.me/", CAPTION_LIMIT, TEXT_LIMIT, DC),
    )


@request("users.getUsers")
def get_users(call: Call, asked: Any) -> list[Any]:
    found = []
    for given in asked.id:
        # An id without its access hash is left out of the answer, with no error.
        with suppress(TelegramError):
            found.append(call.view.user(call.account(given)))
    return found


def _bot_info(bot: Account) -> Any:
    commands = bot.profile.get(("commands", "default", ""), [])
    return types.BotInfo(
        user_id=bot.id,
        description=bot.profile.get(("description", "")),
        commands=[types.BotCommand(one["command"], one["description"]) for one in commands] or None,
    )


@request("users.getFullUser")
def get_full_user(call: Call, asked: Any) -> Any:
    account, world = call.account(asked.id), call.world
    full = types.UserFull(
        account.id,
        types.PeerSettings(),
        types.PeerNotifySettings(),
        int(world.is_in(account, call.view.group) and world.is_in(call.me, call.view.group)),
        about=account.profile.get(("short_description", "")),
        bot_info=_bot_info(account) if account.is_bot else None,
    )
    return types.users.UserFull(full, **call.view.peers((), account))


@request("contacts.resolveUsername")
def resolve_username(call: Call, asked: Any) -> Any:
    found = call.world.named(asked.username)
    if found is None:
        valid = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{3,31}", asked.username)
        raise TelegramError("USERNAME_NOT_OCCUPIED" if valid else "USERNAME_INVALID")
    peer = types.PeerChannel(found.id) if isinstance(found, Group) else types.PeerUser(found.id)
    return types.contacts.ResolvedPeer(peer, **call.view.peers((), found))


def _dialogs(call: Call, chats: Sequence[Chat]) -> dict[str, list[Any]]:
    newest = [post for chat in chats for post in chat.posts[-1:]]
    return {
        "dialogs": [call.view.dialog(chat, call.journal.channel.pts) for chat in chats],
        "messages": [call.view.message(post) for post in newest],
        **call.view.peers(newest, *chats),
    }


@request("messages.getDialogs")
def get_dialogs(call: Call, asked: Any) -> Any:
    world = call.world
    come_back(world, call.view.group, call.me)
    every: list[Chat] = [call.view.group, *world.privates.values()]
    mine = (chat for chat in every if call.me in chat.members and world.is_in(call.me, chat))
    chats = [chat for chat in mine if chat.posts or world.bot in chat.members]
    # They all fit on the first page, and none is archived.
    first = isinstance(asked.offset_peer, types.InputPeerEmpty) and not asked.folder_id
    return types.messages.Dialogs(**_dialogs(call, chats if first else []))


@request("messages.getPeerDialogs")
def get_peer_dialogs(call: Call, asked: Any) -> Any:
    chats = [call.chat(given.peer) for given in asked.peers]
    return types.messages.PeerDialogs(**_dialogs(call, chats), state=state(call))


@request("channels.getChannels")
def get_channels(call: Call, asked: Any) -> Any:
    for given in asked.id:
        if call.world.standing(call.me, call.group(given, member=False)).status == "kicked":
            raise TelegramError("CHANNEL_PRIVATE")
    return types.messages.Chats([call.view.channel()])


def _members(call: Call) -> list[Account]:
    return [
        member for member in call.view.group.members if call.world.standing(member, call.view.group).present
    ]


@request("channels.getFullChannel")
def get_full_channel(call: Call, asked: Any) -> Any:
    group, members = call.group(asked.channel), _members(call)
    bots = [member for member in members if member.is_bot]
    full = types.ChannelFull(
        *(group.id, group.description, group.shared.last, group.shared.last, 0),
        types.PhotoEmpty(0),
        types.PeerNotifySettings(),
        [_bot_info(bot) for bot in bots],
        call.journal.channel.pts,
        can_view_participants=True,
        participants_count=len(members),
        available_reactions=types.ChatReactionsAll(),
    )
    return types.messages.ChatFull(full, **call.view.peers((), group, *bots))


def _participant(call: Call, account: Account) -> Any:
    standing, owner, date = (
        call.world.standing(account, call.view.group),
        call.world.person.id,
        call.world.started,
    )
    mine = account is call.me
    match standing.status:
        case "creator":
            return types.ChannelParticipantCreator(account.id, admin_rights(standing))
        case "administrator":
            return types.ChannelParticipantAdmin(
                account.id,
                owner,
                date,
                admin_rights(standing),
                is_self=mine,
                inviter_id=owner if mine else None,
            )
        case "restricted":
            return types.ChannelParticipantBanned(
                types.PeerUser(account.id), owner, date, banned_rights(standing)
            )
        case "member" if mine:
            return types.ChannelParticipantSelf(account.id, owner, date)
        case "member":
            return types.ChannelParticipant(account.id, date)
    raise TelegramError("USER_NOT_PARTICIPANT")


@request("channels.getParticipant")
def get_participant(call: Call, asked: Any) -> Any:
    account = call.account(asked.participant, "PARTICIPANT_ID_INVALID")
    call.group(asked.channel, member=account is not call.me)
    return types.channels.ChannelParticipant(_participant(call, account), **call.view.peers((), account))


@request("channels.getParticipants")
def get_participants(call: Call, asked: Any) -> Any:
    call.group(asked.channel)
    members, wanted = _members(call), asked.filter
    if isinstance(wanted, types.ChannelParticipantsBots):
        members = [member for member in members if member.is_bot]
    elif isinstance(wanted, types.ChannelParticipantsAdmins):
        members = [member for member in members if call.world.standing(member, call.view.group).admin]
    elif isinstance(wanted, types.ChannelParticipantsSearch):
        members = [m for m in members if wanted.q.lower() in f"{m.name} {m.username}".lower()]
    elif not isinstance(wanted, types.ChannelParticipantsRecent):
        raise Unimplemented(type(wanted).__name__)
    page = members[asked.offset : asked.offset + asked.limit]
    return types.channels.ChannelParticipants(
        len(members), [_participant(call, member) for member in page], **call.view.peers((), *page)
    )


def _forum(call: Call, peer: Any) -> dict[int, Topic]:
    return call.world.forum(call.group(peer))


def _topic(call: Call, peer: Any, topic_id: int) -> Topic:
    if topic := _forum(call, peer).get(topic_id):
        return topic
    raise TelegramError("TOPIC_ID_INVALID")


def _topics(call: Call, count: int, topics: Sequence[Topic], deleted: Sequence[int] = ()) -> Any:
    newest = [post for topic in topics for post in topic.posts[-1:]]
    return types.messages.ForumTopics(
        count,
        [*map(call.view.topic, topics), *map(types.ForumTopicDeleted, deleted)],
        [call.view.message(post) for post in newest],
        **call.view.peers(newest, call.view.group, *(topic.creator for topic in topics)),
        pts=call.journal.channel.pts,
    )


@request("messages.getForumTopics")
def get_forum_topics(call: Call, asked: Any) -> Any:
    topics = [t for t in _forum(call, asked.peer).values() if (asked.q or "").lower() in t.title.lower()]
    topics.sort(key=lambda topic: -topic.posts[-1].id_for(call.me) if topic.posts else 0)
    start = next((index + 1 for index, topic in enumerate(topics) if topic.id == asked.offset_topic), 0)
    return _topics(call, len(topics), topics[start : start + min(asked.limit, PAGE)])


@request("messages.getForumTopicsByID")
def get_forum_topics_by_id(call: Call, asked: Any) -> Any:
    known = _forum(call, asked.peer)
    if not asked.topics:
        raise TelegramError("TOPICS_EMPTY")
    found = [known[topic_id] for topic_id in asked.topics if topic_id in known]
    return _topics(call, len(asked.topics), found, [one for one in asked.topics if one not in known])


@request("messages.createForumTopic")
def create_forum_topic(call: Call, asked: Any) -> Any:
    create = partial(call.world.create_topic, call.me, call.view.group, asked.title, asked.icon_color)
    return sent(call, {asked.random_id: once(call, call.group(asked.peer), asked.random_id, create)})


@request("messages.editForumTopic")
def edit_forum_topic(call: Call, asked: Any) -> Any:
    topic = _topic(call, asked.peer, asked.topic_id)
    edit = partial(
        call.world.edit_topic, call.me, call.view.group, topic, title=asked.title or "", closed=asked.closed
    )
    return call.journal.updates(call.changes(edit))


@request("messages.deleteTopicHistory")
def delete_topic_history(call: Call, asked: Any) -> Any:
    topic = _topic(call, asked.peer, asked.top_msg_id)
    (entry,) = call.changes(partial(call.world.delete_topic, call.me, call.view.group, topic))
    return types.messages.AffectedHistory(entry.pts, entry.count, 0)
