"""An action with everything that it acts on worked out, and what came of it."""

from dataclasses import dataclass, field
from enum import StrEnum

from harness.core.actions import Action, By
from harness.core.values import Button, Lane, Menu, Span


class FileKind(StrEnum):
    DOCUMENT = "document"
    PHOTO = "photo"
    VOICE = "voice"
    VIDEO = "video"
    AUDIO = "audio"
    STICKER = "sticker"


@dataclass(frozen=True, slots=True)
class Upload:
    name: str
    content: bytes
    kind: FileKind = FileKind.DOCUMENT


@dataclass(frozen=True, slots=True)
class UserAction:
    action: Action
    lane: Lane
    by: By = By.SENDER
    text: str = ""
    """The prompt with its address, the command, the query, the label, the emoji or the data."""
    subject: int | None = None
    """The message that is acted on, replied to or forwarded. None for a click on an inline result."""
    button: Button | None = None
    values: tuple[str, ...] = ()
    """Options to choose or vote for; a latitude and a longitude; a name and a phone; a modal's answers."""
    labels: tuple[str, ...] = ()
    """For `fill`: the field of each value, as the modal labels it."""
    files: tuple[Upload, ...] = ()
    member: int | None = None
    """The check's own other member. None is the one that the sandbox always has."""
    times: int = 1
    """For a click: how many presses reach the bot before it can answer any."""


@dataclass(frozen=True, slots=True)
class FormField:
    """One field of a modal."""

    label: str
    kind: str
    """`line`, `paragraph`, `checkbox`, `file` or `menu`."""
    required: bool = False
    value: str = ""
    """What the bot has filled in."""
    placeholder: str = ""
    least: int = 0
    most: int = 0
    """With `least`, the limits of a text's length."""
    menu: Menu | None = None


@dataclass(frozen=True, slots=True)
class Offer:
    """What the app showed to the one who acted, and to nobody else."""

    text: str = ""
    """A toast, the reason that a payment was refused, or the message that an inline result posted."""
    spans: tuple[Span, ...] = ()
    modal: str = ""
    """Its title."""
    fields: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """Inline results, or suggestions."""
    values: tuple[str, ...] = field(default=(), compare=False)
    """What the bot receives for each suggestion."""
    form: tuple[FormField, ...] = field(default=(), compare=False)
    """The modal's `fields` in full."""


@dataclass(frozen=True, slots=True)
class ActionResult:
    prompts: tuple[int, ...] = ()
    """The messages that it put in the chat, service messages included. The bot may reply to any."""
    offer: Offer | None = None
    unanswered: bool = False
    """The app told the user that the bot did not respond."""
