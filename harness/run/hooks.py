"""Running a hook from harness.toml: no shell, a timeout, values in the environment, JSON on stdout."""

import json
import logging
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import anyio

from harness.config.model import HookTable
from harness.core.reasons import Reason
from harness.errors import Blocked, InputError
from harness.files.durations import show_duration
from harness.redact import scrub
from harness.run.request import Hook, HookCall, RunRequest

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox

log = logging.getLogger(__name__)

RESTARTS = frozenset({"restart", "stop", "start"})
_MOST_OUTPUT = 2**20


class HookSaidNo(Blocked):
    """It ran to its end, and did not exit 0."""


async def run_hook(
    name: str, hook: HookTable, cwd: Path, env: Mapping[str, str], stdin: bytes = b""
) -> dict[str, str]:
    """The variables that it printed. Raises `Blocked`."""
    log.debug("hook %s: %s", name, shlex.join(hook.command))
    # Files, not pipes: a hook that starts the bot leaves a child that would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        try:
            process = await anyio.open_process(
                hook.command,
                stdin=given,
                stdout=out,
                stderr=err,
                cwd=cwd,
                env={**os.environ, **env},
                start_new_session=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            cause = (
                f"The hook `{name}` could not start {hook.command[0]}: {getattr(error, 'strerror', error)}."
            )
            raise Blocked(Reason.HOOK_FAILED, cause, "Check its command in harness.toml.") from None
        code = None
        try:
            with anyio.move_on_after(hook.timeout):
                code = await process.wait()
        finally:
            if code is None:
                with suppress(ProcessLookupError), anyio.CancelScope(shield=True):
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
                    await process.wait()
        if code != 0:
            how = f"exited with {code}" if code else f"ran over its timeout of {show_duration(hook.timeout)}"
            said = scrub(_tail(err) or _tail(out))[-600:]
            failure = Blocked if code is None else HookSaidNo
            raise failure(Reason.HOOK_FAILED, f"The hook `{name}` {how}" + (f": {said}" if said else "."))
        return _variables(_tail(out))


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _MOST_OUTPUT, 0))
    return file.read(_MOST_OUTPUT).decode("utf-8-sig", errors="replace").strip()


def _variables(output: str) -> dict[str, str]:
    """The object may be the whole output, or its last line after some chatter."""
    for candidate in (output, output.rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            if isinstance(values := json.loads(candidate), dict):
                texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
                return {key: text for key, text in texts.items() if key != "nonce"}
    return {}


def hook_environment(call: HookCall) -> dict[str, str]:
    return {f"HARNESS_VAR_{name.upper()}": value for name, value in call.variables.items()} | {
        "HARNESS_NONCE": call.variables["nonce"],
        "HARNESS_CHECK": call.cell.check,
        "HARNESS_PLATFORM": call.cell.platform,
        "HARNESS_PLACE": call.lane.place,
        "HARNESS_CHAT_ID": str(call.lane.chat),
        "HARNESS_THREAD_ID": str(call.lane.thread or ""),
        "HARNESS_ENVIRONMENT": call.connection.environment,
    }


async def _configured_hook(name: str, hook: HookTable, cwd: Path, call: HookCall) -> dict[str, str]:
    sandbox, env = call.context.sandbox, hook_environment(call)
    launch = sandbox.hook_launch(call.cell.platform) if sandbox else None
    if launch is None:
        return await run_hook(name, hook, cwd, env)
    # It sees what the bot sees, so that it can seed and inspect the bot's files.
    command = (*launch.prefix, *map(launch.moved, hook.command))
    inside = hook.model_copy(update={"command": command})
    return await run_hook(name, inside, launch.folder, launch.environment({**os.environ, **env}))


def hooks_for(request: RunRequest, sandbox: "Sandbox | None") -> dict[str, Hook]:
    """In the sandbox the configured restart hooks are never run: they would restart the live bot."""
    project = request.project
    hooks: dict[str, Hook] = {
        name: partial(_configured_hook, name, hook, project.root) for name, hook in project.hooks.items()
    }
    for name in RESTARTS if sandbox else ():
        hooks.pop(name, None)
        if sandbox and sandbox.runs_bot():
            hooks[name] = sandbox_hook(sandbox, name)
    if sandbox:
        hooks.setdefault("throttle", lambda call: sandbox.throttle_second_send(call.cell.platform))
        hooks.setdefault(
            "throttle_edit", lambda call: sandbox.throttle_edit(call.cell.platform, call.variables["nonce"])
        )
    return hooks | dict(request.hooks)


def sandbox_hook(sandbox: "Sandbox", name: str) -> Hook:
    action = {"restart": sandbox.restart_bot, "stop": sandbox.stop_bot, "start": sandbox.start_bot}[name]

    async def hook(call: HookCall) -> None:
        try:
            await action(call.cell.platform)
        except InputError as error:
            raise Blocked(Reason.HOOK_FAILED, error.cause, error.fix) from None

    return hook
