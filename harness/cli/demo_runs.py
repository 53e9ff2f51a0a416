"""The runs behind `harness demo`: the tour, one defect, and every defect compared with its row."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from harness.chat.reasons import Status
from harness.chat.results import CellId, CellResult
from harness.chat.values import Place, Platform
from harness.config.project import Project, read_project
from harness.matrix.load import load_matrix
from harness.run.execute import Interrupted, execute
from harness.run.request import HookCall, Outcome, RunRequest
from harness.run.slash import with_click, with_registration
from harness.sandbox.demo.catalogue import Row
from harness.sandbox.host import demo_bot

# The matrices wait as long as an LLM needs. The demo bot answers at once, but the job that is cancelled
# must outlast the time that a busy machine takes to send the cancel.
_TOUR_WAITS = {"quiet": "500ms", "work_seconds": "3", "watch": "500ms"}
_DEFECT_WAITS = {"quiet": "2s", "work_seconds": "3", "watch": "1s"}
_PATIENT = 30.0
_IMPATIENT = 4.0
"""Most faults are declared only at the timeout."""
_ROWS_AT_ONCE = 6
_COMMANDS = "media status,cancel"
_SLASH_FLAGS = {"slash_click": ["--wait-slash-click"], "slash_registration": ["--expect-commands", _COMMANDS]}


def _request(project: Project, waits: dict[str, str], *bot_args: str) -> RunRequest:
    return RunRequest(
        project,
        tuple(Platform),
        matrices=(load_matrix("agent", waits), load_matrix("restart", waits)),
        variables=waits,
        sandbox=True,
        bot=demo_bot(*bot_args),
        use_secrets=False,
        jobs=16,
    )


def tour(project: Project) -> RunRequest:
    """Everything that the built-in gates ask for."""
    request = _request(project, _TOUR_WAITS)
    checks = (*(check.name for check in request.matrices[0].checks), "restart")
    request = with_click(replace(request, checks=checks, timeout=_PATIENT, settle=0.2), None, notify=True)
    return with_registration(request, _COMMANDS, in_guild=False, upsert=False)


def showing(project: Project, row: Row) -> RunRequest:
    request = replace(
        _request(project, _DEFECT_WAITS, "--defect", row.name),
        platforms=row.platforms,
        checks=row.checks,
        timeout=_IMPATIENT if row.reason else _PATIENT,
        settle=1.0,
        after_prompt=_bystanders_answer if row.crowded else None,
    )
    return with_click(request, None, notify=True) if "slash_click" in row.checks else request


def rerun_command(request: RunRequest, cell: CellId) -> str:
    selection = _SLASH_FLAGS.get(cell.check) or ["--matrix", cell.matrix, "--check", cell.name]
    words = ["harness", cell.platform, "--sandbox", *selection]
    words += ["--bot-cmd", shlex.join(request.bot.argv)] if request.bot else []
    words += ["--timeout", f"{request.timeout:g}", "--settle", f"{request.settle:g}"]
    for name, value in request.variables.items():
        words += ["--var", f"{name}={value}"]
    return shlex.join(words)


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

    async def run(row: Row) -> None:
        async with limit:
            if not interrupt.is_set():
                (root := folder / row.name).mkdir()
                outcomes[row] = await execute(showing(read_project(None, root), row), interrupt=interrupt)
                done(row)

    async with anyio.create_task_group() as tasks:
        for row in rows:
            tasks.start_soon(run, row)
    if interrupt.is_set():
        raise Interrupted("interrupted before every defect was tried")
    return [
        Comparison(row, result.platform, tuple(cell for cell in result.cells if row.is_shown_by(cell.id)))
        for row in rows
        for result in outcomes[row].results
    ]
