"""`--test-iterations N --repair HOOK`: run, let the hook repair the bot, and run again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio

from harness.chat.reasons import Status
from harness.chat.results import CellId
from harness.cli.progress import say
from harness.cli.running import Rerun, cells_of, interruptible, run_with_progress, show_outcome
from harness.errors import Blocked, InputError
from harness.report.terminal import as_text
from harness.run.execute import planned_ids
from harness.run.hooks import run_hook
from harness.run.repair import dodged, failure_report, tampered
from harness.run.request import Outcome, RunRequest


async def _repair(request: RunRequest, name: str, report: str, attempt: int, interrupt: anyio.Event) -> None:
    async def stop() -> None:
        await interrupt.wait()
        tasks.cancel_scope.cancel()

    project, env = request.project, {"HARNESS_ATTEMPT": str(attempt)}
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stop)
        await run_hook(name, project.hooks[name], project.root, env, report.encode())
        tasks.cancel_scope.cancel()
    if interrupt.is_set():
        raise Interrupt


class Interrupt(Exception):
    pass


def run_attempts(
    load: Callable[[], RunRequest], rerun: Rerun, hook: str, attempts: int, *, as_json: bool
) -> tuple[Outcome, int]:
    """The last outcome and how many attempts were made. `load` reads the matrices anew."""
    request = first = load()
    outcome, broken, failed = run_with_progress(request), "", set[CellId]()
    for attempt in range(1, attempts + 1):
        if not broken:
            show_outcome(outcome, rerun, as_json=as_json)
        if outcome.exit_code != 1 or attempt == attempts:
            break
        cells = cells_of(outcome)
        failed |= {c.id for c in cells if c.status is Status.FAILED}
        say(f"\nAttempt {attempt} of {attempts} failed. Running the hook `{hook}`.", err=True)
        report = failure_report(
            [] if broken else cells, broken or "\n".join(outcome.notes), attempt, attempts
        )
        try:
            interruptible(partial(_repair, first, hook, report, attempt))
            # Only git can say which commit is tested now.
            request = replace(load(), restart_bot=True, commit=None)
            if changed := tampered(failed, planned_ids(request)):
                raise InputError(f"the repair removed or changed {changed.name}, a check that had failed")
        except Interrupt:
            return replace(outcome, interrupted=True), attempt
        except (Blocked, InputError) as error:
            _say_stopped(error.cause)
            break
        try:
            again, broken = run_with_progress(request), ""
        except InputError as error:
            say(f"error: {(broken := as_text(error.cause))}", err=True)
            continue
        if not again.interrupted and (cell := dodged(failed, cells_of(again))):
            _say_stopped(f"{cell.id.name} had failed, and after the repair it was skipped ({cell.reason})")
            break
        outcome = again
    return outcome, attempt


def _say_stopped(cause: str) -> None:
    say(f"error: the repair loop stopped, failed: {as_text(cause)}", err=True)
