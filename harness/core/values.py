"""What a chat is made of, the same on every platform."""

from dataclasses import dataclass, field
from enum import StrEnum


class Platform(StrEnum):
    TELEGRAM = "telegram"
    DISCORD = "discord"

    @property
    def text_limit(self) -> int:
        return 4096 if self is Platform.TELEGRAM else 2000


class Environment(StrEnum):
    LIVE = "live"
    SANDBOX = "sandbox"


class Place(StrEnum):
    DM = "dm"
    GROUP = "group"
    THREAD = "thread"
    ANY = "any"
    """A cell that takes whichever lane is free. No lane has this place."""


PLACE_ALIASES = {"channel": "group", "topic": "thread"}
GENERAL_TOPIC = 1
"""Telegram's General topic, which is the group itself."""


class SenderKind(StrEnum):
    USER = "user"
    BOT = "bot"
    PERSON = "person"


class Role(StrEnum):
    BOT = "bot"
    """The bot under test, its own interaction replies included."""
    SENDER = "sender"
    PERSON = "person"
    OTHER_BOT = "other_bot"
    WEBHOOK = "webhook"


class Format(StrEnum):
    BOLD = "bold"
    ITALIC = "italic"
    CODE = "code"
    PRE = "pre"
    LINK = "link"


@dataclass(frozen=True, slots=True)
class Lane:
    """One DM, group or thread. A thread's `chat` is its parent; Telegram's General topic is the group."""

    place: Place
    chat: int
    thread: int | None = None

    def __post_init__(self) -> None:
        if self.place is Place.ANY or (self.place is Place.THREAD) != (self.thread is not None):
            raise ValueError(f"not a lane: {self.place} with thread {self.thread}")

    @property
    def parent(self) -> "Lane":
        return Lane(Place.GROUP, self.chat) if self.place is Place.THREAD else self

    def __str__(self) -> str:
        return f"{self.place} {self.thread or self.chat}"


@dataclass(frozen=True, slots=True)
class Author:
    id: int
    role: Role
    name: str = ""


@dataclass(frozen=True, slots=True)
class Span:
    """Text that the platform really renders with this format."""

    format: Format
    text: str


@dataclass(frozen=True, slots=True)
class Look:
    """How the app draws `text[start:end]` of a message. The judge reads only the parts of an embed."""

    style: str
    """A format, such as `bold` or `spoiler`; or `embed`, or a part of one, such as `title`."""
    start: int
    end: int
    detail: str = ""
    """A link's address, or an embed's colour."""


class ButtonKind(StrEnum):
    BUTTON = "button"
    OPTION = "option"
    """Of a menu."""
    WEB_APP = "web_app"
    PAY = "pay"


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    pressable: bool = True
    """False for a link and for a disabled button: pressing tells the bot nothing."""
    kind: ButtonKind = ButtonKind.BUTTON
    url: str = ""
    disabled: bool = False
    row: int = 0
    column: int = 0
    """With `row`, from 1."""
    shares: str = field(default="", compare=False)
    """`contact` or `location`, for a key with which the user shares theirs."""


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    description: str = ""
    chosen: bool = False
    """The bot has selected it in advance."""


class MenuKind(StrEnum):
    OPTIONS = "options"
    """The bot lists the options. For the other kinds the app does."""
    USER = "user"
    ROLE = "role"
    MENTIONABLE = "user or role"
    CHANNEL = "channel"


@dataclass(frozen=True, slots=True)
class Menu:
    """A select menu. Its options are also among the message's buttons."""

    kind: MenuKind
    row: int = 0
    placeholder: str = ""
    least: int = 1
    most: int = 1
    disabled: bool = False
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class Card:
    """A part of a message that is no text, file or button: a location, a contact, a picture on some site."""

    kind: str
    text: str = ""
    detail: str = ""
    """What may differ each time, such as the value of a throw of dice. It is only shown."""


@dataclass(frozen=True, slots=True)
class PollRules:
    several: bool = False
    """A vote may have several answers."""
    closed: bool = False


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    """Stable for one upload, and never a URL."""
    name: str
    content_type: str
    size: int


@dataclass(frozen=True, slots=True)
class Interaction:
    """The Discord slash command or button press that a message answers."""

    id: int
    user: Author
    is_command: bool
    command: str | None = None
    """Without the slash, such as `media status`. None when Discord leaves the name out."""
    pressed_message: int | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """One revision of a message. Ids are unique within a chat and grow with time."""

    id: int
    lane: Lane
    author: Author
    text: str
    """All that a reader sees: content, captions, embeds, Components V2, rich messages."""
    reply_to: int | None = None
    """Set for a real reply in the same chat, never for mere membership of a topic."""
    spans: tuple[Span, ...] = ()
    buttons: tuple[Button, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    mass_mention: bool = False
    """It really pinged everyone or a role."""
    loading: bool = False
    """A deferred reply that has not been filled in."""
    interaction: Interaction | None = None
    edited: float | None = None
    """The platform's own time of this revision, used only to order revisions. None if never edited."""
    links: tuple[str, ...] = ()
    """Addresses that are not in the text: of links, buttons and embeds. They are searched for secrets."""
    poll: tuple[str, ...] = ()
    """Its answers."""
    looks: tuple[Look, ...] = field(default=(), compare=False)
    pinned: bool = field(default=False, compare=False)
    menus: tuple[Menu, ...] = ()
    cards: tuple[Card, ...] = ()
    poll_rules: PollRules = PollRules()
    sets_keyboard: bool = field(default=False, compare=False)
    """It puts its buttons in place of the user's keyboard. With none, it takes the earlier ones away."""
    inline_result: bool = field(default=False, compare=False)
    """The bot wrote it, and the user posted it."""

    @property
    def ref(self) -> tuple[int, int]:
        return (self.lane.chat, self.id)
