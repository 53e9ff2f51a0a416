"""Bots on other people's libraries, with no sandbox code in them, run as a user runs them."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, Finished, harness

BOTS = Path(__file__).parent / "bots"
MATRIX = Path(__file__).parent / "matrix.toml"
CHECKS = {"ping", "style", "edit", "button", "download", "upload", "reaction", "long", "command"}
PING = ("--matrix", MATRIX, "--json", "--check", "telegram/thread/ping")


def command(bot):
    return shlex.join([sys.executable if bot.suffix == ".py" else "node", str(bot)])


def passed(run):
    assert run.code == 0, run.text
    return {cell["check"] for cell in run.json["cells"] if cell["status"] == "passed"}


@pytest.mark.parametrize(
    ("platform", "bot"),
    [
        ("telegram", "ptb_bot.py"),
        ("telegram", "aiogram_bot.py"),
        ("telegram", "grammy_bot.mjs"),
        ("discord", "discordpy_bot.py"),
        ("discord", "hikari_bot.py"),
        ("discord", "discordjs_bot.cjs"),
    ],
)
def test_six_libraries_pass_one_matrix_with_no_refusal_or_violation(platform, bot, tmp_path, request):
    if not bot.endswith(".py"):
        request.getfixturevalue("node_packages")
    options = ["--sandbox", "--bot-cmd", command(BOTS / bot), "--matrix", MATRIX, "--json"]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "tests.interop.watched",
            platform,
            *options,
            *(f"--check={c}" for c in CHECKS),
        ],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert passed(Finished(done.returncode, done.stdout, done.stderr)) == CHECKS
    assert json.loads((tmp_path / "faults.json").read_text()) == []


@pytest.mark.parametrize(("platform", "name"), [("telegram", "ptb_bot.py"), ("discord", "discordpy_bot.py")])
def test_a_bot_changed_to_answer_wrongly_fails_and_closes_the_gate(platform, name, tmp_path):
    (tmp_path / "harness.toml").write_text(f'[[gate]]\nid = "ping"\nrequires = ["{platform}/*/ping"]\n')
    shutil.copy(BOTS / "offline.py", tmp_path)
    bot = Path(shutil.copy(BOTS / name, tmp_path))
    run = (platform, "--sandbox", "--bot-cmd", command(bot), "--matrix", "ping.toml", "--json")
    ping = '[[check]]\nname = "ping"\n[[check.step]]\nsend = "ping {nonce}"\nexpect.equals = "pong {nonce}"\n'
    (tmp_path / "ping.toml").write_text(ping)

    def gate():
        doctor = harness("doctor", "--env", "sandbox", "--json", cwd=tmp_path)
        return doctor.code, next(gate["status"] for gate in doctor.json["gates"] if gate["id"] == "ping")

    assert passed(harness(*run, "--settle", "100ms", cwd=tmp_path)) == {"ping"}
    assert gate() == (0, "pass")

    bot.write_text(bot.read_text().replace("pong", "pang"))
    wrong = harness(*run, "--settle", "100ms", "--timeout", "4s", cwd=tmp_path)
    assert (wrong.code, list(wrong.verdicts.values())) == (1, ["wrong_text"])
    assert gate() == (1, "fail")


def assert_both_platforms_answer(bot_cmd, folder):
    run = harness(
        "run", "--sandbox", "--bot-cmd", bot_cmd, *PING, "--check", "discord/thread/ping", cwd=folder
    )
    assert run.code == 0, run.text
    assert run.verdicts["telegram/thread/ping"] == run.verdicts["discord/thread/ping"] == "passed"


def test_a_bot_whose_dotenv_overrides_tokens_address_and_proxy_still_works(tmp_path):
    (tmp_path / ".env").write_text(
        f"TELEGRAM_BOT_TOKEN=7000000001:{'r' * 35}\nTELEGRAM_API_URL=https://api.telegram.org\n"
        "MY_DISCORD_KEY=its.own.token\nHTTPS_PROXY=http://proxy.invalid:1\nNO_PROXY=\nno_proxy=\n"
    )
    assert_both_platforms_answer(f"PYTHONPATH=src {command(BOTS / 'both_platforms.py')}", tmp_path)


def test_a_typescript_bot_with_tokens_in_its_source_works_through_npm_start(tmp_path, node_packages):
    assert_both_platforms_answer(f"cd {shlex.quote(str(BOTS))} && npm start --no-update-notifier", tmp_path)


def test_a_bot_started_by_hand_is_checked_from_another_terminal(tmp_path):
    argv = [sys.executable, "-m", "harness", "sandbox", "--platform", "telegram"]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as served:
        try:
            printed = ""
            while "HARNESS_SANDBOX_URL" not in printed:
                printed += served.stdout.readline() or pytest.fail("the sandbox ended")
            script = f"{printed}exec {command(BOTS / 'ptb_bot.py')}"
            with subprocess.Popen(["sh", "-c", script], cwd=tmp_path) as bot:
                try:
                    run = harness("telegram", "--sandbox", *PING, cwd=tmp_path)
                finally:
                    bot.kill()
        finally:
            served.send_signal(signal.SIGINT)
    assert passed(run) == {"ping"}
    assert run.json["environment"] == "sandbox"
    assert served.returncode == 130
