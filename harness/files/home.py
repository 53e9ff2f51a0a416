"""The project's private folder, for keys and transcripts."""

import os
from contextlib import suppress
from pathlib import Path

from harness.errors import InputError
from harness.files import atomic

PRIVATE = ".harness"


def private_dir(root: Path) -> Path:
    """Made on first use, closed to other users, and ignored by git whatever the project's own rules say."""
    path = root / PRIVATE
    try:
        path.mkdir(mode=0o700, exist_ok=True)
        if path.stat().st_mode & 0o077:
            with suppress(PermissionError):  # A mounted volume may belong to someone else.
                path.chmod(0o700)
        if not os.path.lexists(path / ".gitignore"):
            with suppress(FileExistsError):
                atomic.create(path / ".gitignore", b"*\n")
    except OSError as error:
        cause = "a file of that name is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"cannot use the folder {path}: {cause}", "Run in a folder that you can write to."
        ) from None
    return path
