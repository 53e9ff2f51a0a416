"""The drivers' conformance suite, against the real services.

It reads harness.toml, secrets.toml and the environment as a run does, and also needs the token of the bot
under test, with which it plays that bot. Stop the bot first, and use a chat that is kept for testing.
"""

import pytest

from harness.config import resolve
from harness.config.project import load_project
from harness.config.resolve import TargetFlags
from harness.config.secrets import load_secrets
from harness.core.values import Environment
from harness.errors import InputError
from tests.conformance.stage import DRIVERS, SENDERS, staged
from tests.conformance.suite import Conformance
from tests.conformance.telegram_suite import TelegramConformance

pytestmark = pytest.mark.live


@pytest.fixture(scope="module", params=SENDERS)
async def connected(request):
    """One connection for all tests: Discord counts a bot's sessions, and Telegram its look-ups."""
    platform, sender, _ = DRIVERS[request.param]
    project = load_project()
    try:
        flags = TargetFlags.from_options({"sender": sender.value})
        settings = resolve.settings(project, load_secrets(project), platform, flags)
    except InputError as missing:
        pytest.skip(missing.cause)
    if settings.bot_token is None:
        pytest.skip(f"{platform.name}_BOT_TOKEN is not set")
    async with staged(settings) as stage:
        assert stage.channel.connection.environment is Environment.LIVE
        yield stage


@pytest.fixture
def stage(connected):
    connected.log.clear()
    return connected


class TestAgainstTheRealServices(Conformance, TelegramConformance):
    pass
