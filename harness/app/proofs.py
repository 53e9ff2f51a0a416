"""Finding, describing, pruning and packing the proofs of a project."""

import heapq
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from harness.app.evidence import Evidence, environments, names_cell, printable, shown
from harness.config.secrets import load_secrets
from harness.core.reasons import Status
from harness.core.results import Bot
from harness.core.values import Environment
from harness.doctor.evidence import Ledger
from harness.doctor.gates import gates_of
from harness.doctor.prune import needed
from harness.errors import InputError
from harness.files import atomic
from harness.files.outputs import BUNDLE, require_replaceable
from harness.files.text import read_text
from harness.proof import folder, keys
from harness.proof.envelope import Flaw
from harness.proof.folder import Flawed, Verified
from harness.proof.schema import Code, ProofCell
from harness.report import wording
from harness.report.terminal import tally

_RESTORE = "Restore both of its files. If you cannot, delete both and run its checks again."
_FIXES = {
    Flaw.UNKNOWN_KEY: "If you trust its signer, add what `harness proofs key` prints there to harness.toml.",
    Flaw.LINE_ENDS: "Add `proofs/** -text` to .gitattributes, and check the files out again.",
    Flaw.FUTURE: "Correct the clock that is wrong. If it was the signer's, delete both files and run again.",
    Flaw.MISPLACED: "Move both of its files to the folder of its own environment, live/ or sandbox/.",
    Flaw.UNREADABLE: "Check that both of its files are plain files that you may read.",
    Flaw.FORMAT: "If a later release of the harness wrote it, upgrade to that release.",
}


def find(
    evidence: Evidence, which: str | None, env: Environment | None, most: int
) -> list[Verified | Flawed]:
    """By path, or by the start of a run's id. By default the newest."""
    by_path = which and os.path.lexists(which)
    found = (
        list(proofs_at(Path(which), evidence))
        if which and by_path
        else _of_run(which or "", env, evidence, most)
    )
    if not found:
        raise InputError(f"there is no proof {which or ''}".strip(), "`harness proofs list` lists them.")
    return found


def superseded(
    evidence: Evidence, env: Environment | None, keep: int, older_than: float
) -> tuple[list[str], int, int]:
    """The proofs that no verdict needs, how many verified, and how many did not."""
    max_age = max(gate.max_age for gate in [*gates_of(evidence.project.gates), *gates_of(())])
    cutoff = evidence.now - timedelta(seconds=older_than) if older_than else None
    unneeded: list[str] = []
    total = flawed = 0
    for environment in environments(env):
        ledgers, dates = [Ledger([bot]) for bot in Bot], {}
        for item in evidence.read(environment):
            if isinstance(item, Verified):
                for ledger in ledgers:
                    ledger.add(item.base, item.proof)
                dates[item.base] = item.proof.generated_at
            else:
                flawed += 1
        kept = {base for ledger in ledgers for base in needed(ledger, evidence.now, max_age)}
        kept |= set(heapq.nlargest(keep, dates, dates.__getitem__))
        kept |= {base for base, at in dates.items() if cutoff and at > cutoff}
        # What is kept may be a link to another proof here.
        linked = {file for base in kept for file in folder.real_files(base)}
        unneeded += (base for base in dates if base not in kept and not linked & folder.real_files(base))
        total += len(dates)
    return unneeded, total, flawed


def remove(evidence: Evidence, base: str, *, transcript: bool) -> None:
    """The transcript goes first: without its proof nothing would lead to it."""
    item = folder.read_proof(base, None, evidence.trusted, evidence.now) if transcript else None
    if isinstance(item, Verified):
        run = evidence.private_folder(item.proof)
        for path in run.glob(f"{item.proof.platform}.*"):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # The other platform's is still there.
            run.rmdir()
    folder.remove(base)


def dismiss(evidence: Evidence, run: str, checks: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """Each record that it signed, with the cells whose failures that sets aside."""
    from harness.proof.store import ProofWriter

    found = [
        i for i in evidence.verified(None) if run and i.proof.run.startswith(run) and not i.proof.dismisses
    ]
    if (count := len({item.proof.run for item in found})) != 1:
        cause = f"{count} runs begin with {run}" if count else f"there is no verified proof of a run `{run}`"
        raise InputError(cause, "Give the id that `harness doctor` or `harness proofs list` shows.")
    failed = [(item, [cell for cell in item.proof.cells if _dismissible(cell, checks)]) for item in found]
    if not any(cells for _, cells in failed):
        cause = f"run {run} has no failure{f' of {checks[0]}' if checks else ''} to dismiss"
        raise InputError(cause, f"`harness proofs show {run}` lists its cells.")
    secrets = load_secrets(evidence.project)
    signing, hashing = keys.ensure_keys(evidence.project.root, secrets.signing_key, secrets.hash_key)
    if signing.public not in evidence.trusted:
        cause = "the signing key here is not in `trusted_keys`, so the doctor would reject its record"
        raise InputError(cause, "Dismiss it where a trusted key is, or add what `harness proofs key` prints.")
    for item, cells in failed:
        if cells:
            writer = ProofWriter(item.path.parent.parent, signing, hashing)
            yield writer.dismiss(item.proof, cells), [cell.name for cell in cells]


def _dismissible(cell: ProofCell, checks: Sequence[str]) -> bool:
    failed = Status.FAILED in (cell.status, *(attempt.status for attempt in cell.tries))
    return failed and (not checks or any(names_cell(check, cell.name) for check in checks))


def write_bundle(
    evidence: Evidence, env: Environment | None, commit: str | None, last: int, path: Path
) -> int:
    """Returns how many proofs it holds."""
    from harness.report.bundle import archive, bundle_files

    require_replaceable(path, BUNDLE, "-o")
    packed: list[Verified] = []
    for environment in environments(env):
        packed += heapq.nlargest(last, evidence.verified(environment), lambda item: item.proof.generated_at)
    verdicts = [evidence.verdict(environment, commit, shareable=True) for environment in environments(env)]
    config = evidence.project.document.data if evidence.project.document else {}
    files = bundle_files(verdicts, packed, config, evidence.barrier(), dict(_calls(packed, evidence)))
    atomic.replace(path, archive(files, path.name))
    return len(packed)


def _calls(packed: Sequence[Verified], evidence: Evidence) -> Iterator[tuple[str, bytes]]:
    from harness.drivers.call_log import for_bundle

    for proof in (item.proof for item in packed):
        with suppress(OSError):
            stored = (evidence.private_folder(proof) / f"{proof.platform}.calls.json").read_bytes()
            if shapes := for_bundle(stored):
                yield f"calls/{proof.run}-{proof.platform}.json", shapes


def _of_run(run: str, env: Environment | None, evidence: Evidence, most: int) -> list[Verified | Flawed]:
    """The newest that verify, and those that do not but, going by their names, should have been shown."""
    newest: list[Verified] = []
    flawed = []
    for item in evidence.read(env):
        if isinstance(item, Flawed):
            flawed.append(item)
        elif item.proof.run.startswith(run):
            newest = heapq.nlargest(most, [*newest, item], lambda each: each.proof.generated_at)
    since = newest[0].path.name if newest and not run else ""
    named = re.compile(rf"[0-9]{{8}}T[0-9]{{12}}Z-\w+-{re.escape(run)}")
    return [*newest, *(item for item in flawed if named.match(item.path.name) and item.path.name > since)]


def given_key(text: str) -> keys.PublicKey:
    typed = read_text(text) if os.path.isfile(text) else text
    try:
        return keys.PublicKey.parse(typed)
    except InputError as error:
        raise InputError("--key is neither a public key nor a file that contains one", error.fix) from None


def proofs_at(path: Path, evidence: Evidence) -> Iterator[Verified | Flawed]:
    """The proof at a path, or those in a folder and in its live/ and sandbox/."""

    def environment_of(place: Path) -> Environment | None:
        return next((known for known in Environment if known == place.absolute().name), None)

    if path.is_dir():
        for place in (path, *(path / environment for environment in Environment)):
            yield from folder.read_folder(place, environment_of(place), evidence.trusted, evidence.now)
        return
    base = folder.base_of(path)
    found = base and folder.read_proof(
        base, environment_of(path.absolute().parent), evidence.trusted, evidence.now
    )
    if not found:
        cause = "is not a proof" if os.path.lexists(path) else "does not exist"
        raise InputError(f"{path} {cause}", "Name a proof's .json file, or a folder of proofs.")
    yield found


def listing(item: Verified | Flawed) -> dict[str, Any]:
    row = {"path": printable(shown(item.path)), "verified": isinstance(item, Verified)}
    if isinstance(item, Flawed):
        return {**row, "problem": item.flaw.name.lower(), "detail": item.flaw.value}
    fields = {"generated_at", "environment", "platform", "status", "run", "commit", "dismisses"}
    return {
        **row,
        **item.proof.model_dump(mode="json", include=fields),
        "cells": len(item.proof.cells),
        "key": item.key.id,
    }


def complaint(item: Flawed) -> str:
    return f"REJECTED  {printable(shown(item.path))} {item.flaw}\n  fix: {_FIXES.get(item.flaw, _RESTORE)}"


def _code(code: Code) -> str:
    bot = "" if code.bot is Bot.OWN else f", not the project's bot ({code.bot})"
    return f"{code.digest[:12]}{bot}{', edited during the run' if code.edited else ''}"


def description(item: Verified) -> str:
    proof = item.proof
    facts = {
        "status": f"{proof.status}: {tally(proof.cells)}",
        "dismisses": proof.dismisses and f"these failures of run {proof.dismisses}",
        "settings": "; ".join(wording.caveats(proof.settings, scripted=bool(proof.model))),
        "made": f"{proof.generated_at:%Y-%m-%d %H:%M:%S} UTC by harness {proof.harness_version}",
        "where": f"{proof.platform}, {proof.environment}, sent by a {proof.sender}",
        "run": proof.run + (f", shard {proof.shard.index}/{proof.shard.count}" if proof.shard else ""),
        "commit": (proof.commit or "not recorded") + (" with uncommitted changes" if proof.dirty else ""),
        "code": proof.code and _code(proof.code),
        "signature": f"verified, key {item.key.id[:16]}",
    }
    width = max((len(cell.name) for cell in proof.cells), default=0)
    lines = [
        printable(shown(item.path)),
        *(f"  {name:10} {value}" for name, value in facts.items() if value),
        "",
    ]
    for cell in proof.cells:
        details = "; ".join(filter(None, (cell.reason, wording.latency(cell), wording.notes(cell))))
        lines.append(printable(f"  {cell.status:12} {cell.name:{width}}  {details}".rstrip()))
    return "\n".join(lines)
