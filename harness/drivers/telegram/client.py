"""Telethon's high-level client, for signing in. Everything else goes through a `Link`."""

from typing import Any

from telethon import TelegramClient
from telethon.sessions import StringSession

from harness.drivers.addresses import TEST_SIGN_IN
from harness.drivers.calls import TIMEOUTS
from harness.drivers.telegram.wire import DEVICE, require_same_side
from harness.redact import Secret


class _Client(TelegramClient):  # type: ignore[misc]
    async def _get_dc(self, dc_id: int, cdn: bool = False) -> Any:
        # Every migration, and every connection to another data centre, finds its address here.
        found = await super()._get_dc(dc_id, cdn)
        require_same_side(self.session.server_address, found.ip_address)
        return found


def new_client(api_id: int, api_hash: Secret, session: str, *, test_server: bool = False) -> Any:
    """Not yet connected. An empty session leads to the real Telegram, or to its test environment."""
    stored = StringSession(session)
    if test_server and not session:
        stored.set_dc(*TEST_SIGN_IN)
    client = _Client(
        stored,
        api_id,
        api_hash.reveal(),
        # If this disagreed with the session's address, Telethon would swap that for its default one.
        use_ipv6=":" in (stored.server_address or ""),
        timeout=TIMEOUTS.answer,
        connection_retries=1,
        flood_sleep_threshold=0,
        raise_last_call_error=True,
        sequential_updates=True,
        device_model=DEVICE,
    )
    client.parse_mode = None
    return client
