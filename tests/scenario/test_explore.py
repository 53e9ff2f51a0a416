import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.chaos.processes import started
from tests.support import KEEP_WRITES, harness

BOTS = Path(__file__).parent / "bots"


def bot(name, *flags):
    return ("--sandbox", "--bot-cmd", shlex.join([sys.executable, str(BOTS / f"{name}.py"), *flags]))


def explore(folder, *arguments):
    return harness("explore", "--seed", "1", "--json", *arguments, cwd=folder, timeout=380)


def marked_lines(name):
    lines = (BOTS / f"{name}.py").read_text().splitlines()
    return {line.partition("FAULT: ")[2]: f"{BOTS / name}.py:{n}" for n, line in enumerate(lines, 1)}


def test_a_telegram_bots_faults_become_checks_that_pass_once_it_is_fixed(tmp_path):
    done = explore(tmp_path, *bot("notes_bot"), "--steps", "900")
    at = marked_lines("notes_bot")
    assert (done.code, done.json["status"], done.json["unrepeated"]) == (1, "failed", []), done.err
    assert sorted(
        (each["reason"], each["at"] or "", len(each["steps"])) for each in done.json["found"]
    ) == sorted(
        [
            ("bot_raised", at["a sticker has no text"], 2),
            ("message_refused", at["it outgrows a message"], 5),
            ("bot_raised", at["a word for a number"], 1),
            ("bot_raised", at["not everybody has a username"], 1),
            ("bot_exited", "", 2),
        ]
    ), done.err
    coverage = done.json["coverage"]
    assert list(coverage) == ["telegram"]
    assert {"/note", "/notes", "/times", "/colour", "/me"} <= set(coverage["telegram"]["commands"]["tried"])
    assert coverage["telegram"]["buttons"]["tried"] == ["Red", "Quit"]
    assert [path.name for path in tmp_path.iterdir()] == ["found.toml"]

    fixed = harness("run", *bot("notes_bot", "--fixed"), "--matrix", "found.toml", "--json", cwd=tmp_path)
    assert list(fixed.verdicts.values()) == ["passed"] * 5, fixed.err


def test_a_discord_bots_faults_become_checks_that_pass_once_it_is_fixed(tmp_path):
    done = explore(tmp_path, *bot("dice_bot"), "--platform", "discord", "--steps", "500")
    found = {each["reason"]: each for each in done.json["found"]}
    assert (done.code, len(done.json["found"])) == (1, 3), done.err
    assert found["bot_raised"]["steps"] == [{"slash": "/share people:0"}]
    assert found["bot_raised"]["at"] == marked_lines("dice_bot")["nobody to share with"]
    assert found["mass_mention"]["steps"][0]["send"] == "!shout @everyone"
    assert [next(iter(step)) for step in found["press_unanswered"]["steps"]] == ["slash", "click", "fill"]

    options = ("--matrix", "found.toml", "--switch", "show-ephemeral", "--json")
    fixed = harness("run", *bot("dice_bot", "--fixed"), *options, cwd=tmp_path)
    assert list(fixed.verdicts.values()) == ["passed"] * 3, fixed.err


def test_a_correct_bot_has_no_fault_and_its_recording_fails_a_changed_one(tmp_path):
    options = ("--platform", "telegram", "--steps", "400", "--record", "recorded.toml")
    done = explore(tmp_path, *bot("notes_bot", "--fixed"), *options)
    assert (done.code, done.json["found"], done.json["unrepeated"]) == (0, [], []), done.err
    assert not (tmp_path / "found.toml").exists()
    recorded = (tmp_path / "recorded.toml").read_text()
    assert '"Saved as #{?}."' in recorded
    assert r'"Pick one.\n[button: Red]\n[button: Quit]"' in recorded

    source = (BOTS / "notes_bot.py").read_text()
    (tmp_path / "changed.py").write_text(source.replace("{2 * int", "{20 * int"))
    command = f"{shlex.quote(sys.executable)} changed.py --fixed"
    options = ("--matrix", "recorded.toml", "--settle", "300ms", "--json")
    changed = harness("run", "--sandbox", "--bot-cmd", command, *options, cwd=tmp_path)
    failed = {name.rpartition("/")[2] for name, verdict in changed.verdicts.items() if verdict != "passed"}
    assert failed and all(name.startswith("times") for name in failed), changed.err


LOCKED = """
import os, urllib.request
from telegram.ext import Application, CommandHandler

unlocked = []

async def unlock(update, context):
    unlocked.append(context.args == ["sesame"])
    await update.effective_message.reply_text("Noted.")

async def weather(update, context):
    if any(unlocked):
        urllib.request.urlopen("https://weather.example/today")

application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
application.add_handlers([CommandHandler("unlock", unlock), CommandHandler("forecast", weather)])
application.run_polling()
"""
LOCKED_CHECKS = """
vars = { word = "sesame" }
setup = [{ send = "/unlock {word}", expect.reply = true }]
check = [
  { name = "weather", step = [{ send = "/forecast", expect.reply = true }] },
  { name = "alive", step = [{ send = "/unlock", expect.reply = true }] },
]
"""


def test_the_projects_set_up_and_checks_lead_on_and_a_refused_host_is_no_fault(tmp_path):
    (tmp_path / "bot.py").write_text(LOCKED)
    (tmp_path / "matrices").mkdir()
    (tmp_path / "matrices" / "mine.toml").write_text(LOCKED_CHECKS)
    command = f"{shlex.quote(sys.executable)} bot.py"
    done = explore(tmp_path, "--sandbox", "--bot-cmd", command, "--platform", "telegram", "--steps", "1")
    assert (done.code, done.json["found"]) == (0, []), done.err
    assert done.json["gaps"] == ["the connection to weather.example was refused"]
    assert "after /forecast" in done.err


def test_a_bot_that_answers_nothing_does_not_pass_and_nothing_it_writes_is_kept(tmp_path):
    (tmp_path / "harness.toml").write_text(KEEP_WRITES)
    command = f"touch junk; exec {shlex.quote(sys.executable)} -m harness.sandbox.demo --defect dead"
    done = explore(tmp_path, "--sandbox", "--bot-cmd", command, "--platform", "telegram", "--steps", "1")
    assert (done.code, done.json["status"]) == (3, "blocked")
    assert "answered nothing" in done.err
    assert not (tmp_path / "junk").exists()


def test_ctrl_c_keeps_what_was_found(tmp_path):
    with started(
        "explore", *bot("notes_bot"), "--platform", "telegram", "--steps", "300", cwd=tmp_path
    ) as running:
        running.wait_for_output("confirming")
        running.process.send_signal(signal.SIGINT)
        done = running.finish()
    assert done.code == 130
    assert "not yet confirmed" in done.err
    assert harness("lint", "found.toml", cwd=tmp_path).code == 0


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ((), "Add --sandbox"),
        (("--sandbox", "--no-isolate"), "only on an isolated bot"),
        (("--sandbox", "--budget", "0s"), "cannot be zero"),
        (("--sandbox", "-o", "mine.toml"), "would be overwritten"),
        (("--sandbox", "--record", "mine.toml"), "would be overwritten"),
        (("--sandbox", "--record", "found.toml"), "the same file"),
        (("--sandbox", "--bot-cmd", "exit 4"), "code 4 before it was listening on Telegram or Discord"),
        (("--sandbox", "--bot-cmd", "echo Enter token:; exit 1"), "seems to want a token"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(tmp_path, arguments, told):
    (tmp_path / "mine.toml").write_text("# My checks\n")
    done = harness("explore", *arguments, cwd=tmp_path)
    assert (done.code, told in done.err) == (2, True), done.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.toml": "# My checks\n"}
