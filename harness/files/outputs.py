"""The files that the harness writes where a user says, and the rule that it replaces only its own.

Each kind is recognised by what every release has written in it, so no list of past outputs is kept.
"""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.files.atomic import require_writable

FUZZ_HEADING = "# Found by `harness fuzz`."
FOUND_HEADING = "# Found by `harness explore`, which replaces this file. Move a check elsewhere to keep it."


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    recognises: Callable[[bytes], object]


def _starts_with(pattern: str) -> Callable[[bytes], object]:
    return re.compile(pattern.encode(), re.DOTALL).match


def _is_bundle(data: bytes) -> bool:
    try:
        if data.startswith(b"PK"):
            names = zipfile.ZipFile(io.BytesIO(data)).namelist()
        else:
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                names = tar.getnames()
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError):
        return False
    return {"versions.json", "config-shape.json"} <= set(names)


REPORT = Output(
    "a report from `harness report`",
    _starts_with(
        r"\s*<!doctype html>.{0,1000}<title>(PRIVATE: )?harness report: "
        r"|(> \*\*PRIVATE\.\*\*[^\n]*\s+)?## harness: "
    ),
)
JUNIT = Output(
    "a JUnit file from the harness", _starts_with(r'<\?xml [^>]*>\s*<testsuites [^>]*name="harness"')
)
BUNDLE = Output("a bundle from `harness proofs bundle`", _is_bundle)
FUZZ_MATRIX = Output("from `harness fuzz`", _starts_with(re.escape(FUZZ_HEADING)))
FOUND_MATRIX = Output("from `harness explore`", _starts_with(re.escape(FOUND_HEADING)))
# The harness stands in for Lemon's scripts, so it also replaces what those wrote.
LEMON_RESULT = Output("a result of Lemon's checks", _starts_with(r'\s*\{(?=.*"ok":)(?=.*"checks":\s*\[)'))
LEMON_PROOF = Output(
    "a proof of Lemon's checks", _starts_with(r'\s*\{.*"proof_object":\s*"(sandbox_)?lemon\.\w+_live_matrix"')
)


def require_replaceable(path: Path, output: Output, option: str) -> None:
    """Call this before any work is done. `option` is the one that names the path.

    An empty file, as `mktemp` leaves, has nothing to lose. Nor has a device or a pipe.
    """
    require_writable(path)
    if not path.is_file():
        return
    data = path.read_bytes()
    if data and not output.recognises(data):
        raise InputError(
            f"{path} is not {output.name}, and would be overwritten",
            f"Name another file with {option}, or move this one away.",
        )


def require_new(path: Path, option: str) -> None:
    """For a file that its user will go on to edit, so not even an earlier one of ours is replaced."""
    require_writable(path)
    if path.is_file() and path.stat().st_size:
        raise InputError(
            f"{path} exists, and would be overwritten",
            f"Name another file with {option}, or delete this one.",
        )
