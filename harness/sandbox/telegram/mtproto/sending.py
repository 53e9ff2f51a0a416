"""Requests that change a chat."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.community import tell_of_block, with_picked_mentions
from harness.sandbox.telegram.model import Acting, Chat, Content, Detail, Group, Post, Topic, random_id
from harness.sandbox.telegram.mtproto import content
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.mtproto.files import read_media
from harness.sandbox.telegram.mtproto.journal import Entry
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry

request = Registry("MTProto: sending")


def once(call: Call, chat: Chat, key: int, change: Callable[[], object]) -> Entry:
    """A request that comes again, as after a reconnect, gets the first one's message and posts nothing."""
    if not key:
        raise TelegramError("RANDOM_ID_EMPTY")
    if key in call.shared.sent:
        if entry := call.shared.sent[key]:
            return entry
        raise TelegramError("RANDOM_ID_DUPLICATE", 500)
    call.pace(chat)
    entry = call.changes(change)[0]
    call.shared.sent[key] = None if call.shared.faults.loses_result() else entry
    return entry


def sent(call: Call, entries: dict[int, Entry]) -> Any:
    ids = (types.UpdateMessageID(entry.posts[0].id_for(call.me), key) for key, entry in entries.items())
    return call.journal.updates(list(entries.values()), *ids)


def place(call: Call, chat: Chat, given: Any) -> tuple[Topic | None, Post | None]:
    if given is None:
        return None, None
    if not isinstance(given, types.InputReplyToMessage) or given.reply_to_peer_id:
        raise Unimplemented("replies to stories and to other chats")
    topics = call.world.topics(chat)
    if given.reply_to_msg_id in topics:
        return topics[given.reply_to_msg_id], None
    replied = call.world.find(chat, call.me, given.reply_to_msg_id)
    if replied and not replied.service:
        return replied.topic, replied
    if topics and (given.top_msg_id or 0) > 1:
        if given.top_msg_id not in topics:
            raise TelegramError("TOPIC_DELETED")
        return topics[given.top_msg_id], None
    # With no error, a reply to a message that is gone becomes a plain message, in General if it is a forum.
    return None, None


def _send(call: Call, asked: Any, key: int, read: Callable[[], Content], album: int | None = None) -> Entry:
    if asked.schedule_date or asked.send_as or getattr(asked, "rich_message", None):
        raise Unimplemented("scheduled, anonymous and rich messages from a user")
    chat = call.chat(asked.peer)

    def post() -> None:
        topic, replied = place(call, chat, asked.reply_to)
        quote = replied and asked.reply_to.quote_text
        call.world.post(call.me, chat, read(), topic=topic, reply_to=replied, quote=quote or "", album=album)

    return once(call, chat, key, post)


def _with_media(call: Call, item: Any) -> Content:
    given = item.media
    if isinstance(given, types.InputMediaGeoPoint):
        point = given.geo_point
        if not (isinstance(point, types.InputGeoPoint) and abs(point.lat) <= 90 and abs(point.long) <= 180):
            raise TelegramError("GEO_POINT_INVALID")
        return Content(detail=Detail("location", {"latitude": point.lat, "longitude": point.long}))
    if isinstance(given, types.InputMediaContact):
        digits = re.sub(r"\D", "", given.phone_number)
        owner = next((one.id for one in call.world.accounts.values() if digits and one.phone == digits), 0)
        contact = {"phone_number": given.phone_number, "first_name": given.first_name}
        contact |= present(last_name=given.last_name, vcard=given.vcard, user_id=owner)
        return Content(detail=Detail("contact", contact))
    return replace(content.read_text(item.message, item.entities), file=read_media(call, given))


@request("messages.sendMessage")
def send_message(call: Call, asked: Any) -> Any:
    def read() -> Content:
        return with_picked_mentions(call.world, content.read_text(asked.message, asked.entities))

    if call.me in call.world.blocking and not isinstance(call.chat(asked.peer), Group):
        # The app has them unblock the bot before they can write to it.
        call.world.blocking.remove(call.me)
        tell_of_block(call.world, call.me, blocked=False)
    entry = _send(call, asked, asked.random_id, read)
    (post,) = entry.posts
    if isinstance(post.chat, Group):
        return sent(call, {asked.random_id: entry})
    entities = content.entities(post.content.entities) or None
    return types.UpdateShortSentMessage(
        post.id_for(call.me), entry.pts, entry.count, post.date, out=True, entities=entities
    )


@request("messages.sendMedia")
def send_media(call: Call, asked: Any) -> Any:
    return sent(
        call, {asked.random_id: _send(call, asked, asked.random_id, partial(_with_media, call, asked))}
    )


@request("messages.sendMultiMedia")
def send_multi_media(call: Call, asked: Any) -> Any:
    items = asked.multi_media
    if not 0 < len(items) <= 10:
        raise TelegramError("MULTI_MEDIA_TOO_LONG" if items else "MEDIA_EMPTY")
    if not all(isinstance(item.media, types.InputMediaPhoto | types.InputMediaDocument) for item in items):
        raise TelegramError("MEDIA_INVALID")
    album = random_id() if len(items) > 1 else None
    return sent(
        call,
        {i.random_id: _send(call, asked, i.random_id, partial(_with_media, call, i), album) for i in items},
    )


@request("messages.forwardMessages")
def forward_messages(call: Call, asked: Any) -> Any:
    chat, posts = call.chat(asked.to_peer), [call.post(asked.from_peer, one) for one in asked.id]
    if len(asked.random_id) != len(posts):
        raise TelegramError("RANDOM_ID_INVALID")
    if any(post.service or post.protected for post in posts):
        raise TelegramError(
            "MESSAGE_ID_INVALID" if any(p.service for p in posts) else "CHAT_FORWARDS_RESTRICTED"
        )

    def forward(post: Post) -> None:
        # Only a keyboard of nothing but links goes with a message.
        links = post.inline_keyboard and all("url" in button for button in post.buttons)
        body = replace(post.content, markup=post.content.markup if links else None)
        topic = call.world.topics(chat).get(asked.top_msg_id)
        call.world.post(call.me, chat, body, topic=topic, forwarded=post.forwarded or post)

    pairs = zip(asked.random_id, posts, strict=True)
    return sent(call, {key: once(call, chat, key, partial(forward, post)) for key, post in pairs})


@request("messages.editMessage")
def edit_message(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.id)
    new = post.content if asked.message is None else content.read_text(asked.message, asked.entities)
    new = replace(new, file=read_media(call, asked.media) if asked.media else post.content.file)
    return call.journal.updates(call.changes(lambda: call.world.edit(call.me, post, new)))


def _affected(call: Call, chat: Chat, entries: list[Entry]) -> Any:
    return types.messages.AffectedMessages(call.journal.log(chat).pts, sum(entry.count for entry in entries))


@request("messages.deleteMessages", "channels.deleteMessages")
def delete_messages(call: Call, asked: Any) -> Any:
    chat = call.numbering(asked)
    known = chat.box(call.me).posts

    def delete() -> None:
        posts = [known[message_id] for message_id in asked.id if message_id in known]
        for where in {post.chat for post in posts}:
            call.world.delete(call.me, where, [post for post in posts if post.chat is where])

    return _affected(call, chat, call.changes(delete))


@request("messages.sendReaction")
def send_reaction(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.msg_id)
    emoji = [getattr(reaction, "emoticon", "") for reaction in asked.reaction or ()]
    entries = call.changes(lambda: call.world.react(call.me, post, emoji))
    if not entries:
        raise TelegramError("MESSAGE_NOT_MODIFIED")
    return call.journal.updates(entries)


@request("messages.setTyping")
def set_typing(call: Call, asked: Any) -> bool:
    call.world.act(Acting(call.chat(asked.peer), None, call.me))
    return True
