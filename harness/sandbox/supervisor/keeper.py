"""Runs one bot, and ends it and all that it started when the harness hangs up.

This is a program of its own, so that it outlives a harness that is killed. Its standard input is a
socket to the harness. It imports only the standard library, and little of that, because every run waits
for it to start.
"""

import contextlib
import os
import select
import signal
import sys
import time

GENTLY = b"G"
"""From the harness: what the bot saves as it stops will be used, so give it the time."""
GENTLE_GRACE = 30.0

_GRACE = 1.0
_PR_SET_CHILD_SUBREAPER = 36
_LINUX = sys.platform == "linux"


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _processes() -> list[tuple[int, int, int]]:
    """The id, parent and group of every living process."""
    if _LINUX:
        stats = {pid: _read(f"/proc/{pid}/stat") for pid in os.listdir("/proc") if pid.isdigit()}
        rows = [[pid.encode(), *stat.rpartition(b")")[2].split()[:3]] for pid, stat in stats.items() if stat]
    else:
        import subprocess

        listing = ["/bin/ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid="]
        with subprocess.Popen(listing, stdout=subprocess.PIPE) as ps:
            rows = [
                row for row in map(bytes.split, ps.communicate()[0].splitlines()) if int(row[0]) != ps.pid
            ]
    return [(int(pid), int(parent), int(group)) for pid, state, parent, group in rows if state[:1] != b"Z"]


def descendants(ancestors: list[int], processes: list[tuple[int, int, int]] | None = None) -> list[int]:
    """These processes, and all that they have started."""
    processes = processes or _processes()
    found = list(ancestors)
    for ancestor in found:
        found.extend(pid for pid, parent, _ in processes if parent == ancestor and pid not in found)
    return found


def _family() -> list[int]:
    me, processes = os.getpid(), _processes()
    in_my_group = [pid for pid, _, group in processes if group == me and pid != me]
    return descendants([me, *in_my_group], processes)[1:]


def _reap(statuses: dict[int, int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])


def _end_family(grace: float) -> None:
    began = time.monotonic()
    asked: set[int] = set()
    # The outer limit is for a process that we may not signal, such as one under sudo.
    while (family := _family()) and (waited := time.monotonic() - began) < grace + 3:
        for pid in family:
            if waited > grace or pid not in asked:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL if waited > grace else signal.SIGTERM)
        asked.update(family)
        time.sleep(0.005 if waited < _GRACE else 0.05)


def _adopt_orphans() -> None:
    """Have a child that detaches itself become ours, where it can still be found."""
    if _LINUX:
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def main(argv: list[str]) -> int:
    _adopt_orphans()
    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    # Held open and empty: some bots, and most watchers, stop when their input ends.
    no_input, _held = os.pipe()
    try:
        bot = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, no_input, 0)],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127

    statuses: dict[int, int] = {}
    orders = b""
    try:
        while bot not in statuses:
            ready = select.select([0, signalled], [], [])[0]
            stop = signalled in ready and set(os.read(signalled, 512)) != {signal.SIGCHLD}
            if 0 in ready:
                order = os.read(0, 16)
                orders += order
                stop = stop or not order
            _reap(statuses)
            if stop:
                break
    finally:
        _end_family(GENTLE_GRACE if GENTLY in orders else _GRACE)
        _reap(statuses)
    code = statuses.get(bot, 1)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
