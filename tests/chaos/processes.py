"""Starting the command so that a test can signal it, cap it, and see what it left running."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import KEEP_WRITES, Finished

PATIENCE = 90


def python(code):
    return [sys.executable, "-c", code]


def bot_command(code):
    return shlex.join(python(code))


def configure(folder, matrix, **hooks):
    lines = [f"{name} = {json.dumps(python(code))}" for name, code in hooks.items()]
    (folder / "harness.toml").write_text(KEEP_WRITES + "\n".join(["[hooks]", *lines, ""]))
    (folder / "checks.toml").write_text(matrix)


def until(condition, what):
    give_up = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.005)
    return found


def working_in(folder):
    """The processes whose working folder this is. Everything that a run starts inherits it."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == folder:
                found.append(int(link.parent.name))
    return found


class Running:
    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    def wait_for(self, path):
        until(lambda: path.exists() or self.process.poll() is not None, path.name)
        assert path.exists(), self.finish().text

    def wait_for_output(self, text):
        until(lambda: text.encode() in os.pread(self._err.fileno(), 2**24, 0), text)

    def finish(self):
        code = self.process.wait(PATIENCE)
        done = Finished(
            code, *(os.pread(file.fileno(), 2**24, 0).decode() for file in (self._out, self._err))
        )
        assert "Traceback" not in done.err, done.err
        return done


@contextmanager
def started(*args, cwd, **limits):
    """In a process group of its own, as a shell starts it. `limits` are named as in `resource`."""

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        for name, most in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), (most, most))

    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            # -B: under a file-size limit, Python would cache cut-off byte code.
            [sys.executable, "-B", "-m", "harness", *map(str, args)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            process_group=0,
            preexec_fn=prepare,
        )
        try:
            yield Running(process, out, err)
        finally:
            process.kill()
            process.wait()
