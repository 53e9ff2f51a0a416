"""Where there are no namespaces, Linux can still ask us about each `connect` that a bot's processes make.

That covers what a preload cannot see, such as `curl` or a database's native client. It prevents accidents: a
program that changes the address while we look at it could get past.
"""

import errno
import fcntl
import os
import select
import socket
import struct
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from harness.config.isolation import LOCALHOST, Address, plain_host
from harness.sandbox.isolation import programs
from harness.sandbox.isolation.enclosure import Placement
from harness.sandbox.isolation.listeners import is_system_socket, tcp_listeners, unix_listeners
from harness.sandbox.isolation.relay import accept_each
from harness.sandbox.supervisor import keeper
from harness.sandbox.supervisor.preload.harness_preload.routes import is_platform_host
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind

_RECEIVE, _ANSWER = 0xC0502100, 0xC0182101
_QUESTION = struct.Struct("=QII4x4x8x3Q24x")
"""The question's id, the process, flags, and the arguments of `connect`."""
_GO_ON = 1
_DNS_PORT = 53


class ConnectionGuard:
    def __init__(self, site: Placement, permits: Path) -> None:
        """In `permits` the preloads leave an empty file for each address that an allowed name has."""
        self.path = site.scratch / "guard"
        self._site, self._permits = site, permits
        self._keepers: list[int] = []

    async def take(self, connection: socket.socket) -> None:
        """`programs/confine.py` hands over the handle on which the kernel asks."""
        with connection:
            await anyio.wait_readable(connection)
            _, handles, _, _ = socket.recv_fds(connection, 1, 1)
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        for handle in handles:
            os.set_inheritable(handle, False)
            self._keepers.append(struct.unpack("3i", credentials)[0])
            await self._answer_each(handle)

    async def _answer_each(self, handle: int) -> None:
        waiting = select.poll()
        waiting.register(handle, select.POLLIN)
        try:
            async with anyio.create_task_group() as answering:
                while True:
                    await anyio.wait_readable(handle)
                    events = dict(waiting.poll(0)).get(handle, 0)
                    if events & select.POLLIN:
                        # It fails if the process has been ended meanwhile.
                        with suppress(OSError):
                            question = fcntl.ioctl(handle, _RECEIVE, bytes(_QUESTION.size))
                            answering.start_soon(self._answer, handle, question)
                    elif events:
                        return
        finally:
            os.close(handle)

    async def _answer(self, handle: int, question: bytes) -> None:
        id, process, _, descriptor, pointer, length = _QUESTION.unpack(question)
        try:
            with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
                address = os.pread(memory.fileno(), min(length & 0xFFFFFFFF, 128), pointer)
            protocol = os.getxattr(f"/proc/{process}/fd/{descriptor & 0xFFFFFFFF}", "system.sockprotoname")
            allowed = await self._allows(process, address, is_udp=protocol.startswith(b"UDP"))
        except (OSError, ValueError, OverflowError, struct.error):
            allowed = False
        error, flags = (0, _GO_ON) if allowed else (-errno.ECONNREFUSED, 0)
        with suppress(OSError):
            fcntl.ioctl(handle, _ANSWER, struct.pack("=QqiI", id, 0, error, flags))

    async def _allows(self, process: int, address: bytes, *, is_udp: bool) -> bool:
        (family,) = struct.unpack_from("H", address)
        if family == socket.AF_UNIX:
            return self._allows_socket(process, address[2:])
        if family not in (socket.AF_INET, socket.AF_INET6):
            return True
        (port,) = struct.unpack_from("!H", address, 2)
        host = plain_host(
            socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        )
        if port == _DNS_PORT:
            return self._allows_look_up(process)
        if is_udp:
            # Programs connect a UDP socket just to learn their own address, so this is no news.
            return host == LOCALHOST
        if host == LOCALHOST:
            return self._allows_local_port(port)
        return await self._allows_host(host, port)

    def _allows_socket(self, process: int, name: bytes) -> bool:
        if name.startswith(b"\0"):
            return self._is_the_bots({unix_listeners().get("@" + os.fsdecode(name[1:]), 0)})
        folder = os.readlink(f"/proc/{process}/cwd")
        path = os.path.realpath(os.path.join(folder, os.fsdecode(name.partition(b"\0")[0])))
        allowed = (os.path.realpath(each.host) for each in self._site.isolation.allow_hosts if each.is_socket)
        if path in allowed or Path(path).is_relative_to(self._site.scratch) or not os.path.exists(path):
            return True
        if self._is_the_bots(
            {inode for at, inode in unix_listeners().items() if os.path.realpath(at) == path}
        ):
            return True
        if not is_system_socket(path):
            self._site.report(Trouble(TroubleKind.HOST, path))
        return False

    def _allows_look_up(self, process: int) -> bool:
        if self._allowed_names():
            return True
        program = os.path.basename(os.readlink(f"/proc/{process}/exe"))
        self._site.report(Trouble(TroubleKind.NO_PRELOAD, program))
        return False

    def _allowed_names(self) -> list[Address]:
        allowed = self._site.isolation.allow_hosts
        return [each for each in allowed if not each.is_socket and each.host != LOCALHOST]

    def _allows_local_port(self, port: int) -> bool:
        site = self._site
        if site.isolation.allows(LOCALHOST, port) or any(
            each.port == port for each in site.services.values()
        ):
            return True
        inodes = {each.inode for each in tcp_listeners() if each.port == port}
        if inodes and not self._is_the_bots(inodes):
            site.report(Trouble(TroubleKind.HOST, f"{LOCALHOST}:{port}"))
            return False
        return bool(inodes)

    async def _allows_host(self, host: str, port: int) -> bool:
        if is_platform_host(host):
            self._site.report(Trouble(TroubleKind.NOT_REDIRECTED, host))
            return False
        names = [each.host for each in self._allowed_names() if port in each.ports]
        if host in names or (names and (self._permits / host).exists()):
            return True
        for name in names:
            with suppress(OSError, UnicodeError):
                if any(host == found[4][0] for found in await anyio.getaddrinfo(name, port)):
                    return True
        self._site.report(Trouble(TroubleKind.HOST, str(Address(host, port))))
        return False

    def _is_the_bots(self, inodes: set[int]) -> bool:
        """Whether a process of the bot holds one of these sockets."""
        wanted = {f"socket:[{inode}]" for inode in inodes}
        for process in keeper.descendants(self._keepers[-1:]):
            with suppress(OSError):
                for entry in os.listdir(f"/proc/{process}/fd"):
                    with suppress(OSError):
                        if os.readlink(f"/proc/{process}/fd/{entry}") in wanted:
                            return True
        return False


@asynccontextmanager
async def open_guard(site: Placement, permits: Path) -> AsyncIterator[ConnectionGuard | None]:
    """None if this machine cannot have one."""
    with socket.socket(socket.AF_UNIX) as listener:
        async with anyio.create_task_group() as tasks:
            guard, works = ConnectionGuard(site, permits), False
            with suppress(OSError):
                listener.bind(str(guard.path))
                listener.listen()
                tasks.start_soon(accept_each, listener, guard.take, tasks)
                trial = programs.command("confine", str(guard.path), "--")
                works = (
                    await anyio.run_process(trial, check=False, stdin=subprocess.DEVNULL)
                ).returncode == 0
            yield guard if works else None
            tasks.cancel_scope.cancel()
