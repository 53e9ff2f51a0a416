"""The guild, its members and its roles."""

from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import AuditAction, Intent, Permission
from harness.sandbox.discord.errors import ApiError, Code, Json, Unimplemented
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Member, Role
from harness.sandbox.discord.routes.users import guild_counts
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Guild, members and roles")

_LONGEST_TIMEOUT = 28 * 24 * 3600
_NEVER_AUDITED = (
    "integrations",
    "webhooks",
    "guild_scheduled_events",
    "threads",
    "application_commands",
    "auto_moderation_rules",
)


def _member(call: Call, id: int | None = None) -> Member:
    call.check_guild()
    member = call.world.member(id or (call.id("user_id") if "user_id" in call.path else call.user.id))
    if not member:
        raise ApiError(Code.UNKNOWN_MEMBER)
    return member


def _role(call: Call, id: int) -> Role:
    call.check_guild()
    if id not in call.world.roles:
        raise ApiError(Code.UNKNOWN_ROLE)
    return call.world.roles[id]


def _rank(call: Call, member: Member) -> int:
    return max((call.world.roles[id].position for id in member.roles), default=0)


def _manageable(call: Call, id: int) -> Role:
    role = _role(call, id)
    call.require(Permission.MANAGE_ROLES)
    if role.bot or role.position >= _rank(call, _member(call, call.user.id)):
        raise ApiError(Code.MISSING_PERMISSIONS, "the role is managed, or not below the bot's own")
    return role


def _announce(call: Call, member: Member) -> None:
    call.hub.publish(
        "GUILD_MEMBER_UPDATE", Intent.GUILD_MEMBERS, None, call.hub.guild | shapes.member(member)
    )


def _set_roles(call: Call, member: Member, roles: list[int]) -> None:
    moved = {"$add": set(roles) - set(member.roles), "$remove": set(member.roles) - set(roles)}
    changes = [
        {"key": key, "new_value": [{"id": str(id), "name": call.world.roles[id].name} for id in sorted(ids)]}
        for key, ids in moved.items()
        if ids
    ]
    member.roles = roles
    if changes:
        call.audit(AuditAction.MEMBER_ROLE_UPDATE, member.user.id, changes)


@routes("DELETE /users/@me/guilds/{guild_id}")
def leave_guild(call: Call) -> None:
    call.check_guild()
    call.hub.publish("GUILD_DELETE", Intent.GUILDS, None, {"id": str(call.world.guild_id)}, only=call.user)
    posting.remove_member(call.hub, call.user)


@routes("GET /guilds/{guild_id}/audit-logs")
def get_audit_log(call: Call) -> Json:
    call.check_guild()
    call.require(Permission.VIEW_AUDIT_LOG)
    query, entries = call.query, call.world.audit_log
    for key in ("user_id", "target_id", "action_type"):
        if (wanted := query.integer(key)) is not None:
            entries = [entry for entry in entries if int(entry[key]) == wanted]
    after, before = query.snowflake("after"), query.snowflake("before") or 2**63
    entries = [entry for entry in entries if (after or 0) < int(entry["id"]) < before]
    page = (entries[::-1] if after is None else entries)[: query.integer("limit", 1, 100) or 50]
    named = {int(entry[key]) for entry in page for key in ("user_id", "target_id")}
    return {
        "audit_log_entries": page,
        "users": [shapes.user(user) for user in call.world.users.values() if user.id in named],
        **{key: [] for key in _NEVER_AUDITED},
    }


@routes("GET /guilds/{guild_id}")
def get_guild(call: Call) -> Json:
    call.check_guild()
    return shapes.guild(call.world) | guild_counts(call)


@routes(
    "GET /guilds/{guild_id}/emojis",
    "GET /guilds/{guild_id}/stickers",
    "GET /guilds/{guild_id}/scheduled-events",
    "GET /guilds/{guild_id}/auto-moderation/rules",
)
def list_nothing(call: Call) -> list[Json]:
    """The guild has none of these, and no route here makes one."""
    call.check_guild()
    return []


@routes("GET /guilds/{guild_id}/members")
def list_members(call: Call) -> list[Json]:
    call.check_guild()
    if not call.world.is_granted(call.user, Intent.GUILD_MEMBERS):
        raise ApiError(Code.MISSING_ACCESS, "needs the Server Members Intent")
    after, limit = call.query.snowflake("after") or 0, call.query.integer("limit", 1, 1000) or 1
    return [shapes.member(member) for member in call.world.members() if member.user.id > after][:limit]


@routes("GET /guilds/{guild_id}/members/search")
def search_members(call: Call) -> list[Json]:
    call.check_guild()
    prefix, limit = call.query.need_text("query", 100), call.query.integer("limit", 1, 1000) or 1
    return [shapes.member(member) for member in call.world.members() if member.is_called(prefix)][:limit]


@routes("GET /guilds/{guild_id}/members/{user_id}")
def get_member(call: Call) -> Json:
    return shapes.member(_member(call))


@routes("PATCH /guilds/{guild_id}/members/@me", "PATCH /guilds/{guild_id}/members/{user_id}")
def edit_member(call: Call) -> Json:
    member, form = _member(call), call.form
    if {"mute", "deaf", "channel_id"} & set(form):
        raise Unimplemented("voice")
    form.text("bio", 190)
    nick, until = form.text("nick", 32), form.time("communication_disabled_until")
    if until and until > call.world.now() + _LONGEST_TIMEOUT:
        words = "Invalid communication disabled timestamp"
        raise form.invalid("communication_disabled_until", "INVALID_COMMUNICATION_DISABLED_TIMESTAMP", words)
    roles = [id for id in form.snowflakes("roles", 250) if id != call.world.guild_id]
    own = member.user is call.user
    needs = {
        "nick": Permission.CHANGE_NICKNAME if own else Permission.MANAGE_NICKNAMES,
        "communication_disabled_until": Permission.MODERATE_MEMBERS,
    }
    for key in needs.keys() & set(form):
        call.require(needs[key])
        if member.user is call.world.person:
            raise ApiError(Code.MISSING_PERMISSIONS, "the member owns the server")
    if "roles" in form:
        for id in set(roles) ^ set(member.roles):
            _manageable(call, id)
        _set_roles(call, member, list(dict.fromkeys(roles)))
    before = shapes.member(member)
    if "nick" in form:
        member.nick = nick or None
    if "communication_disabled_until" in form:
        member.timed_out_until = until
    changes = [
        present(key=key, old_value=before[key], new_value=value)
        for key, value in shapes.member(member).items()
        if value != before[key]
    ]
    if changes:
        call.audit(AuditAction.MEMBER_UPDATE, member.user.id, changes)
    _announce(call, member)
    return shapes.member(member)


@routes("PUT /guilds/{guild_id}/members/{user_id}/roles/{role_id}")
def add_role(call: Call) -> None:
    member, role = _member(call), _manageable(call, call.id("role_id"))
    if role.id not in (call.world.guild_id, *member.roles):
        _set_roles(call, member, [*member.roles, role.id])
        _announce(call, member)


@routes("DELETE /guilds/{guild_id}/members/{user_id}/roles/{role_id}")
def remove_role(call: Call) -> None:
    member, role = _member(call), _manageable(call, call.id("role_id"))
    if role.id in member.roles:
        _set_roles(call, member, [id for id in member.roles if id != role.id])
        _announce(call, member)


@routes("GET /guilds/{guild_id}/roles")
def list_roles(call: Call) -> list[Json]:
    call.check_guild()
    return [shapes.role(call.world, role) for role in call.world.roles.values()]


@routes("GET /guilds/{guild_id}/roles/{role_id}")
def get_role(call: Call) -> Json:
    return shapes.role(call.world, _role(call, call.id("role_id")))


def _configure(call: Call, role: Role, action: AuditAction) -> Json:
    form, colors = call.form, call.form.child("colors")
    form.text("unicode_emoji", 100)
    changes = {
        "name": form.text("name", 100),
        "permissions": (asked := form.integer("permissions")),
        "color": colors.integer("primary_color", 0, 0xFFFFFF)
        if colors
        else form.integer("color", 0, 0xFFFFFF),
        "hoist": form.flag("hoist"),
        "mentionable": form.flag("mentionable"),
    }
    if (asked or 0) & ~role.permissions & ~call.world.permissions(call.user):
        raise ApiError(Code.MISSING_PERMISSIONS, "cannot grant a permission that it lacks")
    for attribute, value in changes.items():
        if value is not None:
            setattr(role, attribute, value)
    call.world.roles[role.id] = role
    shape = shapes.role(call.world, role)
    call.hub.publish(f"GUILD_{action.name}", Intent.GUILDS, None, call.hub.guild | {"role": shape})
    call.audit(action, role.id)
    return shape


@routes("POST /guilds/{guild_id}/roles")
def create_role(call: Call) -> Json:
    everyone = _role(call, call.world.guild_id)
    call.require(Permission.MANAGE_ROLES)
    return _configure(
        call, Role(call.world.new_id(), "new role", everyone.permissions, 1), AuditAction.ROLE_CREATE
    )


@routes("PATCH /guilds/{guild_id}/roles/{role_id}")
def edit_role(call: Call) -> Json:
    return _configure(call, _manageable(call, call.id("role_id")), AuditAction.ROLE_UPDATE)


@routes("DELETE /guilds/{guild_id}/roles/{role_id}")
def delete_role(call: Call) -> None:
    role = _manageable(call, call.id("role_id"))
    if role.id == call.world.guild_id:
        raise ApiError(Code.INVALID_ROLE)
    call.world.remove_role(role)
    call.hub.publish("GUILD_ROLE_DELETE", Intent.GUILDS, None, call.hub.guild | {"role_id": str(role.id)})
    call.audit(AuditAction.ROLE_DELETE, role.id)
