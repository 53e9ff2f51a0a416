"""Where a driver connects, and as whom. Config fills these in for a live run; the sandbox, for its own."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.core.values import Lane, SenderKind
from harness.redact import Secret


@dataclass(frozen=True, slots=True)
class TelegramTarget:
    bot: str | None = None
    """A lower-case `@name`, or a numeric id."""
    group: str | None = None
    """A lower-case `@name`, or a numeric id in the Bot API's form (`-100…`)."""
    topics: tuple[int, ...] = ()
    person: int | None = None
    test_server: bool = False
    """The bot and its chats are in Telegram's test environment, which shares nothing with the real one."""

    @property
    def identity(self) -> str | None:
        """What a proof's target hash is made from. Known offline; None when nothing is configured."""
        service = "telegram-test" if self.test_server else "telegram"
        return f"{service} {self.bot} {self.group or ''}" if self.bot else None


@dataclass(frozen=True, slots=True)
class TelegramSettings:
    target: TelegramTarget
    sender: SenderKind = SenderKind.USER
    """For a person, the observer is the user account if there is a session, else the second bot."""
    api_id: int | None = None
    api_hash: Secret | None = None
    session: Secret | None = None
    """A Telethon string session. It carries the server's address."""
    other_session: Secret | None = None
    """A second account, for steps with `by = "other"`."""
    sender_token: Secret | None = None
    bot_token: Secret | None = None
    """The bot under test. Optional, and never used to poll."""
    api_url: str | None = None
    """The Bot API. None is the real one; only the sandbox sets another."""
    paced: bool = True
    """Keep sends under the documented rates."""
    state_dir: Path | None = None
    """For session locks and remembered flood waits. None is the user's own state folder."""
    other_dm: Lane | None = None
    spare: tuple[Lane, ...] = ()
    spare_sessions: tuple[str, ...] = field(default=(), repr=False)
    """Only the sandbox has these. For each spare lane, its user's session; empty if that is the usual one."""


@dataclass(frozen=True, slots=True)
class DiscordTarget:
    channel_id: int | None = None
    bot_id: int | None = None
    """Needed only when the responder's token is not given."""
    guild_id: int | None = None
    threads: tuple[int, ...] = ()
    dm_channel_id: int | None = None
    dm_recipient_id: int | None = None
    person: int | None = None

    @property
    def identity(self) -> str | None:
        """What a proof's target hash is made from. Known offline; None when nothing is configured."""
        place = self.channel_id or self.dm_channel_id or self.dm_recipient_id or min(self.threads, default=0)
        return f"discord {self.bot_id or ''} {place}" if place else None


@dataclass(frozen=True, slots=True)
class DiscordSettings:
    target: DiscordTarget
    sender: SenderKind = SenderKind.BOT
    """For a person, the observer is the second bot if there is one, else the responder over REST."""
    bot_token: Secret | None = None
    """The responder. Used over REST only: a second gateway session would spend its daily identifies."""
    sender_token: Secret | None = None
    api_url: str | None = None
    """Ends in `/api/v10`. None is the real one; only the sandbox sets another."""
    gateway_url: str | None = None
    paced: bool = True
    """Keep sends under the documented rates."""
    other_dm: Lane | None = None
    spare: tuple[Lane, ...] = ()
    """Only the sandbox has these."""


Settings = TelegramSettings | DiscordSettings


def misses_deletions(settings: Settings) -> bool:
    """A second Telegram bot is told of none, and neither is a Discord token that only polls."""
    if isinstance(settings, TelegramSettings):
        return settings.sender is SenderKind.BOT or settings.session is None
    return settings.sender_token is None
