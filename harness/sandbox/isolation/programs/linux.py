"""The system calls that Python's `os` module lacks."""

import ctypes
import errno
import os
import sys

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call the C library. Raises `OSError`."""
    given = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, function)(*given)
    if result < 0:
        number = ctypes.get_errno()
        if function == "unshare" and number == errno.ENOSPC:
            # The C library's words for this are "No space left on device".
            raise OSError(number, "they are turned off, or their limit is reached")
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def wait_and_exit(child: int) -> None:
    """Exit as the child does, with a shell's code for a signal."""
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def become(argv: list[str]) -> None:
    """Replace this process with the command, or exit as a shell would."""
    import signal

    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)
