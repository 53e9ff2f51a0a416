"""The demo bot and its broken copies under `like-live`, with each kind of sender."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.core.reasons import Reason
from harness.sandbox.demo.catalogue import ROWS
from harness.sandbox.host import demo_bot
from tests.scenario import test_telegram_actions as actions
from tests.support import ROOT, harness

SENDERS = {"telegram": ("user", "bot", "person"), "discord": ("bot", "person")}
# The simulated person is watched through the user account or the second bot, as those senders are.
OBSERVERS = (("telegram", "user"), ("telegram", "bot"), ("discord", "bot"))
# Those whose fault is a matter of time or order are tried with every observer. The others take turns.
TIMED = ("dead", "late-twice", "stuck-stream", "leak-then-edit", "chatty", "ignores-cancel")
BROKEN = [
    (row.name, platform, sender)
    for turn, row in enumerate(ROWS.values())
    if row.reason and not row.crowded and "slash_click" not in row.checks
    for able in [[each for each in OBSERVERS if each[0] in row.platforms]]
    for platform, sender in (able if row.name in TIMED else [able[turn % len(able)]])
]


def run(folder, platform, sender, *args):
    return harness(
        *(platform, "--sandbox", "--switch", "like-live", "--sender", sender, "--json", "--jobs", 4),
        *("--matrix", "agent", "--matrix", "restart", "--var", "quiet=4s", "--var", "work_seconds=8", *args),
        cwd=folder,
        timeout=500,
    )


def test_the_demo_bot_neither_fails_nor_is_blocked_with_any_sender(tmp_path):
    def whole_run(platform, sender):
        (folder := tmp_path / f"{platform}-{sender}").mkdir()
        # A bot that meets the group's limit once or twice takes up to 6 s to answer.
        waits = ("--var", "quiet=8s", "--var", "work_seconds=12")
        return run(folder, platform, sender, "--matrix", "smoke", "--level", 4, *waits)

    # Each waits for minutes on the platform's limits, so they wait together.
    with ThreadPoolExecutor(5) as pool:
        runs = [pool.submit(whole_run, platform, each) for platform in SENDERS for each in SENDERS[platform]]
    for done in (each.result() for each in runs):
        statuses = [cell["status"] for cell in done.json["cells"]]
        assert set(statuses) <= {"passed", "skipped"}, done.text
        assert statuses.count("passed") >= 0.7 * len(statuses) > 0, done.verdicts
        if done.json["cells"][0]["platform"] == "telegram":  # A person's prompts are paced too.
            assert any(cell.get("throttled_ms") for cell in done.json["cells"])


@pytest.mark.parametrize(("name", "platform", "sender"), BROKEN)
def test_no_broken_bot_passes(tmp_path, name, platform, sender):
    row = ROWS[name]
    checks = [part for check in (row.checks[0], *row.beside.split()) for part in ("--check", check)]
    bot = shlex.join(demo_bot("--defect", name).argv)
    done = run(tmp_path, platform, sender, "--bot-cmd", bot, "--timeout", "10s", *checks)
    verdicts = {verdict for cell, verdict in done.verdicts.items() if cell.endswith(f"/{row.checks[0]}")}
    # With other timings, another of its faults may come first. A second bot cannot try every check.
    allowed = {"failed", "skipped"} if (platform, sender) == ("telegram", "bot") else {"failed"}
    assert verdicts and "passed" not in verdicts, done.text
    assert {Reason(verdict).status for verdict in verdicts} <= allowed, done.text


def test_all_that_a_user_can_do_on_telegram_passes(tmp_path):
    checks = actions.CHECKS | actions.MEMBERS
    done, statuses = actions.run(tmp_path, checks, "--switch", "like-live", "--settle", "1s")
    assert statuses == dict.fromkeys(checks, "passed"), done.err


@pytest.mark.parametrize(("platform", "sender"), [("telegram", "user"), ("discord", "bot")])
def test_a_status_line_that_is_seen_late_is_no_word_of_the_model_s_failure(tmp_path, platform, sender):
    check = '[[check]]\nname = "own"\nwhere = ["dm", "group"]\n[[check.step]]\nsend = "Hi {nonce}"\n'
    (tmp_path / "own.toml").write_text(f"{check}model.fails = 500\nexpect.reply = true")

    def verdicts(*bot):
        options = ("--switch", "like-live", "--sender", sender, "--matrix", "own.toml", "--timeout", "12s")
        command = ("--bot-cmd", shlex.join([sys.executable, *map(str, bot)]))
        done = harness(
            platform, "--sandbox", "--model", "scripted", "--json", *options, *command, cwd=tmp_path
        )
        return [*done.verdicts.values()]

    assert verdicts(ROOT / "tests/scenario/bots/broken_agent.py", "LeftThinking") == ["no_reply"] * 2
    assert verdicts("-m", "harness.sandbox.agent") == ["passed"] * 2
