"""Starting a bot that first tries something, and servers for it to try."""

import shlex
import socket
import sys
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from harness.config.isolation import Isolation, parse_address
from harness.core.sandbox_events import HostRefused
from harness.core.values import Platform
from harness.sandbox.base import Switches
from harness.sandbox.host import open_sandbox
from harness.sandbox.supervisor.command import BotCommand

SHOP, SHOP_ADDRESS = "api.shop.example", "192.0.2.7"
PYTHON = shlex.quote(sys.executable)
TELEGRAM = Platform.TELEGRAM

POLLS = """
import os, urllib.request
while True:
    urllib.request.urlopen("{TELEGRAM_API_URL}/bot{TELEGRAM_BOT_TOKEN}/getUpdates?timeout=20".format(**os.environ))
"""
PYTHON_TOOLS = """
import os, pathlib, shutil, socket, sqlite3, subprocess
def attempt(action):
    try:
        action()
        print("done")
    except (OSError, sqlite3.Error):
        print("refused")
def ask(address, family=socket.AF_INET):
    try:
        with socket.create_connection(address) if family == socket.AF_INET else socket.socket(family) as line:
            if family == socket.AF_UNIX:
                line.connect(address)
            print(line.recv(100).decode() or "refused")
    except OSError:
        print("refused")
"""
NODE_TOOLS = """
const fs = require("fs"), net = require("net");
const attempt = (action) => (async () => action())().then(() => "done", () => "refused").then(console.log);
const ask = (...address) => new Promise((resolve) => {
  let heard = "";
  net.connect(...address).on("data", (data) => (heard += data)).on("error", () => {})
    .on("close", () => resolve(console.log(heard || "refused")));
});
"""


@dataclass
class Started:
    sandbox: object = None
    printed: list = field(default_factory=list)
    told: list = field(default_factory=list)

    @property
    def events(self):
        return [event for _, event in self.sandbox.log[TELEGRAM]]

    @property
    def refused_hosts(self):
        return list(dict.fromkeys(event.address for event in self.events if isinstance(event, HostRefused)))


@asynccontextmanager
async def started(project, python=None, node=None, command=None, *, allow=(), keep=(), **options):
    """A bot that runs this Python or Node code, and then polls. Or else this command."""
    (project / "polls.py").write_text(POLLS)
    if python is not None:
        (project / "bot.py").write_text(PYTHON_TOOLS + python + POLLS)
        command = command or f"{PYTHON} bot.py"
    if node is not None:
        (project / "first.cjs").write_text(f"{NODE_TOOLS}(async () => {{{node}}})();")
        command = f"node first.cjs && {PYTHON} polls.py"
    bot = Started()
    async with open_sandbox(
        options.pop("platforms", [TELEGRAM]),
        bot=BotCommand.parse(command),
        switches=Switches(),
        cwd=project,
        isolation=Isolation(allow_hosts=tuple(map(parse_address, allow)), keep_writes=tuple(keep)),
        tell_user=bot.told.append,
        on_output=lambda _, line: bot.printed.append(line),
        **options,
    ) as bot.sandbox:
        yield bot


async def ran(project, *arguments, **options):
    async with started(project, *arguments, **options) as bot:
        return bot


@dataclass
class Greeter:
    address: object
    visits: int = 0


@contextmanager
def greeter(address, family=socket.AF_INET):
    """A server of the user's, which says hello to each caller."""

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as caller:
                    server.visits += 1
                    caller.send(b"hello")

    with socket.socket(family) as listener:
        listener.bind(address)
        listener.listen()
        server = Greeter(listener.getsockname())
        threading.Thread(target=serve, daemon=True).start()
        yield server
        listener.shutdown(socket.SHUT_RDWR)


def snapshot(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    ours = {"bot.py", "polls.py", "first.cjs", ".harness", "proofs"}
    return {path: path.is_file() and path.read_bytes() for path in paths if not ours & set(path.parts)}
