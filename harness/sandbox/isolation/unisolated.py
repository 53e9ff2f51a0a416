"""No isolation: `isolate = false`. The preloads still keep a Python or Node bot from the real platforms."""

import socket
from pathlib import Path

from harness.sandbox.isolation.enclosure import Launch


class Unisolated:
    description = "off. The bot can change your files and reach any host"
    has_own_network = False

    def __init__(self, project: Path) -> None:
        self._project = project

    def for_bot(self) -> Launch:
        return Launch((), self._project)

    def for_hook(self) -> Launch:
        return Launch((), self._project)

    def refresh(self) -> None:
        """It sees the real files."""

    def bot_is_listening(self) -> None:
        """Its ports are this machine's already."""

    def new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        return socket.socket(family, kind, protocol)

    def project_files(self) -> Path:
        return self._project
