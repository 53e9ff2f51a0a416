"""One copy of the bot under test: its enclosure, and the process that runs in it."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus

from harness.config.isolation import Isolation
from harness.core.http import HttpScript
from harness.core.sandbox_events import BotExited, BotRaised, BotStarted, HostRefused, Refused, SandboxEvent
from harness.core.values import Platform
from harness.errors import InputError, ungrouped
from harness.redact import scrub
from harness.sandbox.base import Server, Service
from harness.sandbox.isolation.choose import open_enclosure
from harness.sandbox.isolation.enclosure import Enclosure, Launch, Placement
from harness.sandbox.isolation.scratch import scratch_folder
from harness.sandbox.outside_apis import OutsideApis, serve_outside_apis
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.environment import bot_environment
from harness.sandbox.supervisor.process import BotProcess
from harness.sandbox.supervisor.startup import FailedStart, StartTimeout
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind, hear_preloads

_MOST_TROUBLES_SHOWN = 20
_MAY_NOT_MATTER = (TroubleKind.HOST, TroubleKind.WRITE)
"""A bot often starts in spite of these, as when it only checked for a new release."""


@dataclass(frozen=True, slots=True)
class BotSetup:
    """What all copies of the bot have in common."""

    command: BotCommand
    project: Path
    isolation: Isolation
    start_timeout: StartTimeout
    copies: int
    tell_user: Callable[[str], None]
    on_output: Callable[[Platform, str], None] | None = None


@dataclass(frozen=True, slots=True)
class _Room:
    """An open enclosure, and what lasts as long as it does."""

    enclosure: Enclosure
    shared: Path
    outside_apis: OutsideApis
    read_preloads: Callable[[], None]
    processes: TaskGroup
    leave: anyio.Event
    left: anyio.Event


class BotCopy:
    """What the bot writes, and its port, outlive a restart. They last until `start_afresh` or `close`."""

    def __init__(
        self,
        setup: BotSetup,
        servers: Mapping[Platform, Server],
        model: Service | None,
        variables: Mapping[str, str],
        port: int,
        note: Callable[[SandboxEvent], None],
        tasks: TaskGroup,
    ) -> None:
        """`variables` point the bot at the servers and the model. `port` is a free one, for its own use."""
        self.platforms = tuple(servers)
        self.process: BotProcess | None = None
        self._setup, self._servers, self._variables, self._port = setup, servers, variables, port
        self._services = {str(platform): server.service for platform, server in servers.items()}
        self._services |= {"model": model} if model else {}
        self._note, self._tasks = note, tasks
        self._room: _Room | None = None
        self._troubles: list[Trouble] = []
        self._lock = anyio.Lock()
        self._leave = anyio.Event()

    @property
    def enclosure(self) -> Enclosure | None:
        return self._room.enclosure if self._room else None

    async def start(self) -> None:
        """Return once the bot listens. Raises `InputError` if it does not."""
        async with self._lock:
            if self.process and self.process.exited.is_set():
                await self.stop()
            if self.process:
                return
            if self._room:
                self._room.enclosure.refresh()
            else:
                self._leave = anyio.Event()
                with ungrouped():
                    self._room = await self._tasks.start(self._hold_room, self._leave)
            assert self._room
            await self._launch(self._room)

    async def stop(self, *, gently: bool = True) -> None:
        """A bot that is stopped gently has time to save its state."""
        process, self.process = self.process, None
        if process:
            with anyio.CancelScope(shield=True):
                await process.stop(gently=gently)
            for server in self._servers.values():
                server.forget_bot()

    async def start_afresh(self) -> None:
        """Drop all that the bot has written, and start it from the user's files as they are now."""
        async with self._lock:
            await self.stop(gently=False)
            room, self._room = self._room, None
            if room:
                room.leave.set()
                await room.left.wait()
        await self.start()

    def close(self) -> None:
        """The task group then waits until the bot has ended and its enclosure is gone."""
        self.process = None
        self._leave.set()

    async def _hold_room(self, leave: anyio.Event, task_status: TaskStatus[_Room]) -> None:
        left = anyio.Event()
        # Shielded, so that a bot which is being stopped still has its files and its network.
        with anyio.CancelScope(shield=True):
            try:
                async with self._open_room(leave, left) as room:
                    task_status.started(room)
                    await leave.wait()
                    room.processes.cancel_scope.cancel()
            finally:
                left.set()

    @asynccontextmanager
    async def _open_room(self, leave: anyio.Event, left: anyio.Event) -> AsyncIterator[_Room]:
        setup = self._setup
        if os.name != "posix":
            raise InputError("The sandbox starts bots on Linux and macOS only.", "On Windows, use WSL.")
        with scratch_folder() as scratch:
            shared = scratch / "shared"
            (shared / "bot").mkdir(parents=True)
            async with AsyncExitStack() as stack:
                enter = stack.enter_async_context
                apis, outside = await enter(serve_outside_apis(shared / "scripted", self._note))
                project, services = setup.project.resolve(), {**self._services, "outside": outside}
                site = Placement(project, setup.isolation, services, scratch, shared, self._report, apis)
                read_preloads = await enter(hear_preloads(shared / "trouble", self._report))
                enclosure = await enter(open_enclosure(site, setup.command))
                processes = await enter(anyio.create_task_group())
                setup.tell_user(_isolation_line(enclosure, setup.isolation))
                for server in self._servers.values():
                    server.bot_network.new_socket = enclosure.new_socket
                yield _Room(enclosure, shared, apis, read_preloads, processes, leave, left)

    def script_http(self, script: HttpScript | None) -> None:
        if self._room:
            self._room.outside_apis.script(script)

    def for_hook(self) -> Launch | None:
        """How to start a hook so that it sees what the bot sees."""
        if self._room is None:
            return None
        launch = self._room.enclosure.for_hook()
        return replace(launch, variables=(*launch.variables, *self._own_variables(self._room).items()))

    def _own_variables(self, room: _Room) -> dict[str, str]:
        return {"HARNESS_BOT_DIR": str(room.shared / "bot"), "HARNESS_BOT_PORT": str(self._port)}

    def _environment(self, room: _Room, launch: Launch) -> dict[str, str]:
        env = launch.environment(bot_environment(os.environ, self.platforms, self._variables))
        users, chats = zip(*(server.spread_ids() for server in self._servers.values()), strict=True)
        for name, ids in (("HARNESS_USER_IDS", users), ("HARNESS_CHAT_IDS", chats)):
            env[name] = ",".join(str(id) for own in ids for id in own)
        for platform, server in self._servers.items():
            for place, id in server.community.fixed_ids().items():
                env[f"HARNESS_{platform}_{place}_ID".upper()] = str(id)
        env["HARNESS_TROUBLE"] = str(room.shared / "trouble")
        env["HARNESS_SCRIPTED"] = str(room.shared / "scripted")
        return env | self._own_variables(room)

    async def _launch(self, room: _Room) -> None:
        setup, launch = self._setup, room.enclosure.for_bot()
        refused_before = {platform: len(server.refusals) for platform, server in self._servers.items()}
        self._troubles.clear()

        def on_trace(trace: str) -> None:
            # What a preload refused must be known before the error that it caused.
            room.read_preloads()
            self._note(BotRaised(trace))

        def on_line(line: str) -> None:
            assert setup.on_output
            setup.on_output(self.platforms[0], line)

        async def attend() -> None:
            await process.attend()
            if self.process is process:
                room.read_preloads()
                self._note(BotExited(process.exit_code or 0, process.output()))

        argv = [launch.moved(word) for word in setup.command.argv]
        process = self.process = BotProcess(
            argv,
            self._environment(room, launch),
            launch,
            saves_for_real=setup.isolation.lets_writes_out,
            on_trace=on_trace,
            on_line=on_line if setup.on_output else None,
        )
        room.processes.start_soon(attend)
        for platform, server in self._servers.items():
            if (waited := await self._until_listening(server, process)) is not None:
                room.read_preloads()
                refusals = server.refusals[refused_before[platform] :]
                failure = FailedStart(
                    platform, setup.command, process, waited, refusals, tuple(self._troubles)
                )
                shares_ports = setup.copies > 1 and not room.enclosure.has_own_network
                error = failure.error(setup.start_timeout, shares_ports=shares_ports)
                await self.stop()
                raise error
        room.enclosure.bot_is_listening()
        self._note(BotStarted())

    async def _until_listening(self, server: Server, process: BotProcess) -> float | None:
        """None once the bot listens; else how long it was given."""
        timeout, began = self._setup.start_timeout, anyio.current_time()
        limit = timeout.seconds

        async def listening() -> None:
            await server.bot_listening()
            waiting.cancel_scope.cancel()

        async with anyio.create_task_group() as waiting:
            waiting.start_soon(listening)
            while not process.exited.is_set() and anyio.current_time() - began < limit:
                if any(trouble.kind not in _MAY_NOT_MATTER for trouble in self._troubles):
                    limit = min(limit, anyio.current_time() - began + timeout.after_trouble)
                with anyio.move_on_after(0.1):
                    await process.exited.wait()
            waiting.cancel_scope.cancel()
            return limit
        return None

    def _report(self, trouble: Trouble) -> None:
        trouble = Trouble(trouble.kind, scrub(trouble.subject)[:300])
        if trouble not in self._troubles and len(self._troubles) < _MOST_TROUBLES_SHOWN:
            self._troubles.append(trouble)
            if trouble.kind in _MAY_NOT_MATTER:
                self._setup.tell_user(f"{trouble.cause} {trouble.fix}")
        if trouble.kind is TroubleKind.HOST:
            self._note(HostRefused(trouble.subject))
        elif trouble.kind is not TroubleKind.OTHER_PLATFORM:
            call = "write" if trouble.kind is TroubleKind.WRITE else "connect"
            self._note(Refused(call, f"{trouble.cause}\n{trouble.fix}", unsupported=True))


def _isolation_line(enclosure: Enclosure, isolation: Isolation) -> str:
    line = f"Isolation: {enclosure.description}."
    if isolation.enabled and isolation.allow_hosts:
        line += f" Allowed: {', '.join(map(str, isolation.allow_hosts))}."
    if isolation.enabled and isolation.keep_writes:
        line += f" Kept: {', '.join(isolation.keep_writes)}."
    return line
