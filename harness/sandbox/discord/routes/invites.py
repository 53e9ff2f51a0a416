"""Invites to the guild. Nobody ever uses one."""

import secrets

from harness.sandbox.discord import shapes
from harness.sandbox.discord.bits import ChannelType, Intent, Permission
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.model import Invite
from harness.sandbox.discord.routes.users import guild_counts
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Invites")

_DAY = 86_400
_OF_THE_GUILD = (
    *("id", "name", "splash", "banner", "description", "icon", "features"),
    *("verification_level", "vanity_url_code", "nsfw_level", "nsfw", "premium_subscription_count"),
)


def _terms(invite: Invite) -> Json:
    return {
        "code": invite.code,
        "inviter": shapes.user(invite.inviter),
        "created_at": shapes.timestamp(invite.created),
        "expires_at": shapes.timestamp(invite.created + invite.max_age) if invite.max_age else None,
        "max_age": invite.max_age,
        "max_uses": invite.max_uses,
        "temporary": invite.temporary,
        "uses": 0,
    }


def _shape(call: Call, invite: Invite) -> Json:
    guild, channel = shapes.guild(call.world), invite.channel
    return _terms(invite) | {
        "type": 0,
        "guild": {key: guild[key] for key in _OF_THE_GUILD},
        "guild_id": guild["id"],
        "channel": {"id": str(channel.id), "type": channel.type, "name": channel.name},
    }


def _valid(call: Call) -> dict[str, Invite]:
    world = call.world
    return {
        code: invite
        for code, invite in world.invites.items()
        if invite.channel.id in world.channels
        and (not invite.max_age or world.now() < invite.created + invite.max_age)
    }


def _named(call: Call) -> Invite:
    if not (invite := _valid(call).get(call.path.data["code"])):
        raise ApiError(Code.UNKNOWN_INVITE)
    return invite


@routes("POST /channels/{channel_id}/invites")
def create_invite(call: Call) -> Json:
    channel, form = call.channel(), call.form
    if channel.thread or channel.is_dm or channel.type is ChannelType.CATEGORY:
        raise ApiError(Code.UNKNOWN_CHANNEL)
    call.require(Permission.CREATE_INSTANT_INVITE, channel)
    call.only("max_age", "max_uses", "temporary", "unique")
    max_age = form.integer("max_age", 0, 7 * _DAY)
    invite = Invite(
        secrets.token_hex(4),
        channel,
        call.user,
        call.world.now(),
        _DAY if max_age is None else max_age,
        form.integer("max_uses", 0, 100) or 0,
        bool(form.flag("temporary")),
    )
    call.world.invites[invite.code] = invite
    call.hub.publish("INVITE_CREATE", Intent.GUILD_INVITES, channel, call.hub.where(channel) | _terms(invite))
    return _shape(call, invite)


@routes("GET /channels/{channel_id}/invites")
def list_channel_invites(call: Call) -> list[Json]:
    channel = call.channel()
    call.require(Permission.MANAGE_CHANNELS, channel)
    return [_shape(call, invite) for invite in _valid(call).values() if invite.channel is channel]


@routes("GET /guilds/{guild_id}/invites")
def list_guild_invites(call: Call) -> list[Json]:
    call.check_guild()
    if not call.may(Permission.VIEW_AUDIT_LOG):
        call.require(Permission.MANAGE_GUILD)
    return [_shape(call, invite) for invite in _valid(call).values()]


@routes("GET /invites/{code}")
def get_invite(call: Call) -> Json:
    return _shape(call, _named(call)) | guild_counts(call)


@routes("DELETE /invites/{code}")
def delete_invite(call: Call) -> Json:
    invite = _named(call)
    if not call.may(Permission.MANAGE_GUILD):
        call.require(Permission.MANAGE_CHANNELS, invite.channel)
    del call.world.invites[invite.code]
    event = call.hub.where(invite.channel) | {"code": invite.code}
    call.hub.publish("INVITE_DELETE", Intent.GUILD_INVITES, invite.channel, event)
    return _shape(call, invite)
