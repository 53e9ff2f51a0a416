import aiohttp
import pytest

from harness.sandbox.base import Switches
from harness.sandbox.telegram.server import serve
from tests.unit.sandbox_telegram.clients import Bot, connected


@pytest.fixture
async def server():
    async with serve(Switches()) as server:
        yield server


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as http:
        yield http


@pytest.fixture
def bot(http, server):
    return Bot(http, server, server.bot_env()["TELEGRAM_BOT_TOKEN"])


@pytest.fixture
def sender(http, server):
    return Bot(http, server, server.settings().sender_token.reveal())


@pytest.fixture
async def user(server):
    async with connected(server) as user:
        await user.get_dialogs()
        yield user


@pytest.fixture
def group(server):
    return int(server.settings().target.group)


@pytest.fixture
def dm(server):
    """The DM's id, as the bot has it."""
    return server.world.user.id
