"""Recording what only the sandbox and the scripted model can see, and the harness's own stalls."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import anyio

from harness.core.model import Model, ModelAnswered
from harness.core.sandbox_events import Refused, Switched
from harness.errors import Blocked, ungrouped
from harness.judge import errors
from harness.judge.ledger import Ledger
from harness.judge.troubles import BY_THE_ISOLATION, told
from harness.run.recording import Recording
from harness.run.request import Context, RunRequest

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox
    from harness.sandbox.model.server import ScriptedModel

_MOST_TRACES = 3


@asynccontextmanager
async def recording_sandbox_events(
    sandbox: "Sandbox | None", recording: Recording, model: Model | None = None
) -> AsyncIterator[None]:
    platform = recording.ledger.header.platform
    if sandbox is None and model:
        listeners = cast("ScriptedModel", model).listeners
        listeners.append(lambda of, event: recording.add(event) if of in (None, platform) else None)

    async def follow(sandbox: "Sandbox", known: int) -> None:
        # The drivers tell of a sandbox that has gone.
        with suppress(Blocked):
            while True:
                for noted, event in (events := await sandbox.events(platform, known)):
                    ago = round(time.monotonic() - noted, 6)
                    recording.add(replace(event, ago=ago) if isinstance(event, ModelAnswered) else event)
                known += len(events)

    with ungrouped():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(recording.watch_clock)
            if sandbox:
                recording.add(Switched(sandbox.switches_on()))
                tasks.start_soon(follow, sandbox, sandbox.earlier_events(platform))
            yield
            tasks.cancel_scope.cancel()


def shares_bot(request: RunRequest, context: Context) -> bool:
    """Whether the run's platforms are served by one process, whose output could be about either."""
    sandbox = context.sandbox
    return len(request.platforms) > 1 and bool(sandbox and sandbox.runs_bot() and not sandbox.copy_for_each())


def chat_lag(ledger: Ledger) -> float:
    """How late a message may be seen. The slowest way is a poll: its interval, and three calls."""
    on = dict(name.partition("=")[::2] for name in ledger.switches or ())
    added = 3 * float(on.get("latency", 0)) + float(on.get("group-lag", 0))
    return (2.0 if ledger.header.paced else 0.2) + added


def sandbox_notes(ledger: Ledger) -> list[str]:
    """What is worth saying even if no cell failed for it."""
    platform, incidents = ledger.header.platform, ledger.incidents
    refusals = [incident.event for incident in incidents if isinstance(incident.event, Refused)]
    gaps = (each for each in refusals if each.unsupported and each.call not in BY_THE_ISOLATION)
    lacked = sorted(set(map(_what_was_lacked, gaps)))
    notes = [f"The {platform} sandbox does not implement, and refused: {', '.join(lacked)}"] if lacked else []
    unowned = (incident.event for incident in incidents if not incidents.owners(incident))
    lost = [event for event in unowned if isinstance(event, Refused) and errors.lost_a_message(event)]
    notes += [
        f"The {platform} bot had a message refused that belongs to no check. {told(each)}"
        for each in lost[:1]
    ]
    notes += [
        f"The model refused a request of the {platform} bot that belongs to no check: {each.invalid}"
        for each in ledger.invalid_side_calls[:1]
    ]
    traces: dict[str, str] = {}
    for incident in incidents:
        if not incident.trace or incidents.owners(incident) or errors.library_says_no(incident.trace):
            continue
        if incidents.is_unasked(incident):
            when = "at start-up or with no prompt, so no check fails for it"
        elif not incidents.is_explained(incident):
            when = "that no check was shown to cause"
        else:
            continue
        traces.setdefault(
            incident.signature, f"The {platform} bot raised an exception {when}:\n{incident.trace}"
        )
    return [*notes, *list(traces.values())[:_MOST_TRACES]]


def _what_was_lacked(refused: Refused) -> str:
    return f"{refused.call} for a chat that it lacks" if "chat not found" in refused.error else refused.call
