"""Where a run takes place: the real services, a sandbox of its own, or one that is already serving."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.channels.settings import DiscordSettings, Settings, TelegramSettings
from harness.chat.reasons import Reason
from harness.chat.values import Platform
from harness.config import resolve
from harness.errors import Blocked, InputError
from harness.run.hooks import configured_hook
from harness.run.request import Hook, HookCall, Listener, RunRequest

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox


def _named_threads(request: RunRequest, platform: Platform) -> tuple[int, ...]:
    """Only flags count: the ids in harness.toml are the live target's."""
    if platform is Platform.TELEGRAM:
        return resolve.target(request.project, platform, request.flags).topics if request.flags.topics else ()
    return resolve.target(request.project, platform, request.flags).threads if request.flags.threads else ()


def _open_sandbox(request: RunRequest, listener: Listener) -> "AbstractAsyncContextManager[Sandbox]":
    from harness.sandbox import control, host
    from harness.sandbox.switches import parse_switches

    threads = [thread for platform in request.platforms for thread in _named_threads(request, platform)]
    threads += [thread for options in request.options.values() for thread in options.threads]
    threads = list(dict.fromkeys(threads))
    root, switches = request.project.root, parse_switches(request.switches)
    if request.bot is None and not request.switches and (url := control.running_sandbox(root)):
        listener.note("Using the sandbox that `harness sandbox` is serving.")
        return control.attach(url, request.platforms, threads=threads, waiting=listener.note)
    bot = request.bot or host.demo_bot()
    return host.open_sandbox(request.platforms, bot=bot, switches=switches, threads=threads, cwd=root)


@asynccontextmanager
async def open_venue(
    request: RunRequest, listener: Listener, *, needed: bool
) -> "AsyncIterator[Sandbox | None]":
    async with _open_sandbox(request, listener) if request.sandbox and needed else nullcontext() as sandbox:
        if sandbox and request.restart_bot and request.bot is None and sandbox.runs_bot():
            for platform in request.platforms:
                await sandbox.restart_bot(platform)
        yield sandbox


def sandbox_settings(request: RunRequest, sandbox: "Sandbox", platform: Platform) -> Settings:
    settings = sandbox.settings(platform, resolve.sender(request.project, platform, request.flags))
    threads = _named_threads(request, platform)
    if threads and isinstance(settings, TelegramSettings):
        return replace(settings, target=replace(settings.target, topics=threads))
    if threads and isinstance(settings, DiscordSettings):
        return replace(settings, target=replace(settings.target, threads=threads))
    return settings


def hooks_for(request: RunRequest, sandbox: "Sandbox | None") -> dict[str, Hook]:
    """A sandbox that runs the bot restarts it itself: the configured hook would restart the live one."""
    project = request.project
    hooks = {name: configured_hook(name, command, project.root) for name, command in project.hooks.items()}
    if sandbox and sandbox.runs_bot():
        hooks |= {name: _sandbox_hook(sandbox, name) for name in ("restart", "stop", "start")}
    return hooks | dict(request.hooks)


def _sandbox_hook(sandbox: "Sandbox", name: str) -> Hook:
    action = {"restart": sandbox.restart_bot, "stop": sandbox.stop_bot, "start": sandbox.start_bot}[name]

    async def hook(call: HookCall) -> None:
        try:
            await action(call.cell.platform)
        except InputError as error:
            raise Blocked(Reason.HOOK_FAILED, error.cause, error.fix) from None

    return hook
