"""Makes a bot's namespaces, and holds them until the harness hangs up.

Its standard input is a socket to the harness, on which each message is one marshalled tuple. Its child is
process 1 of the namespaces: when that exits, the kernel ends every process in them and drops their mounts.
"""

import _socket  # `socket` takes ten times as long to import.
import fcntl
import marshal
import os
import signal
import struct
import time

from . import linux
from .mounts import Layer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_MESSAGE = 8192
_SET_FLAGS, _SET_ADDRESS, _SET_MASK, _UP = 0x8914, 0x8916, 0x891C, 0x1


def _send(line: _socket.socket, *values: str | int, handle: int | None = None) -> None:
    passed = [] if handle is None else [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", handle))]
    line.sendmsg([marshal.dumps(values)], passed)


def _receive(line: _socket.socket) -> "Any":
    """None once the harness has hung up."""
    message = line.recv(_LONGEST_MESSAGE)
    return marshal.loads(message) if message else None


def _make_every_address_local() -> None:
    """There is no way out, so a connection to any address comes back to us, where it is served or refused."""
    handle = _socket.socket()
    fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # The kernel ignores a network that begins with 0, so it takes eight: 128.0.0.0/1, 64.0.0.0/2, and so on.
    for length in range(1, 9):
        name, first, mask = b"lo:%d" % length, 256 >> length, 256 - (256 >> length)
        for request, value in ((_SET_ADDRESS, f"{first}.0.0.1"), (_SET_MASK, f"{mask}.0.0.0")):
            packed = struct.pack("16sH2x4s16x", name, _socket.AF_INET, _socket.inet_aton(value))
            fcntl.ioctl(handle, request, packed)
    handle.close()


def _build(plan: "dict[str, Any]") -> Layer:
    layer = Layer(plan["store"])
    for folder in plan["opened"]:
        layer.open_up(folder)
    for path in plan["copied"]:
        layer.copy_in(path)
    for path, target in plan["replaced"].items():
        layer.replace(path, target)
    layer.cover()
    if os.access(plan["project"], os.W_OK) and not layer.is_writable(plan["project"]):
        raise OSError(0, "the project's file system cannot be overlaid")
    layer.add_kernel_folders()
    for path, at in plan["layered"]:
        layer.show_layered(path, at)
    for real, path in plan["real"]:
        layer.show_real(real, path)
    layer.become_root()
    return layer


def _serve(line: _socket.socket, layer: Layer) -> None:
    while order := _receive(line):
        if order[0] == "refresh":
            layer.refresh()
            _send(line, "ok")
            continue
        try:
            made = _socket.socket(*order[1:])
        except OSError as error:
            _send(line, "error", str(error))
        else:
            _send(line, "ok", handle=made.fileno())
            made.close()


def _has_visitors() -> bool:
    """Whether a process that entered from outside, as a bot's keeper does, still runs."""
    for pid in os.listdir("/proc"):
        if pid.isdigit() and pid != "1":
            try:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    if file.read().rpartition(b")")[2].split()[1] == b"0":
                        return True
            except OSError:
                continue
    return False


def _hold(line: _socket.socket, plan: "dict[str, Any]") -> None:
    # Nobody waits for a process whose parent has ended, so the kernel must.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    own_id = int(os.readlink("/proc/self"))
    linux.call("unshare", linux.NEW_MOUNTS | linux.NEW_NETWORK | linux.NEW_IPC)
    _make_every_address_local()
    layer = _build(plan)
    _send(line, "ok", own_id)
    try:
        _serve(line, layer)
    finally:
        # If the harness was killed, the bot is being asked to stop now, and may be saving what is kept.
        deadline = time.monotonic() + plan["patience"]
        while _has_visitors() and time.monotonic() < deadline:
            time.sleep(0.02)


def main(arguments: list[str]) -> None:
    line = _socket.socket(fileno=0)
    try:
        linux.call("unshare", linux.NEW_USERS | linux.NEW_PIDS)
        # The harness now says who is who in the namespace.
        _send(line, "ok")
        if order := _receive(line):
            if child := os.fork():
                linux.wait_and_exit(child)
            with open(order[0], "rb") as plan:
                _hold(line, marshal.load(plan))
    except ConnectionError:
        pass
    except OSError as error:
        _send(line, "error", error.strerror or str(error))
    os._exit(0)
