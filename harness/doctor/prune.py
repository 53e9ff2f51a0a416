"""Which proofs some gate could still rest on, for any commit, target or check text, now or later."""

from datetime import datetime

from harness.doctor.cells import RANK
from harness.doctor.evidence import Ledger, Origin


def needed(ledger: Ledger, now: datetime, max_age: float) -> set[str]:
    """`max_age` is the longest that any gate allows. A stale result matters only while it is the newest."""

    def fresh(origin: Origin) -> bool:
        return (now - origin.at).total_seconds() <= max_age

    kept = [*ledger.latest.values(), *(skip.origin for skip in ledger.skips.values())]
    for builds in ledger.results.values():
        kept.append(max(builds.values(), key=RANK).origin)
        kept += (result.origin for result in builds.values() if fresh(result.origin))
    for shards in ledger.splits.values():
        if any(map(fresh, shards.values())):
            kept += shards.values()
    return {origin.source for origin in kept}
