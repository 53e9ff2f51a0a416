"""Runs the command line in a process of its own without paying a second for its imports each time.

One interpreter imports everything and then only forks. Each fork runs one command, with its own folder,
environment and standard streams, and ends.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_ALSO_IMPORTED = (
    *("sandbox.host", "sandbox.control", "sandbox.telegram.server", "sandbox.discord.server"),
    *("sandbox.model.server", "drivers.telegram.account", "drivers.discord.driver"),
)
_LONGEST_REQUEST = 2**17


def run(arguments, cwd, env, stdin, timeout):
    """Like `subprocess.run` of `python -m harness`, with text that is captured."""
    ours, theirs = socket.socketpair()
    with contextlib.ExitStack() as stack, ours:
        streams = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        os.pwrite(streams[0].fileno(), stdin.encode(), 0)
        request = json.dumps([arguments, os.path.abspath(cwd), env]).encode()
        with theirs:
            socket.send_fds(_parent(), [request], [each.fileno() for each in (*streams, theirs)])
        ours.settimeout(timeout)
        answers = stack.enter_context(ours.makefile())
        pid = int(answers.readline())
        try:
            code = int(answers.readline())
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            raise
        out, err = (os.pread(each.fileno(), 2**28, 0).decode() for each in streams[1:])
    return subprocess.CompletedProcess(arguments, code, out, err)


@functools.cache
def _parent():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        root = Path(__file__).parent.parent
        process = subprocess.Popen([sys.executable, "-m", __name__], stdin=theirs, cwd=root)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve():
    from harness.cli.main import COMMANDS

    commands = (f"cli.{module}" for module, _ in COMMANDS.values())
    for name in (*commands, *_ALSO_IMPORTED):
        importlib.import_module(f"harness.{name}")
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    line = socket.socket(fileno=os.dup(0))
    while True:
        request, handles, _, _ = socket.recv_fds(line, _LONGEST_REQUEST, 4)
        if not request:
            os._exit(0)
        if os.fork() == 0:
            line.close()
            _run_command(*json.loads(request), handles)
        for handle in handles:
            os.close(handle)


def _run_command(arguments, cwd, env, handles):
    from harness.cli.main import main

    *streams, answers = handles
    os.set_inheritable(answers, False)
    os.write(answers, b"%d\n" % os.getpid())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, handle in enumerate(streams):
        os.dup2(handle, number)
        os.close(handle)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    code = 1
    try:
        main()
    except SystemExit as ended:
        code = ended.code
    finally:
        sys.stdout.flush()
        os.write(answers, b"%d\n" % code)
        os._exit(0)


if __name__ == "__main__":
    _serve()
