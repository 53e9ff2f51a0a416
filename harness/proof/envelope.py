"""A proof's signature: an in-toto test-result statement in one DSSE envelope."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic_core import from_json

from harness.core.reasons import Status
from harness.core.results import Bot
from harness.proof.keys import PublicKey, SigningKey
from harness.proof.schema import Proof

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"

# In in-toto a warned test has passed, so a cell that could not be judged is listed as failed.
_LISTS = {
    "passedTests": (Status.PASSED,),
    "warnedTests": (),
    "failedTests": (Status.FAILED, Status.BLOCKED, Status.INCONCLUSIVE),
}
_WHOLE_COMMIT = (40, 64)
_MOST_SIGNATURES = 16


class Flaw(StrEnum):
    """Why a file is not evidence. Each value completes "the proof …"."""

    ALTERED = "was altered after it was signed"
    LINE_ENDS = "was altered: its line ends were converted"
    UNSIGNED = "is unsigned"
    BAD_SIGNATURE = "has a damaged signature"
    UNKNOWN_KEY = "is signed by an unknown key"
    DELETED = "was deleted, and its signature shows that it did not pass"
    UNREADABLE = "cannot be read as a file"
    TOO_LARGE = "is over the size limit of 16 MiB"
    FORMAT = "is in a format that this version does not know"
    FUTURE = "is dated in the future"
    MISPLACED = "is from the other environment: sandbox and live proofs do not mix"


class Rejected(Exception):
    def __init__(self, flaw: Flaw) -> None:
        self.flaw = flaw


@dataclass(frozen=True, slots=True)
class Attested:
    key: PublicKey
    sha256: str
    """Of the proof file."""
    clean: bool
    """No cell failed, was blocked or was inconclusive."""


def sign(proof: Proof, name: str, data: bytes, key: SigningKey) -> bytes:
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import CryptoSigner  # type: ignore[attr-defined]

    checks = {f"{cell.matrix}/{cell.check}": cell.digest for cell in proof.cells}
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": hashlib.sha256(data).hexdigest()}}, *_source(proof)],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "result": "PASSED" if proof.status is Status.PASSED else "FAILED",
            "configuration": [{"name": check, "digest": {"sha256": sha}} for check, sha in checks.items()],
            **{
                heading: [cell.name for cell in proof.cells if cell.status in statuses]
                for heading, statuses in _LISTS.items()
            },
        },
    }
    envelope = Envelope(json.dumps(statement, separators=(",", ":")).encode(), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(key.private))
    return json.dumps(envelope.to_dict(), separators=(",", ":")).encode() + b"\n"


def _source(proof: Proof) -> list[dict[str, object]]:
    """The commit, if that is what was tested."""
    as_committed = not proof.dirty and (
        not proof.code or (proof.code.bot is Bot.OWN and not proof.code.edited)
    )
    if as_committed and len(proof.commit or "") in _WHOLE_COMMIT:
        return [{"digest": {"gitCommit": proof.commit}}]
    return []


def verify(data: bytes, trusted: Sequence[PublicKey]) -> Attested:
    """The statement is parsed only once its signature holds.

    This does without securesystemslib, whose import alone would slow the doctor's start-up.
    """
    try:
        envelope = from_json(data)
        payload = base64.b64decode(envelope["payload"], validate=True)
        signatures = {
            entry["keyid"]: base64.b64decode(entry["sig"], validate=True)
            for entry in envelope["signatures"][:_MOST_SIGNATURES]
        }
        if envelope["payloadType"] != PAYLOAD_TYPE:
            raise Rejected(Flaw.BAD_SIGNATURE)
    except (ValueError, TypeError, LookupError):
        raise Rejected(Flaw.BAD_SIGNATURE) from None
    named = [key for key in trusted if key.id in signatures]
    if not named:
        raise Rejected(Flaw.UNKNOWN_KEY if signatures else Flaw.UNSIGNED)
    signed = b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
    for key in named:
        if key.verifies(signatures[key.id], signed):
            return _read_statement(payload, key)
    raise Rejected(Flaw.BAD_SIGNATURE)


def _read_statement(payload: bytes, key: PublicKey) -> Attested:
    try:
        statement = from_json(payload)
        if (statement["_type"], statement["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
            raise Rejected(Flaw.FORMAT)
        found = statement["predicate"]
        # Earlier releases listed blocked cells as warned.
        clean = not (found.get("failedTests") or found.get("warnedTests"))
        return Attested(key, statement["subject"][0]["digest"]["sha256"], clean)
    except (ValueError, TypeError, LookupError):
        raise Rejected(Flaw.FORMAT) from None
