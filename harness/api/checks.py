"""Running matrices from Python."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait

import anyio

from harness.api.loop import open_loop, shielded
from harness.api.requests import (
    Announcer,
    Duration,
    Names,
    PathLike,
    base_request,
    public_cell,
    rerun_command,
    several,
    with_checks,
)
from harness.api.values import Results
from harness.chat.reasons import Status
from harness.report.terminal import as_text
from harness.run.execute import execute
from harness.run.request import Outcome, RunRequest


def run_checks(
    matrices: PathLike | Sequence[PathLike] = (),
    *,
    checks: Names = (),
    level: int | None = None,
    platforms: Names = (),
    live: bool = False,
    bot_cmd: str | None = None,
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
        request = base_request(
            platforms=platforms,
            live=live,
            bot_cmd=bot_cmd,
            config=config,
            variables=variables,
            timeout=timeout,
            settle=settle,
        )
        request = with_checks(request, several(matrices), several(checks), level)
        return results_of(request, run_request(request))

    return shielded(run)


def run_request(request: RunRequest) -> Outcome:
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


def results_of(request: RunRequest, outcome: Outcome) -> Results:
    cells = (cell for result in outcome.results for cell in result.cells)
    return Results(
        status="passed"
        if outcome.status is Status.PASSED
        else "failed"
        if outcome.status is Status.FAILED
        else "blocked",
        environment=outcome.environment.value,
        cells=tuple(public_cell(cell, rerun_command(request, cell.id)) for cell in cells),
        proofs=outcome.proofs,
        notes=tuple(map(as_text, (*outcome.notes, *outcome.unwritten))),
    )
