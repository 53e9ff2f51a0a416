"""Three published agents, unmodified, from the manual's recipes. `scripts/test agents` runs this."""

import os
import re
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import tomlkit
from anyio.from_thread import start_blocking_portal

from harness.core.model import ModelOptions, ScriptLine
from harness.matrix.load import load_matrix
from harness.sandbox.model.cues import newest_turn
from harness.sandbox.model.server import serve
from tests.support import harness

WAITS = ("--var", "quiet=3s", "--var", "work_seconds=12", "--var", "watch=5s")
# Its first answers can take minutes on a busy machine.
OPENCLAW_WAITS = ("--var", "quiet=5s", "--var", "work_seconds=20", "--var", "watch=5s", "--timeout", "4m")
BASIC = ("smoke", "agent", "restart")
NOT_OFFERED = ("left_out", "not_served", "passed")

# docs/model.md says where in the agent's source each of these comes from.
FAULTS = {
    "nanobot": {
        "*/model_error": "raw_error",
        "*/model_throttled": "raw_error",
        "*/full_context": "raw_error",
        "*/token_limit": "not_as_said",
        "telegram/parallel_streams": "not_as_said",
        "discord/long_code": "broken_code_fence",
        "discord/long_listing": "broken_code_fence",
        "discord/cancel": "forbidden_text",
        "discord/quoted_message": "wrong_context",
    },
    "hermes": {
        "discord/empty_answer": "wrong_count",
        "discord/model_error": "duplicate_reply",
        "discord/model_throttled": "duplicate_reply",
        "telegram/table": "not_as_said",
    },
    "openclaw": {"telegram/long_code": "wrong_text", "discord/cancel": "forbidden_text"},
}


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this with `scripts/test agents`."


def environment(agent):
    installed = Path(sys.prefix, "agents", agent)
    env = {"PATH": f"{installed}/bin{os.pathsep}{os.environ['PATH']}", "no_proxy": "*"}
    if agent == "openclaw":
        # It needs a newer Node than most machines have, and its home holds its Discord plugin.
        programs = (f"{installed}/node_modules/.bin", f"{installed.parent}/node/bin", os.environ["PATH"])
        env |= {"PATH": os.pathsep.join(programs), "HOME": f"{installed}/home"}
    return env


@pytest.fixture
def run(tmp_path):
    def run(agent, command, *args, matrices=(), change=lambda recipe: recipe):
        recipe = (Path(__file__).parent / f"{agent}.toml").read_text()
        (tmp_path / "harness.toml").write_text(change(recipe))
        chosen = [word for name in matrices for word in ("--matrix", name)]
        done = harness(
            command, "--sandbox", "--json", *chosen, *args, cwd=tmp_path, env=environment(agent), timeout=1200
        )
        print(done.err)
        return done

    return run


def faults(done):
    cells = (cell for cell in done.json["cells"] if (cell["reason"] or cell["status"]) not in NOT_OFFERED)
    return {f"{cell['platform']}/{cell['check']}": cell["reason"] for cell in cells}


def known(agent):
    both = ("telegram", "discord")
    return {name.replace("*", platform): why for name, why in FAULTS[agent].items() for platform in both}


def test_hermes_fails_only_for_its_faults(run):
    found = faults(run("hermes", "run", *WAITS, matrices=(*BASIC, "relay")))
    # On Telegram it edits one status message for the whole group, so only one topic is told twice.
    by_chance = {name for name in found if re.match("telegram/(model_|empty_)|discord/model_hangs", name)}
    assert {found.pop(name) for name in by_chance} <= {"duplicate_reply", "wrong_count"}
    assert found == known("hermes")


def test_nanobot_fails_only_for_its_faults(run):
    # Its Telegram topics share one stream buffer, which would spoil other checks by chance.
    found = faults(run("nanobot", "run", *WAITS, "--jobs", "1", matrices=(*BASIC, "relay")))
    assert found.pop("telegram/isolation", "wrong_text") in ("wrong_text", "wrong_place", "no_reply")
    assert found.keys() == known("nanobot").keys()
    assert found | {"telegram/parallel_streams": "not_as_said"} == known("nanobot")


def test_openclaw_fails_only_for_its_faults(run):
    done = run("openclaw", "run", *OPENCLAW_WAITS, "--spread", "--jobs", "8", matrices=(*BASIC, "relay"))
    assert faults(done) == known("openclaw")


ALLOW_READING_MARKS = """
echo '{version: 1, agents: {"*": {allowlist: [{pattern: "mkdir"}, {pattern: "ls"}, {pattern: "cut"},
  {pattern: "sha256sum"}]}}}' | openclaw approvals set --stdin"""
APPROVERS = """execApprovals: {enabled: true, target: "channel",
  approvers: ["'$(echo $HARNESS_USER_IDS | sed 's/,/","/g')'"]}"""


def with_approvals(recipe):
    """As the manual says."""
    return (
        recipe.replace('skip = ["approval*"]', "")
        .replace("toolSearch: false", 'toolSearch: false, exec: {security: "allowlist", ask: "on-miss"}')
        .replace("dmPolicy:", f"{APPROVERS}, dmPolicy:")
        .replace("exec openclaw", f"{ALLOW_READING_MARKS}\nexec openclaw")
    )


def test_openclaw_asks_before_it_runs_a_command(run):
    options = ("--check", "approval*", "--spread", *OPENCLAW_WAITS)
    done = run("openclaw", "run", *options, matrices=["agent"], change=with_approvals)
    assert [*done.verdicts.values()] == ["passed"] * 6


def test_openclaw_shares_every_dm_unless_it_is_told_not_to(run):
    def by_default(recipe):
        return recipe.replace('dmScope: "per-peer"', "")

    done = run("openclaw", "telegram", "--check", "separate_dms", matrices=["relay"], change=by_default)
    assert faults(done) == {"telegram/separate_dms": "wrong_context"}


def test_hermes_spoils_long_code_when_it_streams(run):
    def streaming(recipe):
        return recipe.replace("approvals:", "streaming: {enabled: true}, approvals:")

    done = run("hermes", "discord", "--check", "long_code", matrices=["agent"], change=streaming)
    assert faults(done)["discord/long_code"] in ("broken_code_fence", "duplicate_reply")


@pytest.mark.parametrize(("agent", "losing"), [("nanobot", ["discord"]), ("hermes", ["discord", "telegram"])])
def test_a_prompt_sent_during_downtime_is_lost(run, agent, losing):
    done = run(agent, "run", *WAITS, "--check", "restart_downtime", "--timeout", "30s", matrices=["restart"])
    assert faults(done) == {f"{platform}/restart_downtime": "no_reply" for platform in losing}


@pytest.mark.soak
@pytest.mark.parametrize("again", range(5))
def test_hermes_passes_every_time(run, again):
    assert faults(run("hermes", "run", *WAITS, matrices=BASIC)) == {}


@pytest.mark.soak
@pytest.mark.parametrize(
    ("matrix", "check"),
    [
        (name, check.name)
        for name in BASIC
        for check in load_matrix(name).checks
        if not (check.table.opt_in or re.match("file_download|generated_", check.name))
    ],
)
def test_hermes_passes_each_check_alone(run, matrix, check):
    done = run("hermes", "run", *WAITS, "--check", check, matrices=[matrix])
    assert (done.code, faults(done)) == (0, {})


# --- Runs that once passed and must not. Here the model is the agent's own, of which the judge knows nothing.


@contextmanager
def own_model(answer):
    """Yields a change to a recipe that points the agent at a model which answers so."""

    async def manual_model(called):
        return answer(called)

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(serve(ModelOptions())) as model:
        model.manual_model = manual_model

        def change(recipe):
            table = tomlkit.parse(recipe).unwrap()
            exports = f"export HARNESS_MODEL_URL={model.url}/v1 OPENAI_API_KEY=none\n"
            sandbox = {
                "bot_cmd": exports + table["sandbox"]["bot_cmd"],
                "allow_hosts": [model.url.removeprefix("http://")],
            }
            return tomlkit.dumps({**table, "sandbox": sandbox})

        yield change


def obey(turn):
    asked = re.findall(r"word ([A-Z]+), a space and\s+the code (\w+)", turn)
    return " ".join(asked[-1]) if asked else "Yes."


def without_notices(change):
    return lambda recipe: change(re.sub("notices = .*\n", "", recipe))


def test_a_model_that_is_down_does_not_pass_smoke(run):
    with own_model(lambda _: ScriptLine(fails="500")) as change:
        done = run("nanobot", "run", "--level", "1", "--jobs", "1", matrices=["smoke"], change=change)
    assert set(done.verdicts.values()) == {"raw_error"}


def test_a_notice_does_not_stand_for_a_model_that_hangs(run):
    def patient(recipe):
        return change(recipe.replace("HERMES_STREAM_READ_TIMEOUT=5", ""))

    options = ("--level", "1", "--timeout", "25s")
    with own_model(lambda _: ScriptLine(fails="hang")) as change:
        declared = run("hermes", "run", *options, matrices=["smoke"], change=patient)
        undeclared = run("hermes", "run", *options, matrices=["smoke"], change=without_notices(patient))
    assert set(declared.verdicts.values()) == {"no_reply"}
    assert re.search(r"takes any message.*\n.*No home channel", undeclared.err)


def test_a_cancel_that_lets_the_job_end_fails(run):
    options = ("--check", "cancel", *WAITS, "--var", "cancel=/status")
    assert faults(run("hermes", "telegram", *options, matrices=["agent"])) == {
        "telegram/cancel": "forbidden_text"
    }


def test_a_command_that_ran_before_its_button_fails(run):
    def runs_first(called):
        turn = newest_turn(called.messages)
        since = max(at for at, told in enumerate(called.messages) if told.role == "user")
        outputs = sum(told.role == "tool" for told in called.messages[since:])
        if not (command := re.search("`([^`]+)`", turn)):
            asked = [told.text for told in called.messages if "word RAN" in told.text]
            return ScriptLine(obey(asked[-1]) if "Approve" in turn else "Understood.")
        if not outputs:
            return ScriptLine(runs=command[1])
        if "my approval" not in turn:
            return ScriptLine(f"```\n{{result}}\n```\n{obey(turn)}")
        ask = '{"content": "May I?", "buttons": [["Approve once", "Deny"]]}'
        return ScriptLine(calls="message", arguments=ask) if outputs == 1 else ScriptLine("Waiting.")

    def with_buttons(recipe):
        return change(recipe.replace('"allowFrom"', '"inlineKeyboards": true, "allowFrom"'))

    options = ("--check", "approval", "--check", "approval_denied", "--var", "approval_command=true", *WAITS)
    with own_model(runs_first) as change:
        done = run("nanobot", "telegram", *options, "--jobs", "1", matrices=["agent"], change=with_buttons)
    assert faults(done) == dict.fromkeys(("telegram/approval", "telegram/approval_denied"), "forbidden_text")
    assert "ef8af602e17024fb" in done.err


def test_a_slow_agent_with_no_gating_fails_mention_gating(run):
    def ungated(recipe):
        return change(recipe.replace("MENTION=true", "MENTION=false").replace("TIMEOUT=5", "TIMEOUT=60"))

    with own_model(lambda called: ScriptLine(obey(newest_turn(called.messages)), after=12)) as change:
        done = run("hermes", "telegram", "--check", "mention_gating", matrices=["agent"], change=ungated)
    assert faults(done) == {"telegram/mention_gating": "unexpected_reply"}


def test_two_equal_answers_after_a_notice_are_no_duplicate(run):
    with own_model(lambda _: ScriptLine("Hello, how can I help?")) as change:
        options = ("--check", "keeps_answering")
        done = run("hermes", "run", *options, matrices=["smoke"], change=without_notices(change))
    assert set(done.verdicts.values()) == {"passed"}
