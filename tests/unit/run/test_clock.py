"""The run's clock, against a fake one for the machine."""

from types import SimpleNamespace

import anyio
import pytest

from harness.core.run_events import FellBehind, RunEnded
from harness.core.transcript import Header
from harness.core.values import Environment, Platform
from harness.run.recording import Recording

pytestmark = pytest.mark.anyio


async def test_the_clock_stands_still_during_a_stall_and_says_so_before_anything_else(monkeypatch):
    machine = SimpleNamespace(time=100.0)
    monkeypatch.setattr("harness.run.recording.time", SimpleNamespace(monotonic=lambda: machine.time))
    recording = Recording(Header("0", Platform.TELEGRAM, Environment.SANDBOX))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(recording.watch_clock)
        await anyio.wait_all_tasks_blocked()
        machine.time += 0.1
        assert recording.now() == pytest.approx(0.1)
        machine.time += 5.05
        recording.add(RunEnded())
        tasks.cancel_scope.cancel()
    assert [entry.event for entry in recording.entries] == [FellBehind(5.0, uncounted=True), RunEnded()]
    assert recording.entries[-1].at == pytest.approx(0.15, abs=0.001)
