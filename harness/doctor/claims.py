"""Unsigned evidence from other tools, for the gates that ask for it."""

from fnmatch import fnmatchcase

from harness.core.reasons import Status
from harness.core.values import Environment
from harness.doctor.cells import GateStatus, Ruling, ago, is_fresh
from harness.doctor.evidence import Claim, Claims, Context
from harness.doctor.gates import NEVER_EVIDENCE, Gate

_AGAIN = "harness doctor  # after running the tool that writes to the gate's unsigned_dir"


def judge_claims(gate: Gate, context: Context) -> list[Ruling]:
    if gate.unsigned_dir is None:
        return []
    claims = context.claims.get(gate.unsigned_dir, Claims())
    newest: dict[str, Claim] = {}
    for claim in sorted(
        claims.found, key=lambda c: (c.at, c.status is Status.FAILED, c.status is Status.BLOCKED)
    ):
        rehearsal = context.environment is Environment.LIVE and claim.check.startswith("sandbox_")
        if claim.status is not Status.SKIPPED and not rehearsal and not claim.check.endswith(NEVER_EVIDENCE):
            newest[claim.check] = claim

    rulings = []
    for pattern in gate.claims:
        matched = [claim for name, claim in newest.items() if fnmatchcase(name, pattern)]
        rulings += [_judge(claim, gate, context) for claim in matched]
        if not matched:
            rulings.append(_warn(f"no unsigned evidence matches {pattern}"))
    if claims.unreadable:
        # It may have been the newest, and a failure.
        rulings.append(
            _warn(f"the unsigned proof {claims.unreadable[0]} is damaged, undated or from the future")
        )
    return rulings


def _judge(claim: Claim, gate: Gate, context: Context) -> Ruling:
    name, when = f"unsigned {claim.check}", ago(claim.at, context)
    if claim.status is Status.FAILED:
        return Ruling(GateStatus.FAIL, f"{name} failed {when}", command=_AGAIN)
    if claim.status is not Status.PASSED:
        return _warn(f"{name} did not complete {when}")
    if not is_fresh(claim.at, gate.max_age, context):
        return _warn(f"{name} passed {when}, which is stale")
    return Ruling(GateStatus.PASS)


def _warn(text: str) -> Ruling:
    return Ruling(GateStatus.WARN, text, command=_AGAIN)
