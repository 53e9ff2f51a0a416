"""Recording what only the sandbox and the scripted model can see, as it happens."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import anyio

from harness.chat.inside import Refused, Switched
from harness.chat.model import Model, ModelAnswered
from harness.errors import Blocked, ungrouped
from harness.judge.ledger import Ledger
from harness.run.recording import Recording

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox
    from harness.sandbox.model.server import ScriptedModel


@asynccontextmanager
async def recording_inside(
    sandbox: "Sandbox | None", recording: Recording, model: Model | None = None
) -> AsyncIterator[None]:
    platform = recording.ledger.header.platform
    if sandbox is None:
        if model:
            listeners = cast("ScriptedModel", model).listeners
            listeners.append(lambda of, event: recording.add(event) if of in (None, platform) else None)
        yield
        return

    async def follow(known: int) -> None:
        # The drivers tell of a sandbox that has gone.
        with suppress(Blocked):
            while True:
                for noted, event in (events := await sandbox.events(platform, known)):
                    ago = round(time.monotonic() - noted, 6)
                    recording.add(replace(event, ago=ago) if isinstance(event, ModelAnswered) else event)
                known += len(events)

    recording.add(Switched(sandbox.switches_on()))
    with ungrouped():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(follow, sandbox.earlier_events(platform))
            yield
            tasks.cancel_scope.cancel()


def chat_lag(ledger: Ledger) -> float:
    """How late a message may be seen. The slowest way is a poll: its interval, and three calls."""
    on = dict(name.partition("=")[::2] for name in ledger.switches or ())
    added = 3 * float(on.get("latency", 0)) + float(on.get("group-lag", 0))
    return (2.0 if ledger.header.paced else 0.2) + added


def sandbox_notes(ledger: Ledger) -> list[str]:
    """What is worth saying even if no cell failed for it."""
    platform, troubles = ledger.header.platform, (trouble for _, trouble in ledger.troubles)
    calls = sorted(
        {trouble.call for trouble in troubles if isinstance(trouble, Refused) and trouble.unsupported}
    )
    return [f"The {platform} sandbox does not implement, and refused: {', '.join(calls)}"] if calls else []
