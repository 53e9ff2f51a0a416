"""What a step can do, as one table. The matrix format, its schema and its rules are read from these rows."""

from enum import Enum, Flag, StrEnum, auto
from typing import Self

from harness.core.values import Platform


class Takes(Enum):
    """The shape of an action's value in a matrix."""

    TEXT = auto()
    NAME = auto()
    DURATION = auto()
    TRUE = auto()
    TEXTS = auto()
    BUTTON = auto()
    FIELDS = auto()
    POINT = auto()
    CONTACT = auto()


class By(StrEnum):
    SENDER = "sender"
    PERSON = "person"
    """A human's account. On Telegram the usual sender is one."""
    OTHER = "other"
    """An ordinary member whom no allow-list names."""


class Reach(StrEnum):
    """Where an action can be taken on a platform, from the widest to none."""

    LIVE = "live"
    PERSON = "needs a person"
    SANDBOX = "sandbox only"
    NONE = "no"


class Trait(Flag):
    NONE = 0
    WORDS = auto()
    """Its text reaches the bot, so a copy of that text is an echo."""
    PASSIVE = auto()
    """It gives the bot nothing to answer."""
    ANSWERED = auto()
    """It needs an answer even when the step expects nothing."""
    ON_ANSWER = auto()
    """It acts on something that the bot sent earlier."""
    ON_PROMPT = auto()
    """It acts on the latest prompt."""
    INTERACTION = auto()
    """Where a person does it, only the bot's response shows that they did."""
    COMMAND = auto()
    """It names a command that the bot has registered."""
    PRESS = auto()
    """The bot must acknowledge it."""
    MEMBERSHIP = auto()
    """It changes who is in the group, so it is the other member's to do, and its check runs alone."""


_L, _P, _S, _N = Reach.LIVE, Reach.PERSON, Reach.SANDBOX, Reach.NONE
_PRESS = Trait.ON_ANSWER | Trait.INTERACTION | Trait.PRESS
_COMMAND = Trait.ANSWERED | Trait.INTERACTION | Trait.COMMAND


class Action(StrEnum):
    takes: Takes
    traits: Trait
    reach: dict[Platform, Reach]
    does: str

    def __new__(
        cls,
        key: str,
        takes: Takes = Takes.TEXT,
        traits: Trait = Trait.NONE,
        reach: tuple[Reach, ...] = (),
        does: str = "",
    ) -> Self:
        member = str.__new__(cls, key)
        member._value_ = key
        member.takes, member.traits, member.does = takes, traits, does
        member.reach = dict(zip(Platform, reach, strict=True))
        return member

    def has(self, trait: Trait) -> bool:
        return bool(self.traits & trait)

    # The key, its value, its traits, its reach on Telegram and on Discord, and what it does.
    # fmt: off
    SEND = ("send", Takes.TEXT, Trait.WORDS, (_L, _L), "Sends a prompt.")
    CLICK = ("click", Takes.BUTTON, _PRESS, (_L, _P),
        "Presses a button by its label or by `{ row, column }`, or picks an inline result.")
    SLASH = ("slash", Takes.TEXT, Trait.WORDS | _COMMAND, (_L, _P),
        "Runs a command such as `/media status`. On Telegram it is sent as text.")
    REACT = ("react", Takes.TEXT, Trait.ON_ANSWER, (_L, _L), "Puts an emoji on the bot's latest message.")
    EDIT = ("edit", Takes.TEXT, Trait.WORDS | Trait.ON_PROMPT, (_L, _L), "Changes the latest prompt's text.")
    DELETE = ("delete", Takes.TRUE, Trait.ON_PROMPT, (_L, _L), "Deletes the latest prompt.")
    FORWARD = ("forward", Takes.TEXT, Trait.ON_ANSWER, (_L, _L),
        "Forwards the latest message that contains this text.")
    LOCATION = ("location", Takes.POINT, Trait.NONE, (_L, _N), "Shares `[latitude, longitude]`.")
    CONTACT = ("contact", Takes.CONTACT, Trait.NONE, (_L, _N), "Shares `{ name, phone }`.")
    CHOOSE = ("choose", Takes.TEXTS, _PRESS, (_N, _P), "Picks these options of the latest menu.")
    FILL = ("fill", Takes.FIELDS, _PRESS, (_N, _P), "Submits the open modal, with these values by label.")
    MENU = ("menu", Takes.TEXT, Trait.ON_ANSWER | _COMMAND, (_N, _P),
        "Runs a context-menu command on the latest message, or on its author.")
    INLINE = ("inline", Takes.TEXT, Trait.ANSWERED, (_L, _N), "Asks for inline results.")
    SUGGEST = ("suggest", Takes.TEXT, _COMMAND, (_N, _S),
        "Asks for autocomplete of a command's last option, as in `/fruit name:ba`.")
    VOTE = ("vote", Takes.TEXTS, Trait.ON_ANSWER, (_L, _S), "Votes in the latest poll.")
    WEB_APP = ("web_app", Takes.TEXT, Trait.ON_ANSWER, (_L, _N),
        "Sends data as the latest Mini App button would.")
    PAY = ("pay", Takes.TRUE, Trait.ON_ANSWER | Trait.PRESS, (_S, _N),
        "Pays the latest invoice, through shipping and pre-checkout.")
    JOIN = ("join", Takes.TRUE, Trait.MEMBERSHIP, (_S, _S), "Joins the group or server.")
    LEAVE = ("leave", Takes.TRUE, Trait.MEMBERSHIP, (_S, _S), "Leaves the group or server.")
    BLOCK = ("block", Takes.TRUE, Trait.NONE, (_S, _S), "Blocks the bot, until the check ends.")
    MIGRATE = ("migrate", Takes.TRUE, Trait.NONE, (_S, _N),
        "The group becomes a supergroup, and gets a new id.")
    HOOK = ("hook", Takes.NAME, Trait.PASSIVE, (_L, _L), "Runs a hook from harness.toml.")
    WAIT = ("wait", Takes.DURATION, Trait.PASSIVE, (_L, _L), "Watches for at least this long.")
    OUTAGE = ("outage", Takes.DURATION, Trait.PASSIVE, (_S, _S),
        "Fails the bot's connections for this long, then waits up to `timeout` for it to connect again.")
    RECALL = ("recall", Takes.TEXT, Trait.WORDS | Trait.ANSWERED, (_L, _L),
        "Finds the newest earlier prompt with this text, and judges all that the bot has said since.")
    # fmt: on


PASSIVE = frozenset(action for action in Action if action.has(Trait.PASSIVE))
