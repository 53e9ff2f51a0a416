"""The outage drills of the `restart` matrix."""

import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import anyio
import pytest

from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.config.project import load_project
from harness.core.values import Platform
from harness.errors import InputError
from harness.matrix.load import load_matrix
from harness.run.execute import execute
from harness.sandbox.base import Switches
from harness.sandbox.host import demo_bot
from harness.sandbox.telegram.server import serve
from tests.support import harness

ON_TELEGRAM = ("outage_cut", "outage_502", "outage_silence")
BOT = (sys.executable, str(Path(__file__).parent / "bots" / "fair_weather_bot.py"))


async def drill(folder, platform, command, checks, patience):
    options = RunOptions(
        platforms=(platform,),
        sandbox=True,
        bot_cmd=shlex.join(command),
        matrices=("restart",),
        checks=checks,
        variables={"ask": "ping", "answer": "pong", "outage": "200ms"},
        timeout=patience,
        settle=0.1,
    )
    outcome = await execute(build_request(options, load_project(folder), ExitStack()))
    return {cell.id.check: cell.reason or cell.status for cell in outcome.results[0].cells}


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_bot_that_retries_passes_every_drill_though_it_prints_stack_traces(tmp_path):
    found = await drill(tmp_path, Platform.TELEGRAM, (*BOT, "--retry"), ON_TELEGRAM, 20)
    assert found == dict.fromkeys(ON_TELEGRAM, "passed")


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize("check", ON_TELEGRAM)
async def test_a_bot_that_goes_deaf_fails(tmp_path, check):
    assert await drill(tmp_path, Platform.TELEGRAM, BOT, [check], 1) == {check: "no_reply"}


@pytest.mark.slow
@pytest.mark.anyio
async def test_discord_py_follows_a_reconnect(tmp_path):
    found = await drill(tmp_path, Platform.DISCORD, demo_bot().argv, ["outage_reconnect"], 20)
    assert found == {"outage_reconnect": "passed"}


@pytest.mark.anyio
async def test_a_drill_is_skipped_where_the_run_has_no_sandbox(tmp_path):
    async with serve(Switches()) as server:
        settings = server.settings()
        account = {
            "TELEGRAM_API_ID": str(settings.api_id),
            "TELEGRAM_API_HASH": settings.api_hash.reveal(),
            "TELEGRAM_SESSION_STRING": settings.session.reveal(),
        }
        words = ("telegram", "--bot", settings.target.bot, "--matrix", "restart", "--check", "outage_cut")
        done = await anyio.to_thread.run_sync(lambda: harness(*words, cwd=tmp_path, env=account))
    assert "only in the sandbox" in done.out + done.err
    assert server.world.dm.posts == []


def test_a_fault_goes_only_with_an_outage_and_a_last_outage_gets_a_control_prompt(tmp_path):
    matrix = tmp_path / "m.toml"
    head = '[[check]]\nname = "a"\n[[check.step]]\nsend = "hi"\nexpect.reply = true\n'
    matrix.write_text(f'{head}[[check.step]]\noutage = "1s"\nfault = 502\n')
    assert [step.action for step in load_matrix(str(matrix)).checks[0].steps] == ["send", "outage", "send"]
    matrix.write_text(f'{head}fault = "silence"\n')
    with pytest.raises(InputError, match="`fault` goes with `outage`"):
        load_matrix(str(matrix))


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_bot_that_dies_in_one_drill_is_started_again_for_the_next(tmp_path):
    found = await drill(tmp_path, Platform.TELEGRAM, (*BOT, "--retry", "--exit"), ON_TELEGRAM[:2], 20)
    assert found == {"outage_cut": "bot_exited", "outage_502": "passed"}


@pytest.mark.slow
def test_a_run_names_the_privileged_intents_that_the_bot_asked_for(tmp_path):
    done = harness("discord", "--sandbox", "--matrix", "smoke", "--level", "1", cwd=tmp_path)
    assert "will need: " in done.err and "Message Content Intent" in done.err
