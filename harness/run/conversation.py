"""One strand, played: do what the judge says is due, until it has a verdict."""

import time

import anyio

from harness.chat.acts import StepEnded, Stopped, StrandBegan
from harness.chat.reasons import Reason
from harness.chat.results import CellId
from harness.chat.values import Lane
from harness.errors import Blocked
from harness.judge.strand import judge
from harness.judge.turn import Scene
from harness.judge.verdict import Held, Next, Pending, Settled
from harness.matrix.checks import Check
from harness.run import operator
from harness.run.actions import Actor, new_nonce
from harness.run.downloads import download
from harness.run.stage import Stage


class Conversation:
    def __init__(
        self,
        stage: Stage,
        cell: CellId,
        check: Check,
        attempt: int,
        lanes: tuple[Lane, ...],
        newest: tuple[int, ...],
    ) -> None:
        self._stage, self._cell, self._tape = stage, cell, stage.tape
        self._key, self._over = str(len(stage.tape.ledger.strands) + 1), False
        self._tape.add(StrandBegan(self._key, cell, attempt, lanes, {"nonce": new_nonce()}, newest))
        self.strand = self._tape.ledger.strands[self._key]
        self._actor = Actor(stage, self.strand, check)

    async def play(self) -> None:
        try:
            if before_each := self._stage.request.before_each:
                for lane in self.strand.began.lanes:
                    await before_each(self._actor.call(lane))
            await self.follow()
        except Blocked as blocked:
            self.stop(blocked)
        except anyio.get_cancelled_exc_class():
            self.stop(Blocked(Reason.INTERRUPTED, ""))
            raise
        finally:
            self._over = True
            self._stage.listener.answered(self._cell)
            with anyio.CancelScope(shield=True):
                await self._clean_up()

    def stop(self, blocked: Blocked) -> None:
        if not self.strand.stopped:
            own_fix = blocked.fix != blocked.reason.fix
            self._tape.add(Stopped(self._key, blocked.reason, str(blocked) if own_fix else blocked.cause))

    async def extend(self, check: Check, *, until: int | None = None) -> None:
        """Go on with a check that has gained steps, and pause before the step `until`."""
        self._actor.check = check
        try:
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
            verdict = judge(Scene(self._tape.ledger, self.strand, self._actor.check), self._tape.now())
            cost, state = time.perf_counter() - started, verdict.state
            if isinstance(state, Next):
                if self._over or verdict.step == until:
                    return
                self._actor.variables = state.variables
                await self._actor.act(verdict.step)
            elif isinstance(state, Pending):
                await self._wait(verdict.step, state)
                await anyio.sleep(self._tape.rest_after(cost))
            else:
                self._end_step()
                if isinstance(state, Held):
                    self._actor.variables = state.captures
                if not isinstance(state, Settled):
                    return

    def _end_step(self) -> None:
        self._actor.look_at_record = None
        if self.strand.steps and self.strand.steps[-1].ended_at is None and not self.strand.stopped:
            self._tape.add(StepEnded(self._key, len(self.strand.steps) - 1))
            self._stage.listener.answered(self._cell)

    async def _wait(self, index: int, pending: Pending) -> None:
        for lane in pending.history:
            await self._stage.read_history(lane, self.strand.floors[lane.chat])
        for message, file in pending.downloads:
            self._tape.add(await download(self._stage.channel, message, file, self._searched_for(index)))
        if not pending.history and not pending.downloads:
            soon = self._tape.now() + operator.LOOK_EVERY if self._actor.look_at_record else pending.until
            await self._tape.wait(self.strand, min(pending.until, soon))

    def _searched_for(self, index: int) -> list[str]:
        scene = Scene(self._tape.ledger, self.strand, self._actor.check)
        judge(scene, self._tape.now())
        files = (wanted for spec in scene.specs[: index + 1] for wanted in spec.expect.attachment)
        return [text for wanted in files for text in wanted.contains]

    async def _clean_up(self) -> None:
        for name in self._actor.check.table.cleanup:
            try:
                await self._stage.hooks[name](self._actor.call(self.strand.began.lanes[0]))
            except Blocked as blocked:
                self._stage.listener.note(f"{self._cell.name}: clean-up failed. {blocked.cause}")
                self.stop(blocked)
