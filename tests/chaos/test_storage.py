"""Whatever happens to a run, earlier proofs and the keys stay whole and the doctor can read the folder."""

import itertools
import os
import random
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.chaos.processes import started, until, working_in
from tests.support import harness

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and mount namespaces")

RUN = ("telegram", "--sandbox", "--matrix", "checks.toml", "--json", "--settle", "20ms")
CHECK = '[[check]]\nname = "c{0}"\nstep = {{ send = "{1} {{nonce}}", expect.reply = true }}\n'


def prepare(folder, prompt="play instant", checks=1):
    (folder / "checks.toml").write_text("".join(CHECK.format(n, prompt) for n in range(checks)))
    (folder / "harness.toml").write_text('[[gate]]\nid = "release"\nrequires = ["telegram/*/c0"]\n')


def evidence(folder):
    paths = [
        *folder.glob(".harness/*.key"),
        *folder.glob("proofs/*/*.json"),
        *folder.glob("proofs/*/*.jsonl"),
    ]
    return {path: path.read_bytes() for path in paths}


def gates(folder):
    done = harness("doctor", "--env", "sandbox", "--json", cwd=folder)
    return {gate["id"]: gate["status"] for gate in done.json["gates"]}


OPEN = {"proofs.integrity": "pass", "release": "pass"}
# The `served` sandbox's bot was not started from the folder, so its proofs verify and open nothing.
WHOLE = {"proofs.integrity": "pass", "release": "warn"}


def kill_at_random(folder, seed, kills, expected=OPEN):
    """Writes are brief, so most kills are timed from when a file appears. The first is as keys are made."""
    dice, kept = random.Random(seed), {}
    later = itertools.cycle([("proofs/sandbox/2*", 0.003), (".harness/runs/*", 0.02), (None, 2)])
    for added, within in [("proofs/sandbox", 0.01), *itertools.islice(later, kills - 1)]:
        before = set(folder.glob(added)) if added else None
        with started(*RUN, cwd=folder) as running:
            while added and running.process.poll() is None and set(folder.glob(added)) <= before:
                pass
            time.sleep(dice.uniform(0, within))
        earlier, kept = kept, evidence(folder)
        assert earlier.items() <= kept.items()
    until(lambda: not working_in(folder), "the bot to end")
    assert gates(folder)["proofs.integrity"] == "pass"
    assert harness(*RUN, cwd=folder).code == 0
    assert gates(folder) == expected
    assert kept.items() <= evidence(folder).items()


def test_kill_9_damages_nothing(tmp_path, served):
    prepare(tmp_path)
    kill_at_random(tmp_path, seed=1, kills=3, expected=WHOLE)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(4))
def test_kill_9_damages_nothing_and_leaves_no_bot_behind(tmp_path, seed):
    prepare(tmp_path, "ping")
    kill_at_random(tmp_path, seed, kills=10)


def test_a_write_that_is_cut_short_is_an_error_and_damages_nothing(tmp_path, served):
    prepare(tmp_path)
    assert harness(*RUN, cwd=tmp_path).code == 0
    before = evidence(tmp_path)
    prepare(tmp_path, checks=12)
    # Room for the trial write at the start, but not for this proof.
    with started(*RUN, cwd=tmp_path, fsize=4200) as running:
        done = running.finish()
    assert (done.code, done.json["status"], done.json["proofs"]) == (3, "blocked", [])
    assert "proof was not written" in done.err
    assert (evidence(tmp_path), gates(tmp_path)) == (before, WHOLE)
    assert not list(tmp_path.rglob("*.tmp")) + list(tmp_path.rglob("*.pending"))


def in_a_mount(folder, options, script):
    """Runs the script with a tmpfs on proofs/, in a mount namespace of its own."""
    (folder / "proofs").mkdir()
    private = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else []), "sh", "-c"]
    mount = f"mount -t tmpfs -o {options} none proofs"
    if subprocess.run(shlex.join([*private, mount]), shell=True, cwd=folder, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    command = f'harness() {{ {shlex.quote(sys.executable)} -m harness "$@"; }}; {mount} && {script}'
    return subprocess.run([*private, command], cwd=folder, capture_output=True, text=True, timeout=180)


@pytest.mark.parametrize(
    ("options", "first", "cause"),
    [("ro", "true", "Read-only"), ("size=16k", "cat /dev/zero > proofs/ballast", "No space left")],
    ids=["read-only", "full"],
)
def test_a_disk_that_cannot_take_a_proof_is_found_before_anything_is_sent(
    tmp_path, served, options, first, cause
):
    prepare(tmp_path)
    done = in_a_mount(tmp_path, options, f"{{ {first}; }} 2>/dev/null; harness {shlex.join(RUN)}")
    assert (done.returncode, served.bots["telegram"].prompts) == (2, [])
    assert "cannot write proofs" in done.stderr and cause in done.stderr


def test_a_disk_that_fills_between_a_proof_and_its_signature_leaves_neither(tmp_path, served):
    prepare(tmp_path)
    script = f"harness {shlex.join(RUN)} > /dev/null; echo $?; ls -A proofs/sandbox"
    done = in_a_mount(tmp_path, "size=4k", script)
    assert done.stdout == "3\n"
    assert "No space left" in done.stderr


def test_a_file_in_the_way_is_found_before_anything_is_sent(tmp_path, served):
    prepare(tmp_path)
    (tmp_path / "proofs").write_text("")
    done = harness(*RUN, cwd=tmp_path)
    assert (done.code, served.bots["telegram"].prompts) == (2, [])
    assert "cannot write proofs" in done.err


def test_runs_that_share_a_new_folder_share_its_keys_and_lose_no_proof(tmp_path):
    prepare(tmp_path, "ping")
    with ExitStack() as stack:
        runs = [stack.enter_context(started(*RUN, cwd=tmp_path)) for _ in range(3)]
        finished = [running.finish() for running in runs]
    assert [done.code for done in finished] == [0, 0, 0]
    proofs = {tmp_path / path for done in finished for path in done.json["proofs"]}
    assert len(proofs) == 3 and proofs == set(tmp_path.glob("proofs/*/*.json"))
    assert gates(tmp_path) == OPEN
