"""Stack traces, refused calls and refused hosts, and the conversation that each belongs to.

A refused call usually names its lane. A trace names nothing, unless it holds a nonce, so all that is known
at first is which conversations were running. A run then repeats those one at a time, as solos. A trace
that comes during a solo is that solo's, and one that comes while the bot is left idle is nobody's.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from harness.core.sandbox_events import BotRaised, HostRefused, Refused
from harness.judge import errors
from harness.judge.records import Conversation, TryKey

Trouble = Refused | HostRefused | BotRaised

LONGEST_DELAY = 10.0
"""For how long after a conversation's end a trace may still come from it."""
_AT_ONCE = 0.5


@dataclass(eq=False)
class Incident:
    at: float
    event: Trouble
    running: tuple[Conversation, ...] = ()
    """The conversations that were under way and may have caused it."""
    ended: tuple[Conversation, ...] = ()
    """Those that had just ended and may have caused it, the latest first."""
    certain: bool = False
    """Its lane, its nonce or a solo ties it to `running`. With nobody there, the bot did it unasked."""

    @property
    def trace(self) -> str:
        return self.event.output if isinstance(self.event, BotRaised) else ""

    @cached_property
    def signature(self) -> str:
        return errors.signature(self.trace)

    @property
    def suspects(self) -> tuple[Conversation, ...]:
        return (*self.running, *self.ended)

    @property
    def likeliest(self) -> tuple[Conversation, ...]:
        return self.running or self.ended

    @property
    def follows_at_once(self) -> bool:
        """It came right after a prompt of a running conversation, or after a message of its answer."""
        times = [step.at for each in self.running for step in each.steps]
        times += [post.first.at for each in self.running for post in each.posts]
        return any(abs(self.at - at) < _AT_ONCE for at in times)


class Incidents:
    def __init__(self, *, shared_bot: bool) -> None:
        self._shared_bot = shared_bot
        self.ran_alone: set[TryKey] = set()
        """The tries that have been repeated as solos."""
        self._all: list[Incident] = []
        self._unasked: set[str] = set()
        """The signatures of traces that the bot prints with no prompt."""
        self._in_doubt: Counter[str] = Counter()
        self._reproduced: dict[str, list[Incident]] = {}

    def __iter__(self) -> Iterator[Incident]:
        return iter(self._all)

    def add(self, incident: Incident) -> None:
        self._all.append(incident)
        self._count(incident)

    def extend_trace(self, more: Trouble) -> bool:
        """Joins an error to the one that it is chained to. False if it is chained to none."""
        if not (isinstance(more, BotRaised) and more.is_chained):
            return False
        last = next((incident for incident in reversed(self._all) if incident.trace), None)
        if last is None:
            return False
        self._count(last, undo=True)
        whole = replace(last, event=BotRaised(f"{last.trace}\n{more.output}"))
        self._all[self._all.index(last)] = whole
        self._count(whole)
        return True

    def _count(self, incident: Incident, *, undo: bool = False) -> None:
        if not incident.trace:
            return
        signature = incident.signature
        if not incident.certain:
            self._in_doubt[signature] += -1 if undo else 1
        elif not incident.running:
            (self._unasked.discard if undo else self._unasked.add)(signature)
        elif incident.running[0].began.solo:
            seen = self._reproduced.setdefault(signature, [])
            (seen.remove if undo else seen.append)(incident)

    def is_unasked(self, incident: Incident) -> bool:
        """It came at start-up or while the bot was idle, or it is the same as a trace that did."""
        if incident.certain:
            return not incident.running or (
                incident.running[0].began.solo and incident.signature in self._unasked
            )
        return incident.signature in self._unasked

    def is_explained(self, incident: Incident) -> bool:
        """For a trace: its cause is known, or solos have raised it as often as it was seen."""
        if incident.certain or self.is_unasked(incident):
            return True
        return len(self._reproduced.get(incident.signature, ())) >= self._in_doubt[incident.signature]

    def owners(self, incident: Incident) -> tuple[Conversation, ...]:
        """The conversations of the one try that caused it, if that is known."""
        if self.is_unasked(incident):
            return ()
        if incident.certain:
            return incident.running
        tries = {conversation.try_key for conversation in incident.likeliest}
        if len(tries) != 1 or (self._shared_bot and not isinstance(incident.event, Refused)):
            return ()
        if not incident.trace:
            return incident.likeliest
        raised_by = {seen.running[0].try_key for seen in self._reproduced.get(incident.signature, ())}
        if raised_by & tries:
            return incident.likeliest
        if any(conversation.try_key in raised_by for conversation in incident.ended):
            return ()
        # An error that does not come every time is still the fault of the check that it followed at once.
        return incident.running if incident.follows_at_once or not tries & self.ran_alone else ()

    def of(self, conversation: Conversation, since: float = -inf, upto: float = inf) -> list[Incident]:
        return [each for each in self.around(conversation, since, upto) if conversation in self.owners(each)]

    def around(self, conversation: Conversation, since: float = -inf, upto: float = inf) -> list[Incident]:
        """Those that the conversation caused, or may have."""
        return [each for each in self._all if since <= each.at <= upto and conversation in each.likeliest]

    def unasked(self) -> list[Incident]:
        return [incident for incident in self._all if self.is_unasked(incident)]
