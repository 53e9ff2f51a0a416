"""Exploring one platform until the time is up: walk what the plan gives, and find out whose each alarm is."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from math import inf

from harness.core.reasons import Reason
from harness.core.values import Place, Platform
from harness.explore import faults
from harness.explore.acknowledgements import Acknowledgements
from harness.explore.faults import Fault
from harness.explore.ground import Alarm, Ground, Patience, open_ground
from harness.explore.moves import Kind, Path, shortest_first
from harness.explore.plan import Plan
from harness.explore.screens import Screen
from harness.explore.walker import Walker
from harness.run.request import Listener, RunRequest

_AT_ONCE = {Platform.TELEGRAM: 40, Platform.DISCORD: 30}
"""Discord gives a bot three seconds to answer, however many have asked."""
_LANES = {
    Platform.TELEGRAM: {Place.DM: 300, Place.GROUP: 80, Place.THREAD: 40},
    Platform.DISCORD: {Place.DM: 40, Place.GROUP: 400, Place.THREAD: 40},
}
"""For one start of the bot. When they are used up it is started afresh."""
_MOST_SUSPECTS = 30


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float = inf
    steps: float = inf

    def shared_by(self, count: int) -> "Budget":
        return Budget(self.seconds / count, self.steps / count)


@dataclass
class Sightings:
    """The paths on which each fault showed. The last move of each is the one that showed it."""

    paths: dict[Fault, list[Path]] = field(default_factory=lambda: defaultdict(list))
    on_path: dict[Path, set[Reason]] = field(default_factory=lambda: defaultdict(set))
    """Also with what is no fault, and would fail a check all the same."""
    untraced: dict[Fault, None] = field(default_factory=dict)
    """Those that came while many users acted, and not again when each acted alone."""
    accounted: set[Fault] = field(default_factory=set)
    """Those that only follow from a stack trace which is reported."""

    def add(self, fault: Fault, path: Path) -> None:
        self.on_path[path].add(fault.reason)
        self.untraced.pop(fault, None)
        if not (faults.is_by_design(fault, path) or fault in self.accounted or path in self.paths[fault]):
            self.paths[fault].append(path)

    @property
    def count(self) -> int:
        return len({fault.key for fault in self.paths})

    def knows(self, fault: Fault) -> bool:
        fatal = Fault(Reason.BOT_EXITED, fault.key)
        return (
            any(fault in known for known in (self.paths, self.untraced, self.accounted))
            or fatal in self.paths
        )


class Search:
    def __init__(self, request: RunRequest, plan: Plan, listener: Listener) -> None:
        self.request, self.platform, self._listener = request, plan.platform, listener
        self.plan, self.sightings, self.patience = plan, Sightings(), Patience()
        self.gaps: dict[str, None] = {}
        self.calls_a_model = self.has_private_replies = False
        self.user_names: set[str] = set()
        self.copies_are_apart = False
        """Several copies of the bot can run at once, since each has a network and files of its own."""
        self._ground: Ground | None = None
        self._earlier_steps = 0
        self._opened = AsyncExitStack()
        self._acknowledgements = Acknowledgements(self.platform)
        self._raising: set[tuple[str, Kind]] = set()
        """The commands and kinds of move that are known to raise something."""

    @property
    def steps(self) -> int:
        return self._earlier_steps + (self._ground.steps if self._ground else 0)

    def was_answered(self, path: Path) -> bool:
        """Going by the command that it ends in, if it was never walked just so."""
        known = (self.plan.screens.get(each) for each in (path, path.last_flow))
        return next((screen.answered for screen in known if screen), False)

    async def run(self, budget: Budget, progress: Callable[[float], None]) -> None:
        """The time counts from when the bot first listens. It may be cancelled, and keeps what it has."""
        try:
            ground = await self._fresh_ground()
            began = time.monotonic()
            while (spent := time.monotonic() - began) < budget.seconds and self.steps < budget.steps:
                progress(spent)
                ground = self._ground or ground
                self.plan.learn_commands(ground.commands(), ground.registrations.options)
                if not (paths := self.plan.next_paths(_AT_ONCE[self.platform])):
                    break
                await self._walk(paths, until=began + budget.seconds)
            await self._ask_again()
        finally:
            await self._leave_ground()

    async def _leave_ground(self) -> None:
        if self._ground:
            self._earlier_steps += self._ground.steps
            self.gaps |= self._ground.gaps
            ledger = self._ground.session.recording.ledger
            self.calls_a_model |= ledger.model_reached
            self.has_private_replies |= self._ground.registrations.has_private_replies
            self.user_names |= {word for said in ledger.others.values() for word in said.author.name.split()}
        self._ground = None
        await self._opened.aclose()

    async def _fresh_ground(self) -> Ground:
        await self._leave_ground()
        opening = open_ground(
            self.request, self.platform, _LANES[self.platform], self.patience, self._listener
        )
        self._ground = await self._opened.enter_async_context(opening)
        self.copies_are_apart = self._ground.is_apart
        return self._ground

    async def _ground_for(self, paths: Sequence[Path]) -> Ground:
        """After an exit the platform is new too, or Telegram would deliver the deadly update again."""
        if self._ground is None or self._ground.is_down or not self._ground.has_room_for(paths):
            return await self._fresh_ground()
        return self._ground

    async def _walk(self, paths: Sequence[Path], until: float) -> None:
        """The plan learns in the order of `paths`, whatever order the bot answered in."""
        screens: dict[Path, Screen] = {}
        batches = [list(paths)]
        while batches and time.monotonic() < until:
            batch = batches.pop(0)
            again = await self._side_by_side(batch, screens)
            if len(again) == len(batch):
                # It exits for these users together and for none alone, so fewer go at once.
                half = len(again) // 2
                batches += [again[:half], again[half:]] if half else []
            elif again:
                batches.append(again)
        for path in paths:
            if path in screens:
                self.plan.learn(path, screens[path])

    async def _side_by_side(self, paths: Sequence[Path], screens: dict[Path, Screen]) -> list[Path]:
        """Returns the paths that the bot's exit cut short, to be walked again."""
        ground = await self._ground_for(paths)
        walkers = await ground.walkers(paths)
        doubts: list[tuple[list[Alarm], list[Path]]] = []
        # The longest start first, so that all last moves, which are the new ones, share one wait.
        while not ground.is_down and (most := max(walker.left for walker in walkers)):
            moving = [walker for walker in walkers if walker.left == most]
            alarms = await ground.move(moving, is_known=most > 1)
            moved = [walker for walker in moving if not walker.stuck]
            noticed = [w for w in moved if not w.left and self._finish(w, screens, ground, bool(alarms))]
            alarms = [alarm for alarm in alarms if self._is_news(alarm)]
            if alarms or noticed:
                suspects = self._likeliest_first(moved, alarms) if alarms else []
                doubts.append((alarms, [walker.so_far for walker in dict.fromkeys(noticed + suspects)]))
        cut_short = [w.path for w in walkers if ground.is_down and not w.stuck and w.path not in screens]
        guilty = [path for alarms, suspects in doubts for path in await self._in_turn(alarms, suspects)]
        for path in guilty:
            screens.pop(path, None)
        innocent = [path for path in cut_short if not any(path.first(len(one)) == one for one in guilty)]
        return [path for path in innocent if not self.plan.is_deadly(path)]

    def _is_news(self, alarm: Alarm) -> bool:
        return alarm.exit_code is not None or bool(alarm.fault and not self.sightings.knows(alarm.fault))

    def _finish(self, walker: Walker, screens: dict[Path, Screen], ground: Ground, alarmed: bool) -> bool:
        """True if it shows a new fault that may only follow from a stack trace, and must go again alone."""
        screen, seen = walker.look()
        if ground.is_down and not screen.answered:
            return False
        screens[walker.path] = screen
        self._acknowledgements.note(walker.path, screen, acknowledged=not walker.unacknowledged)
        if alarmed and any(not self.sightings.knows(fault) and _may_follow(fault) for _, fault in seen):
            return True
        for index, fault in seen:
            self.sightings.add(fault, walker.path.first(index + 1))
        return False

    async def _ask_again(self) -> None:
        """Among many users a bot may just be slow, so each doubtful press or command is now made alone."""
        doubtful = self._acknowledgements.doubtful()
        paths = {fault: shortest_first(paths)[0] for fault, paths in doubtful.items()}
        for fault, path in paths.items():
            if self.sightings.knows(fault) or self.sightings.on_path.get(path):
                continue
            ground = await self._ground_for([path])
            walker, alarms = await ground.walk_alone(path, may_exit=False)
            if alarms and not walker.stuck:
                self._blame(walker, alarms)
            elif walker.unacknowledged:
                self.sightings.add(fault, path)

    def _likeliest_first(self, walkers: Sequence[Walker], alarms: Sequence[Alarm]) -> list[Walker]:
        """Whoever was busy just before an alarm. One of each kind comes before a second."""
        first = {alarm.fault: alarm.at for alarm in reversed(alarms)}
        quiet = {walker: min(map(walker.quiet_before, first.values())) for walker in walkers}
        alike: Counter[tuple[str, Kind]] = Counter(dict.fromkeys(self._raising, 2))
        ranks = {}
        for walker in sorted((walker for walker in walkers if quiet[walker] < inf), key=quiet.__getitem__):
            kind = (walker.so_far.flow, walker.so_far.last.kind)
            # Most handlers raise before they answer, and most that are silent are so at any first move.
            ranks[walker] = alike[kind] + walker.is_answered + (walker.so_far.is_plain and walker.taken == 1)
            alike[kind] += 1
        return sorted(ranks, key=ranks.__getitem__)

    async def _in_turn(self, alarms: Sequence[Alarm], suspects: Sequence[Path]) -> list[Path]:
        """Has the suspects make their last move one at a time. Returns those that raise or kill the bot."""
        sought = {alarm.fault.key if alarm.fault else "" for alarm in alarms}
        suspects, guilty = suspects[:_MOST_SUSPECTS], []
        ground = await self._ground_for(suspects)
        walkers = await ground.walkers(suspects)
        while not ground.is_down and (most := max(walker.left for walker in walkers)) > 1:
            await ground.move([w for w in walkers if w.left == most], is_known=True)
        for walker in (walker for walker in walkers if walker.left == 1):
            if ground.is_down or (alarms and not sought):
                break
            came = await ground.move_alone(walker, may_exit=any(a.exit_code is not None for a in alarms))
            if not walker.stuck and self._blame(walker, came):
                guilty.append(walker.path)
            sought -= {alarm.fault.key if alarm.fault else "" for alarm in came}
        if not ground.is_down:
            untraced = (alarm.fault for alarm in alarms if alarm.fault and alarm.fault.key in sought)
            self.sightings.untraced |= dict.fromkeys(f for f in untraced if not self.sightings.knows(f))
        return guilty

    def _blame(self, walker: Walker, alarms: Sequence[Alarm]) -> bool:
        path, (screen, seen) = walker.path, walker.look()
        if fault := fault_of(alarms, path):
            self.sightings.add(fault, path)
            self.sightings.on_path[path] |= {also.reason for _, also in seen}
            self.sightings.accounted |= {also for _, also in seen if _may_follow(also)}
            self.plan.coverage.tried(path, screen)
            if fault.reason is Reason.BOT_EXITED:
                self.plan.it_killed_the_bot(path)
            else:
                self._raising.add((path.flow, path.last.kind))
            return True
        for index, fault in seen:
            self.sightings.add(fault, path.first(index + 1))
        return False


def fault_of(alarms: Sequence[Alarm], path: Path) -> Fault | None:
    """For alarms that followed one user's move."""
    for alarm in alarms:
        if alarm.exit_code is not None:
            return faults.exited(alarm.exit_code, alarm.fault, path)
    return alarms[0].fault if alarms else None


def _may_follow(fault: Fault) -> bool:
    """A refused message usually raises too, and an error may be posted as well as printed."""
    return fault.reason in (Reason.MESSAGE_REFUSED, Reason.RAW_ERROR)
