"""Running matrices from Python."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import anyio

from harness.api.loop import open_loop, shielded
from harness.api.requests import Announcer, Duration, Names, PathLike, public_cell, run_options, several
from harness.api.values import Results
from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.app.rerun import rerun_line
from harness.config.project import Project, load_project
from harness.core.reasons import Status
from harness.report.terminal import as_text
from harness.run.execute import execute
from harness.run.request import Outcome, RunRequest

_STATUSES: dict[Status, Literal["passed", "failed", "blocked"]] = {
    Status.PASSED: "passed",
    Status.FAILED: "failed",
}


def run_checks(
    matrices: PathLike | Sequence[PathLike] = (),
    *,
    checks: Names = (),
    level: int | None = None,
    platforms: Names = (),
    live: bool = False,
    bot_cmd: str | None = None,
    model: str | None = None,
    config: PathLike | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: Duration | None = None,
    settle: Duration | None = None,
) -> Results:
    """Run matrices as `harness run` does, proofs included: in the sandbox, unless `live` is True.

    A verdict is returned, never raised. Raises `InputError` while nothing has been sent.
    """
    __tracebackhide__ = True

    def run() -> Results:
        options = run_options(platforms, live, bot_cmd, config, variables, timeout, settle, model)
        options = replace(options, matrices=several(matrices), checks=several(checks), level=level)
        return play(options, load_project(options.config))[0]

    return shielded(run)


def play(options: RunOptions, project: Project) -> tuple[Results, Outcome]:
    with ExitStack() as resources:
        outcome = _execute(request := build_request(options, project, resources))
    return Results(
        status=_STATUSES.get(outcome.status, "blocked"),
        environment=outcome.environment.value,
        cells=tuple(public_cell(cell, rerun_line(options, request, cell.id)) for cell in outcome.cells),
        proofs=outcome.proofs,
        notes=tuple(map(as_text, (*outcome.notes, *outcome.unwritten))),
    ), outcome


def _execute(request: RunRequest) -> Outcome:
    with open_loop() as portal:
        interrupt = portal.call(anyio.Event)
        future = portal.start_task_soon(execute, request, Announcer(), interrupt)
        try:
            wait([future])
        finally:
            # After Ctrl-C the run still stops its bot and writes its proofs.
            portal.call(interrupt.set)
            wait([future])
    return future.result()
