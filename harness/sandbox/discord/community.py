"""New members and their roles, the sender's DM and the log channel."""

from collections.abc import Sequence

from harness.core.people import ExtraChat, Member, Membership, MemberState, OtherPlace, Profile
from harness.core.values import Lane
from harness.sandbox.discord import shapes
from harness.sandbox.discord.bits import Intent, Permission
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.model import Channel, Role, User
from harness.sandbox.discord.world import send_permission

_ADMIN_ROLE, _USUAL_ROLE = "Administrators", "crew"
_LONGEST_NAME = 32
_LOCALES = {"en": "en-US", "es": "es-ES", "pt": "pt-BR", "sv": "sv-SE", "zh": "zh-CN"}
"""The languages that Discord names only with a region."""


class DiscordCommunity:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._world = hub, hub.world
        self._channels: dict[User, Channel] = {}
        """Where each new member writes."""
        self.pin_listeners = hub.world.pin_listeners

    def new_member(self, profile: Profile, lane: Lane, present: bool) -> Member:
        world = self._world
        user = User(
            world.new_id(), f"member{len(self._channels) + 1}" if profile.name else world.bystander.name
        )
        user.display_name = profile.name[:_LONGEST_NAME] or None
        user.locale = _LOCALES.get(profile.language, profile.language)
        roles = [self._role(name) for name in profile.roles]
        if profile.admin:
            roles.append(self._role(_ADMIN_ROLE, Permission.ADMINISTRATOR.value))
        if present:
            roles.append(self._role(_USUAL_ROLE))
        user.first_roles = list(dict.fromkeys(role.id for role in roles))
        world.users[user.id] = user
        channel = world.channels[lane.thread or lane.chat]
        self._channels[user] = world.general if channel.is_dm else channel
        if present and (member := world.admit(user)):
            # Libraries take this event without a word, where a join would be greeted.
            update = self._hub.guild | shapes.member(member)
            self._hub.publish("GUILD_MEMBER_UPDATE", Intent.GUILD_MEMBERS, None, update)
        elif not present:
            world.absent.add(user)
        return Member(
            user.id, f"<@{user.id}>", ExtraChat(world.open_dm(world.bot, user).lane, member=user.id)
        )

    def _role(self, name: str, permissions: int = 0) -> Role:
        world = self._world
        for role in world.roles.values():
            if role.name == name:
                return role
        role = Role(world.new_id(), name, permissions, position=1)
        world.roles[role.id] = role
        created = self._hub.guild | {"role": shapes.role(world, role)}
        self._hub.publish("GUILD_ROLE_CREATE", Intent.GUILDS, None, created)
        return role

    def add_roles(self, names: Sequence[str]) -> None:
        for name in names:
            self._role(name)

    def bystander(self) -> int:
        return self._world.bystander.id

    def membership(self, member: int) -> Membership:
        world = self._world
        user, found = world.users[member], world.member(member)
        known = tuple(role.name for role in world.roles.values() if role.id != world.guild_id)
        if user in world.banned:
            return Membership(MemberState.BANNED, (), known)
        if found is None:
            return Membership(MemberState.ABSENT if user in world.absent else MemberState.KICKED, (), known)
        channel = self._channels.get(user, world.general)
        state = (
            MemberState.PRESENT if world.may(user, send_permission(channel), channel) else MemberState.MUTED
        )
        return Membership(state, tuple(world.roles[id].name for id in found.roles), known)

    def extra_chat(self, place: OtherPlace) -> ExtraChat | None:
        world = self._world
        if place is OtherPlace.LOG:
            return ExtraChat(world.log.lane)
        if place is OtherPlace.DM:
            return ExtraChat(world.open_dm(world.bot, world.sender).lane)
        return None

    def fixed_ids(self) -> dict[OtherPlace, int]:
        return {OtherPlace.OWNER: self._world.person.id, OtherPlace.LOG: self._world.log.id}

    def unblock(self) -> None:
        self._world.blocking.clear()

    def undo_migrations(self) -> None:
        """Discord has none."""
