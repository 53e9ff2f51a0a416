"""Credentials from a credentials file, the environment and secrets.toml, in that order."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from harness.config.credentials import API_ID, CREDENTIALS, HASH_KEY, SIGNING_KEY, Credential
from harness.config.layers import variable
from harness.config.model import Version
from harness.config.project import Project
from harness.config.sources import Reference, Source, fetch
from harness.errors import InputError
from harness.files import toml
from harness.files.exposure import exposures
from harness.files.fields import Table
from harness.files.problems import FileError, Problem
from harness.files.toml import Document
from harness.files.validation import shown_key
from harness.redact import Secret, known_secrets, never_show, scrub

SECRETS = "secrets.toml"

Key = tuple[str, str]


def _table(name: str) -> tuple[type[Table], Any]:
    keys: dict[str, Any] = {each.key: (Source, "") for each in CREDENTIALS if each.table == name}
    table = create_model(name, __base__=Table, **keys)
    return table, Field(default_factory=table)


_TABLES: dict[str, Any] = {name: _table(name) for name in dict.fromkeys(each.table for each in CREDENTIALS)}
_FILE = create_model(
    "secrets", __base__=Table, version=(Version, 1), **_TABLES, never_show=(dict[str, Source], {})
)


class SecretsFile:
    """A valid secrets file. Nothing is fetched until it is asked for, and then only once."""

    def __init__(self, document: Document, folder: Path) -> None:
        self.document = document
        self._folder = folder
        self._fetched: dict[Key, str | InputError] = {}
        for credential in CREDENTIALS:
            if (name := credential.variable) in document.data:
                fix = f"In this file it is `{credential.key}`, under [{credential.table}]."
                raise document.error((name,), f"`{name}` is the name of an environment variable", fix)
        tables = {name: dict(table) for name, table in document.validate(_FILE) if name != "version"}
        self.sources: dict[Key, Reference | str] = {
            (name, key): source
            for name, table in tables.items()
            for key, source in table.items()
            if isinstance(source, Reference) or source.strip()
        }

    def value(self, key: Key) -> str:
        if key not in self._fetched:
            source = self.sources[key]
            try:
                self._fetched[key] = fetch(source, self._folder) if isinstance(source, Reference) else source
            except InputError as error:
                self._fetched[key] = error
        value = self._fetched[key]
        if isinstance(value, InputError):
            raise FileError(self.problem(key, value.cause, value.fix))
        if not value.strip():
            raise FileError(self.problem(key, "its source is empty", "Fill it in, or remove this line."))
        return value

    def problem(self, key: Key, cause: str, fix: str) -> Problem:
        name = shown_key(".".join(key), secret=True)
        return Problem(self.document.name, self.document.line(key), f"{name}: {cause}", fix)


def warn_on_stderr(problem: Problem) -> None:
    print(scrub(f"warning: {problem}" + (f"\n  fix: {problem.fix}" if problem.fix else "")), file=sys.stderr)


class Secrets:
    def __init__(
        self, file: SecretsFile | None, extra: Mapping[str, str], warn: Callable[[Problem], None]
    ) -> None:
        self._file = file
        self._extra = extra
        self._warn = warn

    def has(self, credential: Credential) -> bool:
        """Whether it is configured. Fetches nothing."""
        return self.in_file(credential) or any(self._given(credential))

    def in_file(self, credential: Credential) -> bool:
        return self._file is not None and (credential.table, credential.key) in self._file.sources

    def text(self, credential: Credential) -> str | None:
        """The checked value. Raises `InputError` if it is configured and cannot be used."""
        key = (credential.table, credential.key)
        file = None if any(self._given(credential)) else self._file
        typed = file.value(key) if file and key in file.sources else next(self._given(credential), None)
        if typed is None:
            return None
        value = _remember(credential, typed)
        if cause := credential.damage(value) or credential.misfit(value):
            if file:
                raise FileError(file.problem(key, cause, credential.origin))
            raise InputError(f"{credential.variable} cannot be used: {cause}", credential.origin)
        return value

    def get(self, credential: Credential) -> Secret | None:
        value = self.text(credential)
        return None if value is None else Secret(value)

    @property
    def signing_key(self) -> Secret | None:
        return self.get(SIGNING_KEY)

    @property
    def hash_key(self) -> Secret | None:
        return self.get(HASH_KEY)

    def register_all(self, run_commands: bool) -> None:
        """Teach `redact` every configured secret, also those that this run does not use."""
        self._register(credential_commands=run_commands, never_show_commands=run_commands)

    def register_for_sandbox(self) -> None:
        """A sandbox run must not make a password manager ask for the live credentials.

        It does need each `never_show` secret, or a bot that shows one would pass.
        """
        self._register(credential_commands=False, never_show_commands=True)

    def _register(self, *, credential_commands: bool, never_show_commands: bool) -> None:
        for credential in CREDENTIALS:
            for typed in self._given(credential):
                _remember(credential, typed)
        if not self._file:
            return
        by_key = {(credential.table, credential.key): credential for credential in CREDENTIALS}
        for key, source in self._file.sources.items():
            is_command = isinstance(source, Reference) and bool(source.command)
            if key not in by_key:
                self._register_extra(self._file, key, never_show_commands or not is_command)
            elif credential_commands or not is_command:
                # A credential that cannot be had is an error only where it is needed.
                with suppress(InputError):
                    _remember(by_key[key], self._file.value(key))

    def _register_extra(self, file: SecretsFile, key: Key, wanted: bool) -> None:
        unguarded = "so the bot's output is not searched for it"
        if not wanted:
            self._warn(file.problem(key, f"its command is not run here, {unguarded}", ""))
            return
        try:
            value = file.value(key).strip()
        except FileError as error:
            problem = error.problems[0]
            self._warn(Problem(problem.file, problem.line, f"{problem.cause}, {unguarded}", problem.fix))
            return
        never_show(value)
        if value not in known_secrets():
            self._warn(file.problem(key, f"it is too short to tell from ordinary text, {unguarded}", ""))

    def _given(self, credential: Credential) -> Iterator[str]:
        values = (self._extra.get(credential.variable, "").strip(), variable(credential.variable))
        return (value for value in values if value)


def _remember(credential: Credential, typed: str) -> str:
    value = credential.tidy(typed)
    # An API id is a short number that is of no use alone, and would be found in other numbers.
    if credential is not API_ID:
        Secret(value)
    return value


def secrets_path(project: Project) -> Path:
    if named := variable("HARNESS_SECRETS"):
        return Path(named)
    return Path(SECRETS) if project.root == Path.cwd() else project.root / SECRETS


def load_secrets(
    project: Project,
    extra: Mapping[str, str] | None = None,
    *,
    warn: Callable[[Problem], None] = warn_on_stderr,
) -> Secrets:
    """`extra` holds values by their environment names, and beats the rest."""
    path = secrets_path(project)
    if not (os.path.lexists(path) or variable("HARNESS_SECRETS")):
        return Secrets(None, extra or {}, warn)
    file = SecretsFile(toml.load(path, secret=True), path.absolute().parent)
    for problem in exposures(path):
        warn(problem)
    return Secrets(file, extra or {}, warn)
