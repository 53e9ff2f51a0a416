"""A note of each run that has begun and has left no proof yet.

It is written before anything is sent and removed once the proof is safe. So a failure that is lost to a full
disk or to `kill -9` still shows, and an older pass does not stand in for it.
"""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.core.values import Platform
from harness.errors import InputError
from harness.files import atomic
from harness.files.home import PRIVATE
from harness.proof.schema import Code


class Unfinished(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    run: str
    platform: Platform
    began: datetime
    folder: str
    """The real path of the folder that the proof is for."""
    commit: str | None
    dirty: bool
    code: Code | None
    hash_key_id: str
    cells: tuple[tuple[str, str], ...]
    """The matrix and the name of each."""


def note_beginning(root: Path, run: Unfinished) -> None:
    path = _path(root, run.run, run.platform)
    try:
        path.parent.mkdir(exist_ok=True)
        atomic.create(path, run.model_dump_json().encode(), 0o600)
    except OSError as error:
        raise InputError(f"cannot write to {path.parent}: {error.strerror}", "Make room there.") from None


def note_end(root: Path, run: str, platform: Platform) -> None:
    _path(root, run, platform).unlink(missing_ok=True)


def unfinished_runs(root: Path, folder: Path) -> Iterator[Unfinished]:
    for path in sorted((root / PRIVATE / "unfinished").glob("*.json")):
        try:
            run = Unfinished.model_validate_json(path.read_bytes())
        except FileNotFoundError:  # It has just ended.
            continue
        except (OSError, ValidationError):
            raise InputError(
                f"{path}, the note of a run that left no proof, cannot be read",
                "Delete it, and run the checks again.",
            ) from None
        if run.folder == os.path.realpath(folder):
            yield run


def _path(root: Path, run: str, platform: Platform) -> Path:
    return root / PRIVATE / "unfinished" / f"{run}-{platform}.json"
