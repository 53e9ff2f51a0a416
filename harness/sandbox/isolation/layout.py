"""Decides what a bot in namespaces finds where. `programs/mounts.py` carries the plan out."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.sandbox.isolation.certificates import SYSTEM_BUNDLES, bundle_in
from harness.sandbox.isolation.enclosure import Placement
from harness.sandbox.isolation.listeners import is_system_socket, unix_listeners
from harness.sandbox.isolation.mirror import Mirror
from harness.sandbox.isolation.names import NAME_SERVER, hosts_file
from harness.sandbox.isolation.network import redirected_services
from harness.sandbox.isolation.scratch import PREFIX
from harness.sandbox.supervisor.keeper import GENTLE_GRACE

_USUAL_PARENTS = ("/tmp", "/var/tmp", "/var/lib", "/var/log", "/var/cache", "/run/lock", "/run/user")
"""Root owns these, and a user's own files are often below them."""
_MOST_DECOYS = 100


def users_sockets(site: Placement) -> list[str]:
    """The Unix sockets of the user's servers that the bot could connect to, if it were not isolated."""
    allowed = {os.path.realpath(each.host) for each in site.isolation.allow_hosts if each.is_socket}
    paths = {os.path.realpath(path) for path in unix_listeners() if path.startswith("/")}
    return [
        path
        for path in sorted(paths - allowed)
        if _is_socket(path) and os.access(path, os.W_OK) and not is_system_socket(path) and PREFIX not in path
    ][:_MOST_DECOYS]


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def make_plan(site: Placement, decoys: dict[str, Path], shared_copy: Mirror | None) -> dict[str, object]:
    """`decoys` are our own sockets, by the path of the user's socket that each stands in for."""
    store = site.scratch / "layer"
    store.mkdir()
    kept = [*site.isolation.kept_paths(site.project), *_allowed_sockets(site), site.shared]
    foreign = list(_foreign_entries(site.project))
    opened: list[str | Path] = [
        site.project,
        Path.home(),
        tempfile.gettempdir(),
        *_USUAL_PARENTS,
        *(path.parent for path in kept),
    ]
    opened += foreign
    real = [(str(path), str(path)) for path in kept]
    layered = []
    if shared_copy:
        real.insert(0, (str(shared_copy.copy), str(site.project)))
        layered = [(str(path), str(shared_copy.place_of(path))) for path in shared_copy.borrowed]
    return {
        "store": str(store),
        "project": str(site.project),
        "opened": [os.path.realpath(path) for path in opened if os.path.isdir(path)],
        "copied": [path for path in foreign if not os.path.isdir(path)],
        "replaced": {path: str(target) for path, target in (_settings_files(site) | decoys).items()},
        "layered": layered,
        "real": real,
        "patience": GENTLE_GRACE + 5,
    }


def _allowed_sockets(site: Placement) -> list[Path]:
    allowed = site.isolation.allow_hosts
    return [Path(each.host).resolve() for each in allowed if each.is_socket and _is_socket(each.host)]


def _settings_files(site: Placement) -> dict[str, Path]:
    """Our own files, by the path of the system's file that each stands in for."""
    hosts, resolver = site.shared / "hosts", site.shared / "resolv.conf"
    hosts.write_text(hosts_file(redirected_services(site)))
    resolver.write_text(f"nameserver {NAME_SERVER}\n")
    bundles = {
        os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)): bundle_in(site.shared)
        for path in SYSTEM_BUNDLES
        if os.path.exists(path)
    }
    return {"/etc/hosts": hosts, "/etc/resolv.conf": resolver, **bundles}


def _foreign_entries(project: Path) -> Iterator[str]:
    """In a project that a group shares: what we may write, but the kernel would not copy into the layer.

    A namespace knows only our own user and group, unless we are root.
    """

    def is_foreign(path: str | Path) -> bool:
        found = os.lstat(path)
        ours = (found.st_uid, found.st_gid) == (os.geteuid(), os.getegid())
        return not ours and not stat.S_ISLNK(found.st_mode) and os.access(path, os.W_OK)

    if os.geteuid() == 0 or not is_foreign(project) or project.stat().st_mode & stat.S_ISVTX:
        return
    for parent, folders, files in os.walk(project):
        folders[:] = [name for name in folders if not Mirror.is_borrowed(Path(parent, name))]
        paths = (os.path.join(parent, name) for name in (*folders, *files))
        yield from (
            path for path in paths if is_foreign(path) and (os.path.isdir(path) or os.path.isfile(path))
        )
