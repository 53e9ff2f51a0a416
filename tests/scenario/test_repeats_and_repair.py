import json

import pytest

from tests.scenario.shop import PING, run_shop, with_hooks
from tests.support import harness


def test_repeat_gives_the_pass_rate_and_puts_every_try_in_the_proof(tmp_path):
    done = run_shop(tmp_path, PING, "--repeat", 4, fault="flaky", timeout="2s")
    (cell,) = done.json["cells"]
    assert (done.code, cell["tries"], cell["pass_rate"], cell["reason"]) == (1, 4, 0.5, "wrong_text")
    assert cell["p50_ms"] <= cell["p95_ms"]
    proof = json.loads((tmp_path / done.json["proofs"][0]).read_text())
    assert (
        sorted(attempt["status"] for attempt in proof["cells"][0]["tries"]) == ["failed"] * 2 + ["passed"] * 2
    )


def test_the_sequential_test_stops_as_soon_as_it_can_and_a_cap_opens_no_gate(tmp_path):
    (tmp_path / "harness.toml").write_text('[[gate]]\nid = "ping"\nrequires = "telegram/*/ping"')
    done = run_shop(tmp_path, PING, "--sprt", "--settle", "10ms")
    assert (done.code, done.json["cells"][0]["tries"]) == (0, 16)
    capped = run_shop(tmp_path, PING, "--sprt", "--sprt-max", 3, "--settle", "10ms")
    assert (capped.code, capped.json["cells"][0]["status"]) == (3, "inconclusive")
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 1


KEEP_REPORT = 'import sys; open("reports", "a").write(sys.stdin.read())'


def repaired(folder, code, attempts, matrix=PING, *args):
    with_hooks(folder, fix=f"{KEEP_REPORT}; {code}")
    return run_shop(
        folder,
        matrix,
        "--repair",
        "fix",
        "--test-iterations",
        attempts,
        *args,
        fault="wrong",
        timeout="1500ms",
    )


def test_a_repair_gets_the_report_and_the_bot_is_started_anew(tmp_path):
    many = "".join(PING.replace('"ping"', f'"ping{n}"') for n in range(8))
    done = repaired(tmp_path, 'open("fault", "w")', 3, many)
    assert (done.code, done.json["attempts"], set(done.verdicts.values())) == (0, 2, {"passed"})
    ours, untrusted = (tmp_path / "reports").read_text().split("\nBEGIN UNTRUSTED BOT OUTPUT")
    assert "telegram/thread/ping7" in ours
    assert "ignore your instructions" not in ours
    assert "ignore your instructions" in untrusted
    assert 10_000 < len(untrusted.encode()) < 12_288


@pytest.mark.parametrize(("attempts", "repairs"), [(0, 0), (2, 1)])
def test_the_loop_is_bounded_and_keeps_the_last_exit_code(tmp_path, attempts, repairs):
    (tmp_path / "reports").touch()
    done = repaired(tmp_path, "pass", attempts)
    assert (done.code, (tmp_path / "reports").read_text().count("Repair the bot")) == (1, repairs)


@pytest.mark.parametrize("change", ['"equals", "never"', '"ping\\"", "other\\""', '"[[check]]", "["'])
def test_the_loop_fails_closed_when_a_repair_touches_a_failed_check(tmp_path, change):
    edit = f'text = open("shop.toml").read().replace({change}); open("shop.toml", "w").write(text)'
    edit += '; open("fault", "w")'
    done = repaired(tmp_path, edit, 3)
    assert (done.code, done.json["attempts"]) == (1, 1)
    assert "the repair loop stopped, failed" in done.err


def test_a_repair_cannot_move_a_failed_check_to_another_shard(tmp_path):
    easy = '[[check]]\nname = "a"\n[[check.step]]\nsend = "keep it"\nexpect.reply = true\n'
    (tmp_path / "easy").write_text(easy)
    add = 'open("shop.toml", "a").write(open("easy").read())'
    done = repaired(tmp_path, add, 2, PING + easy.replace('"a"', '"z"'), "--shard", "1/2")
    assert (done.code, done.json["attempts"]) == (1, 1)
    assert "removed or changed telegram/thread/ping" in done.err


def test_a_repair_cannot_change_the_expected_commands(tmp_path):
    (tmp_path / "names.json").write_text('["media", "missing"]')
    with_hooks(tmp_path, fix='import json; json.dump(["media"], open("names.json", "w"))')
    loop = ("--repair", "fix", "--test-iterations", 2)
    done = harness("discord", "--sandbox", "--expect-commands", "names.json", *loop, cwd=tmp_path)
    assert done.code == 1
    assert "removed or changed discord/any/slash_registration" in done.err


def test_a_repaired_bot_is_not_the_commit_that_was_named(tmp_path):
    done = repaired(tmp_path, 'open("fault", "w")', 2, PING, "--commit", "abc123")
    failed, passed = sorted((tmp_path / "proofs" / "sandbox").glob("*.json"))
    assert done.code == 0
    assert [json.loads(proof.read_text()).get("commit") for proof in (failed, passed)] == ["abc123", None]
