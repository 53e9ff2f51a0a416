"""Three bots, each run as it should be and with its effects taken out."""

import shlex
import sys
from pathlib import Path

import pytest

from harness import Failed, connect
from tests.support import harness

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
CONFIG = """
[hooks]
has_order = ["sh", "-c", 'grep -q "$HARNESS_NONCE" "$HARNESS_BOT_DIR/orders" || ! echo no such order']
"""


def command_of(name, *flags):
    return shlex.join([sys.executable, str(HERE / "bots" / f"{name}_bot.py"), *flags])


def run(folder, platform, name, *flags, options=()):
    """`flags` go to the bot. Each run is also replayed, and must give the same verdicts."""
    (folder / "harness.toml").write_text(CONFIG)
    bot = command_of(name, *flags)
    matrix = HERE / "effects" / f"{name}.toml"
    done = harness(
        platform, "--sandbox", "--bot-cmd", bot, "--matrix", matrix, "--json", *options, cwd=folder
    )
    print(done.err)
    assert harness("replay", "--json", cwd=folder).verdicts == done.verdicts
    return done


def faults(done):
    return {
        cell.rpartition("/")[2]: verdict for cell, verdict in done.verdicts.items() if verdict != "passed"
    }


def test_a_captcha_bot_passes_and_its_effects_are_shown(tmp_path):
    done = run(tmp_path, "telegram", "captcha", options=["--spread"])
    assert faults(done) == {"muted_member_asks": "member_refused"}
    assert "the platform refused it: they are muted" in done.err
    shown = harness("show", cwd=tmp_path).out
    for line in ("is now muted", "is now banned", "is now kicked", "pinned: /pin", "Removed: "):
        assert line in shown


def test_a_captcha_bot_that_only_talks_fails(tmp_path):
    assert faults(run(tmp_path, "telegram", "captcha", "--only-talks")) == {
        "newcomer_is_muted_until_they_answer": "wrong_effect",
        "robot_is_banned_and_cannot_write": "wrong_effect",
        "kick": "wrong_effect",
        "pin": "wrong_effect",
        "spam_is_deleted": "wrong_effect",
        "spam_is_logged": "wrong_effect",
        "admin": "wrong_text",
        "migration": "wrong_text",
    }


def test_a_subscribe_first_shop_passes(tmp_path):
    assert faults(run(tmp_path, "telegram", "members_shop")) == {}


def test_a_careless_shop_fails_each_check(tmp_path):
    done = run(tmp_path, "telegram", "members_shop", "--careless")
    assert faults(done) == {
        "stranger_must_subscribe": "wrong_text",
        "double_tap": "duplicate_reply",
        "no_username": "wrong_text",
        "saved": "wrong_effect",
        "complaint": "wrong_effect",
        "price": "call_missing",
        "blocked": "no_reply",
    }
    assert "no such order" in done.err
    assert "GET rates.example/v1/tea?api_key=" in done.err
    assert "hunter2" not in done.text


def test_a_discord_moderator_passes(tmp_path):
    assert faults(run(tmp_path, "discord", "moderator")) == {}


def test_a_discord_moderator_that_only_talks_fails(tmp_path):
    effects = ("ban", "kick", "timeout", "role_mute", "verify", "resign", "pin", "delete")
    assert faults(run(tmp_path, "discord", "moderator", "--only-talks")) == {
        **dict.fromkeys((*effects, "help_by_dm", "report", "confess"), "wrong_effect"),
        "blocked": "wrong_text",
        "double_tap": "duplicate_reply",
    }


def test_smoke_fails_a_bot_that_expects_only_perfect_users(tmp_path):
    expected = {
        **dict.fromkeys(("sticker", "edited_message", "other_bots_command", "blocked"), "bot_raised"),
        "odd_name": "forbidden_text",
    }
    options = ("--matrix", "smoke", "--level", "2", "--settle", "200ms", "--jobs", "1", "--json")
    options += ("--var", "quiet=200ms")
    done = harness("telegram", "--sandbox", "--bot-cmd", command_of("brittle"), *options, cwd=tmp_path)
    assert faults(done) == expected, done.err


def test_a_set_up_that_fails_is_the_result_of_each_check_and_a_missing_hook_is_an_error(tmp_path):
    check = '[[check]]\nname = "it"\nstep = [{ send = "ping", expect.%s }]\n'
    setup = '[[setup]]\nsend = "ping a"\nexpect.never = "pong"\n'
    (tmp_path / "set_up.toml").write_text(setup + check % "reply = true")
    (tmp_path / "hook.toml").write_text(check % 'hook = "absent"')
    done = harness("telegram", "--sandbox", "--matrix", "set_up.toml", "--json", cwd=tmp_path)
    assert (done.code, done.verdicts) == (1, {"telegram/any/it": "forbidden_text"})
    assert "[[setup]] did not pass" in done.err
    done = harness("telegram", "--sandbox", "--matrix", "hook.toml", cwd=tmp_path)
    assert (done.code, "hook.toml:3" in done.err, "no hook `absent`" in done.err) == (2, True, True)


def test_the_python_api_has_the_same_keys(tmp_path):
    (tmp_path / "harness.toml").write_text("")
    options = {"bot_cmd": command_of("captcha"), "config": tmp_path, "settle": "200ms", "timeout": 20}
    with connect(platforms="telegram", **options) as bot:
        chat = bot.chat(where="group", profile={"name": "Zoë", "username": False})
        chat.send("/pin", prompt="pinned")
        chat.send("casino {nonce}", elsewhere={"place": "log", "contains": "{nonce}"})
        chat.join(contains="Zoë", member={"state": "muted"})
        chat.click("Human", by="other", member={"state": "present"})
        chat.send("/kick {other}", member={"state": "kicked"})
        with pytest.raises(Failed) as raised:
            chat.send("/status", by="other")
        assert raised.value.reason == "member_refused"
        with pytest.raises(Failed):
            chat.close()
