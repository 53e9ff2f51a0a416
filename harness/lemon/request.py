"""What Lemon's flags add to a run."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import click

from harness.app.options import RunOptions
from harness.config import credentials as known
from harness.config import resolve
from harness.core.values import Platform, SenderKind
from harness.errors import InputError
from harness.lemon import commands, credentials, plan, probes, sandboxed
from harness.lemon.demo import commands as demo_commands
from harness.lemon.export import check_paths, export
from harness.lemon.flags import NOT_FOR_ONE_CELL
from harness.lemon.selection import CLICK_WAIT, DISCORD_DM, FREE_RESPONSE, MATRIX, Options
from harness.run.request import CheckOptions, Probe, RunRequest
from harness.run.slash.cells import CLICK, command_for
from harness.run.slash.registration import Expected, parse_schemas, read_expected

__all__ = ["NOT_FOR_ONE_CELL", "export", "prepare"]

_CLICK_TIMEOUT = 120.0
_TELEGRAM_ONLY = ("skip_dm", "skip_topic")
_FILES = ("credentials", "result_path", "proof_path")


def prepare(request: RunRequest, asked: RunOptions, resources: ExitStack) -> RunRequest:
    if asked.extra.get("list_channels"):
        from harness.lemon.channels import list_channels  # It loads the HTTP client.

        request = with_credentials(request, Platform.DISCORD, asked.extra)
        click.echo(json.dumps(anyio.run(list_channels, request), indent=2))
        raise click.exceptions.Exit
    check_paths(request, asked.extra)
    if asked.wait_slash_click:
        how = CheckOptions(notify=not asked.extra.get("skip_slash_client_click_instruction"))
        request = replace(request, options={**request.options, CLICK: how})
        if asked.click_record and sandboxed.runs_demo_bot(request):
            request = replace(request, click_record=sandboxed.demo_record(resources, asked.click_record))
    for platform in request.platforms:
        request = _on(platform, request, asked, resources)
    return sandboxed.sharing_files_with_demo_bot(request)


def _on(platform: Platform, request: RunRequest, asked: RunOptions, resources: ExitStack) -> RunRequest:
    options, probed = asked.extra, list[Probe]()
    selects = asked.selects or asked.wait_slash_click
    flagged = plan.flagged_checks(
        platform, options, by_default=not selects and _stands_for_script(request, options)
    )
    if platform is Platform.DISCORD:
        request = with_credentials(request, platform, options) if flagged or _connects(asked) else request
        request, probed, waits = _with_click_record(request, asked, resources)
        flagged += waits
        probed[:0] = _application_probes(request, options)
    else:
        request = with_credentials(request, platform, options)
    if (flagged or probed) and not selects:
        request = replace(request, matrices=(), checks=(), level=None)
    skipped = plan.skipped_checks(options)
    names = [
        name
        for name in dict.fromkeys([*plan.selected_names(request, platform), *flagged])
        if name not in skipped
    ]
    if names:
        request = plan.with_checks(request, platform, names, flagged, options)
    if names or options.get("reset_session_between_checks"):
        request = plan.with_hooks(request, platform, flagged, options, resources)
    if platform is Platform.TELEGRAM:
        return plan.with_topics(request, options)
    _refuse_what_cannot_run(request, options, flagged)
    if FREE_RESPONSE in names and not (
        plan.missing_hooks(request, FREE_RESPONSE) or options.get("skip_free_response_preflight")
    ):
        probed.append(
            probes.intent_preflight(
                request.sandbox or probes.declares_content_intent(request.project.root, Path.home())
            )
        )
    in_turn = bool(options.get("manual_matrix")) and not options.get("continue_on_failure")
    return replace(
        request,
        probes=(*request.probes, *probed),
        mention=request.mention and not options.get("no_mention_responder"),
        fail_fast=request.fail_fast or in_turn,
        jobs=1 if in_turn else request.jobs,
    )


def _stands_for_script(request: RunRequest, options: Options) -> bool:
    """Whether this command line is one of Lemon's, though it may select no check."""
    configured = request.project.matrices
    if any(map(options.get, _TELEGRAM_ONLY)) or (options and configured == (MATRIX,)):
        return True
    return any(map(options.get, _FILES)) and (not configured or MATRIX in configured)


def _connects(asked: RunOptions) -> bool:
    """False for a check of the click record alone, which must work with no credentials."""
    starts = ("check_", "register_", "wait_", "bot_api_smoke")
    given = [name for name, value in asked.extra.items() if value and name.startswith(starts)]
    others = asked.selects or asked.wait_slash_click or asked.expect_commands
    return bool(others) or given != ["check_slash_client_click_proof"]


def with_credentials(request: RunRequest, platform: Platform, options: Options) -> RunRequest:
    """A sandbox has its own accounts: there a file that was named is checked, and never used."""
    ambient = None if request.sandbox else os.environ.get(f"LEMON_{platform.upper()}_CREDS_PATH")
    named = options.get("credentials") or ambient
    path = Path(named).expanduser() if named else None
    if platform is Platform.TELEGRAM:
        values = credentials.telegram_credentials(path, os.environ) if path else {}
    else:
        request, values = _with_tokens(request, path, options)
    return request if request.sandbox else replace(request, credentials={**request.credentials, **values})


def _with_tokens(
    request: RunRequest, path: Path | None, options: Options
) -> tuple[RunRequest, dict[str, str]]:
    index, sender_index = options.get("bot_token_index"), options.get("sender_bot_token_index")
    if path is None and index is None and sender_index is None:
        return request, {}
    if options and not request.flags.sender:
        kind = SenderKind.PERSON if sender_index is None else SenderKind.BOT
        request = replace(request, flags=replace(request.flags, sender=kind))
    index = -1 if index is None else index
    if request.sandbox and path is None:
        if index == sender_index:
            raise credentials.same_bot(index, index)
        return request, {}
    bot, sender = credentials.pick_tokens(credentials.discord_tokens(path, os.environ), index, sender_index)
    picked = {known.DISCORD_BOT.variable: bot, known.DISCORD_SENDER.variable: sender}
    return request, {name: token.reveal() for name, token in picked.items() if token}


def _with_click_record(
    request: RunRequest, asked: RunOptions, resources: ExitStack
) -> tuple[RunRequest, list[Probe], list[str]]:
    """Also returns the probes and the checks that the flags for the record select."""
    options, record = asked.extra, asked.click_record
    named = any(name.rpartition("/")[2] == CLICK_WAIT for name in request.checks)
    waits = named or options.get("wait_slash_client_click_proof")
    checks = options.get("check_slash_client_click_proof")
    if not (waits or checks) or (existing := request.click_record) is None:
        return request, [], []
    command, demo, probed = command_for(request, asked.slash_command), sandboxed.runs_demo_bot(request), []
    click_first = bool(checks and demo and not record and not existing.exists())
    path = sandboxed.demo_record(resources, record) if demo and (waits or click_first) else existing
    request = replace(request, click_record=path, variables={**request.variables, "slash_command": command})
    if checks:
        wanted, first = command if asked.slash_command else None, command if click_first else None
        probed.append(probes.click_artifact(path if click_first else existing, wanted, click_first=first))
    if not waits:
        return request, probed, []
    if not (
        named
        or request.sandbox
        or resolve.target(request.project, Platform.DISCORD, request.flags).channel_id
    ):
        wait = probes.click_wait_anywhere(
            path, command, request.timeout or _CLICK_TIMEOUT, partial(click.echo, err=True)
        )
        return request, [wait, *probed], []
    how = CheckOptions(needs_record=True, notify=not options.get("skip_slash_client_click_instruction"))
    return replace(request, options={**request.options, CLICK_WAIT: how}), probed, [CLICK_WAIT]


def _application_probes(request: RunRequest, options: Options) -> Iterator[Probe]:
    registered = [name for name in commands.SHAPES if options.get(f"register_{name}_slash_command")]
    schemas = _schemas(request, options.get("slash_schema_path"), registered) if registered else None
    for name in commands.SHAPES:
        if name in registered or options.get(f"check_{name}_slash_registration"):
            yield probes.one_registration(name, schemas if name in registered else None)
    if options.get("check_all_slash_registration"):
        yield probes.all_registered()
    if options.get("bot_api_smoke"):
        yield probes.api_smoke()


def _schemas(request: RunRequest, path: Path | None, names: Sequence[str]) -> probes.Schemas:
    if path:
        found = read_expected(str(path.absolute()))
    elif probes.COMMANDS_HOOK in request.project.hooks:
        return probes.schemas_from_hook(request.project)
    elif request.sandbox:
        found = parse_schemas(demo_commands.current(), "the demo bot")
    else:
        raise InputError(
            f"--register-{names[0]}-slash-command needs the command's schema",
            f"Give --slash-schema-path a JSON file, or add the hook `{probes.COMMANDS_HOOK}`.",
        )
    for name in names:
        if not probes.schema_for(name, found):
            raise InputError(f"{path} has no whole schema for /{name}", "Add it, as Discord takes it.")

    async def schemas() -> Sequence[Expected]:
        return found

    return schemas


def _refuse_what_cannot_run(request: RunRequest, options: Options, flagged: Sequence[str]) -> None:
    """A skip would let the run pass without a check that was asked for."""
    if request.sandbox or not options:
        return
    target = resolve.target(request.project, Platform.DISCORD, request.flags)
    if options.get("restart_verify") and not options.get("restart_runtime_confirmed"):
        raise InputError(
            "--restart-verify proves nothing unless Lemon was restarted after the seed",
            "Restart it, then add --restart-runtime-confirmed.",
        )
    if DISCORD_DM in flagged and not (target.dm_channel_id or target.dm_recipient_id):
        raise InputError("--wait-dm-inbound needs a DM", "Add --dm-channel-id or --dm-recipient-id.")
    if not target.channel_id and (options.get("bot_api_smoke") or set(flagged) - {DISCORD_DM}):
        raise InputError("these checks need a channel", "Add --channel-id; --list-channels shows the ids.")
