"""What the doctor promises, over random histories of runs. The bot of commit A is broken; B's is not."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.config.gates import GateSpec
from harness.core.reasons import Reason, Status
from harness.core.results import Setting, TryResult
from harness.core.values import Environment
from harness.doctor.evidence import Context, Ledger
from harness.doctor.gates import gates_of
from harness.doctor.prune import needed
from harness.doctor.verdict import judge
from harness.proof.build import build_dismissal, build_proof
from harness.proof.keys import HashKey
from harness.redact import Secret
from tests.unit.evidence.desk import HOUR, PING, A, B, cell, result

NOW = datetime(2030, 1, 1, tzinfo=UTC)
KEY = HashKey(Secret("a hash key for these tests"))
FLAGS = st.frozensets(st.sampled_from(["timeout", "settle", "vars.total", "bot_cmd", "sprt"]), max_size=2)
OUTCOMES = st.sampled_from([None, None, "weak", "no_reply", "rate_limited", "undecided", "needs_hook"])
RUNS = st.tuples(st.sampled_from([A, B, f"{A}-dirty", None]), FLAGS, OUTCOMES)
RUNS_OF_A = st.tuples(st.just(A), FLAGS, OUTCOMES)
GATES = st.fixed_dictionaries({"allow_flaky": st.booleans(), "min_pass_rate": st.sampled_from([None, 0.2])})
many = settings(max_examples=200)


def proof_of(commit, flags, outcome, age):
    found = cell(reason=None if outcome == "weak" else outcome)
    if outcome == "weak":
        found = replace(found, tries=(TryResult(Status.FAILED, Reason.WRONG_TEXT), *found.tries))
    chosen = tuple(Setting(name, "loose", overridden=True) for name in sorted(flags))
    made = result(found, settings=chosen, uses={found.id: ("vars.total",)})
    return build_proof(made, at=NOW - timedelta(seconds=age), commit=commit, key=KEY)


def played(runs, step=1):
    """Only looser settings or uncommitted changes let A pass."""
    return [
        proof_of(
            commit,
            flags,
            "no_reply" if (commit, flags) == (A, set()) and outcome in (None, "weak") else outcome,
            (len(runs) - at) * step,
        )
        for at, (commit, flags, outcome) in enumerate(runs)
    ]


def ledger_of(proofs):
    ledger = Ledger()
    for proof in proofs:
        ledger.add(proof.run, proof)
    return ledger


def gate(proofs, commit, keys, now=NOW):
    gates = gates_of([GateSpec(id="release", requires=[PING], max_age="24h", **keys)])
    return judge(gates, ledger_of(proofs), Context(now, Environment.LIVE, commit=commit)).gates[1]


BROKEN = (A, frozenset(), "no_reply")


@many
@given(st.lists(RUNS, max_size=4), st.lists(RUNS, max_size=6), GATES)
def test_no_runs_open_the_gate_of_a_commit_whose_failure_is_on_record(before, after, keys):
    assert gate(played([*before, BROKEN, *after]), A, keys).status != "pass"


@many
@given(st.lists(RUNS, max_size=4), st.lists(RUNS_OF_A, max_size=6), GATES)
def test_nor_do_they_when_the_doctor_is_given_no_commit(before, after, keys):
    assert gate(played([*before, BROKEN, *after]), None, keys).status != "pass"


@many
@given(st.lists(RUNS, max_size=6), GATES)
def test_following_the_hint_never_opens_the_gate_of_the_broken_commit(runs, keys):
    if (hint := gate(played(runs), A, keys).next_action) is None:
        return
    words = shlex.split(hint, comments=True)
    assert words[:2] == ["harness", "telegram"]
    assert {word for word in words if word[0] == "-"} <= {"--matrix", "--check", "--commit"}
    commit = words[words.index("--commit") + 1] if "--commit" in words else B
    assert gate(played([*runs, (commit, frozenset(), None)]), A, keys).status != "pass"


@many
@given(st.lists(RUNS_OF_A, max_size=6), FLAGS, GATES)
def test_the_first_run_of_a_mended_commit_opens_its_gate_under_any_settings(runs, flags, keys):
    for commit in (B, None):
        found = gate(played([*runs, (B, flags, None)]), commit, keys)
        assert found.status == "pass"
        assert all(name in found.reason for name in flags)


def dismissal(proof, age):
    return build_dismissal(proof, proof.cells, at=NOW - timedelta(seconds=age), run=proof.run + "0")


@many
@given(st.lists(RUNS, max_size=6), GATES)
def test_nobody_is_stuck_and_a_dismissal_alone_opens_nothing(runs, keys):
    proofs = played(runs)
    records = [dismissal(proof, 0.5) for proof in proofs]
    assert gate([*proofs, *records, proof_of(A, {"timeout"}, None, 0)], A, keys).status == "pass"
    unpassed = [proof for proof in proofs if proof.status is not Status.PASSED]
    assert gate([*unpassed, *records], A, keys).status != "pass"


@many
@given(st.lists(RUNS, max_size=10), st.sets(st.integers(0, 9)), st.sampled_from([1, 5 * HOUR]), GATES)
def test_pruning_changes_no_verdict_now_or_later(runs, dismissed, step, keys):
    proofs = played(runs, step)
    proofs += [dismissal(p, (len(runs) - at - 0.5) * step) for at, p in enumerate(proofs) if at in dismissed]
    kept = needed(ledger_of(proofs), NOW, 24 * HOUR)
    left = [proof for proof in proofs if proof.run in kept]
    for commit in (A, B, None):
        for now in (NOW, NOW + timedelta(hours=12)):
            assert gate(left, commit, keys, now) == gate(proofs, commit, keys, now)
