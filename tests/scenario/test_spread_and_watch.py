"""`--spread`, `--watch`, and what a run says while it waits."""

import itertools
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support import KEEP_WRITES, harness

DEMO = f"{shlex.quote(sys.executable)} -m harness.sandbox.demo"


def checks(names, place="dm"):
    check = '[[check]]\nname = "%s"\nwhere = "%s"\n[[check.step]]\nsend = "Reply with exactly: OK {nonce}"\n'
    return "".join(check % (name, place) + 'expect.equals = "OK {nonce}"\n' for name in names)


def run(folder, *args, bot=DEMO):
    options = ("--bot-cmd", bot, "--matrix", "m.toml", "--settle", "200ms", "--json")
    return harness("run", "--sandbox", *options, *args, cwd=folder)


def test_spread_gives_each_cell_a_lane_that_the_allow_list_variables_name(tmp_path):
    (tmp_path / "m.toml").write_text(checks("abc") + checks("def", "group") + checks("ghi", "thread"))
    (tmp_path / "harness.toml").write_text(KEEP_WRITES)
    note = 'echo "$HARNESS_USER_IDS $HARNESS_CHAT_IDS" > $HARNESS_PLATFORM.ids'
    done = run(tmp_path, "--spread", bot=f"{note} && {DEMO}")
    assert list(done.verdicts.values()) == ["passed"] * 18, done.err
    headings = [line for line in harness("show", cwd=tmp_path).out.splitlines() if " in " in line]
    lanes = {line.split(" in ")[1] for line in headings if line.startswith(("telegram/", "discord/"))}
    assert len(lanes) == 18
    for platform in ("telegram", "discord"):
        users, chats = (set(ids.split(",")) for ids in (tmp_path / f"{platform}.ids").read_text().split())
        assert min(len(users), len(chats)) > 3
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts


def test_spread_still_fails_a_bot_that_answers_twice(tmp_path):
    (tmp_path / "m.toml").write_text(checks("ab") + checks("cd", "group"))
    done = run(tmp_path, "--spread", bot=f"{DEMO} --defect twice")
    assert list(done.verdicts.values()) == ["duplicate_reply"] * 8, done.err


def test_a_wrong_answer_is_shown_while_the_step_waits(tmp_path):
    (tmp_path / "m.toml").write_text(checks("a").replace('equals = "OK', 'equals = "Fine'))
    told = run(tmp_path, "--timeout", "2s").err
    assert -1 < told.find("discord/dm/a is waiting for Fine ") < told.find("discord/dm/a wrong_text")
    assert "So far: OK " in told


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (("--watch",), "--watch is for the sandbox"),
        (("--spread",), "--spread is for the sandbox"),
        (("--sandbox", "--watch", "--json"), "--json is for a run that ends"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, args, told):
    done = harness("run", *args, cwd=tmp_path)
    assert (done.code, told in done.text) == (2, True), done.text


def test_watch_restarts_the_bot_runs_failures_first_and_outlives_a_bad_save(tmp_path):
    matrix, bot = tmp_path / "m.toml", tmp_path / "bot.sh"
    matrix.write_text(checks("a", "group"))
    bot.write_text(f"exec {DEMO} --defect twice")
    options = ["--sandbox", "--watch", "--bot-cmd", "sh bot.sh", "--matrix", "m.toml", "--settle", "200ms"]
    command = [sys.executable, "-m", "harness", "discord", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as child:

        def after(path=None, text=""):
            if path:
                path.write_text(text)
            lines = iter(lambda: child.stdout.readline() or "Waiting for a file", None)
            said = itertools.takewhile(lambda line: not line.startswith("Waiting for a file"), lines)
            return [line.strip() for line in said if line.startswith(("PASSED", "FAILED", "error"))]

        try:
            assert after() == ["FAILED (sandbox): 1 failed"]
            assert after(matrix, "[[check")[0].startswith("error: m.toml:1")
            assert after(matrix, checks("abc", "group")) == ["FAILED (sandbox): 1 failed"]
            assert after(bot, "exit 3")[0].startswith("error: ")
            assert after(bot, f"exec {DEMO}") == ["PASSED (sandbox): 1 passed", "PASSED (sandbox): 3 passed"]
            assert after(bot, f"exec {DEMO} --defect twice") == ["FAILED (sandbox): 3 failed"]
        finally:
            child.send_signal(signal.SIGINT)
        assert child.wait(30) == 130
    assert not (tmp_path / "proofs").exists()
    assert len(list((tmp_path / ".harness" / "runs").iterdir())) == 1
