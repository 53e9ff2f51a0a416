"""The steps and the memory of the default budget, against a quick bot. `scripts/bench explore`"""

import json
import resource
import shlex
import subprocess
import sys
import tempfile
import time

from tests.support import ROOT

for name, platform in (("notes_bot", "telegram"), ("dice_bot", "discord")):
    bot = shlex.join([sys.executable, str(ROOT / "tests" / "scenario" / "bots" / f"{name}.py"), "--fixed"])
    words = ["explore", "--sandbox", "--bot-cmd", bot, "--platform", platform, "--seed", "1", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        done = subprocess.run([sys.executable, "-m", "harness", *words], cwd=folder, capture_output=True)
    result, megabytes = (
        json.loads(done.stdout),
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
    )
    took = time.monotonic() - began
    print(f"{platform}: {result['steps']:,} steps, {result['status']}, {took:.0f} s, {megabytes} MB")
