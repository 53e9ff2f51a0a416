"""One conversation, played: do what the judge says is due, until it has a verdict."""

import time
from contextlib import suppress
from math import inf

import anyio

from harness.core.actions import Action
from harness.core.reasons import Reason
from harness.core.results import CellId
from harness.core.run_events import ConversationBegan, StepEnded, Stopped
from harness.core.values import Lane
from harness.errors import Blocked
from harness.judge.conversation import Passed, judge, judge_latest
from harness.judge.turn import Judging
from harness.judge.verdict import Finding, Held, Next, Pending, Settled
from harness.matrix.checks import Check
from harness.matrix.model import ExpectedFile
from harness.run import operator
from harness.run.actor import Actor, new_nonce
from harness.run.downloads import download
from harness.run.inspection import inspect
from harness.run.people import choose_member
from harness.run.platform_session import PlatformSession

_NO_ANSWER_YET = (Reason.NO_REPLY, Reason.UNSETTLED, Reason.WRONG_CONTEXT)
_STOOD = 0.7
_SHOWN = 200


class Player:
    def __init__(
        self,
        session: PlatformSession,
        cell: CellId,
        check: Check,
        attempt: int,
        lanes: tuple[Lane, ...],
        newest: tuple[int, ...],
        *,
        solo: bool = False,
    ) -> None:
        self._session, self._cell, self._recording = session, cell, session.recording
        self._key, self._over = str(len(session.recording.ledger.conversations) + 1), False
        self._recording.add(
            ConversationBegan(self._key, cell, attempt, lanes, {"nonce": new_nonce()}, newest, solo)
        )
        self.conversation = self._recording.ledger.conversations[self._key]
        self._passed: list[Passed] = []
        self._told: tuple[int, Finding | None, float] = (-1, None, inf)
        self._actor = Actor(session, self.conversation, check)

    async def play(self) -> None:
        try:
            await self._choose_member()
            if before_each := self._session.request.before_each:
                for lane in self.conversation.began.lanes:
                    await before_each(self._actor.call(lane))
            await self.follow()
        except Blocked as blocked:
            self.stop(blocked)
        except anyio.get_cancelled_exc_class():
            self.stop(Blocked(Reason.INTERRUPTED, ""))
            raise
        finally:
            self._over = True
            self._session.listener.answered(self._cell)
            with anyio.CancelScope(shield=True):
                await self._clean_up()

    async def _choose_member(self) -> None:
        if self._actor.check.involves_other and self.conversation.member is None:
            await choose_member(self._session, self.conversation, self._actor.check)
            # What was kept of the earlier steps lacks the member's variables.
            self._passed.clear()
            self._actor.variables = {**self.conversation.began.variables, **self._actor.variables}

    def stop(self, blocked: Blocked) -> None:
        if not self.conversation.stopped:
            own_fix = blocked.fix if blocked.fix != blocked.reason.fix else None
            self._recording.add(Stopped(self._key, blocked.reason, blocked.cause, own_fix))

    async def extend(self, check: Check, *, until: int | None = None) -> None:
        """Go on with a check that has gained steps, and pause before the step `until`."""
        self._actor.check = check
        try:
            await self._choose_member()
            await self.follow(until)
        except Blocked as blocked:
            self.stop(blocked)
        except anyio.get_cancelled_exc_class():
            self.stop(Blocked(Reason.INTERRUPTED, ""))
            raise

    async def follow(self, until: int | None = None) -> None:
        """Also called at the end of the run, when late events may have reopened the verdict."""
        while True:
            if self._actor.look_at_record:
                self._actor.look_at_record()
            started = time.perf_counter()
            judging = Judging(self._recording.ledger, self.conversation, self._actor.check)
            verdict = judge_latest(judging, self._recording.now(), self._passed)
            cost, state = time.perf_counter() - started, verdict.state
            if isinstance(state, Next):
                if self._over or verdict.step == until:
                    return
                self._actor.variables = state.variables
                await self._actor.act(verdict.step)
            elif isinstance(state, Pending):
                await self._wait(verdict.step, state)
                await anyio.sleep(self._recording.rest_after(cost))
            else:
                self._end_step()
                if isinstance(state, Held):
                    self._actor.variables = state.captures
                if not isinstance(state, Settled):
                    return

    def _end_step(self) -> None:
        self._actor.look_at_record = None
        if (
            self.conversation.steps
            and self.conversation.steps[-1].ended_at is None
            and not self.conversation.stopped
        ):
            self._recording.add(StepEnded(self._key, len(self.conversation.steps) - 1))
            self._session.listener.answered(self._cell)

    async def _wait(self, index: int, pending: Pending) -> None:
        for lane in pending.history:
            await self._session.read_history(lane, self.conversation.floors[lane.chat])
        for message, file in pending.downloads:
            self._recording.add(
                await download(self._session.channel, message, file, self._searched_for(index))
            )
        if pending.inspect:
            call = self._actor.call(self.conversation.steps[index].lane)
            await inspect(self._session, self.conversation, self._actor.check.steps[index].expect, call)
        elif not pending.history and not pending.downloads:
            soon = (
                self._recording.now() + operator.LOOK_EVERY if self._actor.look_at_record else pending.until
            )
            await self._recording.wait(
                self.conversation, min(pending.until, soon, self._tell(index, pending))
            )

    def _tell(self, index: int, pending: Pending) -> float:
        """Shows, once, an answer that has stood for a moment and will not do. Returns when to look again."""
        (step, told, due), lacking, now = self._told, pending.lacking, self._recording.now()
        if lacking is None or lacking.reason in _NO_ANSWER_YET or (step == index and due == inf):
            return inf
        if (step, told) != (index, lacking):
            self._told = (index, lacking, due := now + _STOOD)
        elif now >= due:
            self._told = (index, lacking, due := inf)
            wanted, got = (" ".join(text.split())[:_SHOWN] for text in (lacking.expected, lacking.actual))
            cause = f" {lacking.cause}" if lacking.reason is Reason.SCRIPT_UNUSED else ""
            self._session.listener.note(f"{self._cell.name} is waiting for {wanted}. So far: {got}{cause}")
        return due

    def _searched_for(self, index: int) -> list[str]:
        judging = Judging(self._recording.ledger, self.conversation, self._actor.check)
        judge(judging, self._recording.now())
        files: list[ExpectedFile] = []
        for spec in judging.specs[: index + 1]:
            files += spec.expect.attachment
            files += [file for wanted in spec.expect.elsewhere for file in wanted.attachment]
        return [text for wanted in files for text in wanted.contains]

    async def restore_sandbox(self) -> None:
        """Ends the check's `http` script and its block, so that no other check meets them."""
        sandbox, check = self._session.context.sandbox, self._actor.check
        with suppress(Blocked):
            if sandbox and any(step.http for step in check.steps):
                await sandbox.script_http(self._session.platform, None)
            if sandbox and check.takes(Action.BLOCK):
                await sandbox.unblock(self._session.platform)

    async def _clean_up(self) -> None:
        await self.restore_sandbox()
        for name in self._actor.check.table.cleanup:
            try:
                await self._session.hooks[name](self._actor.call(self.conversation.began.lanes[0]))
            except Blocked as blocked:
                self._session.listener.note(f"{self._cell.name}: clean-up failed. {blocked.cause}")
                self.stop(blocked)
