"""What every kind of isolation offers, and what each is given."""

import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from harness.config.isolation import Isolation
from harness.sandbox.base import Service
from harness.sandbox.supervisor.trouble import Trouble

if TYPE_CHECKING:
    from harness.sandbox.outside_apis import OutsideApis


@dataclass(frozen=True, slots=True)
class Placement:
    """Where one copy of a bot is to run, and what it may reach."""

    project: Path
    """With no link in its path."""
    isolation: Isolation
    services: Mapping[str, Service]
    """The servers for this copy, by the name of their platform, `model` or `outside`."""
    scratch: Path
    """An empty folder, which is removed afterwards."""
    shared: Path
    """A folder that the bot and the harness both see as it is. It holds `HARNESS_BOT_DIR`."""
    report: Callable[[Trouble], None]
    outside_apis: "OutsideApis"

    @property
    def keeps_the_project(self) -> bool:
        """Whether `keep_writes` names the whole of it."""
        return any(map(self.project.is_relative_to, self.isolation.kept_paths(self.project)))


@dataclass(frozen=True, slots=True)
class Launch:
    """How to start a program in an enclosure. It is plain data, so another process can use it."""

    prefix: tuple[str, ...]
    """Goes before the program's own command line."""
    folder: Path
    """The working folder."""
    variables: tuple[tuple[str, str], ...] = ()
    """For its environment."""
    copy_of: Path | None = None
    """The real project, if `folder` is a copy of it."""
    root: Path = Path("/")
    """Below this, another process finds the `isolated` folders as the bot has them."""
    isolated: tuple[Path, ...] = ()

    def reach(self, path: Path) -> Path:
        """Where this process can open what the bot has at a path. Resolved, it may be the user's file."""
        path = path.resolve()
        is_isolated = any(map(path.is_relative_to, self.isolated)) and not path.is_relative_to(
            self.root.parent
        )
        return self.root / path.relative_to(path.anchor) if is_isolated else path

    def moved(self, text: str) -> str:
        """An argument or a variable, with each path into the real project changed to lead into the copy."""
        if self.copy_of is None or self.copy_of == self.copy_of.parent:
            return text
        whole_path = rf"(?<![\w./-]){re.escape(str(self.copy_of))}(?![\w.-])"
        return re.sub(whole_path, lambda _: str(self.folder), text)

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        return {name: self.moved(value) for name, value in given.items()} | dict(self.variables)


class Enclosure(Protocol):
    description: str
    """One line for the user."""
    has_own_network: bool

    def for_bot(self) -> Launch: ...

    def for_hook(self) -> Launch: ...

    def refresh(self) -> None:
        """The bot is about to start: let it see the edits that the user has made since it last did."""

    def bot_is_listening(self) -> None: ...

    def new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        """A socket from which the bot's own ports can be reached."""

    def project_files(self) -> Path:
        """The project's folder as the bot has it, for `shared_project`. Raises `InputError`."""
