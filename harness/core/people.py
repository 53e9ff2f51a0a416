"""The people whom a check involves besides its sender, and the other chats that a bot may write in."""

from dataclasses import dataclass, field
from enum import StrEnum

from harness.core.values import Lane


@dataclass(frozen=True, slots=True)
class Profile:
    """Who a new member is."""

    name: str = ""
    """Left empty, they have the name and the username of the sandbox's bystander."""
    username: bool = True
    """False leaves a Telegram user without one. Every Discord user has one."""
    language: str = "en"
    admin: bool = False
    roles: tuple[str, ...] = ()
    """By name. Discord only."""


@dataclass(frozen=True, slots=True)
class ExtraChat:
    """A chat of the sandbox's that no setting names. A driver watches it once it has been added."""

    lane: Lane
    session: str = field(default="", repr=False)
    """On Telegram, that of an account which can read the chat."""
    group: Lane | None = None
    """For a DM on Telegram: the group in which that account acts too."""
    member: int | None = None
    """For a DM on Discord: the new member whose it is. A prompt may ping them."""


@dataclass(frozen=True, slots=True)
class Member:
    """The other member of one check."""

    id: int
    mention: str
    """As it is typed in a message."""
    dm: ExtraChat
    """Their DM with the bot."""


class MemberState(StrEnum):
    PRESENT = "present"
    """In the group, and able to write there."""
    MUTED = "muted"
    """In the group, and unable to write: by a timeout, a role or a restriction."""
    KICKED = "kicked"
    """Removed, and free to come back."""
    BANNED = "banned"
    ABSENT = "absent"
    """They have left, or have not been let in."""


@dataclass(frozen=True, slots=True)
class Membership:
    state: MemberState
    roles: tuple[str, ...] = ()
    known_roles: tuple[str, ...] = ()
    """All that the server has."""


class OtherPlace(StrEnum):
    DM = "dm"
    """Of whoever acted."""
    OWNER = "owner"
    """The DM of the group's owner."""
    GROUP = "group"
    LOG = "log"
    """A second chat with a fixed id."""
