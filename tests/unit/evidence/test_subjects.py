"""What a result is about besides its commit, target and text, and setting a failure aside."""

import json
import shutil
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness.core.reasons import Reason, Status
from harness.core.results import Setting, TryResult
from harness.proof.store import ProofNotWritten
from harness.redact import Secret
from harness.report.junit import junit_xml
from harness.report.markdown import run_summary
from tests.support import ROOT
from tests.unit.evidence.desk import PING, A, Desk, cell, result

FAILED = cell(reason="no_reply")
LOOSE = (Setting("timeout", "90.0", overridden=True),)
TOTAL = {"settings": (Setting("vars.total", "42"),), "uses": {cell().id: ("vars.total",)}}


def tried(passed, failed):
    tries = (TryResult(Status.FAILED, Reason.WRONG_TEXT),) * failed + (TryResult(Status.PASSED),) * passed
    return replace(cell(), tries=tries, sequential=True)


@pytest.mark.parametrize(
    ("failed", "passed", "status"), [(None, LOOSE, "fail"), (LOOSE, None, "fail"), (None, None, "warn")]
)
def test_a_proof_with_no_settings_is_held_to_the_same_rules(desk, failed, passed, status):
    desk.prove(FAILED, settings=failed)
    desk.prove(cell(), settings=passed)
    assert desk.status() == status


@pytest.mark.parametrize("cells", [[tried(2, 4)], [cell(), cell("telegram/any/refund", "needs_hook")]])
def test_nor_is_it_spared_the_rules_on_tries_and_skips(desk, cells):
    desk.configure(requires=["telegram/*/*"])
    desk.prove(*cells, settings=None)
    assert desk.status() == "warn"


def test_a_sandbox_proof_that_does_not_record_the_code_verifies_and_opens_nothing(desk):
    desk.prove(cell(), env="sandbox", code=None)
    assert desk.status("--env", "sandbox", id="proofs.integrity") == "pass"
    assert "an earlier release wrote it" in desk.reason("--env", "sandbox")
    assert desk.run("doctor", "--env", "sandbox", "--commit", A).code == 1


def test_a_live_gate_does_not_miss_a_check_that_needs_the_scripted_model(desk):
    desk.configure(requires=["*/*/*"])
    for env in ("live", "sandbox"):
        desk.prove(cell(), cell("telegram/any/relays", "needs_model"), env=env)
    assert (desk.status(), desk.status("--env", "sandbox")) == ("pass", "warn")


@pytest.mark.parametrize(("reason", "status"), [("no_reply", "fail"), ("operator_timeout", "pass")])
def test_only_a_failure_is_tied_to_its_settings(desk, reason, status):
    desk.prove(cell(reason=reason), settings=())
    desk.prove(cell(), settings=LOOSE)
    assert desk.status() == status


def test_a_variable_bears_only_on_the_cells_that_use_it(desk):
    desk.configure(gate="allow_flaky = true")
    desk.prove(FAILED, settings=(Setting("vars.other", "1", overridden=True),))
    desk.prove(cell(), settings=())
    assert desk.status() == "pass"


def test_the_hint_names_the_overrides_that_a_rerun_must_repeat(desk):
    desk.prove(FAILED, settings=LOOSE)
    assert desk.gates()["release"]["next_action"].endswith("--check ping  # with that run's timeout")


@pytest.mark.parametrize(
    ("tries", "gate", "status"),
    [
        ((30, 2), "", "pass"),
        ((9, 1), "", "warn"),
        ((9, 1), "min_pass_rate = 0.9", "pass"),
        ((30, 2), "min_pass_rate = 0.95", "warn"),
    ],
)
def test_a_pass_with_failed_tries_must_meet_the_gates_rate(desk, tries, gate, status):
    desk.configure(gate=gate)
    desk.prove(cell(), settings=())
    desk.prove(tried(*tries), settings=())
    assert desk.status() == status


@pytest.mark.parametrize(("commit", "status"), [(A, "warn"), (f"{A}-dirty", "pass"), (None, "pass")])
@pytest.mark.parametrize("first", [FAILED, tried(2, 4)])
def test_only_a_clean_commit_is_known_to_be_flaky(desk, commit, status, first):
    desk.configure(gate="allow_flaky = false")
    desk.prove(first, commit=commit, settings=())
    desk.prove(cell(), commit=commit, settings=())
    assert desk.status() == status


def test_a_scripted_model_opens_a_live_gate_only_by_leave(desk):
    for env in ("live", "sandbox"):
        path = desk.prove(cell(), env=env, settings=(), scripted_model=True)
    assert json.loads(path.read_text())["model"] == "scripted"
    assert (desk.status(), desk.status("--env", "sandbox")) == ("warn", "pass")
    desk.configure(gate="allow_scripted_model = true")
    assert (desk.status(), "scripted model" in desk.reason()) == ("pass", True)
    desk.prove(FAILED, settings=())
    desk.prove(cell(), settings=(), scripted_model=True)
    assert (desk.status(), "(model)" in desk.reason()) == ("fail", True)


@pytest.mark.parametrize("requires", [["telegram/*/*"], [PING, "telegram/*/order"]])
@pytest.mark.parametrize("failed_for", [A, "c3" * 20])
def test_a_check_under_skip_does_not_block_and_its_failure_in_this_build_is_named(desk, requires, failed_for):
    desk.configure('skip = ["order"]', requires)
    desk.prove(cell("telegram/dm/order", "wrong_text"), commit=failed_for)
    desk.prove(cell())
    done = desk.run("doctor")
    assert (done.code, "Failed, but under `skip`" in done.out) == (0, failed_for == A)


def test_a_pass_that_excused_errors_lapses_when_harness_toml_no_longer_does(desk):
    desk.configure('expected_errors = ["KeyError"]')
    desk.prove(cell(), settings=(Setting("expected_errors", '["KeyError"]'),))
    assert desk.status() == "pass"
    desk.configure()
    assert "expected_errors has changed" in desk.reason()


def test_skipping_every_check_is_not_ready(desk):
    desk.configure('skip = ["ping"]')
    desk.prove(cell())
    assert (desk.status(), desk.run("doctor").code) == ("skip", 1)


@pytest.mark.parametrize(("config", "status"), [('"42"', "pass"), ('"43"', "warn")])
def test_with_no_hash_key_a_setting_is_compared_by_its_pin(desk, config, status):
    desk.configure('vars.total = "42"')
    desk.prove(cell(), **TOTAL)
    printed = desk.run("proofs", "key").out
    shutil.rmtree(desk.root / ".harness")
    desk.configure(f"{printed.splitlines()[0]}\nvars.total = {config}")
    assert "cannot be compared" in desk.reason()
    desk.configure(f"{printed}vars.total = {config}")
    assert desk.status() == status


def test_a_dismissal_clears_the_named_failures_and_no_later_one(desk):
    desk.configure(requires=["telegram/*/*"])
    order = "telegram/dm/order"
    desk.prove(FAILED, cell(order, "no_reply"), settings=LOOSE, run="abc")
    desk.prove(cell(), settings=())
    assert desk.run("proofs", "dismiss", "abc", "--check", "ping").out.startswith(f"dismissed {PING}\nrecord")
    assert (desk.status(), PING in desk.reason()) == ("fail", False)
    desk.run("proofs", "dismiss", "ab")
    assert desk.reason() == f"{order} has not passed since its failure was dismissed"
    desk.prove(cell(order), settings=())
    assert desk.run("doctor", "--strict").code == 0
    assert "dismisses abc" in desk.run("proofs", "list").out
    desk.prove(FAILED, settings=LOOSE)
    assert desk.status() == "fail"


@pytest.mark.parametrize(
    ("run", "said"),
    [("f", "no verified proof"), ("", "no verified proof"), ("a", "2 runs"), ("a1", "no failure")],
)
def test_a_dismissal_needs_one_run_that_failed(desk, run, said):
    desk.prove(cell(), run="a1")
    desk.prove(FAILED, run="a2")
    done = desk.run("proofs", "dismiss", run)
    assert (done.code, said in done.err, len(list(desk.live.iterdir()))) == (2, True, 4)


def test_a_dismissal_is_not_signed_with_a_key_that_the_doctor_rejects(desk, tmp_path):
    other = Desk(tmp_path / "other")
    other.prove(FAILED, run="abc")
    shutil.copytree(other.live, desk.live, dirs_exist_ok=True)
    desk.configure(other.run("proofs", "key").out)
    assert "trusted_keys" in desk.run("proofs", "dismiss", "abc").err
    assert desk.status(id="proofs.integrity") == "pass"


@pytest.mark.parametrize(
    ("flags", "left"), [("", "12"), ("--transcripts --dry-run", "12"), ("--transcripts", "2")]
)
def test_pruning_removes_transcripts_only_when_asked(desk, flags, left):
    runs = desk.root / ".harness" / "runs"
    for run in "12":
        desk.prove(cell(), run=run)
        (runs / run).mkdir(parents=True)
        (runs / run / "telegram.jsonl").write_text("private")
    desk.run("proofs", "prune", *flags.split())
    assert "".join(sorted(path.name for path in runs.iterdir())) == left


def test_a_secret_in_a_settings_name_is_not_published(desk):
    Secret("hunter2hunter2")
    named = (Setting("vars.hunter2hunter2", "1", overridden=True),)
    with pytest.raises(ProofNotWritten, match="name of a setting"):
        desk.prove(cell(), settings=named)
    results = [result(cell(), settings=named)]
    assert "hunter2" not in junit_xml(results) + run_summary(results)


def test_every_report_names_overrides_flakiness_and_a_scripted_model(desk):
    found = result(tried(30, 2), settings=LOOSE, scripted_model=True)
    desk.writer.write(found, commit=A)
    pages = [desk.run("report", "-o", "-", "--format", form).out for form in ("html", "markdown")]
    for page in (*pages, run_summary([found]), desk.run("proofs", "show").out):
        assert all(words in page for words in ("overrides: timeout", "flaky", "scripted model"))
        assert "90.0" not in page
    facts = {
        p.get("name"): p.get("value") for p in ElementTree.fromstring(junit_xml([found])).iter("property")
    }
    assert (facts["overrides"], facts[f"{PING}.flaky"], facts["model"]) == ("timeout", "true", "scripted")


def test_the_page_names_the_build_and_is_not_ready_beside_a_failure(desk):
    desk.prove(cell(), cell("telegram/dm/order", "wrong_text"))
    for form in ("html", "markdown"):
        page = desk.run("report", "-o", "-", "--format", form).out
        assert "Not ready" in page and f"Judged: commit {A[:12]}" in page


def test_stored_proofs_with_settings_and_a_dismissal_keep_their_meaning(desk, monkeypatch):
    """A failure with --timeout, its dismissal, and a pass with a scripted model and `[vars]`."""
    then = SimpleNamespace(now=lambda zone: datetime(2025, 1, 2, tzinfo=zone))
    monkeypatch.setattr("harness.app.evidence.datetime", then)
    fixtures = ROOT / "tests" / "fixtures"
    shutil.copytree(fixtures / "proof_with_settings", desk.live, dirs_exist_ok=True)
    for name in ("signing.key", "hash.key"):
        shutil.copy(fixtures / "test_only_keys" / name, desk.root / ".harness")
    gate = f'[[gate]]\nid = "release"\nrequires = "{PING}"\nallow_scripted_model = true'
    desk.configure(f'vars.total = "42"\n{gate}', requires=())
    assert desk.reason("--commit", A).endswith("scripted model; 1 failure dismissed")
    desk.configure(f'vars.total = "43"\n{gate}', requires=())
    assert desk.status() == "warn"
