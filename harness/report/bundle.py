"""The support archive: what someone needs to help, and nothing that names the bot."""

import io
import json
import platform
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

from harness import __version__
from harness.doctor.verdict import Verdict
from harness.errors import InputError
from harness.proof.barrier import Barrier
from harness.proof.folder import PROOF, SIGNATURE, Verified, name_of

_LIBRARIES = ("aiohttp", "anyio", "cryptography", "discord.py", "pydantic", "securesystemslib", "telethon")
# Tables whose keys are the user's own words.
_OPEN_TABLES = frozenset({"hooks", "vars"})


def bundle_files(
    verdicts: Sequence[Verdict],
    proofs: Sequence[Verified],
    config: Mapping[str, Any],
    barrier: Barrier,
    calls: Mapping[str, bytes],
) -> dict[str, bytes]:
    """Only proofs that verified go in: any other file could hold anything."""
    signers = {item.key.id: item.key for item in proofs}
    files = {
        **{f"gates-{verdict.environment}.json": _json(verdict.as_json()) for verdict in verdicts},
        "versions.json": _json(_versions()),
        "config-shape.json": _json(_shape(config)),
        **{f"keys/{id[:16]}.pem": key.pem.encode() for id, key in signers.items()},
        **calls,
    }
    for item in proofs:
        base = f"proofs/{item.proof.environment}/{name_of(item.proof)}"
        files |= {base + PROOF: item.data, base + SIGNATURE: item.signature}
    refuse_leaks("bundle", verdicts, proofs, b"\n".join(files.values()), barrier)
    return files


def refuse_leaks(
    what: str, verdicts: Sequence[Verdict], proofs: Sequence[Verified], data: bytes, barrier: Barrier
) -> None:
    """Proofs are searched again, because a secret may be known now that was not when they were made."""
    words = (f"{gate.id} {gate.reason} {gate.next_action}" for v in verdicts for gate in v.gates)
    notes = [note for verdict in verdicts for note in verdict.notes]
    notes += [ruling.text for verdict in verdicts for gate in verdict.gates for ruling in gate.standing]
    leaks = (
        *(barrier.search_proof(item.proof, item.data) for item in proofs),
        *(f"{leak} in a gate" for leak in map(barrier.search_words, [*words, *notes]) if leak),
        barrier.search_bytes(data),
    )
    if leak := next(filter(None, leaks), None):
        raise InputError(
            f"the {what} was not written, because it would hold {leak}",
            "Keep secrets and ids out of the names of gates, matrices and checks.",
        )


def archive(files: Mapping[str, bytes], name: str) -> bytes:
    """A zip file, or a tar file if the name asks for one. Neither records a user or a time."""
    buffer = io.BytesIO()
    if name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        with tarfile.open(fileobj=buffer, mode="w" if name.lower().endswith(".tar") else "w:gz") as tar:
            for path, data in files.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
    else:
        with zipfile.ZipFile(buffer, "w") as zipped:
            for path, data in files.items():
                zipped.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _shape(value: object, key: str = "") -> object:
    """The keys that are set, and the types of their values."""
    if isinstance(value, Mapping):
        if key in _OPEN_TABLES:
            return f"{len(value)} entries"
        return {name: _shape(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_shape(inner) for inner in value]
    return "float" if isinstance(value, float) else type(value).__name__


def _versions() -> dict[str, str]:
    return {
        "harness": __version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        **{name: metadata.version(name) for name in _LIBRARIES},
    }


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
