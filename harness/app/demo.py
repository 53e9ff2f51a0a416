"""The runs behind `harness demo`: the tour, one defect, and every defect compared with its row."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.config.project import Project, load_project, read_project
from harness.core.reasons import Status
from harness.core.results import CellResult
from harness.core.values import Place, Platform
from harness.matrix.load import load_matrix
from harness.run.execute import Interrupted, execute
from harness.run.request import HookCall, Outcome, RunRequest
from harness.sandbox.demo.catalogue import Row
from harness.sandbox.host import demo_bot

# The matrices wait as long as an LLM needs. The demo bot answers at once, but the job that is cancelled
# must outlast the time that a busy machine takes to send the cancel.
_TOUR_WAITS = {"quiet": "500ms", "work_seconds": "3", "watch": "500ms"}
_DEFECT_WAITS = {"quiet": "2s", "work_seconds": "5", "watch": "10s"}
_PATIENT = 30.0
_IMPATIENT = 4.0
"""Most faults are declared only at the timeout."""
_NOT_IN_THE_TOUR = ("typing_lasts", "stranger")
"""One is slow, and the other is for a bot with an allow-list."""
_ROWS_AT_ONCE = 6
_COMMANDS = "media status,cancel"


def demo_project(proof_dir: Path | None) -> Project:
    """The user's folder and its place for proofs, with nothing that is meant for their own bot."""
    theirs = load_project()
    # The demo signs with the local key. Among proofs that must have other keys, that would read as forgery,
    # and among those of the user's own bot, it would be what `harness report` shows.
    apart = theirs.trusted_keys or theirs.bot_cmd
    usual = theirs.root / ".harness" / "demo-proofs" if apart else theirs.proof_dir
    return replace(read_project(None, theirs.root), proof_dir=proof_dir.absolute() if proof_dir else usual)


def demo_run(project: Project, row: Row | None, resources: ExitStack) -> tuple[RunOptions, RunRequest]:
    """The checks that show the row; with none, everything that the built-in gates ask for."""
    bot = demo_bot("--defect", row.name) if row else demo_bot()
    checks = (
        row.checks
        if row
        else (*(c.name for c in load_matrix("agent").checks if c.name not in _NOT_IN_THE_TOUR), "restart")
    )
    options = RunOptions(
        platforms=row.platforms if row else tuple(Platform),
        matrices=("agent", "restart"),
        checks=checks,
        sandbox=True,
        bot_cmd=shlex.join(bot.argv),
        variables=_DEFECT_WAITS if row else _TOUR_WAITS,
        timeout=_IMPATIENT if row and row.reason and not row.slow else _PATIENT,
        settle=1.0 if row else 0.2,
        jobs=16,
        wait_slash_click=not row or "slash_click" in row.checks,
        expect_commands=None if row else _COMMANDS,
    )
    request, crowd = (
        build_request(options, project, resources),
        _bystanders_answer if row and row.crowded else None,
    )
    return options, replace(request, bot=bot, use_secrets=False, after_prompt=crowd)


async def _bystanders_answer(call: HookCall) -> None:
    if call.context.sandbox and call.lane.place is not Place.DM:
        await call.context.sandbox.bystanders_say(
            call.cell.platform, call.lane, f"PONG {call.variables['nonce']}"
        )


@dataclass(frozen=True, slots=True)
class Comparison:
    row: Row
    platform: Platform
    cells: tuple[CellResult, ...]

    @property
    def expected(self) -> str:
        return self.row.reason or Status.PASSED

    @property
    def actual(self) -> list[str]:
        return sorted({cell.reason or cell.status for cell in self.cells})

    @property
    def agrees(self) -> bool:
        return self.actual == [self.expected]

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.row.name,
            "platform": self.platform,
            "expected": self.expected,
            "agrees": self.agrees,
            "cells": {cell.id.name: cell.reason or cell.status for cell in self.cells},
        }


async def compare_all(
    rows: Sequence[Row], folder: Path, interrupt: anyio.Event, done: Callable[[Row], None]
) -> list[Comparison]:
    """Each row gets its own sandbox, and its own project below `folder`."""
    outcomes: dict[Row, Outcome] = {}
    limit = anyio.Semaphore(_ROWS_AT_ONCE)

    async def run(row: Row, request: RunRequest) -> None:
        async with limit:
            if not interrupt.is_set():
                outcomes[row] = await execute(replace(request, write_proofs=False), interrupt=interrupt)
                done(row)

    with ExitStack() as resources:
        # The rows share one event loop, so work that would hold it up is done first or left out.
        requests = {}
        for row in rows:
            (folder / row.name).mkdir()
            _, requests[row] = demo_run(read_project(None, folder / row.name), row, resources)
        async with anyio.create_task_group() as tasks:
            for row, request in requests.items():
                tasks.start_soon(run, row, request)
    if interrupt.is_set():
        raise Interrupted("interrupted before every defect was tried")
    return [
        Comparison(row, result.platform, tuple(cell for cell in result.cells if row.is_shown_by(cell.id)))
        for row in rows
        for result in outcomes[row].results
    ]
