"""One bot in a sandbox of its own, and many fresh users who take their paths through it side by side."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import cast

import anyio

from harness.core.chat_events import Seen, Typing
from harness.core.results import Explanation
from harness.core.sandbox_events import BotExited, BotRaised, HostRefused, Refused
from harness.core.transcript import Entry
from harness.core.values import Lane, Place, Platform
from harness.errors import InputError, ungrouped
from harness.explore import faults
from harness.explore.faults import Fault
from harness.explore.moves import Path
from harness.explore.origins import Origins
from harness.explore.slash_commands import Registrations
from harness.explore.walker import NAME, Walker
from harness.judge import errors
from harness.judge.reading import find
from harness.run.platform_session import PlatformSession, new_recording, open_platform
from harness.run.request import CheckOptions, Context, Listener, RunRequest
from harness.run.session import open_sandbox, sandbox_settings
from harness.run.setup import run_setup
from harness.sandbox.host import LocalSandbox

_LOOK_EVERY = 0.02
_APART = 0.006
"""Between two users' moves, so that the time of a stack trace hints at whose it is."""
_QUIET = 0.25
_FIRST_ANSWER = 3.0
_FORGETTING = 0.85
_TO_EXIT = 0.6
_LONGEST_ROUND = 8.0


@dataclass
class Patience:
    """How long silence must last to count as no answer. It follows the slowest of the recent answers."""

    longest_pause: float = 0.0
    has_heard_an_answer: bool = False

    @property
    def seconds(self) -> float:
        return min(max(2 * self.longest_pause, 0.7), 5.0)


@dataclass(frozen=True, slots=True)
class Alarm:
    """A stack trace or an exit. Neither says whose move caused it."""

    at: float
    fault: Fault | None
    """None for an exit that no stack trace explains."""
    exit_code: int | None = None


@dataclass
class Ground:
    """A running bot and its unused lanes."""

    session: PlatformSession
    sandbox: LocalSandbox
    patience: Patience
    registrations: Registrations
    origins: Origins
    alarms: list[Alarm] = field(default_factory=list)
    """Those that nobody has looked at yet."""
    gaps: dict[str, None] = field(default_factory=dict)
    """What the sandbox denied the bot that the real world would not have."""
    steps: int = 0
    _unasked: set[Fault] = field(default_factory=set)
    _free: list[Lane] = field(default_factory=list)
    _active: set[int] = field(default_factory=set)
    _heard_at: float = 0.0
    _waits_for_acknowledgement: bool = False
    _latest: Alarm | None = None

    def __post_init__(self) -> None:
        self._free = list(self.session.channel.connection.spare)
        for entry in self.session.recording.entries:
            self._hear(entry)
        self.session.recording.listeners.append(self._hear)

    @property
    def is_down(self) -> bool:
        return self.session.recording.ledger.bot_down is not None

    @property
    def is_apart(self) -> bool:
        """Further copies of the bot can run beside this one, each with a network and files of its own."""
        request = self.session.request
        has_fixed_port = self.sandbox.model and (request.model_port or request.project.model.port)
        launch = self.sandbox.hook_launch(self.session.platform)
        return bool(
            launch and launch.copy_of is None and not has_fixed_port and not request.isolation.allow_hosts
        )

    def has_room_for(self, paths: Sequence[Path]) -> bool:
        return Counter(path.place for path in paths) <= Counter(lane.place for lane in self._free)

    def commands(self) -> dict[Place, list[str]]:
        """Those that the app offers in each place."""
        server = self.sandbox.servers[self.session.platform]
        lanes = {lane.place: lane for lane in self.session.channel.connection.spare}
        return {place: [command.name for command in server.commands(lane)] for place, lane in lanes.items()}

    async def walkers(self, paths: Sequence[Path]) -> list[Walker]:
        """Each in a lane that nobody has used."""
        lanes, self._latest = [], None
        for path in paths:
            lanes.append(next(lane for lane in self._free if lane.place is path.place))
            self._free.remove(lanes[-1])
        walkers = [Walker(self.session, path, lane) for path, lane in zip(paths, lanes, strict=True)]
        with ungrouped():
            async with anyio.create_task_group() as opening:
                for walker in walkers:
                    opening.start_soon(walker.arrive)
        return walkers

    async def move(self, walkers: Sequence[Walker], *, is_known: bool = False) -> list[Alarm]:
        """Each makes one move. Returns, once the bot has gone quiet, the alarms that came meanwhile.

        `is_known`: these moves were made before, so there is less to wait for.
        """
        self._active = {chat for walker in walkers for chat in walker.chats}
        self._heard_at = self.session.recording.now()
        self.patience.longest_pause *= _FORGETTING
        with ungrouped():
            async with anyio.create_task_group() as acting:
                for walker in walkers:
                    acting.start_soon(walker.move)
                    await anyio.sleep(_APART)
                await self._until_quiet(walkers, hurry=2 if is_known else 1)
                acting.cancel_scope.cancel()
        for walker in walkers:
            walker.end_move()
        self.steps += sum(not walker.stuck for walker in walkers)
        alarms, self.alarms = self.alarms, []
        return alarms

    async def move_alone(self, walker: Walker, *, may_exit: bool) -> list[Alarm]:
        """A process takes a while to end, so after a stack trace this can wait to see whether it does."""
        if (alarms := await self.move([walker], is_known=True)) and may_exit:
            with anyio.move_on_after(_TO_EXIT):
                while not self.is_down:
                    await anyio.sleep(_LOOK_EVERY)
        alarms, self.alarms = alarms + self.alarms, []
        return alarms

    async def walk_alone(self, path: Path, *, may_exit: bool) -> tuple[Walker, list[Alarm]]:
        """With the alarms of its last move, for whose acknowledgement this waits as long as Discord does."""
        (walker,) = await self.walkers([path])
        while walker.left > 1:
            await self.move([walker], is_known=True)
        self._waits_for_acknowledgement = True
        alarms = await self.move_alone(walker, may_exit=may_exit) if walker.left else []
        self._waits_for_acknowledgement = False
        return walker, alarms

    async def _until_quiet(self, walkers: Sequence[Walker], hurry: float) -> None:
        now = self.session.recording.now
        began = self._heard_at = now()
        while not self.is_down:
            await anyio.sleep(_LOOK_EVERY)
            if any(walker.is_sending for walker in walkers):
                began = self._heard_at = now()
                continue
            self.patience.has_heard_an_answer |= any(not w.stuck and w.is_answered for w in walkers)
            may_be_slow = hurry == 1 and not self.patience.has_heard_an_answer
            patience = _FIRST_ANSWER if may_be_slow else self.patience.seconds / hurry
            if self._waits_for_acknowledgement and any(walker.acting for walker in walkers):
                patience = _FIRST_ANSWER
            waiting = any(w.acting or not w.is_answered for w in walkers if not w.stuck)
            quiet = now() - self._heard_at
            if quiet > (patience if waiting else _QUIET / hurry) or now() > began + _LONGEST_ROUND:
                return

    def _hear(self, entry: Entry) -> None:
        match event := entry.event:
            case Seen() | Typing():
                lane = event.message.lane if isinstance(event, Seen) else event.lane
                if self._active & {lane.chat, lane.thread}:
                    pause, self._heard_at = entry.at - self._heard_at, entry.at
                    self.patience.longest_pause = max(self.patience.longest_pause, pause)
            case BotRaised():
                self._heard_at = entry.at
                self._note_trace(entry.at, event)
            case BotExited(code):
                recent = self._latest and entry.at - self._latest.at < _LONGEST_ROUND
                self.alarms.append(
                    Alarm(entry.at, self._latest.fault if self._latest and recent else None, code)
                )
            case HostRefused(address):
                self.gaps[f"the connection to {address} was refused"] = None
            case Refused(call, unsupported=True):
                self.gaps[f"the sandbox does not serve {call} as the bot called it"] = None

    def _note_trace(self, at: float, event: BotRaised) -> None:
        """Of a chain of errors, the first is the cause and the last says whether it was meant."""
        fault = faults.raised(event.output, self.origins.of(event.output))
        expected = (find(pattern, event.output) for pattern in self.session.request.project.expected_errors)
        if errors.library_says_no(event.output) or any(expected):
            if event.is_chained and self.alarms:
                self.alarms.pop()
            return
        if not self.session.recording.ledger.conversations:
            self._unasked.add(fault)
        elif event.is_chained:
            if self.alarms and (first := self.alarms[-1].fault) and not first.origin and fault.origin:
                self._latest = self.alarms[-1] = replace(self.alarms[-1], fault=fault)
        elif fault not in self._unasked:
            self._latest = Alarm(at, fault)
            self.alarms.append(self._latest)


@asynccontextmanager
async def open_ground(
    request: RunRequest,
    platform: Platform,
    lanes: Mapping[Place, int],
    patience: Patience,
    listener: Listener,
) -> AsyncIterator[Ground]:
    """Starts a fresh bot. Raises `InputError` if it does not come up."""
    registrations, origins = Registrations(), Origins()
    quiet = {NAME: CheckOptions(notify=False)}
    request = replace(request, platforms=(platform,), spare=lanes, options=quiet)
    async with open_sandbox(
        request, listener, lambda _, line: origins.hear(line), lambda _, call: registrations.hear(call)
    ) as sandbox:
        context = Context(sandbox_settings(request, sandbox, platform), sandbox, sandbox.model)
        recording = new_recording(request, platform, context)
        async with open_platform(request, context, recording, Listener()) as session:
            ground = Ground(session, cast(LocalSandbox, sandbox), patience, registrations, origins)
            await _until_ready(ground)
            await _set_up(ground)
            yield ground


async def _set_up(ground: Ground) -> None:
    for matrix in (matrix for matrix in ground.session.request.matrices if matrix.setup):
        if failure := await run_setup(ground.session, matrix):
            why = failure.explanation or Explanation()
            cause = (
                f"The [[setup]] of {matrix.origin} did not pass ({failure.reason}), so nothing was explored."
            )
            raise InputError(
                cause, f"Expected {why.expected}, and got {why.actual}." if why.expected else why.cause
            )
    ground.alarms.clear()


async def _until_ready(ground: Ground) -> None:
    """discord.py calls `on_ready` two seconds after it connects, and most bots register commands there."""
    if ground.session.platform is Platform.DISCORD:
        with anyio.move_on_after(3.0):
            while not any(ground.commands().values()):
                await anyio.sleep(_LOOK_EVERY)
    await anyio.sleep(_QUIET)
