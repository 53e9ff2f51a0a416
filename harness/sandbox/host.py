"""The servers of a sandbox, and the bot under test on each."""

import importlib
import logging
import os
import shlex
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from harness.channels.addresses import is_loopback, require_loopback
from harness.channels.settings import Settings
from harness.chat.values import Lane, Platform, SenderKind
from harness.errors import InputError, ungrouped
from harness.sandbox import keeper
from harness.sandbox.base import Refusal, Server, Switches
from harness.sandbox.command import BotCommand
from harness.sandbox.environment import bot_environment
from harness.sandbox.process import BotProcess
from harness.sandbox.startup import describe_exit, failure_to_start, patience, start_timeout

__all__ = ["BotCommand", "LocalSandbox", "Sandbox", "demo_bot", "open_sandbox"]

log = logging.getLogger(__name__)


class Sandbox(Protocol):
    """A sandbox in this process or in another. The people act as `Server` describes."""

    def settings(self, platform: Platform, sender: SenderKind | None = None) -> Settings: ...

    async def refusals(self, platform: Platform) -> Sequence[Refusal]: ...

    async def person_says(self, platform: Platform, lane: Lane, text: str) -> None: ...

    async def person_runs(self, platform: Platform, lane: Lane, command: str) -> None: ...

    async def person_clicks(self, platform: Platform, lane: Lane, message: int, label: str) -> None: ...

    async def person_saw_failure(self, platform: Platform, lane: Lane) -> bool: ...

    async def bystanders_say(self, platform: Platform, lane: Lane, text: str) -> None: ...

    def runs_bot(self) -> bool:
        """Whether the sandbox started the bot, and so can stop it and start it again."""

    async def stop_bot(self, platform: Platform) -> None: ...

    async def start_bot(self, platform: Platform) -> None:
        """Return once it listens. Raises `InputError` if it does not."""

    async def restart_bot(self, platform: Platform) -> None: ...

    async def bot_exit(self, platform: Platform) -> str | None:
        """Its exit code and the end of its output, if it has exited without being asked to."""


def demo_bot(*args: str) -> BotCommand:
    # -P: a `harness.py` or `discord.py` in the user's folder must not stand in for ours.
    argv = (sys.executable, "-P", "-m", "harness.sandbox.demo", *args)
    return BotCommand(argv, shlex.join(("python", *argv[2:])))


class LocalSandbox:
    def __init__(
        self,
        servers: dict[Platform, Server],
        bot: BotCommand | None,
        cwd: Path,
        tasks: TaskGroup,
        on_output: Callable[[Platform, str], None] | None,
    ) -> None:
        self.servers = servers
        self._bot = bot
        self._cwd = cwd
        self._tasks = tasks
        self._on_output = on_output
        self._processes: dict[Platform, BotProcess] = {}

    def settings(self, platform: Platform, sender: SenderKind | None = None) -> Settings:
        settings = self.servers[platform].settings(sender)
        require_loopback(settings)
        return settings

    def variables(self, platform: Platform) -> dict[str, str]:
        """What points a bot at this platform's server."""
        variables = self.servers[platform].bot_env()
        for name, value in variables.items():
            if name.endswith("_URL") and not is_loopback(value):
                raise InputError(f"The sandbox's {name} is not a loopback address, so no bot was started.")
        return variables

    async def refusals(self, platform: Platform) -> Sequence[Refusal]:
        return tuple(self.servers[platform].refusals)

    async def person_says(self, platform: Platform, lane: Lane, text: str) -> None:
        await self.servers[platform].person_says(lane, text)

    async def person_runs(self, platform: Platform, lane: Lane, command: str) -> None:
        await self.servers[platform].person_runs(lane, command)

    async def person_clicks(self, platform: Platform, lane: Lane, message: int, label: str) -> None:
        await self.servers[platform].person_clicks(lane, message, label)

    async def person_saw_failure(self, platform: Platform, lane: Lane) -> bool:
        return await self.servers[platform].person_saw_failure(lane)

    async def bystanders_say(self, platform: Platform, lane: Lane, text: str) -> None:
        await self.servers[platform].bystanders_say(lane, text)

    def runs_bot(self) -> bool:
        return self._bot is not None

    async def stop_bot(self, platform: Platform) -> None:
        self._command()
        if process := self._processes.pop(platform, None):
            with anyio.CancelScope(shield=True):
                await process.stop()
            self.servers[platform].forget_bot()

    async def start_bot(self, platform: Platform) -> None:
        command, server, limit = self._command(), self.servers[platform], start_timeout()
        process = self._processes.get(platform)
        if process and process.exited.is_set():
            await self.stop_bot(platform)
        refused_before = len(server.refusals)
        process = self._processes.get(platform) or self._launch(platform, command)
        listening = False

        async def until_listening() -> None:
            nonlocal listening
            await server.bot_listening()
            listening = True
            waiting.cancel_scope.cancel()

        async with anyio.create_task_group() as waiting:
            waiting.start_soon(until_listening)
            began = anyio.current_time()
            while not process.exited.is_set() and anyio.current_time() - began < limit:
                if process.notes:
                    limit = min(limit, anyio.current_time() - began + patience(platform, process))
                with anyio.move_on_after(0.1):
                    await process.exited.wait()
            waiting.cancel_scope.cancel()
        if not listening:
            error = failure_to_start(platform, command, process, server.refusals[refused_before:], limit)
            await self.stop_bot(platform)
            raise error
        process.tell(keeper.LISTENING)

    async def restart_bot(self, platform: Platform) -> None:
        await self.stop_bot(platform)
        await self.start_bot(platform)

    async def bot_exit(self, platform: Platform) -> str | None:
        process = self._processes.get(platform)
        return describe_exit(process) if process and process.exited.is_set() else None

    def _command(self) -> BotCommand:
        if self._bot is None:
            raise InputError(
                "This sandbox did not start the bot, so it cannot stop or start it.",
                "Give `harness sandbox` a --bot-cmd, or define the hook under [hooks] in harness.toml.",
            )
        return self._bot

    def _launch(self, platform: Platform, command: BotCommand) -> BotProcess:
        env = bot_environment(os.environ, platform, self.variables(platform))
        on_line = partial(self._on_output, platform) if self._on_output else None

        def on_note(note: str) -> None:
            # So that a cell which fails for it shows it as the likely cause.
            if note.endswith("redirected"):
                self.servers[platform].refusals.append(Refusal(time.time(), "a connection", note))

        process = self._processes[platform] = BotProcess(command, env, self._cwd, on_note, on_line)
        self._tasks.start_soon(process.attend)
        return process


def _log_output(platform: Platform, line: str) -> None:
    log.debug("%s bot: %s", platform, line)


@asynccontextmanager
async def open_sandbox(
    platforms: Iterable[Platform],
    *,
    bot: BotCommand | None,
    switches: Switches,
    threads: Sequence[int] = (),
    cwd: Path,
    on_output: Callable[[Platform, str], None] | None = None,
) -> AsyncIterator[LocalSandbox]:
    """Serve the platforms and start the bot once on each. Yields when all of them listen."""
    if on_output is None and log.isEnabledFor(logging.DEBUG):
        on_output = _log_output
    with ungrouped():
        async with AsyncExitStack() as stack:
            servers: dict[Platform, Server] = {}
            for platform in dict.fromkeys(platforms):
                module = importlib.import_module(f"harness.sandbox.{platform}.server")
                servers[platform] = await stack.enter_async_context(module.serve(switches, threads))
            # Entered last, so that the bots stop while their servers still answer.
            tasks = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(tasks.cancel_scope.cancel)
            sandbox = LocalSandbox(servers, bot, cwd, tasks, on_output)
            if bot:
                async with anyio.create_task_group() as starting:
                    for platform in servers:
                        starting.start_soon(sandbox.start_bot, platform)
            yield sandbox
