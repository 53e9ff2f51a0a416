"""Builds the files that an isolated bot sees: all of the real ones, under a layer that takes every write.

The layer is a folder that mirrors the root. Each real folder is overlaid on its own place in the layer, which
also stores the changes to it, and the layer then becomes the root. The kernel does not let us overlay a
folder that has a mount below it. Such a folder is rebuilt in the layer, one entry at a time.

A Unix socket cannot be connected to through an overlay, so the user's local servers are out of reach too.
"""

import os
import stat

from . import linux

_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_NO_SUID_DEV_OR_EXEC = 2 | 4 | 8
_DETACH = 2
_KERNELS_OWN = ("/proc", "/sys", "/dev")
_LARGEST_COPIED_FILE = 64 * 2**20


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    linux.call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, os.fsencode(options))


def _mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split(b" ")[4] for line in file]
    return [os.fsdecode(path.decode("unicode_escape").encode("latin-1")) for path in escaped]


def _make_like(real: str, target: str) -> None:
    """An empty folder or file to mount on."""
    if os.path.isdir(real):
        os.makedirs(target, exist_ok=True)
    elif not os.path.lexists(target):
        os.close(os.open(target, os.O_CREAT | os.O_WRONLY, 0o600))


class Layer:
    def __init__(self, store: str) -> None:
        self._store = store
        self._root = f"{store}/root"
        self._mount_points = _mount_points()
        self._overlays: list[str] = []
        self._work_folders = 0
        _mount("none", "/", flags=_RECURSIVE | _PRIVATE)
        self._choose_storage()
        os.mkdir(self._root)

    def _choose_storage(self) -> None:
        """Memory is best: it is quick to drop, and nothing can be left behind."""
        _mount("tmpfs", self._store, "tmpfs", options="mode=700")
        try:
            os.setxattr(self._store, "user.trial", b"")
        except OSError:
            # Before Linux 6.6, a layer in memory cannot record that a folder was removed and made again.
            linux.call("umount2", os.fsencode(self._store), 0)
        try:
            self._try_an_overlay()
        except OSError:
            # Some disks cannot store a layer at all: NFS, or a container's own overlay.
            _mount("tmpfs", self._store, "tmpfs", options="mode=700")
            self._try_an_overlay()

    def _try_an_overlay(self) -> None:
        real, layer = f"{self._store}/trial-real", f"{self._store}/trial-layer"
        os.mkdir(real)
        os.mkdir(layer)
        self._overlay(real, layer)

    def _overlay(self, real: str, layer: str) -> None:
        self._work_folders += 1
        work = f"{self._store}/work-{self._work_folders}"
        os.mkdir(work)
        # Given by handle, since a comma or a colon in a path would be read as a separator.
        handles = [os.open(path, os.O_PATH) for path in (real, layer, work)]
        lower, upper, work = (f"/proc/self/fd/{handle}" for handle in handles)
        try:
            # `volatile` skips the writing of data to disk that is about to be dropped.
            options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"
            _mount("overlay", layer, "overlay", options=options)
        finally:
            for handle in handles:
                os.close(handle)

    def open_up(self, folder: str) -> None:
        """Let the bot write below a folder that another user owns, which the kernel would not copy for us."""
        if folder != "/" and not os.path.isdir(self._root + folder):
            self.open_up(os.path.dirname(folder))
            os.mkdir(self._root + folder)
            os.chmod(self._root + folder, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)

    def copy_in(self, path: str) -> None:
        """Put a real file in the layer, so that the bot can change it whoever owns it."""
        import shutil

        self.open_up(os.path.dirname(path))
        shutil.copy2(path, self._root + path)

    def replace(self, path: str, target: str) -> None:
        """Hide whatever is at a path behind a link."""
        self.open_up(os.path.dirname(path))
        os.symlink(target, self._root + path)

    def cover(self, folder: str = "/") -> None:
        """Make a real folder's entries appear in the layer."""
        prefix = folder.rstrip("/") + "/"
        below = [
            path[len(prefix) :] for path in self._mount_points if path.startswith(prefix) and path != "/"
        ]
        if not below:
            self._cover_whole(folder)
            return
        names = {path.partition("/")[0] for path in below} | set(os.listdir(self._root + folder))
        if os.access(folder, os.R_OK):
            names.update(os.listdir(folder))
        for name in names:
            try:
                self._cover_entry(prefix + name)
            except OSError:
                continue  # What the user cannot read, the bot does not see.

    def _cover_entry(self, path: str) -> None:
        target = self._root + path
        found = os.lstat(path)
        if stat.S_ISDIR(found.st_mode):
            self.open_up(path)
            if path not in _KERNELS_OWN:
                self.cover(path)
        elif os.path.lexists(target):
            return
        elif stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(path), target)
        elif stat.S_ISREG(found.st_mode):
            if os.access(path, os.W_OK) and found.st_size <= _LARGEST_COPIED_FILE:
                self.copy_in(path)
            else:
                self._show_read_only(path)

    def _cover_whole(self, folder: str) -> None:
        try:
            self._overlay(folder, self._root + folder)
            self._overlays.append(folder)
        except OSError:
            # A file system that cannot be overlaid, such as FAT.
            self._show_read_only(folder)

    def _show_read_only(self, path: str) -> None:
        target = self._root + path
        _make_like(path, target)
        _mount(path, target, flags=_BIND)
        try:
            kept = os.statvfs(path).f_flag & _NO_SUID_DEV_OR_EXEC
            _mount("none", target, flags=_REMOUNT | _BIND | _READ_ONLY | kept)
        except OSError:
            linux.call("umount2", os.fsencode(target), _DETACH)
            raise

    def show_real(self, real: str, path: str) -> None:
        """At `path` the bot gets the real file or folder, with no layer."""
        _make_like(real, self._root + path)
        _mount(real, self._root + path, flags=_BIND | _RECURSIVE)

    def show_layered(self, path: str, at: str) -> None:
        """Show what the layer has at `path` in a real folder that `show_real` will be given."""
        _mount(self._root + path, at, flags=_BIND | _RECURSIVE)

    def is_writable(self, folder: str) -> bool:
        return os.access(self._root + folder, os.W_OK)

    def add_kernel_folders(self) -> None:
        root = self._root
        _mount("proc", f"{root}/proc", "proc", _NO_SUID_DEV_OR_EXEC)
        for folder in ("/sys", "/dev"):
            self.show_real(folder, folder)
        if os.path.isdir("/dev/shm") and not os.path.islink("/dev/shm"):
            _mount("tmpfs", f"{root}/dev/shm", "tmpfs")

    def become_root(self) -> None:
        _mount(self._root, self._root, flags=_BIND | _RECURSIVE)
        os.chdir(self._root)
        linux.call("pivot_root", b".", b".")
        linux.call("umount2", b".", _DETACH)
        os.chdir("/")

    def refresh(self) -> None:
        """Have the kernel forget what it knew of the real files, so that the user's edits show."""
        for folder in self._overlays:
            try:
                _mount("none", folder, flags=_REMOUNT)
            except OSError:
                continue  # Another mount hides this one.
