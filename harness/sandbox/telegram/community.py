"""New members, the owner's DM and the log channel; blocking the bot, and a group's migration."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.core.people import ExtraChat, Member, Membership, MemberState, OtherPlace, Profile
from harness.core.sandbox_events import PinChanged
from harness.core.values import Lane, Place
from harness.sandbox.telegram.botapi.render import View, user
from harness.sandbox.telegram.botapi.standings import chat_member
from harness.sandbox.telegram.markup.entities import width
from harness.sandbox.telegram.model import (
    Account,
    Content,
    Entity,
    Event,
    Group,
    Json,
    Pinned,
    Private,
    Standing,
    Told,
)
from harness.sandbox.telegram.world import World, unused_id

_FIRST_MEMBER = 8_000_000_000
_FIRST_MIGRATED_GROUP = -1_002_160_000_000
_PICKED_MENTION = re.compile(r"\[(.+?)\]\(tg://user\?id=(\d{1,19})\)")


class TelegramCommunity:
    def __init__(self, world: World, session_of: Callable[[Account], str]) -> None:
        self._world, self._session_of = world, session_of
        # A bot that keeps its state from one run to the next must not take a new member for an old one.
        self._last_id = _FIRST_MEMBER + unused_id()
        self._migrations = 0
        self.pin_listeners: list[Callable[[PinChanged], None]] = []
        world.listeners.append(self._hear)

    def new_member(self, profile: Profile, lane: Lane, present: bool) -> Member:
        world = self._world
        self._last_id += 1
        name = profile.name or world.bystander.name
        username = f"sandbox_member_{self._last_id}" if profile.name else world.bystander.username
        account = Account(
            self._last_id, name, username if profile.username else "", language=profile.language
        )
        account.phone = f"99966{account.id % 10**5:05}"
        group = world.groups.get(lane.chat, world.group)
        world.admit(account, group)
        if not present:
            group.standings[account] = Standing("left")
        elif profile.admin:
            group.standings[account] = Standing("administrator")
        account.joins_as_admin = profile.admin
        has_own_username = profile.name and profile.username
        mention = f"@{username}" if has_own_username else f"[{name}](tg://user?id={account.id})"
        return Member(account.id, mention, self._dm_of(account))

    def _dm_of(self, account: Account) -> ExtraChat:
        group = self._world.lane(self._world.group_of(account), None)
        return ExtraChat(Lane(Place.DM, account.id), self._session_of(account), group)

    def bystander(self) -> int:
        return self._world.bystander.id

    def membership(self, member: int) -> Membership:
        account = self._world.accounts[member]
        group = self._world.group_of(account)
        standing = self._world.standing(account, group)
        if standing.present:
            return Membership(MemberState.PRESENT if standing.may("plain") else MemberState.MUTED)
        if standing.status == "kicked":
            return Membership(MemberState.BANNED)
        return Membership(MemberState.KICKED if account in group.thrown_out else MemberState.ABSENT)

    def extra_chat(self, place: OtherPlace) -> ExtraChat | None:
        world = self._world
        if place is OtherPlace.OWNER:
            return self._dm_of(world.person)
        if place is OtherPlace.LOG:
            return ExtraChat(world.lane(world.channel, None), self._session_of(world.channel_reader))
        return None

    def fixed_ids(self) -> dict[OtherPlace, int]:
        return {OtherPlace.OWNER: self._world.person.id, OtherPlace.LOG: self._world.channel.marked_id}

    def add_roles(self, names: Sequence[str]) -> None:
        """Telegram has none."""

    def block(self, account: Account) -> None:
        self._world.blocking.add(account)
        tell_of_block(self._world, account, blocked=True)

    def unblock(self) -> None:
        self._world.blocking.clear()

    def migrate(self, group: Group) -> None:
        """The group gets a new id for the bot under test. The accounts go on seeing the same chat."""
        world, view = self._world, View(self._world, self._world.bot)
        before = {"id": view.chat(group)["id"], "title": group.title, "type": "group"}
        self._migrations += 1
        group.former_ids.append(before["id"])
        group.migrated_id = _FIRST_MIGRATED_GROUP - self._migrations
        notices: list[Json] = [
            {"chat": before, "migrate_to_chat_id": group.migrated_id},
            {"chat": view.chat(group), "migrate_from_chat_id": before["id"]},
        ]
        for notice in notices:
            group.shared.last += 1
            common = {"message_id": group.shared.last, "from": user(world.person), "date": world.now()}
            world.emit(Told(world.bot, "message", common | notice, group))

    def undo_migrations(self) -> None:
        for group in self._world.groups.values():
            group.migrated_id, group.former_ids = 0, []

    def _hear(self, event: Event) -> None:
        if isinstance(event, Pinned):
            post, world = event.post, self._world
            viewer = post.chat.other(world.bot) if isinstance(post.chat, Private) else world.user
            for listener in self.pin_listeners:
                listener(PinChanged(world.lane(post.chat, post.topic), post.id_for(viewer), post.pinned))


def tell_of_block(world: World, account: Account, *, blocked: bool) -> None:
    chat, standings = world.private(account, world.bot), [Standing("member"), Standing("kicked")]
    old, new = standings if blocked else reversed(standings)
    change = {
        "chat": View(world, world.bot).chat(chat),
        "from": user(account),
        "date": world.now(),
        "old_chat_member": chat_member(world.bot, old),
        "new_chat_member": chat_member(world.bot, new),
    }
    world.emit(Told(world.bot, "my_chat_member", change, chat))


def with_picked_mentions(world: World, content: Content) -> Content:
    """An app mentions a user who has no username by their name, which the writer picks from a list."""
    text, entities = content.text, list(content.entities)
    while (found := _PICKED_MENTION.search(text)) and int(found[2]) in world.accounts:
        entities.append(Entity("text_mention", width(text[: found.start()]), width(found[1]), int(found[2])))
        text = text[: found.start()] + found[1] + text[found.end() :]
    return replace(content, text=text, entities=tuple(entities))
