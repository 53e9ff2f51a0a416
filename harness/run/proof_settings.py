"""The settings that a run's results were found under: all that can turn a failure into a pass."""

from collections.abc import Iterator
from dataclasses import replace

from harness.config.proof_settings import (
    BOT_CMD,
    NOTICES,
    configured_settings,
    listed,
    thread_settings,
    variable,
)
from harness.core.results import PlatformResult, Setting
from harness.core.values import Environment, Platform
from harness.matrix.checks import Check
from harness.matrix.select import cells_of
from harness.run.request import RunRequest


def with_settings(result: PlatformResult, request: RunRequest, setup: str | None = None) -> PlatformResult:
    """`setup` is the sandbox's own word on its bot."""
    ran = {cell.id for cell in result.cells}
    uses = {
        id: _uses(check)
        for matrix in request.matrices
        for check in matrix.checks
        for id in cells_of(check, [result.platform])
        if id in ran
    }
    used = {name for names in uses.values() for name in names}
    bare = RunRequest(request.project, (), sandbox=request.sandbox, isolation=request.project.isolation)
    usual = set(_settings(bare, result.platform, None))
    settings = (
        replace(setting, overridden=setting not in usual)
        for setting in _settings(request, result.platform, setup)
        if "." not in setting.name or setting.name in used
    )
    on_telegram = result.platform is Platform.TELEGRAM and result.environment is Environment.LIVE
    test_server = on_telegram and request.project.telegram.test_server
    return replace(result, settings=tuple(settings), uses=uses, test_server=test_server)


def _settings(request: RunRequest, platform: Platform, setup: str | None) -> Iterator[Setting]:
    project = request.project
    chosen = [
        *(Setting(variable(name), value) for name, value in request.variables.items()),
        *thread_settings(project, platform, request.flags),
        *listed(NOTICES, request.notices),
        *(_sandbox(request, setup) if request.sandbox else ()),
    ]
    names = {setting.name for setting in chosen}
    yield from chosen
    yield from (s for s in configured_settings(project, platform) if s.name not in names)
    yield from listed("hooks.commands", (f"{name} {hook}" for name, hook in project.hooks.items()))
    values = {
        "timeout": request.timeout or project.timeout,
        "settle": project.settle if request.settle is None else request.settle,
        "jobs": request.jobs or project.jobs,
        "repeat": request.repeat if request.repeat > 1 else None,
        "sprt": request.sprt,
        "one_bot": request.one_bot or None,
        "spread": request.spread or None,
        "no_mention": not request.mention or None,
        "per_check_thread": request.per_check_thread or None,
    }
    for name, value in values.items():
        if value is not None:
            yield Setting(name, str(float(value) if isinstance(value, int) else value))


def _sandbox(request: RunRequest, setup: str | None) -> Iterator[Setting]:
    from harness.sandbox.control import running_sandbox

    if request.bot:
        yield Setting(BOT_CMD, request.bot.text)
    elif setup is not None and running_sandbox(request.project.root):
        yield Setting(BOT_CMD, setup)
    elif request.project.bot_cmd:
        yield Setting(BOT_CMD, request.project.bot_cmd.strip())
    yield from listed("switches", {*request.project.switches, *request.switches})
    # What harness.toml says of isolation is a part of the code, so only the flags are left.
    chosen, usual = request.isolation, request.project.isolation
    yield from listed("allow_hosts", map(str, set(chosen.allow_hosts) - set(usual.allow_hosts)))
    if usual.enabled and not chosen.enabled:
        yield Setting("isolate", "false")


def _uses(check: Check) -> tuple[str, ...]:
    names = check.variables_used - {"nonce"}
    return (*map(variable, sorted(names)), *(["hooks.commands"] if check.hooks else []))
