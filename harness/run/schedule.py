"""One platform's cells: placed in lanes, tried, and followed to the end of the run."""

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from harness.core.actions import Action
from harness.core.reasons import Reason, Status
from harness.core.results import CellId, TryResult
from harness.core.run_events import FoundElsewhere
from harness.core.values import Lane, Place, SenderKind
from harness.errors import Blocked
from harness.judge.records import TryKey
from harness.judge.repeats import cell_result, wants_more
from harness.judge.tries import judge_try
from harness.matrix.select import PlannedCell
from harness.run.actor import find_earlier_prompt
from harness.run.lanes import Hold, LanePool
from harness.run.needs import Need, need_of, runs_alone
from harness.run.platform_session import PlatformSession
from harness.run.play import Player
from harness.run.setup import run_setup
from harness.run.solos import Solos, restart_bot
from harness.run.verdicts import unplayed

LIVE_JOBS = 4
SANDBOX_JOBS = 8
HOPELESS = frozenset({Reason.AUTH_FAILED, Reason.RATE_LIMITED})
"""Trying on after these gets an account or an address banned."""
_OUTAGES_IN_A_ROW = 3
_LANE_REST = 0.08
"""A follow-up that is due just as a step settles then comes before the next check's prompt."""
UNREAD = "The history could not be read at the end, so a late message may have been missed."


@dataclass(frozen=True, slots=True)
class _Job:
    order: int
    cell: PlannedCell
    need: Need
    attempt: int


@dataclass(slots=True)
class Halt:
    """Shared by the platforms of a run. Once it is on, no new try begins."""

    reason: Reason | None = None


class Schedule:
    def __init__(
        self, session: PlatformSession, halt: Halt, unplayed_tries: dict[CellId, list[TryResult]]
    ) -> None:
        self._session, self._halt, self._unplayed = session, halt, unplayed_tries
        self.pool = LanePool(session)
        self._queues: dict[Need, deque[_Job]] = defaultdict(deque)
        self._order = itertools.count()
        self._running = 0
        self._changed = anyio.Event()
        self._tries: dict[CellId, list[TryResult]] = defaultdict(list)
        self._players: list[Player] = []
        self._halted: Blocked | None = None
        self._outages = 0
        self._alone: list[_Job] = []
        self._played: dict[TryKey, _Job] = {}
        self._left_open: dict[int, str] = {}
        """By chat: a check that failed there, and may have left a dialogue open or an answer to come."""

    async def set_up(self, cells: Sequence[PlannedCell]) -> list[PlannedCell]:
        """Runs the set-up of each matrix that the cells are from. Returns those that can go on."""
        ready = list(cells)
        for matrix in self._session.request.matrices:
            own = [cell for cell in cells if cell.id.matrix == matrix.name]
            failure = own and await run_setup(self._session, matrix, named=any(cell.named for cell in own))
            if not failure:
                continue
            self._session.listener.planned(len(own))
            for cell in own:
                self._unplayed[cell.id] = [failure]
                self._session.listener.ended(cell.id, failure)
            ready = [cell for cell in ready if cell.id.matrix != matrix.name]
        return ready

    def plan(self, cells: Sequence[PlannedCell]) -> None:
        request = self._session.request
        for cell in cells:
            try:
                need = need_of(self._session, cell)
            except Blocked as skipped:
                self._session.listener.planned(1)
                self._not_played(cell, skipped)
                continue
            for attempt in range(1 if request.sprt else request.repeat):
                job = self._job(cell, need, attempt)
                # Live, all checks share the one second account.
                shares_member = cell.check.may_punish_other and not self._session.context.sandbox
                (self._alone if runs_alone(cell.check) or shares_member else self._queues[need]).append(job)

    def _job(self, cell: PlannedCell, need: Need, attempt: int) -> _Job:
        self._session.listener.planned(1)
        return _Job(next(self._order), cell, need, attempt)

    def _not_played(self, cell: PlannedCell, why: Blocked) -> None:
        self._unplayed.setdefault(cell.id, []).append(result := unplayed(why))
        self._session.listener.ended(cell.id, result)

    async def run_together(self) -> None:
        request = self._session.request
        live_jobs = 1 if self._session.channel.connection.sender is SenderKind.PERSON else LIVE_JOBS
        sandbox_jobs = SANDBOX_JOBS + len(self._session.channel.connection.spare)
        await self._drain(request.jobs or (sandbox_jobs if request.sandbox else live_jobs))

    async def run_alone(self) -> None:
        # A migration cannot be taken back from the bot, so no other check comes after one.
        self._alone.sort(key=lambda job: job.cell.check.takes(Action.MIGRATE))
        while self._alone:
            job = self._alone.pop(0)
            self._queues[job.need].append(job)
            await self._drain(1)
            failed = any(result.status is Status.FAILED for result in self._tries[job.cell.id][-1:])
            # A bot that an outage left deaf or dead would fail every later check too.
            if failed and job.cell.check.has_outage:
                await self._start_afresh(even_if_down=True)

    async def run_solos(self) -> None:
        """In the sandbox, where repeating a check does no harm."""
        if not self._session.context.sandbox or self._halted:
            return
        checks = {key: job.cell.check for key, job in self._played.items()}
        try:
            await Solos(self._session, checks, self._play_solo).run()
        except Blocked as blocked:
            self._session.listener.note(blocked.cause)

    async def _play_solo(self, key: TryKey) -> None:
        job = self._played[key]
        hold = self.pool.take(job.need)
        assert hold is not None, "every lane is free"
        try:
            await self._play(await self._open(job, hold, solo=True))
        finally:
            self.pool.release(hold)

    async def _play(self, players: list[Player]) -> None:
        self._players += players
        async with anyio.create_task_group() as tasks:
            for player in players:
                tasks.start_soon(player.play)

    def abandon(self) -> None:
        """After an interruption: what never began is blocked."""
        for job in itertools.chain(self._alone, *self._queues.values()):
            self._unplayed.setdefault(job.cell.id, []).append(unplayed(Blocked(Reason.INTERRUPTED, "")))

    async def _drain(self, jobs: int) -> None:
        async with anyio.create_task_group() as tasks:
            while self._running or any(self._queues.values()):
                self._changed = anyio.Event()
                if self._running < jobs and (placed := self._place()):
                    self._running += 1
                    tasks.start_soon(self._try, *placed)
                elif self._running:
                    await self._changed.wait()
                elif any(self._queues.values()):
                    await self._start_afresh()

    async def _start_afresh(self, *, even_if_down: bool = False) -> None:
        """Restart the bot, so that what a failed check left behind does not fail the next."""
        self._left_open.clear()
        try:
            await restart_bot(self._session, even_if_down=even_if_down)
        except Blocked as blocked:
            self._halted = blocked

    def _note_failure(self, job: _Job, result: TryResult) -> None:
        """An agent is left running: it keeps its state on disk, and can take minutes to start."""
        context = self._session.context
        own_bot = context.sandbox and context.sandbox.runs_bot() and context.sandbox.copy_for_each()
        if own_bot and not context.model and result.status is Status.FAILED:
            self._left_open |= {lane.chat: job.cell.id.check for lane in result.lanes}

    def _place(self) -> tuple[_Job, Hold] | None:
        for queue in sorted(filter(None, self._queues.values()), key=lambda queue: queue[0].order):
            while queue and (why := self._halted or (self._halt.reason and Blocked(self._halt.reason, ""))):
                self._not_played(queue.popleft().cell, why)
            if not queue:
                continue
            avoid = [chat for chat, check in self._left_open.items() if check != queue[0].cell.id.check]
            if hold := self.pool.take(queue[0].need, avoid):
                return queue.popleft(), hold
        return None

    async def _try(self, job: _Job, hold: Hold) -> None:
        session, cell = self._session, job.cell
        session.listener.began(cell.id)
        players: list[Player] = []
        try:
            players = await self._open(job, hold)
            self._played[cell.id, job.attempt] = job
            await self._play(players)
        except Blocked as blocked:
            self._unplayed.setdefault(cell.id, []).append(result := unplayed(blocked))
        except anyio.get_cancelled_exc_class():
            if not players:
                self._unplayed.setdefault(cell.id, []).append(unplayed(Blocked(Reason.INTERRUPTED, "")))
            raise
        else:
            conversations = [player.conversation for player in players]
            so_far = judge_try(session.recording.ledger, conversations, cell.check, session.recording.now())
            # A late message may have reopened the verdict, or a solo be due. The end of the run decides.
            undecided = so_far is None or so_far.reason is Reason.UNCLAIMED_ERROR
            result = so_far if so_far and not undecided else TryResult(Status.PASSED)
        finally:
            self.pool.release(hold)
            self._running -= 1
            self._changed.set()
        session.listener.ended(cell.id, result)
        self._after(job, result)

    async def _open(self, job: _Job, hold: Hold, *, solo: bool = False) -> list[Player]:
        session, cell, check = self._session, job.cell.id, job.cell.check
        if check.steps[0].action is Action.RECALL and len(job.need.lanes) > 1:
            await self._move_to_earlier_prompt(job, hold)
        await self.pool.open(hold, cell.check)
        if self._had_loose_answers(hold.lanes):
            await anyio.sleep(_LANE_REST)
        groups = [tuple(hold.lanes)] if check.names_lanes else [(lane,) for lane in hold.lanes]
        marks_start = check.steps[0].action is Action.SEND and not check.names_lanes
        # The other member acts in a DM of their own, so their prompt marks nothing in this one.
        if check.involves_other and any(lane.place is Place.DM for lane in hold.lanes):
            marks_start = False
        every = [] if marks_start else [lane for lanes in groups for lane in lanes]
        newest = {lane: await session.newest(lane) for lane in every}
        players = []
        for lanes in groups:
            floors = tuple(newest[lane] for lane in lanes if lane in newest)
            players.append(Player(session, cell, check, job.attempt, lanes, floors, solo=solo))
        return players

    def _had_loose_answers(self, lanes: list[Lane]) -> bool:
        """The bot's last message in one of the lanes was no reply and held no nonce."""
        posts_in = self._session.recording.ledger.posts_in
        return any(not post.anchored for lane in lanes for post in posts_in.get(lane, [])[-1:])

    async def _move_to_earlier_prompt(self, job: _Job, hold: Hold) -> None:
        """Such a check runs alone, so every lane is free."""
        found = [await find_earlier_prompt(self._session, job.cell.check, lane) for lane in job.need.lanes]
        prompts = [prompt for prompt, _ in filter(None, found) if prompt.lane in job.need.lanes]
        if prompts:
            self.pool.release(hold)
            hold.lanes = [max(prompts, key=lambda m: (m.lane.place is not Place.DM, m.id)).lane]

    def _after(self, job: _Job, result: TryResult) -> None:
        request, tries = self._session.request, self._tries[job.cell.id]
        tries.append(result)
        self._note_failure(job, result)
        stopped = result.reason is Reason.CONNECTION_LOST and result.first_reply_ms is None
        self._outages = self._outages + 1 if stopped and result.duration_ms > 10_000 else 0
        if result.reason and (result.reason in HOPELESS or self._outages >= _OUTAGES_IN_A_ROW):
            cause = result.explanation.cause if result.explanation else ""
            self._halted = Blocked(result.reason, f"It was not tried, after this: {cause}", result.fix)
        if request.sprt and wants_more(tries, request.sprt):
            self._queues[job.need].append(self._job(job.cell, job.need, job.attempt + 1))
        elif request.fail_fast and cell_result(job.cell.id, tries, request.sprt).status is Status.FAILED:
            self._halt.reason = Reason.NOT_RUN

    async def finish(self, *, follow: bool) -> None:
        """Read every lane's history once more, and see out whatever that or a late event reopened."""
        await self._read_everything()
        if follow and self._session.context.sandbox:
            with suppress(Blocked):
                await self._read_unused_dms()
        async with anyio.create_task_group() as tasks:
            for player in self._players if follow else ():
                tasks.start_soon(self._follow, player)

    async def _follow(self, player: Player) -> None:
        try:
            if not player.conversation.stopped:
                await player.follow()
        except Blocked as blocked:
            player.stop(blocked)

    async def _read_everything(self) -> None:
        floors: dict[Lane, int] = {}
        for conversation in (player.conversation for player in self._players):
            if conversation.steps and (conversation.steps[0].acted or conversation.began.newest):
                for lane in (each for own in conversation.began.lanes for each in (own, own.parent)):
                    floors[lane] = min(
                        floors.get(lane, conversation.floors[lane.chat]), conversation.floors[lane.chat]
                    )
        limit = anyio.Semaphore(SANDBOX_JOBS)

        async def read(lane: Lane) -> None:
            try:
                async with limit:
                    await self._session.read_history(lane, floors[lane])
            except Blocked as blocked:
                for player in self._players:
                    if any(lane in (own, own.parent) for own in player.conversation.began.lanes):
                        player.stop(Blocked(blocked.reason, f"{UNREAD} {blocked.cause}"))

        async with anyio.create_task_group() as tasks:
            for lane in floors:
                tasks.start_soon(read, lane)

    async def _read_unused_dms(self) -> None:
        """A polled DM is watched only once a check uses it, but the bot may write to its owner there."""
        channel, ledger = self._session.channel, self._session.recording.ledger
        steps = (step for player in self._players for step in player.conversation.steps)
        ids = [id for step in steps for id in (step.prompt, step.began.notice) if id]
        if not ledger.rules.polled or not ids:
            return
        for lane in channel.connection.lanes:
            if lane.place is Place.DM and lane not in ledger.reads:
                for message in await channel.history(lane, after=min(ids)) or ():
                    self._session.recording.add(FoundElsewhere(message))

    def stop_all(self, why: Blocked) -> None:
        for player in self._players:
            player.stop(why)
