"""Running the command as a user does."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests import warm

ROOT = Path(__file__).parent.parent
KEEP_WRITES = 'sandbox.keep_writes = "."\n'
"""A first line for harness.toml, for a test that reads what its bot or its hook wrote."""


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdicts(self):
        """Each cell's reason, or its status if it has none."""
        return {
            f"{cell['platform']}/{cell['place']}/{cell['check']}": cell["reason"] or cell["status"]
            for cell in self.json["cells"]
        }


def free_port():
    """For a server that starts later. It is below those that the system gives to other tests."""
    for port in range(20_000 + os.getpid() % 10_000, 32_768):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def harness(*args, cwd, env=None, stdin="", timeout=180):
    """A variable that only a new interpreter would read gets one."""
    arguments, whole = list(map(str, args)), {**os.environ, **(env or {})}
    if sys.platform == "linux" and not any(name.startswith(("PYTHON", "LANG", "LC_")) for name in env or ()):
        done = warm.run(arguments, cwd, whole, stdin, timeout)
    else:
        command = [sys.executable, "-m", "harness", *arguments]
        done = subprocess.run(
            command, cwd=cwd, env=whole, input=stdin, capture_output=True, text=True, timeout=timeout
        )
    assert "This is a fault in the harness" not in done.stderr, done.stderr
    return Finished(done.returncode, done.stdout, done.stderr)
