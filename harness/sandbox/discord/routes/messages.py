"""Sending, reading, editing and deleting messages."""

import bisect
from dataclasses import replace

from harness.sandbox.discord import message_shapes, posting, shapes
from harness.sandbox.discord.bits import ChannelType, Flag, Intent, MessageType, Permission
from harness.sandbox.discord.bodies import new_body
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.mentions import EVERYTHING, Allowed
from harness.sandbox.discord.model import Body, Channel, Message
from harness.sandbox.discord.routing import Call, Routes
from harness.sandbox.discord.world import send_permission, time_of

routes = Routes("Messages")

_NONCE_MEMORY = 300
_BULK_AGE = 14 * 24 * 3600


def _writable(call: Call) -> Channel:
    channel = call.channel()
    if channel.type in (ChannelType.CATEGORY, ChannelType.FORUM):
        raise ApiError(Code.NOT_A_TEXT_CHANNEL)
    call.require(send_permission(channel), channel)
    if channel.thread and channel.thread.locked and not call.may(Permission.MANAGE_THREADS, channel):
        raise ApiError(Code.THREAD_LOCKED)
    return channel


def _forwarded(call: Call) -> Message | None:
    reference = call.form.child("message_reference")
    if not reference or not reference.choice("type", (0, 1)):
        return None
    if call.uploads or any(call.form.data.get(key) for key in ("content", "embeds", "components", "poll")):
        raise ApiError(Code.FORWARD_WITH_CONTENT)
    reference.need_snowflake("channel_id")
    source = replace(call, path=reference).message()
    if source.body.poll or source.type.is_system:
        raise reference.invalid(
            "", "FORWARD_INVALID_MESSAGE", "A poll or a system message cannot be forwarded"
        )
    return source


def _replied_to(call: Call, channel: Channel) -> Message | None:
    reference = call.form.child("message_reference")
    if not reference:
        return None
    if not call.may(Permission.READ_MESSAGE_HISTORY, channel):
        raise ApiError(Code.REPLY_WITHOUT_HISTORY)
    if reference.snowflake("channel_id") not in (None, channel.id):
        words = "Cannot reply to a message in a different channel"
        raise reference.invalid("", "REPLIES_CANNOT_REFERENCE_OTHER_CHANNEL", words)
    message = channel.messages.get(reference.need_snowflake("message_id"))
    if not message or message.ephemeral:
        if reference.flag("fail_if_not_exists") is False:
            return None
        raise reference.invalid("", "MESSAGE_REFERENCE_UNKNOWN_MESSAGE", "Unknown message")
    if message.type.is_system:
        raise reference.invalid(
            "", "REPLIES_CANNOT_REPLY_TO_SYSTEM_MESSAGE", "Cannot reply to a system message"
        )
    return message


def permitted(call: Call, channel: Channel, body: Body) -> Body:
    if body.attachments:
        call.require(Permission.ATTACH_FILES, channel)
    if body.flags & Flag.VOICE_MESSAGE:
        call.require(Permission.SEND_VOICE_MESSAGES, channel)
        if body.content or body.embeds or body.components:
            raise ApiError(Code.VOICE_WITH_CONTENT)
        if [(file.content_type or "")[:6] for file in body.attachments] != ["audio/"]:
            raise ApiError(Code.VOICE_WITHOUT_AUDIO)
        if not all(upload.content_type.startswith("audio/") for upload in call.uploads):
            raise ApiError(Code.VOICE_WITHOUT_AUDIO, "the upload's Content-Type must begin with audio/")
        if not {"duration_secs", "waveform"} <= body.attachments[0].details.keys():
            raise ApiError(Code.VOICE_WITHOUT_DETAILS)
    if body.poll:
        call.require(Permission.SEND_POLLS, channel)
    if body.embeds:
        call.require(Permission.EMBED_LINKS, channel)
    if body.tts:
        call.require(Permission.SEND_TTS_MESSAGES, channel)
    return body


@routes("POST /channels/{channel_id}/messages")
def create_message(call: Call) -> Json:
    world, form, channel = call.world, call.form, _writable(call)
    forwarded = _forwarded(call)
    replied = None if forwarded else _replied_to(call, channel)
    body = Body(flags=Flag.HAS_SNAPSHOT) if forwarded else new_body(world, channel, form, call.uploads)
    permitted(call, channel, body)
    closed = world.switches.closed_dms or not world.blocking.isdisjoint(channel.recipients)
    if channel.is_dm and call.user.token and (closed or not world.member(call.user.id)):
        raise ApiError(Code.DMS_CLOSED)
    allowed = Allowed(form, EVERYTHING)
    nonce = form.text("nonce", 25)
    echo = present(nonce=form.data["nonce"] if type(form.data.get("nonce")) is int else nonce)
    earlier = world.nonces.get((call.user.id, nonce)) if nonce and form.flag("enforce_nonce") else None
    if earlier and world.now() - time_of(earlier.id) < _NONCE_MEMORY:
        return call.show(earlier) | echo
    kind = MessageType.REPLY if replied else MessageType.DEFAULT
    message = Message(world.new_id(), channel, call.user, body, kind, reference=replied or forwarded)
    message.snapshot = message_shapes.snapshot(world, forwarded) if forwarded else None
    if nonce:
        world.nonces[call.user.id, nonce] = message
    return call.show(posting.post(call.hub, message, allowed, echo)) | echo


@routes("GET /channels/{channel_id}/messages")
def list_messages(call: Call) -> list[Json]:
    channel, query = call.channel(), call.query
    limit, ids = query.integer("limit", 1, 100) or 50, call.world.history(channel, call.user)
    # A DM has one reader, and the harness plays that reader. So it is shown the ephemeral replies too.
    as_its_reader = channel.is_dm and call.by_driver
    if as_its_reader:
        ids = sorted(channel.messages)
    if (around := query.snowflake("around")) is not None:
        middle = bisect.bisect_left(ids, around)
        start, end = middle - limit // 2, middle + (limit + 1) // 2
    elif (before := query.snowflake("before")) is not None:
        end = bisect.bisect_left(ids, before)
        start = end - limit
    elif (after := query.snowflake("after")) is not None:
        start = bisect.bisect_right(ids, after)
        end = start + limit
    else:
        start, end = len(ids) - limit, len(ids)
    # Discord gives no error for this: the channel just looks empty.
    if not call.may(Permission.READ_MESSAGE_HISTORY, channel):
        return []
    page = [call.show(channel.messages[id]) for id in reversed(ids[max(start, 0) : end])]
    if as_its_reader:
        return [shape | {"flags": shape["flags"] & ~Flag.EPHEMERAL} for shape in page]
    return page


@routes("GET /channels/{channel_id}/messages/{message_id}")
def get_message(call: Call) -> Json:
    if not call.may(Permission.READ_MESSAGE_HISTORY, call.channel()):
        raise ApiError(Code.MISSING_ACCESS, "needs read_message_history")
    found = call.channel().messages.get(call.id("message_id"))
    return call.show(found if found and call.world.reveals(found, call.user) else call.message())


@routes("PATCH /channels/{channel_id}/messages/{message_id}")
def edit_message(call: Call) -> Json:
    message, form = call.message(), call.form
    if message.type.is_system:
        raise ApiError(Code.SYSTEM_MESSAGE)
    if message.author is call.user:
        if call.uploads:
            call.require(Permission.ATTACH_FILES, message.channel)
        if form.data.get("embeds"):
            call.require(Permission.EMBED_LINKS, message.channel)
        posting.edit(call.hub, message, form, call.uploads, EVERYTHING)
        return call.show(message)
    if call.uploads or set(form) - {"flags", "allowed_mentions"}:
        raise ApiError(Code.NOT_THE_AUTHOR)
    call.require(Permission.MANAGE_MESSAGES, message.channel)
    flags = message.body.flags & ~Flag.SUPPRESS_EMBEDS | (form.integer("flags") or 0) & Flag.SUPPRESS_EMBEDS
    message.body = replace(message.body, flags=flags)
    posting.announce(call.hub, "MESSAGE_UPDATE", message)
    return call.show(message)


@routes("DELETE /channels/{channel_id}/messages/{message_id}")
def delete_message(call: Call) -> None:
    message = call.message()
    if message.author is not call.user:
        if message.channel.is_dm:
            raise ApiError(Code.NOT_IN_A_DM)
        call.require(Permission.MANAGE_MESSAGES, message.channel)
    posting.delete(call.hub, message)


@routes("POST /channels/{channel_id}/messages/bulk-delete")
def bulk_delete(call: Call) -> None:
    channel, ids = call.channel(), call.form.snowflakes("messages", 10_000)
    if channel.is_dm:
        raise ApiError(Code.NOT_IN_A_DM)
    call.require(Permission.MANAGE_MESSAGES, channel)
    if not 2 <= len(ids) <= 100:
        raise ApiError(Code.BULK_DELETE_COUNT)
    if len(set(ids)) < len(ids):
        raise call.form.invalid(
            "messages", "SET_TYPE_ALREADY_CONTAINS_VALUE", "The set already contains this value"
        )
    if call.world.now() - time_of(min(ids)) > _BULK_AGE:
        raise ApiError(Code.TOO_OLD)
    found = [message for id in ids if (message := channel.messages.get(id)) and not message.ephemeral]
    for message in found:
        posting.remove(call.hub, message)
    event = call.hub.where(channel) | {"ids": [str(message.id) for message in found]}
    call.hub.publish("MESSAGE_DELETE_BULK", Intent.GUILD_MESSAGES, channel, event)


@routes("POST /channels/{channel_id}/typing")
def start_typing(call: Call) -> None:
    channel = _writable(call)
    member = None if channel.is_dm else call.world.member(call.user.id)
    event = call.hub.where(channel) | present(
        user_id=str(call.user.id), timestamp=int(call.world.now()), member=member and shapes.member(member)
    )
    call.hub.publish("TYPING_START", Intent.GUILD_MESSAGE_TYPING, channel, event)
    for watcher in call.world.watchers if call.user is call.world.bot else ():
        watcher(channel, None)
