"""The files of a folder or of a commit, each with the id that git gives its content.

Git's ids are used so that a folder equals the commit that is later made of it, and so that git's index spares
us from reading the files that have not changed.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.proof.git import git
from harness.proof.not_code import CACHES, DEPENDENCIES

_UNSEARCHED = (*DEPENDENCIES, *CACHES)
_SUBMODULE = "160000"
_UNREADABLE = "unreadable"
_MOST_BYTES_READ = 64 * 1024 * 1024
"""A larger file, such as a model's weights, is known by its size and its time."""


@dataclass(slots=True)
class Listing:
    """Paths are relative, with forward slashes."""

    files: dict[str, str] = field(default_factory=dict)
    """What `git add --all` would commit."""
    ignored: list[str] = field(default_factory=list)
    """What it would not. A folder that is ignored as a whole is one entry, which ends in a slash."""

    def add(self, folder: str, inner: "Listing") -> None:
        self.files.update({f"{folder}/{name}": id for name, id in inner.files.items()})
        self.ignored += [f"{folder}/{name}" for name in inner.ignored]


def repository_of(folder: Path) -> Path | None:
    """The top of the repository that the folder is a part of. A home folder under git is no project."""
    found = git(folder, "rev-parse", "--show-toplevel")
    if not found:
        return None
    top = Path(found.removesuffix("\n"))
    if top == folder:
        return top
    ignored = git(folder, "check-ignore", "--quiet", ".") is not None
    return None if ignored or str(top) == os.path.realpath(os.path.expanduser("~")) else top


def list_repository(top: Path, wanted: Callable[[str], bool], *options: str) -> Listing:
    """`wanted` spares the reading of files that the caller would drop."""

    def names(*args: str) -> list[str]:
        printed = git(top, *options, "ls-files", "-z", *args)
        if printed is None:
            raise InputError(f"git cannot list the files in {top}", "`git status` there says what is wrong.")
        return printed.split("\0")[:-1]

    skipped = [f"--exclude={name}/" for name in _UNSEARCHED]
    untracked = names("--others", "--exclude-standard", *skipped)
    listing = Listing(ignored=names("--others", "--ignored", "--exclude-standard", *skipped, "--directory"))
    nested = [name.removesuffix("/") for name in untracked if name.endswith("/")]
    to_read = {*names("--modified"), *untracked}
    for line in names("--stage", "-v"):
        facts, name = line.split("\t", 1)
        tag, mode, id, _ = facts.split()
        if mode == _SUBMODULE:
            nested.append(name)
        elif tag == "H":
            listing.files[name] = id
        else:  # It has a conflict, or git was told not to look for changes in it.
            to_read.add(name)
    for name in to_read:
        listing.files.pop(name, None)
    listing.files.update(_content_ids(top, sorted(filter(wanted, to_read)), options))
    for name in nested:
        if (top / name / ".git").exists():
            listing.add(name, list_repository(top / name, lambda _: True))
    return listing


def list_folder(folder: Path, wanted: Callable[[str], bool]) -> Listing:
    """For a folder in no repository. An empty one is made elsewhere, so that .gitignore is still obeyed."""
    with tempfile.TemporaryDirectory(prefix="harness-git-") as empty:
        if git(folder, f"--git-dir={empty}", "init", "--quiet", "--bare", "--template=") is not None:
            return list_repository(folder, wanted, f"--git-dir={empty}", "--work-tree=.")
    return Listing({name: content_id(folder / name) for name in walk(folder) if wanted(name)})


def list_commit(top: Path, commit: str) -> dict[str, str] | None:
    """None if the repository does not have it."""
    printed = git(top, "ls-tree", "-r", "-z", "--full-tree", commit)
    if printed is None:
        return None
    listing = Listing()
    for line in printed.split("\0")[:-1]:
        facts, name = line.split("\t", 1)
        mode, _, id = facts.split()
        if mode != _SUBMODULE:
            listing.files[name] = id
        elif (top / name / ".git").exists():
            listing.add(name, Listing(list_commit(top / name, id) or {"": id}))
    return listing.files


def walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _UNSEARCHED]
        for name in files:
            yield Path(parent, name).relative_to(folder).as_posix()


def content_id(path: Path) -> str:
    """As git computes it. Of a link, that is the id of the path that it holds."""
    try:
        info = path.lstat()
        if info.st_size > _MOST_BYTES_READ:
            return f"{info.st_size} bytes at {info.st_mtime_ns}"
        header = hashlib.sha1(b"blob %d\0" % info.st_size)
        if stat.S_ISLNK(info.st_mode):
            header.update(os.fsencode(os.readlink(path)))
        elif stat.S_ISREG(info.st_mode):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: header)
        return header.hexdigest()
    except OSError:
        return _UNREADABLE


def _is_quick_to_read(path: Path) -> bool:
    try:
        return os.access(path, os.R_OK) and path.stat().st_size <= _MOST_BYTES_READ
    except OSError:
        return False


def _content_ids(top: Path, names: list[str], options: tuple[str, ...]) -> dict[str, str]:
    """Git is asked where it can answer, because it may convert line ends as it commits."""
    links = [name for name in names if os.path.islink(top / name)]
    files = [name for name in names if os.path.isfile(top / name) and not os.path.islink(top / name)]
    plain = [name for name in files if name.isprintable() and _is_quick_to_read(top / name)]
    paths = "".join(f"./{name}\n" for name in plain)
    printed = git(top, *options, "hash-object", "--stdin-paths", stdin=paths) if plain else None
    ids = dict(zip(plain, printed.split(), strict=True)) if printed else {}
    return {name: ids.get(name) or content_id(top / name) for name in (*files, *links)}
