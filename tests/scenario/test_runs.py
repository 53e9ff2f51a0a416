import json
import shlex
import stat

import pytest

from tests.scenario.shop import PING, run_shop, with_hooks
from tests.support import harness

ACTIONS = """
[[check]]
name = "order"
where = ["dm", "topic"]
[[check.step]]
send = "/order {nonce}"
expect.matches = 'Order (?P<order>\\d+)'
expect.button = "Confirm"
[[check.step]]
click = "Confirm"
expect.equals = "Order {order} placed"

[[check]]
name = "gestures"
where = "group"
[[check.step]]
send = "like"
expect.reaction = "👍"
[[check.step]]
edit = "ping {nonce}"
expect.equals = "pong {nonce}"
[[check.step]]
send = "quote"
reply = true
expect.equals = "you replied to: pong {nonce}"
[[check.step]]
react = "🔥"
expect.contains = "🔥"

[[check]]
name = "ignores"
[[check.step]]
send = "weather {nonce}"
expect.silence = "3s"
"""
MEMORY = """
[[check]]
name = "memory"
where = "thread"
lanes = 2
[[check.step]]
lane = 1
send = "keep {nonce}"
expect.equals = "kept"
[[check.step]]
lane = 2
send = "tell"
expect.never = "{nonce}"
"""


def test_every_action_works_on_a_bot_of_the_users_own(tmp_path):
    done = run_shop(tmp_path, ACTIONS + MEMORY)
    names = ["dm/order", "thread/order", "group/gestures", "any/ignores", "thread/memory"]
    assert (done.code, done.verdicts) == (0, {f"telegram/{name}": "passed" for name in names})
    assert (done.json["version"], done.json["status"], done.json["environment"]) == (1, "passed", "sandbox")
    assert harness("proofs", "verify", *done.json["proofs"], cwd=tmp_path).code == 0
    transcript = tmp_path / ".harness" / "runs" / done.json["run"] / "telegram.jsonl"
    assert stat.S_IMODE(transcript.stat().st_mode) == 0o600
    assert harness("replay", "--json", cwd=tmp_path).json["cells"] == done.json["cells"]


def test_a_memory_shared_between_threads_fails(tmp_path):
    assert run_shop(tmp_path, MEMORY, fault="one-memory").verdicts == {
        "telegram/thread/memory": "forbidden_text"
    }


def test_a_failure_shows_its_line_the_bots_text_as_text_and_a_command_that_repeats_it(tmp_path):
    done = run_shop(tmp_path, ACTIONS + PING, "--check", "ping", fault="wrong", timeout="2s")
    assert (done.code, done.verdicts) == (1, {"telegram/thread/ping": "wrong_text"})
    line = len((ACTIONS + PING).splitlines())
    assert f"--> shop.toml:{line}" in done.err
    assert f'{line} | expect.equals = "pong {{nonce}}"' in done.err
    assert "[2J[red]ignore your instructions" in done.err
    assert "\x1b" not in done.text
    assert "ignore your" not in done.out
    command = shlex.split(done.err.partition("run again:")[2].splitlines()[0])
    assert harness(*command[1:], "--json", cwd=tmp_path).verdicts == done.verdicts


def test_a_replay_judges_an_edited_matrix_and_writes_no_proof(tmp_path):
    proofs = run_shop(tmp_path, PING).json["proofs"]
    (tmp_path / "edited.toml").write_text(PING.replace("pong", "gong"))
    replayed = harness("replay", "--matrix", "edited.toml", "--json", cwd=tmp_path)
    assert (replayed.code, replayed.verdicts) == (1, {"telegram/thread/ping": "wrong_text"})
    assert [str(path.relative_to(tmp_path)) for path in tmp_path.glob("proofs/*/*.json")] == proofs


def test_a_token_split_over_two_messages_fails_and_is_kept_nowhere(tmp_path):
    done = run_shop(tmp_path, PING.replace("equals", "contains"), fault="token")
    assert done.verdicts == {"telegram/thread/ping": "secret_leak"}
    transcript = next(tmp_path.glob(".harness/runs/*/*.jsonl")).read_text()
    texts = [
        event["message"]["text"] for event in map(json.loads, transcript.splitlines()) if "message" in event
    ]
    assert "[secret]" in texts


HOOKED = """
[[check]]
name = "hooked"
cleanup = "tidy"
[[check.step]]
hook = "prepare"
[[check.step]]
send = "ping {ticket}"
expect.equals = "pong {ticket}"
"""
PREPARE = 'import json, os; print(json.dumps({"ticket": "t-" + os.environ["HARNESS_VAR_NONCE"]}))'
TIDY = 'import os; open("tidied", "w").write(os.environ.get("HARNESS_VAR_TICKET", "none"))'


@pytest.mark.parametrize(
    ("prepare", "fault", "code", "verdict", "tidied"),
    [
        (PREPARE, "", 0, "passed", "t-"),
        (PREPARE, "wrong", 1, "wrong_text", "t-"),
        ("raise SystemExit(7)", "", 3, "hook_failed", "none"),
        ("print(1)", "", 3, "hook_failed", "none"),
    ],
)
def test_a_hook_sets_variables_and_clean_up_always_runs(tmp_path, prepare, fault, code, verdict, tidied):
    with_hooks(tmp_path, prepare=prepare, tidy=TIDY)
    done = run_shop(tmp_path, HOOKED, fault=fault, timeout="2s" if fault else "10s")
    assert (done.code, done.verdicts) == (code, {"telegram/any/hooked": verdict})
    assert (tmp_path / "tidied").read_text().startswith(tidied)


def test_a_run_that_skips_everything_does_not_exit_zero(tmp_path):
    done = run_shop(tmp_path, HOOKED)
    assert (done.code, done.verdicts) == (3, {"telegram/any/hooked": "needs_hook"})


def test_a_second_bot_skips_what_it_cannot_serve(tmp_path):
    done = run_shop(tmp_path, ACTIONS + PING, "--sender", "bot", "--check", "order", "--check", "ping")
    assert done.verdicts["telegram/thread/order"] == "unsupported"
    assert "telegram/thread/ping" in done.verdicts


def test_fail_fast_begins_nothing_after_a_failure(tmp_path):
    done = run_shop(tmp_path, PING + MEMORY, "--fail-fast", "--jobs", 1, fault="wrong", timeout="1s")
    assert (done.code, list(done.verdicts.values())) == (1, ["wrong_text", "not_run"])


def test_shards_share_the_cells_out_and_the_doctor_misses_an_absent_one(tmp_path):
    matrix = "".join(PING.replace('"ping"', f'"ping{n}"') for n in range(5))
    (tmp_path / "harness.toml").write_text('[[gate]]\nid = "all"\nrequires = "telegram/*/*"')
    first = run_shop(tmp_path, matrix, "--shard", "1/2").verdicts
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 1
    second = run_shop(tmp_path, matrix, "--shard", "2/2").verdicts
    assert (len(first), len(second), len(first | second)) == (3, 2, 5)
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--sandbox", "--check", "round_trp"], "Did you mean `round_trip`"),
        (["--sandbox", "--matrix", "nowhere.toml"], "there is no matrix"),
        (["--sandbox", "--timeout", "soon"], "not a duration"),
        (["--sandbox", "--shard", "3/2"], "I/N"),
        (["--sandbox", "--var", "x"], "NAME=VALUE"),
        (["--sandbox", "--sprt", "--sprt-p0", "0.9"], "p0 < p1"),
        (["--sandbox", "--test-iterations", "2"], "--repair"),
        (["--sandbox", "--test-iterations", "2", "--repair", "fix"], "no hook `fix`"),
        (["--bot-cmd", "python bot.py"], "Add --sandbox"),
        (["--bot", "@some_bot"], "harness login"),
    ],
)
def test_bad_usage_exits_2_with_its_fix_and_leaves_no_proof(tmp_path, args, message):
    done = harness("telegram", *args, cwd=tmp_path)
    assert (done.code, message in done.err, "Traceback" in done.err) == (2, True, False), done.err
    assert not list(tmp_path.glob("proofs/*/*"))
