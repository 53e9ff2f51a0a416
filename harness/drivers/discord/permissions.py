"""What a member may do in a channel, worked out in the order that Discord documents."""

from datetime import UTC, datetime
from enum import IntFlag

from harness.drivers.discord.rest import Rest
from harness.drivers.tasks import together
from harness.drivers.web import Json


class Permission(IntFlag):
    ADMINISTRATOR = 1 << 3
    ADD_REACTIONS = 1 << 6
    VIEW_CHANNEL = 1 << 10
    SEND_MESSAGES = 1 << 11
    EMBED_LINKS = 1 << 14
    ATTACH_FILES = 1 << 15
    READ_MESSAGE_HISTORY = 1 << 16
    MENTION_EVERYONE = 1 << 17
    MANAGE_THREADS = 1 << 34
    CREATE_PUBLIC_THREADS = 1 << 35
    SEND_MESSAGES_IN_THREADS = 1 << 38


_ALL = sum(Permission)


async def permissions_in(rest: Rest, channel: Json, user_id: int) -> Permission:
    """For a thread, pass its parent."""
    path = f"/guilds/{channel['guild_id']}"
    guild, member = await together(rest.get(path), rest.get(f"{path}/members/{user_id}"))
    granted = effective(guild, channel, user_id, set(member["roles"]))
    until = member.get("communication_disabled_until")
    if (
        until
        and datetime.fromisoformat(until) > datetime.now(UTC)
        and Permission.ADMINISTRATOR not in granted
    ):
        return granted & (Permission.VIEW_CHANNEL | Permission.READ_MESSAGE_HISTORY)
    return granted


def effective(guild: Json, channel: Json, user_id: int, roles: set[str]) -> Permission:
    granted = 0
    for role in guild["roles"]:
        if role["id"] == guild["id"] or role["id"] in roles:
            granted |= int(role["permissions"])
    if granted & Permission.ADMINISTRATOR or guild.get("owner_id") == str(user_id):
        return Permission(_ALL)
    for holders in ({guild["id"]}, roles - {guild["id"]}, {str(user_id)}):
        allow = deny = 0
        for overwrite in channel.get("permission_overwrites") or ():
            if overwrite["id"] in holders:
                allow |= int(overwrite["allow"])
                deny |= int(overwrite["deny"])
        granted = granted & ~deny | allow
    return Permission(granted & _ALL if granted & Permission.VIEW_CHANNEL else 0)
