"""A home folder for a bot that runs in a copy: the user's small settings and state, copied."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from harness.sandbox.isolation.mirror import Mirror, TooLarge

_CONTAINERS = {".config", ".local", ".local/share", ".local/state", ".cache"}
"""Each program has its own folder in these, so they are taken entry by entry."""
_NEVER_COPIED = {".ssh", ".gnupg", ".aws", ".kube", ".docker", ".password-store"}
_LEFT_OUT = {".npm", ".cache/uv", ".cache/pip", ".cache/go-build", ".cache/yarn", ".cache/deno"}
"""Tools refuse to start with a cache that they cannot write to, and make a new one if there is none."""
_MOST_FILES_EACH, _MOST_BYTES_EACH = 1000, 32 * 2**20
_MOST_FILES, _MOST_BYTES = 5000, 256 * 2**20


def fill_home(home: Path, copy: Path, kept: Collection[Path], *, link_the_rest: bool) -> None:
    """What is in `copy` already stays. Links are safe only where the kernel refuses writes through them."""
    entries = [path for path in _entries(home, home) if not os.path.lexists(copy / path.relative_to(home))]
    sizes = {path: size for path in entries if path not in kept and (size := _size(path, home, kept))}
    files = total = 0
    for path in sorted(entries, key=lambda path: sizes.get(path, (0, 0))):
        place = copy / path.relative_to(home)
        place.parent.mkdir(parents=True, exist_ok=True)
        more_files, more_bytes = sizes.get(path, (0, 0))
        files, total = files + more_files, total + more_bytes
        with suppress(PermissionError, FileNotFoundError):
            if path in sizes and files <= _MOST_FILES and total <= _MOST_BYTES:
                Mirror(path.resolve(), place, kept).update() if path.is_dir() else shutil.copy2(path, place)
            elif link_the_rest or path in kept:
                place.symlink_to(path)


def _entries(folder: Path, home: Path) -> Iterator[Path]:
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            name = path.relative_to(home).as_posix()
            if name in _CONTAINERS:
                yield from _entries(path, home)
            elif name not in _LEFT_OUT:
                yield path


def _size(path: Path, home: Path, kept: Collection[Path]) -> tuple[int, int] | None:
    """Its number of files and of bytes, or None if it is not to be copied."""
    if path.relative_to(home).as_posix() in _NEVER_COPIED:
        return None
    with suppress(OSError, TooLarge):
        if path.is_file():
            return (1, path.stat().st_size) if path.stat().st_size <= _MOST_BYTES_EACH else None
        if path.is_dir() and not Mirror.is_borrowed(path):
            entries = Mirror(path.resolve(), path, kept).measure(_MOST_FILES_EACH, _MOST_BYTES_EACH)
            return 1 + len(entries), sum(entry.stat().st_size for entry in entries if entry.is_file())
    return None
