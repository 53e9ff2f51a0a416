"""The demo bot in a storm, through the command line, with the harness as patient as it really is."""

import os
import shlex

import pytest

from harness.sandbox.host import demo_bot
from tests.support import harness

pytestmark = pytest.mark.soak

SEED = os.environ.get("CHAOS_SEED", "1")
STORM = ("drop=1%", "redeliver=20%", "reorder=20%", "server-errors=10%", "throttle=5%", "clock-skew=-1h")
QUICK = ("--var", "quiet=1s", "--var", "work_seconds=6", "--settle", "1s", "--json")


def demo(defect):
    return shlex.join(demo_bot("--defect", defect).argv)


def run(folder, *args, faults_for):
    switches = [f"--switch={switch}" for switch in (*STORM, f"seed={SEED}", f"faults-for={faults_for}")]
    done = harness("run", "--sandbox", *switches, *QUICK, *args, cwd=folder, timeout=600)
    assert harness("replay", "--json", cwd=folder).json["cells"] == done.json["cells"]
    return done


@pytest.mark.parametrize("style", [None, "streaming", "replace-preview"])
def test_a_correct_bot_never_fails(tmp_path, style):
    bot = ["--bot-cmd", demo(style)] if style else []
    done = run(tmp_path, "--matrix", "agent", *bot, faults_for="sender")
    statuses = [cell["status"] for cell in done.json["cells"]]
    assert "failed" not in statuses, done.err
    assert statuses.count("passed") > len(statuses) / 3, done.err


@pytest.mark.parametrize("defect", ["dead", "echo", "wrong-thread", "leak-then-edit", "token-leak"])
def test_a_broken_bot_never_passes_when_the_faults_meet_it_too(tmp_path, defect):
    checks = ("--check", "thread/round_trip", "--timeout", "4s", "--bot-cmd", demo(defect))
    done = run(tmp_path, *checks, faults_for="both")
    assert done.code in (1, 3)
    assert {cell["status"] for cell in done.json["cells"]} <= {"failed", "blocked"}
