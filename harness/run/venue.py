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
from harness.run.needs import RESTARTS
from harness.run.request import Hook, HookCall, Listener, RunRequest

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox


def _named_threads(request: RunRequest, platform: Platform) -> tuple[int, ...]:
    """Only flags count: the ids in harness.toml are the live target's."""
    if platform is Platform.TELEGRAM:
        return resolve.target(request.project, platform, request.flags).topics if request.flags.topics else ()
    return resolve.target(request.project, platform, request.flags).threads if request.flags.threads else ()


@asynccontextmanager
async def _open_sandbox(request: RunRequest, listener: Listener) -> "AsyncIterator[Sandbox]":
    from harness.sandbox import control, host
    from harness.sandbox.switches import parse_switches

    threads = [thread for platform in request.platforms for thread in _named_threads(request, platform)]
    threads += [thread for options in request.options.values() for thread in options.threads]
    threads = list(dict.fromkeys(threads))
    project = request.project
    if request.bot is None and (url := control.running_sandbox(project.root)):
        if request.switches:
            cause = "--switch cannot change the sandbox that `harness sandbox` is serving"
            raise InputError(cause, "Give it to `harness sandbox`, or add --bot-cmd to start another.")
        listener.note("Using the sandbox that `harness sandbox` is serving.")
        async with control.attach(url, request.platforms, threads=threads, waiting=listener.note) as sandbox:
            for platform in request.platforms if request.restart_bot and sandbox.runs_bot() else ():
                await sandbox.restart_bot(platform)
            yield sandbox
        return
    switches = parse_switches((*project.switches, *request.switches))
    bot = request.bot or (host.BotCommand.parse(project.bot_cmd) if project.bot_cmd else None)
    if bot is None:
        listener.note("No --bot-cmd was given, so this run tests the demo bot.")
        bot = host.demo_bot()
    async with host.open_sandbox(
        request.platforms, bot=bot, switches=switches, threads=threads, cwd=project.root
    ) as own:
        yield own


def open_venue(
    request: RunRequest, listener: Listener, *, needed: bool
) -> "AbstractAsyncContextManager[Sandbox | None]":
    return _open_sandbox(request, listener) if request.sandbox and needed else nullcontext()


def sandbox_settings(request: RunRequest, sandbox: "Sandbox", platform: Platform) -> Settings:
    settings = sandbox.settings(platform, resolve.sender(request.project, platform, request.flags))
    threads = _named_threads(request, platform)
    if threads and isinstance(settings, TelegramSettings):
        return replace(settings, target=replace(settings.target, topics=threads))
    if threads and isinstance(settings, DiscordSettings):
        return replace(settings, target=replace(settings.target, threads=threads))
    return settings


def hooks_for(request: RunRequest, sandbox: "Sandbox | None") -> dict[str, Hook]:
    """In the sandbox the configured restart hooks are never run: they would restart the live bot."""
    project = request.project
    hooks = {name: configured_hook(name, command, project.root) for name, command in project.hooks.items()}
    for name in RESTARTS if sandbox else ():
        hooks.pop(name, None)
        if sandbox and sandbox.runs_bot():
            hooks[name] = _sandbox_hook(sandbox, name)
    return hooks | dict(request.hooks)


def _sandbox_hook(sandbox: "Sandbox", name: str) -> Hook:
    action = {"restart": sandbox.restart_bot, "stop": sandbox.stop_bot, "start": sandbox.start_bot}[name]

    async def hook(call: HookCall) -> None:
        try:
            await action(call.cell.platform)
        except InputError as error:
            raise Blocked(Reason.HOOK_FAILED, error.cause, error.fix) from None

    return hook
