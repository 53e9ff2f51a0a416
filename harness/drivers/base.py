"""The one protocol that every driver implements.

A driver is subscribed before it is handed over, and reports all that happens in its lanes, their
parents and their threads to its sink. Every call has a deadline, waits out short limits itself
(reporting `Throttled` first), never posts a message twice, and raises only `Blocked`.
"""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from harness.core.actions import Action
from harness.core.people import ExtraChat, Member, Membership
from harness.core.user_actions import ActionResult, UserAction
from harness.core.user_actions import Upload as Upload
from harness.core.values import Attachment, Button, Environment, Lane, Message, Platform, SenderKind

Sign = Literal["typing", "reactions"]


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    """Sent exactly as it is, and pinging nobody but the bot under test and the sandbox's new members."""
    files: tuple[Upload, ...] = ()
    reply_to: int | None = None


@dataclass(frozen=True, slots=True)
class Connection:
    platform: Platform
    environment: Environment
    """From the address really connected to."""
    sender: SenderKind
    bot_id: int
    sender_id: int | None
    """None when a person sends."""
    lanes: tuple[Lane, ...]
    """The configured lanes."""
    can_create_threads: bool
    private: frozenset[str]
    """Every raw id and account name that the driver resolved."""
    application_id: int | None = None
    """On Discord, the application of the bot under test."""
    other_dm: Lane | None = None
    """The other member's DM with the bot, if this driver can watch it."""
    spare: tuple[Lane, ...] = ()
    """With `--spread`, the sandbox's further lanes."""


class Channel(Protocol):
    @property
    def connection(self) -> Connection: ...

    @property
    def other(self) -> "Channel | None":
        """A second account, for steps with `by = "other"`. Without one, the sandbox's person stands in."""

    def lacks_other(self, lane: Lane) -> str | None:
        """Why no other member can act there, if so."""

    def obstacle(self, action: Action, lane: Lane, *, mention: bool = True) -> str | None:
        """Why neither this sender nor a person it can watch is able to do that there, if so."""

    def blind_to(self, what: Sign, lane: Lane) -> str | None:
        """Why this observer cannot see that of the bot there, if so."""

    def needs_person(self, action: Action, lane: Lane) -> bool:
        """Whether a person must do it while the driver watches."""

    def address(self, text: str, lane: Lane) -> str:
        """The text as addressed to the bot: `<@id> text`, `@bot text` or `/cmd@bot`.

        Unchanged in a DM, and if it is a command that names a bot, whichever that is.
        """

    def describe(self, lane: Lane) -> str:
        """How a person finds the lane: its name, and a link where there is one."""

    async def watch(self, lane: Lane) -> None:
        """Call before a lane's first use. Opens what is opened lazily, such as a Discord DM."""

    async def send(self, lane: Lane, prompt: Prompt) -> Message: ...

    async def make_room(self, lane: Lane, text: str) -> None:
        """Wait as `send` would, before a person is asked to send this, to leave the bot room to answer."""

    async def notify(self, lane: Lane, text: str) -> Message | None:
        """Post an instruction for a person, pinging nobody. None if there is no account to post it from."""

    async def edit(self, message: Message, text: str) -> None: ...

    async def delete(self, message: Message) -> None:
        """Delete a prompt of the sender's, for everybody, and report `Deleted`. It may be gone already."""

    async def react(self, message: Message, emoji: str) -> None: ...

    async def click(self, message: Message, button: Button) -> str | None:
        """Press a button. Returns the bot's toast, which may be empty, or None if it never answered."""

    async def perform(self, user_action: UserAction) -> ActionResult:
        """Any other action that `obstacle` allows, and a prompt whose files are not all documents."""

    async def history(
        self, lane: Lane, *, after: int = 0, limit: int | None = None
    ) -> Sequence[Message] | None:
        """The lane's messages with an id above `after`, oldest first; with `limit`, the newest that many.

        For a Discord channel this includes the threads that were started from those messages. An
        observer that has no history, but whose queue loses nothing, drains it and returns None.
        """

    async def newest(self, lane: Lane) -> int:
        """The id above which everything in the lane and its parent is new."""

    def download(self, message: Message, attachment: Attachment) -> AsyncGenerator[bytes, None]: ...

    async def create_thread(self, name: str) -> Lane: ...

    async def remove_thread(self, lane: Lane) -> None:
        """Archive or delete a thread. Refuses one that this driver did not create."""


async def newest_in_history(channel: Channel, lane: Lane) -> int:
    """`Channel.newest`, for a driver that has no cheaper way."""
    found = [await channel.history(each, limit=1) for each in dict.fromkeys((lane, lane.parent))]
    return max((message.id for messages in found for message in messages or ()), default=0)


@runtime_checkable
class WatchesExtraChats(Protocol):
    """Every driver but Telegram's second bot, which sees only its own chats."""

    def add_chat(self, chat: ExtraChat) -> None:
        """From now on its lane can be watched and read. The sandbox gives these out."""


@runtime_checkable
class HasOtherAccounts(Protocol):
    """A driver whose `other` is not None."""

    def acting_as(self, dm: Lane) -> Channel:
        """As `other`, for the member with this DM."""

    async def second_account(self) -> Member:
        """The other member of a live run."""

    async def second_accounts_membership(self) -> Membership: ...
