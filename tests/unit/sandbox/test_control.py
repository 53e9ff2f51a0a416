"""Attaching to a sandbox that is being served."""

import stat
import subprocess
import sys

import anyio
import pytest

from harness.core.actions import Action, By
from harness.core.model import ModelAnswered
from harness.core.sandbox_events import Refused
from harness.core.transcript import Header
from harness.core.user_actions import UserAction
from harness.core.values import Environment, Lane, Place, Platform, SenderKind
from harness.errors import Blocked, InputError
from harness.run.recording import Recording
from harness.run.sandbox_events import recording_sandbox_events
from harness.sandbox.base import Refusal, Switches
from harness.sandbox.control import attach, running_sandbox, serve_control
from harness.sandbox.host import open_sandbox

pytestmark = pytest.mark.anyio
TELEGRAM, DISCORD = Platform


@pytest.fixture
async def served(tmp_path):
    async with (
        open_sandbox(Platform, bot=None, switches=Switches(), threads=[77], cwd=tmp_path) as local,
        serve_control(local, tmp_path) as url,
    ):
        yield local, url


def pretend_to_listen(local, platform):
    local.servers[platform].bot_listening = anyio.lowlevel.checkpoint


async def test_an_attached_sandbox_answers_as_the_local_one_does(served):
    local, url = served
    pretend_to_listen(local, DISCORD)
    local.servers[DISCORD].refusals.append(Refusal(1.0, "an earlier run's", "no"))
    async with attach(url, [DISCORD]) as remote:
        assert remote.settings(DISCORD) == local.settings(DISCORD)
        assert remote.settings(TELEGRAM, SenderKind.BOT) == local.settings(TELEGRAM, SenderKind.BOT)
        lane = Lane(Place.GROUP, remote.settings(DISCORD).target.channel_id)
        refusal = Refusal(2.0, "this run's", "no", lane, unimplemented=True)
        local.servers[DISCORD].refusals.append(refusal)
        ((noted, event),) = await remote.events(DISCORD, remote.earlier_events(DISCORD))
        assert (noted, event) == local.log[DISCORD][-1]
        assert event == Refused("this run's", "no", lane, unsupported=True)
        with pytest.raises(LookupError):
            await remote.person_does(DISCORD, UserAction(Action.SLASH, lane, By.PERSON, "/unregistered"))
        assert not remote.runs_bot()
        with pytest.raises(InputError, match="did not start the bot"):
            await remote.restart_bot(DISCORD)


async def test_a_model_s_answer_that_is_heard_late_is_recorded_with_its_age(served):
    local, url = served
    pretend_to_listen(local, DISCORD)
    recording = Recording(Header("0", DISCORD, Environment.SANDBOX))
    async with attach(url, [DISCORD]) as remote:
        local.note([DISCORD], ModelAnswered(1, fails="empty"))
        await anyio.sleep(0.05)
        async with recording_sandbox_events(remote, recording):
            while not isinstance(event := recording.entries[-1].event, ModelAnswered):
                await anyio.sleep(0.01)
    assert event.ago >= 0.05


async def test_a_wrong_key_address_or_topic_is_refused(served):
    _, url = served
    for wrong, threads, said in [
        (url[:-32] + "0" * 32, (), "No sandbox answers"),
        (url.replace("tcp://127.0.0.1", "tcp://"), (), "not the loopback address"),
        (url, (77, 35, 78), "no topic 78"),
    ]:
        with pytest.raises(InputError, match=said):
            async with attach(wrong, [TELEGRAM], threads=threads):
                pass


async def test_a_run_says_that_it_waits_for_the_bot_and_then_gives_up(served, monkeypatch):
    monkeypatch.setenv("HARNESS_START_TIMEOUT", "800ms")
    said = []
    with pytest.raises(InputError, match="No bot is listening"):
        async with attach(served[1], [TELEGRAM], waiting=said.append):
            pass
    assert said[-1] == "Waiting for your bot to listen on the Telegram sandbox."


async def test_two_runs_take_turns(served):
    local, url = served
    pretend_to_listen(local, TELEGRAM)
    order, queued = [], anyio.Event()

    async def second():
        async with attach(url, [TELEGRAM], waiting=lambda _: queued.set()):
            order.append("second")

    async with anyio.create_task_group() as tasks, attach(url, [TELEGRAM]):
        tasks.start_soon(second)
        await queued.wait()
        order.append("first")
    assert order == ["first", "second"]


async def test_a_sandbox_is_found_only_while_it_is_served(tmp_path, monkeypatch):
    file = tmp_path / ".harness" / "sandbox.url"
    async with (
        open_sandbox([TELEGRAM], bot=None, switches=Switches(), cwd=tmp_path) as local,
        serve_control(local, tmp_path) as url,
        attach(url) as remote,
    ):
        assert running_sandbox(tmp_path) == url
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not file.exists()
    with pytest.raises(Blocked, match="has stopped"):
        await remote.stop_bot(TELEGRAM)
    file.write_text(url)
    assert running_sandbox(tmp_path) is None
    monkeypatch.setenv("HARNESS_SANDBOX_URL", url)
    assert running_sandbox(tmp_path) == url


def test_attaching_imports_no_server_and_no_platform_library():
    code = "import sys, harness.sandbox.control; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [
        name for name in imported if {"telethon", "discord", "aiohttp", "server"} & set(name.split("."))
    ] == []
