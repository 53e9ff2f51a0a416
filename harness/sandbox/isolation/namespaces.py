"""Isolation by Linux namespaces: a bot in any language, on the user's own paths."""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio

from harness.errors import InputError
from harness.sandbox.isolation import programs
from harness.sandbox.isolation.certificates import make_trust
from harness.sandbox.isolation.enclosure import Launch, Placement
from harness.sandbox.isolation.layout import make_plan, users_sockets
from harness.sandbox.isolation.mirror import Mirror, TooLarge
from harness.sandbox.isolation.network import Network, open_network, redirected_services
from harness.sandbox.isolation.relay import accept_each
from harness.sandbox.supervisor.preload.harness_preload.routes import SERVED_HOSTS
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind

_ANSWER_LIMIT = 60.0
_LONGEST_ANSWER = 4096


class Unavailable(Exception):
    """This machine does not let us make the namespaces."""


class _Holder:
    """Our end of `programs/holder.py`."""

    def __init__(self) -> None:
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._line.settimeout(_ANSWER_LIMIT)
        with theirs:
            self._process = subprocess.Popen(
                programs.command("holder"),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def _receive(self) -> tuple[list[Any], list[int]]:
        message, handles, _, _ = socket.recv_fds(self._line, _LONGEST_ANSWER, 1)
        outcome, *values = marshal.loads(message) if message else ("error", "the holder has ended")
        if outcome != "ok":
            raise OSError(values[0])
        return values, handles

    async def start(self) -> None:
        await anyio.wait_readable(self._line)
        self._receive()
        self._map_users()

    async def build(self, plan: dict[str, object], folder: Path) -> int:
        """Returns the id of process 1 in the namespaces. The plan goes through a file in the folder."""
        (folder / "plan").write_bytes(marshal.dumps(plan))
        self._line.send(marshal.dumps((str(folder / "plan"),)))
        await anyio.wait_readable(self._line)
        (process,), _ = self._receive()
        return int(process)

    def _map_users(self) -> None:
        """The bot is the same user inside. Root also keeps its say over everyone's files."""
        about = Path(f"/proc/{self._process.pid}")
        if os.geteuid() != 0:
            (about / "setgroups").write_text("deny")
        for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
            known = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
            ranges = [(first, count) for first, _, count in known] if os.geteuid() == 0 else [(str(own), "1")]
            (about / name).write_text("".join(f"{first} {first} {count}\n" for first, count in ranges))

    def new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        self._line.send(marshal.dumps(("socket", int(family), int(kind), int(protocol))))
        _, (handle,) = self._receive()
        os.set_inheritable(handle, False)
        return socket.socket(family, kind, protocol, handle)

    def refresh(self) -> None:
        self._line.send(marshal.dumps(("refresh",)))
        self._receive()

    async def close(self) -> None:
        self._line.close()
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._process.wait)


class Namespaces:
    description = "namespaces. The bot's writes are dropped after the run, and it reaches only the sandbox"
    has_own_network = True

    def __init__(
        self,
        site: Placement,
        holder: _Holder,
        network: Network,
        launch: Launch,
        shared_copy: Mirror | TooLarge | None,
    ) -> None:
        self._site, self._holder, self._network = site, holder, network
        self._launch, self._shared_copy = launch, shared_copy

    def for_bot(self) -> Launch:
        return self._launch

    def for_hook(self) -> Launch:
        return self._launch

    def refresh(self) -> None:
        self._holder.refresh()
        if isinstance(self._shared_copy, Mirror):
            self._shared_copy.update()

    def bot_is_listening(self) -> None:
        self._network.publish_ports()

    def new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        return self._network.dialler(family, kind, protocol)

    def project_files(self) -> Path:
        if isinstance(self._shared_copy, Mirror):
            return self._shared_copy.copy
        if self._site.keeps_the_project:
            return self._site.project
        cause = (
            f"The bot's files cannot be opened from here: {self._shared_copy or 'that was not asked for'}."
        )
        raise InputError(
            cause, "Read and write them in a hook from harness.toml, which sees what the bot sees."
        )


def _shared_copy(site: Placement) -> Mirror | TooLarge | None:
    """A real copy. No path into the layer will do: SQLite resolves it, and opens the user's own file."""
    if not site.isolation.shared_project or site.keeps_the_project:
        return None
    mirror = Mirror(
        site.project, site.scratch / "project", site.isolation.kept_paths(site.project), links=False
    )
    try:
        mirror.update()
    except TooLarge as error:
        return error
    return mirror


@contextmanager
def _decoy(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        yield listener


async def _open_decoys(site: Placement, stack: AsyncExitStack) -> dict[str, Path]:
    """The user's sockets are out of reach already. A decoy in each one's place tells when the bot tries."""
    tasks = await stack.enter_async_context(anyio.create_task_group())
    stack.callback(tasks.cancel_scope.cancel)
    decoys = {}
    for number, real in enumerate(users_sockets(site)):

        async def refuse(connection: socket.socket, real: str = real) -> None:
            site.report(Trouble(TroubleKind.HOST, real))
            connection.close()

        # The path of a socket may be only about 100 bytes long.
        with suppress(OSError):
            listener = stack.enter_context(_decoy(site.shared / f"{number}.sock"))
            tasks.start_soon(accept_each, listener, refuse, tasks)
            decoys[real] = site.shared / f"{number}.sock"
    return decoys


@asynccontextmanager
async def open_namespaces(site: Placement) -> AsyncIterator[Namespaces]:
    """Raises `Unavailable`."""
    if sys.platform != "linux":
        raise Unavailable("this system has none")
    async with AsyncExitStack() as stack:
        holder = _Holder()
        stack.push_async_callback(holder.close)
        # This is made while the holder starts.
        hosts = [host for name in redirected_services(site) for host in SERVED_HOSTS[name]]
        trust = make_trust([*hosts, "*.discord.gg"], site.shared, real_roots=bool(site.isolation.allow_hosts))
        try:
            await holder.start()
            decoys = await _open_decoys(site, stack)
            shared_copy = await anyio.to_thread.run_sync(_shared_copy, site)
            plan = make_plan(site, decoys, shared_copy if isinstance(shared_copy, Mirror) else None)
            process = await holder.build(plan, site.scratch)
            network = await stack.enter_async_context(open_network(site, process, holder.new_socket, trust))
        except OSError as error:
            raise Unavailable(error.strerror or str(error)) from None
        variables = {**trust.variables, "HARNESS_ISOLATION": "namespaces"}
        prefix = programs.command("enter", str(process), str(site.project))
        root = Path(f"/proc/{process}/root")
        launch = Launch(prefix, site.project, (*variables.items(),), root=root, isolated=(Path("/"),))
        yield Namespaces(site, holder, network, launch, shared_copy)
