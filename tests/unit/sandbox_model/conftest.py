import pytest

from harness.core.model import ModelOptions
from harness.sandbox.model.server import serve


@pytest.fixture
async def model():
    async with serve(ModelOptions()) as served:
        served.events = []
        served.listeners.append(lambda _, event: served.events.append(event))
        yield served
