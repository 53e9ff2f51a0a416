"""The plugin's options, read when a test first needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import pytest

from harness.api.loop import masked
from harness.api.requests import run_options
from harness.app.options import RunOptions
from harness.app.request import base_request
from harness.config.layers import parse_variables, variable
from harness.config.project import CONFIG, load_project
from harness.core.model import ModelKind
from harness.errors import HarnessError
from harness.run.request import RunRequest
from harness.run.session import serving_sandbox


@contextmanager
def collecting() -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise pytest.Collector.CollectError(masked(str(error))) from None


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def options(self) -> RunOptions:
        option, here, root = self._config.option, self._config.invocation_params.dir, self._config.rootpath
        nearest = next((f for f in (here, *here.parents) if (f / CONFIG).exists() or f == root), here)
        return run_options(
            option.harness_platform or (),
            option.harness_live,
            option.harness_bot_cmd,
            here / (option.harness_config or variable("HARNESS_CONFIG") or nearest),
            parse_variables(option.harness_var or (), "--harness-var"),
            option.harness_timeout,
            option.harness_settle,
            option.harness_model,
        )

    @cached_property
    def request(self) -> RunRequest:
        return base_request(self.options, load_project(self.options.config))

    @cached_property
    def where(self) -> str:
        """Where the bot runs, for the last line of the report."""
        if not self.options.sandbox:
            return "live"
        if serving_sandbox(self.request):
            return "the running sandbox"
        project = self.request.project
        scripted = (self.options.model or project.sandbox_model) is ModelKind.SCRIPTED
        bot = self.options.bot_cmd or project.bot_cmd or ("the example agent" if scripted else "the demo bot")
        return masked(f"sandbox, {bot}" + ", scripted model" * scripted)
