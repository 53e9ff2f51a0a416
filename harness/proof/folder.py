"""A folder of proofs: what its files are called, and reading only what verifies.

A proof is two files, and no file system adds two at once. So the signature is the commit point: the proof is
first saved whole as `.json.pending`, then the signature appears, then the proof takes its real name. Pruning
goes the other way, through `.json.pruned`. Whenever the process dies, either there is no signature and the
leftover is ignored, or there is one and its proof can be found. A `.json` with no signature, or a signature
with no proof, is therefore never the trace of a crash.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from harness.core.values import Environment
from harness.errors import InputError
from harness.proof.envelope import Flaw, Rejected, verify
from harness.proof.keys import PublicKey
from harness.proof.schema import SIZE_LIMIT, Proof

PROOF, SIGNATURE, PENDING, PRUNED = ".json", ".intoto.jsonl", ".json.pending", ".json.pruned"
STAMP = "%Y%m%dT%H%M%S%fZ"
CLOCK_SKEW = timedelta(seconds=60)
"""How far ahead of ours the clock that dated a proof may be."""

# Not blocking, in case it is a pipe.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True, slots=True)
class Verified:
    base: str
    """The path of both files, without their suffixes."""
    proof: Proof
    key: PublicKey
    data: bytes
    signature: bytes

    @property
    def path(self) -> Path:
        return Path(self.base + PROOF)


@dataclass(frozen=True, slots=True)
class Flawed:
    base: str
    flaw: Flaw

    @property
    def path(self) -> Path:
        return Path(self.base + PROOF)


def folder_of(proof_dir: Path, environment: Environment) -> Path:
    """For reading, `proofs/live` is as good as `proofs`."""
    folder = proof_dir / environment
    return proof_dir if proof_dir.name == environment and not folder.exists() else folder


def name_of(proof: Proof) -> str:
    """Names sort by time, for people. The doctor takes nothing from them."""
    return f"{proof.generated_at:{STAMP}}-{proof.platform}-{proof.run}"


def base_of(path: Path | str) -> str | None:
    return next((str(path).removesuffix(end) for end in (PROOF, SIGNATURE) if str(path).endswith(end)), None)


def list_names(folder: Path) -> list[str]:
    try:
        # Dot files are staged writes, or a file manager's droppings.
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(
            f"cannot read the proof folder {folder}: {error.strerror}", "Check its path and its permissions."
        ) from None


def stray_folders(proof_dir: Path) -> list[Path]:
    """Where copying proofs one level too high or too low leaves them, unread."""

    def inside(folder: Path) -> list[Path]:
        with suppress(InputError):
            return [folder / name for name in list_names(folder) if not base_of(name)]
        return []

    read = [folder_of(proof_dir, environment) for environment in Environment]
    near = {proof_dir, *(place for folder in {proof_dir, *read} for place in inside(folder))}
    return sorted(place for place in near - set(read) if any(place.glob(f"*{SIGNATURE}")))


def read_folder(
    folder: Path, environment: Environment | None, trusted: Sequence[PublicKey], now: datetime
) -> Iterator[Verified | Flawed]:
    """One proof at a time, so that a large folder is never held whole."""
    for base in sorted({base for name in list_names(folder) if (base := base_of(name))}):
        if found := read_proof(os.path.join(folder, base), environment, trusted, now):
            yield found


def read_proof(
    base: str, environment: Environment | None, trusted: Sequence[PublicKey], now: datetime
) -> Verified | Flawed | None:
    """None if it is gone and can have hidden nothing."""
    try:
        found = _read(base, trusted)
    except Rejected as rejected:
        return Flawed(base, rejected.flaw)
    if found and environment not in (None, found.proof.environment):
        return Flawed(base, Flaw.MISPLACED)
    if found and found.proof.generated_at > now + CLOCK_SKEW:
        return Flawed(base, Flaw.FUTURE)
    return found


def real_files(base: str) -> set[str]:
    return {os.path.realpath(base + suffix) for suffix in (PROOF, SIGNATURE)}


def remove(base: str) -> None:
    with suppress(FileNotFoundError):
        os.rename(base + PROOF, base + PRUNED)
    for suffix in (SIGNATURE, PRUNED, PENDING):
        with suppress(FileNotFoundError):
            os.unlink(base + suffix)


def _read(base: str, trusted: Sequence[PublicKey]) -> Verified | None:
    signature = _bytes(base + SIGNATURE)
    if signature is None:
        if _bytes(base + PROOF) is not None:
            raise Rejected(Flaw.UNSIGNED)
        return None
    attested = verify(signature, trusted)
    # In the order in which another process may be renaming it.
    candidates = (_bytes(base + suffix) for suffix in (PROOF, PENDING, PROOF, PRUNED))
    data = next((data for data in candidates if data is not None), None)
    if data is None:
        if attested.clean or not os.path.lexists(base + SIGNATURE):
            return None
        raise Rejected(Flaw.DELETED)
    if hashlib.sha256(data).hexdigest() != attested.sha256:
        converted = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest() == attested.sha256
        raise Rejected(Flaw.LINE_ENDS if converted else Flaw.ALTERED)
    try:
        return Verified(base, Proof.model_validate_json(data), attested.key, data, signature)
    except ValidationError:
        raise Rejected(Flaw.FORMAT) from None


def _bytes(path: str) -> bytes | None:
    """With bare descriptors: a file object would double the system calls, which add up here."""
    try:
        descriptor = os.open(path, _READ)
        try:
            return _whole(descriptor)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        if os.path.islink(path):
            raise Rejected(Flaw.UNREADABLE) from None
        return None
    except OSError:
        raise Rejected(Flaw.UNREADABLE) from None


def _whole(descriptor: int) -> bytes:
    info = os.fstat(descriptor)
    if not stat.S_ISREG(info.st_mode):
        raise Rejected(Flaw.UNREADABLE)
    if info.st_size > SIZE_LIMIT:
        raise Rejected(Flaw.TOO_LARGE)
    data = b""
    while len(data) < info.st_size and (more := os.read(descriptor, info.st_size - len(data))):
        data += more
    return data
