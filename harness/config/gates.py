"""The `[[gate]]` tables of harness.toml."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.values import PLACE_ALIASES, Place, Platform
from harness.files.fields import Filled, Many, Name, Seconds, Table, Text

INTEGRITY = "proofs.integrity"
OTHER_CHECKS = "proofs.other_checks"
DEFAULT_MAX_AGE = 7 * 86400.0


class BuiltIn(StrEnum):
    TELEGRAM_ROUND_TRIP = "channels.telegram.round_trip"
    TELEGRAM_RECONNECT = "channels.telegram.reconnect"
    DISCORD_ROUND_TRIP = "channels.discord.round_trip"
    DISCORD_DM = "channels.discord.dm"
    DISCORD_FREE_RESPONSE = "channels.discord.free_response"
    DISCORD_RECONNECT = "channels.discord.reconnect"
    DISCORD_SLASH_REGISTRATION = "channels.discord.slash_registration"
    DISCORD_SLASH_CLICK = "channels.discord.slash_client_click"
    MEDIA_DELIVERY = "media.channel_delivery"


def _pattern(text: str) -> str:
    parts = [part.strip() for part in text.split("/")]
    if len(parts) not in (1, 3) or not all(parts):
        raise ValueError(f"{text[:60]!r} is not a cell; write platform/place/check, such as telegram/*/ping")
    if len(parts) == 1:
        return parts[0]
    platform, place = parts[0].lower(), PLACE_ALIASES.get(parts[1].lower(), parts[1].lower())
    for part, kind in ((platform, Platform), (place, Place)):
        if not any(fnmatchcase(name, part) for name in kind):
            raise ValueError(f"{part[:60]!r} is not a {kind.__name__.lower()}; use {', '.join(kind)} or *")
    return f"{platform}/{place}/{parts[2]}"


class GateSpec(Table):
    id: Name
    """With no `requires`, the id of a built-in gate."""
    description: str = ""
    requires: Many[Annotated[Text, AfterValidator(_pattern)]] = ()
    """Cells as `platform/place/check`, with `*` and `?`. A bare name is a check in `unsigned_dir`."""
    matrix: Name | None = None
    """Count only cells of the matrix with this name."""
    max_age: Seconds = Field(default=DEFAULT_MAX_AGE, ge=0)
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    """The share of a cell's tries that must pass. Unset: all, or enough for the default sequential test."""
    allow_flaky: bool = False
    """Count a pass that followed a failure of the same build under the same settings."""
    allow_scripted_model: bool = False
    """Count a live pass in which the bot's model was played from a script."""
    allow_test_server: bool = False
    """Count a pass in Telegram's test environment."""
    allow_unsigned: bool = False
    """Count a click record that was checked after the fact, though it is only the bot's own word."""
    unsigned_dir: Filled | None = None
    """A folder of flat, unsigned proofs from another tool."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self.id in (INTEGRITY, OTHER_CHECKS):
            raise ValueError(f"`{self.id}` is the doctor's own gate and always applies; choose another id")
        if not self.requires and self.id not in set(BuiltIn):
            raise ValueError(
                'a gate needs `requires`, such as ["telegram/*/ping"], or the id of a built-in gate: '
                + ", ".join(BuiltIn)
            )
        bare = [pattern for pattern in self.requires if "/" not in pattern]
        if bare and self.unsigned_dir is None:
            raise ValueError(
                f'`{bare[0]}` is not a cell; write platform/place/check, such as "*/*/{bare[0]}"'
            )
        if self.unsigned_dir is not None and not bare:
            raise ValueError("with `unsigned_dir`, `requires` names checks of that folder, with no `/`")
        return self
