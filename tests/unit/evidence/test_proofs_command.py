import json
import tarfile
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.config.gates import GateSpec
from harness.core.results import Click, ClickSource, Shard
from harness.core.values import Platform
from harness.doctor.evidence import Context, Ledger, Text
from harness.doctor.gates import gates_of
from harness.doctor.prune import needed
from harness.doctor.verdict import judge
from harness.proof.build import build_proof
from harness.proof.keys import HashKey
from harness.redact import Secret
from tests.unit.evidence.desk import HOUR, PING, TARGET, A, B, cell, result, signature_of


def test_list_and_show_say_what_is_evidence_and_what_is_not(desk):
    good = desk.prove(cell(reason="no_reply"), run="abc123")
    (desk.live / "typed\x1b[2J.json").write_text('{"status": "passed"}')
    assert [row["verified"] for row in desk.run("proofs", "list", "--json").json["proofs"]] == [True, False]
    assert "not evidence: proofs/live/typed?[2J.json is unsigned" in desk.run("proofs", "list").out
    for which in ([], [good], [signature_of(good)], ["abc"]):
        assert "no_reply" in desk.run("proofs", "show", *which).out
    assert desk.run("proofs", "show", "--json").out == good.read_text()
    shown = desk.run("proofs", "show", desk.live / "typed\x1b[2J.json")
    assert (shown.code, shown.out) == (1, "")


def test_show_does_not_pass_over_a_damaged_proof_for_an_older_one(desk):
    desk.prove(cell(), run="aa")
    desk.prove(cell(reason="no_reply"), run="bb").write_text("{}")
    for which in ([], ["bb"], ["--json"]):
        done = desk.run("proofs", "show", *which)
        assert (done.code, "was altered" in done.err) == (1, True)
    assert desk.run("proofs", "show", "aa").code == 0
    desk.prove(cell())
    assert desk.run("proofs", "show").code == 0


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("proofs verify --key gone.pem", "--key is neither"),
        ("proofs verify --key .harness/signing.key", "--key is neither"),
        ("proofs bundle -o -", "stdout"),
        ("report harness.toml", "no verified proof of harness.toml"),
    ],
)
def test_a_wrong_argument_is_named(desk, command, said):
    desk.prove(cell())
    done = desk.run(*command.split())
    assert (done.code, said in done.err) == (2, True), done.err


def test_verify_is_about_the_signature_and_never_passes_on_nothing(desk):
    assert [desk.run("proofs", "verify", *path).code for path in ([], ["gone.json"], ["harness.toml"])] == [
        2
    ] * 3
    assert desk.run("proofs", "verify", desk.prove(cell(reason="no_reply"))).code == 0


def test_prune_removes_what_is_superseded_and_leaves_what_is_damaged(desk):
    *old, damaged, newest = (desk.prove(cell(), age=age) for age in (3 * HOUR, 60, 50, 40))
    damaged.write_text("")
    desk.run("proofs", "prune", "--dry-run")
    assert all(path.exists() for path in old)
    desk.run("proofs", "prune", "--older-than", "1h")
    assert [path.exists() for path in old] == [False, True]
    desk.run("proofs", "prune")
    assert set(desk.live.iterdir()) == {damaged, newest, signature_of(damaged), signature_of(newest)}


def test_prune_keeps_the_proof_that_a_link_stands_for(desk):
    path = desk.prove(cell())
    (desk.live / "latest.json").symlink_to(path.name)
    (desk.live / "latest.intoto.jsonl").symlink_to(signature_of(path).name)
    desk.run("proofs", "prune")
    assert desk.run("doctor", "--strict").code == 0


CELLS = st.builds(
    cell,
    st.sampled_from([PING, PING, "telegram/any/restart", "telegram/dm/restart_seed"]),
    st.sampled_from([None, None, None, "no_reply", "rate_limited", "no_lane", "not_run"]),
    matrix=st.sampled_from(["shop", "restart"]),
    digest=st.sampled_from(["d" * 64, "d" * 64, "e" * 64]),
    click=st.sampled_from([None] * 4 + [Click(ClickSource.AFTER_THE_FACT, True)]),
)
RUNS = st.tuples(
    st.lists(CELLS, max_size=2),
    st.sampled_from([1, 1, 2, 3, 5, 9, 11, 30, 40]),
    st.sampled_from([A, A, B, None]),
    st.sampled_from([TARGET, TARGET, "other"]),
    st.sampled_from([None] * 4 + [Shard(index, 2, "5" * 64, (Platform.TELEGRAM,)) for index in (1, 2)]),
)


@settings(max_examples=150)
@given(st.lists(RUNS, min_size=4, max_size=14))
def test_pruning_changes_no_verdict_for_any_commit_target_or_later_time(runs):
    now, key = datetime(2030, 1, 1, tzinfo=UTC), HashKey(Secret("k" * 16))
    proofs = {
        str(number): build_proof(
            result(*cells, target=target, shard=shard), at=now - timedelta(hours=age), commit=commit, key=key
        )
        for number, (cells, age, commit, target, shard) in enumerate(runs)
    }
    whole, pruned = Ledger(), Ledger()
    for source, proof in proofs.items():
        whole.add(source, proof)
    for source in needed(whole, now, 10 * HOUR):
        pruned.add(source, proofs[source])
    gates = gates_of(
        [
            GateSpec(id="all", requires="*/*/*", max_age="10h"),
            GateSpec(id="one", requires=PING, matrix="shop", max_age="4h"),
            GateSpec(id="loose", requires=PING, allow_unsigned=True, max_age="10h"),
            GateSpec(id="channels.telegram.reconnect", max_age="10h"),
        ]
    )
    configured = {Platform.TELEGRAM: {key.id: key.hash("target", TARGET)}}
    for commit in (None, A, B):
        for hours in (0, 6):
            for targets, texts in (({}, {}), (configured, {"shop": Text("shop.toml", {PING: "d" * 64})})):
                later = now + timedelta(hours=hours)
                context = Context(later, commit=commit, targets=targets, text=texts.get, matrices=(*texts,))
                before, after = ([g.status for g in judge(gates, x, context).gates] for x in (whole, pruned))
                assert before == after


def test_a_bundle_has_gates_proofs_versions_and_only_the_shape_of_the_config(desk):
    desk.configure('[telegram]\nbot = "@shop_bot"\n[hooks]\nprivate_hook = ["private-program"]')
    proof = desk.prove(cell())
    (desk.live / "private-name.json").write_text("private text")
    assert desk.run("proofs", "bundle").code == desk.run("proofs", "bundle", "-o", "b.tar.gz").code == 0
    with zipfile.ZipFile(desk.root / "harness-support.zip") as bundle:
        files = {name: bundle.read(name).decode() for name in bundle.namelist()}
    with tarfile.open(desk.root / "b.tar.gz") as tar:
        assert tar.getnames() == list(files)
    assert files[f"proofs/live/{proof.name}"] == proof.read_text()
    assert json.loads(files["gates-live.json"])["status"] == "fail"
    assert json.loads(files["config-shape.json"])["telegram"] == {"bot": "str"}
    assert "telethon" in files["versions.json"]
    assert not any(word in str(files) for word in ("private", "shop_bot", str(desk.root)))


def test_a_bundle_is_not_written_if_it_would_hold_a_secret(desk, monkeypatch):
    desk.prove(cell("telegram/dm/ping-open-sesame-open-sesame"))
    monkeypatch.setenv("HARNESS_HASH_KEY", "open-sesame-open-sesame")
    done = desk.run("proofs", "bundle")
    assert (done.code, "sesame" in done.text) == (2, False)
    assert not (desk.root / "harness-support.zip").exists()
