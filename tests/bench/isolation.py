"""What isolation costs. `scripts/bench isolation`"""

import os
import shlex
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

import anyio

from harness.config.isolation import Isolation
from harness.core.values import Platform
from harness.sandbox.base import Switches
from harness.sandbox.host import open_sandbox
from harness.sandbox.isolation import choose
from harness.sandbox.isolation.namespaces import Unavailable
from harness.sandbox.supervisor.command import BotCommand

# `real` asks for the platform's own name over TLS, as a bot in another language does.
BOT = """
import http.client, os, statistics, sys, time
calls, real = int(sys.argv[1]), sys.argv[2] == "real"
local = os.environ["TELEGRAM_API_URL"].removeprefix("http://")
line = http.client.HTTPSConnection("api.telegram.org") if real else http.client.HTTPConnection(local)
def call(method):
    began = time.perf_counter()
    line.request("GET", f"/bot{'1:own' if real else os.environ['TELEGRAM_BOT_TOKEN']}/{method}")
    line.getresponse().read()
    return time.perf_counter() - began
if calls:
    print(statistics.median(call("getMe") for _ in range(calls)))
while True:
    call("getUpdates?timeout=20")
"""


def fill(project):
    """500 MB of dependencies in 50,000 files, and 200 files of the bot's own."""
    for package in range(500):
        folder = project / "node_modules" / f"package-{package}"
        folder.mkdir(parents=True)
        for number in range(100):
            (folder / f"{number}.js").write_bytes(os.urandom(10_000))
    for number in range(200):
        (project / f"{number}.js").write_bytes(os.urandom(10_000))


@asynccontextmanager
async def no_namespaces(site):
    raise Unavailable("turned off for the benchmark")
    yield


async def start_and_stop(project, *, isolate, calls=0, address="local"):
    """The seconds that it took, and the bot's own word on one call."""
    printed, began = [], time.perf_counter()
    async with open_sandbox(
        [Platform.TELEGRAM],
        bot=BotCommand.parse(shlex.join([sys.executable, "bot.py", str(calls), address])),
        switches=Switches(),
        cwd=project,
        isolation=Isolation(enabled=isolate),
        on_output=lambda _, line: printed.append(line),
    ):
        pass
    return time.perf_counter() - began, float(printed[0]) if calls else 0.0


async def median_run(project, *, isolate):
    return statistics.median([(await start_and_stop(project, isolate=isolate))[0] for _ in range(11)])


async def main(project):
    (project / "bot.py").write_text(BOT)
    fill(project)
    plain = await median_run(project, isolate=False)
    print(f"Starting and stopping a bot, not isolated: {plain * 1000:.0f} ms")
    print(f"Namespaces add {(await median_run(project, isolate=True) - plain) * 1000:.0f} ms to that")
    _, direct = await start_and_stop(project, isolate=False, calls=1000)
    for address in ("local", "real"):
        _, isolated = await start_and_stop(project, isolate=True, calls=1000, address=address)
        print(f"Namespaces add {(isolated - direct) * 1000:.2f} ms to a call at the {address} address")
    with mock.patch.object(choose, "open_namespaces", no_namespaces):
        print(f"Starting and stopping it in a copy: {await median_run(project, isolate=True) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(main, Path(folder))
