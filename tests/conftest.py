import gc
import os
import re

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# Each worker imports every test, and with them some very large libraries.
gc.set_threshold(50_000, 20, 20)

AMBIENT = re.compile(r"(TELEGRAM|DISCORD|LEMON|HARNESS)_|GITHUB_(SHA|STEP_SUMMARY)$")

SLOW = ("tests/scenario/", "tests/chaos/", "tests/page/test_in_", "tests/unit/api/test_plugin.py")
"""These start many processes or a browser. `scripts/test slow` runs them."""
QUICK_ENOUGH = tuple(f"tests/scenario/test_{name}.py" for name in ("runs", "docs", "threads"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW) and not item.nodeid.startswith(QUICK_ENOUGH):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def no_ambient_credentials(request, tmp_path_factory):
    if request.config.getoption("markexpr") == "live":
        yield
        return
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(AMBIENT.match, list(os.environ)):
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
