"""Requests that read history and catch up on updates."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.model import GENERAL, Chat, Edited, Group, Post, Posted, Reacted, position
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.mtproto.journal import Entry
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry

request = Registry("MTProto: history and updates")

PAGE = 100
_LONGEST_CHANNEL_GAP = 1000


def _messages(call: Call, chat: Chat, messages: list[Any], posts: Sequence[Post], count: int) -> Any:
    rest = {"messages": messages, "topics": [], **call.view.peers(posts, chat)}
    if isinstance(chat, Group):
        return types.messages.ChannelMessages(call.journal.channel.pts, count, **rest)
    return (
        types.messages.MessagesSlice(count, **rest)
        if count > len(messages)
        else types.messages.Messages(**rest)
    )


def _page(call: Call, chat: Chat, posts: list[Post], asked: Any) -> Any:
    """Telegram cuts the page first, newest first, and only then applies `min_id` and `max_id`."""
    if asked.offset_id:
        end = position(posts, call.me, asked.offset_id)
    else:
        before = asked.offset_date.timestamp() if asked.offset_date else 0
        end = bisect_left(posts, before, key=lambda post: post.date) if before > 0 else len(posts)
    end -= asked.add_offset
    limit = min(asked.limit, PAGE) if asked.limit > 0 else 20
    page = [
        post
        for post in reversed(posts[max(end - limit, 0) : max(end, 0)])
        if asked.min_id < post.id_for(call.me) < (asked.max_id or 2**31)
    ]
    if wait := call.shared.faults.history_wait(call.me, len(page)):
        raise TelegramError(f"FLOOD_WAIT_{wait}", 420)
    return _messages(call, chat, [call.view.message(post) for post in page], page, len(posts))


@request("messages.getHistory")
def get_history(call: Call, asked: Any) -> Any:
    chat = call.chat(asked.peer)
    return _page(call, chat, chat.posts, asked)


@request("messages.getReplies")
def get_replies(call: Call, asked: Any) -> Any:
    chat = call.chat(asked.peer)
    if not isinstance(chat, Group):
        raise TelegramError("PEER_ID_INVALID")
    topics = call.world.topics(chat)
    topic = chat.general if topics and asked.msg_id == GENERAL else topics.get(asked.msg_id)
    if topic is None:
        raise TelegramError("TOPIC_ID_INVALID" if topics else "MSG_ID_INVALID")
    return _page(call, chat, topic.posts, asked)


@request("messages.getMessages", "channels.getMessages")
def get_messages(call: Call, asked: Any) -> Any:
    chat = call.numbering(asked)
    if not asked.id:
        raise TelegramError("MESSAGE_IDS_EMPTY")
    known = chat.box(call.me).posts
    messages, posts = [], []
    for wanted in asked.id[: 2 * PAGE]:
        if not isinstance(wanted, types.InputMessageID | types.InputMessageReplyTo):
            raise Unimplemented(type(wanted).__name__)
        post = known.get(wanted.id)
        if post and isinstance(wanted, types.InputMessageReplyTo):
            post = post.reply_to and known.get(post.reply_to.id_for(call.me))
        messages.append(call.view.message(post) if post else types.MessageEmpty(wanted.id, None))
        posts += [post] if post else []
    return _messages(call, chat, messages, posts, len(messages))


@request("messages.getRichMessage")
def get_rich_message(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.id)
    return _messages(call, post.chat, [call.view.message(post)], [post], 1)


@request("messages.getMessageReactionsList")
def get_message_reactions_list(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.id)
    found = [one for one in call.view.reactors(post) if asked.reaction in (None, one.reaction)]
    return types.messages.MessageReactionsList(len(found), found, **call.view.peers([post]))


def state(call: Call, pts: int | None = None) -> Any:
    return types.updates.State(pts or call.journal.common.pts, 0, call.world.now(), 1, 0)


@request("updates.getState")
def get_state(call: Call, asked: Any) -> Any:
    return state(call)


def _missed(call: Call, entries: list[Entry], *more: Chat) -> dict[str, list[Any]]:
    """A difference shows each message as it is now: earlier revisions and deleted messages are lost."""
    new = [e.change.post for e in entries if isinstance(e.change, Posted) and not e.change.post.deleted]
    shown, others = set(new), []
    for entry in reversed(entries):
        if isinstance(entry.change, Edited | Reacted):
            if entry.change.post in shown or entry.change.post.deleted:
                continue
            shown.add(entry.change.post)
        if not isinstance(entry.change, Posted):
            others.append(call.journal.update(entry))
    return {
        "new_messages": [call.view.message(post) for post in new],
        "other_updates": others[::-1],
        **call.view.peers(shown, *more),
    }


@request("updates.getDifference")
def get_difference(call: Call, asked: Any) -> Any:
    journal, group = call.journal, call.view.group
    if not 0 < asked.pts <= journal.common.pts:
        raise TelegramError("PERSISTENT_TIMESTAMP_INVALID" if asked.pts else "PERSISTENT_TIMESTAMP_EMPTY")
    entries = journal.common.after(asked.pts, 10 * PAGE)
    if entries and call.shared.faults.on.failed_resume:
        return types.updates.DifferenceTooLong(journal.common.pts)
    since = asked.date.timestamp() if asked.date else 0
    channel_moved = journal.channel_changed >= max(since, 1) and call.world.is_in(call.me, group)
    if not entries and not channel_moved:
        return types.updates.DifferenceEmpty(call.world.now(), 1)
    missed = _missed(call, entries, *[group] * channel_moved)
    missed["new_encrypted_messages"] = []
    if channel_moved:
        missed["other_updates"].append(types.UpdateChannelTooLong(group.id, journal.channel.pts))
    if entries and entries[-1].pts < journal.common.pts:
        return types.updates.DifferenceSlice(**missed, intermediate_state=state(call, entries[-1].pts))
    return types.updates.Difference(**missed, state=state(call))


@request("updates.getChannelDifference")
def get_channel_difference(call: Call, asked: Any) -> Any:
    group, log = call.group(asked.channel), call.journal.channel
    if not 0 < asked.pts <= log.pts:
        raise TelegramError("PERSISTENT_TIMESTAMP_INVALID" if asked.pts else "PERSISTENT_TIMESTAMP_EMPTY")
    entries, timeout = log.after(asked.pts, max(1, min(asked.limit, PAGE))), call.journal.channel_timeout
    # A client asks again once the time is up, so its call needs room to arrive.
    call.journal.channel_pushed_until = time.monotonic() + 2 * timeout
    if not entries:
        return types.updates.ChannelDifferenceEmpty(log.pts, final=True, timeout=timeout)
    if call.shared.faults.on.failed_resume or log.pts - asked.pts > _LONGEST_CHANNEL_GAP:
        newest = group.posts[-1:]
        return types.updates.ChannelDifferenceTooLong(
            call.view.dialog(group, log.pts),
            [call.view.message(post) for post in newest],
            **call.view.peers(newest, group),
            final=True,
            timeout=timeout,
        )
    reached = entries[-1].pts
    final = reached == log.pts
    return types.updates.ChannelDifference(
        reached, **_missed(call, entries, group), final=final, timeout=timeout if final else None
    )
