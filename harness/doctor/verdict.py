"""Gates, verified proofs and one reference time in; a verdict on the release out."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from harness.config.gates import INTEGRITY, OTHER_CHECKS
from harness.core.values import Environment
from harness.doctor import actions
from harness.doctor.cells import GateStatus, Ruling, ago, is_fresh, worst_first
from harness.doctor.claims import judge_claims
from harness.doctor.evidence import SCRIPTED, Build, Context, Ledger, Result
from harness.doctor.gates import Gate
from harness.doctor.needs import judge_need
from harness.doctor.proof_settings import is_about_another, may_count, newest_build
from harness.doctor.unrequired import failed_but_dismissed, failed_but_skipped, judge_the_rest

_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class GateResult:
    id: str
    status: GateStatus
    reason: str
    next_action: str | None = None
    unsigned: bool = False
    """It rests, or would rest, on evidence that nobody vouches for."""
    standing: tuple[Ruling, ...] = ()
    """Every result that did not pass and still counts. `reason` names only the first few."""


@dataclass(frozen=True, slots=True)
class Verdict:
    environment: Environment
    gates: tuple[GateResult, ...]
    build: Build
    judged: str = ""
    """That build in words."""
    notes: tuple[str, ...] = ()

    def count(self, status: GateStatus) -> int:
        return sum(gate.status is status for gate in self.gates)

    @property
    def status(self) -> GateStatus:
        if self.count(GateStatus.FAIL):
            return GateStatus.FAIL
        shown = any(gate.status is GateStatus.PASS and gate.id != INTEGRITY for gate in self.gates)
        return GateStatus.PASS if shown and not self.count(GateStatus.WARN) else GateStatus.WARN

    @property
    def exit_code(self) -> int:
        return 0 if self.status is GateStatus.PASS else 1

    @property
    def headline(self) -> str:
        where = " (sandbox evidence only)" if self.environment is Environment.SANDBOX else ""
        ready = "Ready" if self.status is GateStatus.PASS else "Not ready"
        if self.status is GateStatus.WARN and not self.count(GateStatus.WARN):
            return f"{ready}{where}: every gate was skipped."
        counts = ", ".join(f"{self.count(status)} {status}" for status in GateStatus if self.count(status))
        return f"{ready}{where}: {counts}."

    def as_json(self) -> dict[str, Any]:
        keys = ("id", "status", "reason", "next_action", "unsigned")
        return {
            "version": 1,
            "status": self.status,
            "environment": self.environment,
            "judged": {"commit": self.build.commit, "dirty": self.build.dirty, "code": self.build.code},
            "gates": [{key: getattr(gate, key) for key in keys} for gate in self.gates],
        }


def judge(gates: Sequence[Gate], ledger: Ledger, context: Context) -> Verdict:
    build = context.build or (Build(context.commit) if context.commit else newest_build(ledger, context))
    context = replace(context, build=build)
    integrity = _integrity(ledger, context)
    results = [_gate(gate, ledger, context) for gate in gates]
    if ledger.flaws:
        # What cannot be read may have been a newer failure.
        reason = f"its evidence passed, but does not count while {INTEGRITY} fails"
        results = [
            replace(r, status=GateStatus.WARN, reason=reason, next_action=integrity.next_action)
            if r.status is GateStatus.PASS
            else r
            for r in results
        ]
    if rest := judge_the_rest(gates, ledger, context):
        results.append(_not_passed(OTHER_CHECKS, rest))
    set_aside = {
        "under `skip` in harness.toml": failed_but_skipped(ledger, context),
        "dismissed": failed_but_dismissed(gates, ledger, context),
    }
    notes = tuple(f"Failed, but {how}: {some(cells)}" for how, cells in set_aside.items() if cells)
    return Verdict(context.environment, (integrity, *results), build, notes=notes)


def _integrity(ledger: Ledger, context: Context) -> GateResult:
    if not ledger.flaws:
        return GateResult(INTEGRITY, GateStatus.PASS, f"{plural(ledger.count, 'proof')} verified")
    reason = some([f"{name} {flaw}" for name, flaw in ledger.flaws])
    return GateResult(
        INTEGRITY, GateStatus.FAIL, reason, f"harness proofs verify {shlex.quote(context.folder)}"
    )


def _gate(gate: Gate, ledger: Ledger, context: Context) -> GateResult:
    if gate.skips and not gate.platforms & (context.configured | {platform for platform, _ in ledger.latest}):
        reason = f"no config and no evidence for {' or '.join(sorted(gate.platforms))}"
        empty = context.environment is Environment.SANDBOX and context.demo_counts
        return GateResult(gate.id, GateStatus.SKIP, reason, "harness demo" if empty else "harness init")

    rulings = [ruling for need in gate.needs for ruling in judge_need(need, gate, ledger, context)]
    rulings += judge_claims(gate, context)
    if not rulings:
        return GateResult(gate.id, GateStatus.SKIP, "`skip` in harness.toml names every check that it needs")
    used = [ruling.result for ruling in rulings if ruling.result]
    since = context.now - timedelta(seconds=gate.max_age)
    if all(ruling.status is GateStatus.PASS for ruling in rulings):
        since = min((result.origin.at for result in used), default=since)
    rulings = [*_missing_shards(gate, since, ledger, context), *rulings]

    unsigned = bool(gate.claims) or any(result.cell.unsigned for result in used)
    if problems := [ruling for ruling in rulings if ruling.status is not GateStatus.PASS]:
        return _not_passed(gate.id, problems, unsigned)
    return GateResult(gate.id, GateStatus.PASS, _passed(rulings, used, gate, ledger, context), None, unsigned)


def _not_passed(id: str, problems: list[Ruling], unsigned: bool = False) -> GateResult:
    problems = worst_first(problems)
    reason = some([problem.text for problem in problems])
    standing = tuple(problem for problem in problems if problem.current and problem.result)
    return GateResult(id, problems[0].status, reason, problems[0].command, unsigned, standing)


def _missing_shards(gate: Gate, since: datetime, ledger: Ledger, context: Context) -> Iterator[Ruling]:
    """Any shard may hold a cell of this gate, so an unfinished split counts until there is newer evidence."""
    for split, shards in ledger.splits.items():
        platforms = [platform for platform in split.platforms if platform in gate.platforms]
        ours = [slot for slot, origin in shards.items() if not is_about_another(origin, context)]
        if not any(shards[slot].at >= since for slot in ours):
            continue
        have = {(index, platform) for index, platform, _ in ours}
        wanted = ((index, platform) for index in range(1, split.size + 1) for platform in platforms)
        if gap := next((slot for slot in wanted if slot not in have), None):
            shard = f"{gap[0]}/{split.size}"
            command = actions.command(split.platforms, f"--shard {shard}", context)
            text = f"shard {shard} is missing on {gap[1]}"
            yield Ruling(GateStatus.WARN, text, command=f"{command}  # with the other shards' selection")


def _passed(rulings: list[Ruling], used: list[Result], gate: Gate, ledger: Ledger, context: Context) -> str:
    parts = []
    if used:
        what = used[0].cell.name if len(used) == 1 else f"{len(used)} cells"
        parts.append(f"{what} passed {ago(min(result.origin.at for result in used), context)}")
    settings = [result.settings for result in used]
    if overridden := sorted({name for each in settings for name in each.overridden}):
        parts.append(f"overrides: {', '.join(overridden)}")
    if any(SCRIPTED in each.values for each in settings):
        parts.append("scripted model")
    if remarks := [ruling.text for ruling in rulings if ruling.text]:
        parts.append(some(remarks))
    dismissed = sum(
        is_fresh(record.origin.at, gate.max_age, context) and may_count(record, context)
        for result in used
        for record in ledger.dismissals.get(result.cell, {}).values()
    )
    if dismissed:
        parts.append(f"{plural(dismissed, 'failure')} dismissed")
    clicks = dict.fromkeys(result.click for result in used if result.click)
    parts += [
        f"click {c.source}, command {'verified' if c.command_verified else 'not verified'}" for c in clicks
    ]
    if any(result.cell.unsigned for result in used):
        parts.append("unsigned: the bot's own word")
    if claims := len(rulings) - len(used):
        parts.append(f"{plural(claims, 'unsigned check')} passed, for no known commit or target")
    return "; ".join(parts)


def some(texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    more = len(texts) - _MOST_NAMED
    return "; ".join(texts[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
