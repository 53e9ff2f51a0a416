"""What no outside party can see: the sandbox and the scripted model report these."""

from dataclasses import dataclass

from harness.core.http import HttpCalled
from harness.core.model import ModelAnswered, ModelCalled
from harness.core.people import Membership
from harness.core.values import Lane


@dataclass(frozen=True, slots=True)
class Switched:
    """The sandbox's switches that are on, as `--switch` spells them."""

    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Refused:
    """A call by the bot under test that was answered with an error."""

    call: str
    error: str
    lane: Lane | None = None
    unsupported: bool = False
    """The sandbox lacks it; the real service may well accept it."""
    text: str = ""
    """The start of the message that the call tried to post, if it had any text."""
    newest: int = 0
    """The id of the lane's newest message at the time. Whatever has a higher id was posted afterwards."""


@dataclass(frozen=True, slots=True)
class HostRefused:
    """The bot tried to connect to something outside the sandbox, and was stopped."""

    address: str
    """As `allow_hosts` would name it: a host, a host and port, or the path of a Unix socket."""


CHAINED = ("The above exception was", "During handling of the above exception", "Caused by:", "[cause]:")
"""How Python, the JVM and JavaScript begin an error that is chained to the one printed before it."""


@dataclass(frozen=True, slots=True)
class BotRaised:
    """The bot printed a stack trace."""

    output: str

    @property
    def is_chained(self) -> bool:
        return self.output.startswith(CHAINED)


@dataclass(frozen=True, slots=True)
class BotExited:
    """Its process ended without being asked to."""

    code: int
    output: str = ""


@dataclass(frozen=True, slots=True)
class BotStarted:
    """It is listening again."""


@dataclass(frozen=True, slots=True)
class CommandsOffered:
    """The bot has registered commands. These are all that the app now offers."""

    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class MemberChanged:
    """The bot has banned, kicked or muted a member, has undone that, or has changed their roles."""

    member: int
    membership: Membership


@dataclass(frozen=True, slots=True)
class PinChanged:
    lane: Lane
    id: int
    pinned: bool


SandboxEvent = (
    Switched
    | Refused
    | HostRefused
    | BotRaised
    | BotExited
    | BotStarted
    | CommandsOffered
    | MemberChanged
    | PinChanged
    | HttpCalled
    | ModelCalled
    | ModelAnswered
)
