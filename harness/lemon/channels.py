"""`--list-channels`: the ids that the other flags need."""

from typing import Any

from harness.core.values import Platform
from harness.drivers.discord.application import open_application
from harness.drivers.settings import DiscordSettings
from harness.run.request import Listener, RunRequest
from harness.run.session import Session


async def list_channels(request: RunRequest) -> dict[str, Any]:
    async with Session(request, targeted=()).open(Listener()) as contexts:
        settings = contexts[Platform.DISCORD].settings
        assert isinstance(settings, DiscordSettings)
        async with open_application(settings) as application:
            found = await application.channels(guild := settings.target.guild_id)
    channels = [{key: channel.get(key) for key in ("id", "name", "type", "parent_id")} for channel in found]
    return {"ok": True, "guild_id": guild and str(guild), "channels": channels}
