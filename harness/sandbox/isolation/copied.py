"""Isolation where there are no namespaces: the bot runs in a copy of the project, with a home of its own.

The preloads refuse other hosts and writes outside the copy. On Linux the kernel does too, for every program.
"""

import json
import os
import shutil
import site as python_site
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio

from harness.errors import InputError
from harness.sandbox.isolation import programs
from harness.sandbox.isolation.enclosure import Launch, Placement
from harness.sandbox.isolation.home import fill_home
from harness.sandbox.isolation.mirror import Mirror, TooLarge
from harness.sandbox.isolation.preload_only import require_python_or_node
from harness.sandbox.isolation.scratch import PREFIX
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.trouble import TURN_NAMESPACES_ON

_SYSTEM_TEMPORARY = Path("/tmp").resolve()
_HOME_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


def kernel_limits_writes() -> bool:
    if sys.platform != "linux":
        return False
    from harness.sandbox.isolation.programs.confine import landlock_version

    return landlock_version() > 0


class Copy:
    has_own_network = False

    def __init__(self, site: Placement, guard: Path | None, why: str) -> None:
        """`guard` is the socket of the `ConnectionGuard`, if there is one."""
        self._site, self._guard, self._landlock = site, guard, kernel_limits_writes()
        self._kept = site.isolation.kept_paths(site.project)
        self._home, self._began = Path.home().resolve(), time.time()
        self._project = Mirror(site.project, self._place_of(site.project), self._kept)
        self.is_enforced = bool(guard) and self._landlock
        """The kernel holds every program to the limits, so a bot needs no preload to be contained."""
        held_by = "The kernel refuses" if self.is_enforced else "In Python and Node, a preload refuses"
        self.description = (
            f"a copy of the project, as namespaces are not available ({why}). "
            f"{held_by} other writes and other hosts"
        )

    def _place_of(self, path: Path) -> Path:
        """The copy keeps the whole path, so that `..` and `~` lead where they did."""
        return self._site.scratch / "copy" / path.relative_to(path.anchor)

    def build(self) -> None:
        """Raises `TooLarge`."""
        project, home = self._site.project, self._home
        if self._site.keeps_the_project:
            self._project.copy.parent.mkdir(parents=True)
            self._project.copy.symlink_to(project)
        else:
            self._project.update()
        self._place_of(home).mkdir(parents=True, exist_ok=True)
        fill_home(home, self._place_of(home), self._kept, link_the_rest=self._landlock)
        for folder in project.parents:
            self._link_neighbours(folder)
        (self._site.scratch / "tmp").mkdir()

    def _link_neighbours(self, folder: Path) -> None:
        """In a larger repository the bot reads what lies above it, such as a shared `node_modules`."""
        if folder == self._home or folder == _SYSTEM_TEMPORARY:
            return
        with suppress(OSError):
            for path in folder.iterdir():
                place = self._place_of(path)
                if not path.name.startswith(PREFIX) and not os.path.lexists(place):
                    place.symlink_to(path)

    def _writable(self) -> list[str]:
        return [str(path) for path in (self._site.scratch, *self._kept, "/dev")]

    def _open_temporary(self) -> list[str]:
        """Bots write to /tmp by that name. It can be left open unless the user's own files are in it."""
        holds_the_users = any(
            path.is_relative_to(_SYSTEM_TEMPORARY) for path in (self._site.project, self._home)
        )
        return [] if holds_the_users or not _SYSTEM_TEMPORARY.is_dir() else [str(_SYSTEM_TEMPORARY)]

    def _launch(self, guard: Path | None, more: dict[str, str]) -> Launch:
        home = self._place_of(self._home)
        variables = {
            "HOME": str(home),
            "TMPDIR": str(self._site.scratch / "tmp"),
            "PWD": str(self._project.copy),
            # What is installed stays where it is, and cannot be changed.
            "PYTHONUSERBASE": python_site.getuserbase(),
            "UV_NO_SYNC": "1",
            **more,
        }
        for name in _HOME_VARIABLES:
            if name in os.environ:
                variables[name] = str(self._place_of(Path(os.environ[name]).resolve()))
        writable = [*self._writable(), *self._open_temporary()] if self._landlock else []
        prefix = programs.command("confine", str(guard or ""), *writable, "--")
        if not (guard or self._landlock):
            prefix = ()
        project, root = self._site.project, self._place_of(Path("/"))
        return Launch(prefix, self._project.copy, (*variables.items(),), project, root, (project, self._home))

    def for_bot(self) -> Launch:
        site = self._site
        limits = {
            "hosts": [[each.host, each.ports] for each in site.isolation.allow_hosts],
            "guarded": bool(self._guard),
            "permits": str(permits_in(site)),
            "ports": [service.port for service in site.services.values()],
            "writable": self._writable(),
            "temporary": next(iter(self._open_temporary()), None),
            "began": self._began,
            "project": [str(site.project), str(self._project.copy)],
        }
        return self._launch(self._guard, {"HARNESS_ISOLATION": "copy", "HARNESS_LIMITS": json.dumps(limits)})

    def for_hook(self) -> Launch:
        return self._launch(None, {"HARNESS_ISOLATION": "copy"})

    def refresh(self) -> None:
        if not self._project.copy.is_symlink():
            with suppress(TooLarge):
                self._project.update()

    def bot_is_listening(self) -> None:
        """Its ports are this machine's already."""

    def new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        return socket.socket(family, kind, protocol)

    def project_files(self) -> Path:
        return self._project.copy

    def keep_replaced_files(self) -> None:
        """A bot that saves by renaming has replaced our link to a kept file, and not the file."""
        for path in self._kept:
            place = self._place_of(path)
            if place.is_file() and place.resolve() == place:
                shutil.move(shutil.copy2(place, path.with_name(f".{path.name}.new")), path)


def permits_in(site: Placement) -> Path:
    return site.shared / "permits"


@asynccontextmanager
async def open_copy(site: Placement, command: BotCommand, why: str) -> AsyncIterator[Copy]:
    """`why` says why there are no namespaces."""
    permits_in(site).mkdir()
    async with AsyncExitStack() as stack:
        guard = None
        if sys.platform == "linux":
            from harness.sandbox.isolation.guard import open_guard

            guard = await stack.enter_async_context(open_guard(site, permits_in(site)))
        copy = Copy(site, guard.path if guard else None, why)
        if not copy.is_enforced:
            require_python_or_node(command, site.project)
        try:
            await anyio.to_thread.run_sync(copy.build)
        except (TooLarge, OSError) as error:
            raise InputError(
                f"The bot was not started: without namespaces it runs in a copy of the project, and {error}.",
                f"Run from the bot's own folder, with its large data elsewhere. {TURN_NAMESPACES_ON}",
            ) from None
        stack.callback(copy.keep_replaced_files)
        yield copy
