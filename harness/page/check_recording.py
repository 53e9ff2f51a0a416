"""One conversation on the page, watched by the guards and written down as a check."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

import anyio

from harness.authoring.draft import OPEN_END
from harness.authoring.proposals import beside_the_snapshot, unchecked
from harness.authoring.toml_writing import (
    Expectation,
    check_toml,
    expect_table,
    literal,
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
from harness.errors import InputError
from harness.judge.guards import broken_guard
from harness.judge.reading import SlowPattern
from harness.judge.records import StepRecord
from harness.judge.snapshots import snapshot
from harness.judge.step import unasked_fault
from harness.judge.verdict import Finding, Pending
from harness.matrix.model import Step
from harness.matrix.select import PlannedCell
from harness.matrix.snapshots import without_holes
from harness.matrix.validate import validate
from harness.page.acting import Act, PageActor, aims_at, written
from harness.page.recorded_step import ANY_REPLY, SNAPSHOT, Edits, RecordedStep, generalize
from harness.page.step_judge import MOST_STEPS, NAME, StepJudge
from harness.run.action_targets import ChatSoFar
from harness.run.actor import new_nonce
from harness.run.downloads import download
from harness.run.masking import holds_configured_secret
from harness.run.needs import need_of
from harness.run.platform_session import PlatformSession

_GATHER = 0.12
"""The message is drawn first, and one look covers a burst of events."""
_SILENCE = 2.0
_MOST_UNSETTLED = 4
_LEAST_TIMEOUT, _QUICK = 15, 3.0
_ELSEWHERE = (
    "This step will fail in a run, which acts on the latest message that fits, and not on this one. "
    "Remove the step, or record it again before the bot sends a newer message."
)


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
        self._judge = StepJudge(session, self.conversation, self.steps, self.files)
        self.faults: dict[tuple[int, Reason], Finding] = {}
        self.name, self.everywhere = "", False
        self._undoable: list[tuple[RecordedStep, Edits]] = []
        self.times_written = 0
        self.scope = anyio.CancelScope()
        self._look_at, self._reviewed = inf, 0
        self._acted = anyio.Event()

    @property
    def recorded(self) -> dict[int, RecordedStep]:
        return self._judge.recorded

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
        # A wrong answer is declared only at the timeout, so the default minute would be felt.
        slowest = max((taken.answered_in for taken in recorded), default=0.0)
        head["timeout"] = f"{_LEAST_TIMEOUT * (1 + int(slowest / _QUICK))}s"
        return head

    @property
    def closing_steps(self) -> list[dict[str, Any]]:
        """After a silence the bot must show that it is alive, and not every bot answers `ping`."""
        steps = list(self.recorded.values())
        for taken in reversed(steps):
            if taken.shown:
                return []
            if taken.step.action is Action.OUTAGE or any(key == "silence" for key, _ in taken.expect):
                answered = (
                    each.table for each in steps if each.shown and each.written.keys() - {"by"} == {"send"}
                )
                again = [{key: table[key] for key in ("send", "by") if key in table} for table in answered]
                return [table | {"expect": {"reply": True}} for table in again[:1]]
        return []

    @property
    def tables(self) -> list[dict[str, Any]]:
        tables = [taken.table for taken in self.recorded.values()]
        for last in tables[-1:]:
            last.pop("overlap", None)
        return tables

    @property
    def toml(self) -> str:
        return self.toml_named(self.check_name)

    def toml_named(self, name: str) -> str:
        return check_toml(self.head | {"name": name}, [*self.tables, *self.closing_steps])

    async def act(self, act: Act, lane: Lane, subject: Message | None) -> None:
        # A press may wait long for its answer, so only the start of each step is kept in order.
        while len(self.steps) > len(self.conversation.steps):
            await anyio.sleep(0.002)
        chat, index = ChatSoFar(self._recording.ledger, self.conversation), len(self.steps)
        keys = written(act, lane, subject, chat, self.offer)
        home = self._recording.ledger.home
        if lane == self.lane and any(
            p.message.lane != lane == home(p.message.lane) for p in self.conversation.posts
        ):
            keys["lane"] = 1  # Or a run would follow the bot into the thread that it started.
        step = step_of(keys)
        need_of(self._session, PlannedCell(self._cell, self._judge.check([step]), named=True))
        self._keep_files(act, step)
        taken = RecordedStep(keys, step, self._judge.resolve(step))
        taken.remark = _ELSEWHERE if subject and not aims_at(subject, taken.spec, chat) else ""
        shown = self.offer
        self.steps.append(taken)
        check = self._judge.check([each.step for each in self.steps])
        try:
            await PageActor(self._session, self.conversation, check, lane, subject, shown).act(index)
        except BaseException:
            taken.refused = True
            del self.steps[len(self.conversation.steps) : index + 1]
            raise
        finally:
            self._acted.set()

    def _keep_files(self, act: Act, step: Step) -> None:
        for sent, file in zip(act.files, step.attach, strict=True):
            if file.path:
                self.files[file.path] = sent.content

    def expect(self, index: int, expectations: list[Expectation] | None) -> None:
        """None goes back to what is proposed."""
        taken, wanted = self.step(index), tidied(expectations or [])
        if any(holds_configured_secret(typed) for _, typed in wanted):
            raise InputError(
                "That is a secret, and a check must not hold one.", "Any answer that shows it fails already."
            )
        step = step_of(taken.written | {"expect": expect_table(wanted)})
        with without_place():
            validate(self._judge.check([Step(send="…", expect=step.expect), OPEN_END]), allow_unset=True)
        self._judge.resolve(step, self._judge.captured_before(index))
        self._edit(taken, Edits() if expectations is None else taken.edited_to(wanted))

    def expect_text(self, message: Message, key: str, text: str) -> None:
        """Add text that the user has selected in a message to what its step expects."""
        index, now = self._step_showing(message), self._recording.now()
        taken, picked = self.steps[index], (key, literal(text))
        if key != "contains" or self._judge.holds(index, [picked], now):
            return self.expect(index, [*taken.expect, picked])
        # The judge takes the words of a prompt for a quotation of it, except in a snapshot.
        if taken.snapshot:
            raise InputError(
                f"`{SNAPSHOT}` checks that text already.", "Remove it first to expect only this text."
            )
        loose = [f"{{*}}{without_holes(picked[1])}{{*}}" if text in shown else "{*}" for shown in taken.shown]
        return self.expect(index, [*taken.expect, *((SNAPSHOT, each) for each in loose)])

    def drop(self, index: int) -> None:
        taken = self.step(index)
        self._edit(taken, replace(taken.edits, dropped=True))

    @property
    def can_undo(self) -> bool:
        return bool(self._undoable)

    def undo(self) -> None:
        if not self._undoable:
            raise InputError("There is nothing to undo.")
        taken, edits = self._undoable.pop()
        self._apply(taken, edits)

    def _edit(self, taken: RecordedStep, edits: Edits) -> None:
        self._undoable.append((taken, taken.edits))
        self._apply(taken, edits)

    def _apply(self, taken: RecordedStep, edits: Edits) -> None:
        taken.edits, taken.holds, taken.captured = edits, {}, {}
        self._write()
        self._changed(self)

    def step(self, index: int) -> RecordedStep:
        if index not in range(min(len(self.conversation.steps), MOST_STEPS)):
            raise InputError("That step is not in this recording.")
        return self.steps[index]

    def _step_showing(self, message: Message) -> int:
        """The step whose answer the message is a part of, as it now stands."""
        now = self._recording.now()
        for index in reversed(range(min(len(self.conversation.steps), MOST_STEPS))):
            if any(item.message.id == message.id for item in self._judge.turn(index, now).items):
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
        considered = False
        with suppress(SlowPattern):  # One of the project's `notices`, which a run reports.
            if count and (broken := broken_guard(self._judge.judging())):
                self.faults.setdefault((broken[0], broken[1].reason), broken[1])
            # A quick user may have taken several steps since the last look.
            for index in range(max(self._reviewed - 2, 0), count):
                if isinstance(fault := unasked_fault(self._judge.judging(), index, now), Pending):
                    self._look_at = min(self._look_at, fault.until)
                elif fault:
                    self.faults.setdefault((index, fault.reason), fault)
                if index < MOST_STEPS:
                    self._consider(index, now)
                    considered = True
            self._reviewed = count if self._look_at == inf else max(self._reviewed, count - _MOST_UNSETTLED)
        if considered:
            self._write()
        self._changed(self)

    def _write(self) -> None:
        """Turn the answers into expectations, and ask the judge about those that the user has changed."""
        steps = list(self.recorded.values())
        self.times_written += 1
        generalize(steps)
        if any(taken.edited for taken in steps) and self._judge.judge_edits():
            generalize(steps)
            self._judge.judge_edits()

    def _consider(self, index: int, now: float) -> None:
        taken, turn = self.steps[index], self._judge.turn(index, now)
        silent = not (turn.items or turn.messages or turn.reactions)
        hurried = silent and min(now, turn.upto) - turn.step.at < _SILENCE
        if hurried and turn.upto == now:
            self._look_at = min(self._look_at, turn.step.at + _SILENCE)
        # No guard fires on text that a check expects, so expecting a faulty answer would make it pass.
        faulty = any(at == index for at, _ in self.faults)
        taken.shown, taken.unchecked = ([], []) if faulty else (snapshot(turn), unchecked(turn))
        found = [] if faulty else beside_the_snapshot(turn)
        if taken.shown and taken.model and taken.model[-1].keys() == {"says"}:
            found.append(("as_said", "true"))
        taken.proposed = [
            each for each in tidied(found) if self._judge.holds(index, [each], now) is not False
        ]
        quiet = silent and not (hurried or turn.typing or taken.model or taken.asking or taken.proposed)
        if quiet and not taken.step.mention:
            taken.proposed = [("silence", f"{_SILENCE:g}s")]
        elif not (taken.shown or taken.proposed) and self._judge.holds(index, [ANY_REPLY], now):
            taken.proposed = [ANY_REPLY]
        taken.answered_in = 0.0 if silent else max(turn.last_change - turn.step.at - taken.thinking, 0.001)
        taken.overlaps = (
            hurried and turn.upto < now and taken.step.action not in PASSIVE and not taken.proposed
        )
        if faulty:
            taken.doubt = "A guard flagged this answer, and will fail the check until the bot is fixed."
        else:
            taken.doubt = self._why_silent(taken.step) if quiet else ""

    def _why_silent(self, step: Step) -> str:
        if step.action not in (Action.SEND, Action.SLASH) or not step.mention:
            return ""
        ignores_bots = self._recording.ledger.rules.ignores_bots and self.lane.place is not Place.DM
        if ignores_bots and step.action is Action.SEND and not step.by:
            return "No answer so far. The sender is a bot, and many bots ignore bots: try as Person."
        return "No answer so far."
