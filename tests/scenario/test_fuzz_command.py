"""`harness fuzz`, and the answers that it makes and shrinks."""

import re
import shlex
import statistics
import sys
import tomllib

import pytest

from harness.app.fuzz.answers import PAUSE, answer
from harness.app.fuzz.search import as_matrix
from harness.app.fuzz.shrink import Shrinking, is_fair, smaller
from harness.core.values import Platform
from harness.matrix.load import parse_matrix
from tests.scenario.test_scripted_model import broken
from tests.support import harness

FUZZ = ("fuzz", "--sandbox", "--json", "--seed", "1", "--settle", "200ms")
ANSWERS = [answer(1, case) for case in range(300)]


def test_the_example_agent_passes(tmp_path):
    done = harness(*FUZZ, "--cases", "16", cwd=tmp_path)
    assert (done.code, done.json["tried"], done.json["found"]) == (0, 32, []), done.err
    assert not [*tmp_path.glob("found.toml"), *tmp_path.glob("proofs/*/*.json")]


def test_a_fault_is_shrunk_to_a_check_that_fails_the_agent_and_passes_a_correct_one(tmp_path):
    bot = ("--bot-cmd", broken("EatsUnderscores"))
    done = harness(
        *FUZZ, "--seed", "4", "--cases", "1", "--platform", "discord", "--timeout", "1s", *bot, cwd=tmp_path
    )
    assert done.code == 1, done.err
    found = tomllib.loads((tmp_path / "found.toml").read_text())["check"]
    assert min(len("".join(check["step"][0]["model"]["says"])) for check in found) < 16
    run = (
        "discord",
        "--sandbox",
        "--model",
        "scripted",
        "--matrix",
        "found.toml",
        "--timeout",
        "1s",
        "--json",
    )
    assert set(harness(*run, *bot, cwd=tmp_path).verdicts.values()) == {"not_as_said"}
    assert harness(*run, cwd=tmp_path).code == 0


def test_a_bot_that_does_not_call_the_model_is_not_fuzzed(tmp_path):
    bot = (
        "--bot-cmd",
        f"{shlex.quote(sys.executable)} -m harness.sandbox.demo",
        "--platform",
        "telegram",
        "--timeout",
        "1s",
    )
    done = harness(*FUZZ, *bot, cwd=tmp_path)
    assert (done.code, done.json["tried"]) == (3, 0)
    assert "$HARNESS_MODEL_URL" in done.err


def test_a_file_of_ones_own_is_not_overwritten(tmp_path):
    (tmp_path / "found.toml").write_text("mine")
    assert harness(*FUZZ, cwd=tmp_path).code == 2
    assert (tmp_path / "found.toml").read_text() == "mine"


def test_a_seed_gives_the_same_fair_answers_and_they_survive_being_written():
    assert ANSWERS[:20] == [answer(1, case) for case in range(20)] != [answer(2, case) for case in range(20)]
    assert all(map(is_fair, ANSWERS))
    texts = [*ANSWERS[:60], "{nonce} and {{x}}"]
    checks = parse_matrix(as_matrix([(Platform.DISCORD, text) for text in texts], "case"), "fuzz.toml").checks
    lines = [check.steps[0].model[0].filled({}) for check in checks]
    assert [PAUSE.join(line.pieces) or line.says for line in lines] == texts


@pytest.mark.parametrize("sign", ["```", "| ---", "](https", "שלום", "👩‍👩‍👧", "\n  - ", "a < b", PAUSE])
def test_the_answers_hold_what_models_write(sign):
    assert any(sign in text for text in ANSWERS)


@pytest.mark.parametrize("limit", [2000, 4096])
def test_some_answers_end_near_each_limit(limit):
    assert any(abs(len(text) - limit) < 40 for text in ANSWERS)


def test_shrinking_never_makes_the_model_the_one_at_fault():
    candidates = smaller("Look:\n```sh\nls -l\nrm x\n```\n**Done**")
    assert "Look:\n```sh\nrm x\n```\n**Done**" in candidates
    assert all(text.count("```") in (0, 2) for text in candidates)
    assert not is_fair("**") and not is_fair("```sh\n```")


@pytest.mark.parametrize("fault", [r"\w_\w", r"\*\*\w", "שלום", r"\]\(https"])
def test_six_rounds_of_four_tries_leave_little_but_the_fault(fault):
    sizes = []
    for text in [text for text in ANSWERS if re.search(fault, text)][:20]:
        shrinking = Shrinking(text)
        for _ in range(6):
            tries = shrinking.untried()[:4]
            shrinking.note(tries, [each for each in tries if re.search(fault, each)])
        assert re.search(fault, shrinking.text)
        sizes.append(len(shrinking.text))
    assert statistics.median(sizes) < 25
