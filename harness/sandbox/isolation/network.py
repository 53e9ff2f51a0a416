"""A bot's own network. It has only what this process listens for, on sockets that were made inside."""

import ctypes
import socket
import struct
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from ssl import SSLContext

import anyio
from anyio.abc import TaskGroup

from harness.config.isolation import LOCALHOST, Address
from harness.errors import ungrouped
from harness.sandbox.isolation import entrance
from harness.sandbox.isolation.certificates import Trust
from harness.sandbox.isolation.enclosure import Placement
from harness.sandbox.isolation.listeners import ListeningPort, tcp_listeners
from harness.sandbox.isolation.names import NAME_SERVER, Names
from harness.sandbox.isolation.relay import Handler, accept_each, relay
from harness.sandbox.supervisor.preload.harness_preload.routes import (
    SERVED_HOSTS,
    STAND_IN_ADDRESSES,
    is_platform_host,
)
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind

NewSocket = Callable[[int, int, int], socket.socket]

_LOOK_FOR_PORTS_EVERY = 1.0
_ATTACH_FILTER = 26
# A packet filter that passes only the reset with which a closed port answers: RST and ACK, with no sequence.
_ONLY_REFUSALS = (
    (0xB1, 0, 0, 0),  # The length of the IP header
    (0x50, 0, 0, 13),  # The flags of TCP
    (0x15, 0, 3, 0x14),
    (0x40, 0, 0, 4),  # The sequence number
    (0x15, 0, 1, 0),
    (0x06, 0, 0, 128),
    (0x06, 0, 0, 0),
)

_published: set[int] = set()
"""The ports of this machine on which this process stands in for any bot's own server."""


def redirected_services(site: Placement) -> list[str]:
    """Those whose real host names lead to the sandbox. A model's do only while it is scripted."""
    return [name for name in SERVED_HOSTS if name != "model" or name in site.services]


class Network:
    def __init__(
        self, site: Placement, process: int, new_socket: NewSocket, trust: Trust, tasks: TaskGroup
    ) -> None:
        self._site, self._process, self._new_socket, self._tasks = site, process, new_socket, tasks
        self._names = Names(self._open_allowed_ports)
        self._trust = trust
        self._own_ports = {service.port for service in site.services.values()}
        self._dialled_from: deque[int] = deque(maxlen=1000)
        self._publishing: dict[int, anyio.CancelScope] = {}

    def dialler(self, family: int, kind: int, protocol: int) -> socket.socket:
        """A socket to reach the bot's own server with. If that refuses, the user is not told of it."""
        made = self._new_socket(family, kind, protocol)
        if family == socket.AF_INET:
            made.bind(("127.0.0.1", 0))
            self._dialled_from.append(made.getsockname()[1])
        return made

    async def open(self, stack: AsyncExitStack) -> None:
        for name in redirected_services(self._site):
            await self._open_service(name, stack, self._trust.server)
        outside = self._site.services["outside"]
        self._listen("127.0.0.1", outside.port, partial(entrance.let_in, outside.server))
        self._site.outside_apis.listeners.append(self._open_scripted_hosts)
        for allowed in self._site.isolation.allow_hosts:
            self._open_allowed_address(allowed)
        name_server = self._new_socket(socket.AF_INET, socket.SOCK_DGRAM, 0)
        name_server.bind((NAME_SERVER, 53))
        self._tasks.start_soon(self._names.serve, name_server)
        self._tasks.start_soon(self._watch_refusals, self._refusal_socket())
        self._tasks.start_soon(self._keep_publishing)

    def _listen(self, address: str, port: int, handle: Handler) -> None:
        listener = self._new_socket(
            socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM, 0
        )
        try:
            listener.bind((address, port))
            listener.listen(2048)
        except OSError:
            listener.close()
            raise
        self._own_ports.add(port)
        self._tasks.start_soon(accept_each, listener, handle, self._tasks)

    async def _open_service(self, name: str, stack: AsyncExitStack, tls: SSLContext) -> None:
        if service := self._site.services.get(name):
            server = await stack.enter_async_context(entrance.open_entrance(service))
            self._listen("127.0.0.1", service.port, partial(entrance.let_in, server))
        else:
            server = await stack.enter_async_context(entrance.open_waiting_room(name, self._site.report))
        untrusted = partial(self._site.report, Trouble(TroubleKind.UNTRUSTED, SERVED_HOSTS[name][0]))
        self._listen(STAND_IN_ADDRESSES[name], 443, partial(entrance.let_in_over_tls, server, tls, untrusted))

    def _open_allowed_address(self, allowed: Address) -> None:
        """A host that is given by its name waits until the bot looks it up."""
        if allowed.host == LOCALHOST:
            addresses = ["127.0.0.1", "::1"]
        elif allowed.host.replace(".", "").isdigit():
            addresses = [allowed.host]
        else:
            return
        for address in addresses:
            for port in allowed.ports:
                self._open_way_out(address, allowed.host, port)

    def _open_allowed_ports(self, name: str, address: str) -> None:
        if is_platform_host(name):
            return
        allowed = self._site.isolation.allow_hosts
        for port in {port for each in allowed if each.has_host(name) for port in each.ports}:
            self._open_way_out(address, name, port)

    def _open_way_out(self, address: str, host: str, port: int) -> None:
        # It fails if the port is open already, or if the machine has no IPv6.
        with suppress(OSError):
            self._listen(address, port, partial(self._lead_out, host, port))

    def _open_scripted_hosts(self) -> None:
        for host, port in self._site.outside_apis.endpoints:
            if host == LOCALHOST:
                self._open_way_out("127.0.0.1", host, port)
            else:
                is_address = host.replace(".", "").isdigit()
                self._open_way_out(host if is_address else self._names.address_of(host), host, port)

    async def _lead_out(self, host: str, port: int, connection: socket.socket) -> None:
        """While a host is scripted, the real one is not reached, even if it is allowed."""
        scripted, server = self._site.outside_apis.endpoints, self._site.services["outside"].server
        if scripted.get((host, port)):
            untrusted = partial(self._site.report, Trouble(TroubleKind.UNTRUSTED, host))
            await entrance.let_in_over_tls(server, self._trust.server_for(host), untrusted, connection)
        elif (host, port) in scripted:
            await entrance.let_in(server, connection)
        elif self._site.isolation.allows(host, port):
            await relay(connection, host, port, socket.socket)
        else:
            self._site.report(Trouble(TroubleKind.HOST, str(Address(host, port))))
            connection.close()

    def _refusal_socket(self) -> socket.socket:
        watcher = self._new_socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _ONLY_REFUSALS))
        program = struct.pack("HP", len(_ONLY_REFUSALS), ctypes.addressof(code))
        watcher.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, program)
        watcher.setblocking(False)
        return watcher

    async def _watch_refusals(self, watcher: socket.socket) -> None:
        """The kernel refuses each connection that nothing listens for. This tells the user which."""
        with watcher:
            while True:
                await anyio.wait_readable(watcher)
                with suppress(BlockingIOError):
                    packet, (address, _) = watcher.recvfrom(128)
                    port, from_port = struct.unpack_from("!HH", packet, (packet[0] & 0xF) * 4)
                    self._refused(self._names.name_of(address), port, from_port)

    def _refused(self, host: str, port: int, from_port: int) -> None:
        if is_platform_host(host):
            self._site.report(Trouble(TroubleKind.NOT_REDIRECTED, host))
        elif host != LOCALHOST or (from_port not in self._dialled_from and _is_a_users_server(port)):
            self._site.report(Trouble(TroubleKind.HOST, str(Address(host, port))))

    async def _keep_publishing(self) -> None:
        while True:
            await anyio.sleep(_LOOK_FOR_PORTS_EVERY)
            # The kernel takes some milliseconds over the list.
            self._publish_these(await anyio.to_thread.run_sync(tcp_listeners, self._process))

    def publish_ports(self) -> None:
        """Offer the bot's own servers on this machine's loopback, for a test, a browser or a debugger."""
        self._publish_these(tcp_listeners(self._process))

    def _publish_these(self, listeners: list[ListeningPort]) -> None:
        listening = {each.port: each.address for each in listeners}
        for port in self._publishing.keys() - listening.keys():
            self._publishing.pop(port).cancel()
        for port in listening.keys() - self._publishing.keys() - self._own_ports:
            # A port that is taken belongs to the user, or to the other copy of the bot.
            with suppress(OSError):
                listener = socket.create_server(("127.0.0.1", port))
                self._publishing[port] = anyio.CancelScope()
                self._tasks.start_soon(self._publish, listener, listening[port], port, self._publishing[port])

    async def _publish(
        self, listener: socket.socket, address: str, port: int, scope: anyio.CancelScope
    ) -> None:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        _published.add(port)
        try:
            with scope:
                await accept_each(
                    listener, partial(relay, host=host, port=port, new_socket=self.dialler), self._tasks
                )
        finally:
            _published.discard(port)


def _is_a_users_server(port: int) -> bool:
    """If nothing listens outside either, the bot is only waiting for a server of its own."""
    return port not in _published and any(each.port == port for each in tcp_listeners())


@asynccontextmanager
async def open_network(
    site: Placement, process: int, new_socket: NewSocket, trust: Trust
) -> AsyncIterator[Network]:
    with ungrouped():
        async with AsyncExitStack() as stack, anyio.create_task_group() as tasks:
            network = Network(site, process, new_socket, trust, tasks)
            await network.open(stack)
            yield network
            tasks.cancel_scope.cancel()
