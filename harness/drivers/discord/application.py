"""The application of the bot under test, reached with its own token and over REST only."""

import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from harness.core.values import Environment
from harness.drivers.addresses import check_addresses, environment_of
from harness.drivers.calls import entering
from harness.drivers.discord.rest import Rest, open_rest
from harness.drivers.settings import DiscordSettings
from harness.drivers.web import Json
from harness.errors import InputError

BOT_TOKEN = "The Discord token of the bot under test"
NEW_TOKEN = "Copy a new one from the Bot page of the Discord developer portal."

# One flag for a verified application and one for the rest.
_CONTENT_INTENT = 1 << 18 | 1 << 19


def has_content_intent(application: Json) -> bool:
    return bool(int(application.get("flags") or 0) & _CONTENT_INTENT)


def once() -> Json:
    """Fields with which a repeated send returns the first message instead of posting a second."""
    return {"nonce": secrets.token_hex(12), "enforce_nonce": True}


@dataclass(frozen=True, slots=True)
class Application:
    id: int
    environment: Environment
    has_content_intent: bool
    _rest: Rest

    async def commands(self, guild_id: int | None) -> list[Json]:
        """A server's own commands, or with None the global ones."""
        return list(await self._rest.get(self._commands(guild_id), with_localizations="true"))

    async def upsert_command(self, schema: Mapping[str, Any], guild_id: int | None) -> Json:
        """Create or replace the command of that name, and leave the others alone."""
        return dict(await self._rest.request("POST", self._commands(guild_id), dict(schema)))

    async def channels(self, guild_id: int | None) -> list[Json]:
        """A server's channels, or with None those of every server that the bot is in."""
        guilds = (
            [guild_id] if guild_id else [guild["id"] for guild in await self._rest.get("/users/@me/guilds")]
        )
        return [channel for guild in guilds for channel in await self._rest.get(f"/guilds/{guild}/channels")]

    async def post(self, channel_id: int, text: str) -> int:
        body = {"content": text, "allowed_mentions": {"parse": []}, **once()}
        return int((await self._rest.request("POST", f"/channels/{channel_id}/messages", body))["id"])

    async def read(self, channel_id: int, message_id: int) -> str:
        return str((await self._rest.get(f"/channels/{channel_id}/messages/{message_id}"))["content"])

    def _commands(self, guild_id: int | None) -> str:
        scope = f"/guilds/{guild_id}" if guild_id else ""
        return f"/applications/{self.id}{scope}/commands"


@asynccontextmanager
async def open_application(settings: DiscordSettings) -> AsyncIterator[Application]:
    check_addresses(settings)
    if settings.bot_token is None:
        raise InputError(
            f"{BOT_TOKEN} is missing, and only that token can read its application.",
            "Set DISCORD_BOT_TOKEN, or add it to secrets.toml.",
        )
    async with open_rest(settings.bot_token, settings.api_url, paced=settings.paced) as rest:
        with entering(BOT_TOKEN, NEW_TOKEN):
            found = await rest.get("/applications/@me")
        yield Application(int(found["id"]), environment_of(settings), has_content_intent(found), rest)
