"""What a run leaves behind: a transcript and a proof for each platform, and a note while it lasts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from harness.config.secrets import Secrets
from harness.core.reasons import Status
from harness.core.results import CellId, PlatformResult
from harness.core.values import Environment
from harness.errors import HarnessError, InputError
from harness.files import atomic
from harness.files.home import private_dir
from harness.proof.build import build_code
from harness.proof.commit import DIRTY
from harness.proof.store import ProofWriter
from harness.proof.unfinished import Unfinished, note_beginning, note_end
from harness.run.platform_run import PlatformRun
from harness.run.request import Outcome, RunRequest
from harness.run.tested import Build
from harness.run.transcripts import write_transcript


class Store:
    """Making one checks that the proofs can be written, before anything is sent."""

    def __init__(self, request: RunRequest, run: str, environment: Environment, secrets: Secrets) -> None:
        self._request, self._run, self._environment = request, run, environment
        self._root = request.project.root
        private_dir(self._root)
        self._writer = ProofWriter.open(
            self._root,
            request.proof_dir or request.project.proof_dir,
            environment,
            signing_key=secrets.signing_key if request.use_secrets else None,
            hash_key=secrets.hash_key if request.use_secrets else None,
        )
        self._noted: list[Unfinished] = []

    def note_beginning(self, cells: Sequence[CellId], build: Build) -> None:
        """If the run then leaves no proof, the doctor knows that a result is missing."""
        if not self._request.write_proofs:
            return
        hash_key = self._writer.hash_key
        for platform in {cell.platform for cell in cells}:
            unfinished = Unfinished(
                run=self._run,
                platform=platform,
                began=datetime.now(UTC),
                folder=os.path.realpath(self._writer.proof_dir / self._environment),
                commit=build.commit and build.commit.removesuffix(DIRTY),
                dirty=bool(build.commit and build.commit.endswith(DIRTY)),
                code=build.code and build_code(build.code, hash_key),
                hash_key_id=hash_key.id,
                cells=tuple((cell.matrix, cell.name) for cell in cells if cell.platform is platform),
            )
            note_beginning(self._root, unfinished)
            self._noted.append(unfinished)

    def forget_beginning(self) -> None:
        """For a run that sent nothing."""
        for unfinished in self._noted:
            note_end(self._root, self._run, unfinished.platform)

    def write(self, outcome: Outcome, parts: Sequence[PlatformRun], commit: str | None) -> Outcome:
        """Returns the outcome with what was written, and with why anything was not."""
        results, proofs, unwritten, notes = [], [], [], list(outcome.notes)
        folder: Path | None = None
        for part, result in zip(parts, outcome.results, strict=True):
            try:
                path, digest = write_transcript(self._root, outcome.transcripts[result.platform], part.plan)
                folder, result = path.parent, replace(result, transcript_sha256=digest)
                atomic.replace(folder / f"{result.platform}.calls.json", part.calls.as_json(), 0o600)
            except (OSError, InputError) as error:
                notes.append(f"The {result.platform} transcript was not written: {error}")
            is_proven = False
            try:
                if self._request.write_proofs:
                    proofs.append(self._writer.write(result, commit=commit))
                    is_proven = True
            except HarnessError as error:
                unwritten.append(str(error))
            # A pass that is lost hides nothing.
            if is_proven or _only_passes(result):
                note_end(self._root, result.run, result.platform)
            results.append(result)
        return replace(
            outcome,
            results=tuple(results),
            proofs=tuple(proofs),
            transcript_dir=folder,
            hash=self._writer.hash,
            notes=tuple(notes),
            unwritten=tuple(unwritten),
        )


def _only_passes(result: PlatformResult) -> bool:
    return all(cell.status in (Status.PASSED, Status.SKIPPED) for cell in result.cells)
