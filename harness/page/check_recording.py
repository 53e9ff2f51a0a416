"""One conversation on the page, watched by the guards and written down as a check."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import anyio

from harness.authoring.draft import OPEN_END, check_of_steps
from harness.authoring.proposals import candidates
from harness.authoring.toml_writing import (
    Expectation,
    check_toml,
    expect_table,
    step_of,
    tidied,
    without_place,
)
from harness.core.actions import PASSIVE, Action
from harness.core.reasons import Reason
from harness.core.results import CellId
from harness.core.run_events import ConversationBegan
from harness.core.user_actions import Offer
from harness.core.values import Lane, Message, Place
from harness.errors import HarnessError, InputError
from harness.judge.expectations import unmet
from harness.judge.guards import broken_guard
from harness.judge.reading import SlowPattern
from harness.judge.records import StepRecord
from harness.judge.step import answer, unasked_fault
from harness.judge.turn import Judging, Turn
from harness.judge.verdict import Finding, Pending
from harness.matrix.checks import Check
from harness.matrix.model import Step
from harness.matrix.resolve import Overrides, Resolved, Unresolved, resolve
from harness.matrix.select import PlannedCell
from harness.matrix.validate import validate
from harness.page.acting import Act, PageActor, aims_at, written
from harness.run.action_targets import ChatSoFar
from harness.run.actor import new_nonce
from harness.run.downloads import download
from harness.run.needs import need_of
from harness.run.platform_session import PlatformSession

NAME = "chat"
MOST_STEPS = 100
"""Later ones are taken and guarded, and not recorded."""

_GATHER = 0.12
"""The message is drawn first, and one look covers a burst of events."""
_SILENCE = 2.0
_MOST_UNSETTLED = 4
_ANY_REPLY = ("reply", "true")
_ELSEWHERE = "A run would act on another message here, or find none: a step takes the latest that fits."


@dataclass(eq=False, slots=True)
class RecordedStep:
    written: dict[str, Any]
    step: Step
    spec: Resolved
    expect: list[Expectation] = field(default_factory=list)
    holds: list[bool] = field(default_factory=list)
    """For each of `expect`, whether the answer on the page meets it."""
    model: list[dict[str, Any]] = field(default_factory=list)
    edited: bool = False
    refused: bool = False
    dropped: bool = False
    """It was refused, or the user took it out."""
    overlaps: bool = False
    answered_in: float = 0.0
    thinking: float = 0.0
    """For how long the user, as the model, kept the bot waiting."""
    asking: int = 0
    """How many of its calls are waiting for the user."""
    remark: str = ""
    doubt: str = ""
    """What is amiss with the answer so far."""

    @property
    def table(self) -> dict[str, Any]:
        extra = {"overlap": self.overlaps, "model": self.model, "expect": expect_table(self.expect)}
        return self.written | {key: value for key, value in extra.items() if value}


class CheckRecording:
    def __init__(
        self, session: PlatformSession, lanes: tuple[Lane, ...], changed: Callable[["CheckRecording"], None]
    ) -> None:
        self._session, self._recording, self._changed = session, session.recording, changed
        self.lane, self.key = lanes[0], str(len(session.recording.ledger.conversations) + 1)
        self._cell = CellId(session.platform, self.lane.place, NAME, NAME, "")
        self._recording.add(ConversationBegan(self.key, self._cell, 0, lanes, {"nonce": new_nonce()}))
        self.conversation = self._recording.ledger.conversations[self.key]
        self.steps: list[RecordedStep] = []
        self.files: dict[str, bytes] = {}
        self.faults: dict[tuple[int, Reason], Finding] = {}
        self.name, self.everywhere = "", False
        self.scope = anyio.CancelScope()
        self._look_at, self._reviewed = inf, 0
        self._acted = anyio.Event()

    @property
    def recorded(self) -> dict[int, RecordedStep]:
        return {index: taken for index, taken in enumerate(self.steps[:MOST_STEPS]) if not taken.dropped}

    @property
    def latest(self) -> StepRecord | None:
        """Of the steps that were not refused."""
        steps = reversed(self.conversation.steps)
        return next((step for step in steps if not self.steps[step.began.step].refused), None)

    @property
    def offer(self) -> Offer:
        """What the latest action left on the user's screen."""
        return (self.latest and self.latest.offer) or Offer()

    @property
    def check_name(self) -> str:
        first = next((taken.spec.argument for taken in self.recorded.values()), "")
        return self.name or "_".join(re.findall(r"[a-z0-9]+", first.lower())[:4])[:40] or "recorded"

    @property
    def head(self) -> dict[str, Any]:
        recorded = self.recorded.values()
        head: dict[str, Any] = {"name": self.check_name, "where": self.lane.place.value}
        head |= {} if self.everywhere else {"platforms": self._session.platform.value}
        head |= {"level": 2} if len(recorded) > 1 else {}
        # After a silence the bot must show that it is alive, and not every bot answers `ping`.
        if any(key == "silence" for taken in recorded for key, _ in taken.expect):
            answered = (t.written for t in recorded if t.answered_in and t.written.keys() == {"send"})
            head |= next(({"control": written["send"]} for written in answered), {})
        return head

    @property
    def tables(self) -> list[dict[str, Any]]:
        tables = [taken.table for taken in self.recorded.values()]
        for last in tables[-1:]:
            last.pop("overlap", None)
        return tables

    @property
    def toml(self) -> str:
        return check_toml(self.head, self.tables)

    def _check(self, steps: list[Step]) -> Check:
        return check_of_steps(steps, self._session.request.variables, self.files, matrix=NAME)

    def _resolve(self, step: Step) -> Resolved:
        variables = {**self._session.request.variables, **self.conversation.began.variables}
        try:
            return resolve(self._check([step]), 0, variables, Overrides(None, self._session.request.settle))
        except Unresolved as error:
            raise InputError(f"{error}.") from None

    async def act(self, act: Act, lane: Lane, subject: Message | None) -> None:
        # A press may wait long for its answer, so only the start of each step is kept in order.
        while len(self.steps) > len(self.conversation.steps):
            await anyio.sleep(0.002)
        chat, index = ChatSoFar(self._recording.ledger, self.conversation), len(self.steps)
        keys = written(act, lane, subject, chat)
        home = self._recording.ledger.home
        if lane == self.lane and any(
            p.message.lane != lane == home(p.message.lane) for p in self.conversation.posts
        ):
            keys["lane"] = 1  # Or a run would follow the bot into the thread that it started.
        step = step_of(keys)
        need_of(self._session, PlannedCell(self._cell, self._check([step]), named=True))
        self._keep_files(act, step)
        taken = RecordedStep(keys, step, self._resolve(step))
        taken.remark = _ELSEWHERE if subject and not aims_at(subject, taken.spec, chat) else ""
        shown = self.offer
        self.steps.append(taken)
        check = self._check([each.step for each in self.steps])
        try:
            await PageActor(self._session, self.conversation, check, lane, subject, shown).act(index)
        except BaseException:
            taken.refused = taken.dropped = True
            del self.steps[len(self.conversation.steps) : index + 1]
            raise
        finally:
            self._acted.set()

    def _keep_files(self, act: Act, step: Step) -> None:
        for sent in (sent for sent, file in zip(act.files, step.attach, strict=True) if file.path):
            if self.files.setdefault(sent.name, sent.content) != sent.content:
                raise InputError(f"Another file was sent here as {sent.name}.", "Rename this one.")

    def expect(self, index: int, expectations: list[Expectation] | None) -> None:
        """None goes back to what is proposed."""
        taken = self.step(index)
        expect = step_of(taken.written | {"expect": expect_table(expectations or [])}).expect
        with without_place():
            validate(self._check([Step(send="…", expect=expect), OPEN_END]), allow_unset=True)
        taken.expect, taken.edited = tidied(expectations or []), expectations is not None
        self._consider(index, self._recording.now())
        self._changed(self)

    def step(self, index: int) -> RecordedStep:
        if index not in range(min(len(self.conversation.steps), MOST_STEPS)):
            raise InputError("That step is not in this recording.")
        return self.steps[index]

    def step_showing(self, message: Message) -> int:
        """The step whose answer the message is a part of, as it now stands."""
        now = self._recording.now()
        for index in reversed(range(min(len(self.conversation.steps), MOST_STEPS))):
            if any(item.message.id == message.id for item in self._turn(index, now).items):
                return index
        raise InputError("That message answers no step of this recording.", "Pick text from a later answer.")

    async def watch(self) -> None:
        async def woken_by_events(scope: anyio.CancelScope) -> None:
            await self._recording.wait(self.conversation, self._look_at)
            scope.cancel()

        with self.scope:
            while True:
                async with anyio.create_task_group() as waiting:
                    waiting.start_soon(woken_by_events, waiting.cancel_scope)
                    await self._acted.wait()
                    waiting.cancel_scope.cancel()
                await anyio.sleep(_GATHER)
                await self._fetch_files()
                self.review()

    async def _fetch_files(self) -> None:
        known = self._recording.ledger.downloads
        while due := [
            (post.message, file)
            for post in self.conversation.posts
            for file in post.message.attachments
            if file.id not in known
        ]:
            self._recording.add(await download(self._session.channel, *due[0], []))

    def review(self) -> None:
        now, count = self._recording.now(), len(self.conversation.steps)
        self._acted, self._look_at = anyio.Event() if self._acted.is_set() else self._acted, inf
        with suppress(SlowPattern):  # One of the project's `notices`, which a run reports.
            if count and (broken := broken_guard(self._judging())):
                self.faults.setdefault((broken[0], broken[1].reason), broken[1])
            # A quick user may have taken several steps since the last look.
            for index in range(max(self._reviewed - 2, 0), count):
                if isinstance(fault := unasked_fault(self._judging(), index, now), Pending):
                    self._look_at = min(self._look_at, fault.until)
                elif fault:
                    self.faults.setdefault((index, fault.reason), fault)
                if index < MOST_STEPS:
                    self._consider(index, now)
            self._reviewed = count if self._look_at == inf else max(self._reviewed, count - _MOST_UNSETTLED)
        self._changed(self)

    def _judging(self, index: int = -1, step: Step | None = None) -> Judging:
        """With `step` in place of the one that was taken."""
        steps = [
            replace(t, step=step, spec=self._resolve(step)) if step and at == index else t
            for at, t in enumerate(self.steps)
        ]
        check = self._check([taken.step for taken in steps])
        return Judging(self._recording.ledger, self.conversation, check, [taken.spec for taken in steps])

    def _turn(self, index: int, now: float) -> Turn:
        return self._judging().turn(index, now)

    def _holds(self, index: int, expectation: Expectation, now: float) -> bool:
        try:
            step = step_of(self.steps[index].written | {"expect": expect_table([expectation])})
            turn = answer(self._judging(index, step), index, now)
            if step.needs_model:
                return True  # The model was played by hand, so only a run can tell.
            if expectation[0] == "never":
                return not turn.reading.contains(turn.spec.expect.never[0])
            return not turn.messages if expectation[0] == "silence" else unmet(turn) is None
        except (HarnessError, SlowPattern):
            return False

    def _consider(self, index: int, now: float) -> None:
        taken, turn = self.steps[index], self._turn(index, now)
        silent = not (turn.items or turn.messages or turn.reactions)
        hurried = silent and min(now, turn.upto) - turn.step.at < _SILENCE
        taken.answered_in = 0.0 if silent else max(turn.last_change - turn.step.at - taken.thinking, 0.001)
        taken.overlaps = hurried and turn.upto < now and taken.step.action not in PASSIVE
        if hurried and turn.upto == now:
            self._look_at = min(self._look_at, turn.step.at + _SILENCE)
        quiet = silent and not (hurried or turn.typing or taken.model or taken.asking)
        # No guard fires on text that a check expects, so expecting a faulty answer would make it pass.
        faulty = any(at == index for at, _ in self.faults)
        if not taken.edited:
            found = [] if faulty else tidied(candidates(turn))
            if found and taken.model and taken.model[-1].keys() == {"says"}:
                found.append(("as_said", "true"))
            taken.expect = [each for each in found if self._holds(index, each, now)]
            if not taken.expect and self._holds(index, _ANY_REPLY, now):
                taken.expect = [_ANY_REPLY]
            if quiet and not taken.step.mention:
                taken.expect = [("silence", f"{_SILENCE:g}s")]
        taken.holds = [not taken.edited or self._holds(index, each, now) for each in taken.expect]
        if faulty:
            taken.doubt = "A guard flagged this answer, and will fail the check until the bot is fixed."
        elif taken.expect == [_ANY_REPLY]:
            taken.doubt = "Any answer would pass this step."
        else:
            taken.doubt = self._why_silent(taken.step) if quiet else ""

    def _why_silent(self, step: Step) -> str:
        if step.action not in (Action.SEND, Action.SLASH) or not step.mention:
            return ""
        ignores_bots = self._recording.ledger.rules.ignores_bots and self.lane.place is not Place.DM
        if ignores_bots and step.action is Action.SEND and not step.by:
            return "No answer so far. The sender is a bot, and many bots ignore bots: try as Person."
        return "No answer so far."
