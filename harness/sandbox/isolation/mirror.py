"""A copy of a folder that can be brought up to date. Installed dependencies are borrowed, not copied."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from harness.sandbox.isolation.scratch import PREFIX

MOST_FILES, MOST_BYTES = 50_000, 2 * 2**30
_BORROWED_NAMES = {"node_modules", "site-packages", ".git", ".harness"}
_BORROWED_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
"""What a virtual environment, a conda environment and a build's cache hold."""


class TooLarge(Exception):
    pass


class Mirror:
    def __init__(
        self, original: Path, copy: Path, kept: Collection[Path] = (), *, links: bool = True
    ) -> None:
        """The `kept` paths become links. So do borrowed folders, which without `links` are left empty."""
        self.original, self.copy = original, copy
        self.borrowed: list[Path] = []
        self._kept, self._links = {str(path) for path in kept}, links
        self._copied: dict[str, tuple[int, int]] = {}
        """The time and size that each original had when it was copied."""

    @staticmethod
    def is_borrowed(folder: Path) -> bool:
        return folder.name in _BORROWED_NAMES or any(
            os.path.exists(folder / mark) for mark in _BORROWED_MARKS
        )

    def place_of(self, path: Path | str) -> Path:
        return self.copy / Path(path).relative_to(self.original)

    def measure(self, most_files: int = MOST_FILES, most_bytes: int = MOST_BYTES) -> list[os.DirEntry[str]]:
        """What there is to copy. Raises `TooLarge` as soon as that is known."""
        entries, size = [], 0
        for entry in self._entries(str(self.original)):
            entries.append(entry)
            with suppress(OSError):
                size += entry.stat().st_size if entry.is_file() and entry.path not in self._kept else 0
            if len(entries) > most_files or size > most_bytes:
                limit = f"{most_files:,} files" if size <= most_bytes else f"{most_bytes // 2**20:,} MiB"
                raise TooLarge(f"{self.original} contains over {limit}, not counting installed dependencies")
        return entries

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Each folder comes before what it holds."""
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(PREFIX)]
        except OSError:
            return
        for entry in entries:
            yield entry
            is_own_folder = entry.is_dir(follow_symlinks=False) and entry.path not in self._kept
            if is_own_folder and not self.is_borrowed(Path(entry.path)):
                yield from self._entries(entry.path)

    def update(self) -> None:
        """Copy what is new or has changed in the original. The other files stay as the bot left them."""
        entries = self.measure()
        self.copy.mkdir(parents=True, exist_ok=True)
        for gone in self._copied.keys() - {entry.path for entry in entries}:
            with suppress(OSError):
                self.place_of(gone).unlink()
            del self._copied[gone]
        for entry in entries:
            # What the user cannot read, or has just removed, the bot does not see.
            with suppress(PermissionError, FileNotFoundError, FileExistsError, IsADirectoryError):
                self._update_entry(entry)

    def _update_entry(self, entry: os.DirEntry[str]) -> None:
        is_file = entry.is_file() and entry.path not in self._kept
        version = (entry.stat().st_mtime_ns, entry.stat().st_size) if is_file else (0, 0)
        if self._copied.get(entry.path) == version:
            return
        self._copied[entry.path] = version
        place = self.place_of(entry.path)
        if entry.path in self._kept:
            self._link_or_leave_room(entry, place)
        elif entry.is_symlink() and not (is_file and self._leads_outside(entry.path)):
            place.unlink(missing_ok=True)
            place.symlink_to(self._link_target(entry.path))
        elif is_file:
            place.unlink(missing_ok=True)
            shutil.copy2(entry.path, place)
        elif entry.is_dir() and self.is_borrowed(Path(entry.path)):
            self.borrowed.append(Path(entry.path))
            self._link_or_leave_room(entry, place)
        elif entry.is_dir():
            place.mkdir()

    def _link_or_leave_room(self, entry: os.DirEntry[str], place: Path) -> None:
        if self._links:
            place.symlink_to(entry.path)
        elif entry.is_dir():
            place.mkdir()

    def _leads_outside(self, link: str) -> bool:
        return not Path(os.path.realpath(link)).is_relative_to(self.original)

    def _link_target(self, link: str) -> str:
        """A link within the folder must lead into the copy, however it was written."""
        target = os.path.realpath(link)
        return target if self._leads_outside(link) else os.path.relpath(target, os.path.dirname(link))
