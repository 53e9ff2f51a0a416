"""The flat, unsigned proofs that other tools write: a date, and named checks with a status each."""

import json
from datetime import UTC, datetime
from pathlib import Path

from harness.core.reasons import Status
from harness.errors import InputError
from harness.files.text import read_text
from harness.proof.schema import SIZE_LIMIT

_STATUSES = {
    "completed": Status.PASSED,
    "passed": Status.PASSED,
    "failed": Status.FAILED,
    "skipped": Status.SKIPPED,
}


def read_flat(path: Path) -> tuple[datetime, list[tuple[str, Status]]] | None:
    """Its date and its checks; None for JSON that is no proof. Raises `ValueError` if it cannot be trusted.

    A proof with no `checks` stands for one check, named by its `proof_object`, `proof` or `proof_scope`.
    """
    try:
        proof = json.loads(read_text(path, limit=SIZE_LIMIT))
        if not isinstance(proof, dict) or not proof.keys() & {"checks", "status"}:
            return None
        at = datetime.fromisoformat(proof["generated_at"].strip().upper())
        if proof.get("checks"):
            checks = [(check["name"], _status(check.get("status"))) for check in proof["checks"]]
        else:
            names = (proof.get(key) for key in ("proof_object", "proof", "proof_scope"))
            checks = [(name, _status(proof.get("status"))) for name in names if name]
        if not all(name.isprintable() for name, _ in checks):
            raise ValueError("a check's name is not text")
        if _status(proof.get("status")) is Status.FAILED and all(s is not Status.FAILED for _, s in checks):
            # The run failed as a whole, so none of its checks can be taken for a pass.
            checks = [(name, Status.FAILED if status is Status.PASSED else status) for name, status in checks]
        return (at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)), checks
    except (InputError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("not a flat proof") from error


def _status(value: object) -> Status:
    return _STATUSES.get(str(value).strip().lower(), Status.BLOCKED)
