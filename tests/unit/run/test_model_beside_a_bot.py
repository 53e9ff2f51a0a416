"""A run that does not start the bot serves the scripted model itself, as a live run does."""

from contextlib import ExitStack

import pytest

from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.config import resolve
from harness.config.isolation import Isolation
from harness.config.project import load_project, scripted_model
from harness.core.model import ModelKind
from harness.core.values import Platform
from harness.errors import InputError
from harness.run.execute import execute
from harness.sandbox.base import Switches
from harness.sandbox.host import example_agent, open_sandbox
from harness.sandbox.supervisor.command import BotCommand
from tests.support import free_port


@pytest.mark.anyio
async def test_its_calls_are_judged_and_the_result_says_so(tmp_path, monkeypatch):
    port = free_port()
    bot = BotCommand(("env", f"HARNESS_MODEL_URL=http://127.0.0.1:{port}/v1", *example_agent().argv), "agent")
    chosen = {"matrices": ("relay",), "checks": ("table",), "settle": 0.1}
    options = RunOptions(platforms=(Platform.DISCORD,), model=ModelKind.SCRIPTED, model_port=port, **chosen)
    deployed = Isolation(enabled=False)
    async with open_sandbox(
        [Platform.DISCORD], bot=bot, switches=Switches(), cwd=tmp_path, isolation=deployed
    ) as service:
        monkeypatch.setattr(resolve, "settings", lambda *_, **__: service.settings(Platform.DISCORD))
        outcome = await execute(build_request(options, load_project(tmp_path), ExitStack()))
    assert (outcome.status, outcome.results[0].scripted_model) == ("passed", True)


@pytest.mark.parametrize(
    ("kind", "port", "fix"), [(ModelKind.SCRIPTED, None, "--model-port"), (None, 8099, "--model scripted")]
)
def test_each_flag_needs_the_other(tmp_path, kind, port, fix):
    (tmp_path / "harness.toml").write_text('sandbox.model = "scripted"')
    with pytest.raises(InputError) as raised:
        scripted_model(load_project(tmp_path), kind, port, sandbox=False)
    assert fix in raised.value.fix
