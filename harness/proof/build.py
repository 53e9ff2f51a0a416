"""From what a run found to what may be published: each allowed field is copied by name."""

import math
from collections.abc import Sequence
from datetime import datetime

from harness import __version__
from harness.core.reasons import Status
from harness.core.results import (
    CellResult,
    ClickSource,
    PlatformResult,
    Setting,
    TestedCode,
    TryResult,
    overall,
)
from harness.proof.commit import DIRTY
from harness.proof.keys import HashKey
from harness.proof.schema import Click, Code, HashedSetting, Latency, Proof, ProofCell, Shard, Try

_WEAKEST_FIRST = (ClickSource.AFTER_THE_FACT, ClickSource.RECORDED, ClickSource.OBSERVED)


def build_proof(result: PlatformResult, *, at: datetime, commit: str | None, key: HashKey) -> Proof:
    shard = result.shard and Shard(
        index=result.shard.index,
        count=result.shard.count,
        selection=result.shard.selection,
        platforms=result.shard.platforms or (result.platform,),
    )
    return Proof(
        version=1,
        generated_at=at,
        environment=result.environment,
        status=overall(cell.status for cell in result.cells),
        platform=result.platform,
        run=result.run,
        harness_version=__version__,
        commit=commit.lower().removesuffix(DIRTY) if commit else None,
        dirty=bool(commit and commit.endswith(DIRTY)),
        code=result.code and build_code(result.code, key),
        sender=result.sender,
        target_hash=key.hash("target", result.target) if result.target else None,
        hash_key_id=key.id,
        transcript_sha256=result.transcript_sha256,
        shard=shard,
        settings=None if result.settings is None else tuple(_setting(each, key) for each in result.settings),
        model="scripted" if result.scripted_model else None,
        server="test" if result.test_server else None,
        cells=tuple(build_cell(cell, result.uses.get(cell.id, ())) for cell in result.cells),
    )


def build_code(code: TestedCode, key: HashKey) -> Code:
    return Code(digest=code.digest, local_hash=key.hash("code", code.local), bot=code.bot, edited=code.edited)


def build_dismissal(proof: Proof, cells: Sequence[ProofCell], *, at: datetime, run: str) -> Proof:
    """It repeats what the failures were about, and holds no result."""
    blank = {"status": Status.SKIPPED, "pass_rate": None, "latency_ms": None, "tries": ()}
    return proof.model_copy(
        update={"generated_at": at, "run": run, "harness_version": __version__, "dismisses": proof.run}
        | {"status": Status.SKIPPED, "transcript_sha256": None, "shard": None}
        | {"cells": tuple(cell.model_copy(update=blank) for cell in cells)}
    )


def setting_identity(setting: Setting) -> str:
    """What its hash is made from. A target's has the same kind, so that a pin serves for both."""
    return f"setting {setting.name} {setting.value}"


def _setting(setting: Setting, key: HashKey) -> HashedSetting:
    hashed = key.hash("target", setting_identity(setting))
    return HashedSetting(name=setting.name, hash=hashed, overridden=setting.overridden)


def build_cell(cell: CellResult, uses: tuple[str, ...] = ()) -> ProofCell:
    judged = [t.status is Status.PASSED for t in cell.tries if t.status in (Status.PASSED, Status.FAILED)]
    return ProofCell(
        platform=cell.id.platform,
        place=cell.id.place,
        check=cell.id.check,
        matrix=cell.id.matrix,
        digest=cell.id.digest,
        status=cell.status,
        reason=cell.reason,
        pass_rate=round(sum(judged) / len(judged), 4) if judged else None,
        latency_ms=_latency(cell.tries),
        sequential=cell.sequential,
        click=_click(cell.tries),
        uses=uses,
        tries=tuple(map(_try, cell.tries)),
    )


def _try(result: TryResult) -> Try:
    # A reply can be recorded before the send's own result.
    first = None if result.first_reply_ms is None else max(0, result.first_reply_ms)
    return Try(
        status=result.status,
        reason=result.reason,
        first_reply_ms=first,
        duration_ms=max(0, result.duration_ms),
        throttled_ms=max(0, result.throttled_ms),
    )


def _latency(tries: Sequence[TryResult]) -> Latency | None:
    """By nearest rank, so that each figure is a time that was really measured."""
    times = sorted(max(0, t.first_reply_ms) for t in tries if t.first_reply_ms is not None)
    if not times:
        return None
    p50, p95 = (times[math.ceil(len(times) * percent / 100) - 1] for percent in (50, 95))
    return Latency(p50=p50, p95=p95)


def _click(tries: Sequence[TryResult]) -> Click | None:
    clicks = [t.click for t in tries if t.click]
    if not clicks:
        return None
    return Click(
        source=min((click.source for click in clicks), key=_WEAKEST_FIRST.index),
        command_verified=all(click.command_verified for click in clicks),
    )
