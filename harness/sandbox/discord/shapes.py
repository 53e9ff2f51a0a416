"""Users, members, roles, channels and the guild as the JSON that Discord sends."""

from datetime import UTC, datetime

from harness.sandbox.discord.bits import ChannelType, Intent
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.model import Channel, Member, Role, Thread, User, Webhook
from harness.sandbox.discord.world import World, time_of

GUILD_NAME = "Sandbox"

_APPLICATION_FLAGS = {
    Intent.GUILD_PRESENCES: 1 << 13,
    Intent.GUILD_MEMBERS: 1 << 15,
    Intent.MESSAGE_CONTENT: 1 << 19,
}
_UNSET_IN_GUILD = (
    "icon description home_header splash discovery_splash banner application_id afk_channel_id "
    "widget_channel_id max_presences vanity_url_code rules_channel_id safety_alerts_channel_id "
    "public_updates_channel_id incidents_data"
)
_ZERO_IN_GUILD = (
    "system_channel_flags verification_level default_message_notifications mfa_level "
    "explicit_content_filter premium_tier premium_subscription_count nsfw_level"
)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def optional_timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else timestamp(seconds)


def optional_id(id: int | None) -> str | None:
    return None if id is None else str(id)


def user(who: User) -> Json:
    return {
        "id": str(who.id),
        "username": who.name,
        "avatar": None,
        "discriminator": who.discriminator,
        "public_flags": 0,
        "flags": 0,
        "global_name": who.display_name,
        "primary_guild": None,
    } | ({"bot": True} if who.bot else {})


def own_user(who: User) -> Json:
    return user(who) | {"mfa_enabled": False, "locale": "en-US", "verified": True, "email": None}


def application_flags(world: World, bot: User) -> int:
    return sum(flag for intent, flag in _APPLICATION_FLAGS.items() if world.is_granted(bot, intent))


def application(world: World, bot: User) -> Json:
    flags = application_flags(world, bot)
    return {
        "id": str(bot.id),
        "name": bot.name,
        "icon": None,
        "description": bot.description,
        "summary": "",
        "type": None,
        "bot": user(bot),
        "bot_public": False,
        "bot_require_code_grant": False,
        "integration_types_config": {"0": {}},
        "verify_key": world.public_key,
        "flags": flags,
        "flags_new": str(flags),
        "redirect_uris": [],
        "interactions_endpoint_url": (world.endpoint or None) if bot is world.bot else None,
        "role_connections_verification_url": None,
        "owner": user(world.person),
        "approximate_guild_count": 1 if world.member(bot.id) else 0,
        "approximate_user_install_count": 0,
        "approximate_user_authorization_count": 0,
        "explicit_content_filter": 0,
        "team": None,
        "eligible_oauth2_scopes": ["bot", "applications.commands"],
    }


def partial_member(found: Member) -> Json:
    return {
        "avatar": None,
        "banner": None,
        "communication_disabled_until": optional_timestamp(found.timed_out_until),
        "flags": 0,
        "joined_at": timestamp(found.joined or time_of(found.user.id)),
        "nick": found.nick,
        "pending": False,
        "premium_since": None,
        "roles": [str(id) for id in found.roles],
        "mute": False,
        "deaf": False,
    }


def member(found: Member) -> Json:
    return partial_member(found) | {"user": user(found.user)}


def role(world: World, found: Role) -> Json:
    return {
        "id": str(found.id),
        "name": found.name,
        "permissions": str(world.role_permissions(found)),
        "position": found.position,
        "color": found.color,
        "colors": {"primary_color": found.color, "secondary_color": None, "tertiary_color": None},
        "hoist": found.hoist,
        "managed": found.bot is not None,
        "mentionable": found.mentionable,
        "icon": None,
        "unicode_emoji": None,
        "flags": 0,
    } | ({"tags": {"bot_id": str(found.bot.id)}} if found.bot else {})


def thread_member(found: Channel, user_id: int, joined: float) -> Json:
    return {"id": str(found.id), "user_id": str(user_id), "join_timestamp": timestamp(joined), "flags": 1}


def _thread(found: Channel, thread: Thread, viewer: User) -> Json:
    metadata = {
        "archived": thread.archived,
        "archive_timestamp": timestamp(thread.archive_changed),
        "auto_archive_duration": thread.auto_archive,
        "locked": thread.locked,
        "create_timestamp": timestamp(thread.created),
    }
    if found.type is ChannelType.PRIVATE_THREAD:
        metadata["invitable"] = thread.invitable
    joined = thread.members.get(viewer.id)
    return {
        "parent_id": str(thread.parent.id),
        "owner_id": str(thread.owner.id),
        "thread_metadata": metadata,
        "message_count": min(len(found.history), thread.sent),
        "member_count": len(thread.members),
        "total_message_sent": thread.sent,
    } | ({"member": thread_member(found, viewer.id, joined)} if joined else {})


def channel(world: World, found: Channel, viewer: User) -> Json:
    shape: Json = {
        "id": str(found.id),
        "type": found.type,
        "last_message_id": optional_id(found.last_message),
        "flags": 0,
    }
    if found.pins:
        shape["last_pin_timestamp"] = timestamp(max(found.pins.values()))
    if found.is_dm:
        return shape | {"recipients": [user(who) for who in found.recipients if who is not viewer]}
    shape |= {"guild_id": str(world.guild_id), "name": found.name, "rate_limit_per_user": found.slowmode}
    if found.thread and found.thread.parent.type is ChannelType.FORUM:
        shape["applied_tags"] = [str(id) for id in found.thread.tags]
    if found.type is ChannelType.FORUM:
        shape |= {"available_tags": found.tags, "default_reaction_emoji": None, "default_sort_order": None}
    if found.thread:
        return shape | _thread(found, found.thread, viewer)
    if found.type is ChannelType.VOICE:
        shape |= {"bitrate": 64000, "user_limit": 0, "rtc_region": None}
    return shape | {
        "parent_id": optional_id(found.category),
        "topic": found.topic,
        "position": found.position,
        "nsfw": found.nsfw,
        "permission_overwrites": [
            {"id": str(id), "type": int(rule.for_member), "allow": str(rule.allow), "deny": str(rule.deny)}
            for id, rule in world.overwrites(found).items()
        ],
    }


def active_threads(world: World, viewer: User) -> list[Json]:
    return [
        channel(world, found, viewer)
        for found in world.channels.values()
        if found.thread and not found.thread.archived and world.sees(viewer, found)
    ]


def guild(world: World) -> Json:
    return {
        **dict.fromkeys(_UNSET_IN_GUILD.split()),
        **dict.fromkeys(_ZERO_IN_GUILD.split(), 0),
        "id": str(world.guild_id),
        "name": GUILD_NAME,
        "features": [],
        "owner_id": str(world.person.id),
        "region": "deprecated",
        "afk_timeout": 300,
        "system_channel_id": str(world.general.id),
        "widget_enabled": False,
        "roles": [role(world, found) for found in world.roles.values()],
        "max_members": 500_000,
        "max_stage_video_channel_users": 50,
        "max_video_channel_users": 25,
        "preferred_locale": "en-US",
        "premium_progress_bar_enabled": False,
        "nsfw": False,
        "emojis": [],
        "stickers": [],
    }


def webhook(world: World, found: Webhook) -> Json:
    return {
        "id": str(found.id),
        "type": 1,
        "name": found.name,
        "avatar": None,
        "application_id": str(found.creator.id) if found.creator.bot else None,
        "channel_id": str(found.channel.id),
        "guild_id": str(world.guild_id),
        "token": found.token,
        "url": f"{world.origin}/api/webhooks/{found.id}/{found.token}",
    }
