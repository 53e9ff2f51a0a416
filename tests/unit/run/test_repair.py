from harness.app.repair import RepairLoop
from harness.config.project import load_project
from harness.core.reasons import Reason, Status
from harness.core.results import CellResult, PlatformResult, TryResult
from harness.core.values import Environment, Platform, SenderKind
from harness.matrix.load import parse_matrix
from harness.run.execute import selected_cells
from harness.run.request import Outcome, RunRequest
from tests.scenario.shop import PING, with_hooks


def test_a_failed_check_that_is_skipped_after_the_repair_is_no_pass(tmp_path):
    with_hooks(tmp_path, fix="pass")
    matrix = parse_matrix(PING + PING.replace('"ping"', '"other"'), "shop.toml")
    request = RunRequest(load_project(tmp_path), (Platform.TELEGRAM,), (matrix,))
    ping, other = (cell.id for cell in selected_cells(request))

    def outcome(reason):
        tries = {ping: TryResult(reason.status, reason), other: TryResult(Status.PASSED)}
        cells = tuple(CellResult.once(id, only) for id, only in tries.items())
        result = PlatformResult("1", Platform.TELEGRAM, Environment.LIVE, SenderKind.BOT, "", cells)
        return Outcome(Environment.LIVE, (result,), {}, hash=str)

    # Only a live run can lose its sender or a permission between two attempts.
    outcomes = map(outcome, (Reason.NO_REPLY, Reason.UNSUPPORTED))
    loop, told = RepairLoop(request.project, "fix", 2), []
    last, _ = loop.run(lambda: request, lambda _: next(outcomes), lambda *_: None, told.append)
    assert last.exit_code == 1
    assert "telegram/thread/ping had failed, and after the repair it was skipped" in told[-1]
