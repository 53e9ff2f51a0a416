"""A turn: all that the bot did in answer to one step, as it stood at some time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from harness.core.actions import PASSIVE, Action, Trait
from harness.core.user_actions import Offer
from harness.core.values import Author, Message, Role
from harness.judge.ledger import Ledger
from harness.judge.reading import Openings, Reading, find, normal
from harness.judge.records import Conversation, Post, Revision, StepRecord
from harness.judge.strays import meant_for_threads
from harness.matrix.checks import Check
from harness.matrix.resolve import Resolved

TOAST = -1
"""The id of the pseudo-message that holds what only the user was shown: a toast, a modal or choices."""


@dataclass(eq=False)
class Judging:
    """The working memory of one pass of the judge over one conversation. Make a new one for each pass.

    A step's texts may use what the steps before it captured, so `specs` grows as the pass goes on.
    """

    ledger: Ledger
    conversation: Conversation
    check: Check
    specs: list[Resolved] = field(default_factory=list)
    _spent: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, 0.0)])
    _turns: dict[tuple[int, float], "Turn"] = field(default_factory=dict)

    @cached_property
    def prompts(self) -> list[str]:
        """Every prompt so far, with and without its address, longest first."""
        texts = set()
        for step in self.conversation.steps:
            if step.began.action.has(Trait.WORDS):
                texts.add(step.began.text)
            if (
                step.began.action is not Action.FORWARD
                and step.prompt is not None
                and (sent := self.ledger.others.get((step.lane.chat, step.prompt)))
            ):
                texts.add(sent.text)
        return sorted(texts - {""}, key=lambda text: (-len(text), text))

    @cached_property
    def nonces(self) -> list[str]:
        return [self.conversation.nonce, *(s.began.nonce for s in self.conversation.steps if s.began.nonce)]

    def read(self, *texts: str, everything: bool = False) -> Reading:
        return Reading(texts, self.ledger.rules, self._openings.found_in(texts), self.nonces, everything)

    @cached_property
    def _openings(self) -> Openings:
        return Openings(self.prompts)

    def is_notice(self, message: Message) -> bool:
        if not (patterns := (*self.check.table.notices, *self.ledger.header.notices)):
            return False
        forms = (normal(self.ledger.rules.show(message.text).text), message.text)
        return any(find(pattern, text) for pattern in patterns for text in forms)

    @cached_property
    def _meant_for_threads(self) -> dict[Post, Conversation]:
        return meant_for_threads(self.ledger, self.conversation)

    def spent(self, index: int) -> tuple[float, float]:
        """How long the bot took over the steps before this one, and the longest of their timeouts."""
        for done in range(len(self._spent) - 1, index):
            step, spec, (total, longest) = self.conversation.steps[done], self.specs[done], self._spent[-1]
            if step.acted_at is not None and step.ended_at is not None:
                total += max(step.ended_at - step.acted_at - spec.window, 0.0)
            self._spent.append((total, max(longest, spec.timeout)))
        return self._spent[index]

    def misplaced(self, post: Post) -> bool:
        lane = self.ledger.home(post.message.lane)
        if post.answers is not None:
            return lane != self.conversation.steps[post.answers].lane
        return lane not in self.conversation.began.lanes

    def horizon(self, index: int) -> float:
        """When the next step in the same lane took over."""
        steps = self.conversation.steps
        later = map(steps.__getitem__, range(index + 1, len(steps)))
        return next((step.at for step in later if step.lane == steps[index].lane), inf)

    def first_step(self, index: int) -> int:
        """A step that expects nothing hands its turn on, if it overlaps the next or the next only watches."""
        steps, first = self.check.steps, index
        while (
            first > 0
            and self.conversation.steps[first - 1].lane == self.conversation.steps[index].lane
            and not steps[first - 1].expect.given
            and (steps[first - 1].overlap or steps[first].action in PASSIVE)
        ):
            first -= 1
        return first

    def turn(self, index: int, upto: float) -> "Turn":
        if (index, upto) not in self._turns:
            self._turns[index, upto] = self._turn(index, upto)
        return self._turns[index, upto]

    def _turn(self, index: int, upto: float) -> "Turn":
        step, first = self.conversation.steps[index], self.first_step(index)
        if step.began.action is Action.RECALL:
            return self._sorted_out(index, upto, self._recalled(step, upto))
        start, upto = self.conversation.steps[first].at, min(upto, self.horizon(index))
        items = []
        for post in self.conversation.posts:
            if post in self._meant_for_threads:
                continue
            revisions = post.revisions
            if revisions[0].at > upto or not (revisions[-1].at > start or start < post.deleted_at <= upto):
                continue
            born = self.conversation.step_of(post)
            if born > index or (self.conversation.steps[born].lane != step.lane and not self.misplaced(post)):
                continue
            if self.misplaced(post) and self.check.table.guards.wrong_place:
                continue
            revisions = post.between(start, upto)
            if revisions or start < post.deleted_at <= upto:
                earlier = born < first or (post.answers is not None and post.answers < first)
                items.append(Item(post, post.as_of(upto), post.deleted_at > upto, revisions, earlier))
        return self._sorted_out(index, upto, sorted(items, key=lambda item: item.message.id))

    def _sorted_out(self, index: int, upto: float, items: list["Item"]) -> "Turn":
        notices = [item for item in items if self.is_notice(item.message)]
        return Turn(self, index, upto, [item for item in items if item not in notices], notices)

    def _recalled(self, step: StepRecord, upto: float) -> list["Item"]:
        """Whenever it came: a repeat of an old answer is what a recall is looking for."""
        values = list((step.acted.variables or {}).values()) if step.acted else []
        return [
            Item(post, post.as_of(upto), post.deleted_at > upto, post.between(-inf, upto), False)
            for post in sorted(self.ledger.posts.values(), key=lambda post: post.message.id)
            if step.prompt is not None
            and (post.message.lane.chat, post.message.id > step.prompt) == (step.lane.chat, True)
            and post.first.at <= upto
            and (post.message.reply_to == step.prompt or any(v in post.message.text for v in values))
        ]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    post: Post
    message: Message
    alive: bool
    revisions: list[Revision]
    """Those within the turn."""
    earlier: bool
    """It was posted in an earlier step, or replies to an earlier prompt."""


@dataclass(frozen=True, eq=False)
class Turn:
    judging: Judging
    index: int
    upto: float
    items: list[Item]
    notices: list[Item]
    with_quotes: bool = False
    """Copies of the prompt are read as if they were the bot's own words."""
    is_elsewhere: bool = False
    """Its items are in another chat than the step's."""

    @property
    def spec(self) -> Resolved:
        return self.judging.specs[self.index]

    @property
    def step(self) -> StepRecord:
        return self.judging.conversation.steps[self.index]

    @cached_property
    def start(self) -> float:
        return self.judging.conversation.steps[self.judging.first_step(self.index)].at

    def keeping(self, items: list[Item]) -> "Turn":
        return replace(self, items=items)

    @cached_property
    def with_notices(self) -> "Turn":
        """As the guards read it."""
        both = sorted([*self.items, *self.notices], key=lambda item: item.message.id)
        return replace(self, items=both, notices=[]) if self.notices else self

    @cached_property
    def surviving(self) -> list[Item]:
        return [item for item in self.items if item.alive and not item.message.loading]

    @cached_property
    def messages(self) -> list[Message]:
        offer = self.step.offer if self.step.offer and not self.is_elsewhere else Offer()
        text = "\n".join(filter(None, (offer.text, offer.modal, *offer.fields, *offer.choices)))
        shown = [Message(TOAST, self.step.lane, Author(0, Role.BOT), text, spans=offer.spans)] if text else []
        return shown + [item.message for item in self.surviving]

    @cached_property
    def reading(self) -> Reading:
        reading = self.judging.read(*(message.text for message in self.messages))
        return reading.uncut if self.with_quotes else reading

    @cached_property
    def revisions(self) -> list[Revision]:
        return sorted((r for item in self.items for r in item.revisions), key=lambda revision: revision.at)

    @cached_property
    def ever(self) -> list[Message]:
        """Every revision, with those that were heard of only after a later one."""
        overtaken = (r for item in self.items if not item.earlier for r in item.post.overtaken)
        return [revision.message for revision in (*self.revisions, *overtaken)]

    @cached_property
    def typing(self) -> list[tuple[float, str]]:
        """Each sign of typing, with its draft."""
        lane, home = self.step.lane, self.judging.ledger.home
        return [
            (at, event.draft)
            for at, event, _ in self.judging.conversation.typing
            if self.start < at <= self.upto and home(event.lane) == lane
        ]

    @cached_property
    def reactions(self) -> dict[str, float]:
        """The emoji that the bot has put on a prompt during this turn and not taken back, and when."""
        standing: dict[str, float] = {}
        for at, event in self.judging.conversation.reactions:
            emoji = event.emoji.replace("\ufe0f", "")
            if self.start < at <= self.upto:
                if event.removed:
                    standing.pop(emoji, None)
                else:
                    standing.setdefault(emoji, at)
        return standing

    @cached_property
    def first_reply(self) -> float | None:
        times = [r.at for r in self.revisions if not r.message.loading][:1]
        times += [at for at, draft in self.typing if draft][:1]
        if self.spec.expect.reaction:
            times += self.reactions.values()
        if self.messages and self.messages[0].id == TOAST:
            times.append(self.step.offered_at)
        return min(times, default=None)

    @property
    def answered_at(self) -> float | None:
        """When the last message of the answer first showed."""
        return max((item.revisions[0].at for item in self.surviving if item.revisions), default=None)

    @cached_property
    def last_change(self) -> float:
        deletions = [item.post.deleted_at for item in self.items if not item.alive]
        return max([*deletions, *(r.at for r in self.revisions[-1:]), *self.reactions.values()], default=-inf)

    @property
    def last_activity(self) -> float:
        return max(self.last_change, self.typing[-1][0] if self.typing else -inf)
