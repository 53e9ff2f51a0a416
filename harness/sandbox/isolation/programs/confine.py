"""`confine GUARD WRITABLE… -- COMMAND…` runs a command under the limits that need no privilege.

Landlock lets it write only below the WRITABLE paths. If GUARD is not empty, it is the socket of a
`ConnectionGuard`, which is then asked about every `connect`, and the command can signal only its own family.
"""

import _socket
import ctypes
import os
import struct
import sys

from . import linux

_NO_NEW_PRIVILEGES = 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE, _TRUNCATE = 1 << 1, 0b1_1111_1111 << 4, 1 << 13, 1 << 14
_OWN_SIGNALS = 1 << 1
# The number of the architecture, of `seccomp` and of `connect`.
_SYSTEM_CALLS = {"x86_64": (0xC000003E, 317, 42), "aarch64": (0xC00000B7, 277, 203)}


def landlock_version() -> int:
    """0 where there is no Landlock."""
    if sys.platform != "linux":
        return 0
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def _limit_writes(writable: list[str], *, own_signals: bool) -> None:
    version = landlock_version()
    to_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    to_folders = to_files | _MAKE_AND_REMOVE | (_MOVE if version >= 2 else 0)
    limits = struct.pack("QQQ", to_folders, 0, _OWN_SIGNALS if own_signals and version >= 6 else 0)
    ruleset = linux.call("syscall", _CREATE_RULESET, limits, len(limits), 0)
    for path in writable:
        handle = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", to_folders if os.path.isdir(path) else to_files, handle)
        linux.call("syscall", _ADD_RULE, ruleset, 1, rule, 0)
        os.close(handle)
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _ask_before_connecting(guard: str) -> None:
    if os.uname().machine not in _SYSTEM_CALLS:
        raise OSError("this kind of processor is not known")
    architecture, seccomp, connect = _SYSTEM_CALLS[os.uname().machine]
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, ask = 0x7FFF0000, 0x7FC00000
    steps = (
        (load, 0, 0, 4),
        (jump_if_equal, 0, 3, architecture),
        (load, 0, 0, 0),
        (jump_if_equal, 0, 1, connect),
        (answer, 0, 0, ask),
        (answer, 0, 0, allow),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(guard)
    set_filter, with_listener = 1, 8
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listener = linux.call("syscall", seccomp, set_filter, with_listener, program)
    line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
    os.close(listener)
    line.close()


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    guard, writable, argv = arguments[0], arguments[1:end], arguments[end + 1 :]
    try:
        linux.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        if writable:
            _limit_writes(writable, own_signals=bool(guard))
        if guard:
            _ask_before_connecting(guard)
        if not argv:
            # A trial: this works only if the guard can read the address and let the call go on.
            _socket.socket(_socket.AF_UNIX).connect(guard)
            os._exit(0)
    except OSError as error:
        sys.exit(f"The sandbox could not confine the bot: {error}")
    linux.become(argv)
