"""Gates, verified proofs and one reference time in; a verdict on the release out."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from harness.chat.reasons import Status
from harness.chat.values import Environment, Platform
from harness.config.gates import INTEGRITY
from harness.doctor import actions
from harness.doctor.cells import (
    RANK,
    Finding,
    GateStatus,
    ago,
    doubt_about_target,
    is_fresh,
    is_retired,
    judge_cell,
)
from harness.doctor.claims import judge_claims
from harness.doctor.evidence import Context, Ledger, Result, Subject, same_commit
from harness.doctor.gates import NEVER_EVIDENCE, Gate, Need, Selector

_WORST_FIRST = list(GateStatus)
_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class GateResult:
    id: str
    status: GateStatus
    reason: str
    next_action: str | None = None
    unsigned: bool = False
    """It rests, or would rest, on evidence that nobody vouches for."""


@dataclass(frozen=True, slots=True)
class Verdict:
    environment: Environment
    gates: tuple[GateResult, ...]
    ungated: tuple[str, ...] = ()
    """Cells whose newest result is a failure that no gate asks about."""

    def count(self, status: GateStatus) -> int:
        return sum(gate.status is status for gate in self.gates)

    @property
    def status(self) -> GateStatus:
        if self.count(GateStatus.FAIL):
            return GateStatus.FAIL
        shown = any(gate.status is GateStatus.PASS and gate.id != INTEGRITY for gate in self.gates)
        return GateStatus.PASS if shown and not self.count(GateStatus.WARN) else GateStatus.WARN

    def exit_code(self, strict: bool) -> int:
        return int(self.status is GateStatus.FAIL or (strict and self.status is GateStatus.WARN))

    @property
    def headline(self) -> str:
        where = " (sandbox evidence only)" if self.environment is Environment.SANDBOX else ""
        ready = "Ready" if self.status is GateStatus.PASS else "Not ready"
        if self.status is GateStatus.WARN and not self.count(GateStatus.WARN):
            return f"{ready}{where}: there is no evidence, and no platform is configured."
        counts = ", ".join(f"{self.count(status)} {status}" for status in GateStatus if self.count(status))
        return f"{ready}{where}: {counts}."

    def as_json(self) -> dict[str, Any]:
        keys = ("id", "status", "reason", "next_action", "unsigned")
        return {
            "version": 1,
            "status": self.status,
            "environment": self.environment,
            "gates": [{key: getattr(gate, key) for key in keys} for gate in self.gates],
        }


def judge(gates: Sequence[Gate], ledger: Ledger, context: Context) -> Verdict:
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
    return Verdict(context.environment, (integrity, *results), _ungated(gates, ledger))


def _ungated(gates: Sequence[Gate], ledger: Ledger) -> tuple[str, ...]:
    selectors = [s for gate in gates for need in gate.needs for s in (*need.options, *need.partial)]
    return tuple(
        subject.name
        for subject, builds in ledger.results.items()
        if not any(selector.takes(subject.matrix, subject.name) for selector in selectors)
        and max(builds.values(), key=RANK).status is Status.FAILED
    )


def _integrity(ledger: Ledger, context: Context) -> GateResult:
    if not ledger.flaws:
        return GateResult(INTEGRITY, GateStatus.PASS, f"{plural(ledger.count, 'proof')} verified")
    reason = some([f"{name} {flaw}" for name, flaw in ledger.flaws])
    return GateResult(
        INTEGRITY, GateStatus.FAIL, reason, f"harness proofs verify {shlex.quote(context.folder)}"
    )


def _gate(gate: Gate, ledger: Ledger, context: Context) -> GateResult:
    if gate.skips and not gate.platforms & (context.configured | ledger.latest.keys()):
        names = " or ".join(sorted(gate.platforms))
        first = "harness demo" if context.environment is Environment.SANDBOX else "harness init"
        return GateResult(gate.id, GateStatus.SKIP, f"no config and no evidence for {names}", first)

    findings = [finding for need in gate.needs for finding in _need(need, gate, ledger, context)]
    findings += judge_claims(gate, context)
    used = [finding.result for finding in findings if finding.result]
    since = context.now - timedelta(seconds=gate.max_age)
    if all(finding.status is GateStatus.PASS for finding in findings):
        since = min((result.origin.at for result in used), default=since)
    findings = [*_missing_shards(gate, since, ledger, context), *findings]

    unsigned = bool(gate.claims) or any(result.subject.unsigned for result in used)
    open_ = sorted(
        (f for f in findings if f.status is not GateStatus.PASS), key=lambda f: _WORST_FIRST.index(f.status)
    )
    if open_:
        return GateResult(gate.id, open_[0].status, some([f.text for f in open_]), open_[0].command, unsigned)
    return GateResult(gate.id, GateStatus.PASS, _passed(findings, used, context), None, unsigned)


def _need(need: Need, gate: Gate, ledger: Ledger, context: Context) -> list[Finding]:
    options = [_cells(selector, gate, ledger, context) for selector in need.options]
    partial = [finding for selector in need.partial for finding in _cells(selector, gate, ledger, context)]
    shown = [f for option in options if all(f.status is GateStatus.PASS for f in option) for f in option]
    findings = [finding for option in options for finding in option]
    if shown:
        latest = max(f.result.origin.at for f in shown if f.result)
        later = [f for f in partial if f.result and f.result.origin.at >= latest]
        findings = shown + [finding for finding in findings + later if finding.current]
    else:
        missing = [] if findings else [_missing(need, partial, gate, ledger, context)]
        findings += [finding for finding in partial if finding.current] + missing

    findings.sort(key=lambda finding: _WORST_FIRST.index(finding.status))
    again = [f.result for f in findings if f.result and f.status is not GateStatus.PASS and not f.command]
    command = actions.rerun(again, context) if again else ""
    return [replace(finding, command=finding.command or command) for finding in findings]


def _cells(selector: Selector, gate: Gate, ledger: Ledger, context: Context) -> list[Finding]:
    by_name: defaultdict[str, list[Result]] = defaultdict(list)
    for subject, builds in ledger.results.items():
        if selector.takes(subject.matrix, subject.name) and (gate.allow_unsigned or not subject.unsigned):
            newest = max(builds.values(), key=RANK)
            # Removing a check from its matrix does not make its recent failure go away.
            settled = newest.status is Status.PASSED or not is_fresh(newest.origin.at, gate.max_age, context)
            if not (settled and is_retired(newest, context)):
                by_name[subject.name] += builds.values()
    findings = {name: judge_cell(results, gate.max_age, context) for name, results in by_name.items()}
    for (subject, cut_short), skip in ledger.skips.items():
        owed = cut_short and subject.name not in by_name and selector.takes(subject.matrix, subject.name)
        if owed and is_fresh(skip.origin.at, gate.max_age, context):
            findings[subject.name] = Finding(GateStatus.WARN, f"{subject.name} was never run", skip)
    if by_name:
        platforms = context.configured | {results[0].origin.platform for results in by_name.values()}
        for name, finding in _never_run(selector, platforms, ledger, context):
            if name not in findings or findings[name].status is GateStatus.PASS:
                findings[name] = finding
    return [findings[name] for name in sorted(findings)]


def _never_run(
    selector: Selector, platforms: frozenset[Platform], ledger: Ledger, context: Context
) -> Iterator[tuple[str, Finding]]:
    """A listed matrix says which cells there are, so a run of some of them does not speak for the rest."""

    def tried(matrix: str, name: str, digest: str) -> bool:
        skip = ledger.skips.get((Subject(matrix, name, False), False))
        judged = any(Subject(matrix, name, unsigned) in ledger.results for unsigned in (False, True))
        return judged or (skip is not None and skip.digest == digest)

    for matrix in context.matrices:
        if text := context.text(matrix):
            owed = [
                name
                for name, digest in text.digests.items()
                if name.partition("/")[0] in platforms and name not in text.opt_in
                if selector.takes(matrix, name) and not tried(matrix, name, digest)
            ]
            command = actions.run_cells(owed, text, context)
            for name in owed:
                reason = f"{name} of matrix {matrix} was never run"
                yield name, Finding(GateStatus.WARN, reason, command=command)


def _missing(need: Need, partial: list[Finding], gate: Gate, ledger: Ledger, context: Context) -> Finding:
    def taken(results: Iterator[Result]) -> Result | None:
        ours = (r for r in results if any(o.takes(r.subject.matrix, r.subject.name) for o in need.options))
        return max(ours, key=RANK, default=None)

    first = need.options[0]
    text = f"no evidence for {first.pattern}".replace("[!d]*", "*").replace("[gt]*", "*")
    if len(need.options) == 1 and first.matrices:
        text += f" in matrix {first.matrices[0]}"
    uncounted = taken(max(builds.values(), key=RANK) for builds in ledger.results.values())
    if any(finding.status is GateStatus.PASS for finding in partial):
        text = need.not_enough
    elif first.pattern.endswith(NEVER_EVIDENCE):
        text += ": that check is never evidence"
    elif uncounted and uncounted.subject.unsigned and not gate.allow_unsigned:
        text += ": a click record checked after the fact is unsigned evidence"
    elif uncounted:
        text += f": the check has changed, and matrix {uncounted.subject.matrix} no longer has that cell"
    elif (skip := taken(iter(ledger.skips.values()))) and skip.reason:
        text += f": it was skipped ({skip.reason}). {skip.reason.fix.removesuffix('.')}"
    return Finding(GateStatus.WARN, text, command=actions.first_run(need, context))


def _missing_shards(gate: Gate, since: datetime, ledger: Ledger, context: Context) -> Iterator[Finding]:
    """Any shard may hold a cell of this gate, so an unfinished split counts until there is newer evidence."""
    for split, shards in ledger.splits.items():
        elsewhere = split.commit and context.commit and not same_commit(split.commit, context.commit)
        platforms = [platform for platform in split.platforms if platform in gate.platforms]
        doubts = {slot: doubt_about_target(origin, context) for slot, origin in shards.items()}
        ours = [slot for slot, doubt in doubts.items() if not (doubt and doubt.certain)]
        if elsewhere or not any(shards[slot].at >= since for slot in ours):
            continue
        have = {(index, platform) for index, platform, _ in ours}
        wanted = ((index, platform) for index in range(1, split.size + 1) for platform in platforms)
        if gap := next((slot for slot in wanted if slot not in have), None):
            shard = f"{gap[0]}/{split.size}"
            command = actions.command(split.platforms, f"--shard {shard}", context)
            text = f"shard {shard} is missing on {gap[1]}"
            yield Finding(GateStatus.WARN, text, command=f"{command}  # with the other shards' selection")


def _passed(findings: list[Finding], used: list[Result], context: Context) -> str:
    parts = []
    if used:
        what = used[0].subject.name if len(used) == 1 else f"{len(used)} cells"
        parts.append(f"{what} passed {ago(min(result.origin.at for result in used), context)}")
    clicks = dict.fromkeys(result.click for result in used if result.click)
    parts += [
        f"click {c.source}, command {'verified' if c.command_verified else 'not verified'}" for c in clicks
    ]
    if any(result.subject.unsigned for result in used):
        parts.append("unsigned: the bot's own word")
    if claims := len(findings) - len(used):
        parts.append(f"{plural(claims, 'unsigned check')} passed, for no known commit or target")
    return "; ".join(parts)


def some(texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    more = len(texts) - _MOST_NAMED
    return "; ".join(texts[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
