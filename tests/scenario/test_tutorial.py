"""docs/tutorial.md, followed step by step."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tests.support import ROOT, harness

PAGE = (ROOT / "docs" / "tutorial.md").read_text()


def apply_diff(path, diff):
    old, new = (line[1:] for line in diff.splitlines())
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_sandbox_command_does_what_the_tutorial_says(tmp_path):
    shutil.copy(ROOT / "docs" / "tutorial" / "bot.py", tmp_path)
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        if language == "toml":
            with (tmp_path / "matrices" / "starter.toml").open("a") as starter:
                starter.write(f"\n{text}")
        elif language == "diff":
            apply_diff(tmp_path / "bot.py", text)
        elif language == "text" and text.startswith("✗"):
            assert text.splitlines()[-1] in printed
        for line in text.splitlines() if language == "sh" else ():
            # A number of steps finds the same on any machine, where a time does not.
            words = shlex.split(line.replace("--budget 20s", "--steps 150"), comments=True)
            done = harness(*words[1:], cwd=tmp_path, env=env)
            assert done.code == (1 if "# exits 1" in line else 0), (line, done.text)
            printed = done.text
    assert (tmp_path / ".github" / "workflows" / "harness.yml").exists()
