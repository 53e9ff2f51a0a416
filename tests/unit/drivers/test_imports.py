import subprocess
import sys

PROGRAM = """
import sys
from harness.drivers.connect import connect
from harness.drivers.settings import TelegramSettings, TelegramTarget

connect(TelegramSettings(TelegramTarget()), print)
print(*(name in sys.modules for name in ("telethon", "aiohttp", "discord")))
import aiohttp
"""


def test_the_account_driver_loads_no_http_client_and_leaves_it_importable():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", "False", "False"]
