"""What a request's handler has at hand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram import members
from harness.sandbox.telegram.faults import Faults
from harness.sandbox.telegram.model import Account, Chat, Event, Group, Post
from harness.sandbox.telegram.mtproto.journal import Change, Entry, Journal, Subscriber, chat_of
from harness.sandbox.telegram.mtproto.render import View
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.signin import Key, SignIn
from harness.sandbox.telegram.world import World


@dataclass(slots=True)
class Shared:
    """What all connections have in common."""

    world: World
    faults: Faults
    sign_in: SignIn
    port: int = 0
    sent: dict[int, Entry | None] = field(default_factory=dict)
    """By `random_id`. None if the server no longer knows which message it was."""
    parts: dict[int, dict[int, bytes]] = field(default_factory=dict)
    """Uploads, by the id that the client gave them."""
    _journals: dict[Account, Journal] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.journal(self.world.user)
        self.world.listeners.append(self._hear)

    def journal(self, account: Account) -> Journal:
        """Kept from the account's first call on."""
        if account not in self._journals:
            self._journals[account] = Journal(View(self.world, account))
        return self._journals[account]

    def _hear(self, event: Event) -> None:
        if isinstance(event, Change):
            for member in chat_of(event).members:
                if journal := self._journals.get(member):
                    journal.hear(event)


class Call:
    def __init__(self, shared: Shared, key: Key, push: Subscriber) -> None:
        self.shared = shared
        self.key = key
        self.push = push
        self.world: World = shared.world
        self.me: Account = key.account or shared.world.user
        self.journal: Journal = shared.journal(self.me)
        self.view: View = self.journal.view
        self._paced = False

    def account(self, given: Any, error: str = "USER_ID_INVALID") -> Account:
        if isinstance(given, types.InputUserSelf | types.InputPeerSelf):
            return self.me
        account = self.world.accounts.get(getattr(given, "user_id", 0))
        if account is None or getattr(given, "access_hash", None) != account.access_hash:
            raise TelegramError(error)
        return account

    def group(self, given: Any, *, member: bool = True) -> Group:
        group = self.view.group
        if (getattr(given, "channel_id", 0), getattr(given, "access_hash", 0)) != (
            group.id,
            group.access_hash,
        ):
            raise TelegramError("CHANNEL_INVALID")
        members.come_back(self.world, group, self.me)
        if member and not self.world.is_in(self.me, group):
            raise TelegramError("CHANNEL_PRIVATE")
        return group

    def chat(self, peer: Any) -> Chat:
        if hasattr(peer, "channel_id"):
            return self.group(peer)
        return self.world.private(self.me, self.account(peer, "PEER_ID_INVALID"))

    def numbering(self, asked: Any) -> Chat:
        """For a request that gives message ids, and names a chat only if that is a supergroup."""
        if hasattr(asked, "channel"):
            return self.group(asked.channel)
        return self.world.private(self.me, self.world.bot)

    def post(self, peer: Any, message_id: int) -> Post:
        post = self.world.find(self.chat(peer), self.me, message_id)
        if post is None:
            raise TelegramError("MESSAGE_ID_INVALID")
        return post

    def changes(self, change: Callable[[], object]) -> list[Entry]:
        with self.journal.caused_by(self.push) as entries:
            change()
        return entries

    def pace(self, chat: Chat) -> None:
        """A request for several messages is refused whole or not at all."""
        if not self._paced and (wait := self.shared.faults.flood_wait(self.me, chat)):
            raise TelegramError(f"FLOOD_WAIT_{wait}", 420)
        self._paced = True


def schema_name(request: Any) -> str:
    """`messages.sendMessage` for Telethon's `messages.SendMessageRequest`."""
    kind = type(request)
    name = kind.__name__.removesuffix("Request")
    return f"{kind.__module__.rpartition('.')[2]}.{name[0].lower()}{name[1:]}"
