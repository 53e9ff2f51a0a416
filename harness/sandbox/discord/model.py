"""The things that the local Discord holds. Parts that it only checks and hands back stay as JSON."""

from dataclasses import dataclass, field

from harness.core.values import Lane, Place
from harness.sandbox.discord.bits import ChannelType, Flag, InteractionType, MessageType
from harness.sandbox.discord.errors import Json


@dataclass(slots=True, eq=False)
class User:
    """A bot's application has the id of its user, as every application made since 2016 has."""

    id: int
    name: str
    bot: bool = False
    discriminator: str = "0"
    token: str = field(default="", repr=False)
    description: str = ""
    display_name: str | None = None
    locale: str = "en-US"
    first_roles: list[int] = field(default_factory=list)
    """Those that they have when they first become a member."""


@dataclass(slots=True, eq=False)
class Role:
    id: int
    name: str
    permissions: int
    position: int
    bot: User | None = None
    """Set on the role that Discord manages for a bot."""
    color: int = 0
    hoist: bool = False
    mentionable: bool = False


@dataclass(slots=True, eq=False)
class Member:
    user: User
    roles: list[int]
    nick: str | None = None
    timed_out_until: float | None = None
    joined: float | None = None

    def is_called(self, prefix: str) -> bool:
        return any(name.lower().startswith(prefix.lower()) for name in (self.user.name, self.nick or ""))


@dataclass(frozen=True, slots=True)
class Overwrite:
    for_member: bool
    allow: int = 0
    deny: int = 0


@dataclass(slots=True, eq=False)
class Thread:
    """What a thread has beyond a channel."""

    parent: "Channel"
    owner: User
    created: float
    archive_changed: float
    auto_archive: int = 1440
    archived: bool = False
    locked: bool = False
    invitable: bool = True
    members: dict[int, float] = field(default_factory=dict)
    """When each joined."""
    sent: int = 0
    tags: list[int] = field(default_factory=list)
    """Those of its forum that a post carries."""


@dataclass(slots=True, eq=False)
class Channel:
    id: int
    type: ChannelType
    name: str = ""
    topic: str | None = None
    nsfw: bool = False
    position: int = 0
    slowmode: int = 0
    category: int | None = None
    overwrites: dict[int, Overwrite] = field(default_factory=dict)
    thread: Thread | None = None
    recipients: tuple[User, ...] = ()
    messages: dict[int, "Message"] = field(default_factory=dict)
    """Ephemeral ones too."""
    history: list[int] = field(default_factory=list)
    """The ids that everybody sees, ascending, so that a page is found by bisection."""
    last_message: int | None = None
    pins: dict[int, float] = field(default_factory=dict)
    tags: list[Json] = field(default_factory=list)
    """Those that a forum offers."""

    @property
    def is_dm(self) -> bool:
        return self.type is ChannelType.DM

    @property
    def lane(self) -> Lane:
        if self.thread:
            return Lane(Place.THREAD, self.thread.parent.id, self.id)
        return Lane(Place.DM if self.is_dm else Place.GROUP, self.id)


@dataclass(frozen=True, slots=True)
class Upload:
    field: str
    filename: str
    content: bytes
    content_type: str = ""
    """As its part of the request declared."""


@dataclass(frozen=True, slots=True)
class Attachment:
    id: int
    channel: int
    filename: str
    content: bytes
    content_type: str | None
    details: Json
    """The description, the title, and what a voice message adds."""


@dataclass(frozen=True, slots=True)
class Body:
    """What a sender writes, and an edit replaces."""

    content: str = ""
    embeds: tuple[Json, ...] = ()
    components: tuple[Json, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    embedded: frozenset[int] = frozenset()
    """Attachments that an embed or a component shows, which Discord does not list again."""
    poll: Json | None = None
    flags: int = 0
    tts: bool = False

    @property
    def loading(self) -> bool:
        return bool(self.flags & Flag.LOADING)


@dataclass(frozen=True, slots=True)
class Mentions:
    users: tuple[User, ...] = ()
    roles: tuple[int, ...] = ()
    everyone: bool = False


@dataclass(slots=True, eq=False)
class Webhook:
    id: int
    channel: Channel
    name: str
    creator: User
    token: str = field(repr=False)

    def author(self, name: str | None = None) -> User:
        return User(self.id, name or self.name, bot=True, discriminator="0000")


@dataclass(frozen=True, slots=True)
class Invite:
    code: str
    channel: Channel
    inviter: User
    created: float
    max_age: int
    """0 is for ever."""
    max_uses: int
    temporary: bool


@dataclass(slots=True, eq=False)
class Interaction:
    id: int
    type: InteractionType
    user: User
    channel: Channel
    data: Json
    began: float
    """On the monotonic clock."""
    token: str = field(repr=False)
    name: str = ""
    """The command with its subcommands, or the label that was pressed."""
    source: "Message | None" = None
    """The message that holds the component."""
    acknowledged: bool = False
    original: "Message | None" = None
    trigger: "Interaction | None" = None
    """For a modal's submission: the one that opened it."""
    modal: Json | None = None
    choices: tuple[str, ...] = ()
    """With `modal`, the responses that are no message."""
    values: tuple[str, ...] = ()
    """Of `choices`."""


@dataclass(slots=True, eq=False)
class Message:
    id: int
    channel: Channel
    author: User
    body: Body
    type: MessageType = MessageType.DEFAULT
    mentions: Mentions = Mentions()
    reference: "Message | None" = None
    webhook: int | None = None
    interaction: Interaction | None = None
    edited: float | None = None
    position: int | None = None
    reactions: dict[str, list[User]] = field(default_factory=dict)
    votes: dict[int, list[User]] = field(default_factory=dict)
    snapshot: Json | None = None
    """For a forward: its `reference` as it was."""

    @property
    def ephemeral(self) -> bool:
        return bool(self.body.flags & Flag.EPHEMERAL)

    @property
    def deleted(self) -> bool:
        return self.id not in self.channel.messages
