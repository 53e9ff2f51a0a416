"""What a run talks through: the real services, a sandbox of its own, or one that is already serving."""

from collections.abc import AsyncIterator, Callable, Container, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.config import resolve
from harness.config.bot_credentials import guard_bot_credentials
from harness.config.project import scripted_model
from harness.config.secrets import Secrets, load_secrets
from harness.core.model import ModelKind, ModelOptions
from harness.core.values import Environment, Place, Platform
from harness.drivers.addresses import environment_of
from harness.drivers.settings import DiscordSettings, Settings, TelegramSettings
from harness.errors import InputError
from harness.matrix.select import select
from harness.run.needs import spare_lanes
from harness.run.request import Context, Listener, RunRequest
from harness.sandbox.base import BotCall
from harness.sandbox.model import open_model
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.switches import parse_switches

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox


class Session:
    """Making one reads secrets and settings, and starts nothing. Only `targeted` platforms need a target."""

    def __init__(self, request: RunRequest, targeted: Container[Platform] = tuple(Platform)) -> None:
        self._request, project = request, request.project
        self.secrets = Secrets(None, {}, lambda _: None)
        if request.use_secrets:
            self.secrets = load_secrets(project, request.credentials)
            if request.sandbox:
                self.secrets.register_for_sandbox()
            else:
                self.secrets.register_all(run_commands=True)
            guard_bot_credentials(project.root)
        self._live = {
            each: resolve.settings(
                project, self.secrets, each, request.flags, require_target=each in targeted
            )
            for each in (() if request.sandbox else request.platforms)
        }
        local = request.sandbox or Environment.SANDBOX in map(environment_of, self._live.values())
        self.environment = Environment.SANDBOX if local else Environment.LIVE

    @asynccontextmanager
    async def open(self, listener: Listener) -> AsyncIterator[dict[Platform, Context]]:
        request = self._request
        if not (request.sandbox and request.platforms):
            async with open_model(_model_options(request)) as model:
                yield {platform: Context(settings, None, model) for platform, settings in self._live.items()}
            return
        async with nullcontext(request.held) if request.held else open_sandbox(request, listener) as sandbox:
            yield {
                platform: Context(sandbox_settings(request, sandbox, platform), sandbox, sandbox.model)
                for platform in request.platforms
            }


def _model_options(request: RunRequest) -> ModelOptions | None:
    return scripted_model(request.project, request.model, request.model_port, sandbox=request.sandbox)


def serving_sandbox(request: RunRequest) -> str | None:
    """The address of the `harness sandbox` that a run in the sandbox would join."""
    from harness.sandbox.control import running_sandbox  # Slow to import, and a live run never asks.

    return None if request.bot else running_sandbox(request.project.root)


def _named_threads(request: RunRequest, platform: Platform) -> tuple[int, ...]:
    """Only flags count: the ids in harness.toml are the live target's."""
    if platform is Platform.TELEGRAM:
        return resolve.target(request.project, platform, request.flags).topics if request.flags.topics else ()
    return resolve.target(request.project, platform, request.flags).threads if request.flags.threads else ()


def _threads(request: RunRequest) -> list[int]:
    threads = [thread for platform in request.platforms for thread in _named_threads(request, platform)]
    threads += [thread for options in request.options.values() for thread in options.threads]
    return list(dict.fromkeys(threads))


def _spare(request: RunRequest) -> dict[Platform, Mapping[Place, int]]:
    if not (request.spread and request.matrices):
        return dict.fromkeys(request.platforms, request.spare)
    cells = select(request.matrices, request.platforms, request.checks, request.level)
    return {
        p: spare_lanes((c for c in cells if c.id.platform is p), request.repeat) for p in request.platforms
    }


@asynccontextmanager
async def open_sandbox(
    request: RunRequest,
    listener: Listener,
    on_output: Callable[[Platform, str], None] | None = None,
    on_call: Callable[[Platform, BotCall], None] | None = None,
) -> "AsyncIterator[Sandbox]":
    from harness.sandbox import control  # Slow to import, and a live run does without it.

    project, threads = request.project, _threads(request)
    if url := serving_sandbox(request):
        given = {
            "--switch": request.switches,
            "--allow-host": request.isolation.allow_hosts != project.isolation.allow_hosts,
            "--no-isolate": request.isolation.enabled != project.isolation.enabled,
            "--one-bot": request.one_bot,
            "--spread": request.spread,
        }
        for flag in filter(given.get, given):
            cause = f"{flag} cannot change the sandbox that `harness sandbox` is serving"
            instead = "Stop that one" if request.spread else "Give it to `harness sandbox`"
            raise InputError(cause, f"{instead}, or add --bot-cmd to start another.")
        listener.note("Using the sandbox that `harness sandbox` is serving.")
        async with control.attach(url, request.platforms, threads=threads, waiting=listener.note) as sandbox:
            if request.model and (request.model is ModelKind.SCRIPTED) != bool(sandbox.model):
                cause = "--model cannot change the sandbox that `harness sandbox` is serving"
                raise InputError(cause, "Give it to `harness sandbox`, or add --bot-cmd to start another.")
            yield sandbox
        return
    from harness.sandbox import host  # Slower still, and a run that attaches does without it.

    switches = parse_switches((*project.switches, *request.switches))
    bot = request.bot or (BotCommand.parse(project.bot_cmd) if project.bot_cmd else None)
    model = _model_options(request)
    if bot is None:
        listener.note(
            f"No --bot-cmd was given, so this run tests the {'example agent' if model else 'demo bot'}."
        )
        bot = host.example_agent() if model else host.demo_bot()
    async with host.open_sandbox(
        request.platforms,
        bot=bot,
        switches=switches,
        threads=threads,
        spare=_spare(request),
        cwd=project.root,
        isolation=request.isolation,
        start_timeout=project.start_timeout,
        tell_user=listener.note,
        one_bot=request.one_bot,
        model=model,
        on_output=on_output,
        on_call=on_call,
    ) as own:
        yield own


def sandbox_settings(request: RunRequest, sandbox: "Sandbox", platform: Platform) -> Settings:
    settings = sandbox.settings(platform, resolve.sender(request.project, platform, request.flags))
    threads = _named_threads(request, platform)
    if threads and isinstance(settings, TelegramSettings):
        return replace(settings, target=replace(settings.target, topics=threads))
    if threads and isinstance(settings, DiscordSettings):
        return replace(settings, target=replace(settings.target, threads=threads))
    return settings
