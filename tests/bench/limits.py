"""How long each limit takes to be refused, under a 512 MB cap on address space.

Run `python -m tests.bench.limits`. It shows the best of three, to the end of the process: from its start
for a file, and from the bot's last move for what a bot does.
"""

import tempfile
from pathlib import Path

from tests.chaos.limits import LIMITS, provoke


def measure(limit):
    with tempfile.TemporaryDirectory() as folder:
        done, seconds = provoke(limit, Path(folder))
    assert done.code == limit.code and limit.named in " ".join(done.text.split()), done.text
    return seconds


if __name__ == "__main__":
    for name, limit in LIMITS.items():
        print(f"{name:32} {min(measure(limit) for _ in range(3)):5.2f} s")
