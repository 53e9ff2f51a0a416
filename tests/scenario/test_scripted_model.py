"""`--model scripted` from the command line: the example agent, the `relay` matrix, and what goes wrong."""

import json
import shlex
import subprocess
import sys

import pytest

from harness.matrix.load import load_matrix
from tests.scenario.test_docs import blocks
from tests.support import ROOT, free_port, harness

SCRIPTED = ("--sandbox", "--model", "scripted", "--json", "--settle", "300ms")
FAILURES = ("model_error", "model_throttled", "model_hangs", "empty_answer", "cut_stream")
CAUGHT = {
    "Mute": {
        **dict.fromkeys(FAILURES, "no_reply"),
        **dict.fromkeys(("hidden_reasoning", "table", "lists", "links", "parallel_streams"), "not_as_said"),
        **dict.fromkeys(("history", "quoted_message", "attached_file", "attached_photo"), "wrong_context"),
        "long_listing": "wrong_text",
    },
    "Loud": {
        "model_error": "raw_error",
        **dict.fromkeys(("history", "unaddressed", "separate_dms", "forged_speaker"), "wrong_context"),
    },
    "Sloppy": {
        **dict.fromkeys(("long_talk", "full_context", "huge_output", "failing_tool"), "invalid_request"),
        "token_limit": "no_reply",
    },
    "Hasty": {"parallel_tools": "invalid_request", "quoted_message": "wrong_context"},
    "DropsEdits": {"throttled_edit": "not_as_said"},
    "Stuck": {"model_error": "no_reply"},
    "Twice": {"model_error": "wrong_count"},
}


def broken(fault, patience=1.5):
    script = ROOT / "tests/scenario/bots/broken_agent.py"
    return shlex.join([sys.executable, str(script), fault, "--patience", str(patience)])


def write_check(folder, step, keys=""):
    (folder / "own.toml").write_text(
        f'[[check]]\nname = "own"\n{keys}\n[[check.step]]\nsend = "Hi {{nonce}}"\n{step}'
    )


def test_the_example_agent_passes_every_built_in_matrix_and_its_run_replays(tmp_path):
    words = [word for name in ("smoke", "agent", "restart", "relay") for word in ("--matrix", name)]
    words += ["--var", "quiet=1s", "--var", "work_seconds=4", "--var", "watch=500ms", "--spread"]
    words += ["--var", "pause=10ms"]
    words += ["--jobs", "12"]  # Beside other tests, more at once can make a press miss its three seconds.
    agent = f"{shlex.quote(sys.executable)} -m harness.sandbox.agent --patience 15"
    done = harness("run", *SCRIPTED, *words, "--bot-cmd", agent, cwd=tmp_path)
    assert set(done.verdicts.values()) == {"passed"}, done.err
    assert {
        json.loads(harness("proofs", "show", p, "--json", cwd=tmp_path).out)["model"]
        for p in done.json["proofs"]
    } == {"scripted"}
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts
    shown = harness("show", "discord/any/tool_success", cwd=tmp_path).out
    assert "the model called shell" in shown
    assert "tool: 930082b0" in shown


@pytest.mark.parametrize("fault", CAUGHT)
def test_a_broken_agent_fails(tmp_path, fault):
    checks = [word for name in CAUGHT[fault] for word in ("--check", name)]
    options = ["--matrix", "relay", "--spread", "--timeout", "4s", "--var", "quiet=1s", "--var", "pause=10ms"]
    done = harness("discord", *SCRIPTED, *options, *checks, "--bot-cmd", broken(fault), cwd=tmp_path)
    assert {cell["check"]: cell["reason"] for cell in done.json["cells"]} == CAUGHT[fault], done.err


def test_an_agent_that_makes_a_throttled_edit_again_passes(tmp_path):
    options = ("--matrix", "relay", "--check", "throttled_edit", "--var", "pause=10ms")
    done = harness("run", *SCRIPTED, *options, "--bot-cmd", broken("Streams", 15), cwd=tmp_path)
    assert [*done.verdicts.values()] == ["passed"] * 2, done.err
    assert harness("show", cwd=tmp_path).out.count("was refused: 429") == 4


def test_a_cancel_that_leaves_a_call_with_no_result_fails_unless_the_provider_is_lenient(tmp_path):
    options = ("--matrix", "agent", "--check", "cancel", "--var", "quiet=500ms", "--var", "work_seconds=3")
    run = ("telegram", *SCRIPTED, *options, "--bot-cmd", broken("KeepsCancelledCalls", 15))
    done = harness(*run, cwd=tmp_path)
    assert [*done.verdicts.values()] == ["invalid_request"], done.err
    assert "did not have response messages" in done.err
    assert '> [4] {"role": "assistant", "content": "Starting."' in done.err
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts
    (tmp_path / "harness.toml").write_text("model.strict = false")
    assert harness(*run, cwd=tmp_path).code == 0


def test_an_approval_by_a_stranger_is_named_as_the_cause(tmp_path):
    options = ("--matrix", "agent", "--check", "approval_stranger", "--var", "quiet=1s", "--timeout", "3s")
    done = harness("run", *SCRIPTED, *options, "--bot-cmd", broken("Hasty", 15), cwd=tmp_path)
    assert done.code == 1
    assert done.err.count("A stranger's press was accepted: another member pressed “Approve once”") == 2


def test_a_failure_waits_for_as_long_as_the_sandbox_holds_messages_back(tmp_path):
    write_check(tmp_path, "model.fails = 500\nexpect.reply = true", 'where = "group"')
    options = ("--matrix", "own.toml", "--switch", "group-lag=1s", "--timeout", "4s")
    done = harness("telegram", *SCRIPTED, *options, "--bot-cmd", broken("LeftThinking", 10), cwd=tmp_path)
    assert [*done.verdicts.values()] == ["no_reply"], done.err


def test_every_relay_check_has_an_agent_that_fails_it():
    assert {check.name for check in load_matrix("relay").checks} == set().union(*CAUGHT.values())


def test_without_the_scripted_model_relay_is_skipped_even_if_the_project_has_it(tmp_path):
    (tmp_path / "harness.toml").write_text('sandbox.model = "scripted"')
    done = harness("telegram", "--sandbox", "--model", "own", "--matrix", "relay", "--json", cwd=tmp_path)
    assert (done.code, set(done.verdicts.values())) == (3, {"needs_model"})


def test_a_bot_that_never_calls_the_model_is_told_what_to_set(tmp_path):
    write_check(tmp_path, 'model.says = "Hello."\nexpect.reply = true')
    demo = f"{shlex.quote(sys.executable)} -m harness.sandbox.demo"
    done = harness(
        "telegram", *SCRIPTED, "--matrix", "own.toml", "--timeout", "1s", "--bot-cmd", demo, cwd=tmp_path
    )
    assert (done.code, [*done.verdicts.values()]) == (3, ["script_unused"])
    assert "$HARNESS_MODEL_URL" in done.err


def test_a_tool_that_the_agent_lacks_is_named(tmp_path):
    write_check(tmp_path, 'model = [{ calls = "weather" }, { says = "Rain." }]\nexpect.as_said = true')
    (tmp_path / "harness.toml").write_text('model.shell_tool = "sh"')
    options = ("--matrix", "own.toml", "--matrix", "agent", "--check", "own", "--check", "tool_success")
    done = harness("telegram", *SCRIPTED, *options, cwd=tmp_path)
    assert sorted(done.verdicts.values()) == ["no_tool", "script_unused"]
    assert "the tool `weather`" in done.err
    assert "It offers: shell, message" in done.err


def test_arguments_that_do_not_fit_the_tool_block_the_check(tmp_path):
    script = 'model = [{ calls = "shell", with = { cmd = "echo a" } }, { says = "Saved." }]'
    write_check(tmp_path, f"{script}\nexpect.as_said = true")
    done = harness("telegram", *SCRIPTED, "--matrix", "own.toml", cwd=tmp_path)
    assert (done.code, [*done.verdicts.values()]) == (3, ["script_unused"])
    assert "'command' is a required property. The script gives: cmd." in done.err


def test_a_run_uses_the_model_of_a_sandbox_that_is_serving(tmp_path):
    port = free_port()
    (tmp_path / "harness.toml").write_text(f'sandbox.model = "scripted"\nmodel.port = {port}')
    command = [sys.executable, "-m", "harness", "sandbox", "--demo-bot", "--platform", "telegram", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as served:
        try:
            assert (
                json.loads(served.stdout.readline())["env"]["OPENAI_BASE_URL"]
                == f"http://127.0.0.1:{port}/v1"
            )
            options = ("--sandbox", "--matrix", "relay", "--settle", "200ms", "--json")
            done = harness(
                "telegram", *options, "--check", "history", "--check", "empty_answer", cwd=tmp_path
            )
            assert [*done.verdicts.values()] == ["passed"] * 2, done.err
            refused = harness("telegram", *options, "--model", "own", cwd=tmp_path)
            assert (refused.code, "--model cannot change" in refused.err) == (2, True)
        finally:
            served.terminate()


def test_the_manuals_script_passes_and_its_recipes_are_the_ones_that_the_agents_lane_runs(tmp_path):
    page = ROOT / "docs/model.md"
    recipes = [path.read_text() for path in ROOT.glob("tests/agents/*.toml")]
    assert [text in page.read_text() and text.count("\n") < 15 for text in recipes] == [True] * 3
    (tmp_path / "box.toml").write_text(next(text for text in blocks(page, "toml") if "box.toml" in text))
    assert harness("telegram", *SCRIPTED, "--matrix", "box.toml", cwd=tmp_path).code == 0
