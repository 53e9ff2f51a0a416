"""A project folder with a matrix of the user's own, and the shop bot."""

import shlex
import sys
from pathlib import Path

from tests.support import KEEP_WRITES, harness

BOT = shlex.join([sys.executable, str(Path(__file__).parent / "bots" / "shop_bot.py")])
PING = """
[[check]]
name = "ping"
where = "thread"
[[check.step]]
send = "ping {nonce}"
expect.equals = "pong {nonce}"
"""


def run_shop(folder, matrix, *args, fault="", timeout="10s"):
    (folder / "shop.toml").write_text(matrix)
    (folder / "fault").write_text(fault)
    options = [
        "--sandbox",
        "--bot-cmd",
        BOT,
        "--matrix",
        "shop.toml",
        "--settle",
        "200ms",
        "--timeout",
        timeout,
    ]
    return harness("telegram", *options, "--json", *args, cwd=folder)


def with_hooks(folder, **scripts):
    """Each hook is a line of Python."""
    lines = (f"{name} = ['{sys.executable}', '-c', '''{code}''']" for name, code in scripts.items())
    (folder / "harness.toml").write_text(KEEP_WRITES + "\n".join(["[hooks]", *lines]))
