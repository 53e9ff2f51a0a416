"""What a sandbox run needs so that the demo bot can play Lemon with no hook set up."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from harness.core.reasons import Reason
from harness.errors import Blocked
from harness.lemon import control_plane
from harness.lemon.demo import state
from harness.run.request import Hook, HookCall, RunRequest
from harness.run.session import serving_sandbox
from harness.sandbox.isolation.scratch import scratch_folder

SHORT_WAITS = {"slow_seconds": "1", "cancel_seconds": "3", "cancel_watch": "3500ms", "repeat_window": "1s"}
_PATIENCE = 20.0


def is_fresh(request: RunRequest) -> bool:
    """The run starts a sandbox of its own, whose chats are empty."""
    return request.sandbox and not serving_sandbox(request)


def runs_demo_bot(request: RunRequest) -> bool:
    command = request.bot.text if request.bot else request.project.bot_cmd
    return is_fresh(request) and (command is None or "harness.sandbox.demo" in command)


def tell_demo_bot(resources: ExitStack, name: str, value: Path) -> Path:
    """The bot inherits our environment."""
    before, os.environ[name] = os.environ.get(name), str(value)
    resources.callback(lambda: os.environ.pop(name) if before is None else os.environ.update({name: before}))
    return value


def scratch(resources: ExitStack) -> Path:
    return resources.enter_context(scratch_folder())


def demo_record(resources: ExitStack, asked: Path | None) -> Path:
    """Lemon's doctor takes a record under `.lemon` for a real click, so the demo bot writes none there."""
    if asked is None or ".lemon" in (*asked.absolute().parts, *asked.resolve().parts):
        asked = scratch(resources) / "click.json"
    return tell_demo_bot(resources, state.CLICK_RECORD, asked.absolute())


def sharing_files_with_demo_bot(request: RunRequest) -> RunRequest:
    """The demo bot writes its control plane's address and its click record where this process reads them."""
    shared = [os.environ[state.STATE]] if state.STATE in os.environ else []
    if state.CLICK_RECORD in os.environ:
        shared.append(os.path.dirname(os.environ[state.CLICK_RECORD]) + "/")
    if not (shared and runs_demo_bot(request)):
        return request
    kept = (*request.isolation.keep_writes, *shared)
    return replace(request, isolation=replace(request.isolation, keep_writes=kept))


class DemoLemon:
    """The demo bot's control plane, and the hooks that go through it."""

    def __init__(self, resources: ExitStack) -> None:
        # A run on both platforms has one environment, and so one folder.
        shared = os.environ.get(state.STATE)
        self._state = Path(shared or tell_demo_bot(resources, state.STATE, scratch(resources)))

    async def url(self, call: HookCall) -> str:
        address = state.address_file(self._state, call.cell.platform)
        with anyio.move_on_after(_PATIENCE):
            while not address.exists():
                await anyio.sleep(0.02)
            return address.read_text()
        raise Blocked(Reason.HOOK_FAILED, "The demo bot's control plane did not start.")

    @property
    def hooks(self) -> dict[str, Hook]:
        return {
            "lemon_checkpoint_create": self._checkpoint,
            "lemon_checkpoint_delete": do_nothing,
            "lemon_trigger_all": partial(self._trigger, "all"),
            "lemon_trigger_clear": partial(self._trigger, "mentions"),
        }

    async def _checkpoint(self, call: HookCall) -> dict[str, str]:
        url, params = await self.url(call), {"path": call.variables["file"]}
        return dict((await control_plane.call(url, "demo.checkpoint", params))["payload"])

    async def _trigger(self, mode: str, call: HookCall) -> None:
        await control_plane.call(
            await self.url(call), "demo.trigger", {"thread": call.lane.thread, "mode": mode}
        )


async def do_nothing(call: HookCall) -> None:
    """Stands in for a hook that is optional."""
