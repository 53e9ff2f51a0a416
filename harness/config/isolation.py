"""What a bot in the sandbox may reach and keep: `allow_hosts`, `keep_writes` and `isolate`."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from harness.errors import InputError

LOCALHOST = "localhost"
WEB_PORTS = (443, 80)
_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_EXAMPLES = 'write a host as "api.example.com" or "localhost:5432", or the path of a Unix socket'


@dataclass(frozen=True, slots=True)
class Address:
    """Somewhere that a bot connects to."""

    host: str
    """A name, `*.` and a domain, an IPv4 address, or the path of a Unix socket."""
    port: int | None = None
    """None is a Unix socket, or the two ports of the web."""

    @property
    def is_socket(self) -> bool:
        return self.host.startswith("/")

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else WEB_PORTS

    def has_host(self, host: str) -> bool:
        return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host

    def __str__(self) -> str:
        """As `allow_hosts` spells it."""
        return self.host if self.port in (None, *WEB_PORTS) else f"{self.host}:{self.port}"


def plain_host(host: str) -> str:
    """One spelling for each host. Every loopback address is `localhost`."""
    name = host.lower().strip("[].")
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name
    address = getattr(address, "ipv4_mapped", None) or address
    return LOCALHOST if address.is_loopback or address.is_unspecified else str(address)


def parse_address(value: object) -> Address:
    """One entry of `allow_hosts`. A pasted URL gives its host and port. Raises `ValueError`."""
    text = value.strip() if isinstance(value, str) else ""
    if text.startswith(("/", "~")):
        return Address(os.path.expanduser(text))
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = plain_host((parts.hostname or "").encode("idna").decode()), parts.port
    except ValueError:
        raise ValueError(f"this is not a host and a port; {_EXAMPLES}") from None
    if ":" in host:
        raise ValueError("an IPv6 address cannot be allowed; give the host's name")
    if not _NAME.fullmatch(host) or host.isdigit() or port == 0:
        raise ValueError(f"this is not a host; {_EXAMPLES}")
    if port is None and parts.scheme not in ("", "http", "https", "ws", "wss"):
        raise ValueError(f'name the port too, as in "{host}:5432"')
    if port is None and host == LOCALHOST:
        raise ValueError('name the port too, as in "localhost:5432"')
    return Address(host, port)


@dataclass(frozen=True, slots=True)
class Isolation:
    enabled: bool = True
    allow_hosts: tuple[Address, ...] = ()
    keep_writes: tuple[str, ...] = ()
    """Paths, from the project's folder. One that ends in a slash is a folder, to be made if missing."""
    shared_project: bool = False
    """This process wants a folder in which it can open the project's files as the bot has them."""

    def with_flags(self, allow_hosts: Sequence[str], no_isolate: bool) -> "Isolation":
        """With --allow-host and --no-isolate on top."""
        try:
            added = tuple(map(parse_address, allow_hosts))
        except ValueError as error:
            raise InputError(f"--allow-host: {error}") from None
        return replace(self, enabled=self.enabled and not no_isolate, allow_hosts=(*self.allow_hosts, *added))

    @property
    def lets_writes_out(self) -> bool:
        """Whether something that the bot saves as it stops can outlast the run."""
        return bool(not self.enabled or self.keep_writes or self.allow_hosts)

    def allows(self, host: str, port: int) -> bool:
        return any(allowed.has_host(host) and port in allowed.ports for allowed in self.allow_hosts)

    def kept_paths(self, root: Path) -> list[Path]:
        return [(root / os.path.expanduser(entry)).resolve() for entry in self.keep_writes]


ISOLATED = Isolation()
