"""Every way in which a gate could open falsely."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from harness.core.results import Click, ClickSource, Shard
from harness.core.values import Platform
from harness.matrix.load import load_matrix
from tests.unit.evidence.desk import HOUR, PING, A, B, Desk, cell, signature_of

FAILED = cell(reason="no_reply")
BOT = '[telegram]\nbot = "@shop_bot"'
MATRIX = """name = "shop"
[[check]]
name = "ping"
where = "dm"
[[check.step]]
send = "hi"
expect.equals = "{}"
"""


def test_a_fresh_signed_pass_opens_the_gate(desk):
    desk.prove(cell())
    done = desk.run("doctor", "--strict", "--commit", A[:8].upper())
    assert (done.code, done.out.splitlines()[0]) == (0, "Ready: 2 pass.")


def test_live_the_doctor_judges_one_build_and_names_it(desk):
    desk.configure(requires=[PING, "discord/*/ping"])
    desk.prove(cell("discord/group/ping"))
    desk.prove(cell(), commit=B)
    done = desk.run("doctor")
    assert (done.code, done.out.splitlines()[1]) == (1, f"Judged: commit {B[:12]}.")
    assert f"for another commit, {A[:12]}" in done.out
    desk.prove(cell("discord/group/ping"), commit=B)
    assert desk.run("doctor", "--json").json["judged"]["commit"] == B
    assert desk.run("doctor").code == 0


@pytest.mark.parametrize("way_out", ["skip", "dismiss", "fix"])
def test_a_failure_that_no_gate_requires_stops_the_release(desk, way_out):
    order = "telegram/dm/order"
    desk.prove(cell(), cell(order, "secret_leak"), run="abc")
    assert (desk.run("doctor").code, desk.status(id="proofs.other_checks")) == (1, "fail")
    desk.prove(cell(), cell(order))
    assert (desk.run("doctor").code, "flaky" in desk.reason(id="proofs.other_checks")) == (1, True)
    if way_out == "skip":
        desk.configure('skip = ["order"]')
    elif way_out == "dismiss":
        desk.run("proofs", "dismiss", "abc")
    else:
        desk.prove(cell(), commit=B)
    done = desk.run("doctor")
    assert done.code == 0
    assert (f"Failed, but dismissed: {order}" in done.text) == (way_out == "dismiss")


def test_not_ready_exits_1_also_with_no_evidence(desk):
    done = desk.run("doctor")
    assert (done.code, done.out.startswith("Not ready")) == (1, True)
    assert "next: harness telegram --matrix path/to/matrix.toml --check ping" in done.out


def test_a_failure_and_then_a_pass_of_one_commit_is_flaky_by_default(desk):
    desk.prove(FAILED)
    desk.prove(cell())
    assert (desk.status(), "is flaky" in desk.reason()) == ("warn", True)
    desk.configure(gate="allow_flaky = true")
    assert (desk.status(), "is flaky" in desk.reason()) == ("pass", True)


def test_strict_is_not_satisfied_by_gates_that_all_skip(desk):
    desk.configure(requires=())
    assert {gate["status"] for gate in desk.gates().values()} == {"pass", "skip"}
    assert desk.run("doctor", "--strict").code == 1


DAMAGE = {
    "edited": lambda path: path.write_text(path.read_text().replace("failed", "passed").replace("300", "3")),
    "emptied": lambda path: path.write_bytes(b""),
    "crlf": lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n")),
    "oversized": lambda path: os.truncate(path, 17 * 2**20),
    "a pipe": lambda path: (path.unlink(), os.mkfifo(path)),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a dangling link": lambda path: (path.unlink(), path.symlink_to("nowhere")),
    "unsigned": lambda path: signature_of(path).unlink(),
    "signature emptied": lambda path: signature_of(path).write_bytes(b""),
    "signature nested": lambda path: signature_of(path).write_text("[" * 100_000),
    "signature of another shape": lambda path: signature_of(path).write_text(
        '{"payload":"","signatures":[1]}'
    ),
    "payload swapped": lambda path: signature_of(path).write_text(
        json.dumps({**json.loads(signature_of(path).read_text()), "payload": "e30="})
    ),
}
REMOVAL = {"deleted": lambda path: path.unlink(), "renamed": lambda path: path.rename(f"{path}.bak")}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_pass_is_not_evidence(desk, damage):
    path = desk.prove(cell())
    DAMAGE[damage](path)
    assert (desk.status(), desk.status(id="proofs.integrity")) == ("warn", "fail")
    assert desk.run("proofs", "verify", desk.live).code == 1


@pytest.mark.parametrize("damage", DAMAGE | REMOVAL)
def test_damaging_a_failure_does_not_bring_back_an_older_pass(desk, damage):
    desk.prove(cell())
    (DAMAGE | REMOVAL)[damage](desk.prove(FAILED))
    assert desk.status() == "warn"
    assert desk.run("doctor").code == 1


def test_a_foreign_key_counts_only_once_it_is_listed(desk, tmp_path):
    other = Desk(tmp_path / "other")
    other.prove(cell())
    shutil.copytree(other.live, desk.live, dirs_exist_ok=True)
    assert desk.status() == "warn"
    assert "unknown key" in desk.reason(id="proofs.integrity")
    desk.prove(cell())
    desk.configure(other.run("proofs", "key").out)
    assert desk.status(id="proofs.integrity") == "fail", "a list replaces the local key"
    both = [str(desk.writer.signing_key.public), other.run("proofs", "key", "--pem").out]
    desk.configure(f"trusted_keys = {json.dumps(both)}")
    shutil.rmtree(desk.root / ".harness")
    assert desk.run("doctor", "--strict").code == 0
    assert not (desk.root / ".harness").exists()


@pytest.mark.parametrize("place", ["proofs", "proofs/shard-1", "proofs/live/live"])
def test_proofs_copied_to_the_wrong_level_are_pointed_out(desk, place):
    path = desk.prove(FAILED)
    assert desk.run("doctor").err == desk.run("doctor", "--proof-dir", desk.live).err == ""
    (desk.root / place).mkdir(exist_ok=True)
    for file in (path, signature_of(path)):
        shutil.move(file, desk.root / place)
    for command in ("doctor --json", "proofs list", "report"):
        assert f"the proofs in {place} are not read" in desk.run(*command.split()).err


def test_a_stale_pass_warns_though_its_file_is_new(desk):
    desk.prove(cell(), age=25 * HOUR)
    assert desk.status() == "warn"
    assert "stale" in desk.reason()


def test_a_proof_from_the_future_fails_integrity(desk):
    desk.prove(cell(), age=-HOUR)
    assert desk.status() == "warn"
    assert "future" in desk.reason(id="proofs.integrity")


def test_a_slightly_fast_clock_does_not_outrank_a_later_failure(desk):
    desk.prove(cell(), age=-40)
    desk.prove(FAILED)
    assert desk.status() == "fail"


def test_a_sandbox_proof_never_opens_a_live_gate(desk):
    path = desk.prove(cell(), env="sandbox", target="telegram @demo_bot ")
    desk.configure(BOT)
    assert (desk.status(), desk.status("--env", "sandbox")) == ("warn", "pass")
    for file in (path, signature_of(path)):
        shutil.move(file, desk.live)
    assert (desk.status(), desk.status(id="proofs.integrity")) == ("warn", "fail")


def test_touching_or_renaming_an_old_pass_changes_nothing(desk):
    old = desk.prove(cell())
    desk.prove(FAILED)
    for file in (old, signature_of(old)):
        file.touch()
        shutil.copy(file, file.with_name("9" + file.name))
    assert desk.status() == "fail"


@pytest.mark.parametrize(("lead", "status"), [(0, "fail"), (-1e-6, "fail"), (1e-6, "pass")])
@pytest.mark.parametrize("run", ["0", "f"])
def test_order_is_to_the_microsecond_and_a_tie_goes_to_the_failure(desk, lead, status, run):
    desk.configure(gate="allow_flaky = true")
    desk.prove(FAILED, age=5, run="8")
    desk.prove(cell(), age=5 - lead, run=run)
    assert desk.status() == status


@pytest.mark.parametrize(
    ("reasons", "status"),
    [
        (["rate_limited", None], "pass"),
        (["no_reply", "no_lane"], "fail"),
        ([None, "no_lane"], "pass"),
        (["no_lane"], "warn"),
        ([None, "rate_limited"], "warn"),
        ([None, "undecided"], "warn"),
    ],
)
def test_the_newest_result_decides_and_a_skip_is_none(desk, reasons, status):
    for reason in reasons:
        desk.prove(cell(reason=reason))
    assert desk.status() == status


def test_each_pattern_must_match_and_each_match_must_pass(desk):
    desk.configure('skip = ["telegram/thread/ping"]', ["telegram/*/ping", "Discord/channel/p*"])
    desk.prove(cell(), cell("telegram/thread/ping", "no_lane"))
    assert desk.status() == "warn"
    desk.prove(cell("discord/group/ping"))
    assert desk.status() == "pass"
    desk.prove(cell("telegram/group/ping", "not_run"))
    assert desk.status() == "warn"
    desk.prove(cell("telegram/group/ping", "wrong_text"))
    assert desk.status() == "fail"


@pytest.mark.parametrize(
    ("commit", "status"), [(A, "pass"), (B, "warn"), (None, "warn"), (A[:4], "warn"), (A + "-dirty", "warn")]
)
def test_evidence_must_be_for_the_commit(desk, commit, status):
    desk.prove(cell(), commit=commit)
    assert (desk.status("--commit", A), desk.status()) == (status, "pass")


def test_a_commit_that_is_too_short_is_not_called_another(desk):
    desk.prove(cell())
    assert f"{A[:5]} is too short" in desk.reason("--commit", A[:5])


@pytest.mark.parametrize("failed_for", [A, None])
def test_a_pass_for_another_commit_does_not_hide_a_failure(desk, failed_for):
    desk.prove(cell())
    desk.prove(FAILED, commit=failed_for)
    desk.prove(cell(), commit=B)
    assert [desk.status("--commit", A), desk.status("--commit", B), desk.status()] == ["fail", "pass", "pass"]


@pytest.mark.parametrize("config", ["", BOT])
def test_a_pass_for_another_target_does_not_hide_a_failure(desk, config):
    desk.configure(config, gate="allow_flaky = true")
    desk.prove(FAILED)
    desk.prove(cell(), target="telegram @staging_bot ")
    assert desk.status() == "fail"
    desk.prove(cell())
    assert desk.status() == "pass"


def test_a_pass_in_another_matrix_does_not_hide_a_failure(desk):
    desk.prove(FAILED)
    desk.prove(cell(matrix="easy"))
    assert desk.status() == "fail"
    desk.configure(gate='matrix = "easy"')
    assert desk.status() == "pass"
    desk.configure(gate='matrix = "third"')
    assert desk.status() == "warn"


def test_with_no_hash_key_the_target_is_compared_by_its_pin_or_not_passed(desk):
    desk.configure(BOT)
    desk.prove(cell())
    printed = desk.run("proofs", "key").out
    shutil.rmtree(desk.root / ".harness")
    desk.configure(f"{printed.splitlines()[0]}\n{BOT}")
    assert desk.status() == "warn"
    assert "cannot be compared" in desk.reason()
    desk.configure(printed + BOT)
    assert desk.status() == "pass"
    desk.configure(printed + BOT.replace("shop", "other"))
    assert desk.status() == "warn", "the pin is for the earlier target"


def test_evidence_must_be_for_todays_text_of_the_check(desk):
    path = desk.root / "shop.toml"
    path.write_text(MATRIX.format("one"))
    desk.configure('matrices = ["shop.toml"]')
    assert desk.gates()["release"]["next_action"] == "harness telegram --matrix shop.toml --check ping"
    desk.prove(cell(digest=load_matrix(path).checks[0].digest))
    path.write_text("# A comment\n" + MATRIX.format("one"))
    assert desk.status() == "pass"
    for changed in (MATRIX.format("two"), MATRIX.format("one").replace("ping", "other")):
        path.write_text(changed)
        assert desk.status() == "warn"


@pytest.mark.parametrize(("reason", "status"), [(None, "pass"), ("no_reply", "fail")])
def test_a_removed_check_is_forgotten_unless_it_failed(desk, reason, status):
    (desk.root / "shop.toml").write_text(MATRIX.format("one"))
    desk.configure('matrices = ["shop.toml"]', ["*/*/*"])
    desk.prove(
        cell(digest=load_matrix(desk.root / "shop.toml").checks[0].digest), cell("telegram/dm/old", reason)
    )
    assert desk.status() == status


def listed(desk, text, top="", requires=("*/*/*",)):
    """Lists a matrix, and gives the digest of each of its checks."""
    (desk.root / "shop.toml").write_text(text)
    desk.configure(f'matrices = ["shop.toml"]\n{top}', requires)
    return [check.digest for check in load_matrix(desk.root / "shop.toml", {"user": "ann"}).checks]


ORDER = '[[check]]\nname = "order"\n{}\n[[check.step]]\nsend = "hi"\nexpect.reply = true\n'


@pytest.mark.parametrize("left_out", ["blocked", "sticker"])
def test_a_live_gate_misses_no_built_in_check_that_only_the_sandbox_can_run(desk, left_out):
    desk.configure('matrices = ["smoke"]', ["telegram/*/*"])
    cells = []
    for check in load_matrix("smoke").checks:
        reason = "unsupported" if check.name in ("odd_name", left_out) else None
        for place in check.table.where:
            cells.append(cell(f"telegram/{place}/{check.name}", reason, matrix="smoke", digest=check.digest))
    desk.prove(*cells)
    assert desk.status() == ("pass" if left_out == "blocked" else "warn")


def test_running_part_of_a_listed_matrix_does_not_open_a_gate_on_all_of_it(desk):
    ping, order = listed(desk, MATRIX.format("one") + ORDER.format(""))
    desk.prove(cell(digest=ping))
    gate = desk.gates()["release"]
    assert (gate["status"], gate["reason"]) == ("warn", "telegram/any/order of matrix shop was never run")
    assert gate["next_action"] == "harness telegram --matrix shop.toml --check order"
    desk.prove(cell("telegram/any/order", "no_lane", digest="0" * 64))
    assert "was skipped (no_lane)" in desk.reason()
    desk.prove(cell("telegram/any/order", digest=order))
    assert desk.status() == "pass"


@pytest.mark.parametrize(
    ("order", "top", "requires", "status"),
    [
        ("opt_in = true", "", "*/*/*", "pass"),
        ("", "", "*/*/ping", "pass"),
        ("", 'platforms = ["telegram", "discord"]', "*/*/ping", "warn"),
        ("", 'platforms = ["telegram", "discord"]', "telegram/*/ping", "pass"),
    ],
)
def test_a_cell_is_owed_only_if_it_is_required_and_would_run(desk, order, top, requires, status):
    ping, _ = listed(desk, MATRIX.format("one") + ORDER.format(order), top, [requires])
    desk.prove(cell(digest=ping))
    assert desk.status() == status


def test_a_namesake_in_an_unlisted_matrix_does_not_stand_in_for_a_listed_check(desk):
    listed(desk, MATRIX.format("one"))
    desk.prove(cell(matrix="scratch"))
    assert desk.status() == "warn"


def test_a_listed_matrix_may_take_its_variables_from_each_run(desk):
    (ping,) = listed(desk, MATRIX.format("hello {user}"))
    desk.prove(cell(digest=ping))
    assert desk.status() == "pass"


def test_a_missing_shard_is_noticed(desk):
    def shard(index, *cells, **more):
        desk.prove(*cells, shard=Shard(index, 2, "5" * 64, (Platform.TELEGRAM,)), **more)

    desk.prove(cell())
    shard(1)
    assert "shard 2/2 is missing" in desk.reason()
    shard(2, cell(), commit=B)
    assert desk.status() == "warn"
    shard(2, cell())
    assert desk.status("--commit", A) == "pass"
    desk.prove(cell())
    assert desk.status() == "pass"


@pytest.mark.parametrize(
    ("gate", "matrix", "name", "status"),
    [
        ("telegram.round_trip", "agent", "telegram/thread/round_trip", "pass"),
        ("telegram.round_trip", "lemon", "telegram/dm/telegram_dm_prompt_round_trip", "pass"),
        ("telegram.round_trip", "shop", "telegram/dm/round_trip", "warn"),
        ("telegram.round_trip", "agent", "discord/group/round_trip", "skip"),
        ("telegram.reconnect", "lemon", "telegram/thread/telegram_forum_topic_restart_dedupe", "pass"),
        ("discord.round_trip", "lemon", "discord/group/discord_user_inbound_prompt_round_trip", "pass"),
        ("discord.round_trip", "lemon", "discord/group/discord_bot_api_smoke_not_inbound_proof", "warn"),
        ("discord.dm", "agent", "discord/dm/round_trip", "pass"),
        ("discord.dm", "agent", "discord/group/round_trip", "warn"),
        ("discord.dm", "lemon", "discord/dm/discord_dm_prompt_round_trip", "pass"),
        ("discord.free_response", "agent", "discord/thread/free_response", "pass"),
        (
            "discord.free_response",
            "lemon",
            "discord/any/discord_free_response_message_content_preflight",
            "warn",
        ),
        ("discord.reconnect", "restart", "discord/any/restart", "pass"),
        ("discord.reconnect", "restart", "discord/group/restart_seed", "warn"),
        ("discord.reconnect", "lemon", "discord/group/discord_restart_replay_seed", "warn"),
        ("discord.reconnect", "lemon", "discord/group/discord_restart_replay_verify", "pass"),
        ("discord.slash_registration", "slash", "discord/any/slash_registration", "pass"),
        ("discord.slash_registration", "slash", "discord/any/slash_registration_one", "warn"),
        ("discord.slash_registration", "lemon", "discord/any/discord_all_slash_registration", "pass"),
        ("discord.slash_registration", "lemon", "discord/any/discord_media_slash_registration", "warn"),
        ("discord.slash_client_click", "slash", "discord/group/slash_click", "pass"),
    ],
)
def test_built_in_gates(desk, gate, matrix, name, status):
    desk.configure(requires=())
    desk.prove(cell(name, matrix=matrix))
    gates = desk.gates()
    assert gates[f"channels.{gate}"]["status"] == status
    assert all(g["next_action"].startswith("harness ") for g in gates.values() if g["status"] != "pass")


def test_a_built_in_check_with_another_text_is_not_evidence(desk):
    desk.configure(requires=())
    desk.prove(cell("telegram/dm/round_trip", matrix="agent", digest="0" * 64))
    assert desk.status(id="channels.telegram.round_trip") == "warn"


def test_a_click_wait_made_in_code_has_no_text_to_compare(desk):
    desk.configure(requires=())
    name, gate = "discord/any/discord_slash_client_click_proof_wait", "channels.discord.slash_client_click"
    desk.prove(cell(name, "operator_timeout", matrix="lemon", digest="0" * 64))
    assert desk.gates()[gate]["next_action"] == "harness discord --wait-slash-client-click-proof"
    desk.prove(cell(name, matrix="lemon", digest="0" * 64))
    assert desk.status(id=gate) == "pass"


def test_media_needs_both_platforms_and_no_kind_that_fails(desk):
    desk.configure('[[gate]]\nid = "media.channel_delivery"', requires=())
    desk.prove(cell("telegram/any/generated_image", matrix="agent"))
    assert desk.status(id="media.channel_delivery") == "warn"
    desk.prove(cell("discord/group/discord_generated_audio_delivery", matrix="lemon"))
    assert desk.status(id="media.channel_delivery") == "pass"
    desk.prove(cell("telegram/any/generated_audio", "attachment_missing", matrix="agent"))
    assert desk.status(id="media.channel_delivery") == "fail"


def test_the_api_smoke_check_opens_no_gate_at_all(desk):
    desk.configure(requires=["*/*/*"])
    desk.prove(cell("discord/group/discord_bot_api_smoke_not_inbound_proof"))
    assert desk.status() == "warn"


def test_a_click_record_checked_after_the_fact_is_unsigned(desk):
    def click(source, reason=None):
        return cell("discord/any/slash_click", reason, matrix="slash", click=Click(source, False))

    desk.configure(requires=["discord/*/slash_click"])
    path = desk.prove(click(ClickSource.AFTER_THE_FACT))
    assert json.loads(path.read_text())["cells"][0]["click"] == {
        "source": "after_the_fact",
        "command_verified": False,
    }
    assert desk.status() == "warn"
    desk.configure(requires=["discord/*/slash_click"], gate="allow_unsigned = true")
    assert (desk.status(), "unsigned" in desk.reason()) == ("pass", True)
    desk.prove(click(ClickSource.OBSERVED, "no_reply"))
    desk.prove(click(ClickSource.AFTER_THE_FACT))
    assert desk.status() == "fail"


@pytest.mark.parametrize(
    ("age", "check", "status"),
    [
        (60, {"name": "image", "status": "completed"}, "pass"),
        (60, {"name": "image", "status": "failed"}, "fail"),
        (60, {"name": "image", "status": "maybe"}, "warn"),
        (60, {"name": "sandbox_image", "status": "completed"}, "warn"),
        (60, {"status": "completed"}, "warn"),
        (25 * HOUR, {"name": "image", "status": "completed"}, "warn"),
        (-HOUR, {"name": "image", "status": "completed"}, "warn"),
    ],
)
def test_another_tools_proofs_count_only_by_opting_in(desk, age, check, status):
    (desk.root / "flat").mkdir()
    flat = {"generated_at": (desk.now - timedelta(seconds=age)).isoformat(), "checks": [check]}
    (desk.root / "flat" / "lane.json").write_text(json.dumps(flat), encoding="utf-8-sig")
    desk.configure(requires=["*image"], gate='unsigned_dir = "flat"')
    assert (desk.status(), "unsigned" in desk.reason()) == (status, True)
    desk.configure(requires=["*image"])
    assert desk.run("doctor").code == 2


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('[[gate]]\nid = "x"\nrequires = []', "needs `requires`"),
        ('[[gate]]\nid = "x"\nrequires = "slack/*/ping"', "not a platform"),
        (f'[[gate]]\nid = "proofs.integrity"\nrequires = "{PING}"', "own gate"),
        (f'trusted_keys = ["{"0" * 64}"]', "harness.toml:1"),
        ('matrices = ["gone.toml"]', "gone.toml"),
    ],
)
def test_a_mistake_in_the_config_is_an_error_not_a_verdict(desk, config, said):
    desk.configure(config, requires=())
    done = desk.run("doctor")
    assert (done.code, said in done.err) == (2, True), done.err


def test_the_doctor_imports_nothing_heavy(desk):
    desk.prove(cell())
    command = [sys.executable, "-X", "importtime", "-m", "harness", "doctor", "--strict"]
    done = subprocess.run(command, cwd=desk.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"telethon", "discord", "aiohttp", "jinja2", "rich", "securesystemslib"}
