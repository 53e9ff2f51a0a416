"""Temporary folders that are removed even after `kill -9`, at the latest by the next run."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "harness-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """The folder is locked while it is in use, which is how an abandoned one is told apart."""
    if os.name != "posix":
        with tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as name:
            yield Path(name)
        return
    _remove_abandoned()
    # It gets its name only once it is locked, so that another run cannot take it for abandoned.
    unlocked = Path(tempfile.mkdtemp(prefix="harness-")).resolve()
    with _locked(unlocked):
        folder = unlocked.rename(unlocked.with_name(PREFIX + unlocked.name.removeprefix("harness-")))
        try:
            yield folder
        finally:
            remove_tree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl  # Windows has none.

    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder):
            if folder.stat().st_uid == os.geteuid():
                remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Read-only folders go too, such as those of Go's module cache. No link is followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, folders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in folders):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
