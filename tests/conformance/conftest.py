import gc
import logging

import pytest

from harness.drivers.calls import TIMEOUTS
from harness.sandbox.base import Switches
from tests.conformance.stage import serve, settings_for, staged

pytest.register_assert_rewrite("tests.conformance.suite", "tests.conformance.telegram_suite")


@pytest.fixture
async def server(driver):
    async with serve(driver, Switches(faults_for="sender")) as running:
        yield running


@pytest.fixture
async def stage(driver, server):
    async with staged(settings_for(driver, server)) as ready:
        yield ready


@pytest.fixture
def impatient(monkeypatch):
    """Call it once connected. Only calls that are bound to fail are made after that."""

    def shorten_timeouts():
        for name, value in {"answer": 0.2, "outage": 0.2, "unspecified_waits": (0.01, 0.02)}.items():
            monkeypatch.setattr(TIMEOUTS, name, value)

    return shorten_timeouts


@pytest.fixture(autouse=True)
def nothing_for_stderr(caplog):
    """A warning that no handler takes is printed. So asyncio reports a forgotten task, when collecting it."""
    yield
    gc.collect(1)
    records = [record for phase in ("call", "teardown") for record in caplog.get_records(phase)]
    assert [r.getMessage() for r in records if would_be_printed(r)] == []


def would_be_printed(record):
    library = logging.getLogger(record.name.partition(".")[0])
    return record.levelno >= logging.WARNING and not library.handlers
