"""From settings to a connected driver. Only the driver that is needed gets imported."""

from contextlib import AbstractAsyncContextManager

from harness.channels.addresses import check_addresses, uses_account
from harness.channels.base import Channel
from harness.channels.settings import DiscordSettings, Settings
from harness.chat.observed import Sink


def connect(settings: Settings, sink: Sink) -> AbstractAsyncContextManager[Channel]:
    """Raises `InputError` for a missing or refused credential or a wrong target, else `Blocked`."""
    check_addresses(settings)
    if isinstance(settings, DiscordSettings):
        from harness.channels.discord.driver import open_discord

        return open_discord(settings, sink)
    if uses_account(settings):
        from harness.channels.telegram.account import open_account

        return open_account(settings, sink)
    from harness.channels.telegram.second_bot import open_second_bot

    return open_second_bot(settings, sink)
