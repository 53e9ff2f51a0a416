"""Discord tells a bot of its servers after READY, and promises no time for that."""

import asyncio
import shlex
from contextlib import ExitStack

import pytest

from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.config.project import load_project
from harness.core.values import Platform
from harness.run.execute import execute
from harness.sandbox.discord.events import Session
from harness.sandbox.host import demo_bot


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("defect", "check", "reason"),
    [((), "restart_downtime", None), (("--defect", "replay"), "restart", "duplicate_reply")],
)
async def test_the_demo_bot_reads_the_history_of_a_server_that_comes_late(
    tmp_path, monkeypatch, defect, check, reason
):
    dispatch = Session.dispatch

    def late(session, name, data):
        if name == "GUILD_CREATE":
            asyncio.get_running_loop().call_later(0.2, dispatch, session, name, data)
        else:
            dispatch(session, name, data)

    monkeypatch.setattr(Session, "dispatch", late)
    options = RunOptions(
        platforms=(Platform.DISCORD,),
        sandbox=True,
        bot_cmd=shlex.join(demo_bot(*defect).argv),
        matrices=("restart",),
        checks=(check,),
        variables={"watch": "3s"},
        timeout=8,
        settle=0.5,
    )
    outcome = await execute(build_request(options, load_project(tmp_path), ExitStack()))
    assert [cell.reason for cell in outcome.results[0].cells] == [reason]
