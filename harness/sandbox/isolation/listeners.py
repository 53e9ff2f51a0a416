"""What listens on this machine, or in a bot's own network, as Linux tells it. Nothing is connected to."""

import itertools
import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass

_TCP_LISTENING, _UNIX_LISTENING, _STREAM = "0A", "00010000", "0001"


@dataclass(frozen=True, slots=True)
class ListeningPort:
    address: str
    port: int
    inode: int


def tcp_listeners(process: int | str = "self") -> list[ListeningPort]:
    found = []
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        with suppress(OSError), open(f"/proc/{process}/net/{table}", encoding="ascii") as file:
            rows = map(str.split, itertools.islice(file, 1, None))
            # Listeners come first, and the rest can be very many.
            for row in itertools.takewhile(lambda row: row[3] == _TCP_LISTENING, rows):
                address, _, port = row[1].partition(":")
                found.append(ListeningPort(_address(family, address), int(port, 16), int(row[9])))
    return found


def _address(family: int, digits: str) -> str:
    words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
    return socket.inet_ntop(family, b"".join(word.to_bytes(4, sys.byteorder) for word in words))


def unix_listeners() -> dict[str, int]:
    """Each one's inode by its path. The path of an abstract socket starts with `@`."""
    found = {}
    with suppress(OSError), open("/proc/self/net/unix", "rb") as file:
        for line in itertools.islice(file, 1, None):
            row = os.fsdecode(line).rstrip("\n").split(maxsplit=7)
            if len(row) == 8 and (row[3], row[4]) == (_UNIX_LISTENING, _STREAM):
                found[row[7]] = int(row[6])
    return found


def is_system_socket(path: str) -> bool:
    """The C library and many runtimes try these by themselves, and do without them."""
    names = ("/systemd/", "/nscd/", "/dbus", "/sss/", "/avahi-daemon/", "/.X11-unix/")
    return path.endswith("/bus") or any(name in path for name in names)
