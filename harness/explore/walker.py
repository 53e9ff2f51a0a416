"""One fresh user on one path."""

from dataclasses import replace
from math import inf

from harness.authoring.draft import check_of_steps
from harness.authoring.snapshots import Played
from harness.core.actions import Trait
from harness.core.results import CellId
from harness.core.run_events import Acted, ConversationBegan, StepEnded
from harness.core.values import Lane, Place
from harness.errors import Blocked
from harness.explore import faults
from harness.explore.faults import Fault
from harness.explore.moves import LONG_TEXTS, STRANGER, Path
from harness.explore.screens import Screen
from harness.judge.snapshots import snapshot
from harness.judge.turn import Judging
from harness.matrix.effects import ProfileTable
from harness.matrix.model import Step
from harness.matrix.resolve import Overrides, resolve
from harness.run.actor import Actor, new_nonce
from harness.run.people import choose_member
from harness.run.platform_session import PlatformSession

NAME = "explore"

_LONG_AFTER = 600.0


class Walker:
    def __init__(self, session: PlatformSession, path: Path, lane: Lane) -> None:
        self.path, self.lane, self._recording = path, lane, session.recording
        ledger = session.recording.ledger
        self._key = str(len(ledger.conversations) + 1)
        cell = CellId(session.platform, lane.place, NAME, NAME, "")
        self._recording.add(
            ConversationBegan(self._key, cell, int(self._key), (lane,), {"nonce": new_nonce()})
        )
        self._conversation = ledger.conversations[self._key]
        variables = {**session.request.variables, **LONG_TEXTS}
        self._check = check_of_steps(list(map(Step.model_validate, path.tables)), variables, {}, matrix=NAME)
        if path.stranger:
            table = self._check.table.model_copy(update={"profile": ProfileTable.model_validate(STRANGER)})
            self._check = replace(self._check, table=table)
        self._session, self._actor = session, Actor(session, self._conversation, self._check)
        self.taken = 0
        self.stuck = False
        """Its next move cannot be made, as when the button is not there."""
        self.acting = False
        self.unacknowledged = False

    async def arrive(self) -> None:
        if self.path.stranger:
            await choose_member(self._session, self._conversation, self._check)
        if not (self.path.stranger and self.lane.place is Place.DM):
            await self._session.channel.watch(self.lane)

    @property
    def chats(self) -> set[int]:
        return {lane.thread or lane.chat for lane in self._conversation.began.lanes}

    @property
    def so_far(self) -> Path:
        return self.path.first(self.taken)

    @property
    def left(self) -> int:
        return 0 if self.stuck else len(self.path) - self.taken

    def quiet_before(self, at: float) -> float:
        """For how long nothing had happened in its latest move at that time. Infinite if that came later."""
        began = self._conversation.steps[-1].at
        answers = (post.revisions[-1].at for post in self._conversation.posts)
        # The sandbox tells of a trace before a driver sees the message ahead of it.
        gaps = [at - began, *(abs(at - answer) for answer in answers if answer > began)]
        return min(gaps) if began < at else inf

    @property
    def is_answered(self) -> bool:
        """Its latest move is."""
        step = self._conversation.steps[-1]
        posts = (post for post in self._conversation.posts if not post.message.loading)
        return bool(step.offer) or any(post.revisions[-1].at > step.at for post in posts)

    @property
    def is_sending(self) -> bool:
        """An interaction also lasts until the bot acknowledges it, which may be never."""
        return self.acting and not (
            self.taken == len(self._conversation.steps)
            and self.so_far.last.step.action.has(Trait.INTERACTION)
        )

    async def move(self) -> None:
        self.taken += 1
        self.acting = self.unacknowledged = True
        try:
            await self._actor.act(self.taken - 1)
            self.unacknowledged = self._conversation.steps[-1].unanswered_at < self._recording.now()
        except Blocked:
            self.taken, self.stuck, self.unacknowledged = self.taken - 1, True, False
        finally:
            self.acting = False

    def end_move(self) -> None:
        if self._conversation.steps and (step := self._conversation.steps[-1]).ended_at is None:
            if step.acted is None:
                self._recording.add(Acted(self._key, step.began.step))
            self._recording.add(StepEnded(self._key, step.began.step))

    def judging(self) -> Judging:
        variables = self._actor.variables
        specs = [resolve(self._check, index, variables, Overrides()) for index in range(self.taken)]
        return Judging(self._recording.ledger, self._conversation, self._check, specs)

    def played(self) -> list[Played]:
        judging, later = self.judging(), self._recording.now() + _LONG_AFTER
        turns = (judging.turn(index, later) for index in range(self.taken))
        return [Played(table, snapshot(turn)) for table, turn in zip(self.path.tables, turns, strict=True)]

    def look(self) -> tuple[Screen, list[tuple[int, Fault]]]:
        """What the latest move left on the screen, and what was wrong in the chat at any step."""
        judging, later = self.judging(), self._recording.now() + _LONG_AFTER
        screen = Screen.of(judging.turn(self.taken - 1, later))
        return screen, list(faults.in_the_chat(judging, self.so_far, later))
