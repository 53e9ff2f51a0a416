"""Choosing the proofs of a report, and making it."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from harness.app.evidence import Evidence, shown
from harness.core.values import Environment, Platform
from harness.errors import InputError
from harness.proof.folder import Verified, base_of, read_proof
from harness.proof.schema import Proof, ProofCell
from harness.report.bundle import refuse_leaks
from harness.report.chats import ShownChat, chats_of
from harness.report.page import Key, Report, previous_cells

_MOST_EARLIER = 200


class _Listed(NamedTuple):
    """Enough to choose by, so that a large folder is not held whole."""

    at: datetime
    base: str
    environment: Environment
    platform: Platform
    run: str
    split: tuple[object, ...] | None
    shard: int


def rendered(
    evidence: Evidence,
    render: Callable[[Report], str],
    which: str | None,
    environment: Environment | None,
    commit: str | None,
    *,
    transcript: bool,
) -> bytes:
    listed = sorted(_list(evidence, environment), reverse=True)
    evidence.warn_of_strays()
    chosen = _choose(listed, which, evidence)
    environment = chosen[0].environment
    items = list(_reread(sorted(chosen, key=lambda i: (i.platform != Platform.TELEGRAM, i.shard)), evidence))
    proofs = [item.proof for item in items]
    previous: dict[Key, tuple[ProofCell, Proof]] = {}
    for platform in {item.platform for item in chosen}:
        began = min(item.at for item in chosen if item.platform is platform)
        earlier = [
            i for i in listed if (i.environment, i.platform) == (environment, platform) and i.at < began
        ]
        cells = (cell for proof in proofs for cell in proof.cells if cell.platform is platform)
        previous |= previous_cells(cells, (i.proof for i in _reread(earlier[:_MOST_EARLIER], evidence)))

    barrier = evidence.barrier()
    chats = (
        [chat for proof in proofs for chat in _chats(proof, evidence.private_folder(proof))]
        if transcript
        else None
    )
    page = Report(proofs, previous, evidence.verdict(environment, commit, shareable=True), chats)
    data = render(page).encode(errors="replace")
    refuse_leaks("report", [page.verdict], items, data, barrier)
    return data


def _list(evidence: Evidence, environment: Environment | None) -> Iterator[_Listed]:
    for item in evidence.verified(environment):
        if not item.proof.dismisses:
            proof, shard = item.proof, item.proof.shard
            split = (shard.selection, shard.count, proof.commit) if shard else None
            where = (proof.environment, proof.platform, proof.run)
            yield _Listed(proof.generated_at, item.base, *where, split, shard.index if shard else 0)


def _choose(listed: Sequence[_Listed], which: str | None, evidence: Evidence) -> list[_Listed]:
    """Of proofs that are newest first: one run, or each platform's newest with its fellow shards."""
    if which:
        path = Path(which)
        base = os.path.realpath(base_of(path) or path)
        by_path = (item.run for item in listed if os.path.basename(item.base) == os.path.basename(base))
        run = next(by_path, path.parent.name if path.is_file() else path.name)
        runs = {item.run for item in listed if run and item.run.startswith(run)}
        if len(runs) > 1:
            raise InputError(f"{len(runs)} runs begin with {which}", "Give more of the run's id.")
        listed = [item for item in listed if item.run in runs]
    if not listed:
        raise InputError(
            f"there is no verified proof{f' of {which}' if which else ''} in {shown(evidence.proof_dir)}",
            "Run `harness run` or `harness demo` first; `harness proofs list` shows what is there.",
        )
    chosen: dict[tuple[Platform, int], _Listed] = {}
    newest: dict[Platform, _Listed] = {}
    for item in (item for item in listed if item.environment is listed[0].environment):
        if newest.setdefault(item.platform, item).split == item.split:
            chosen.setdefault((item.platform, item.shard), item)
    return list(chosen.values())


def _reread(listed: Sequence[_Listed], evidence: Evidence) -> Iterator[Verified]:
    found = (read_proof(item.base, item.environment, evidence.trusted, evidence.now) for item in listed)
    return (item for item in found if isinstance(item, Verified))


def _chats(proof: Proof, folder: Path) -> list[ShownChat]:
    from harness.run.transcripts import read_run

    if proof.transcript_sha256 is None:
        return []
    for path in filter(Path.is_file, sorted(folder.glob("*"))):
        if hashlib.sha256(path.read_bytes()).hexdigest() == proof.transcript_sha256:
            return chats_of(read_run(path)[0])
    raise InputError(
        f"the {proof.platform} transcript that the proof names is not in {shown(folder)}, or was changed",
        "Transcripts stay on the machine that made them. Leave out --transcript, or run again here.",
    )
