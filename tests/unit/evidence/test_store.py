"""Writing proofs: their format, their keys, the last barrier, and faults on the way to the disk."""

import base64
import errno
import hashlib
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jsonschema
import pytest
from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from harness.core.reasons import Reason, Status
from harness.core.results import TryResult
from harness.core.values import Environment
from harness.drivers.settings import DiscordTarget, TelegramTarget
from harness.errors import InputError
from harness.proof.commit import current_commit, parse_commit
from harness.proof.keys import make_pin
from harness.proof.schema import json_schema
from harness.proof.store import ProofNotWritten, ProofWriter
from harness.redact import Secret
from tests.support import ROOT
from tests.unit.evidence.desk import A, Desk, cell, result, signature_of

SAMPLE = ROOT / "tests" / "fixtures" / "proof"
KEYS = ROOT / "tests" / "fixtures" / "test_only_keys"
SHOP = TelegramTarget("@shop_bot", "-1001234567890")


def open_writer(root, signing=None, hashing=None):
    keys = {"signing_key": signing and Secret(signing), "hash_key": hashing and Secret(hashing)}
    return ProofWriter.open(root, root / "proofs", Environment.LIVE, **keys)


def test_the_envelope_is_a_standard_test_result_attestation(desk):
    path = desk.prove(cell(), cell("telegram/group/ping", "no_reply"))
    envelope = Envelope.from_dict(json.loads(signature_of(path).read_text()))
    public = serialization.load_pem_public_key(desk.run("proofs", "key", "--pem").out.encode())
    envelope.verify([SSlibKey.from_crypto(public)], 1)
    statement = json.loads(envelope.payload)
    assert statement["subject"][0]["digest"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert statement["predicateType"] == "https://in-toto.io/attestation/test-result/v0.1"
    assert statement["predicate"]["result"] == "FAILED"
    assert statement["predicate"]["failedTests"] == ["telegram/group/ping"]


def statement_of(path):
    return json.loads(base64.b64decode(json.loads(signature_of(path).read_text())["payload"]))


@pytest.mark.parametrize("reason", ["rate_limited", "undecided", "no_lane"])
def test_a_run_that_did_not_pass_is_signed_as_failed_and_never_as_warned(desk, reason):
    found = statement_of(desk.prove(cell(reason=reason)))["predicate"]
    assert (found["result"], found["warnedTests"], found["passedTests"]) == ("FAILED", [], [])
    assert found["failedTests"] == ([] if reason == "no_lane" else ["telegram/dm/ping"])


@pytest.mark.parametrize(
    ("commit", "named"), [(A, True), (f"{A}-dirty", False), (A[:8], False), (None, False)]
)
def test_the_commit_is_a_subject_only_if_it_is_what_was_tested(desk, commit, named):
    subjects = statement_of(desk.prove(cell(), commit=commit))["subject"]
    assert subjects[1:] == ([{"digest": {"gitCommit": A}}] if named else [])


@pytest.mark.skipif(not shutil.which("cosign"), reason="cosign is not installed")
def test_the_documented_cosign_command_verifies_a_proof(desk):
    if "v3.0.4" not in subprocess.getoutput("cosign version"):
        pytest.skip("only cosign 3.0.4 is known to do this offline")
    path = desk.prove(cell())
    (desk.root / "harness.pub").write_text(desk.run("proofs", "key", "--pem").out)
    manual = (ROOT / "docs" / "proofs.md").read_text()
    command = manual[manual.index("cosign verify-blob-attestation --") :].partition("```")[0]
    env = {**os.environ, "PROOF": str(path)}
    assert subprocess.run(["sh", "-c", command], cwd=desk.root, env=env).returncode == 0
    path.write_text(path.read_text() + " ")
    assert subprocess.run(["sh", "-c", command], cwd=desk.root, env=env).returncode != 0


def test_a_stored_proof_of_version_1_still_verifies(desk):
    done = desk.run("proofs", "verify", SAMPLE, "--key", SAMPLE / "signer.pem", "--json")
    assert (done.code, len(done.json["proofs"])) == (0, 1)
    jsonschema.validate(json.loads(next(SAMPLE.glob("*.json")).read_text()), json_schema())


def test_stored_keys_keep_their_ids_hashes_and_pins(tmp_path):
    (tmp_path / ".harness").mkdir()
    for name in ("signing.key", "hash.key"):
        shutil.copy(KEYS / name, tmp_path / ".harness")
    writer = open_writer(tmp_path)
    found = {
        "public_key": str(writer.signing_key.public),
        "key_id": writer.signing_key.public.id,
        "hash_key_id": writer.hash_key.id,
        "target_hash": writer.hash("target", SHOP.identity),
        "pin": make_pin(writer.hash_key, SHOP.identity),
        "discord_target_hash": writer.hash("target", DiscordTarget(channel_id=2002, bot_id=1001).identity),
    }
    assert found == json.loads((KEYS / "expected.json").read_text())


def test_every_try_is_in_the_proof_with_the_rate_and_latency(desk):
    tries = [TryResult(Status.PASSED, None, ms, ms) for ms in range(10, 200, 10)]
    tries += [
        TryResult(Status.FAILED, Reason.WRONG_TEXT, 900),
        TryResult(Status.BLOCKED, Reason.RATE_LIMITED),
    ]
    proof = json.loads(desk.prove(replace(cell("telegram/dm/проверка 1"), tries=tuple(tries))).read_text())
    jsonschema.validate(proof, json_schema())
    found = proof["cells"][0]
    assert (len(found["tries"]), found["pass_rate"]) == (21, 0.95)
    assert found["latency_ms"] == {"p50": 100, "p95": 190}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**proof, "text": "hello"}, json_schema())


def test_hashes_depend_on_the_key_and_the_kind(desk, tmp_path):
    other = Desk(tmp_path / "other").writer
    assert len({desk.writer.hash("topic", 35), desk.writer.hash("chat", 35), other.hash("topic", 35)}) == 3
    assert open_writer(desk.root).hash("topic", 35) == desk.writer.hash("topic", 35)
    assert {path.stat().st_mode & 0o777 for path in (desk.root / ".harness").glob("*.key")} == {0o600}


def test_keys_from_secrets_are_read_in_any_usual_form_and_not_saved(desk, tmp_path, monkeypatch):
    private = desk.writer.signing_key.private
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    seed = private.private_bytes_raw()
    desk.prove(cell())
    shutil.rmtree(desk.root / ".harness")
    for form in (seed.hex(), base64.b64encode(seed).decode(), pem, pem.replace("\n", "\\n")):
        assert open_writer(tmp_path, form, "h" * 20).signing_key.public == desk.writer.signing_key.public
        monkeypatch.setenv("HARNESS_SIGNING_KEY", form)
        assert desk.status() == "pass"
    assert not (tmp_path / ".harness").exists()


@pytest.mark.parametrize(
    ("signing", "hashing"), [("no key at all", None), (None, "short"), ("ab" * 32, "ab" * 32)]
)
def test_an_unusable_key_is_refused(tmp_path, signing, hashing):
    with pytest.raises(InputError, match="key"):
        open_writer(tmp_path, signing, hashing)


def test_a_damaged_key_is_reported_and_not_replaced(desk):
    (desk.root / ".harness" / "signing.key").write_text("half")
    with pytest.raises(InputError, match=r"signing\.key"):
        open_writer(desk.root)
    assert (desk.root / ".harness" / "signing.key").read_text() == "half"


@pytest.mark.parametrize("left", [0, 20, 63])
def test_a_hash_key_that_was_cut_short_is_not_taken_for_a_new_one(desk, left):
    os.truncate(desk.root / ".harness" / "hash.key", left)
    with pytest.raises(InputError, match=r"hash\.key is damaged"):
        open_writer(desk.root)


def test_an_unwritable_folder_is_found_on_opening(tmp_path):
    (tmp_path / "proofs").write_text("")
    with pytest.raises(InputError, match="cannot write proofs"):
        open_writer(tmp_path)


def test_the_barrier_is_not_tripped_by_chance(desk):
    Secret("passed")
    chance = cell("telegram/dm/shop_bot step 35", digest="35" + "1234567a" * 7 + "164560", ms=16456)
    private = frozenset({"35", "16456", "1234567", "shop_bot", "@shop_bot", "telegram", "1"})
    assert desk.prove(chance, private=private).exists()


@pytest.mark.parametrize(
    ("leaky", "commit"),
    [
        (cell("telegram/dm/ping hunter2"), None),
        (cell(matrix="group_1234567890"), None),
        (cell("telegram/dm/k3j2h1g0f9", nonces=("k3j2h1g0f9",)), None),
        (cell(ms=1001234567890), None),
        (cell(), "0123456789abcdef" * 2),
    ],
)
def test_the_barrier_stops_a_real_leak_and_does_not_quote_it(desk, leaky, commit):
    Secret("hunter2"), Secret("0123456789abcdef" * 2)
    with pytest.raises(ProofNotWritten, match="would contain") as raised:
        desk.prove(leaky, commit=commit, private=frozenset({"-1001234567890"}))
    assert not any(value in str(raised.value) for value in ("hunter2", "123456789", "k3j2"))
    assert not os.listdir(desk.live)


def test_a_proof_is_never_replaced(desk):
    path = desk.prove(cell(reason="no_reply"), age=1, run="ab")
    with pytest.raises(ProofNotWritten):
        desk.prove(cell(), age=1, run="ab")
    assert sorted(desk.live.iterdir()) == [signature_of(path), path]
    assert desk.status() == "fail"


def snapshots(desk, monkeypatch, work):
    """Copies of the project as `kill -9` would leave it at each step of `work`."""
    copies = []

    def stepping(real):
        def step(*args, **more):
            copies.append(shutil.copytree(desk.root, desk.root.with_name(f"killed-{len(copies)}")))
            return real(*args, **more)

        return step

    with monkeypatch.context() as patch:
        for name in ("fsync", "link", "rename", "unlink"):
            patch.setattr(os, name, stepping(getattr(os, name)))
        work()
    assert len(copies) > 2
    for copy in copies:
        desk.root = copy
        yield desk


def test_a_kill_during_a_write_leaves_the_whole_proof_or_none(desk, monkeypatch):
    desk.prove(cell())
    seen = set()
    for killed in snapshots(desk, monkeypatch, lambda: desk.prove(cell(reason="no_reply"))):
        folder = killed.root / "proofs" / "live"
        signed = len(list(folder.glob("*.intoto.jsonl")))
        assert killed.status(id="proofs.integrity") == "pass"
        assert killed.status() == {1: "pass", 2: "fail"}[signed]
        open_writer(killed.root)
        assert len(list(folder.glob("*.json"))) == signed, "the next run finishes the write"
        seen.add(signed)
    assert seen == {1, 2}


def test_a_kill_during_pruning_changes_no_verdict(desk, monkeypatch):
    desk.prove(cell(reason="no_reply"), age=8 * 86400)
    desk.prove(cell())
    for killed in snapshots(desk, monkeypatch, lambda: desk.run("proofs", "prune")):
        assert killed.run("doctor", "--strict").code == 0


@pytest.mark.parametrize("failing", [0, 2])
def test_a_full_disk_leaves_nothing_half_written(desk, monkeypatch, failing):
    desk.prove(cell())
    before, calls = sorted(desk.live.iterdir()), iter(range(99))

    def fsync(descriptor):
        if next(calls) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ProofNotWritten, match="No space left"):
        desk.prove(cell())
    assert sorted(desk.live.iterdir()) == before


def test_runs_that_start_together_share_one_key_and_lose_no_proof(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(lambda _: open_writer(tmp_path).write(result(cell()), commit=None), range(24)))
    assert len(paths) == 24
    assert Desk(tmp_path).reason(id="proofs.integrity") == "24 proofs verified"


def test_the_commit_is_head_and_says_when_tracked_files_differ(desk):
    def git(*args):
        who = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *args], cwd=desk.root, text=True).strip()

    assert current_commit(desk.root) is None
    proof = desk.prove(cell())
    git("init", "-q"), git("add", "."), git("commit", "-qm", "First")
    head = git("rev-parse", "HEAD")
    proof.unlink()
    assert current_commit(desk.root) == parse_commit("HEAD", desk.root) == head
    git("tag", "20250101")
    assert parse_commit("20250101", desk.root) == parse_commit(head[:5], desk.root) == head
    assert parse_commit("ABCDEF12", desk.root) == "abcdef12"
    desk.configure("# changed")
    assert current_commit(desk.root) == f"{head}-dirty"
    assert desk.run("doctor", "--commit", "").code == 2


@pytest.mark.parametrize("place", [{"dm_channel_id": 5}, {"dm_recipient_id": 5}, {"threads": (5,)}])
def test_two_discord_bots_are_two_targets_also_with_no_channel(place):
    assert DiscordTarget(bot_id=1, **place).identity != DiscordTarget(bot_id=2, **place).identity
