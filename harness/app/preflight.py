"""Checking the set-up of each platform, and saying what was found."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import anyio
from click import style

from harness.config import resolve
from harness.config.credentials import CREDENTIALS
from harness.config.project import Project, load_project
from harness.config.resolve import TargetFlags
from harness.config.secrets import load_secrets
from harness.core.values import Environment, Platform
from harness.drivers.addresses import check_addresses, environment_of
from harness.drivers.call_log import CallLog
from harness.drivers.findings import PreflightResult, Status, Subject, Survey
from harness.drivers.settings import Settings
from harness.drivers.tasks import together
from harness.errors import Blocked, InputError
from harness.redact import scrub
from harness.sandbox.control import attach, running_sandbox
from harness.sandbox.host import Sandbox, open_sandbox
from harness.sandbox.switches import parse_switches


class Verdict(NamedTuple):
    status: str
    exit_code: int
    words: str


_COLOURS = {Status.PASS: "green", Status.WARN: "yellow", Status.BLOCKED: "magenta", Status.FAIL: "red"}
# The first that any finding has decides.
_VERDICTS = {
    Status.FAIL: Verdict("failed", 1, "Not ready: make the fixes above, then run this again."),
    Status.BLOCKED: Verdict("blocked", 3, "Could not tell."),
}
_READY = Verdict("passed", 0, "Nothing stands in the way. No message was sent.")


@dataclass(frozen=True, slots=True)
class Preflight:
    sandbox: bool
    surveys: dict[Platform, Survey]

    @property
    def verdict(self) -> Verdict:
        found = {finding.status for survey in self.surveys.values() for finding in survey.findings}
        return next((verdict for key, verdict in _VERDICTS.items() if key in found), _READY)

    def lines(self) -> Iterator[str]:
        for platform, survey in self.surveys.items():
            yield style(f"{platform.title()}{' (sandbox)' if self.sandbox else ''}", bold=True)
            for finding in survey.findings:
                label = style(f"{finding.status:<7}", fg=_COLOURS[finding.status])
                yield f"  {label} {finding.subject:<22}{_plain(finding.detail)}"
                if finding.fix:
                    yield f"{'fix:':>31} {_plain(finding.fix)}"
            if survey.chats:
                yield "  Chats:"
            depths: dict[int | None, int] = {None: 0}
            for chat in survey.chats:
                depths[chat.id] = depth = depths.get(chat.parent, 0) + 1
                yield f"  {'  ' * depth + chat.kind:<14}{chat.id:<21}{_plain(chat.name)}"
            yield ""
        yield self.verdict.words

    def as_json(self) -> dict[str, object]:
        return {
            "version": 1,
            "status": self.verdict.status,
            "environment": Environment.SANDBOX if self.sandbox else Environment.LIVE,
            "findings": [
                {
                    "platform": platform,
                    "id": f.subject,
                    "status": f.status,
                    "detail": f.detail,
                    "fix": f.fix or None,
                }
                for platform, survey in self.surveys.items()
                for f in survey.findings
            ],
            # Ids are text: a Discord id does not fit in the numbers of most JSON readers.
            "chats": [
                {
                    "platform": platform,
                    "kind": c.kind,
                    "id": str(c.id),
                    "name": c.name,
                    "parent": c.parent and str(c.parent),
                }
                for platform, survey in self.surveys.items()
                for c in survey.chats
            ],
        }


def check_setup(
    platforms: Sequence[str],
    flags: TargetFlags,
    allow: Sequence[str],
    sandbox: bool,
    switches: tuple[str, ...],
) -> Preflight:
    project, chosen = load_project(), list(map(Platform, dict.fromkeys(platforms)))
    if switches and not sandbox:
        raise InputError("--switch changes the sandbox, and this is a live check", "Add --sandbox.")
    if sandbox:
        surveys = anyio.run(
            _in_sandbox, project, chosen or [*project.platforms] or [*Platform], flags, switches
        )
    else:
        settings = _live_settings(project, chosen, flags)
        sandbox = any(environment_of(each) is Environment.SANDBOX for each in settings.values())
        surveys = anyio.run(_survey_each, settings)
    for survey in surveys.values():
        survey.findings = [
            replace(each, status=Status.WARN)
            if each.status is Status.FAIL and each.subject in allow
            else each
            for each in survey.findings
        ]
    return Preflight(sandbox, surveys)


def _live_settings(project: Project, chosen: list[Platform], flags: TargetFlags) -> dict[Platform, Settings]:
    secrets = load_secrets(project)
    secrets.register_all(run_commands=False)
    if not chosen:
        known = {*resolve.configured(project, flags)}
        if not project.platforms:
            known |= {Platform(each.table) for each in CREDENTIALS if each.shape and secrets.has(each)}
        chosen = [platform for platform in Platform if platform in known]
    if not chosen:
        raise InputError(
            "there are no credentials to check",
            "Run `harness login` for Telegram, or set DISCORD_BOT_TOKEN; secrets.toml takes both. "
            "To try it with no account, add --sandbox.",
        )
    return {each: resolve.settings(project, secrets, each, flags, require_target=False) for each in chosen}


async def _in_sandbox(
    project: Project, platforms: list[Platform], flags: TargetFlags, switches: tuple[str, ...]
) -> dict[Platform, Survey]:
    staged = parse_switches([*project.switches, *switches])
    async with AsyncExitStack() as stack:
        host: Sandbox
        if not switches and (url := running_sandbox(project.root)):
            host = await stack.enter_async_context(attach(url))
        else:
            host = await stack.enter_async_context(
                open_sandbox(platforms, bot=None, switches=staged, cwd=project.root)
            )
        settings: dict[Platform, Settings] = {}
        for platform in platforms:
            # The configured target is the live one; only flags can name a place in the sandbox.
            own: Any = host.settings(platform, resolve.sender(project, platform, flags))
            typed = resolve.flagged_target(platform, flags)
            named = {each.name: value for each in fields(typed) if (value := getattr(typed, each.name))}
            settings[platform] = replace(own, target=replace(own.target, **named))
        return await _survey_each(settings)


async def _survey_each(settings: dict[Platform, Settings]) -> dict[Platform, Survey]:
    async def survey(platform: Platform) -> Survey:
        found = Survey()
        check_addresses(settings[platform])
        try:
            with CallLog().understanding():
                inspector = importlib.import_module(f"harness.drivers.{platform}.preflight")
                await inspector.inspect(settings[platform], found)
        except Blocked as problem:
            found.findings.append(
                PreflightResult(Subject.CONNECTION, Status.BLOCKED, problem.cause, problem.fix)
            )
        return found

    return dict(zip(settings, await together(*map(survey, settings)), strict=True))


def _plain(text: str) -> str:
    """Strangers choose the names of chats."""
    return "".join(char if char.isprintable() else " " for char in scrub(text))
