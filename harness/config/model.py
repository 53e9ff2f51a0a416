"""harness.toml, table by table."""

import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from harness.config import links
from harness.config.gates import GateSpec
from harness.config.isolation import Address, parse_address
from harness.config.links import DiscordPlace, TelegramPlace
from harness.core.model import ModelKind
from harness.core.values import Platform, SenderKind
from harness.files.fields import Filled, Folded, Many, Seconds, Table, Text, filled, listed
from harness.files.patterns import compile_pattern


def _command_line(value: Any) -> Any:
    return shlex.join(map(str, value)) if isinstance(value, list) else value


def _hook(value: Any) -> Any:
    return value if isinstance(value, dict) else {"command": value}


def _program(argv: tuple[str, ...]) -> tuple[str, ...]:
    if any("\0" in word for word in argv):
        raise ValueError("this contains a NUL character")
    return (filled(argv[0]), *argv[1:])


def _ids(value: Any) -> Any:
    """`"35, 36"` is two ids, which is how an environment variable gives a list."""
    return [part for item in listed(value) for part in _split(item)]


def _split(item: Any) -> list[Any]:
    return re.findall(r"[^,\s]+", item) if isinstance(item, str) else [item]


def _pattern(text: str) -> str:
    filled(text)
    compile_pattern(text)
    return text


def _discord_sender(kind: SenderKind) -> SenderKind:
    if kind is SenderKind.USER:
        raise ValueError("Discord forbids automating a user account; use `bot` or `person`")
    return kind


Argv = Annotated[Many[Text], Field(min_length=1), AfterValidator(_program)]
Version = Annotated[Literal[1], BeforeValidator(lambda value: 1 if str(value).strip() == "1" else value)]
UserId = Annotated[int, PlainValidator(links.user_id)]
Channel = Annotated[DiscordPlace, PlainValidator(links.discord_channel)]
Topic = Annotated[TelegramPlace, PlainValidator(links.telegram_topic)]


class TelegramTable(Table):
    bot: Annotated[str, PlainValidator(links.telegram_bot)] | None = None
    group: Annotated[TelegramPlace, PlainValidator(links.telegram_group)] | None = None
    topics: Annotated[tuple[Topic, ...], BeforeValidator(_ids)] = ()
    person: UserId | None = None
    sender: Folded[SenderKind] | None = None
    test_server: bool = False


class DiscordTable(Table):
    channel_id: Channel | None = None
    bot_id: UserId | None = None
    guild_id: Annotated[int, PlainValidator(links.discord_guild)] | None = None
    threads: Annotated[tuple[Channel, ...], BeforeValidator(_ids)] = ()
    dm_channel_id: Channel | None = None
    dm_recipient_id: UserId | None = None
    person: UserId | None = None
    sender: Annotated[Folded[SenderKind], AfterValidator(_discord_sender)] | None = None
    slash_command: Filled | None = None
    click_record: Filled | None = None


class HookTable(Table):
    command: Argv
    timeout: Seconds = Field(default=60.0, gt=0)


class SandboxTable(Table):
    bot_cmd: Annotated[Filled, BeforeValidator(_command_line)] | None = None
    switches: Many[Filled] = ()
    model: Folded[ModelKind] = ModelKind.OWN
    allow_hosts: Many[Annotated[Address, PlainValidator(parse_address)]] = ()
    keep_writes: Many[Filled] = ()
    start_timeout: Annotated[Seconds, Field(gt=0)] | None = None
    isolate: bool = True


class ModelTable(Table):
    port: int = Field(default=0, ge=1, le=65535)
    shell_tool: Filled = ""
    shell_argument: Filled = ""
    strict: bool = True


class RunTable(Table):
    """The top-level keys that the environment can also set."""

    proof_dir: Filled = "proofs"
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    settle: Seconds | None = None
    jobs: int | None = Field(default=None, ge=1)


class ProjectTable(RunTable):
    version: Version = 1
    platforms: Many[Folded[Platform]] = ()
    matrices: Many[Filled] = ()
    skip: Many[Filled] = ()
    notices: Many[Annotated[Text, AfterValidator(_pattern)]] = ()
    expected_errors: Many[Annotated[Text, AfterValidator(_pattern)]] = ()
    trusted_keys: Many[Filled] = ()
    target_pins: Many[Filled] = ()
    vars: dict[str, Text] = Field(default_factory=dict)
    hooks: dict[str, Annotated[HookTable, BeforeValidator(_hook)]] = Field(default_factory=dict)
    sandbox: SandboxTable = Field(default_factory=SandboxTable)
    model: ModelTable = Field(default_factory=ModelTable)
    telegram: TelegramTable = Field(default_factory=TelegramTable)
    discord: DiscordTable = Field(default_factory=DiscordTable)
    gate: Many[GateSpec] = ()
