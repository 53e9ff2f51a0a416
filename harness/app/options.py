"""What a user asked of a run. The command line, the API and pytest each fill in this one value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.config.layers import checked_variables
from harness.config.resolve import NO_FLAGS, TargetFlags
from harness.core.model import ModelKind
from harness.core.values import Platform
from harness.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """A field is named after its flag. What is left at its default comes from harness.toml."""

    config: Path | None = None
    platforms: tuple[Platform, ...] = ()
    target: TargetFlags = NO_FLAGS

    matrices: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    level: int | None = None
    shard: tuple[int, int] | None = None

    sandbox: bool = False
    bot_cmd: str | None = None
    switches: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    no_isolate: bool = False
    one_bot: bool = False
    spread: bool = False
    model: ModelKind | None = None
    model_port: int | None = None

    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    settle: float | None = None
    jobs: int | None = None
    fail_fast: bool = False
    per_check_thread: bool = False
    keep_threads: bool = False
    commit: str | None = None
    proof_dir: Path | None = None

    repeat: int | None = None
    sprt: bool = False
    sprt_p0: float | None = None
    sprt_p1: float | None = None
    sprt_alpha: float | None = None
    sprt_beta: float | None = None
    sprt_max: int | None = None

    wait_slash_click: bool = False
    slash_command: str | None = None
    click_record: Path | None = None
    expect_commands: str | None = None
    register_commands: bool = False
    command_scope: str | None = None

    extra: Mapping[str, Any] = field(default_factory=dict)
    """The flags that extensions added to the command."""

    def __post_init__(self) -> None:
        checked_variables(self.variables)
        if self.timeout == 0:
            raise InputError("a timeout cannot be zero", "Write a time such as 90s.")
        if self.level not in (None, 1, 2, 3, 4):
            raise InputError(f"there is no level {self.level!r}", "Levels go from 1 to 4.")
        given = {
            "--bot-cmd": self.bot_cmd is not None,
            "--switch": self.switches,
            "--allow-host": self.allow_host,
            "--no-isolate": self.no_isolate,
            "--one-bot": self.one_bot,
            "--spread": self.spread,
        }
        for flag in () if self.sandbox else filter(given.get, given):
            raise InputError(f"{flag} is for the sandbox, and this would be a live run", "Add --sandbox.")
        if (self.register_commands or self.command_scope) and self.expect_commands is None:
            raise InputError(
                "--register-commands and --command-scope go with --expect-commands",
                "Add --expect-commands with a JSON file of the commands.",
            )

    @property
    def selects(self) -> bool:
        """Whether checks were chosen, so that a flag which adds one leaves them in."""
        return bool(self.matrices or self.checks or self.level)
