"""How the doctor's time and memory grow with the number of proofs.

Run `python -m tests.bench.doctor [CELLS_PER_PROOF]`. Every proof is for another commit, which is the worst
case: none supersedes another, so the doctor must remember them all.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from harness.core.results import Setting
from tests.unit.evidence.desk import Desk, cell

SETTINGS = (Setting("timeout", "30", overridden=True), Setting("vars.total", "42", overridden=True))


def measure(root):
    """The best of three, as (seconds, CPU seconds, peak MB) of the whole process."""
    samples = []
    for _ in range(3):
        began = time.perf_counter()
        command = [sys.executable, "-m", "harness", "doctor", "--strict"]
        process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "the gate should be open"
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        samples.append((time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes))
    return min(samples)


def main(size):
    cells = [cell(f"telegram/dm/check_{number}") for number in range(size)]
    uses = {each.id: ("vars.total",) for each in cells}
    with tempfile.TemporaryDirectory() as folder, patch("os.fsync", int):
        desk = Desk(Path(folder))
        desk.configure('[telegram]\nbot = "@shop_bot"', ["telegram/*/*"])
        written = 0
        for count in (1, 1_000, 3_000, 10_000):
            for number in range(written, count):
                desk.prove(*cells, age=20_000 - number, commit=f"{number:040x}", settings=SETTINGS, uses=uses)
            written = count
            seconds, cpu, megabytes = measure(desk.root)
            print(
                f"{count:6} proofs of {size} cells: {seconds:5.2f} s, {cpu:5.2f} s CPU, {megabytes:4.0f} MB"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
