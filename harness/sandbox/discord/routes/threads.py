"""Threads and their members."""

from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import ChannelType, MessageType, Permission
from harness.sandbox.discord.bodies import new_body
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.mentions import EVERYTHING, Allowed
from harness.sandbox.discord.model import Body, Channel, Message, Thread, User
from harness.sandbox.discord.routes.messages import permitted
from harness.sandbox.discord.routing import Call, Created, Routes

routes = Routes("Threads")

_ARCHIVE_MINUTES = (60, 1440, 4320, 10080)


def _thread(call: Call) -> tuple[Channel, Thread]:
    channel = call.channel()
    if not channel.thread:
        raise ApiError(Code.WRONG_CHANNEL_TYPE)
    return channel, channel.thread


def _applied_tags(call: Call, parent: Channel) -> list[int]:
    offered = {int(tag["id"]) for tag in parent.tags}
    return [id for id in call.form.snowflakes("applied_tags", 5) if id in offered]


def _start(call: Call, id: int, kind: ChannelType) -> Channel:
    parent, form = call.channel(), call.form
    if parent.type is ChannelType.FORUM:
        call.require(Permission.SEND_MESSAGES, parent)
    elif parent.type is not ChannelType.TEXT:
        raise ApiError(Code.WRONG_CHANNEL_TYPE, "only a text channel or a forum has threads")
    elif kind is ChannelType.PUBLIC_THREAD:
        call.require(Permission.CREATE_PUBLIC_THREADS, parent)
    else:
        call.require(Permission.CREATE_PRIVATE_THREADS, parent)
    tags = _applied_tags(call, parent)
    name = form.need("name", form.need_text("name", 100).strip())
    minutes = form.choice("auto_archive_duration", _ARCHIVE_MINUTES) or 1440
    slowmode, invitable = form.integer("rate_limit_per_user", 0, 21600), form.flag("invitable")
    if id in call.world.channels:
        raise ApiError(Code.THREAD_EXISTS)
    channel = call.world.add_thread(id, name, parent, call.user)
    assert channel.thread
    channel.type, channel.slowmode = kind, slowmode or 0
    channel.thread.auto_archive, channel.thread.invitable = minutes, invitable is not False
    channel.thread.tags = tags
    posting.announce_channel(call.hub, "CREATE", channel, {"newly_created": True})
    return channel


@routes("POST /channels/{channel_id}/messages/{message_id}/threads")
def start_from_message(call: Call) -> Created:
    source = call.message()
    channel = _start(call, source.id, ChannelType.PUBLIC_THREAD)
    starter = Message(
        call.world.new_id(), channel, call.user, Body(), MessageType.THREAD_STARTER, reference=source
    )
    posting.post(call.hub, starter)
    posting.announce(call.hub, "MESSAGE_UPDATE", source)
    return Created(shapes.channel(call.world, channel, call.user))


def _post_in_forum(call: Call) -> Created:
    """A post is a thread and its first message, which share an id."""
    form = call.form.need_child("message")
    body = permitted(call, call.channel(), new_body(call.world, call.channel(), form, call.uploads))
    allowed = Allowed(form, EVERYTHING)
    channel = _start(call, call.world.new_id(), ChannelType.PUBLIC_THREAD)
    first = posting.post(call.hub, Message(channel.id, channel, call.user, body), allowed)
    return Created(shapes.channel(call.world, channel, call.user) | {"message": call.show(first)})


@routes("POST /channels/{channel_id}/threads")
def start_without_message(call: Call) -> Created:
    if call.channel().type is ChannelType.FORUM:
        return _post_in_forum(call)
    kind = ChannelType(call.form.choice("type", (11, 12)) or ChannelType.PRIVATE_THREAD)
    channel = _start(call, call.world.new_id(), kind)
    if kind is ChannelType.PUBLIC_THREAD:
        notice = Message(
            channel.id, call.channel(), call.user, Body(channel.name), MessageType.THREAD_CREATED
        )
        posting.post(call.hub, notice)
    return Created(shapes.channel(call.world, channel, call.user))


def check_unused_fields(form: Form) -> None:
    """Fields that mean nothing for most kinds of channel, and that Discord still holds to their limits."""
    form.integer("bitrate", 8000)
    form.integer("user_limit")
    form.listed("permission_overwrites", 100)
    form.listed("available_tags", 20)
    form.text("topic", 4096)
    form.integer("position", 0, 2**31 - 1)
    form.integer("default_thread_rate_limit_per_user", 0, 21600)
    form.snowflakes("applied_tags", 5)


def modify(call: Call, channel: Channel, thread: Thread) -> None:
    form = call.form
    name, archived, locked = form.text("name", 100, 1), form.flag("archived"), form.flag("locked")
    minutes = form.choice("auto_archive_duration", _ARCHIVE_MINUTES)
    slowmode, invitable = form.integer("rate_limit_per_user", 0, 21600), form.flag("invitable")
    tags = _applied_tags(call, thread.parent)
    check_unused_fields(form)
    if archived is not False and set(form) - {"archived"}:
        posting.require_open(channel)
    owners_change = archived or name or minutes or invitable is not None
    moderators_change = thread.locked or locked or slowmode is not None
    if moderators_change or (owners_change and thread.owner is not call.user):
        call.require(Permission.MANAGE_THREADS, channel)
    channel.name, thread.auto_archive = name or channel.name, minutes or thread.auto_archive
    channel.slowmode = channel.slowmode if slowmode is None else slowmode
    thread.tags = tags if "applied_tags" in form else thread.tags
    thread.locked = thread.locked if locked is None else locked
    thread.invitable = thread.invitable if invitable is None else invitable
    if archived is not None and archived != thread.archived:
        thread.archived, thread.archive_changed = archived, call.world.now()


def _subject(call: Call) -> User:
    member = call.world.member(call.id("user_id") if "user_id" in call.path else call.user.id)
    if not member:
        raise ApiError(Code.UNKNOWN_MEMBER)
    return member.user


@routes(
    "PUT /channels/{channel_id}/thread-members/@me", "PUT /channels/{channel_id}/thread-members/{user_id}"
)
def add_member(call: Call) -> None:
    channel, thread = _thread(call)
    posting.require_open(channel)
    if (user := _subject(call)) is not call.user:
        call.require(Permission.SEND_MESSAGES_IN_THREADS, channel)
    posting.set_thread_member(call.hub, channel, thread, user, joined=True)


@routes(
    "DELETE /channels/{channel_id}/thread-members/@me",
    "DELETE /channels/{channel_id}/thread-members/{user_id}",
)
def remove_member(call: Call) -> None:
    channel, thread = _thread(call)
    posting.require_open(channel)
    owns = channel.type is ChannelType.PRIVATE_THREAD and thread.owner is call.user
    if (user := _subject(call)) is not call.user and not owns:
        call.require(Permission.MANAGE_THREADS, channel)
    posting.set_thread_member(call.hub, channel, thread, user, joined=False)


def _member(call: Call, channel: Channel, user_id: int, joined: float) -> Json:
    member = call.world.member(user_id) if call.query.flag("with_member") else None
    return shapes.thread_member(channel, user_id, joined) | (
        {"member": shapes.member(member)} if member else {}
    )


@routes("GET /channels/{channel_id}/thread-members")
def list_members(call: Call) -> list[Json]:
    channel, thread = _thread(call)
    after, limit = call.query.snowflake("after") or 0, call.query.integer("limit", 1, 100)
    return [_member(call, channel, id, at) for id, at in sorted(thread.members.items()) if id > after][:limit]


@routes("GET /channels/{channel_id}/thread-members/{user_id}")
def get_member(call: Call) -> Json:
    channel, thread = _thread(call)
    if (id := call.id("user_id")) not in thread.members:
        raise ApiError(Code.UNKNOWN_MEMBER)
    return _member(call, channel, id, thread.members[id])


def _listing(threads: list[Json], has_more: bool) -> Json:
    members = [thread["member"] for thread in threads if "member" in thread]
    return {"threads": threads, "members": members, "has_more": has_more}


@routes("GET /guilds/{guild_id}/threads/active")
def list_active(call: Call) -> Json:
    call.check_guild()
    return _listing(shapes.active_threads(call.world, call.user)[::-1], has_more=False)


def _archived(call: Call, kind: ChannelType, joined_only: bool = False) -> Json:
    parent, limit = call.channel(), call.query.integer("limit", 2, 100) or 50
    call.require(Permission.READ_MESSAGE_HISTORY, parent)
    before = call.query.snowflake("before") if joined_only else call.query.time("before")
    found = [
        (channel.id if joined_only else round(thread.archive_changed, 6), channel)
        for channel in call.world.channels.values()
        if (thread := channel.thread) and thread.parent is parent and thread.archived and channel.type is kind
        if not joined_only or call.user.id in thread.members
    ]
    found.sort(key=lambda pair: pair[0], reverse=True)
    page = [channel for key, channel in found if before is None or key < before]
    return _listing(
        [shapes.channel(call.world, channel, call.user) for channel in page[:limit]], len(page) > limit
    )


@routes("GET /channels/{channel_id}/threads/archived/public")
def list_archived_public(call: Call) -> Json:
    return _archived(call, ChannelType.PUBLIC_THREAD)


@routes("GET /channels/{channel_id}/threads/archived/private")
def list_archived_private(call: Call) -> Json:
    call.require(Permission.MANAGE_THREADS, call.channel())
    return _archived(call, ChannelType.PRIVATE_THREAD)


@routes("GET /channels/{channel_id}/users/@me/threads/archived/private")
def list_archived_joined(call: Call) -> Json:
    return _archived(call, ChannelType.PRIVATE_THREAD, joined_only=True)
