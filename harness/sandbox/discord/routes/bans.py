"""Removing members from the guild, and keeping them out."""

from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import AuditAction, Intent, Permission
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.model import User
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Kicks and bans")


def _user(call: Call, permission: Permission) -> User:
    call.check_guild()
    call.require(permission)
    if not (user := call.world.users.get(call.id("user_id"))):
        raise ApiError(Code.UNKNOWN_USER)
    if user is call.world.person or user is call.user:
        raise ApiError(Code.MISSING_PERMISSIONS, "the member owns the server, or is the bot itself")
    return user


def _ban(user: User) -> Json:
    return {"user": shapes.user(user), "reason": None}


def _banned(call: Call) -> User:
    if (user := _user(call, Permission.BAN_MEMBERS)) not in call.world.banned:
        raise ApiError(Code.UNKNOWN_BAN)
    return user


def _announce(call: Call, change: str, user: User) -> None:
    event = call.hub.guild | {"user": shapes.user(user)}
    call.hub.publish(f"GUILD_BAN_{change}", Intent.GUILD_MODERATION, None, event)


@routes("DELETE /guilds/{guild_id}/members/{user_id}")
def kick(call: Call) -> None:
    if not posting.remove_member(call.hub, _user(call, Permission.KICK_MEMBERS)):
        raise ApiError(Code.UNKNOWN_MEMBER)
    call.audit(AuditAction.MEMBER_KICK, call.id("user_id"))


@routes("PUT /guilds/{guild_id}/bans/{user_id}")
def ban(call: Call) -> None:
    call.form.integer("delete_message_seconds", 0, 604_800)
    call.form.integer("delete_message_days", 0, 7)
    if (user := _user(call, Permission.BAN_MEMBERS)) not in call.world.banned:
        call.world.banned.add(user)
        _announce(call, "ADD", user)
        posting.remove_member(call.hub, user)
        call.audit(AuditAction.MEMBER_BAN_ADD, user.id)


@routes("DELETE /guilds/{guild_id}/bans/{user_id}")
def unban(call: Call) -> None:
    call.world.banned.remove(user := _banned(call))
    _announce(call, "REMOVE", user)
    call.audit(AuditAction.MEMBER_BAN_REMOVE, user.id)


@routes("GET /guilds/{guild_id}/bans/{user_id}")
def get_ban(call: Call) -> Json:
    return _ban(_banned(call))


@routes("GET /guilds/{guild_id}/bans")
def list_bans(call: Call) -> list[Json]:
    call.check_guild()
    call.require(Permission.BAN_MEMBERS)
    return [_ban(user) for user in sorted(call.world.banned, key=lambda user: user.id)]
