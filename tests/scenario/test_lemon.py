import json
import shlex
import shutil
import sys

import pytest

from harness.lemon import selection
from tests.support import KEEP_WRITES, ROOT, harness

TOPIC = selection.TOPIC
QUICK = (
    "--sandbox",
    "--settle",
    "200ms",
    "--json",
    "--result-path",
    "out/result.json",
    "--proof-path",
    "out/flat.json",
)
# Each failure by timeout takes this long, so these runs have a lane for every check.
FAILING = ("--timeout", "3", "--jobs", "20")
COMMANDS = ("kanban", "checkpoint", "rollback", "media")
LANES = [word for topic in range(101, 113) for word in ("--topic-id", topic)]


class Run:
    def __init__(self, folder, platform, *flags, faults="", defect=None):
        bot = ("--bot-cmd", f"{shlex.quote(sys.executable)} -m harness.sandbox.demo --defect {defect}")
        self.folder = folder
        self.done = harness(
            platform, *QUICK, *flags, *(bot if defect else ()), cwd=folder, env={"DEMO_LEMON_FAULTS": faults}
        )
        assert self.done.code != 2, self.done.text
        self.verdicts = {
            name.rpartition("/")[2].removeprefix(TOPIC).removeprefix(f"{platform}_"): verdict
            for name, verdict in self.done.verdicts.items()
        }
        self.result, self.flat = (
            json.loads((folder / f"out/{name}.json").read_text()) for name in ("result", "flat")
        )

    def check(self, file, ending):
        return next(check for check in getattr(self, file)["checks"] if check["name"].endswith(ending))


@pytest.fixture(scope="module")
def telegram(tmp_path_factory):
    flags = [selector.flag for selector in selection.TELEGRAM]
    pins = [
        "--isolation-topic-id",
        35,
        "--isolation-topic-id",
        7,
        "--isolation-topic-id",
        8,
        "--cancel-topic-id",
        9,
    ]
    topics = ["--topic-id", 35, "--topic-id", 16456, "--restart-topic-id", 35]
    return Run(tmp_path_factory.mktemp("telegram"), "telegram", *flags, *pins, *topics)


@pytest.fixture(scope="module")
def discord(tmp_path_factory):
    flags = [selector.flag for selector in selection.DISCORD]
    flags += [f"--check-{name}-slash-registration" for name in (*COMMANDS, "all")]
    flags += ["--bot-api-smoke", "--wait-slash-client-click-proof", "--check-slash-client-click-proof"]
    flags += ["--bot-token-index", 0, "--sender-bot-token-index", 1, "--channel-id", 1475727417372049419]
    return Run(
        tmp_path_factory.mktemp("discord"),
        "discord",
        *flags,
        "--per-check-thread",
        "--reset-session-between-checks",
    )


def test_every_telegram_check_passes_with_no_hook(telegram):
    assert list(telegram.verdicts.values()) == ["passed"] * 17, telegram.done.text
    assert telegram.done.code == 0


def test_every_discord_check_passes_with_no_hook(discord):
    assert list(discord.verdicts.values()) == ["passed"] * 22, discord.done.text
    assert discord.done.code == 0


def test_checks_run_in_the_topics_that_their_flags_name(telegram):
    round_trips = [
        check for check in telegram.result["checks"] if check["name"] == f"{TOPIC}prompt_round_trip"
    ]
    assert sorted(check["topic_id"] for check in round_trips) == [35, 16456]
    assert telegram.check("result", "cancel")["topic_id"] == 9
    assert len(telegram.check("result", "isolation")["sent_ids"]) == 3


def test_per_check_thread_gives_each_check_its_own(discord):
    names = ("user_inbound_prompt_round_trip", "markdown_code_rendering", "file_delivery", "replay_seed")
    assert len({discord.check("result", name)["channel_id"] for name in names}) == len(names)


def test_a_run_leaves_no_file_of_its_own_and_no_record_for_lemons_doctor(telegram, discord):
    for run in (telegram, discord):
        assert sorted(path.name for path in run.folder.iterdir()) == [".harness", "out", "proofs"]


def test_the_result_file_is_private_and_hands_over_the_seed(telegram, discord):
    for run, key, kind in ((telegram, "reply_id", int), (discord, "restart_reply_id", str)):
        seed = run.check("result", "_seed")
        assert run.result["ok"] is True
        assert (seed["restart_nonce"], seed[key]) == (seed["nonce"], seed["reply_ids"][0])
        assert isinstance(seed[key], kind)
        assert (run.folder / "out/result.json").stat().st_mode & 0o777 == 0o600
        assert seed["nonce"] not in run.done.out


def test_a_sandbox_flat_proof_holds_no_name_that_lemons_doctor_reads(telegram, discord):
    for run, platform in ((telegram, "telegram"), (discord, "discord")):
        flat, text = run.flat, json.dumps(run.flat)
        assert (flat["status"], flat["proof_object"]) == (
            "completed",
            f"sandbox_lemon.{platform}_live_matrix",
        )
        assert flat["completed_count"] == flat["coverage"]["check_count"] == len(run.result["checks"])
        assert all(
            c["name"].startswith("sandbox_") and c["proof_scope"].startswith("sandbox_")
            for c in flat["checks"]
        )
        assert "contains_" not in text
        assert set(flat["cleanup"].values()) == {False}
        assert not [check for check in run.result["checks"] if check["nonce"] and check["nonce"] in text]
    facts = {"marker_seen": True, "directive_leaked": False}
    assert (
        telegram.check("flat", "directive_delivery").items()
        >= (facts | {"telegram_has_document": True}).items()
    )
    assert discord.check("flat", "directive_delivery").items() >= (facts | {"attachment_count": 1}).items()


def test_lemons_checks_open_the_built_in_gates(telegram, discord, tmp_path):
    for run, platform in ((telegram, "telegram"), (discord, "discord")):
        gates = harness("doctor", "--env", "sandbox", "--json", cwd=run.folder).json["gates"]
        own = {gate["id"]: gate["status"] for gate in gates if gate["id"].startswith(f"channels.{platform}.")}
        assert set(own.values()) == {"pass"}, gates


def test_each_telegram_check_fails_when_lemon_gets_it_wrong(tmp_path):
    faults = "swapped-marks,finishes-anyway,silent-approval,no-markup,cut-short"
    faults += ",other-bytes,kanban-leak,restores-nothing"
    flags = [selector.flag for selector in selection.TELEGRAM[1:-2]]
    run = Run(tmp_path, "telegram", "--skip-dm", "--skip-topic", *flags, *LANES, *FAILING, faults=faults)
    assert run.verdicts == {
        "cancel": "forbidden_text",
        "tool_success_rendering": "wrong_text",
        "tool_failure_rendering": "wrong_text",
        "markdown_code_rendering": "wrong_formatting",
        "approval_once": "wrong_text",
        "long_output_chunking": "wrong_text",
        "file_get_document": "attachment_mismatch",
        "generated_media_delivery": "attachment_mismatch",
        "generated_audio_delivery": "attachment_mismatch",
        "media_directive_delivery": "attachment_mismatch",
        "kanban_controls": "forbidden_text",
        "checkpoint_restore": "wrong_effect",
    }
    assert (run.done.code, run.result["ok"]) == (1, False)
    assert (run.flat["status"], run.flat["reason_kind"], run.flat["failed_count"]) == (
        "failed",
        "sandbox_forbidden_text",
        12,
    )
    assert not (tmp_path / "tmp").exists()


def test_each_discord_check_fails_when_lemon_gets_it_wrong(tmp_path):
    faults = "skips-tools,no-markup,cut-short,other-bytes,shows-directive,ignores-trigger,old-commands"
    flags = [selector.flag for selector in selection.DISCORD[5:]]
    flags += [f"--check-{name}-slash-registration" for name in (*COMMANDS, "all")]
    flags += ["--wait-dm-inbound", "--switch", "closed-dms", "--per-check-thread"]
    run = Run(tmp_path, "discord", *flags, *FAILING, faults=faults)
    assert run.verdicts == {
        **{f"{name}_slash_registration": "registration_mismatch" for name in (*COMMANDS, "all")},
        "free_response_message_content_preflight": "passed",
        "dm_prompt_round_trip": "discord_dm_setup_refused",
        "free_response_trigger_round_trip": "discord_no_reply_for_unmentioned_message",
        "markdown_code_rendering": "wrong_formatting",
        "long_output_chunking": "wrong_text",
        "tool_success_failure_rendering": "wrong_text",
        "file_delivery": "attachment_mismatch",
        "generated_media_delivery": "attachment_mismatch",
        "generated_audio_delivery": "attachment_mismatch",
        "media_directive_delivery": "wrong_text",
    }
    assert "/checkpoint restore confirm: type is string, expected boolean" in run.done.err
    assert run.check("flat", "directive_delivery")["directive_leaked"] is True
    assert run.check("flat", "dm_prompt_round_trip")["reason_kind"] == "sandbox_discord_dm_setup_refused"


def test_chunking_fails_a_bot_that_never_splits_and_a_directive_that_stays_fails(tmp_path):
    flags = ["--skip-dm", "--skip-topic", "--topic-long-output", "--topic-media-directive-delivery"]
    run = Run(tmp_path, "telegram", *flags, *FAILING, faults="never-splits,shows-directive")
    assert run.verdicts == {"long_output_chunking": "wrong_text", "media_directive_delivery": "wrong_text"}
    assert run.check("flat", "directive_delivery")["directive_leaked"] is True


def test_the_restart_checks_pass_an_agent_that_has_no_echo_command(tmp_path):
    bot = shlex.join([sys.executable, str(ROOT / "tests/scenario/bots/no_echo_bot.py")])
    run = Run(tmp_path, "telegram", "--skip-dm", "--skip-topic", "--topic-restart-verify", "--bot-cmd", bot)
    assert run.verdicts == {"restart_seed": "passed", "restart_dedupe": "passed"}


@pytest.mark.parametrize(
    ("platform", "flags"),
    [
        ("telegram", ["--topic-isolation", "--topic-restart-seed"]),
        ("discord", ["--wait-user-inbound", "--wait-thread-inbound", "--wait-dm-inbound", "--restart-seed"]),
    ],
)
def test_the_round_trips_fail_for_a_bot_that_answers_twice(tmp_path, platform, flags):
    run = Run(tmp_path, platform, *flags, "--settle", "1s", "--per-check-thread", defect="twice")
    assert list(run.verdicts.values()) == ["duplicate_reply"] * 4
    seed = run.check("result", "_seed")
    assert seed.get("reply_id") is seed.get("restart_reply_id") is None


@pytest.mark.parametrize(
    ("platform", "flags", "check"),
    [
        ("telegram", ["--skip-dm", "--skip-topic", "--topic-restart-verify"], "restart_dedupe"),
        ("discord", ["--restart-verify", "--restart-runtime-confirmed"], "restart_replay_verify"),
    ],
)
def test_a_fresh_sandbox_seeds_restarts_and_catches_a_replay(tmp_path, platform, flags, check):
    run = Run(
        tmp_path, platform, *flags, "--restart-nonce", "earlier", "--restart-reply-id", 5, defect="replay"
    )
    assert run.verdicts[check] == "duplicate_reply"


def test_the_probes_fail_without_the_intent_or_the_permission_to_post(tmp_path):
    switches = ("--switch", "no-content-intent", "--switch", "deny=send_messages")
    run = Run(tmp_path, "discord", "--wait-free-response-trigger", "--bot-api-smoke", *switches)
    assert run.verdicts == {
        "bot_api_smoke_not_inbound_proof": "missing_permission",
        "free_response_message_content_preflight": "discord_message_content_intent_or_delivery",
        "free_response_trigger_round_trip": "not_run",
    }


def test_the_manual_matrix_stops_at_its_first_failure_and_a_person_sends(tmp_path):
    run = Run(
        tmp_path, "discord", "--manual-matrix", "--bot-token-index", 0, "--timeout", 2, faults="no-markup"
    )
    assert list(run.verdicts.values()) == ["passed", "wrong_formatting", "not_run", "not_run", "not_run"]
    assert (run.flat["skipped_count"], run.flat["coverage"]["non_bot_user_sender"]) == (3, True)


def test_a_run_does_not_pass_without_a_check_that_a_flag_asked_for(tmp_path):
    flags = ["--wait-user-inbound", "--wait-thread-inbound", "--switch", "sender-deny=create_public_threads"]
    run = Run(tmp_path, "discord", *flags)
    assert list(run.verdicts.values()) == ["passed", "no_lane"]
    assert (run.done.code, run.result["ok"], run.flat["status"]) == (3, False, "skipped")


def test_registering_repairs_one_command_and_a_refused_reset_blocks(tmp_path):
    flags = ["--register-kanban-slash-command", "--check-rollback-slash-registration"]
    flags += ["--wait-user-inbound", "--reset-session-between-checks"]
    run = Run(tmp_path, "discord", *flags, faults="old-commands,refuses-reset")
    assert run.verdicts == {
        "kanban_slash_registration": "passed",
        "rollback_slash_registration": "registration_mismatch",
        "user_inbound_prompt_round_trip": "hook_failed",
    }


def test_the_click_wait_fails_for_an_answer_that_never_finishes(tmp_path):
    run = Run(tmp_path, "discord", "--wait-slash-client-click-proof", "--timeout", 1, faults="never-finishes")
    assert run.verdicts == {"slash_client_click_proof_wait": "discord_slash_client_click_missing"}


def test_a_click_record_is_checked_with_no_credentials_and_opens_no_gate(tmp_path):
    def check():
        return harness(
            "discord", "--check-slash-client-click-proof", "--proof-path", "flat.json", cwd=tmp_path
        )

    assert check().code == 3
    assert (
        json.loads((tmp_path / "flat.json").read_text())["reason_kind"]
        == "discord_slash_client_click_missing"
    )
    record = tmp_path / ".lemon/proofs/discord-slash-client-click-proof-latest.json"
    record.parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/click_record/lemon.json", record)
    assert check().code == 0
    flat = json.loads((tmp_path / "flat.json").read_text())
    assert (flat["status"], flat["coverage"]["contains_slash_client_click"]) == ("completed", True)
    gates = {gate["id"]: gate["status"] for gate in harness("doctor", "--json", cwd=tmp_path).json["gates"]}
    assert gates["channels.discord.slash_client_click"] == "warn"


def test_list_channels_prints_ids_and_judges_nothing(tmp_path):
    run = harness("discord", "--sandbox", "--list-channels", cwd=tmp_path)
    assert run.code == 0
    assert all(channel["id"].isdigit() and channel["name"] for channel in run.json["channels"] or [{}])
    assert not (tmp_path / "proofs").exists()


def test_a_users_hooks_get_the_thread_and_the_mode_is_cleared_after_a_failure(tmp_path):
    log = "import os, sys; print(sys.argv[1], *map(os.environ.get, sys.argv[2:]), file=open('log', 'a'))"
    names = ["HARNESS_THREAD_ID", "HARNESS_VAR_ACCOUNT_ID"]
    hooks = (
        f"lemon_trigger_{mode} = {json.dumps([sys.executable, '-c', log, mode, *names])}"
        for mode in ("all", "clear")
    )
    (tmp_path / "harness.toml").write_text(KEEP_WRITES + "\n".join(["[hooks]", *hooks]))
    bot = shlex.join([sys.executable, str(ROOT / "tests/fixtures/bots/recording_bot.py")])
    run = Run(
        tmp_path,
        "discord",
        "--wait-free-response-trigger",
        "--account-id",
        "work",
        "--bot-cmd",
        bot,
        "--timeout",
        1,
    )
    thread = run.check("result", "trigger_round_trip")["channel_id"]
    assert run.done.code == 1
    assert (tmp_path / "log").read_text() == f"all {thread} work\nclear {thread} work\n"
