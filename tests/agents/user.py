"""A user who is not root, with a project folder and a home, where loopback is the only network."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import ROOT, Finished

MODES = {"namespaces": "Isolation: namespaces", "fallback": "Isolation: a copy"}
"""How a bot can be contained, and how a run says so."""

_OUR_OUTPUT = ("project/.harness", "project/proofs")
# As in Docker. The limits are those of a new user namespace, so the machine's own do not change.
_WITHOUT_NAMESPACES = (
    *("unshare", "--map-current-user", "--keep-caps", "sh", "-ec"),
    "for kind in user mnt net; do echo 0 >/proc/sys/user/max_${kind}_namespaces; done;"
    'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"',
    "-",
)


class User:
    def __init__(self, folder, programs):
        self.folder, self.project, self.home = folder, folder / "project", folder / "home"
        self._programs = programs
        self.project.mkdir()
        self.home.mkdir()

    def add_files(self, source):
        shutil.copytree(source, self.project, dirs_exist_ok=True)

    def harness(self, *arguments, mode="namespaces"):
        return self.run(sys.executable, "-m", "harness", *arguments, mode=mode)

    def run(self, *arguments, mode="namespaces"):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this with `scripts/test`."
        command = [*self._not_as_root(), *(_WITHOUT_NAMESPACES if mode == "fallback" else ())]
        done = subprocess.run(
            [*command, *map(str, arguments)],
            cwd=self.project,
            env={"PATH": f"{self._programs}:{os.environ['PATH']}", "HOME": str(self.home), "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
        )
        print(done.stderr)
        assert "This is a fault in the harness" not in done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    def _not_as_root(self):
        if Path("/proc/self/uid_map").read_text().split()[2] == "1":
            # This root is only the lane's name for whoever started it. Leave that name and its rights behind.
            return ["unshare", "--map-user=1000", "--map-group=1000"]
        subprocess.run(["chown", "-hR", "nobody:", self.folder], check=True)
        needed = [ROOT, sys.prefix, sys.base_prefix, self.folder]
        for program in (self._programs / "python", shutil.which("node")):
            if program and os.path.exists(program):
                needed.append(Path(program).resolve().parent.parent)
        become_user = Path(__file__).with_name("become_user.py")
        return ["unshare", "--mount", sys.executable, become_user, os.pathsep.join(map(str, needed))]

    def checksums(self):
        """Of all that is in the project and the home, but for the harness's own output."""
        paths = {path.relative_to(self.folder): path for path in self.folder.rglob("*")}
        return {
            str(name): _checksum(path)
            for name, path in paths.items()
            if not any(map(name.is_relative_to, _OUR_OUTPUT))
        }


def _checksum(path):
    status = path.lstat()
    if path.is_symlink():
        return os.readlink(path)
    if path.is_file():
        # The time tells a file that was written again with the same content.
        return status.st_mode, status.st_mtime_ns, hashlib.sha256(path.read_bytes()).hexdigest()
    return status.st_mode


@contextmanager
def new_user(programs):
    """`programs` is a folder that comes first on the user's PATH."""
    with tempfile.TemporaryDirectory(prefix="user-") as folder:
        yield User(Path(folder), programs)
