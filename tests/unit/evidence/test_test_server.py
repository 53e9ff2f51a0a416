"""A run in Telegram's test environment, from harness.toml to the gate."""

import json

import pytest

from harness.config.project import load_project
from harness.config.resolve import target
from harness.core.values import Platform
from harness.proof.schema import Proof
from harness.report.wording import origin
from harness.run.proof_settings import with_settings
from harness.run.request import RunRequest
from tests.support import ROOT
from tests.unit.evidence.desk import cell, result


@pytest.mark.parametrize(("env", "marked"), [("live", True), ("sandbox", False)])
def test_the_setting_aims_the_run_and_marks_only_a_live_result(tmp_path, env, marked):
    (tmp_path / "harness.toml").write_text('[telegram]\nbot = "@my_bot"\ntest_server = true\n')
    project = load_project(tmp_path)
    assert target(project, Platform.TELEGRAM).test_server
    assert with_settings(result(cell(), env=env), RunRequest(project, ())).test_server is marked


def test_its_proof_opens_a_live_gate_only_if_the_gate_allows_it(desk):
    path = desk.prove(cell(), settings=(), test_server=True)
    assert json.loads(path.read_text())["server"] == "test"
    assert (desk.status(), "allow_test_server" in desk.reason()) == ("warn", True)
    desk.configure(gate="allow_test_server = true")
    assert desk.status() == "pass"


def test_a_stored_proof_from_the_test_server_keeps_saying_so():
    (path,) = (ROOT / "tests" / "fixtures" / "proof_from_test_server").glob("*.json")
    assert "test server" in origin(Proof.model_validate_json(path.read_bytes()))
