"""Reactions and pins."""

from harness.core.sandbox_events import PinChanged
from harness.sandbox.discord import message_shapes, posting, shapes
from harness.sandbox.discord.bits import Intent, MessageType, Permission
from harness.sandbox.discord.components import is_emoji
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Body, Channel, Message, User
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Reactions and pins")

_REACTIONS = "/channels/{channel_id}/messages/{message_id}/reactions"
_MOST_REACTIONS, _MOST_PINS = 20, 250


def _emoji(call: Call) -> str:
    name = call.path.need_text("emoji_name", 200)
    if is_emoji(name):
        return name
    for emoji in (emoji for own in call.world.emojis.values() for emoji in own.values()):
        if name.endswith(f":{emoji['id']}"):
            return f"{emoji['name']}:{emoji['id']}"
    raise ApiError(Code.UNKNOWN_EMOJI)


def _announce(call: Call, change: str, message: Message, event: Json) -> None:
    event = call.hub.where(message.channel) | {"message_id": str(message.id)} | event
    call.hub.publish(f"MESSAGE_REACTION_{change}", Intent.GUILD_MESSAGE_REACTIONS, message.channel, event)


def _reaction(user: User, name: str) -> Json:
    return {"user_id": str(user.id), "emoji": message_shapes.emoji(name), "burst": False, "type": 0}


def _moderated(call: Call) -> Message:
    message = call.message()
    if message.channel.is_dm:
        raise ApiError(Code.NOT_IN_A_DM)
    call.require(Permission.MANAGE_MESSAGES, message.channel)
    return message


@routes(f"PUT {_REACTIONS}/{{emoji_name}}/@me")
def add_reaction(call: Call) -> None:
    message, name = call.message(), _emoji(call)
    posting.require_open(message.channel)
    call.require(Permission.READ_MESSAGE_HISTORY, message.channel)
    if name not in message.reactions:
        call.require(Permission.ADD_REACTIONS, message.channel)
        if len(message.reactions) == _MOST_REACTIONS:
            raise ApiError(Code.TOO_MANY_REACTIONS)
    if call.user not in (users := message.reactions.setdefault(name, [])):
        users.append(call.user)
        member = None if message.channel.is_dm else call.world.member(call.user.id)
        extra = present(
            member=member and shapes.member(member), message_author_id=str(message.author.id), burst_colors=[]
        )
        _announce(call, "ADD", message, _reaction(call.user, name) | extra)


@routes(f"DELETE {_REACTIONS}/{{emoji_name}}/@me", f"DELETE {_REACTIONS}/{{emoji_name}}/{{user_id}}")
def remove_reaction(call: Call) -> None:
    user = call.world.users.get(call.id("user_id")) if "user_id" in call.path else call.user
    message, name = call.message() if user is call.user else _moderated(call), _emoji(call)
    posting.require_open(message.channel)
    if user and user in message.reactions.get(name, ()):
        message.reactions[name].remove(user)
        if not message.reactions[name]:
            del message.reactions[name]
        _announce(call, "REMOVE", message, _reaction(user, name))


@routes(f"GET {_REACTIONS}/{{emoji_name}}")
def list_reactors(call: Call) -> list[Json]:
    users = sorted(call.message().reactions.get(_emoji(call), ()), key=lambda user: user.id)
    after, limit = call.query.snowflake("after") or 0, call.query.integer("limit", 1, 100) or 25
    return (
        [] if call.query.choice("type", (0, 1)) else [shapes.user(u) for u in users if u.id > after][:limit]
    )


@routes(f"DELETE {_REACTIONS}/{{emoji_name}}")
def clear_emoji(call: Call) -> None:
    message, name = _moderated(call), _emoji(call)
    if message.reactions.pop(name, None):
        _announce(call, "REMOVE_EMOJI", message, {"emoji": message_shapes.emoji(name)})


@routes(f"DELETE {_REACTIONS}")
def clear_reactions(call: Call) -> None:
    message = _moderated(call)
    message.reactions.clear()
    _announce(call, "REMOVE_ALL", message, {})


def _pinnable(call: Call) -> Message:
    message = call.message()
    call.require(Permission.PIN_MESSAGES, message.channel)
    posting.require_open(message.channel)
    if message.type.is_system:
        raise ApiError(Code.SYSTEM_MESSAGE)
    return message


def _pins_changed(call: Call, message: Message) -> None:
    channel = message.channel
    latest = shapes.optional_timestamp(max(channel.pins.values(), default=None))
    for listener in call.world.pin_listeners:
        listener(PinChanged(channel.lane, message.id, message.id in channel.pins))
    posting.announce(call.hub, "MESSAGE_UPDATE", message)
    intent = Intent.DIRECT_MESSAGES if channel.is_dm else Intent.GUILDS
    call.hub.publish(
        "CHANNEL_PINS_UPDATE", intent, channel, call.hub.where(channel) | {"last_pin_timestamp": latest}
    )


@routes(
    "PUT /channels/{channel_id}/messages/pins/{message_id}", "PUT /channels/{channel_id}/pins/{message_id}"
)
def pin(call: Call) -> None:
    message = _pinnable(call)
    channel = message.channel
    if message.id in channel.pins:
        return
    if len(channel.pins) == _MOST_PINS:
        raise ApiError(Code.TOO_MANY_PINS)
    channel.pins[message.id] = round(call.world.now(), 6)
    _pins_changed(call, message)
    notice = Message(call.world.new_id(), channel, call.user, Body(), MessageType.PINNED, reference=message)
    posting.post(call.hub, notice)


@routes(
    "DELETE /channels/{channel_id}/messages/pins/{message_id}",
    "DELETE /channels/{channel_id}/pins/{message_id}",
)
def unpin(call: Call) -> None:
    message = _pinnable(call)
    if message.channel.pins.pop(message.id, None):
        _pins_changed(call, message)


def _pins(call: Call, channel: Channel) -> list[tuple[int, float]]:
    return list(reversed(channel.pins.items())) if call.may(Permission.READ_MESSAGE_HISTORY, channel) else []


@routes("GET /channels/{channel_id}/messages/pins")
def list_pins(call: Call) -> Json:
    channel, before, limit = (
        call.channel(),
        call.query.time("before"),
        call.query.integer("limit", 1, 50) or 50,
    )
    pins = [(id, at) for id, at in _pins(call, channel) if before is None or at < before]
    items = [
        {"pinned_at": shapes.timestamp(at), "message": call.show(channel.messages[id])}
        for id, at in pins[:limit]
    ]
    return {"items": items, "has_more": len(pins) > limit}


@routes("GET /channels/{channel_id}/pins")
def list_pins_unpaged(call: Call) -> list[Json]:
    channel = call.channel()
    return [call.show(channel.messages[id]) for id, _ in _pins(call, channel)[:50]]
