import shlex
import sys
import time
from pathlib import Path

MOODY = shlex.join([sys.executable, str(Path(__file__).with_name("moody_bot.py"))])


def signal(folder, word):
    """Lets the bot send the message that it is holding back, and waits until it has."""
    Path(folder, f"{word}.go").touch()
    deadline = time.monotonic() + 30
    while not Path(folder, f"{word}.done").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
