"""What the doctor, `proofs` and `report` share: whom to trust, and reading what the gates are judged on."""

import gc
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harness.app.judged import Folder, about_checkout, describe_commit
from harness.config import resolve
from harness.config.project import Project, typed_path
from harness.config.proof_settings import configured_settings
from harness.core.actions import Reach
from harness.core.results import Bot, CellId
from harness.core.values import Environment, Place, Platform
from harness.doctor.cells import GateStatus
from harness.doctor.evidence import Build, Claim, Claims, Context, Ledger, LostRun, Text
from harness.doctor.gates import gates_of
from harness.doctor.verdict import Verdict, judge
from harness.drivers.settings import DiscordTarget, TelegramTarget
from harness.errors import InputError
from harness.files.home import PRIVATE
from harness.proof import keys
from harness.proof.barrier import Barrier
from harness.proof.build import setting_identity
from harness.proof.commit import parse_commit
from harness.proof.flat import read_flat
from harness.proof.folder import (
    CLOCK_SKEW,
    Flawed,
    Verified,
    folder_of,
    list_names,
    read_folder,
    stray_folders,
)
from harness.proof.schema import Proof
from harness.proof.unfinished import unfinished_runs
from harness.redact import Secret, scrub

if TYPE_CHECKING:
    from harness.matrix.checks import Matrix

T = TypeVar("T")

_OUR_NAME = re.compile(r"[0-9]{8}T[0-9]{12}Z-(telegram|discord)-[0-9a-f]{1,64}\.json")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The ledger has no cycles, yet the collector would walk it again and again as it grows."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Evidence:
    """A project's proofs, as of one moment. It makes no key, and needs none that is private."""

    def __init__(self, project: Project, proof_dir: Path | None, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self.project = project
        self.proof_dir = proof_dir or project.proof_dir
        self.now = datetime.now(UTC)

    def folder(self, environment: Environment) -> Path:
        return folder_of(self.proof_dir, environment)

    def read(self, environment: Environment | None) -> Iterator[Verified | Flawed]:
        """With no environment, both."""
        for each in environments(environment):
            yield from read_folder(self.folder(each), each, self.trusted, self.now)

    def verified(self, environment: Environment | None) -> Iterator[Verified]:
        return (item for item in self.read(environment) if isinstance(item, Verified))

    def private_folder(self, proof: Proof) -> Path:
        return self.project.root / PRIVATE / "runs" / proof.run

    def warn_of_strays(self) -> None:
        for place in stray_folders(self.proof_dir):
            said = f"the proofs in {shown(place)} are not read"
            fix = f"Move them into {' or '.join(shown(self.folder(each)) for each in Environment)}."
            self._warn(f"{printable(said)}\n  fix: {printable(fix)}")

    @cached_property
    def trusted(self) -> list[keys.PublicKey]:
        if self.project.trusted_keys:
            return self._entries("trusted_keys", self.project.trusted_keys, keys.PublicKey.parse)
        own = self._own("signing_key", keys.SigningKey, keys.local_signing_key)
        return [key.public for key in own]

    @_collector_paused()
    def verdict(self, environment: Environment, commit: str | None, *, shareable: bool = False) -> Verdict:
        """A shareable one names no path outside the project, and nothing from an unsigned file."""
        if commit is not None:
            commit = parse_commit(commit, self.project.root)
        folder = Folder(self.project) if environment is Environment.SANDBOX else None
        bots = folder.bots if folder else (Bot.OWN,)
        ledger = _ledger(self.read(environment), bots)
        if shareable:
            ledger.flaws = [(n if _OUR_NAME.fullmatch(n) else "a file", flaw) for n, flaw in ledger.flaws]
        unfinished = (
            LostRun(run.began, Build.of(run), run.cells)
            for run in unfinished_runs(self.project.root, self.folder(environment))
            if run.code is None or run.code.bot in bots
        )
        context = replace(
            self._context(environment, shareable),
            commit=commit,
            build=folder.build(commit, self._hash_keys) if folder else None,
            demo_counts=bool(folder and folder.demo_counts),
            unfinished=tuple(unfinished),
        )
        gates = gates_of(self.project.gates)
        verdict = judge(gates, ledger, context)

        judged, notes = describe_commit(verdict.build), list(verdict.notes)
        if not (commit or ledger.latest):
            judged = "no build, as no run has left a proof"
        if folder:
            notes += folder.about_other_bots(ledger)
        if folder and not commit:
            judged = folder.describe(verdict.build, ledger)
            notes += folder.about_changes() if verdict.exit_code and not shareable else []
        elif not commit:
            notes += about_checkout(verdict.build, self.project)
        quoting = {gate.id for gate in gates if gate.claims and shareable}
        withheld = "it has unsigned evidence; `harness doctor` gives the reason"
        results = (
            replace(r, reason=withheld) if r.id in quoting and r.status is not GateStatus.PASS else r
            for r in verdict.gates
        )
        return replace(verdict, gates=tuple(results), judged=judged, notes=tuple(notes))

    def verdict_of_demo(self, run: str) -> Verdict:
        """On that one run of the demo bot, whatever else the folder holds."""
        found = [item for item in self.verified(Environment.SANDBOX) if item.proof.run == run]
        context = replace(self._context(Environment.SANDBOX, shareable=False), demo_counts=True)
        verdict = judge(gates_of(()), _ledger(found, tuple(Bot)), context)
        # The usual next steps would test another bot than this one.
        gates = tuple(replace(gate, next_action=None) for gate in verdict.gates)
        return replace(verdict, gates=gates, judged="this run of the demo bot")

    def _context(self, environment: Environment, shareable: bool) -> Context:
        elsewhere = not shareable and self.folder(environment) != self.project.proof_dir / environment
        live = environment is Environment.LIVE
        names, text = self._matrices(shareable)
        unsigned_dirs = {gate.unsigned_dir for gate in self.project.gates if gate.unsigned_dir}
        return Context(
            now=self.now,
            environment=environment,
            folder=f"proofs/{environment}" if shareable else shown(self.folder(environment)),
            has_bot_cmd=bool(self.project.bot_cmd),
            configured=frozenset(resolve.configured(self.project)),
            targets={p: self._hashes(each) for p, each in self._identities.items()} if live else {},
            settings={platform: self._setting_hashes(platform) for platform in Platform},
            skips=self._skips,
            text=text,
            matrices=names,
            claims={folder: self._claims(folder) for folder in unsigned_dirs},
            proof_dir=shown(self.folder(environment).parent) if elsewhere else "",
        )

    def pins(self, key: keys.HashKey) -> dict[str, str]:
        """What a doctor with no hash key needs to compare proofs with harness.toml, and what each is for."""
        named = {identity: platform.value for platform, identity in self._identities.items()}
        for platform in Platform:
            named |= {setting_identity(s): s.name for s in configured_settings(self.project, platform)}
        return {keys.make_pin(key, identity): name for identity, name in named.items()}

    def barrier(self) -> Barrier:
        """Knows the configured ids, and every secret that can be had without running a command."""
        from harness.config.secrets import load_secrets

        with suppress(InputError):
            load_secrets(self.project, warn=lambda problem: None).register_all(run_commands=False)
        for local in (keys.local_signing_key, keys.local_hash_key):
            with suppress(InputError):
                local(self.project.root)
        return Barrier(re.findall(r"[0-9]+", repr(self._targets)))

    @cached_property
    def _targets(self) -> dict[Platform, TelegramTarget | DiscordTarget]:
        return {
            Platform.TELEGRAM: resolve.target(self.project, Platform.TELEGRAM),
            Platform.DISCORD: resolve.target(self.project, Platform.DISCORD),
        }

    @property
    def _identities(self) -> dict[Platform, str]:
        return {platform: aim.identity for platform, aim in self._targets.items() if aim.identity}

    @cached_property
    def _hash_keys(self) -> list[keys.HashKey]:
        return self._own("hash_key", keys.HashKey, keys.local_hash_key)

    def _hashes(self, identity: str) -> dict[str, str]:
        """By the id of each hash key that is here, or has a pin for it."""
        pins = self._entries("target_pins", self.project.target_pins, lambda p: keys.read_pin(p, identity))
        return {key.id: key.hash("target", identity) for key in self._hash_keys} | dict(filter(None, pins))

    def _setting_hashes(self, platform: Platform) -> dict[str, dict[str, frozenset[str]]]:
        found: dict[str, dict[str, frozenset[str]]] = {}
        for setting in configured_settings(self.project, platform):
            known = found.setdefault(setting.name, {})
            for key, hash in self._hashes(setting_identity(setting)).items():
                known[key] = known.get(key, frozenset()) | {hash}
        return found

    def _skips(self, cell: str) -> bool:
        return any(names_cell(pattern, cell) for pattern in self.project.skip)

    def _entries(self, key: str, entries: Iterable[str], parse: Callable[[str], T]) -> list[T]:
        parsed = []
        for index, entry in enumerate(entries):
            try:
                parsed.append(parse(entry))
            except InputError as error:
                if self.project.document is None:
                    raise
                raise self.project.document.error((key, index), error.cause, error.fix) from None
        return parsed

    def _own(self, name: str, make: Callable[[Secret], T], local: Callable[[Path], T | None]) -> list[T]:
        """The configured key and the local one. Doing without one can only shut gates, so it is no error."""
        from harness.config.secrets import load_secrets

        def configured(_: Path) -> T | None:
            secret = getattr(load_secrets(self.project, warn=lambda problem: None), name)
            return make(secret) if secret else None

        found = []
        for source in (configured, local):
            try:
                found.append(source(self.project.root))
            except InputError as error:
                self._warn(f"going on without a {name.replace('_', ' ')}: {scrub(error.cause)}")
        return [key for key in found if key is not None]

    def _matrices(self, shareable: bool) -> tuple[tuple[str, ...], Callable[[str], Text | None]]:
        """The project's own are read now, so that a broken one is an error; built-in ones, on demand."""
        listed = {matrix.name: _text(matrix, self.project.root, shareable) for matrix in self._listed()}

        @cache
        def text_of(name: str) -> Text | None:
            from harness.matrix.load import builtin_names, load_matrix

            if name in listed or name not in builtin_names():
                return listed.get(name)
            return _text(load_matrix(name), self.project.root, shareable)

        return tuple(listed), text_of

    def _listed(self) -> list["Matrix"]:
        if not self.project.matrices:
            return []
        from harness.matrix.load import load_matrices

        # What runs give with --var is no part of a check's text.
        return load_matrices(self.project.matrices, self.project.vars, self.project.root, allow_unset=True)

    def _claims(self, unsigned_dir: str) -> Claims:
        folder = typed_path(unsigned_dir, self.project.root)
        found: list[Claim] = []
        unreadable = []
        for name in sorted(name for name in list_names(folder) if name.lower().endswith(".json")):
            try:
                at, checks = read_flat(folder / name) or (self.now, [])
            except ValueError:
                at, checks = None, []
            if at is None or at > self.now + CLOCK_SKEW:
                unreadable.append(name)
            else:
                found += (Claim(check, status, at) for check, status in checks)
        return Claims(tuple(found), tuple(unreadable))


def environments(environment: Environment | None) -> list[Environment]:
    return [environment] if environment else list(Environment)


def names_cell(pattern: str, name: str) -> bool:
    from harness.matrix.select import selects

    platform, place, check = name.split("/")
    return selects(pattern, CellId(Platform(platform), Place(place), check, "", ""))


def _text(matrix: "Matrix", root: Path, shareable: bool) -> Text:
    from harness.matrix.select import cells_of

    checks = {cell.name: check for check in matrix.checks for cell in cells_of(check, check.table.platforms)}
    digests = {name: check.digest for name, check in checks.items()}
    opt_in = frozenset(name for name, check in checks.items() if check.table.opt_in)
    if matrix.origin == matrix.name:
        reaches = {name: check.reach(Platform(name.partition("/")[0])) for name, check in checks.items()}
        sandbox_only = frozenset(name for name, reach in reaches.items() if reach is Reach.SANDBOX)
        return Text(matrix.name, digests, whole=False, opt_in=opt_in, sandbox_only=sandbox_only)
    if not shareable:
        return Text(shown(matrix.origin), digests, opt_in=opt_in)
    path = Path(os.path.abspath(matrix.origin))
    inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else f"path/to/{matrix.name}.toml"
    return Text(inside, digests, opt_in=opt_in)


def _ledger(found: Iterable[Verified | Flawed], bots: tuple[Bot, ...]) -> Ledger:
    ledger = Ledger(bots)
    for item in found:
        if isinstance(item, Verified):
            ledger.add(item.base, item.proof)
        else:
            ledger.flaws.append((item.path.name, item.flaw))
    return ledger


def shown(path: Path | str) -> str:
    """Short when it is below the working folder."""
    full = Path(os.path.abspath(path))
    return str(full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full)


def printable(text: str) -> str:
    """A file's name can hold anything, terminal escapes and secrets included."""
    return "".join(char if char.isprintable() else "?" for char in scrub(text))
