import shlex
import sys

from tests.scenario.shop import PING, run_shop
from tests.support import KEEP_WRITES, harness

NEVER = PING.replace('"ping"', '"other"').replace("pong", "never")


def test_a_skipped_check_is_not_sent_and_says_so_unless_it_is_asked_for_by_name(tmp_path):
    (tmp_path / "harness.toml").write_text("skip = ['other', 'approval']")
    done = run_shop(tmp_path, PING + NEVER)
    assert (done.code, done.verdicts) == (
        0,
        {"telegram/thread/ping": "passed", "telegram/thread/other": "left_out"},
    )
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts
    assert "Nothing was said" in harness("show", "other", cwd=tmp_path).out
    assert run_shop(tmp_path, PING + NEVER, "--check", "other", timeout="1s").code == 1


def test_a_run_in_which_all_is_skipped_is_no_pass(tmp_path):
    done = run_shop(tmp_path, PING, "--skip", "thread/p*")
    assert (done.code, "nothing was judged" in done.err) == (3, True)


def test_lint_finds_a_skip_that_names_no_check(tmp_path):
    (tmp_path / "harness.toml").write_text("skip = ['approval', 'aproval']")
    done = harness("lint", cwd=tmp_path)
    assert (done.code, "harness.toml:1: `aproval` matches no check" in done.err) == (2, True)


def test_show_prints_a_cells_conversation_with_its_edits(tmp_path):
    assert harness("show", cwd=tmp_path).code == 2
    steps = '[{ send = "/order tea", expect.button = "Confirm" },'
    steps += '{ click = "Confirm", expect.contains = "placed" }]'
    (tmp_path / "m.toml").write_text(f'{PING}\n[[check]]\nname = "order"\nstep = {steps}')
    run = harness("telegram", "--sandbox", "--matrix", "m.toml", "--settle", "100ms", "--json", cwd=tmp_path)
    shown = harness("show", "order", "--run", run.json["run"], cwd=tmp_path).out
    for line in (
        "telegram/any/order in",
        " s · edited",
        "| was: Order 1001: tea\n",
        "| Order 1001: tea (Confirm)",
    ):
        assert line in shown
    assert "pong" not in shown and "pong" in harness("show", cwd=tmp_path).out
    assert harness("show", "absent", cwd=tmp_path).code == 2


def test_one_copy_of_the_demo_bot_serves_both_platforms(tmp_path):
    (tmp_path / "harness.toml").write_text(KEEP_WRITES)
    bot = f"echo $HARNESS_PLATFORM >> copies; exec {shlex.quote(sys.executable)} -m harness.sandbox.demo"
    options = ("--one-bot", "--bot-cmd", bot, "--check", "group/round_trip", "--settle", "100ms")
    assert harness("run", "--sandbox", *options, cwd=tmp_path).code == 0
    assert (tmp_path / "copies").read_text() == "telegram,discord\n"
