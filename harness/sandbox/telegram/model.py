"""What the sandbox's Telegram is made of, and the events that both protocols report."""

import secrets
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import anyio

Json = dict[str, Any]

GENERAL = 1
"""The id of a forum's General topic. Messages in it, as in any plain chat, have no topic."""
DC = 2
OTHER_DC = 4
MANAGING = frozenset({"delete", "pin", "topics", "info", "restrict", "invite", "promote"})
"""The rights that only an administrator has."""


def random_id() -> int:
    return secrets.randbits(62) + 1


@dataclass(frozen=True, slots=True)
class Entity:
    """Named as the Bot API names it. `offset` and `length` count UTF-16 units."""

    type: str
    offset: int
    length: int
    value: str | int | None = None
    """The URL, language, user id, emoji id or time, for the types that have one."""

    @property
    def end(self) -> int:
        return self.offset + self.length


@dataclass(frozen=True, slots=True)
class File:
    kind: str
    """The Bot API's field: `photo`, `document`, `voice` and so on."""
    data: bytes
    name: str = ""
    mime_type: str = "application/octet-stream"
    width: int = 0
    height: int = 0
    duration: int = 0
    title: str = ""
    performer: str = ""
    id: int = field(default_factory=random_id)
    access_hash: int = field(default_factory=random_id)
    dc: int = DC
    """The one data centre that serves it."""
    reduced_to: int = 0
    """For a smaller size of a photo: its longer side."""


@dataclass(frozen=True, slots=True)
class Detail:
    """A location, a poll, a service notice or the like, as the Bot API's field and its value."""

    kind: str
    value: Any


@dataclass(frozen=True, slots=True)
class Content:
    text: str = ""
    entities: tuple[Entity, ...] = ()
    file: File | None = None
    detail: Detail | None = None
    rich: Json | None = None
    """The Bot API's `RichMessage`."""
    rich_buttons: tuple[Json, ...] = ()
    markup: Json | None = None
    """The Bot API's `reply_markup`, checked."""
    spoiler: bool = False
    caption_above: bool = False
    terms: Json | None = None
    """What an invoice does not show: its payload, and what it asks of the payer."""


@dataclass(frozen=True, slots=True)
class InlineResult:
    id: str
    type: str
    title: str
    description: str
    content: Content | None
    """What picking it posts. None if the sandbox cannot."""


@dataclass(frozen=True, slots=True)
class InlineAnswer:
    results: list[InlineResult]
    button: str
    """The label above them."""


@dataclass(slots=True, eq=False)
class Box:
    """A run of message ids. A supergroup has one, and each account has one for all its private chats."""

    last: int = 0
    posts: dict[int, "Post"] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Account:
    id: int
    name: str
    username: str
    token: str = ""
    box: Box = field(default_factory=Box)
    access_hash: int = field(default_factory=random_id)
    profile: dict[tuple[str, ...], Any] = field(default_factory=dict)
    """What a bot has set about itself, by field, then by scope and language."""
    phone: str = ""
    language: str = "en"
    joins_as_admin: bool = False

    @property
    def is_bot(self) -> bool:
        return bool(self.token)


@dataclass(slots=True, eq=False)
class Topic:
    id: int
    title: str
    creator: Account
    date: int
    icon_color: int = 0x6FB9F0
    closed: bool = False
    posts: list["Post"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Private:
    members: tuple[Account, Account]
    posts: list["Post"] = field(default_factory=list)

    def other(self, viewer: Account) -> Account:
        return self.members[self.members[0] is viewer]

    def box(self, viewer: Account) -> Box:
        return viewer.box

    def id_for(self, viewer: Account) -> int:
        return self.other(viewer).id


@dataclass(frozen=True, slots=True)
class Standing:
    """An account's place in a group."""

    status: str
    """The Bot API's word: creator, administrator, member, restricted, left or kicked."""
    lacks: frozenset[str] = frozenset()
    until: int = 0
    """When a ban or a restriction ends. 0 is never."""
    promoted: bool = False
    """An administrator whom the bot made one, and may therefore demote."""

    @property
    def present(self) -> bool:
        return self.status not in ("left", "kicked")

    @property
    def admin(self) -> bool:
        return self.status in ("creator", "administrator")

    def may(self, right: str) -> bool:
        return self.present and right not in self.lacks and (self.admin or right not in MANAGING)


@dataclass(slots=True, eq=False)
class JoinRequest:
    decided: anyio.Event = field(default_factory=anyio.Event)
    notice: "Post | None" = None
    """Of the joining, once it is approved."""


@dataclass(slots=True, eq=False)
class Group:
    """A supergroup, or a channel."""

    id: int
    """As MTProto has it, with no `-100`."""
    title: str
    username: str
    members: tuple[Account, ...]
    """All who are or were in it. The first is the user who sends there."""
    general: Topic
    description: str = ""
    standings: dict[Account, Standing] = field(default_factory=dict)
    """Of those who have left, or have been banned or restricted."""
    topics: dict[int, Topic] = field(default_factory=dict)
    posts: list["Post"] = field(default_factory=list)
    shared: Box = field(default_factory=Box)
    access_hash: int = field(default_factory=random_id)
    is_channel: bool = False
    members_lack: frozenset[str] = frozenset()
    """The rights that the group's permissions take from all but its administrators."""
    invite_links: dict[str, Json] = field(default_factory=dict)
    """By address, as the Bot API's `ChatInviteLink`."""
    join_requests: dict[Account, JoinRequest] = field(default_factory=dict)
    thrown_out: set[Account] = field(default_factory=set)
    """Those who are out by somebody else's doing."""
    migrated_id: int = 0
    """After a migration, the id by which the bot under test knows it."""
    former_ids: list[int] = field(default_factory=list)

    @property
    def marked_id(self) -> int:
        return -(10**12 + self.id)

    def box(self, viewer: Account) -> Box:
        return self.shared

    def id_for(self, viewer: Account) -> int:
        return self.marked_id


Chat = Private | Group


@dataclass(slots=True, eq=False)
class Post:
    chat: Chat
    author: Account
    content: Content
    date: int
    topic: Topic | None = None
    reply_to: "Post | None" = None
    quote: str = ""
    forwarded: "Post | None" = None
    album: int | None = None
    protected: bool = False
    service: bool = False
    via: Account | None = None
    """The bot whose inline result it is."""
    inline_id: str = ""
    votes: dict[Account, list[str]] = field(default_factory=dict)
    ids: dict[Box, int] = field(default_factory=dict)
    edit_date: int | None = None
    reactions: dict[Account, tuple[str, ...]] = field(default_factory=dict)
    ever_reacted: bool = False
    pinned: bool = False
    deleted: bool = False

    def id_for(self, viewer: Account) -> int:
        return self.ids[self.chat.box(viewer)]

    @property
    def writer(self) -> Account:
        """Who may edit it, and hears of its buttons."""
        return self.via or self.author

    @property
    def inline_keyboard(self) -> list[list[Json]]:
        return list((self.content.markup or {}).get("inline_keyboard", ()))

    @property
    def buttons(self) -> list[Json]:
        return [*self.content.rich_buttons, *(button for row in self.inline_keyboard for button in row)]

    @property
    def opens_topic(self) -> bool:
        return self.content.detail is not None and self.content.detail.kind == "forum_topic_created"


def position(posts: list[Post], viewer: Account, message_id: int) -> int:
    """How many of the posts, which are in order, have a lower id."""
    return bisect_left(posts, message_id, key=lambda post: post.id_for(viewer))


@dataclass(frozen=True, slots=True)
class Posted:
    post: Post


@dataclass(frozen=True, slots=True)
class Edited:
    post: Post
    reactor: Account | None = None
    """Set if nothing changed but that the message got its first reaction."""


@dataclass(frozen=True, slots=True)
class Removed:
    chat: Chat
    posts: tuple[Post, ...]


@dataclass(frozen=True, slots=True)
class Pinned:
    post: Post


@dataclass(frozen=True, slots=True)
class Reacted:
    post: Post
    by: Account
    before: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Acting:
    """A chat action, or a streamed draft."""

    chat: Chat
    topic: Topic | None
    by: Account
    action: str = "typing"
    draft: Content | None = None
    draft_id: int = 0


@dataclass(slots=True, eq=False)
class Pressed:
    """A callback query, open until the bot answers it or it expires."""

    post: Post
    by: Account
    data: str
    expires: float
    id: int = field(default_factory=random_id)
    answer: Json | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


@dataclass(frozen=True, slots=True, eq=False)
class Told:
    """An update for one bot that holds no message, as the Bot API's field and its value."""

    bot: Account
    kind: str
    body: Json
    chat: Chat
    topic: Topic | None = None


@dataclass(slots=True, eq=False)
class Query:
    """An inline, shipping or pre-checkout query to the bot under test."""

    kind: str
    body: Json
    by: Account
    chat: Chat
    id: int = field(default_factory=random_id)
    answer: Any = None
    over: anyio.Event = field(default_factory=anyio.Event)


Event = Posted | Edited | Removed | Pinned | Reacted | Acting | Pressed | Told
