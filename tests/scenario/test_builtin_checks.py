"""The built-in checks that `harness demo` does not run, and a failure of every one."""

import shlex
import sys

import pytest

from harness.matrix.load import load_matrix
from tests.support import harness

QUICK = ("--settle", "300ms", "--jobs", "16", "--json")
WAITS = {"quiet": "500ms", "watch": "1s", "work_seconds": "4"}
# A run that is held up for much of its timeout is blocked, and other tests can hold one up for 2 s.
BRIEF = 4


def run(folder, matrix, *args, bot="", checks=None, timeout=20):
    loaded = load_matrix(matrix)
    words = ["--bot-cmd", f"{shlex.quote(sys.executable)} -m harness.sandbox.demo {bot}"]
    for name in checks or [check.name for check in loaded.checks]:
        words += ["--check", name]
    for name in WAITS.keys() & loaded.checks[0].variables.keys():
        words += ["--var", f"{name}={WAITS[name]}"]
    return harness(
        "run", "--sandbox", "--matrix", matrix, "--timeout", timeout, *words, *QUICK, *args, cwd=folder
    )


def test_smoke_takes_any_answer_even_an_echo(tmp_path):
    done = run(tmp_path, "smoke", bot="--defect echo")
    assert set(done.verdicts.values()) == {"passed"}, done.err
    assert len(done.verdicts) == 21


def test_smoke_fails_a_dead_bot(tmp_path):
    assert set(run(tmp_path, "smoke", bot="--defect dead", timeout=BRIEF).verdicts.values()) == {"no_reply"}


def test_every_agent_check_fails_a_bot_that_repeats_the_prompt(tmp_path):
    done = run(tmp_path, "agent", bot="--defect echo", timeout=BRIEF)
    cells = [cell for cell in done.json["cells"] if cell["status"] != "skipped"]
    assert {cell["status"] for cell in cells} == {"failed"}, done.verdicts
    assert {cell["check"] for cell in cells} == {c.name for c in load_matrix("agent").checks}


PRETENDER = """
import re, runpy
from harness.sandbox.demo.bot import Bot

async def respond(bot, turn):
    guess = "Starting. ls: No such file or directory."
    code = re.search(r"End with the word (\\w+), a space and the code (\\w+)", turn.prompt.text)
    await turn.say(f"{guess} {code[1]} {code[2]}" if code else guess)

Bot.respond = respond
runpy.run_module("harness.sandbox.demo", run_name="__main__")
"""


def test_the_tool_checks_fail_a_bot_that_runs_nothing_and_makes_its_answers_up(tmp_path):
    (tmp_path / "bot.py").write_text(PRETENDER)
    options = ["--var", "work_seconds=0.2", "--var", "quiet=200ms", "--timeout", "3", *QUICK]
    options += [
        "--check",
        "cancel",
        "--check",
        "tool_*",
        "--bot-cmd",
        f"{shlex.quote(sys.executable)} bot.py",
    ]
    done = harness("telegram", "--sandbox", *options, cwd=tmp_path)
    assert list(done.verdicts.values()) == ["wrong_text"] * 3, done.err


def test_every_restart_drill_passes_a_correct_bot_with_no_llm(tmp_path):
    # A bot is given its library's own time to notice an outage, so this waits as long as a user would.
    words = ("--var", "ask=ping", "--var", "answer=pong", "--var", "outage=200ms")
    done = run(tmp_path, "restart", *words, timeout=120)
    assert set(done.verdicts.values()) == {"passed"}, done.err
    assert {"discord/group/restart_downtime", "telegram/dm/restart_verify"} <= done.verdicts.keys()


@pytest.mark.parametrize("check", ["restart_seed", "restart_downtime"])
def test_a_restart_drill_fails_a_doubled_answer(tmp_path, check):
    done = run(tmp_path, "restart", bot="--defect twice", checks=[check])
    assert set(done.verdicts.values()) == {"duplicate_reply"}


def test_the_verify_phase_sees_a_repeat_that_came_before_it_began(tmp_path):
    checks = ["group/restart_seed", "restart", "group/restart_verify"]
    verdicts = run(tmp_path, "restart", bot="--defect replay", checks=checks).verdicts
    assert verdicts["telegram/group/restart_verify"] == "duplicate_reply"
    assert verdicts["discord/group/restart_verify"] == "duplicate_reply"


def test_both_phases_in_one_run_show_nothing_without_a_restart_between_them(tmp_path):
    done = run(tmp_path, "restart", checks=["group/restart_seed", "group/restart_verify"])
    assert (done.code, list(done.verdicts.values())) == (3, ["passed", "seed_missing"] * 2)


def test_the_demo_bot_answers_the_example_of_a_shop(tmp_path):
    (tmp_path / "shop.toml").write_text(
        """
        [[check]]
        name = "order"
        [[check.step]]
        send = "ping {nonce}"
        expect.equals = "pong {nonce}"
        [[check.step]]
        send = "/order {nonce}"
        expect.matches = 'Order (?P<order>\\d+)'
        expect.button = "Confirm"
        [[check.step]]
        click = "Confirm"
        expect.contains = ["Order {order} placed"]
        expect.attachment = { name = "*.txt", contains = "{nonce}" }
        """
    )
    done = harness("run", "--sandbox", "--matrix", "shop.toml", *QUICK, cwd=tmp_path)
    assert done.verdicts == {"telegram/any/order": "passed", "discord/any/order": "passed"}, done.err
