"""The verdict on a cell that is tried several times."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

from harness.core.reasons import NEVER_AVERAGED, Reason, Status
from harness.core.results import CellId, CellResult, TryResult
from harness.judge.tries import gravity


@dataclass(frozen=True, slots=True)
class Sprt:
    """Wald's sequential probability ratio test of a pass rate: `p1` or better against `p0` or worse."""

    p0: float = 0.70
    p1: float = 0.85
    alpha: float = 0.05
    """The chance of passing a bot whose rate is `p0`."""
    beta: float = 0.05
    """The chance of failing a bot whose rate is `p1`."""
    max_tries: int = 100

    def __post_init__(self) -> None:
        if not 0 < self.p0 < self.p1 < 1:
            raise ValueError("the rates must satisfy 0 < p0 < p1 < 1")
        if not (0 < self.alpha < 0.5 and 0 < self.beta < 0.5):
            raise ValueError("alpha and beta must be between 0 and 0.5")

    def decide(self, passes: int, failures: int) -> Status | None:
        evidence = passes * log(self.p1 / self.p0) + failures * log((1 - self.p1) / (1 - self.p0))
        if evidence >= log((1 - self.beta) / self.alpha):
            return Status.PASSED
        return Status.FAILED if evidence <= log(self.beta / (1 - self.alpha)) else None


def _decision(tries: Sequence[TryResult], sprt: Sprt) -> Status | None:
    statuses = [attempt.status for attempt in tries]
    return sprt.decide(statuses.count(Status.PASSED), statuses.count(Status.FAILED))


def wants_more(tries: Sequence[TryResult], sprt: Sprt) -> bool:
    halted = any(attempt.reason in NEVER_AVERAGED or attempt.status is Status.BLOCKED for attempt in tries)
    return not halted and len(tries) < sprt.max_tries and _decision(tries, sprt) is None


def cell_result(id: CellId, tries: Sequence[TryResult], sprt: Sprt | None) -> CellResult:
    """Without the sequential test, every try must pass."""
    worst = max(tries, key=gravity)
    if sprt is None or worst.reason in NEVER_AVERAGED or worst.status is Status.SKIPPED:
        return CellResult(id, worst.status, worst.reason, tuple(tries), sequential=sprt is not None)
    decision, reason = _decision(tries, sprt), None
    blocked = next((attempt for attempt in tries if attempt.status is Status.BLOCKED), None)
    if decision is Status.FAILED:
        reasons = {attempt.reason for attempt in tries}
        reason = worst.reason if len(reasons) == 1 else Reason.PASS_RATE_TOO_LOW
    elif blocked or decision is None:
        reason = blocked.reason if blocked else Reason.UNDECIDED
    return CellResult(id, reason.status if reason else Status.PASSED, reason, tuple(tries), sequential=True)
