"""Threads that a run makes are removed afterwards, and no others."""

from dataclasses import replace

import pytest

from harness.config.project import load_project
from harness.core.values import Platform
from harness.matrix.load import parse_matrix
from harness.run import execute as executing
from harness.run import platform_run, session
from harness.run.request import RunRequest
from harness.run.session import sandbox_settings
from harness.sandbox.host import demo_bot
from tests.scenario.shop import PING

pytestmark = pytest.mark.anyio

MATRIX = PING + PING.replace('"ping"', '"wrong"').replace("expect.equals", "expect.never")


@pytest.fixture
def removed(monkeypatch):
    """The lanes that the real drivers removed without an error."""
    lanes, initialise = [], platform_run.Schedule.__init__

    def spy(self, stage, *args):
        remove = stage.channel.remove_thread

        async def remove_thread(lane):
            await remove(lane)
            lanes.append(lane)

        stage.channel.remove_thread = remove_thread
        initialise(self, stage, *args)

    monkeypatch.setattr(platform_run.Schedule, "__init__", spy)
    return lanes


async def lanes_by_check(folder, platform, **options):
    matrices = (parse_matrix(MATRIX, "m.toml"),)
    request = RunRequest(
        load_project(folder), (platform,), matrices, sandbox=True, bot=demo_bot(), settle=0.1
    )
    outcome = await executing.execute(replace(request, **options))
    cells = outcome.results[0].cells
    assert [cell.status for cell in cells] == ["passed", "failed"]
    return {cell.id.check: list(cell.shown.lanes) for cell in cells}


@pytest.mark.parametrize("platform", Platform)
async def test_a_new_thread_is_removed_unless_its_cell_failed(tmp_path, removed, platform):
    lanes = await lanes_by_check(tmp_path, platform, per_check_thread=True)
    assert removed == lanes["ping"] != lanes["wrong"]


@pytest.mark.parametrize("options", [{"per_check_thread": True, "keep_threads": True}, {}])
async def test_kept_and_configured_threads_stay(tmp_path, removed, options):
    await lanes_by_check(tmp_path, Platform.TELEGRAM, **options)
    assert removed == []


async def test_discord_gets_threads_when_none_is_configured(tmp_path, removed, monkeypatch):
    def without_threads(*args):
        settings = sandbox_settings(*args)
        return replace(settings, target=replace(settings.target, threads=()))

    monkeypatch.setattr(session, "sandbox_settings", without_threads)
    lanes = await lanes_by_check(tmp_path, Platform.DISCORD)
    assert removed == lanes["ping"]
