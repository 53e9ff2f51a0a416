"""What `harness lint` checks, file by file."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.app.selection import check_skips, names_a_check
from harness.config.credentials import CREDENTIALS, HASH_KEY, SIGNING_KEY, Credential
from harness.config.kinds import Kind, is_ours, kind_of, toml_files
from harness.config.layers import variable
from harness.config.project import CONFIG, Project, load_project, read_project
from harness.config.secrets import SecretsFile, secrets_path
from harness.core.values import Platform
from harness.errors import InputError
from harness.extensions import extensions
from harness.files import toml
from harness.files.exposure import exposures
from harness.files.problems import FileError, Problem
from harness.files.text import read_text
from harness.files.toml import Document
from harness.files.validation import Loc
from harness.matrix.checks import Matrix
from harness.matrix.load import MOST_CELLS, builtin_names, load_matrix, parse_matrix
from harness.redact import Secret

# The sandbox plays these itself, so only a live run needs them.
_SANDBOX_HOOKS = frozenset({"restart", "stop", "start", "throttle", "throttle_edit"})


@dataclass(slots=True)
class Report:
    path: str
    kind: Kind | None = None
    summary: str = ""
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def problems(self) -> list[tuple[str, Problem]]:
        return [*(("error", each) for each in self.errors), *(("warning", each) for each in self.warnings)]

    @contextmanager
    def catching(self, line: int | None = None) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.errors += error.problems
        except InputError as error:
            self.errors.append(Problem(self.path, line, error.cause, error.fix))


class Linter:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._reports: dict[str, Report] = {}
        self._matrices: list[tuple[Report, Matrix]] = []

    def paths(self, names: Sequence[str]) -> list[Report]:
        for name in names:
            self._named(name)
        self._hooks(required=False)
        return list(self._reports.values())

    def project(self) -> list[Report]:
        config = Path(variable("HARNESS_CONFIG") or CONFIG)
        project = self._project or read_project(None, config.parent)
        if os.path.lexists(config) or variable("HARNESS_CONFIG"):
            self._file(config)
        if os.path.lexists(secrets := secrets_path(project)) or variable("HARNESS_SECRETS"):
            self._file(secrets, Kind.SECRETS)
        for name in project.matrices:
            self._named(_beside(name, config.parent))
        for path in toml_files(config.parent / "matrices"):
            self._found(path)
        if not self._reports:
            raise InputError(
                f"there is no {CONFIG} and no matrix here", "Run `harness init`, or name a file."
            )
        self._hooks(required=True)
        if project.document and not any(report.errors for report in self._reports.values()):
            self._gates(project, project.document, report := self._reports[os.path.realpath(config)])
            with report.catching():
                check_skips(project, (), [matrix for _, matrix in self._matrices])
        return list(self._reports.values())

    @cached_property
    def _project(self) -> Project | None:
        with suppress(InputError):
            return load_project()
        return None

    @property
    def _all_variables(self) -> dict[str, str]:
        return {**(self._project.vars if self._project else {}), **self._variables}

    def _named(self, name: str) -> None:
        if name in builtin_names() and not os.path.isfile(name):
            report = self._reports[name] = Report(name, Kind.MATRIX)
            with report.catching():
                self._keep(report, load_matrix(name, self._all_variables))
        elif not os.path.isdir(name):
            self._file(Path(name))
        elif not sum(map(self._found, toml_files(Path(name)))):
            problem = Problem(
                name, None, "this folder contains no matrix, config or secrets file", "Name a file."
            )
            self._reports[name] = Report(name, errors=[problem])

    def _found(self, path: Path) -> bool:
        """A file in a folder may be another tool's, and may vanish while the folder is read."""
        with suppress(InputError):
            if not is_ours(path, read_text(path)):
                return False
        self._file(path)
        if not os.path.lexists(path):
            self._reports.pop(os.path.realpath(path), None)
        return os.path.lexists(path)

    def _file(self, path: Path, kind: Kind | None = None) -> None:
        if (key := os.path.realpath(path)) in self._reports:
            return
        report = self._reports[key] = Report(str(path), kind)
        checks = {Kind.CONFIG: _config, Kind.SECRETS: _secrets, Kind.CREDENTIALS: _credentials}
        with report.catching():
            text = read_text(path)
            report.kind = kind or kind_of(path, text)
            if report.kind is Kind.MATRIX:
                self._keep(report, parse_matrix(text, str(path), self._all_variables, folder=path.parent))
            else:
                checks[report.kind](path, text, report)

    def _keep(self, report: Report, matrix: Matrix) -> None:
        cells = sum(len(check.table.where) * len(check.table.platforms) for check in matrix.checks)
        if cells > MOST_CELLS:
            cause = f"this matrix has {cells:,} cells, over the limit of {MOST_CELLS:,} cells"
            raise InputError(cause, "Split it into several runs.")
        self._matrices.append((report, matrix))
        report.summary = f"`{matrix.name}`, {_count(len(matrix.checks), 'check')}"

    def _hooks(self, *, required: bool) -> None:
        if self._project is None:
            return
        for report, matrix in self._matrices:
            defined = set(self._project.hooks)
            if matrix.origin in builtin_names():
                defined.update(*(extension.HOOKS.get(matrix.origin, ()) for extension in extensions("lint")))
            for check in matrix.checks:
                for hook in sorted(check.hooks - defined):
                    steps = [index for index, step in enumerate(check.table.step) if step.hook == hook]
                    loc = check.loc(steps[0], "hook") if steps else ("check", check.index, "cleanup")
                    live_only = hook in _SANDBOX_HOOKS or matrix.origin in builtin_names()
                    cause = (
                        f"the hook `{hook}`{', which a live run needs,' if live_only else ''} is not defined"
                    )
                    fix = f'Add {hook} = ["program", "argument"] under [hooks] in {CONFIG}.'
                    found = report.errors if required and not live_only else report.warnings
                    found += check.document.error(loc, cause, fix).problems

    def _gates(self, project: Project, document: Document, report: Report) -> None:
        matrices = [matrix for _, matrix in self._matrices]
        for index, gate in enumerate(project.gates):
            for at, pattern in enumerate(gate.requires):
                # A bare name is another tool's check.
                if "/" in pattern and not names_a_check(project, pattern, matrices, gate.matrix):
                    where = f"the matrix `{gate.matrix}`" if gate.matrix else "this project's matrices"
                    cause = f"`{pattern}` matches no cell of {where}"
                    fix = (
                        "Correct it, or list its file under `matrices`. With no `where`, the place is `any`."
                    )
                    report.warnings += document.error(("gate", index, "requires", at), cause, fix).problems


def _beside(name: str, folder: Path) -> str:
    """A listed name may stand for a file in matrices/."""
    files = [str(path) for path in (folder / f"{name}.toml", folder / "matrices" / f"{name}.toml")]
    return name if name in builtin_names() else next(filter(os.path.exists, [name, *files]), name)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _config(path: Path, text: str, report: Report) -> None:
    document = toml.parse(text, str(path))
    project = read_project(document, path.parent)
    report.summary = f"{_count(len(project.gates), 'gate')}, {_count(len(project.hooks), 'hook')}"

    def each(loc: Loc, values: Sequence[str], read: Callable[[str], object]) -> None:
        for index, value in enumerate(values):
            with report.catching(document.line((*loc, index))):
                read(value)

    if project.telegram.topics:
        from harness.config import resolve

        with report.catching(document.line(("telegram", "topics"))):
            resolve.target(project, Platform.TELEGRAM)
    if project.trusted_keys or project.target_pins:
        from harness.proof.keys import PublicKey, read_pin

        each(("trusted_keys",), project.trusted_keys, PublicKey.parse)
        each(("target_pins",), project.target_pins, lambda pin: read_pin(pin, ""))
    if project.switches:
        from harness.sandbox.switches import parse_switches

        each(("sandbox", "switches"), project.switches, lambda switch: parse_switches([switch]))
    for name, hook in project.hooks.items():
        program = hook.command[0]
        if not shutil.which(project.root / program if "/" in program else program):
            cause = f"the hook `{name}` runs a program that is missing here, or is not executable"
            report.warnings += document.error(("hooks", name), cause).problems


def _secrets(path: Path, text: str, report: Report) -> None:
    file = SecretsFile(toml.parse(text, str(path), secret=True), path.parent)
    report.summary = _count(len(file.sources), "value")
    if file.sources:
        report.warnings += exposures(path)
    for credential in CREDENTIALS:
        key = (credential.table, credential.key)
        if isinstance(typed := file.sources.get(key), str):
            _judge(credential, typed, report, file.document.line(key))
            if credential in (SIGNING_KEY, HASH_KEY):
                from harness.proof.keys import HashKey, SigningKey

                with report.catching(file.document.line(key)):
                    (SigningKey if credential is SIGNING_KEY else HashKey)(Secret(credential.tidy(typed)))


def _judge(credential: Credential, typed: str, report: Report, line: int | None) -> None:
    value = credential.tidy(typed)
    damage = credential.damage(value)
    if cause := damage or credential.misfit(value):
        name = f"`{credential.table}.{credential.key}`"
        (report.errors if damage else report.warnings).append(
            Problem(report.path, line, f"{name}: {cause}", credential.origin)
        )


def _credentials(path: Path, text: str, report: Report) -> None:
    found = next(filter(None, (each.read_credentials(path, text) for each in extensions("lint"))), None)
    if found is None:
        raise InputError(
            "this is not a matrix, config or secrets file, and has no credential that the harness reads",
            "A credentials file has lines such as TELEGRAM_API_ID=... or bot_token=...",
        )
    number, noun, unchecked = found
    report.summary = _count(number, noun)
    for line, credential, value in unchecked:
        _judge(credential, value, report, line)
    report.warnings += exposures(path)
