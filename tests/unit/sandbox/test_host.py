"""Starting and ending bots, through `open_sandbox` and through the command line."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import anyio
import pytest

from harness.config.isolation import Isolation
from harness.core.values import Platform
from harness.errors import InputError
from harness.sandbox.base import Switches
from harness.sandbox.host import open_sandbox
from harness.sandbox.supervisor import keeper
from harness.sandbox.supervisor.command import BotCommand
from tests.support import ROOT

pytestmark = pytest.mark.anyio
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a subreaper")

PYTHON = shlex.quote(sys.executable)
NET = f"import sys; sys.path.append({str(ROOT / 'tests' / 'interop' / 'bots')!r}); import offline\n"
POLLS = """
import os, urllib.request
open("pids", "a").write(f"{os.getpid()}\\n")
while True:
    urllib.request.urlopen("{TELEGRAM_API_URL}/bot{TELEGRAM_BOT_TOKEN}/getUpdates?timeout=20".format(**os.environ))
"""
# Its grandchild has a session of its own, and has lost its parent.
STUBBORN = """
import os, time
if not (child := os.fork()):
    os.setsid()
    if not (orphan := os.fork()):
        time.sleep(600)
    open("pids", "a").write(f"{orphan}\\n")
    os._exit(0)
os.waitpid(child, 0)
"""


def sandbox_of(folder, code="", command=f"{PYTHON} bot.py"):
    (folder / "bot.py").write_text(NET + code)
    # With isolation a bot's process ids are its own. tests/isolation ends bots there.
    isolation = Isolation(enabled="pids" not in code)
    bot = BotCommand.parse(command)
    return open_sandbox([Platform.TELEGRAM], bot=bot, switches=Switches(), cwd=folder, isolation=isolation)


def living(folder):
    pids = (folder / "pids").read_text().split()
    assert pids
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True).stdout
    return [state for state in states.split() if not state.startswith(b"Z")]


async def failure(folder, code="", **options):
    with pytest.raises(InputError) as caught:
        async with sandbox_of(folder, code, **options):
            pass
    return caught.value


async def test_a_bot_that_exits_first_shows_the_end_of_its_output_with_no_token(tmp_path):
    code = """
for n in range(200_000):
    print("line", n)
sys.stdout.buffer.write(b"\\x1b[31m\\xff" + b"x" * 390 + b" 7000000001:" + b"r" * 35 + b"\\n")
sys.exit("no database")
"""
    error = await failure(tmp_path, code)
    assert "exited with code 1" in error.cause
    assert "line 199999" in error.cause
    assert error.cause.endswith("no database")
    assert len(error.cause) < 2000
    assert "\x1b" not in error.cause
    assert "7000000" not in error.cause


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("no-such-program bot.py", "Check the names"),
        ("./bot.py", "make the file executable"),
        ("python 'bot.py", "Check the quotes"),
        (f"{PYTHON} -c 'import no_such_module'", "Install what it imports"),
        (f"{PYTHON} -c 'import os; os.environ[\"DISCORD_BOT_TOKEN\"]'", "--platform discord"),
        ("true", "stay in the foreground"),
    ],
)
async def test_a_bot_that_cannot_start_gets_its_fix(tmp_path, command, fix):
    assert fix in (await failure(tmp_path, command=command)).fix


async def test_a_refused_call_is_shown(tmp_path):
    error = await failure(tmp_path, POLLS.replace("getUpdates", "noSuchMethod"))
    assert "The sandbox refused noSuchMethod" in error.cause


async def test_a_public_webhook_is_pointed_to_its_switch(tmp_path):
    error = await failure(tmp_path, POLLS.replace("getUpdates?", "setWebhook?url=https://bot.invalid/&"))
    assert "--switch webhook-port=8080" in error.fix


async def test_a_bot_that_never_listens_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_START_TIMEOUT", "200ms")
    error = await failure(tmp_path, command="sleep 600")
    assert "was not listening on Telegram after 200ms" in error.cause


async def test_a_bot_can_be_restarted_and_its_crash_is_reported(tmp_path):
    async with sandbox_of(tmp_path, "print('up')" + POLLS) as sandbox:
        await sandbox.restart_bot(Platform.TELEGRAM)
        assert await sandbox.bot_exit(Platform.TELEGRAM) is None
        _, second = (tmp_path / "pids").read_text().split()
        assert len(living(tmp_path)) == 1
        os.kill(int(second), signal.SIGKILL)
        with anyio.fail_after(30):
            while not (told := await sandbox.bot_exit(Platform.TELEGRAM)):
                await anyio.sleep(0.01)
    assert "code 137" in told
    assert "| up" in told


def test_processes_are_found_where_there_is_no_proc(monkeypatch):
    monkeypatch.setattr(keeper, "_LINUX", False)
    assert (os.getpid(), os.getppid(), os.getpgrp()) in keeper._processes()


@linux_only
async def test_cancelling_ends_the_bot_and_all_its_children(tmp_path):
    with anyio.CancelScope() as scope:
        async with sandbox_of(tmp_path, STUBBORN + POLLS):
            assert len(living(tmp_path)) == 2
            scope.cancel()
            await anyio.sleep_forever()
    assert living(tmp_path) == []


@linux_only
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_no_signal_to_the_harness_leaves_a_bot_behind(tmp_path, sent, code):
    (tmp_path / "bot.py").write_text(NET + STUBBORN + POLLS)
    options = ["--platform", "telegram", "--json", "--no-isolate", "--bot-cmd", f"{PYTHON} bot.py"]
    argv = [sys.executable, "-m", "harness", "sandbox", *options]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True) as served:
        try:
            assert json.loads(served.stdout.readline())["platforms"] == ["telegram"]
            assert len(living(tmp_path)) == 2
        finally:
            os.killpg(served.pid, sent)
    assert served.returncode == code
    deadline = time.monotonic() + (30 if sent == signal.SIGKILL else 0)
    while living(tmp_path):
        assert time.monotonic() < deadline
        time.sleep(0.05)
