"""Channels and their permission overwrites."""

from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import AuditAction, ChannelType, Permission
from harness.sandbox.discord.errors import ApiError, Code, Json, Unimplemented
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import Channel, Overwrite
from harness.sandbox.discord.routes import threads
from harness.sandbox.discord.routing import Call, Created, Routes

routes = Routes("Channels")


def _overwrite(form: Form) -> Overwrite:
    return Overwrite(
        bool(form.need_choice("type", (0, 1))), form.integer("allow") or 0, form.integer("deny") or 0
    )


def _tag(call: Call, form: Form) -> Json:
    return {
        "id": str(form.snowflake("id") or call.world.new_id()),
        "name": form.need_text("name", 20),
        "moderated": bool(form.flag("moderated")),
        "emoji_id": None,
        "emoji_name": form.text("emoji_name", 100),
    }


def _configure(call: Call, channel: Channel) -> None:
    form = call.form
    name, nsfw = form.text("name", 100, 1), form.flag("nsfw")
    topic = form.text("topic", 4096 if channel.type is ChannelType.FORUM else 1024)
    threads.check_unused_fields(form)
    tags = [_tag(call, tag) for tag in form.children("available_tags", 20)]
    position, slowmode = form.integer("position"), form.integer("rate_limit_per_user", 0, 21600)
    overwrites = {
        rule.need_snowflake("id"): _overwrite(rule) for rule in form.children("permission_overwrites", 100)
    }
    category = form.snowflake("parent_id")
    parent = call.world.channels.get(category or 0)
    if category and not (parent and parent.type is ChannelType.CATEGORY):
        raise form.invalid("parent_id", "CHANNEL_PARENT_INVALID", "Category does not exist")
    if name:
        channel.name = "-".join(name.lower().split()) if channel.type is ChannelType.TEXT else name
    changes = {
        "topic": ("topic", topic),
        "nsfw": ("nsfw", bool(nsfw)),
        "position": ("position", position or 0),
        "rate_limit_per_user": ("slowmode", slowmode or 0),
        "permission_overwrites": ("overwrites", overwrites),
        "parent_id": ("category", category),
        "available_tags": ("tags", tags),
    }
    for key, (attribute, value) in changes.items():
        if key in form:
            setattr(channel, attribute, value)


@routes("GET /channels/{channel_id}")
def get_channel(call: Call) -> Json:
    return shapes.channel(call.world, call.channel(), call.user)


@routes("PATCH /channels/{channel_id}")
def modify_channel(call: Call) -> Json:
    channel = call.channel()
    if channel.is_dm:
        raise ApiError(Code.NOT_IN_A_DM)
    if channel.thread:
        threads.modify(call, channel, channel.thread)
    else:
        call.require(Permission.MANAGE_CHANNELS, channel)
        _configure(call, channel)
        call.audit(AuditAction.CHANNEL_UPDATE, channel.id)
    posting.announce_channel(call.hub, "UPDATE", channel)
    return shapes.channel(call.world, channel, call.user)


@routes("DELETE /channels/{channel_id}")
def delete_channel(call: Call) -> Json:
    world, channel = call.world, call.channel()
    # Closing a DM only hides it.
    if not channel.is_dm:
        call.require(Permission.MANAGE_THREADS if channel.thread else Permission.MANAGE_CHANNELS, channel)
        posting.announce_channel(call.hub, "DELETE", channel)
        if not channel.thread:
            call.audit(AuditAction.CHANNEL_DELETE, channel.id)
        for other in list(world.channels.values()):
            if other is channel or (other.thread and other.thread.parent is channel):
                del world.channels[other.id]
        world.webhooks = {id: hook for id, hook in world.webhooks.items() if hook.channel is not channel}
    return shapes.channel(world, channel, call.user)


@routes("GET /guilds/{guild_id}/channels")
def list_channels(call: Call) -> list[Json]:
    call.check_guild()
    return [shapes.channel(call.world, channel, call.user) for channel in call.world.guild_channels()]


@routes("POST /guilds/{guild_id}/channels")
def create_channel(call: Call) -> Created:
    call.check_guild()
    call.require(Permission.MANAGE_CHANNELS)
    kind = call.form.choice("type", (0, 2, 4, 5, 13, 15, 16)) or 0
    if kind not in (ChannelType.TEXT, ChannelType.VOICE, ChannelType.CATEGORY, ChannelType.FORUM):
        raise Unimplemented("announcement, stage and media channels")
    call.form.need_text("name", 100)
    channel = Channel(call.world.new_id(), ChannelType(kind), position=len(call.world.guild_channels()))
    _configure(call, channel)
    posting.announce_channel(call.hub, "CREATE", call.world.add_channel(channel))
    call.audit(AuditAction.CHANNEL_CREATE, channel.id)
    return Created(shapes.channel(call.world, channel, call.user))


def _with_overwrites(call: Call) -> Channel:
    channel = call.channel()
    if channel.thread or channel.is_dm:
        raise ApiError(Code.WRONG_CHANNEL_TYPE)
    call.require(Permission.MANAGE_ROLES, channel)
    return channel


@routes("PUT /channels/{channel_id}/permissions/{overwrite_id}")
def set_overwrite(call: Call) -> None:
    channel, id = _with_overwrites(call), call.id("overwrite_id")
    if id not in call.world.roles and id not in call.world.users:
        raise ApiError(Code.UNKNOWN_OVERWRITE)
    channel.overwrites[id] = _overwrite(call.form)
    posting.announce_channel(call.hub, "UPDATE", channel)


@routes("DELETE /channels/{channel_id}/permissions/{overwrite_id}")
def delete_overwrite(call: Call) -> None:
    channel = _with_overwrites(call)
    channel.overwrites.pop(call.id("overwrite_id"), None)
    posting.announce_channel(call.hub, "UPDATE", channel)
