"""A project: the folder that the harness runs in, and what its harness.toml says."""

import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from harness.config.gates import GateSpec
from harness.config.isolation import Isolation
from harness.config.layers import from_environment, variable
from harness.config.model import DiscordTable, HookTable, ProjectTable, RunTable, TelegramTable
from harness.core.model import ModelKind, ModelOptions
from harness.core.values import Platform
from harness.errors import InputError
from harness.files import toml
from harness.files.toml import Document

CONFIG = "harness.toml"

_SECRET = ("is a secret, and this file is meant to be committed", "Move it to secrets.toml.")
_ADDRESS = (
    "cannot be set: live credentials go only to the real service",
    "Remove it. To test against a local server, run with --sandbox.",
)
_MISPLACED = {
    **dict.fromkeys(("api_id", "api_hash", "session", "token", "bot_token", "sender_bot_token"), _SECRET),
    **dict.fromkeys(("other_session", "signing_key", "hash_key", "never_show"), _SECRET),
    **dict.fromkeys(("api_url", "base_url", "gateway_url"), _ADDRESS),
}


@dataclass(frozen=True, slots=True)
class Project:
    root: Path
    document: Document | None
    """None when there is no harness.toml."""
    platforms: tuple[Platform, ...]
    """Empty unless the file names them."""
    matrices: tuple[str, ...]
    """Built-in names, and paths that can be opened from the working folder."""
    skip: tuple[str, ...]
    """What this bot does not do, as `--check` spells it."""
    notices: tuple[str, ...]
    expected_errors: tuple[str, ...]
    proof_dir: Path
    trusted_keys: tuple[str, ...]
    target_pins: tuple[str, ...]
    gates: tuple[GateSpec, ...]
    hooks: dict[str, HookTable]
    vars: dict[str, str]
    timeout: float | None
    settle: float | None
    jobs: int | None
    bot_cmd: str | None
    switches: tuple[str, ...]
    isolation: Isolation
    start_timeout: float | None
    sandbox_model: ModelKind
    model: ModelOptions
    slash_command: str | None
    click_record: Path | None
    telegram: TelegramTable
    discord: DiscordTable
    """These two are the file's tables alone; `resolve.target` adds the environment and the flags."""

    @property
    def keep_writes(self) -> tuple[str, ...]:
        return self.isolation.keep_writes


def scripted_model(
    project: Project, kind: ModelKind | None, port: int | None, *, sandbox: bool
) -> ModelOptions | None:
    """How to serve the scripted model, given --model and --model-port. None if it is not wanted."""
    if (kind or (project.sandbox_model if sandbox else None)) is not ModelKind.SCRIPTED:
        if port:
            raise InputError("--model-port is the scripted model's, which is off", "Add --model scripted.")
        return None
    if not (sandbox or port or project.model.port):
        raise InputError(
            "in a live run the bot is not ours to start, so it cannot be told where the scripted model is",
            "Add --model-port 8099, and give the bot http://127.0.0.1:8099/v1 as its model's base URL.",
        )
    return replace(project.model, port=port or project.model.port)


def load_project(path: Path | None = None) -> Project:
    """`path` is a config file, or a folder that may hold one. By default `HARNESS_CONFIG`, or here."""
    path = path or Path(variable("HARNESS_CONFIG") or ".")
    if not path.is_dir():
        return read_project(toml.load(path), path.parent)
    return read_project(toml.load(path / CONFIG) if os.path.lexists(path / CONFIG) else None, path)


def read_project(document: Document | None, folder: Path) -> Project:
    root = Path(os.path.abspath(folder))
    table = _table(document, root) if document else ProjectTable()
    given = from_environment(RunTable, "harness", RunTable.model_fields)
    run = table.model_copy(update=given.model_dump(exclude_unset=True))
    return Project(
        root=root,
        document=document,
        platforms=tuple(dict.fromkeys(table.platforms)),
        matrices=tuple(_matrix(entry, folder) for entry in table.matrices),
        proof_dir=typed_path(run.proof_dir, Path.cwd() if "proof_dir" in given.model_fields_set else root),
        skip=table.skip,
        notices=table.notices,
        expected_errors=table.expected_errors,
        trusted_keys=table.trusted_keys,
        target_pins=table.target_pins,
        gates=table.gate,
        hooks={name.strip(): hook for name, hook in table.hooks.items()},
        vars=table.vars,
        timeout=run.timeout,
        settle=run.settle,
        jobs=run.jobs,
        bot_cmd=table.sandbox.bot_cmd,
        switches=table.sandbox.switches,
        isolation=Isolation(
            table.sandbox.isolate,
            table.sandbox.allow_hosts,
            tuple(path.replace("\\", "/") for path in table.sandbox.keep_writes),
        ),
        start_timeout=table.sandbox.start_timeout,
        sandbox_model=table.sandbox.model,
        model=ModelOptions(**dict(table.model)),
        slash_command=table.discord.slash_command,
        click_record=typed_path(table.discord.click_record, root) if table.discord.click_record else None,
        telegram=table.telegram,
        discord=table.discord,
    )


def typed_path(text: str, folder: Path) -> Path:
    """A path from a file that may have been written on another system."""
    if sys.getfilesystemencoding() == "ascii":  # A bare C locale; the names on disk are still UTF-8.
        text = os.fsdecode(text.encode(errors="surrogateescape"))
    return folder / os.path.expanduser(text.strip().replace("\\", "/"))


def _matrix(entry: str, folder: Path) -> str:
    is_name = not (set(entry) & set("/\\.") or os.path.lexists(folder / entry))
    return entry.lower() if is_name else str(typed_path(entry, folder))


def _table(document: Document, root: Path) -> ProjectTable:
    for loc in ((), *((name,) for name in (*Platform, "proofs"))):
        keys = document.data.get(loc[0]) if loc else document.data
        for key in keys if isinstance(keys, dict) else ():
            if key in _MISPLACED:
                cause, fix = _MISPLACED[key]
                raise document.error((*loc, key), f"`{key}` {cause}", fix)
    table = document.validate(ProjectTable)
    seen: set[str] = set()
    for index, gate in enumerate(table.gate):
        if gate.id in seen:
            raise document.error(("gate", index, "id"), f"two gates have the id `{gate.id}`", "Rename one.")
        seen.add(gate.id)
    for name, hook in table.hooks.items():
        if is_shell_line(hook.command, root):
            raise document.error(
                ("hooks", name),
                f"the hook `{name}` is one text with spaces, but hooks run with no shell",
                'Write each argument apart, as in ["systemctl", "restart", "bot"].',
            )
    return table


def is_shell_line(argv: tuple[str, ...], folder: Path) -> bool:
    """Tells `"make restart"` from a program whose path has a space in it."""
    return (
        len(argv) == 1 and " " in argv[0] and not (os.path.exists(folder / argv[0]) or shutil.which(argv[0]))
    )
