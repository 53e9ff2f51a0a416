"""Ctrl-C and SIGTERM end a run in good order."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.chaos.processes import bot_command, configure, started, until, working_in
from tests.support import harness

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

RUN = ("--sandbox", "--matrix", "checks.toml", "--json", "--timeout", "60", "--settle", "50ms")
TIDY = "import os; open('tidied-' + os.environ['HARNESS_PLATFORM'], 'w')"
WITH_A_CHILD = (
    "import subprocess, time; subprocess.Popen(['sleep', '300']); open('begun', 'w'); time.sleep(300)"
)
UNANSWERED = """
[[check]]
name = "answered"
where = "group"
step = { send = "play instant {nonce}", expect.reply = true }

[[check]]
name = "waiting"
where = "thread"
new_thread = true
cleanup = "tidy"
step = { send = "play dead {nonce}", expect.reply = true }

[[check]]
name = "queued"
step = { send = "play instant {nonce}", expect.reply = true }
"""
IN_A_HOOK = """
[[check]]
name = "seeded"
cleanup = "tidy"
step = [{ hook = "seed" }, { send = "ping {nonce}", expect.reply = true }]
"""


def send(running, number):
    """A terminal sends Ctrl-C to the whole group; a CI runner sends SIGTERM to the one process."""
    (os.killpg if number == signal.SIGINT else os.kill)(running.process.pid, number)


def proven(folder, done):
    assert harness("proofs", "verify", *done.json["proofs"], cwd=folder).code == 0
    proofs = [json.loads((folder / path).read_text()) for path in done.json["proofs"]]
    return [{cell["check"]: cell["status"] for cell in proof["cells"]} for proof in proofs]


def wait_for_the_unanswered(served):
    until(lambda: all("dead" in "".join(bot.prompts) for bot in served.bots.values()), "the prompts")


def open_threads(served):
    channels = served.discord.world.channels.values()
    return {
        *served.telegram.world.group.topics,
        *(c.id for c in channels if c.thread and not c.thread.archived),
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_in_mid_run_the_proof_is_written_and_hooks_and_threads_are_cleared_up(tmp_path, served, number):
    configure(tmp_path, UNANSWERED, tidy=TIDY)
    before = open_threads(served)
    with started("run", *RUN, "--jobs", "1", cwd=tmp_path) as running:
        wait_for_the_unanswered(served)
        assert len(open_threads(served) - before) == 2
        send(running, number)
        done = running.finish()
    assert (done.code, done.json["status"]) == (130, "blocked")
    assert set(done.verdicts.values()) == {"passed", "interrupted"}
    assert proven(tmp_path, done) == [{"answered": "passed", "waiting": "blocked", "queued": "blocked"}] * 2
    assert {path.name for path in tmp_path.glob("tidied-*")} == {"tidied-telegram", "tidied-discord"}
    assert open_threads(served) == before


def test_a_hung_server_does_not_hold_up_the_end_and_leaves_no_pass_unconfirmed(tmp_path, served):
    configure(tmp_path, UNANSWERED.replace("new_thread = true", ""), tidy=TIDY)
    with started("run", *RUN, "--jobs", "1", cwd=tmp_path) as running:
        wait_for_the_unanswered(served)
        served.switches.hang = True
        send(running, signal.SIGINT)
        done = running.finish()
    assert (done.code, set(done.verdicts.values())) == (130, {"interrupted"})


def test_while_the_bot_starts_nothing_is_proven_and_nothing_is_left(tmp_path):
    configure(tmp_path, UNANSWERED, tidy=TIDY)
    with started("telegram", *RUN, "--bot-cmd", bot_command(WITH_A_CHILD), cwd=tmp_path) as running:
        running.wait_for(tmp_path / "begun")
        send(running, signal.SIGTERM)
        done = running.finish()
    assert (done.code, list(tmp_path.glob("proofs/*/*")), working_in(tmp_path)) == (130, [], [])
    assert "before anything was sent" in done.err


def test_while_the_harness_itself_loads_the_exit_code_is_the_same(tmp_path):
    configure(tmp_path, UNANSWERED, tidy=TIDY)
    with started("telegram", *RUN, cwd=tmp_path) as running:
        maps = Path(f"/proc/{running.process.pid}/maps")
        until(lambda: "pydantic_core" in maps.read_text(), "the imports")
        send(running, signal.SIGTERM)
        done = running.finish()
    assert (done.code, working_in(tmp_path)) == (130, [])


def test_during_a_hook_and_twice_in_a_row(tmp_path):
    tidy = f"import time; open('tidying', 'w'); time.sleep(0.3); {TIDY}"
    configure(tmp_path, IN_A_HOOK, seed=WITH_A_CHILD, tidy=tidy)
    with started("telegram", *RUN, cwd=tmp_path) as running:
        running.wait_for(tmp_path / "begun")
        send(running, signal.SIGINT)
        running.wait_for(tmp_path / "tidying")
        send(running, signal.SIGINT)
        send(running, signal.SIGTERM)
        done = running.finish()
    assert (done.code, proven(tmp_path, done)) == (130, [{"seeded": "blocked"}])
    assert (tmp_path / "tidied-telegram").exists()
    # The hook's own child has been killed, but nobody can wait for it, so it may not be gone yet.
    until(lambda: not working_in(tmp_path), "the end of the hook's child")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_key_held_down_to_the_very_end_loses_nothing(tmp_path, served, number):
    configure(tmp_path, UNANSWERED, tidy=TIDY)
    with started("run", *RUN, "--junit", "junit.xml", cwd=tmp_path) as running:
        wait_for_the_unanswered(served)
        while running.process.poll() is None:
            os.kill(running.process.pid, number)
            time.sleep(0.002)
        done = running.finish()
    assert (done.code, len(done.json["proofs"])) == (130, 2)
    assert (tmp_path / "junit.xml").read_text().endswith("</testsuites>\n")
