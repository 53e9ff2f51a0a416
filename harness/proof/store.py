"""Writing proofs. `folder` explains the order of the steps."""

import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.core.results import PlatformResult
from harness.core.values import Environment
from harness.errors import HarnessError, InputError
from harness.files import atomic
from harness.proof.barrier import Barrier
from harness.proof.build import build_dismissal, build_proof
from harness.proof.envelope import sign
from harness.proof.folder import CLOCK_SKEW, PENDING, PROOF, SIGNATURE, STAMP, list_names, name_of
from harness.proof.keys import HashKey, SigningKey, ensure_keys
from harness.proof.schema import SIZE_LIMIT, Proof, ProofCell
from harness.redact import Secret

_TICK = timedelta(microseconds=1)


class ProofNotWritten(HarnessError):
    """The run took place, but left no evidence."""

    exit_code = 3


@dataclass(frozen=True, slots=True)
class ProofWriter:
    proof_dir: Path
    signing_key: SigningKey
    hash_key: HashKey

    @classmethod
    def open(
        cls,
        root: Path,
        proof_dir: Path,
        environment: Environment,
        *,
        signing_key: Secret | None,
        hash_key: Secret | None,
    ) -> "ProofWriter":
        """Finds out now, before anything is sent, whether a proof can be written."""
        folder = proof_dir / environment
        probe = folder / f".{secrets.token_hex(8)}.probe"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            atomic.create(probe, bytes(4096))
            probe.unlink()
        except OSError as error:
            cause = (
                "a file of that name is in the way" if isinstance(error, FileExistsError) else error.strerror
            )
            raise InputError(
                f"cannot write proofs to {folder}: {cause}", "Choose a writable folder with --proof-dir."
            ) from None
        _finish_interrupted_writes(folder)
        return cls(proof_dir, *ensure_keys(root, signing_key, hash_key))

    def hash(self, kind: str, value: object) -> str:
        return self.hash_key.hash(kind, value)

    def write(self, result: PlatformResult, *, commit: str | None, at: datetime | None = None) -> Path:
        folder = self.proof_dir / result.environment
        at = at.astimezone(UTC) if at else _later_than_the_rest(folder)
        proof = build_proof(result, at=at, commit=commit, key=self.hash_key)
        data = _serialise(proof)
        if leak := Barrier.of_run(result).search_proof(proof, data):
            raise ProofNotWritten(
                f"the {result.platform} proof was not written, because it would contain {leak}",
                "Proofs are made to be published: keep secrets and ids out of names and out of --commit.",
            )
        return self._save(proof, data)

    def dismiss(self, proof: Proof, cells: Sequence[ProofCell]) -> Path:
        """Signs that these failures of the proof do not count. The proof itself stays."""
        at = _later_than_the_rest(self.proof_dir / proof.environment)
        record = build_dismissal(proof, cells, at=at, run=secrets.token_hex(6))
        return self._save(record, _serialise(record))

    def _save(self, proof: Proof, data: bytes) -> Path:
        folder, name = self.proof_dir / proof.environment, name_of(proof)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _commit(str(folder / name), data, sign(proof, name + PROOF, data, self.signing_key))
        except OSError as error:
            raise ProofNotWritten(
                f"the {proof.platform} proof was not written to {folder}: {error.strerror}",
                "Make room there, or choose another --proof-dir, and run again.",
            ) from None
        return folder / (name + PROOF)


def _serialise(proof: Proof) -> bytes:
    for indent in (2, None):
        data = proof.model_dump_json(indent=indent, exclude_defaults=True).encode() + b"\n"
        if len(data) <= SIZE_LIMIT:
            return data
    raise ProofNotWritten(
        f"the {proof.platform} proof was not written, because it is over the size limit of 16 MiB",
        "Split the run with --shard, or allow fewer tries.",
    )


def _later_than_the_rest(folder: Path) -> datetime:
    """Now, unless a slightly fast clock dated a proof here: its pass must not outrank our failure."""
    now = datetime.now(UTC)
    ahead = (f"{now:{STAMP}}", f"{now + CLOCK_SKEW:{STAMP}}")
    stamps = (name.partition("-")[0] for name in list_names(folder))
    with suppress(ValueError):
        latest = max(stamp for stamp in stamps if ahead[0] <= stamp < ahead[1])
        return datetime.strptime(latest, STAMP).replace(tzinfo=UTC) + _TICK
    return now


def _commit(base: str, data: bytes, signature: bytes) -> None:
    pending = Path(base + PENDING)
    atomic.create(pending, data)
    try:
        _sync(pending.parent)
        atomic.create(Path(base + SIGNATURE), signature)
    except OSError:
        pending.unlink()
        raise
    _sync(pending.parent)
    with suppress(FileNotFoundError):  # A run that has just started did it for us.
        pending.rename(base + PROOF)


def _finish_interrupted_writes(folder: Path) -> None:
    names = set(list_names(folder))
    for base in (name.removesuffix(PENDING) for name in names if name.endswith(PENDING)):
        if base + SIGNATURE in names and base + PROOF not in names:
            with suppress(OSError):
                os.rename(folder / (base + PENDING), folder / (base + PROOF))


def _sync(folder: Path) -> None:
    """Keeps the steps in order across a power cut, where a folder can be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
