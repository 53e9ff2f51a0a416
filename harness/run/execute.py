"""A whole run: from a request to its proofs."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import anyio

from harness.config import resolve
from harness.core.reasons import Reason
from harness.core.results import CellId, PlatformResult, Shard, TryResult
from harness.core.values import Environment, SenderKind
from harness.errors import Blocked, HarnessError, InputError, ungrouped
from harness.matrix.select import PlannedCell, select, selection_digest, selects, shard
from harness.matrix.validate import nearest
from harness.run.platform_run import PlatformRun, RunState
from harness.run.proof_settings import with_settings
from harness.run.request import Context, Listener, Outcome, Probe, RunRequest
from harness.run.session import Session
from harness.run.storing import Store
from harness.run.tested import Build


class Interrupted(HarnessError):
    exit_code = 130


def selected_cells(request: RunRequest) -> list[PlannedCell]:
    if not request.matrices:
        return []
    return select(request.matrices, request.platforms, request.checks, request.level)


def planned_ids(request: RunRequest) -> set[CellId]:
    """Every cell that the run will give a result: its shard's share, probes included."""
    cells, probes, _ = _share(request)
    return {*(cell.id for cell in cells), *(probe.id for probe in probes)}


def _share(request: RunRequest) -> tuple[list[PlannedCell], list[Probe], Shard | None]:
    cells, probes = [], list(request.probes)
    for cell in selected_cells(request):
        # A check that is asked for by name beats the project's list.
        skipped = request.skip if cell.named else (*request.skip, *request.project.skip)
        if any(selects(name, cell.id) for name in skipped):
            probes.append(Probe(cell.id, _leave_out, offline=True))
        else:
            cells.append(cell)
    if request.shard is None:
        return cells, probes, None
    index, count = request.shard
    everything = [*(probe.id for probe in probes), *(cell.id for cell in cells)]
    if count > len(everything):
        raise InputError(
            f"{len(everything)} cell(s) cannot be split into {count} shards", "Use fewer shards."
        )
    own = shard(everything, index, count)
    platforms = tuple(dict.fromkeys(id.platform for id in everything))
    split = Shard(index, count, selection_digest(everything), platforms)
    return [cell for cell in cells if cell.id in own], [probe for probe in probes if probe.id in own], split


def _require_expected_hooks(request: RunRequest, cells: Sequence[PlannedCell]) -> None:
    """A misspelt name must not turn an assertion into a skip."""
    known = {*request.project.hooks, *request.hooks}
    for check in (each for cell in cells for each in (*cell.check.setup, cell.check)):
        for index, step in enumerate(check.table.step):
            if (name := step.expect.hook) and name not in known:
                fix = f"{nearest(name, known)}Add it under [hooks] in harness.toml."
                raise check.document.error(
                    check.loc(index, "expect", "hook"), f"there is no hook `{name}`", fix
                )


async def _leave_out(_: Context) -> TryResult:
    raise Blocked(Reason.LEFT_OUT, "")


async def execute(
    request: RunRequest, listener: Listener | None = None, interrupt: anyio.Event | None = None
) -> Outcome:
    """Raises `InputError` only while nothing has been sent. `interrupt` ends the run in good order."""
    listener = listener or Listener()
    cells, probes, split = _share(request)
    _require_expected_hooks(request, cells)
    busy = {*(cell.id.platform for cell in cells), *(p.id.platform for p in probes if not p.offline)}
    involved = busy | {probe.id.platform for probe in probes} | set(split.platforms if split else ())
    platforms = [platform for platform in request.platforms if platform in involved]
    request = replace(request, platforms=tuple(platform for platform in platforms if platform in busy))

    session = Session(request, targeted={cell.id.platform for cell in cells})
    environment = session.environment
    build = Build(request, environment)
    state, parts = RunState(secrets.token_hex(6), asyncio.Barrier(len(platforms))), list[PlatformRun]()
    store = Store(request, state.run, environment, session.secrets) if request.store else None

    async def stop_when_asked(asked: anyio.Event) -> None:
        await asked.wait()
        state.interrupted = True
        for scope in [part.scope for part in parts] if state.under_way else [whole.cancel_scope]:
            scope.cancel()

    def forget_if_nothing_was_sent() -> None:
        if store and not state.under_way:
            store.forget_beginning()

    with ungrouped(), ExitStack() as on_exit:
        on_exit.callback(forget_if_nothing_was_sent)
        async with anyio.create_task_group() as whole:
            whole.start_soon(stop_when_asked, interrupt or anyio.Event())
            async with session.open(listener) as contexts:
                for platform in platforms:
                    context = contexts.get(platform, Context(None, None))
                    own = [cell for cell in cells if cell.id.platform is platform]
                    probed = [probe for probe in probes if probe.id.platform is platform]
                    parts.append(PlatformRun(request, platform, context, own, probed, state, listener))
                sandbox = next((each.sandbox for each in contexts.values() if each.sandbox), None)
                build.answered_by(sandbox)
                if store:
                    ids = [*(cell.id for cell in cells), *(p.id for p in probes if p.run is not _leave_out)]
                    store.note_beginning(ids, build)
                async with anyio.create_task_group() as running:
                    for part in parts:
                        running.start_soon(part.run)
                build.finish()
                setup = sandbox.setup() if sandbox else None
                outcome = _outcome(request, parts, split, build, environment, setup)
                if store:
                    outcome = store.write(outcome, parts, build.commit)
            whole.cancel_scope.cancel()
    if not state.under_way:
        raise Interrupted("interrupted before anything was sent")
    return replace(outcome, interrupted=state.interrupted)


def _result(request: RunRequest, part: PlatformRun, split: Shard | None) -> PlatformResult:
    ledger, connection = part.recording.ledger, part.connection
    header = ledger.header
    target = (
        part.settings.target
        if part.settings
        else resolve.target(request.project, header.platform, request.flags)
    )
    lanes = {lane for conversation in ledger.conversations.values() for lane in conversation.began.lanes}
    private = {str(id) for lane in lanes for id in (lane.chat, lane.thread) if id}
    private |= {conversation.nonce for conversation in ledger.conversations.values()}
    return PlatformResult(
        header.run,
        header.platform,
        connection.environment if connection else header.environment,
        part.settings.sender if part.settings else SenderKind.PERSON,
        target.identity or "",
        part.results,
        shard=split,
        scripted_model=header.scripted_model,
        private=frozenset(private | (connection.private if connection else set())),
    )


def _outcome(
    request: RunRequest,
    parts: Sequence[PlatformRun],
    split: Shard | None,
    build: Build,
    environment: Environment,
    setup: str | None,
) -> Outcome:
    results = tuple(
        replace(with_settings(_result(request, part, split), request, setup), code=build.code)
        for part in parts
    )
    cells = (cell for result in results for cell in result.cells)
    unserved = tuple(cell.id for cell in cells if cell.id.check in request.required and cell.unserved)
    notes = [note for part in parts for note in part.notes] + build.notes()
    notes += [f"{id.name} was asked for and could not run, so this run cannot pass." for id in unserved]
    transcripts = {part.recording.ledger.header.platform: part.recording.transcript() for part in parts}
    return Outcome(environment, results, transcripts, notes=tuple(notes), unserved=unserved)
