"""Lets a run in another terminal use a sandbox that `harness sandbox` is serving.

Each call is one connection to a loopback port: a line of JSON each way, the first with the key.
"""

import base64
import contextlib
import dataclasses
import hmac
import json
import os
import re
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from harness import __version__
from harness.core.actions import Action, By
from harness.core.http import HttpAnswer, HttpScript
from harness.core.model import Cue, Model, ScriptLine, Told
from harness.core.outages import Outage
from harness.core.people import ExtraChat, Member, Membership, MemberState, OtherPlace, Profile
from harness.core.reasons import Reason
from harness.core.sandbox_events import SandboxEvent
from harness.core.user_actions import ActionResult, FileKind, Offer, Upload, UserAction
from harness.core.values import Button, ButtonKind, Format, Lane, Place, Platform, SenderKind, Span
from harness.drivers import settings as settings_module
from harness.drivers.addresses import require_loopback
from harness.drivers.settings import Settings
from harness.errors import Blocked, InputError, ungrouped
from harness.files import atomic
from harness.files.home import private_dir
from harness.redact import Secret
from harness.sandbox.isolation.enclosure import Launch
from harness.sandbox.supervisor.startup import StartTimeout

if TYPE_CHECKING:
    from harness.sandbox.host import LocalSandbox, Sandbox

URL_VARIABLE = "HARNESS_SANDBOX_URL"
_FILE = "sandbox.url"
_URL = re.compile(r"tcp://127\.0\.0\.1:([0-9]{1,5})/([0-9a-f]{32})")
_LONGEST_LINE = 160 * 1024 * 1024
_GREETING_LIMIT = 10.0
_BROKEN = (OSError, anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound, ValueError)
_FORWARDED = {
    *("events", "person_does", "bystanders_say"),
    *("new_member", "membership", "extra_chat", "add_roles", "unblock", "script_http"),
    *("stop_bot", "start_bot", "restart_bot", "throttle_second_send", "throttle_edit", "outage"),
}
_TYPES: dict[str, Callable[..., object]] = {
    kind.__name__: kind
    for kind in (
        *(settings_module.TelegramSettings, settings_module.TelegramTarget),
        *(settings_module.DiscordSettings, settings_module.DiscordTarget),
        *(*get_args(SandboxEvent), Told, Cue, ScriptLine),
        *(UserAction, ActionResult, Offer, Upload, FileKind, Action, By, Button, ButtonKind, Span, Format),
        *(Profile, Member, ExtraChat, Membership, MemberState, OtherPlace, HttpScript, HttpAnswer),
        *(Lane, Place, Platform, SenderKind, Secret, Path, Launch, Outage),
    )
} | {"bytes": base64.b64decode}


def _encode(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return {"type": type(value).__name__, "of": _encode(fields)}
    if isinstance(value, Enum):
        return {"type": type(value).__name__, "of": [value.value]}
    if isinstance(value, Secret):
        return {"type": "Secret", "of": [value.reveal()]}
    if isinstance(value, bytes):
        return {"type": "bytes", "of": [base64.b64encode(value).decode()]}
    if isinstance(value, Path):
        return {"type": "Path", "of": [str(value)]}
    return [_encode(item) for item in value] if isinstance(value, list | tuple) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return _TYPES[value["type"]](*_decode(value["of"]))
    return tuple(map(_decode, value)) if isinstance(value, list) else value


async def _send(stream: SocketStream, *values: object) -> None:
    await stream.send(json.dumps(_encode(values)).encode() + b"\n")


async def _receive(stream: SocketStream) -> Any:
    return json.loads(await BufferedByteReceiveStream(stream).receive_until(b"\n", _LONGEST_LINE))


class _Control:
    def __init__(self, sandbox: "LocalSandbox") -> None:
        self.key = secrets.token_hex(16)
        self._sandbox = sandbox
        self._in_use = {platform: anyio.Lock() for platform in sandbox.servers}

    async def handle(self, stream: SocketStream) -> None:
        async with stream:
            # Nothing that a caller does may end the sandbox.
            with contextlib.suppress(Exception):
                with anyio.fail_after(_GREETING_LIMIT):
                    key, version, name, arguments = await _receive(stream)
                if not hmac.compare_digest(key, self.key):
                    return
                if version != __version__:
                    cause = f"The running sandbox is of harness {__version__}, and this is {version}."
                    await _send(stream, "input", cause, "Start `harness sandbox` again.")
                    return
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._answer, stream, name, _decode(arguments))
                    with contextlib.suppress(anyio.EndOfStream):
                        await stream.receive()
                    tasks.cancel_scope.cancel()

    async def _answer(self, stream: SocketStream, name: str, arguments: tuple[Any, ...]) -> None:
        """Runs until the caller hangs up."""
        if name == "hold":
            async with self._in_use[arguments[0]]:
                await _send(stream, "ok", self._sandbox.begin_run(arguments[0]))
                await anyio.sleep_forever()
        call = getattr(self._sandbox, name) if name in _FORWARDED else self._own_calls()[name]
        try:
            await _send(stream, "ok", await call(*arguments))
        except InputError as error:
            await _send(stream, "input", error.cause, error.fix)
        except LookupError as error:
            await _send(stream, "lookup", *map(str, error.args))

    def _own_calls(self) -> dict[str, Callable[..., Any]]:
        cue = {"cue": self._sandbox.model.cue} if self._sandbox.model else {}
        return {
            "describe": self._describe,
            "listening": self._listening,
            "start_afresh": self._start_afresh,
            **cue,
        }

    async def _describe(self) -> object:
        settings = [
            (platform, sender, self._sandbox.settings(platform, sender))
            for platform in self._sandbox.servers
            for sender in (None, *SenderKind)
            if (platform, sender) != (Platform.DISCORD, SenderKind.USER)
        ]
        sandbox = self._sandbox
        return sandbox.runs_bot(), bool(sandbox.model), sandbox.switches_on(), sandbox.setup(), settings

    async def _listening(self, platform: Platform) -> None:
        await self._sandbox.servers[platform].bot_listening()

    async def _start_afresh(self, platforms: Sequence[Platform]) -> object:
        await self._sandbox.start_afresh(platforms)
        return [(platform, self._sandbox.hook_launch(platform)) for platform in self._sandbox.servers]


@contextlib.contextmanager
def _announced(root: Path, url: str) -> Iterator[None]:
    """The file is locked for as long as this process lives, which is how a stale one is told apart."""
    import fcntl

    path = private_dir(root) / _FILE
    atomic.replace(path, url.encode(), mode=0o600)
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                if path.read_bytes() == url.encode():
                    path.unlink()


@asynccontextmanager
async def serve_control(sandbox: "LocalSandbox", root: Path) -> AsyncIterator[str]:
    """Yields the URL to attach to, which `running_sandbox(root)` also finds meanwhile."""
    control = _Control(sandbox)
    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    url = f"tcp://127.0.0.1:{listener.extra(SocketAttribute.local_port)}/{control.key}"
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, control.handle)
        with _announced(root, url):
            yield url
        tasks.cancel_scope.cancel()


def running_sandbox(root: Path) -> str | None:
    """The URL of the sandbox that the environment names, or of one that is being served for this project."""
    if url := os.environ.get(URL_VARIABLE, "").strip():
        return url
    with contextlib.suppress(OSError, ImportError), (root / ".harness" / _FILE).open("rb") as file:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read(200).decode(errors="replace")
    return None


class _Attached:
    def __init__(self, port: int, key: str) -> None:
        self._port, self._key = port, key
        self.known: dict[tuple[Platform, SenderKind | None], Settings] = {}
        self.has_bot = self.has_model = False
        self.switches: tuple[str, ...] = ()
        self.set_up = ""
        self.earlier: dict[Platform, int] = {}
        self._launches: dict[Platform, Launch | None] = {}

    @asynccontextmanager
    async def calling(self, name: str, *arguments: object) -> AsyncIterator[Any]:
        """Yields the answer, with the connection still open."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                stream = await stack.enter_async_context(await anyio.connect_tcp("127.0.0.1", self._port))
                await _send(stream, self._key, __version__, name, arguments)
                outcome, *values = _decode(await _receive(stream))
            except _BROKEN:
                raise Blocked(
                    Reason.CONNECTION_LOST, "The sandbox has stopped.", "Start `harness sandbox` again."
                ) from None
            if outcome != "ok":
                raise (InputError if outcome == "input" else LookupError)(*values)
            yield values[0]

    async def call(self, name: str, *arguments: object) -> Any:
        async with self.calling(name, *arguments) as answer:
            return answer

    def settings(self, platform: Platform, sender: SenderKind | None = None) -> Settings:
        if (platform, sender) not in self.known:
            raise InputError(f"On {platform.title()} the sender cannot be a {sender}.", "Leave --sender out.")
        settings = self.known[platform, sender]
        require_loopback(settings)
        return settings

    @property
    def model(self) -> Model | None:
        return self if self.has_model else None

    async def cue(self, cue: Cue) -> None:
        await self.call("cue", cue)

    def switches_on(self) -> tuple[str, ...]:
        return self.switches

    def setup(self) -> str:
        return self.set_up

    async def events(self, platform: Platform, known: int) -> Sequence[tuple[float, SandboxEvent]]:
        return tuple(await self.call("events", platform, known))

    def earlier_events(self, platform: Platform) -> int:
        return self.earlier[platform]

    async def person_does(self, platform: Platform, user_action: UserAction) -> ActionResult:
        return cast(ActionResult, await self.call("person_does", platform, user_action))

    async def bystanders_say(self, platform: Platform, lane: Lane, text: str) -> None:
        await self.call("bystanders_say", platform, lane, text)

    async def new_member(
        self, platform: Platform, profile: Profile, lane: Lane, present: bool = True
    ) -> Member:
        return cast(Member, await self.call("new_member", platform, profile, lane, present))

    async def membership(self, platform: Platform, member: int) -> Membership:
        return cast(Membership, await self.call("membership", platform, member))

    async def extra_chat(self, platform: Platform, place: OtherPlace) -> ExtraChat | None:
        return cast(ExtraChat | None, await self.call("extra_chat", platform, place))

    async def add_roles(self, platform: Platform, names: Sequence[str]) -> None:
        await self.call("add_roles", platform, names)

    async def unblock(self, platform: Platform) -> None:
        await self.call("unblock", platform)

    async def script_http(self, platform: Platform, script: HttpScript | None) -> None:
        await self.call("script_http", platform, script)

    def runs_bot(self) -> bool:
        return self.has_bot

    def copy_for_each(self) -> bool:
        return False  # Not known from here, and to take turns is always safe.

    async def stop_bot(self, platform: Platform) -> None:
        await self.call("stop_bot", platform)

    async def start_bot(self, platform: Platform) -> None:
        await self.call("start_bot", platform)

    async def restart_bot(self, platform: Platform) -> None:
        await self.call("restart_bot", platform)

    async def start_afresh(self, platforms: Sequence[Platform]) -> None:
        self._launches = dict(await self.call("start_afresh", platforms))

    def hook_launch(self, platform: Platform) -> Launch | None:
        return self._launches.get(platform)

    def bot_files(self, platform: Platform) -> Path:
        raise InputError(
            "The bot's files cannot be opened from here, as `harness sandbox` is serving it.",
            "Stop that sandbox, or name the bot's command so that the test starts its own.",
        )

    async def throttle_second_send(self, platform: Platform) -> None:
        await self.call("throttle_second_send", platform)

    async def throttle_edit(self, platform: Platform, word: str) -> None:
        await self.call("throttle_edit", platform, word)

    async def outage(self, platform: Platform, outage: Outage, seconds: float, patience: float) -> None:
        await self.call("outage", platform, outage, seconds, patience)


async def _greet(url: str, platforms: Iterable[Platform], threads: Sequence[int]) -> _Attached:
    fix = f"Copy {URL_VARIABLE} from what `harness sandbox` printed, or unset it."
    parts = _URL.fullmatch(url.strip("'\"/ "))
    if not parts or int(parts[1]) > 65535:
        raise InputError(f"{URL_VARIABLE} is not the loopback address of a sandbox.", fix)
    sandbox = _Attached(int(parts[1]), parts[2])
    try:
        with anyio.fail_after(_GREETING_LIMIT):
            described = await sandbox.call("describe")
    except (Blocked, TimeoutError):
        raise InputError(f"No sandbox answers to that key on port {parts[1]}.", fix) from None
    sandbox.has_bot, sandbox.has_model, sandbox.switches, sandbox.set_up, settings = described
    sandbox.known = {(platform, sender): value for platform, sender, value in settings}
    for platform in platforms:
        if (platform, None) not in sandbox.known:
            raise InputError(
                f"The running sandbox does not serve {platform.title()}.",
                f"Start it again with --platform {platform}, or check the other platform alone.",
            )
        target = sandbox.known[platform, None].target
        for thread in set(threads) - {1, *getattr(target, "topics", threads)}:
            raise InputError(
                f"The running sandbox has no topic {thread}.", f"Start it again with --topic {thread}."
            )
    return sandbox


@asynccontextmanager
async def _said_if_slow(say: Callable[[str], None], message: str) -> AsyncIterator[None]:
    async def later() -> None:
        await anyio.sleep(0.5)
        say(message)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(later)
        yield
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def attach(
    url: str,
    platforms: Iterable[Platform] = (),
    *,
    threads: Sequence[int] = (),
    waiting: Callable[[str], None] | None = None,
) -> "AsyncIterator[Sandbox]":
    """Yields when this run has the platforms to itself and their bots listen.

    A bot that the sandbox started is started afresh, so that the run is about the code as it is now.
    """
    # Always taken in one order, so that two runs cannot each hold what the other waits for.
    platforms = sorted(set(platforms))
    say = waiting or (lambda _: None)
    sandbox = await _greet(url, platforms, threads)
    with ungrouped():
        async with contextlib.AsyncExitStack() as stack:
            for platform in platforms:
                name = platform.title()
                async with _said_if_slow(say, f"Waiting for another run to finish with the {name} sandbox."):
                    held = sandbox.calling("hold", platform)
                    sandbox.earlier[platform] = await stack.enter_async_context(held)
            if sandbox.has_bot:
                await sandbox.start_afresh(platforms)
            else:
                for platform in platforms:
                    await _until_listening(sandbox, platform, say)
            yield sandbox


async def _until_listening(sandbox: _Attached, platform: Platform, say: Callable[[str], None]) -> None:
    async with _said_if_slow(say, f"Waiting for your bot to listen on the {platform.title()} sandbox."):
        with anyio.move_on_after(StartTimeout.of(None).seconds) as limit:
            await sandbox.call("listening", platform)
    if limit.cancelled_caught:
        raise InputError(
            f"No bot is listening on the running sandbox's {platform.title()}.",
            "Start your bot with the variables that `harness sandbox` printed. "
            "If it has one platform only, run `harness telegram` or `harness discord`.",
        )
