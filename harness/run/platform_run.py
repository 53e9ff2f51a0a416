"""One platform's part of a run, from its probes to its results."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import anyio

from harness.core.reasons import Reason, Status
from harness.core.results import CellId, CellResult, TryResult
from harness.core.run_events import RunEnded
from harness.core.values import Platform
from harness.drivers.base import Connection
from harness.drivers.call_log import CallLog
from harness.errors import Blocked
from harness.matrix.select import PlannedCell
from harness.run.platform_session import new_recording, open_platform
from harness.run.request import Context, Listener, Probe, RunRequest
from harness.run.sandbox_events import sandbox_notes
from harness.run.schedule import Halt, Schedule
from harness.run.transcripts import Plan, StoredMatrix
from harness.run.verdicts import final_results, unplayed

_LAST_READ_AFTER_INTERRUPT = 3.0
_TIDY_AFTER_INTERRUPT = 10.0


@dataclass(slots=True)
class RunState:
    """What keeps the platforms of a run in step."""

    run: str
    barrier: asyncio.Barrier
    halt: Halt = field(default_factory=Halt)
    one_at_a_time: anyio.Lock = field(default_factory=anyio.Lock)
    under_way: bool = False
    interrupted: bool = False


class PlatformRun:
    def __init__(
        self,
        request: RunRequest,
        platform: Platform,
        context: Context,
        cells: Sequence[PlannedCell],
        probes: Sequence[Probe],
        state: RunState,
        listener: Listener,
    ) -> None:
        self._request, self._context, self._state, self._listener = request, context, state, listener
        self._cells, self._probes = cells, probes
        self._unplayed: dict[CellId, list[TryResult]] = {}
        self.recording = new_recording(request, platform, context, state.run)
        self.settings, self.calls = context.settings, CallLog()
        self.connection: Connection | None = None
        self.scope = anyio.CancelScope()
        self.results: tuple[CellResult, ...] = ()
        self.notes: list[str] = []

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            schedule = await self._connect(stack)
            # Nothing is sent until every platform has accepted its credentials and its target.
            await self._state.barrier.wait()
            self._state.under_way = True
            with self.scope:
                await self._play(schedule)
            if schedule and self.scope.cancelled_caught:
                schedule.abandon()
                with anyio.move_on_after(_LAST_READ_AFTER_INTERRUPT) as reading:
                    await schedule.finish(follow=False)
                if reading.cancelled_caught:
                    schedule.stop_all(Blocked(Reason.INTERRUPTED, ""))
            self._conclude()
            self.notes = sandbox_notes(self.recording.ledger)
            if schedule:
                failed = (t for cell in self.results for t in cell.tries if t.status is Status.FAILED)
                keep = (
                    schedule.pool.created
                    if self._request.keep_threads
                    else [n for t in failed for n in t.lanes]
                )
                with anyio.move_on_after(_TIDY_AFTER_INTERRUPT if self._state.interrupted else None):
                    await schedule.pool.remove_created(keep)

    async def _connect(self, stack: AsyncExitStack) -> Schedule | None:
        if not self._cells or self.settings is None:
            return None
        opening = open_platform(self._request, self._context, self.recording, self._listener, self.calls)
        try:
            session = await stack.enter_async_context(opening)
        except Blocked as blocked:
            self._unplayed |= {cell.id: [unplayed(blocked)] for cell in self._cells}
            return None
        self.connection = session.channel.connection
        return Schedule(session, self._state.halt, self._unplayed)

    async def _play(self, schedule: Schedule | None) -> None:
        held_back = await self._probe()
        if schedule:
            for cell in (cell for cell in self._cells if cell.id.check in held_back):
                why = Blocked(
                    Reason.NOT_RUN, "A check that must come first did not pass.", "Fix that check first."
                )
                self._unplayed[cell.id] = [unplayed(why)]
            cells = [cell for cell in self._cells if cell.id.check not in held_back]
            schedule.plan(await schedule.set_up(cells))
            await schedule.run_together()
        await self._state.barrier.wait()
        if schedule:
            # One process may serve both platforms, unless the sandbox started a copy for each.
            apart = self._context.sandbox and self._context.sandbox.copy_for_each()
            async with anyio.Lock() if apart else self._state.one_at_a_time:
                await schedule.run_alone()
                await schedule.run_solos()
        await self._state.barrier.wait()
        if schedule:
            await schedule.finish(follow=True)

    async def _probe(self) -> set[str]:
        """Returns the checks that a probe holds back."""
        held_back: set[str] = set()
        self._listener.planned(len(self._probes))
        for probe in self._probes:
            self._listener.began(probe.id)
            try:
                if self._state.halt.reason:
                    raise Blocked(self._state.halt.reason, "")
                result = await probe.run(self._context)
            except Blocked as blocked:
                result = unplayed(blocked)
            self._unplayed[probe.id] = [result]
            self._listener.ended(probe.id, result)
            if result.status is not Status.PASSED:
                held_back.update(probe.precedes)
            if result.status is Status.FAILED and self._request.fail_fast:
                self._state.halt.reason = Reason.NOT_RUN
        return held_back

    @property
    def plan(self) -> Plan:
        request = self._request
        return Plan(
            tuple(StoredMatrix(m.origin, m.checks[0].document.name, m.text) for m in request.matrices),
            dict(request.variables),
            (*(probe.id for probe in self._probes), *(cell.id for cell in self._cells)),
            tuple(CellResult(id, t[0].status, t[0].reason, tuple(t)) for id, t in self._unplayed.items()),
            {name: dict(options.reasons) for name, options in request.options.items() if options.reasons},
            request.sprt,
        )

    def _conclude(self) -> None:
        self.recording.add(RunEnded())
        played = {conversation.began.cell for conversation in self.recording.ledger.conversations.values()}
        for id in set(self.plan.cells) - played - self._unplayed.keys():
            self._unplayed[id] = [unplayed(Blocked(Reason.INTERRUPTED, ""))]
        checks = {(cell.id.matrix, cell.id.check): cell.check for cell in self._cells}
        self.results = final_results(self.recording.ledger, self.plan, checks)
