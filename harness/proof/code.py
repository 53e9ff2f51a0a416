"""What code a project holds, as digests that a proof can carry."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.files import atomic
from harness.files.home import PRIVATE
from harness.files.scope import Scope
from harness.proof.listing import content_id, list_commit, list_folder, list_repository, repository_of, walk
from harness.proof.not_code import DEPENDENCIES, is_litter, is_report

_SOURCE = re.compile(
    r"""
      .*\.(?:py|[cm]?[jt]sx?|go|java|kt|jar|rb|rs|exs?|php|cs|lua|sh)
    | \.env(?:\..*)? | .*\.env | (?:config|settings).*\.(?:json|ya?ml|toml|ini)
    """,
    re.VERBOSE,
)
_BUILD_FOLDERS = ("dist", "build", "out", "lib")
_LAST_TESTED = "last-tested.json"


def has_program(root: Path) -> bool:
    """False for a folder with nothing but checks, settings and what the harness wrote."""
    return any(
        not (name.endswith(".toml") or is_litter(name) or is_report(root, name)) for name in walk(root)
    )


class Snapshot:
    """The code in a project at one moment. In a repository that is all of it, as a bot may import any."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        root = Path(os.path.realpath(scope.root))
        repository = repository_of(root)
        self.in_git = repository is not None
        self._top = repository or root
        self._left_out = tuple(f"{self._name(path)}/" for path in scope.left_out)
        listing = (list_repository if self.in_git else list_folder)(self._top, self._is_code)
        self.files = self._code_among(listing.files)
        """What a commit of the folder would contain."""
        self.local = {
            name: content_id(Path(os.path.realpath(self._top / name)))
            for name in self._local_names(listing.ignored)
            if name not in self.files or os.path.islink(self._top / name)
            if self._is_code(name)
        }
        """Code that no commit would hold, such as an ignored config.py."""
        self._times = {name: _changed_at(self._top / name) for name in (*self.files, *self.local)}

    @property
    def digest(self) -> str:
        return _digest(self.files, self._scope.settings)

    @property
    def local_digest(self) -> str:
        """Private: these files hold secrets."""
        return _digest(self.local)

    def digest_of(self, commit: str) -> str | None:
        """What `digest` would be with that commit checked out. None if git does not know the commit."""
        files = list_commit(self._top, commit) if self.in_git else None
        return None if files is None else _digest(self._code_among(files), self._scope.settings)

    def edited_since(self, earlier: "Snapshot") -> list[str]:
        """Also the files that were changed and then changed back."""
        return sorted({*_differing(self._all, earlier._all), *_differing(self._times, earlier._times)})

    def remember(self) -> None:
        """Keeps the names, which no proof may hold, so that the doctor can say what has changed."""
        with suppress(OSError):
            atomic.replace(self._scope.root / PRIVATE / _LAST_TESTED, json.dumps(self._all).encode(), 0o600)

    def changed_since_last_run(self) -> list[str]:
        try:
            tested = json.loads((self._scope.root / PRIVATE / _LAST_TESTED).read_bytes())
        except (OSError, ValueError):
            return []
        return sorted(_differing(self._all, tested)) if isinstance(tested, dict) else []

    @property
    def _all(self) -> dict[str, str]:
        return self.files | self.local

    def _name(self, path: Path) -> str:
        real = os.path.join(os.path.realpath(path.parent), path.name)
        return Path(os.path.relpath(real, self._top)).as_posix()

    def _is_code(self, name: str) -> bool:
        return not (is_litter(name) or f"{name}/".startswith(self._left_out))

    def _code_among(self, files: Mapping[str, str]) -> dict[str, str]:
        return {n: id for n, id in files.items() if self._is_code(n) and not is_report(self._top, n)}

    def _local_names(self, ignored: Iterable[str]) -> Iterator[str]:
        """Most of what git ignores is data that changes by itself, so only source and settings are taken."""
        links = [name for name in self.files if os.path.islink(self._top / name)]
        folders = [name.removesuffix("/") for name in ignored if name.endswith("/")]
        built = [name for name in folders if name.rpartition("/")[2] in _BUILD_FOLDERS]
        linked = [name for name in links if name.rpartition("/")[2] not in DEPENDENCIES]
        inside = [f"{folder}/{name}" for folder in (*built, *linked) for name in walk(self._top / folder)]
        for name in (*ignored, *links, *inside):
            if _SOURCE.fullmatch(name.rpartition("/")[2]):
                yield name
        for path in filter(os.path.isfile, self._scope.started):
            name = self._name(path)
            compiled = os.access(path, os.X_OK) and {"..", *DEPENDENCIES}.isdisjoint(name.split("/"))
            if compiled or _SOURCE.fullmatch(path.name):
                yield name


def _digest(files: Mapping[str, str], settings: str = "") -> str:
    return hashlib.sha256(json.dumps([settings, sorted(files.items())]).encode()).hexdigest()


def _changed_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _differing(one: Mapping[str, object], other: Mapping[str, object]) -> set[str]:
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}
