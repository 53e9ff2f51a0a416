"""A matrix's `[[setup]]`: steps that run once, before its checks."""

from collections.abc import Sequence
from dataclasses import replace

from harness.core.reasons import Reason, Status
from harness.core.results import Explanation, TryResult
from harness.errors import Blocked
from harness.judge.tries import judge_try
from harness.matrix.checks import Check, Matrix
from harness.matrix.select import PlannedCell, cells_of
from harness.run.lanes import LanePool
from harness.run.needs import need_of
from harness.run.platform_session import PlatformSession
from harness.run.play import Player
from harness.run.verdicts import unplayed


async def run_setup(session: PlatformSession, matrix: Matrix, *, named: bool = False) -> TryResult | None:
    """Call while nothing else runs. None if all went well; else the result for each of the matrix's checks.

    `named`: the user asked for one of its checks by name, so a step may wait for a person.
    """
    for part in matrix.setup:
        for cell in cells_of(part, [session.platform]):
            try:
                result = await _play(session, PlannedCell(cell, part, named))
            except Blocked as blocked:
                result = unplayed(blocked)
            if result.status is not Status.PASSED:
                return _as_result_of_a_check(result)
    if sandbox := session.context.sandbox:
        await sandbox.add_roles(session.platform, roles_to_make(matrix.checks))
    return None


def roles_to_make(checks: Sequence[Check]) -> tuple[str, ...]:
    """The roles that a bot is to hand out must exist. A mute role is the bot's own to make."""
    names: list[str] = []
    for check in checks:
        names += check.table.profile.roles if check.table.profile else ()
        for step in check.steps:
            if step.expect.member and step.expect.member.state != "muted":
                names += [role for role in step.expect.member.role if "{" not in role]
    return tuple(dict.fromkeys(names))


async def _play(session: PlatformSession, cell: PlannedCell) -> TryResult:
    need, pool = need_of(session, cell), LanePool(session)
    hold = pool.take(need)
    assert hold is not None, "every lane is free"
    await pool.open(hold, "setup")
    (lane,) = hold.lanes
    player = Player(session, cell.id, cell.check, 0, (lane,), (await session.newest(lane),))
    await player.play()
    recording = session.recording
    result = judge_try(recording.ledger, [player.conversation], cell.check, recording.now())
    # A trace of unknown owner may come from the same process's work on the other platform.
    if result is None or result.reason is Reason.UNCLAIMED_ERROR:
        return TryResult(Status.PASSED)
    return result


def _as_result_of_a_check(result: TryResult) -> TryResult:
    explanation = result.explanation or Explanation()
    cause = f"The matrix's [[setup]] did not pass, so this check was not run. {explanation.cause}".strip()
    return replace(result, explanation=replace(explanation, cause=cause), first_reply_ms=None)
