"""What the ledger keeps: each of the bot's messages with its revisions, and each conversation's steps."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from math import inf

from harness.core.actions import Action
from harness.core.chat_events import Reacted, Typing
from harness.core.http import HttpCalled
from harness.core.model import ModelAnswered, ModelCalled
from harness.core.people import Membership, MemberState, OtherPlace
from harness.core.results import CellId
from harness.core.run_events import (
    Acted,
    ClickRecorded,
    ConversationBegan,
    Inspected,
    MemberChosen,
    StepBegan,
    Stopped,
)
from harness.core.sandbox_events import BotExited
from harness.core.user_actions import Offer
from harness.core.values import Lane, Message


@dataclass(frozen=True, slots=True)
class Revision:
    at: float
    message: Message
    recovered: bool
    """It came from history, so `at` is only when we learned of it."""
    leaks: bool


@dataclass(eq=False, slots=True)
class Post:
    """One message, through its life. The judge reads those of the bot under test."""

    revisions: list[Revision]
    overtaken: list[Revision] = field(default_factory=list)
    """Revisions that reached us after a newer one. The user saw them too."""
    seen: set[int] = field(default_factory=set)
    deleted_at: float = inf
    found_gone: bool = False
    """Only a reading of history showed its deletion, so `deleted_at` is when we learned of that."""
    reactions: list[Reacted] = field(default_factory=list)
    owner: "Conversation | None" = None
    anchored: bool = False
    """It belongs to its owner by a reply or a nonce, not only by its lane."""
    answers: int | None = None
    """The step whose prompt or interaction it replies to."""
    disowned: str = ""
    """Why it belongs to no cell."""

    @property
    def first(self) -> Revision:
        return self.revisions[0]

    @property
    def message(self) -> Message:
        return self.revisions[-1].message

    def revise(self, revision: Revision) -> bool:
        """False if it is one that is known already."""
        message, key = revision.message, _fingerprint(revision.message)
        if not self.revisions:
            self.revisions.append(revision)
        elif revision.recovered and int(message.edited or 0) == int(self.message.edited or 0):
            # Telegram dates edits to the second, so among those only history knows which one stands.
            if key == _fingerprint(replace(self.message, edited=message.edited)):
                return False
            self.revisions.append(revision)
        elif key in self.seen:
            return False
        elif (message.edited or 0) < (self.message.edited or 0):
            self.overtaken.append(revision)
        else:
            self.revisions.append(revision)
        self.seen.add(key)
        return True

    def between(self, start: float, end: float) -> list[Revision]:
        low, high = (bisect_right(self.revisions, at, key=lambda r: r.at) for at in (start, end))
        return self.revisions[low:high]

    def as_of(self, at: float) -> Message:
        return self.revisions[max(bisect_right(self.revisions, at, key=lambda r: r.at) - 1, 0)].message


def _fingerprint(m: Message) -> int:
    parts = (m.buttons, m.attachments, m.poll, m.poll_rules, m.menus, m.cards)
    return hash((m.text, m.spans, parts, m.mass_mention, m.loading, m.edited))


@dataclass(eq=False, slots=True)
class ModelCall:
    at: float
    called: ModelCalled
    answer: ModelAnswered | None = None
    answered_at: float = inf


@dataclass(eq=False, slots=True)
class StepRecord:
    at: float
    began: StepBegan
    acted: Acted | None = None
    acted_at: float | None = None
    leaks: bool = False
    """What only the user was shown held a secret."""
    ended_at: float | None = None
    offer: Offer | None = None
    offered_at: float = inf
    unanswered_at: float = inf
    """When the app told the user that the bot had not responded."""
    records: list[tuple[float, ClickRecorded]] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    places: dict[OtherPlace, Lane] = field(default_factory=dict)
    """The other chats in which it expects a message."""
    inspections: list[tuple[float, Inspected]] = field(default_factory=list)
    refused_as: MemberState | None = None
    """Why the platform did not let the other member take it."""

    @property
    def lane(self) -> Lane:
        return self.began.lane

    @property
    def prompt(self) -> int | None:
        return self.acted.prompt if self.acted else None

    @property
    def hook(self) -> str:
        return self.began.text if self.began.action is Action.HOOK else ""


TryKey = tuple[CellId, int]


@dataclass(eq=False, slots=True)
class Conversation:
    at: float
    began: ConversationBegan
    floors: dict[int, int]
    """By chat: no message up to this id can be an answer."""
    steps: list[StepRecord] = field(default_factory=list)
    posts: dict[Post, None] = field(default_factory=dict)
    nearby: dict[Post, None] = field(default_factory=dict)
    """Messages that came while it was the latest conversation there, and that belong to no cell."""
    crossed: dict[Post, None] = field(default_factory=dict)
    """Messages that hold one conversation's nonce but answer another's, in another lane."""
    typing: list[tuple[float, Typing, bool]] = field(default_factory=list)
    """With whether the draft held a secret."""
    reactions: list[tuple[float, Reacted]] = field(default_factory=list)
    stopped: tuple[float, Stopped] | None = None
    exited: tuple[float, BotExited] | None = None
    """The bot's process ended during it, just after it, or before one of its steps."""
    previous: "Conversation | None" = None
    """The conversation that held its first lane before it."""
    member: MemberChosen | None = None
    memberships: list[tuple[float, Membership]] = field(default_factory=list)
    """Each change to its other member."""
    elsewhere: dict[Post, None] = field(default_factory=dict)
    """The bot's messages in the other chats that it watches. They are no answers."""
    http_calls: list[tuple[float, HttpCalled]] = field(default_factory=list)

    @property
    def try_key(self) -> TryKey:
        """The same for the conversations of one try, and for the solo that repeats it."""
        return self.began.cell, self.began.attempt

    def runs_beside(self, other: "Conversation") -> bool:
        """They are two lanes of one try."""
        return other is not self and (self.try_key, self.began.solo) == (other.try_key, other.began.solo)

    def step_at(self, at: float) -> int:
        """The last step that had begun by then."""
        return max(bisect_right(self.steps, at, key=lambda step: step.at) - 1, 0)

    @property
    def nonce(self) -> str:
        return self.began.variables["nonce"]

    @property
    def last_busy(self) -> float:
        if self.stopped:
            return self.stopped[0]
        return (self.steps[-1].ended_at or inf) if self.steps else inf

    def step_of(self, post: Post) -> int:
        """The step during which the message was posted. Ids tell where arrival was late."""
        message = post.first.message
        begun = range(bisect_right(self.steps, post.first.at, key=lambda step: step.at))[::-1]
        anywhere = not any(self.steps[index].lane == message.lane for index in begun)
        for step in (self.steps[index] for index in begun):
            posted_after = (
                step.prompt is None or step.lane.chat != message.lane.chat or step.prompt < message.id
            )
            if posted_after and (anywhere or step.lane == message.lane):
                return step.began.step
        return 0


@dataclass(slots=True)
class Gap:
    opened: float
    noticed: float
    closed: float = inf
    lossless: bool = False
