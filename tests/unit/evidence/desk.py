"""A project folder into which tests write proofs, and the command line run on it."""

import io
import secrets
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from functools import cache
from unittest.mock import patch

from harness.cli.main import main
from harness.config.project import load_project
from harness.config.proof_settings import code_scope
from harness.core import results
from harness.core.reasons import Reason, Status
from harness.core.results import CellId, CellResult, PlatformResult, TryResult
from harness.core.values import Environment, Place, Platform, SenderKind
from harness.matrix.load import builtin_names, load_matrix
from harness.proof.code import Snapshot
from harness.proof.store import ProofWriter
from tests.support import Finished

PING = "telegram/dm/ping"
TARGET = "telegram @shop_bot "
A, B = "a1" * 20, "b2" * 20
HOUR = 3600


@cache
def digests(matrix):
    checks = load_matrix(matrix).checks if matrix in builtin_names() else ()
    return {check.name: check.digest for check in checks}


def cell(name=PING, reason=None, *, matrix="shop", digest=None, ms=300, **more):
    platform, place, check = name.split("/")
    digest = digest or digests(matrix).get(check, "d" * 64)
    reason = reason and Reason(reason)
    attempt = TryResult(reason.status if reason else Status.PASSED, reason, ms, ms + 40, **more)
    return CellResult.once(CellId(Platform(platform), Place(place), check, matrix, digest), attempt)


def result(*cells, env="live", target=TARGET, platform="telegram", run=None, **more):
    platform = cells[0].id.platform if cells else Platform(platform)
    run = run or secrets.token_hex(6)
    return PlatformResult(run, platform, Environment(env), SenderKind.USER, target, cells, **more)


def signature_of(path):
    return path.with_name(path.name.removesuffix(".json") + ".intoto.jsonl")


class Desk:
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root = root
        self.live = root / "proofs" / "live"
        self.writer = ProofWriter.open(
            root, root / "proofs", Environment.LIVE, signing_key=None, hash_key=None
        )
        self.now = datetime.now(UTC)
        self.configure()

    def configure(self, top="", requires=(PING,), gate=""):
        table = f'[[gate]]\nid = "release"\nrequires = {list(requires)}\nmax_age = "24h"\n{gate}'
        (self.root / "harness.toml").write_text(f"{top}\n{table if requires else ''}\n")

    def prove(self, *cells, age=None, commit=A, **more):
        if more.get("env") == "sandbox":
            here = Snapshot(code_scope(load_project(self.root)))
            more.setdefault("code", results.TestedCode(here.digest, here.local_digest))
        at = None if age is None else self.now - timedelta(seconds=age)
        return self.writer.write(result(*cells, **more), commit=commit, at=at)

    def run(self, *args):
        """In this process, which is quicker by far."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        argv = patch.object(sys, "argv", ["harness", *map(str, args)])
        with chdir(self.root), argv, redirect_stdout(out), redirect_stderr(err):
            try:
                main()
            except SystemExit as done:
                finished = Finished(done.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert "fault in the harness" not in finished.err, finished.err
        return finished

    def gates(self, *args):
        return {gate["id"]: gate for gate in self.run("doctor", "--json", *args).json["gates"]}

    def status(self, *args, id="release"):
        return self.gates(*args)[id]["status"]

    def reason(self, *args, id="release"):
        return self.gates(*args)[id]["reason"]
