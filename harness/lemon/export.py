"""The two files that Lemon's scripts leave: `--result-path` and `--proof-path`."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

from harness.app.options import RunOptions
from harness.errors import InputError
from harness.files import atomic
from harness.files.outputs import LEMON_PROOF, LEMON_RESULT, require_replaceable
from harness.lemon.flat_proof import flat_proof
from harness.lemon.handoff import handoff
from harness.lemon.rows import rows_of
from harness.lemon.selection import Options, key
from harness.run.request import Outcome, RunRequest


def check_paths(request: RunRequest, options: Options) -> None:
    inputs = {"the credentials file": options.get("credentials"), "the click record": request.click_record}
    taken = {os.path.realpath(path): what for what, path in inputs.items() if path}
    for flag, output in (("--result-path", LEMON_RESULT), ("--proof-path", LEMON_PROOF)):
        if path := options.get(key(flag)):
            other = taken.setdefault(os.path.realpath(path), flag)
            if other != flag and (path.is_file() or not path.exists()):
                raise InputError(f"{flag} {path} would replace {other}", "Give it a path of its own.")
            require_replaceable(path, output, flag)


def export(outcome: Outcome, options: RunOptions) -> None:
    private, flat = options.extra.get("result_path"), options.extra.get("proof_path")
    whole = not (outcome.unserved or outcome.interrupted)
    # Only the command for one platform has these flags.
    for result in outcome.results if private or flat else ():
        rows = rows_of(result, outcome.transcripts.get(result.platform))
        if private:
            _write(private, handoff(result, rows, whole=whole), 0o600)
        if flat and outcome.hash:
            _write(flat, flat_proof(result, rows, outcome.hash, datetime.now(UTC), whole=whole), 0o644)


def _write(path: Path, content: object, mode: int) -> None:
    atomic.replace(path, json.dumps(content, indent=2).encode() + b"\n", mode)
