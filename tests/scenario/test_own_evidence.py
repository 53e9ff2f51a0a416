"""A real bot's exceptions, lost messages and late answers each land on the check that caused them."""

import shlex
import sys
from pathlib import Path

from tests.support import harness

BOT = shlex.join([sys.executable, str(Path(__file__).parent / "bots" / "troubled_bot.py")])
ANY = "expect.reply = true"


def check(name, where="dm", expect=ANY, *, head=""):
    step = f'[[check.step]]\nsend = "{name}"\n{expect}'
    return f'[[check]]\nname = "{name}"\nwhere = "{where}"\n{head}\n{step}\n'


def run(folder, *checks, bot=BOT, settle="400ms"):
    (folder / "m.toml").write_text("".join(checks))
    options = ["--matrix", "m.toml", "--timeout", "2s", "--settle", settle, "--json"]
    done = harness("telegram", "--sandbox", "--bot-cmd", bot, *options, cwd=folder)
    return done, {cell.rpartition("/")[2]: verdict for cell, verdict in done.verdicts.items()}


def test_of_several_checks_at_once_only_the_one_that_raised_fails_also_in_a_replay(tmp_path):
    done, verdicts = run(tmp_path, check("ping"), check("save", "group"), check("slow", "thread"))
    assert verdicts == {"ping": "passed", "save": "bot_raised", "slow": "passed"}, done.err
    assert "RuntimeError: no such table" in done.err
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts


def test_an_exception_that_comes_during_the_next_check_fails_its_own(tmp_path):
    done, verdicts = run(tmp_path, check("later"), check("slow"))
    assert verdicts == {"later": "bot_raised", "slow": "passed"}, done.err


def test_an_exception_that_is_a_part_of_starting_is_a_note(tmp_path):
    done, verdicts = run(tmp_path, check("ping"), bot=f"{BOT} --raise-soon", settle="1500ms")
    assert verdicts == {"ping": "passed"}, done.err
    assert "at start-up" in done.err and "no cache yet" in done.err


def test_the_project_can_expect_an_error(tmp_path):
    (tmp_path / "harness.toml").write_text("expected_errors = ['no such table']\n")
    assert run(tmp_path, check("save"))[1] == {"save": "passed"}


def test_a_lost_message_fails_and_one_that_is_sent_again_does_not(tmp_path):
    done, verdicts = run(tmp_path, check("lose"), check("long", "group"), check("retry", "thread"))
    assert verdicts == {"lose": "message_refused", "long": "message_refused", "retry": "passed"}, done.err


def test_a_late_follow_up_does_not_answer_for_a_dead_handler(tmp_path):
    done, verdicts = run(tmp_path, check("job"), check("dead"))
    assert verdicts == {"job": "passed", "dead": "no_reply"}, done.err
    assert "telegram/dm/job" in done.err


def test_a_slow_handler_after_another_check_still_passes(tmp_path):
    assert run(tmp_path, check("ping"), check("slow"))[1] == {"ping": "passed", "slow": "passed"}


def test_a_dialogue_that_a_failed_check_left_open_does_not_fail_the_next(tmp_path):
    failing = check("register", expect='expect.contains = "age"')
    done, verdicts = run(tmp_path, failing, check("ping", expect='expect.equals = "pong"'))
    assert verdicts == {"register": "wrong_text", "ping": "passed"}, done.err


def test_a_channel_that_the_sandbox_lacks_blocks(tmp_path):
    done, verdicts = run(tmp_path, check("news", expect='expect.equals = "Welcome"'))
    assert verdicts == {"news": "not_supported"}, done.err
    assert "no groups but its own" in done.err


def test_a_bot_that_ignores_a_plain_prompt_has_its_commands_named(tmp_path):
    done, verdicts = run(tmp_path, check("hello"))
    assert (verdicts, 'slash = "/roll"' in done.err) == ({"hello": "no_reply"}, True), done.err


def test_a_press_that_nobody_checks_is_not_waited_out(tmp_path):
    steps = 'expect.button = "Go"\n[[check.step]]\nclick = "Go"\nexpect.equals = "Gone"'
    done, verdicts = run(tmp_path, check("menu", expect=steps, head="guards.presses = false"))
    assert verdicts == {"menu": "passed"}, done.err
    transcript = next(tmp_path.glob(".harness/runs/*/telegram.jsonl")).read_text()
    assert '"Unanswered"' not in transcript


def test_a_dm_to_the_owner_is_shown_with_its_check(tmp_path):
    bot = BOT.replace("troubled_bot", "contact_bot")
    (tmp_path / "m.toml").write_text(check("contact", "group").replace('send = "', 'send = "{nonce} '))
    done = harness("discord", "--sandbox", "--bot-cmd", bot, "--matrix", "m.toml", "--json", cwd=tmp_path)
    assert done.verdicts == {"discord/group/contact": "passed"}, done.err
    assert "owner's DM: Somebody wrote" in harness("show", "contact", cwd=tmp_path).out
