"""Accepting connections, and carrying bytes between two sockets that are in different networks."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

Handler = Callable[[socket.socket], Awaitable[None]]


async def accept_each(listener: socket.socket, handle: Handler, tasks: TaskGroup) -> None:
    """Until cancelled. The handler owns each connection, and runs in `tasks`."""

    async def handle_quietly(connection: socket.socket) -> None:
        try:
            await handle(connection)
        except OSError:
            connection.close()

    with listener:
        listener.setblocking(False)
        while True:
            await anyio.wait_readable(listener)
            try:
                connection, _ = listener.accept()
            except OSError:
                await anyio.sleep(0.01)  # Out of open files, or the caller has gone.
                continue
            connection.setblocking(False)
            tasks.start_soon(handle_quietly, connection)


async def relay(
    connection: socket.socket, host: str, port: int, new_socket: Callable[..., socket.socket]
) -> None:
    """Connect to the host with a socket from `new_socket`, and carry the talk until both sides have ended."""
    with connection, await connect(host, port, new_socket) as other:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_carry, connection, other)
            tasks.start_soon(_carry, other, connection)


async def connect(host: str, port: int, new_socket: Callable[..., socket.socket]) -> socket.socket:
    failure = OSError(f"{host} has no address")
    for family, kind, protocol, _, address in await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        made = new_socket(family, kind, protocol)
        made.setblocking(False)
        try:
            await asyncio.get_running_loop().sock_connect(made, address)
        except OSError as error:
            made.close()
            failure = error
        except BaseException:
            made.close()
            raise
        else:
            return made
    raise failure


async def _carry(source: socket.socket, target: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := await loop.sock_recv(source, 2**16):
            await loop.sock_sendall(target, data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
