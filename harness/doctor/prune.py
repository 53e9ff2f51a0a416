"""Which proofs some gate could still rest on, for any subject, now or later."""

from datetime import datetime

from harness.doctor.evidence import Ledger, Origin


def needed(ledger: Ledger, now: datetime, max_age: float) -> set[str]:
    """`max_age` is the longest that any gate allows. A stale result matters only while it is the newest."""

    def fresh(origin: Origin) -> bool:
        return (now - origin.at).total_seconds() <= max_age

    kept = [*ledger.latest.values(), *ledger.newest_of_bot.values()]
    kept += (skip.origin for skip in ledger.skips.values())
    kept += (results[0].origin for results in ledger.standing.values())
    kept += (r.origin for results in ledger.results.values() for r in results.values() if fresh(r.origin))
    kept += (record.origin for records in ledger.dismissals.values() for record in records.values())
    for shards in ledger.splits.values():
        if any(map(fresh, shards.values())):
            kept += shards.values()
    return {origin.source for origin in kept}
