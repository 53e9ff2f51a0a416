"""Targets and live settings. Flags beat the environment, which beats harness.toml."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypeVar, overload

from harness.config import credentials as known
from harness.config.credentials import Credential
from harness.config.layers import from_environment, from_values, variable
from harness.config.model import DiscordTable, TelegramTable
from harness.config.project import Project
from harness.config.secrets import Secrets
from harness.core.values import GENERAL_TOPIC, Platform, SenderKind
from harness.drivers.addresses import is_loopback, session_address
from harness.drivers.settings import (
    DiscordSettings,
    DiscordTarget,
    Settings,
    TelegramSettings,
    TelegramTarget,
)
from harness.errors import InputError

T = TypeVar("T")
Layer = TypeVar("Layer", TelegramTable, DiscordTable)

_ADDRESSES = {
    Platform.TELEGRAM: ("TELEGRAM_API_URL",),
    Platform.DISCORD: ("DISCORD_API_URL", "DISCORD_GATEWAY_URL"),
}
_FLAGS = {
    "topics": "topic",
    "threads": "thread-id",
    "matrices": "matrix",
    "checks": "check",
    "variables": "var",
    "switches": "switch",
}


@dataclass(frozen=True, slots=True)
class TargetFlags:
    """The target options, as typed."""

    bot: str | None = None
    group: str | None = None
    topics: tuple[str | int, ...] = ()
    channel_id: str | int | None = None
    guild_id: str | int | None = None
    threads: tuple[str | int, ...] = ()
    bot_id: str | int | None = None
    dm_channel_id: str | int | None = None
    dm_recipient_id: str | int | None = None
    person: str | int | None = None
    sender: str | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})


NO_FLAGS = TargetFlags()


def flag_of(option: str) -> str:
    return "--" + _FLAGS.get(option, option.replace("_", "-"))


def _layers(table: Layer, platform: Platform, flags: TargetFlags) -> Sequence[Layer]:
    """The strongest first."""
    model = type(table)
    keys = [field.name for field in fields(flags) if field.name in model.model_fields]
    typed = {key: getattr(flags, key) for key in keys}
    return (
        from_values(model, typed, flag_of),
        from_environment(model, f"harness_{platform}", keys),
        table,
    )


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)


def _telegram_target(layers: Sequence[TelegramTable]) -> TelegramTarget:
    group: str | None = None
    topics: list[int] = []
    for layer in layers:
        places = [*filter(None, [layer.group]), *layer.topics]
        chats = list(dict.fromkeys(place.chat for place in places if place.chat))
        # An @name and an id may be the same group, which cannot be known offline.
        if len(chats) > len({chat.startswith("@") for chat in chats}):
            raise InputError(
                f"the group and topics name different groups: {', '.join(chats)}", "Use one group."
            )
        if group and chats and group not in chats:
            continue  # These topics are another group's.
        group = group or _first(chats)
        topics = topics or [place.topic for place in places if place.topic]
    return TelegramTarget(
        bot=_first(layer.bot for layer in layers),
        group=group,
        topics=tuple(topic for topic in dict.fromkeys(topics) if topic != GENERAL_TOPIC),
        person=_first(layer.person for layer in layers),
        test_server=any(layer.test_server for layer in layers),
    )


def _discord_target(layers: Sequence[DiscordTable]) -> DiscordTarget:
    channel = _first(layer.channel_id.channel for layer in layers if layer.channel_id)
    # Threads and a server that are given with another channel are that channel's.
    own = [layer for layer in layers if not layer.channel_id or layer.channel_id.channel == channel]
    threads = _first(layer.threads for layer in own) or ()
    return DiscordTarget(
        channel_id=channel,
        bot_id=_first(layer.bot_id for layer in layers),
        guild_id=_first(
            layer.guild_id or (layer.channel_id.guild if layer.channel_id else None) for layer in own
        ),
        threads=tuple(dict.fromkeys(thread.channel for thread in threads)),
        dm_channel_id=_first(layer.dm_channel_id.channel for layer in layers if layer.dm_channel_id),
        dm_recipient_id=_first(layer.dm_recipient_id for layer in layers),
        person=_first(layer.person for layer in layers),
    )


@overload
def target(
    project: Project, platform: Literal[Platform.TELEGRAM], flags: TargetFlags = ...
) -> TelegramTarget: ...
@overload
def target(
    project: Project, platform: Literal[Platform.DISCORD], flags: TargetFlags = ...
) -> DiscordTarget: ...
@overload
def target(
    project: Project, platform: Platform, flags: TargetFlags = ...
) -> TelegramTarget | DiscordTarget: ...
def target(
    project: Project, platform: Platform, flags: TargetFlags = NO_FLAGS
) -> TelegramTarget | DiscordTarget:
    """Offline, and with no secret. What nothing names is left empty."""
    if platform is Platform.TELEGRAM:
        return _telegram_target(_layers(project.telegram, platform, flags))
    return _discord_target(_layers(project.discord, platform, flags))


def flagged_target(platform: Platform, flags: TargetFlags) -> TelegramTarget | DiscordTarget:
    """What the flags alone name."""
    if platform is Platform.TELEGRAM:
        return _telegram_target(_layers(TelegramTable(), platform, flags)[:1])
    return _discord_target(_layers(DiscordTable(), platform, flags)[:1])


def sender(project: Project, platform: Platform, flags: TargetFlags = NO_FLAGS) -> SenderKind | None:
    """The kind of sender that was asked for, if any."""
    if platform is Platform.TELEGRAM:
        return _first(layer.sender for layer in _layers(project.telegram, platform, flags))
    return _first(layer.sender for layer in _layers(project.discord, platform, flags))


def configured(project: Project, flags: TargetFlags = NO_FLAGS) -> list[Platform]:
    """The platforms that harness.toml lists; with no list, those that have a target."""
    if project.platforms:
        return list(project.platforms)
    telegram, discord = target(project, Platform.TELEGRAM, flags), target(project, Platform.DISCORD, flags)
    named = {
        Platform.TELEGRAM: telegram.bot or telegram.group,
        Platform.DISCORD: discord.channel_id or discord.dm_channel_id or discord.dm_recipient_id,
    }
    return [platform for platform in Platform if named[platform]]


def refuse_overridden_address(platform: Platform) -> None:
    """Whoever set such a variable expects a local server, and must not get the real service instead."""
    for name in filter(variable, _ADDRESSES[platform]):
        raise InputError(
            f"{name} is set, but this is a live run, whose credentials go only to the real service",
            f"Add --sandbox to run against the sandbox, or unset {name} to reach the real service.",
        )


def settings(
    project: Project,
    secrets: Secrets,
    platform: Platform,
    flags: TargetFlags = NO_FLAGS,
    *,
    require_target: bool = True,
) -> Settings:
    """Live settings, which never carry an address. Says in one error all that is missing."""
    refuse_overridden_address(platform)
    kind = sender(project, platform, flags)
    if platform is Platform.TELEGRAM:
        return _telegram(target(project, platform, flags), secrets, kind, require_target)
    return _discord(target(project, platform, flags), secrets, kind, require_target)


def _telegram(
    aim: TelegramTarget, secrets: Secrets, kind: SenderKind | None, require_target: bool
) -> TelegramSettings:
    only_bot = secrets.has(known.TELEGRAM_SENDER) and not secrets.has(known.SESSION)
    kind = kind or (SenderKind.BOT if only_bot else SenderKind.USER)
    by_bot = kind is SenderKind.BOT or (kind is SenderKind.PERSON and only_bot)
    unnamed = {}
    if require_target and not aim.bot:
        unnamed["the bot to test"] = "--bot @name"
    if require_target and aim.topics and not aim.group:
        unnamed["the group that has the topics"] = "--group"
    needed = [known.TELEGRAM_SENDER] if by_bot else [known.API_ID, known.API_HASH, known.SESSION]
    _require(Platform.TELEGRAM, [credential for credential in needed if not secrets.has(credential)], unnamed)
    if by_bot:
        token = secrets.get(known.TELEGRAM_SENDER)
        return TelegramSettings(aim, kind, sender_token=token, bot_token=secrets.get(known.TELEGRAM_BOT))
    session = secrets.get(known.SESSION)
    local = session and is_loopback(session_address(session)[0])
    return TelegramSettings(
        aim,
        kind,
        api_id=int(secrets.text(known.API_ID) or 0),
        api_hash=secrets.get(known.API_HASH),
        session=session,
        other_session=secrets.get(known.OTHER_SESSION),
        # A session for a local server must not make the run talk to the real Bot API as well.
        bot_token=None if local else secrets.get(known.TELEGRAM_BOT),
    )


def _discord(
    aim: DiscordTarget, secrets: Secrets, kind: SenderKind | None, require_target: bool
) -> DiscordSettings:
    has_sender = secrets.has(known.DISCORD_SENDER)
    kind = kind or (SenderKind.BOT if has_sender else SenderKind.PERSON)
    needed = [] if has_sender and aim.bot_id else [known.DISCORD_BOT]
    needed += [known.DISCORD_SENDER] if kind is SenderKind.BOT else []
    unnamed = {}
    if require_target and not (aim.channel_id or aim.dm_channel_id or aim.dm_recipient_id):
        unnamed["the channel to test in"] = "--channel-id"
    _require(Platform.DISCORD, [credential for credential in needed if not secrets.has(credential)], unnamed)
    return DiscordSettings(
        aim, kind, bot_token=secrets.get(known.DISCORD_BOT), sender_token=secrets.get(known.DISCORD_SENDER)
    )


def _require(platform: Platform, absent: Sequence[Credential], unnamed: Mapping[str, str]) -> None:
    if not absent and not unnamed:
        return
    missing = [*(credential.variable for credential in absent), *unnamed]
    steps = []
    if known.SESSION in absent:
        steps.append("Run `harness login` to sign in.")
    if absent:
        keys = ", ".join(credential.key for credential in absent)
        steps.append(f"Credentials go in secrets.toml ({keys} under [{platform}]) or the environment.")
    if unnamed:
        steps.append(f"Pass {' and '.join(unnamed.values())}, or fill in [{platform}] in harness.toml.")
    steps.append("To run with no account, add --sandbox.")
    raise InputError(
        f"a live {platform.title()} run is missing {', '.join(missing)}", "\n       ".join(steps)
    )
