"""`--list-channels`: the ids that the other flags need."""

from typing import Any

from harness.channels.discord.application import open_application
from harness.channels.settings import DiscordSettings
from harness.chat.values import Platform
from harness.config import resolve
from harness.run.execute import open_secrets
from harness.run.request import Listener, RunRequest
from harness.run.venue import open_venue, sandbox_settings


async def list_channels(request: RunRequest) -> dict[str, Any]:
    async with open_venue(request, Listener(), needed=True) as sandbox:
        if sandbox:
            settings = sandbox_settings(request, sandbox, Platform.DISCORD)
        else:
            secrets = open_secrets(request)
            settings = resolve.settings(
                request.project, secrets, Platform.DISCORD, request.flags, require_target=False
            )
        assert isinstance(settings, DiscordSettings)
        async with open_application(settings) as application:
            found = await application.channels(guild := settings.target.guild_id)
    channels = [{key: channel.get(key) for key in ("id", "name", "type", "parent_id")} for channel in found]
    return {"ok": True, "guild_id": guild and str(guild), "channels": channels}
