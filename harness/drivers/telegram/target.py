"""Looking up the configured bot, group and topics with a user account, before anything is sent."""

from dataclasses import dataclass
from typing import Any

from telethon import functions, types, utils

from harness.core.reasons import Reason
from harness.core.values import Lane, Place
from harness.drivers.settings import TelegramTarget
from harness.drivers.tasks import together
from harness.drivers.telegram.common import bare_id, group_lane, require_bot, topics_of
from harness.drivers.telegram.link import Link
from harness.drivers.telegram.peers import find, usernames
from harness.errors import Blocked, InputError

_LISTED = "`harness preflight` lists the account's chats and topics with their ids."


@dataclass(frozen=True, slots=True)
class AccountPeers:
    me: Any
    bot: Any
    group: Any
    """None if there is none."""
    lanes: tuple[Lane, ...]
    """The DM comes first."""
    guest: bool = False
    """It is the second account. It acts in the group, but leaves the watching of it to the first."""

    @property
    def dm(self) -> Lane:
        return self.lanes[0]

    def watched(self, peer_id: int | None) -> int | None:
        """The `chat` of that peer's lanes, if it has any."""
        if peer_id == self.bot.id:
            return self.dm.chat
        return peer_id if peer_id == self.group_id else None

    @property
    def group_id(self) -> int | None:
        return int(utils.get_peer_id(self.group)) if self.group else None

    @property
    def supergroup(self) -> Any:
        """A supergroup numbers its messages and updates by itself. All other chats share the account's."""
        return utils.get_input_channel(self.group) if isinstance(self.group, types.Channel) else None

    @property
    def can_create_topics(self) -> bool:
        group = self.group
        if not getattr(group, "forum", False):
            return False
        if group.creator or (group.admin_rights and group.admin_rights.manage_topics):
            return True
        return not any(
            bans and bans.manage_topics for bans in (group.banned_rights, group.default_banned_rights)
        )

    @property
    def private(self) -> frozenset[str]:
        entities = list(filter(None, (self.me, self.bot, self.group)))
        ids = [*(lane.chat for lane in self.lanes), *(lane.thread for lane in self.lanes), self.me.id]
        names = [name for entity in entities for name in usernames(entity)]
        known = [*ids, *names, self.me.phone, self.group_id and bare_id(self.group_id)]
        return frozenset(map(str, filter(None, known)))

    def peer(self, chat: int) -> Any:
        return utils.get_input_peer(self.bot if chat == self.dm.chat else self.group)


async def look_up(link: Link, target: TelegramTarget, *, first: bool = True) -> AccountPeers:
    """Every account has a DM with the same bot. The first one's lane has the bot's id; any other, its own."""
    name = require_bot(target)
    users, named = await together(
        link.call(functions.users.GetUsersRequest([types.InputUserSelf()])),
        find(link, filter(None, (name, target.group))),
    )
    bot = named.get(name)
    if bot is None:
        by_name = name.startswith("@")
        fix = (
            "Check the spelling." if by_name else "Give its @name: an id is known only once they have a chat."
        )
        raise InputError(f"The Telegram account finds no bot {name}.", fix)
    if bot.id == users[0].id:
        raise InputError(
            "The Telegram session is that of the bot under test.", "Run `harness login` as a person."
        )
    if not getattr(bot, "bot", False):
        raise InputError(f"{name} is not a Telegram bot.", "Pass the bot's @name to --bot.")
    lanes = [Lane(Place.DM, bot.id if first else users[0].id)]
    group = None
    if target.group:
        group = _usable(named.get(target.group), target.group)
        topics = topics_of(target)
        await _require_topics(link, group, topics)
        lanes += [group_lane(utils.get_peer_id(group), topic) for topic in (None, *topics)]
    return AccountPeers(users[0], bot, group, tuple(lanes))


def _usable(group: Any, name: str) -> Any:
    if group is None:
        raise InputError(f"The Telegram account is in no group {name}.", f"Join it, or correct it. {_LISTED}")
    if isinstance(group, types.User) or getattr(group, "broadcast", False):
        raise InputError(f"{name} is not a Telegram group.", _LISTED)
    if moved := getattr(group, "migrated_to", None):
        new_id = utils.get_peer_id(types.PeerChannel(moved.channel_id))
        raise InputError(f"The Telegram group {name} has become a supergroup.", f"Use its new id, {new_id}.")
    if not isinstance(group, types.Chat | types.Channel) or group.left:
        raise Blocked(
            Reason.MISSING_PERMISSION, f"The Telegram account is not a member of {name}.", "Join the group."
        )
    return group


async def _require_topics(link: Link, group: Any, topics: list[int]) -> None:
    if not topics:
        return
    if not getattr(group, "forum", False):
        raise InputError(
            f'The Telegram group "{group.title}" has no topics.',
            "Turn on Topics in the group's settings, or leave out --topic.",
        )
    valid = [topic for topic in topics if 0 < topic < 2**31]
    result = await link.call(functions.messages.GetForumTopicsByIDRequest(utils.get_input_peer(group), valid))
    existing = {topic.id for topic in result.topics if isinstance(topic, types.ForumTopic)}
    if missing := [str(topic) for topic in topics if topic not in existing]:
        raise InputError(f'The Telegram group "{group.title}" has no topic {", ".join(missing)}.', _LISTED)
