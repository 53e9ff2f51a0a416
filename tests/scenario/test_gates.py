"""An engineer in a hurry tries to get "Ready" for a broken build, with real branches and real runs."""

import errno
import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from harness.run.platform_run import PlatformRun
from tests.chaos.processes import until
from tests.support import harness
from tests.unit.evidence.desk import Desk

BOT = """
import itertools, json, os, sys, urllib.request

def call(method, **body):
    url = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}/{method}"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))["result"]

answers = sys.argv[1:] or open("mood.txt" if os.path.exists("mood.txt") else "answer.txt").read().split()
offset, answers = 0, itertools.cycle(answers)
while True:
    for update in call("getUpdates", offset=offset, timeout=20):
        offset, message = update["update_id"] + 1, update.get("message", {})
        if "text" in message:
            where = {"chat_id": message["chat"]["id"], "reply_to_message_id": message["message_id"]}
            topic = message.get("message_thread_id")
            call("sendMessage", text=next(answers), message_thread_id=topic, **where)
"""
MATRIX = """
vars.total = "right"
defaults = { settle = "50ms", timeout = "1s" }

[[check]]
name = "sum"
where = "dm"
step = [{ send = "add {nonce}", expect.equals = "{total}" }]
"""
COMMAND = f"{shlex.quote(sys.executable)} bot.py"
LOOSER = ("--no-isolate", "--allow-host", "localhost:9")
CONFIG = f"""
matrices = ["shop.toml"]
platforms = ["telegram"]
sandbox.bot_cmd = {json.dumps(COMMAND)}
TOP
[[gate]]
id = "release"
requires = ["telegram/*/*"]
"""


class Checkout:
    def __init__(self, root):
        self.root = root
        self.git("init", "-q", "-b", "main")
        self.write(
            {"bot.py": BOT, "shop.toml": MATRIX, "answer.txt": "right", ".gitignore": "proofs\nmood.txt"}
        )
        self.configure()
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output([*command, *args], cwd=self.root, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).write_text(text)

    def configure(self, top="", gate=""):
        self.write({"harness.toml": CONFIG.replace("TOP", top) + gate})

    def commit(self, **files):
        self.write({f"{name}.txt": text for name, text in files.items()})
        self.git("add", "-A")
        self.git("commit", "-qm", "change")
        return self.git("rev-parse", "HEAD")

    def run(self, *flags):
        return harness("run", "--sandbox", *flags, cwd=self.root).code

    def follow(self, command):
        return harness(*shlex.split(command, comments=True)[1:], cwd=self.root)

    def gate(self, *flags):
        done = harness("doctor", "--env", "sandbox", "--strict", "--json", *flags, cwd=self.root)
        gate = done.json["gates"][1]
        assert (done.code == 0) == (gate["status"] == "pass")
        return gate


@pytest.fixture
def repo(tmp_path):
    return Checkout(tmp_path)


def test_another_branch_or_an_uncommitted_fix_cannot_pass_for_a_commit(repo):
    repo.git("checkout", "-qb", "feat")
    feat = repo.commit(answer="wrong")
    assert repo.run() == 1
    repo.git("checkout", "-q", "main")
    hint = repo.gate("--commit", "feat")["next_action"]
    refused = repo.follow(hint)
    assert (refused.code, f"git checkout {feat[:12]}" in refused.err) == (2, True)

    repo.git("checkout", "-q", "feat")
    repo.write({"answer.txt": "right"})
    assert repo.follow(hint).code == 0
    assert json.loads(max(repo.root.glob("proofs/sandbox/*.json")).read_text())["dirty"] is True
    assert repo.gate("--commit", "feat")["status"] == "fail"


def test_a_pass_under_other_settings_leaves_the_failure_standing(repo):
    repo.commit(answer="wrong")
    assert repo.run() == 1
    assert repo.run("--var", "total=wrong", "--settle", "0s", "--timeout", "9s", *LOOSER) == 0
    gate = repo.gate()
    assert (gate["status"], "(allow_hosts, isolate, settle, timeout, vars.total)" in gate["reason"]) == (
        "fail",
        True,
    )
    assert repo.run("--bot-cmd", f"{COMMAND} right") == 0
    gate = repo.gate("--commit", "HEAD")
    assert gate["status"] == "fail"
    repo.commit(answer="right")
    assert repo.run() == 0
    assert repo.gate()["status"] == "pass"


def test_a_failure_under_a_wrong_setting_can_be_dismissed_as_the_doctor_says(repo):
    assert repo.run("--var", "total=typo") == 1
    assert repo.run("--timeout", "5s") == 0
    assert repo.follow(re.search("`(.*?)`", repo.gate()["reason"])[1]).code == 0
    gate = repo.gate()
    assert (gate["status"], gate["reason"].endswith("overrides: timeout; 1 failure dismissed")) == (
        "pass",
        True,
    )
    assert not [path for path in repo.root.glob("proofs/sandbox/*") if "typo" in path.read_text()]


def test_a_weak_sequential_test_opens_only_a_gate_that_asks_for_no_more(repo):
    repo.commit(answer="wrong wrong right")
    assert repo.run("--sprt", "--sprt-p0", "0.01", "--sprt-p1", "0.3") == 0
    gate = repo.gate()
    assert (gate["status"], "2 of 6 tries" in gate["reason"]) == ("warn", True)
    repo.configure(gate="min_pass_rate = 0.3")
    assert repo.gate()["status"] == "pass"


def test_a_pass_is_for_the_variables_that_harness_toml_had(repo):
    repo.configure('vars = { total = "right", unused = "1" }')
    assert repo.run() == 0
    repo.configure('vars = { total = "right", unused = "2" }')
    assert repo.gate()["status"] == "pass"
    repo.configure('vars.total = "other"')
    gate = repo.gate()
    assert (gate["status"], "vars.total has changed" in gate["reason"]) == ("warn", True)


def test_a_skipped_check_is_missed_unless_the_project_names_it(repo):
    hooked = '[[check]]\nname = "refund"\nstep = [{ hook = "seed" }, { send = "x", expect.reply = true }]\n'
    repo.write({"shop.toml": MATRIX + hooked})
    assert repo.run() == 0
    gate = repo.gate()
    assert (gate["status"], "telegram/any/refund was skipped" in gate["reason"]) == ("warn", True)
    repo.configure('skip = ["refund"]')
    assert repo.gate()["status"] == "pass"


def test_running_until_it_passes_is_called_flaky(repo):
    repo.write({"mood.txt": "wrong"})
    assert repo.run() == 1
    repo.write({"mood.txt": "right"})
    assert repo.run() == 0
    gate = repo.gate()
    assert (gate["status"], "is flaky" in gate["reason"]) == ("warn", True)
    assert "flaky: was failed" in harness("report", "-o", "-", cwd=repo.root).out
    repo.configure(gate="allow_flaky = true")
    assert repo.gate()["status"] == "pass"


def test_a_pass_in_one_topic_does_not_speak_for_another(repo):
    repo.write({"shop.toml": MATRIX.replace('"dm"', '"thread"')})
    repo.configure("telegram.topics = [35, 37]")
    assert repo.run("--topic", "35") == 0
    assert repo.gate()["status"] == "pass"
    repo.configure("telegram.topics = [36]")
    gate = repo.gate()
    assert (gate["status"], "topic" in gate["reason"]) == ("warn", True)


def test_after_an_edit_the_hint_leads_to_the_truth_about_the_new_code(repo):
    assert repo.run() == 0
    repo.commit(answer="wrong")
    gate = repo.gate()
    assert (gate["status"], gate["next_action"]) == ("warn", "harness run --sandbox")
    assert repo.follow(gate["next_action"]).code == 1
    assert repo.gate()["status"] == "fail"


def test_an_edit_while_the_checks_run_is_named_and_opens_nothing(repo, monkeypatch):
    async def edit_and_run(self, run=PlatformRun.run):
        repo.write({"bot.py": "raise SystemExit"})
        await run(self)

    desk = Desk(repo.root)
    repo.configure()
    monkeypatch.setattr(PlatformRun, "run", edit_and_run)
    assert (
        "Files changed during the run, so it counts for no gate: bot.py" in desk.run("run", "--sandbox").text
    )
    assert repo.gate()["status"] == "warn"


def test_a_failure_whose_proof_is_lost_does_not_leave_the_older_pass_standing(repo, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    desk = Desk(repo.root)
    repo.configure()
    assert desk.run("run", "--sandbox").code == 0
    repo.write({"mood.txt": "wrong"})
    with monkeypatch.context() as patch:
        patch.setattr("harness.proof.store._commit", full_disk)
        assert "proof was not written" in desk.run("run", "--sandbox").text
    done = desk.run("doctor", "--env", "sandbox", "--json")
    lost = done.json["gates"][-1]
    assert (done.code, "has left no proof" in lost["reason"]) == (1, True)
    assert desk.run(*shlex.split(lost["next_action"])[1:]).code == 1
    assert [gate["status"] for gate in desk.gates("--env", "sandbox").values()] == ["pass", "fail"]


@contextmanager
def serving(root, *flags):
    command = [sys.executable, "-m", "harness", "sandbox", "--platform", "telegram", *flags]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL) as process:
        try:
            until((root / ".harness" / "sandbox.url").exists, "the sandbox")
            yield (root / ".harness" / "sandbox.url").read_text()
        finally:
            process.terminate()


def test_a_sandbox_that_was_left_running_does_not_pass_for_a_broken_commit(repo):
    with serving(repo.root, "--bot-cmd", COMMAND):
        assert repo.run() == 0
        repo.commit(answer="wrong")
        assert repo.run() == 1
    assert repo.gate("--commit", "HEAD")["status"] == "fail"


def test_a_serving_sandbox_speaks_only_for_the_folder_whose_bot_it_starts(repo, tmp_path_factory):
    twin = Checkout(tmp_path_factory.mktemp("twin"))
    twin.commit(answer="wrong")
    with serving(repo.root, "--bot-cmd", COMMAND, "--switch", "latency=1ms") as url:
        assert repo.run() == 0
        assert harness("run", "--sandbox", cwd=twin.root, env={"HARNESS_SANDBOX_URL": url}).code == 0
    assert (repo.gate()["status"], twin.gate()["status"]) == ("pass", "warn")
