"""Incoming webhooks. An interaction's token works on the same routes."""

import re

from harness.sandbox.discord import message_shapes, posting, shapes
from harness.sandbox.discord.bits import Intent, Permission
from harness.sandbox.discord.bodies import new_body
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.mentions import USERS_ONLY, Allowed
from harness.sandbox.discord.model import Channel, Message, Webhook
from harness.sandbox.discord.routes.interactions import answered, follow_up
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Webhooks and follow-ups")

_WITH_TOKEN = "/webhooks/{webhook_id}/{webhook_token}"
_MOST_IN_A_CHANNEL = 15


def _either(method: str) -> tuple[str, str]:
    return f"{method} /webhooks/{{webhook_id}}", f"{method} {_WITH_TOKEN}"


def _messages(method: str) -> tuple[str, str]:
    return f"{method} {_WITH_TOKEN}/messages/@original", f"{method} {_WITH_TOKEN}/messages/{{message_id}}"


def _webhook(call: Call) -> Webhook:
    webhook = call.world.webhooks.get(call.id("webhook_id"))
    if not webhook:
        raise ApiError(Code.UNKNOWN_WEBHOOK)
    if "webhook_token" not in call.path:
        call.require(Permission.MANAGE_WEBHOOKS, webhook.channel)
    elif call.path.data["webhook_token"] != webhook.token:
        raise ApiError(Code.INVALID_WEBHOOK_TOKEN)
    return webhook


def _show(call: Call, webhook: Webhook) -> Json:
    creator = {} if "webhook_token" in call.path else {"user": shapes.user(webhook.creator)}
    return shapes.webhook(call.world, webhook) | creator


def _name(form: Form, key: str) -> str | None:
    name = form.text(key, 80, 1)
    if name and (word := re.search("clyde|discord", name.lower())):
        raise form.invalid(key, "USERNAME_INVALID_CONTAINS", f'Username cannot contain "{word[0]}"')
    return name


def _announce(call: Call, channel: Channel) -> None:
    call.hub.publish("WEBHOOKS_UPDATE", Intent.GUILD_WEBHOOKS, channel, call.hub.where(channel))


def _of_channel(call: Call) -> tuple[Channel, list[Webhook]]:
    channel = call.channel()
    if channel.thread or channel.is_dm:
        raise ApiError(Code.WRONG_CHANNEL_TYPE)
    call.require(Permission.MANAGE_WEBHOOKS, channel)
    return channel, [webhook for webhook in call.world.webhooks.values() if webhook.channel is channel]


@routes("POST /channels/{channel_id}/webhooks")
def create_webhook(call: Call) -> Json:
    channel, existing = _of_channel(call)
    if len(existing) == _MOST_IN_A_CHANNEL:
        raise ApiError(Code.TOO_MANY_WEBHOOKS)
    webhook = call.world.add_webhook(channel, call.form.need("name", _name(call.form, "name")), call.user)
    _announce(call, channel)
    return _show(call, webhook)


@routes("GET /channels/{channel_id}/webhooks")
def list_channel_webhooks(call: Call) -> list[Json]:
    return [_show(call, webhook) for webhook in _of_channel(call)[1]]


@routes("GET /guilds/{guild_id}/webhooks")
def list_guild_webhooks(call: Call) -> list[Json]:
    call.check_guild()
    call.require(Permission.MANAGE_WEBHOOKS)
    return [_show(call, webhook) for webhook in call.world.webhooks.values()]


@routes(*_either("GET"))
def get_webhook(call: Call) -> Json:
    return _show(call, _webhook(call))


@routes(*_either("PATCH"))
def edit_webhook(call: Call) -> Json:
    webhook = _webhook(call)
    webhook.name = _name(call.form, "name") or webhook.name
    _announce(call, webhook.channel)
    return _show(call, webhook)


@routes(*_either("DELETE"))
def delete_webhook(call: Call) -> None:
    _announce(call, call.world.webhooks.pop(_webhook(call).id).channel)


def _destination(call: Call, webhook: Webhook) -> Channel:
    channel = call.world.channels.get(call.query.snowflake("thread_id") or webhook.channel.id)
    if not channel or channel.lane.chat != webhook.channel.id:
        raise ApiError(Code.UNKNOWN_CHANNEL)
    return channel


@routes(f"POST {_WITH_TOKEN}")
def execute_webhook(call: Call) -> Json | None:
    if interaction := answered(call):
        return call.show(follow_up(call, interaction))
    webhook, form, wait = _webhook(call), call.form, call.query.flag("wait")
    channel, author = _destination(call, webhook), webhook.author(_name(form, "username"))
    form.url("avatar_url")
    form.text("thread_name", 100)
    form.snowflakes("applied_tags", 5)
    body = new_body(call.world, channel, form, call.uploads)
    message = Message(call.world.new_id(), channel, author, body, webhook=webhook.id)
    posting.post(call.hub, message, Allowed(form, USERS_ONLY))
    return _own(call, message) if wait else None


def _own(call: Call, message: Message) -> Json:
    return message_shapes.message(call.world, message, message.author)


def _message(call: Call) -> Message:
    id = call.path.snowflake("message_id")
    if interaction := answered(call):
        message = interaction.original if id is None else interaction.channel.messages.get(id)
        owned = message and (message is interaction.original or message.interaction is interaction)
    else:
        webhook = _webhook(call)
        message = _destination(call, webhook).messages.get(id or 0)
        owned = message and message.webhook == webhook.id
    if not message or not owned or message.deleted:
        raise ApiError(Code.UNKNOWN_MESSAGE)
    return message


@routes(*_messages("GET"))
def get_message(call: Call) -> Json:
    return _own(call, _message(call))


@routes(*_messages("PATCH"))
def edit_message(call: Call) -> Json:
    message = _message(call)
    posting.edit(call.hub, message, call.form, call.uploads, USERS_ONLY)
    return _own(call, message)


@routes(*_messages("DELETE"))
def delete_message(call: Call) -> None:
    posting.delete(call.hub, _message(call))
