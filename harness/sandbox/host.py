"""The servers of a sandbox, and the bot under test on each."""

import importlib
import logging
import shlex
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import (
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
)
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import anyio
from anyio.abc import TaskGroup

from harness.config.bot_credentials import guard_bot_credentials
from harness.config.isolation import ISOLATED, Isolation
from harness.core.actions import Trait
from harness.core.http import HttpCalled, HttpScript
from harness.core.model import Model, ModelOptions
from harness.core.outages import Outage
from harness.core.people import ExtraChat, Member, Membership, OtherPlace, Profile
from harness.core.sandbox_events import BotRaised, CommandsOffered, HostRefused, Refused, SandboxEvent
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Lane, Place, Platform, SenderKind
from harness.drivers.addresses import is_loopback, require_loopback
from harness.drivers.settings import Settings
from harness.errors import InputError, ungrouped
from harness.redact import scrub
from harness.sandbox.base import BotCall, Refusal, Server, Switches
from harness.sandbox.community import MemberWatch
from harness.sandbox.isolation.enclosure import Launch
from harness.sandbox.model import open_model
from harness.sandbox.supervisor.bot_copy import BotCopy, BotSetup
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.startup import StartTimeout, describe_exit

if TYPE_CHECKING:
    from harness.sandbox.model.server import ScriptedModel

log = logging.getLogger(__name__)


class Sandbox(Protocol):
    """A sandbox in this process or in another. The people act as `Server` describes."""

    @property
    def model(self) -> Model | None:
        """The scripted model, if it is served. Its calls are among the events."""

    def settings(self, platform: Platform, sender: SenderKind | None = None) -> Settings: ...

    def switches_on(self) -> tuple[str, ...]: ...

    def setup(self) -> str:
        """The bot's command and the switches: what tells one sandbox's results from another's."""

    async def events(self, platform: Platform, known: int) -> Sequence[tuple[float, SandboxEvent]]:
        """Those after the first `known`, each with its `time.monotonic`. Waits until there is one."""

    def earlier_events(self, platform: Platform) -> int:
        """Asked as a run begins: how many events are from before it."""

    async def person_does(self, platform: Platform, user_action: UserAction) -> ActionResult: ...

    async def bystanders_say(self, platform: Platform, lane: Lane, text: str) -> None: ...

    async def new_member(
        self, platform: Platform, profile: Profile, lane: Lane, present: bool = True
    ) -> Member:
        """A user whom the bot has never met, in the lane's group, with a DM of their own.

        Give `member.dm` to the driver's `add_chat`. They act through `acting_as` or `person_does`.
        """

    async def membership(self, platform: Platform, member: int) -> Membership: ...

    async def extra_chat(self, platform: Platform, place: OtherPlace) -> ExtraChat | None: ...

    async def add_roles(self, platform: Platform, names: Sequence[str]) -> None: ...

    async def unblock(self, platform: Platform) -> None: ...

    async def script_http(self, platform: Platform, script: HttpScript | None) -> None:
        """What outside APIs answer to the bot from now on. None ends that."""

    def runs_bot(self) -> bool:
        """Whether the sandbox started the bot, and so can stop it and start it again."""

    def copy_for_each(self) -> bool:
        """Whether stopping the bot on one platform leaves it running on the other."""

    async def stop_bot(self, platform: Platform) -> None: ...

    async def start_bot(self, platform: Platform) -> None:
        """Return once it listens. Raises `InputError` if it does not."""

    async def restart_bot(self, platform: Platform) -> None:
        """What the bot has written stays."""

    async def start_afresh(self, platforms: Sequence[Platform]) -> None:
        """Drop what the bot has written, and start it from the user's files as they are now."""

    def hook_launch(self, platform: Platform) -> Launch | None:
        """How a hook sees what the bot sees. None if the sandbox did not start the bot."""

    def bot_files(self, platform: Platform) -> Path:
        """The project's folder as the bot has it, for `Isolation.shared_project`. Raises `InputError`."""

    async def throttle_second_send(self, platform: Platform) -> None:
        """The bot's next message but one gets a 429."""

    async def throttle_edit(self, platform: Platform, word: str) -> None:
        """The bot's next edit that holds the word gets a 429."""

    async def outage(self, platform: Platform, outage: Outage, seconds: float, patience: float) -> None:
        """Return once the outage is over and the bot listens again, or has had `patience` seconds to."""


def demo_bot(*args: str) -> BotCommand:
    return _own_bot("demo", args)


def example_agent(*args: str) -> BotCommand:
    return _own_bot("agent", args)


def _own_bot(name: str, args: Sequence[str]) -> BotCommand:
    # -P: a `harness.py` or `discord.py` in the user's folder must not stand in for ours.
    argv = (sys.executable, "-P", "-m", f"harness.sandbox.{name}", *args)
    return BotCommand(argv, shlex.join(("python", *argv[2:])))


_MOST_TROUBLES = 2000
"""A bot that raises in a loop must not fill the transcript."""
_MOST_REFUSED_TEXT = 2000
_LOOK_FOR_AN_EXIT = 3.0


class LocalSandbox:
    def __init__(
        self, servers: dict[Platform, Server], bot: BotCommand | None, model: "ScriptedModel | None" = None
    ) -> None:
        self.servers, self._bot = servers, bot
        self._copies: dict[Platform, BotCopy] = {}
        self.log: dict[Platform, list[tuple[float, SandboxEvent]]] = {platform: [] for platform in servers}
        self._logged = anyio.Event()
        self._troubles = 0
        self._had_run: set[Platform] = set()
        self._members = {platform: MemberWatch(server.community) for platform, server in servers.items()}
        for platform, server in servers.items():
            server.community.pin_listeners.append(partial(self.note, [platform]))
            server.refusals.listeners.append(partial(self._refused, platform))
            server.call_listeners.append(partial(self._called, platform))
        self.model = model
        if model:
            model.listeners.append(
                lambda platform, event: self.note([platform] if platform else servers, event)
            )

    def note(self, platforms: Iterable[Platform], event: SandboxEvent) -> None:
        if isinstance(event, Refused | HostRefused | BotRaised | HttpCalled):
            self._troubles += 1
            if self._troubles > _MOST_TROUBLES:
                return
        for platform in platforms:
            self.log[platform].append((time.monotonic(), event))
        self._logged.set()
        self._logged = anyio.Event()

    def _refused(self, platform: Platform, refusal: Refusal) -> None:
        text = scrub(refusal.text)[:_MOST_REFUSED_TEXT]
        self.note(
            [platform],
            Refused(refusal.call, refusal.error, refusal.lane, refusal.unimplemented, text, refusal.newest),
        )

    def _called(self, platform: Platform, call: BotCall) -> None:
        for change in self._members[platform].changes(call.call):
            self.note([platform], change)
        if "commands" in call.call.lower() and not call.call.lower().startswith("get"):
            server = self.servers[platform]
            lanes = (server.settings().other_dm, server.group_lane())
            names = (command.name for lane in lanes if lane for command in server.commands(lane))
            self.note([platform], CommandsOffered(tuple(dict.fromkeys(names))))

    async def events(self, platform: Platform, known: int) -> Sequence[tuple[float, SandboxEvent]]:
        while len(self.log[platform]) <= known:
            await self._logged.wait()
        return self.log[platform][known:]

    def earlier_events(self, platform: Platform) -> int:
        """The first run hears of the bot's start too."""
        first = platform not in self._had_run
        self._had_run.add(platform)
        return 0 if first else self.begin_run(platform)

    def begin_run(self, platform: Platform) -> int:
        """For a run that is not the sandbox's own. Returns how many events are from before it."""
        self._troubles = 0
        self.servers[platform].community.unblock()
        return len(self.log[platform])

    def switches_on(self) -> tuple[str, ...]:
        now, usual = asdict(next(iter(self.servers.values())).switches), asdict(Switches())
        changed = ((name.replace("_", "-"), value) for name, value in now.items() if value != usual[name])
        return tuple(name if value is True else f"{name}={_spelled(value)}" for name, value in changed)

    def setup(self) -> str:
        return " ".join([self._bot.text if self._bot else "", *self.switches_on()])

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

    async def person_does(self, platform: Platform, user_action: UserAction) -> ActionResult:
        result = await self.servers[platform].person_does(user_action)
        if user_action.action.has(Trait.MEMBERSHIP):
            for change in self._members[platform].changes():
                self.note([platform], change)
        return result

    async def new_member(
        self, platform: Platform, profile: Profile, lane: Lane, present: bool = True
    ) -> Member:
        member = self.servers[platform].community.new_member(profile, lane, present)
        self._members[platform].add(member.id)
        return member

    async def membership(self, platform: Platform, member: int) -> Membership:
        return self.servers[platform].community.membership(member)

    async def extra_chat(self, platform: Platform, place: OtherPlace) -> ExtraChat | None:
        return self.servers[platform].community.extra_chat(place)

    async def add_roles(self, platform: Platform, names: Sequence[str]) -> None:
        self.servers[platform].community.add_roles(names)

    async def unblock(self, platform: Platform) -> None:
        self.servers[platform].community.unblock()

    async def script_http(self, platform: Platform, script: HttpScript | None) -> None:
        self._copy(platform).script_http(script)

    async def bystanders_say(self, platform: Platform, lane: Lane, text: str) -> None:
        await self.servers[platform].bystanders_say(lane, text)

    def runs_bot(self) -> bool:
        return self._bot is not None

    def copy_for_each(self) -> bool:
        return len(set(self._copies.values())) == len(self.servers)

    def add_copy(
        self, setup: BotSetup, platforms: Sequence[Platform], port: int, tasks: TaskGroup
    ) -> BotCopy:
        variables = {name: value for each in platforms for name, value in self.variables(each).items()}
        variables |= self.model.bot_env() if self.model else {}
        servers = {platform: self.servers[platform] for platform in platforms}
        model = self.model.service if self.model else None
        copy = BotCopy(setup, servers, model, variables, port, partial(self.note, platforms), tasks)
        self._copies |= dict.fromkeys(platforms, copy)
        return copy

    async def stop_bot(self, platform: Platform) -> None:
        await self._copy(platform).stop()

    async def start_bot(self, platform: Platform) -> None:
        await self._copy(platform).start()

    async def restart_bot(self, platform: Platform) -> None:
        await self.stop_bot(platform)
        await self.start_bot(platform)

    async def start_afresh(self, platforms: Sequence[Platform]) -> None:
        for platform in platforms:
            self.servers[platform].community.undo_migrations()
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                for copy in dict.fromkeys(map(self._copy, platforms)):
                    tasks.start_soon(copy.start_afresh)

    def hook_launch(self, platform: Platform) -> Launch | None:
        return self._copies[platform].for_hook() if self._bot else None

    def bot_files(self, platform: Platform) -> Path:
        enclosure = self._copy(platform).enclosure
        assert enclosure
        return enclosure.project_files()

    async def throttle_second_send(self, platform: Platform) -> None:
        self.servers[platform].send_throttle.arm(2)

    async def throttle_edit(self, platform: Platform, word: str) -> None:
        self.servers[platform].send_throttle.edit_words.add(word)

    async def outage(self, platform: Platform, outage: Outage, seconds: float, patience: float) -> None:
        server = self.servers[platform]
        server.begin_outage(outage)
        try:
            await anyio.sleep(seconds)
        finally:
            server.end_outage()
        # Discord keeps no prompt for a bot that starts a new session, so none is sent before it is back.
        with anyio.move_on_after(patience):
            while not await self.bot_exit(platform):
                with anyio.move_on_after(_LOOK_FOR_AN_EXIT):
                    await server.bot_listening()
                    return

    async def bot_exit(self, platform: Platform) -> str | None:
        """Its exit code and the end of its output, if it has exited without being asked to."""
        process = self._copies[platform].process if self._bot else None
        return describe_exit(process) if process and process.exited.is_set() else None

    def _copy(self, platform: Platform) -> BotCopy:
        if self._bot is None:
            raise InputError(
                "This sandbox did not start the bot, so it cannot stop or start it.",
                "Give `harness sandbox` a --bot-cmd, or define the hook under [hooks] in harness.toml.",
            )
        return self._copies[platform]


def _spelled(value: object) -> str:
    return ",".join(sorted(value)) if isinstance(value, frozenset) else str(value)


def _log_output(platform: Platform, line: str) -> None:
    log.debug("%s bot: %s", platform, line)


def _once_each(tell: Callable[[str], None]) -> Callable[[str], None]:
    """Each copy of the bot, and each restart, has the same things to say."""
    told: set[str] = set()

    def tell_once(text: str) -> None:
        if text not in told:
            told.add(text)
            tell(text)

    return tell_once


def _free_ports(count: int) -> list[int]:
    # Each is held until all are chosen, so that no two are the same.
    with ExitStack() as holding:
        held = [holding.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@asynccontextmanager
async def open_sandbox(
    platforms: Iterable[Platform],
    *,
    bot: BotCommand | None,
    switches: Switches,
    threads: Sequence[int] = (),
    spare: Mapping[Platform, Mapping[Place, int]] | None = None,
    cwd: Path,
    isolation: Isolation = ISOLATED,
    start_timeout: float | None = None,
    tell_user: Callable[[str], None] = log.info,
    one_bot: bool = False,
    model: ModelOptions | None = None,
    on_output: Callable[[Platform, str], None] | None = None,
    on_call: Callable[[Platform, BotCall], None] | None = None,
) -> AsyncIterator[LocalSandbox]:
    """Serve the platforms, and start a copy of the bot on each or one on all. Yields once all listen."""
    if on_output is None and log.isEnabledFor(logging.DEBUG):
        on_output = _log_output
    if bot:
        guard_bot_credentials(cwd, bot.text)
    with ungrouped():
        async with AsyncExitStack() as stack:
            scripted = await stack.enter_async_context(open_model(model))
            servers: dict[Platform, Server] = {}
            for platform in dict.fromkeys(platforms):
                module = importlib.import_module(f"harness.sandbox.{platform}.server")
                serving = module.serve(switches, threads, (spare or {}).get(platform))
                servers[platform] = await stack.enter_async_context(serving)
                servers[platform].call_listeners += [partial(on_call, platform)] if on_call else []
            sandbox = LocalSandbox(servers, bot, scripted)
            if bot:
                groups = [list(servers)] if one_bot else [[platform] for platform in servers]
                timeout = StartTimeout.of(start_timeout)
                setup = BotSetup(bot, cwd, isolation, timeout, len(groups), _once_each(tell_user), on_output)
                # Entered last, so that the bots stop while their servers still answer.
                tasks = await stack.enter_async_context(anyio.create_task_group())
                for group, port in zip(groups, _free_ports(len(groups)), strict=True):
                    stack.callback(sandbox.add_copy(setup, group, port, tasks).close)
                await sandbox.start_afresh(list(servers))
                for server in servers.values():
                    if intents := server.privileged_intents():
                        tell_user(f"In Discord's Developer Portal the bot will need: {', '.join(intents)}.")
            yield sandbox
