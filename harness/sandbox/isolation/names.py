"""Host names in a bot's own network. Each name gets an address of its own, so a connection tells its name."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio

from harness.config.isolation import LOCALHOST, plain_host
from harness.sandbox.supervisor.preload.harness_preload.routes import SERVED_HOSTS, STAND_IN_ADDRESSES

NAME_SERVER = "127.0.0.53"
_FIRST_ADDRESS = ipaddress.IPv4Address("11.0.1.1")
"""These look public, because agents refuse to fetch from a private address. They lead nowhere."""


class Names:
    def __init__(self, on_new: Callable[[str, str], None]) -> None:
        """`on_new` is told of each name and its address, before the bot is."""
        self._on_new = on_new
        self._addresses: dict[str, str] = {}

    def address_of(self, name: str) -> str:
        if name not in self._addresses:
            self._addresses[name] = str(_FIRST_ADDRESS + len(self._addresses))
            self._on_new(name, self._addresses[name])
        return self._addresses[name]

    def name_of(self, address: str) -> str:
        return next(
            (name for name, given in self._addresses.items() if given == address), plain_host(address)
        )

    async def serve(self, listener: socket.socket) -> None:
        """Answer DNS queries until cancelled."""
        with listener:
            listener.setblocking(False)
            while True:
                await anyio.wait_readable(listener)
                with suppress(OSError):
                    query, sender = listener.recvfrom(4096)
                    if answer := self._answer(query):
                        listener.sendto(answer, sender)

    def _answer(self, packet: bytes) -> bytes | None:
        # Slow to import, and the platforms' names are in the hosts file.
        import dns.exception
        import dns.message
        import dns.rdatatype
        import dns.rrset

        try:
            query = dns.message.from_wire(packet)
            answer = dns.message.make_response(query, recursion_available=True)
        except dns.exception.DNSException:
            return None
        for question in query.question:
            if question.rdtype == dns.rdatatype.A:
                name = plain_host(question.name.to_text())
                address = "127.0.0.1" if name.endswith(f".{LOCALHOST}") else self.address_of(name)
                answer.answer.append(dns.rrset.from_text(question.name, 3600, "IN", "A", address))
        return answer.to_wire()


def hosts_file(services: list[str]) -> str:
    """The names of these services lead to the sandbox. The user's own names for this machine stay."""
    own = [LOCALHOST, socket.gethostname()]
    with suppress(OSError):
        for line in Path("/etc/hosts").read_text(errors="replace").splitlines():
            address, *names = line.partition("#")[0].split() or [""]
            if address.startswith("127."):
                own += names
    served = [f"{STAND_IN_ADDRESSES[each]} {' '.join(SERVED_HOSTS[each])}" for each in services]
    return "\n".join([*served, *(f"127.0.0.1 {name}" for name in dict.fromkeys(own)), ""])
