"""From settings to a connected driver. Only the driver that is needed gets imported."""

import sys
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager

from harness.core.chat_events import Sink
from harness.drivers.addresses import check_addresses, uses_account
from harness.drivers.base import Channel
from harness.drivers.call_log import CallLog
from harness.drivers.settings import DiscordSettings, Settings


def connect(
    settings: Settings, sink: Sink, calls: CallLog | None = None
) -> AbstractAsyncContextManager[Channel]:
    """Raises `InputError` for a missing or refused credential or a wrong target, else `Blocked`."""
    check_addresses(settings)
    calls = calls or CallLog()
    if isinstance(settings, DiscordSettings):
        from harness.drivers.discord.driver import open_discord

        return open_discord(settings, sink, calls)
    if uses_account(settings):
        # Telethon imports it if it can, for downloads from the web that we never make.
        with _not_importing("aiohttp"):
            from harness.drivers.telegram.accounts import open_account

        return open_account(settings, sink, calls)
    from harness.drivers.telegram.second_bot import open_second_bot

    return open_second_bot(settings, sink, calls)


@contextmanager
def _not_importing(name: str) -> Iterator[None]:
    """Spares a slow, optional import. A module that is loaded already stays in reach."""
    if name in sys.modules:
        yield
        return
    sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]
