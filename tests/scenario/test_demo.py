import os
import shlex

import pytest

from harness.proof.keys import SigningKey
from harness.redact import Secret
from tests.support import harness


@pytest.mark.alone
def test_the_demo_passes_in_an_empty_folder_and_opens_only_sandbox_gates(tmp_path):
    done = harness("demo", cwd=tmp_path)

    assert done.code == 0, done.text
    for shown in ("telegram/thread/round_trip", "discord/any/approval", "media.channel_delivery"):
        assert shown in done.out
    proofs = sorted((tmp_path / "proofs" / "sandbox").glob("*.json"))
    assert len(proofs) == 2
    assert all(proof.name in done.out for proof in proofs)
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 0
    assert harness("doctor", "--strict", cwd=tmp_path).code == 1


def test_a_defect_fails_as_a_run_does_and_says_how_to_run_the_cell_again(tmp_path):
    done = harness("demo", "--defect", "Raw_Markdown", "--json", cwd=tmp_path)

    assert done.code == 1
    assert done.verdicts["telegram/any/formatting"] == "wrong_formatting"
    assert "matrices/agent.toml:" in done.err
    again = shlex.split(done.err.split("run again: ")[1].splitlines()[0])
    rerun = harness(*again[1:], "--json", cwd=tmp_path)
    assert rerun.verdicts == {"telegram/any/formatting": "wrong_formatting"}


def test_the_demo_does_not_open_the_gates_of_the_project_s_own_bot(tmp_path):
    gate = '[[gate]]\nid = "mine"\nrequires = "*/*/unicode"\n'
    (tmp_path / "harness.toml").write_text(f'[sandbox]\nbot_cmd = "exit 1"\n{gate}')
    done = harness("demo", "--defect", "unicode", "--json", cwd=tmp_path)
    assert done.verdicts["discord/any/unicode"] == "passed"
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 1


def test_the_demo_leaves_a_real_project_s_secrets_settings_and_trusted_proofs_alone(tmp_path):
    key = SigningKey(Secret("11" * 32)).public
    (tmp_path / "harness.toml").write_text(
        f'trusted_keys = ["{key}"]\n[sandbox]\nbot_cmd = "exit 1"\n[vars]\ntool_output = "other"\n'
    )
    # Opening this for reading would never return.
    os.mkfifo(tmp_path / "secrets.toml")

    done = harness(
        "demo", "--defect", "unicode", "--json", cwd=tmp_path, env={"HARNESS_SIGNING_KEY": "not a key"}
    )

    assert done.code == 0, done.text
    assert "secrets.toml" not in done.text
    assert "signing key" not in done.text
    assert not (tmp_path / "proofs").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--defect", "twise"], "Did you mean `twice`?"),
        (["--defect", ""], "there is no defect"),
        (["--defect", "dead", "--all-defects"], "Give it alone"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(tmp_path, args, message):
    done = harness("demo", *args, cwd=tmp_path)

    assert done.code == 2
    assert message in done.err
    assert list(tmp_path.iterdir()) == []


def test_a_defect_that_was_shown_does_not_shut_the_gates_of_the_next_demo(tmp_path):
    def gate():
        gates = harness("doctor", "--env", "sandbox", "--json", cwd=tmp_path).json["gates"]
        return next(each["status"] for each in gates if each["id"] == "channels.telegram.round_trip")

    assert harness("demo", "--defect", "twice", cwd=tmp_path).code == 1
    assert gate() != "pass"
    assert (
        harness("telegram", "--sandbox", "--check", "round_trip", "--settle", "200ms", cwd=tmp_path).code == 0
    )
    assert gate() == "pass"
