"""Lemon's Discord checks that need no conversation."""

import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from harness.config.project import Project
from harness.core.actions import Action, By
from harness.core.reasons import Reason, Status
from harness.core.results import Click, ClickSource, TryResult
from harness.core.user_actions import UserAction
from harness.core.values import Lane, Place, Platform
from harness.drivers.settings import DiscordSettings, DiscordTarget
from harness.errors import Blocked, InputError
from harness.files import toml
from harness.lemon import commands, selection
from harness.run.hooks import run_hook
from harness.run.request import Context, Probe
from harness.run.slash.application import application_probe, coded_cell, judge_registration, verdict
from harness.run.slash.click_record import RecordState, read_click_record, watch_click_record
from harness.run.slash.registration import Expected, parse_schemas, register

if TYPE_CHECKING:
    from harness.drivers.discord.application import Application

Schemas = Callable[[], Awaitable[Sequence[Expected]]]

COMMANDS_HOOK = "lemon_commands"
_LOOK_EVERY = 0.1
_SIMULATED_CLICK_TIMEOUT = 30.0


def api_smoke() -> Probe:
    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        nonce, channel = secrets.token_hex(5), target.channel_id or 0
        text = f"Release check {nonce}: the bot's token can post here. This says nothing of its answers."
        read = await application.read(channel, await application.post(channel, text))
        if read != text:
            return verdict(
                Reason.WRONG_TEXT, "The post changed before it was read back.", expected=text, actual=read
            )
        return TryResult(Status.PASSED, lanes=(Lane(Place.GROUP, channel),), nonces=(nonce,))

    return application_probe(coded_cell(selection.MATRIX, selection.API_SMOKE), question)


def declares_content_intent(*folders: Path) -> bool:
    """From the first of these folders whose `.lemon/config.toml` says."""
    for path in filter(Path.is_file, (folder / ".lemon" / "config.toml" for folder in folders)):
        value: object = toml.load(path, secret=True).data
        for key in ("gateway", "discord", "message_content_intent_enabled"):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return str(value).lower() == "true"
    return False


def intent_preflight(declared: bool) -> Probe:
    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        faults = {
            "The application's flags show no Message Content Intent.": not application.has_content_intent,
            "No .lemon/config.toml, here or at home, has `message_content_intent_enabled = true` under "
            "[gateway.discord].": not declared,
        }
        if cause := " ".join(fault for fault, found in faults.items() if found):
            return verdict(Reason.DISCORD_MESSAGE_CONTENT_INTENT_OR_DELIVERY, cause)
        return TryResult(Status.PASSED)

    cell = coded_cell(selection.MATRIX, selection.INTENT_PREFLIGHT)
    return application_probe(cell, question, precedes=(selection.FREE_RESPONSE,))


def schemas_from_hook(project: Project) -> Schemas:
    printed: list[Expected] = []

    async def schemas() -> Sequence[Expected]:
        if not printed:
            values = await run_hook(COMMANDS_HOOK, project.hooks[COMMANDS_HOOK], project.root, {})
            try:
                printed.extend(parse_schemas(json.loads(values.get("commands", "[]")), "its output"))
            except (InputError, ValueError) as error:
                cause = f"The hook `{COMMANDS_HOOK}` gave no schemas: {getattr(error, 'cause', error)}."
                raise Blocked(Reason.HOOK_FAILED, cause, 'Make it print {"commands": [...]}.') from None
        return printed

    return schemas


def schema_for(name: str, schemas: Sequence[Expected]) -> list[Expected]:
    return [schema for schema in schemas if schema.complete and schema.is_for({"name": name})]


def one_registration(name: str, to_register: Schemas | None) -> Probe:
    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        own = schema_for(name, await to_register()) if to_register else []
        if to_register and not own:
            raise Blocked(Reason.HOOK_FAILED, f"The hook `{COMMANDS_HOOK}` gave no schema for /{name}.")
        await register(application, own, None)
        return await judge_registration(application, [commands.SHAPES[name], *own], None)

    return application_probe(coded_cell(selection.MATRIX, f"discord_{name}_slash_registration"), question)


def all_registered() -> Probe:
    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        return await judge_registration(application, commands.ALL, None)

    return application_probe(coded_cell(selection.MATRIX, "discord_all_slash_registration"), question)


def _clicked(state: RecordState, source: ClickSource) -> TryResult:
    if state.problem:
        return verdict(state.problem, state.detail)
    return TryResult(Status.PASSED, click=Click(source, state.command_verified))


async def _wait_for_record(read: Callable[[], RecordState], seconds: float) -> RecordState:
    deadline = anyio.current_time() + seconds
    while True:
        state = read()
        if state.problem is None or anyio.current_time() >= deadline:
            return state
        await anyio.sleep(_LOOK_EVERY)


def click_wait_anywhere(path: Path, command: str, seconds: float, tell: Callable[[str], None]) -> Probe:
    """Lemon's wait needs no channel: the command may be run wherever the bot is."""

    async def question(application: "Application", target: DiscordTarget) -> TryResult:
        read = watch_click_record(path, command, target.person, application.id)
        tell(f"Within {seconds:g} s, run {command} in Discord.")
        return _clicked(await _wait_for_record(read, seconds), ClickSource.RECORDED)

    return application_probe(coded_cell(selection.MATRIX, selection.CLICK_WAIT), question)


def click_artifact(path: Path, command: str | None, *, click_first: str | None = None) -> Probe:
    """With `click_first`, the sandbox's person runs that command, so that there is a record to check."""

    async def run(context: Context) -> TryResult:
        if click_first and (sandbox := context.sandbox) and isinstance(context.settings, DiscordSettings):
            lane = Lane(Place.GROUP, context.settings.target.channel_id or 0)
            read = watch_click_record(path, click_first, None, None)
            try:
                await sandbox.person_does(
                    Platform.DISCORD, UserAction(Action.SLASH, lane, By.PERSON, click_first)
                )
            except LookupError as error:
                raise Blocked(Reason.REGISTRATION_MISMATCH, f"The person could not do it: {error}") from None
            await _wait_for_record(read, _SIMULATED_CLICK_TIMEOUT)
        state = read_click_record(path, newer_than=None, command=command, now=datetime.now(UTC))
        return _clicked(state, ClickSource.AFTER_THE_FACT)

    return Probe(coded_cell(selection.MATRIX, selection.CLICK_ARTIFACT), run, offline=not click_first)
