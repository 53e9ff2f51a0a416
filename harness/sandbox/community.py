"""A server's members and further chats, as a run needs them, and what the bot does to those members."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from harness.core.people import ExtraChat, Member, Membership, OtherPlace, Profile
from harness.core.sandbox_events import MemberChanged, PinChanged
from harness.core.values import Lane

_CHANGES_NO_MEMBER = re.compile(r"^(?:send|get|edit|answer|GET )|/(?:messages|typing|interactions|webhooks)")


class Community(Protocol):
    pin_listeners: list[Callable[[PinChanged], None]]

    def new_member(self, profile: Profile, lane: Lane, present: bool) -> Member:
        """Somebody whom the bot has never met. If `present` they are in the group, with no word of a join.

        Whether they are muted is judged in `lane`, or in the group if that is a DM.
        """

    def membership(self, member: int) -> Membership: ...

    def bystander(self) -> int:
        """The other member wherever no check has a new one, as on the chat page."""

    def extra_chat(self, place: OtherPlace) -> ExtraChat | None:
        """None for one of the usual lanes. The `dm` is the sender's."""

    def fixed_ids(self) -> dict[OtherPlace, int]:
        """Of the owner and of the log chat, for the bot's settings."""

    def add_roles(self, names: Sequence[str]) -> None:
        """Those that the server lacks."""

    def unblock(self) -> None:
        """Nobody blocks the bot any longer, and the bot is not told."""

    def undo_migrations(self) -> None: ...


class MemberWatch:
    """Finds what has become of members by comparing, so that it does not matter which call did it."""

    def __init__(self, community: Community) -> None:
        self._community = community
        self._known: dict[int, Membership] = {}
        self.add(community.bystander())

    def add(self, member: int) -> None:
        self._known[member] = self._community.membership(member)

    def changes(self, after_call: str = "") -> Iterator[MemberChanged]:
        if _CHANGES_NO_MEMBER.search(after_call):
            return
        if self._community.bystander() not in self._known:
            self.add(self._community.bystander())
        for member, before in self._known.items():
            now = self._known[member] = self._community.membership(member)
            if (now.state, now.roles) != (before.state, before.roles):
                yield MemberChanged(member, now)
