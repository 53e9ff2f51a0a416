import json
import shlex
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from harness.config.isolation import Isolation
from harness.config.project import load_project
from harness.core.actions import Action, By
from harness.core.results import Click, ClickSource
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Platform
from harness.drivers.discord.application import open_application
from harness.lemon.probes import click_wait_anywhere
from harness.matrix.load import parse_matrix
from harness.recorder import DEFAULT_PATH, id_hash
from harness.run import operator
from harness.run.execute import execute
from harness.run.request import CheckOptions, Context, RunRequest
from harness.run.slash.cells import with_registration
from harness.sandbox.base import Switches
from harness.sandbox.discord.server import serve
from harness.sandbox.supervisor.command import BotCommand
from tests.support import ROOT, harness

DISCORD = Platform.DISCORD
RECORDING_BOT = shlex.join([sys.executable, str(ROOT / "tests/fixtures/bots/recording_bot.py")])
CLICK = "discord/group/slash_click"


def wait(tmp_path, *more, env=None):
    flags = ("discord", "--sandbox", "--wait-slash-click", "--settle", "100ms", "--json")
    return harness(*flags, *more, cwd=tmp_path, env=env)


def proved_click(tmp_path, run):
    assert (run.code, run.verdicts) == (0, {CLICK: "passed"}), run.text
    return json.loads((tmp_path / run.json["proofs"][0]).read_text())["cells"][0]["click"]


def slash_checks(commands, where="group", timeouts=None):
    check = '[[check]]\nname = "{}"\nwhere = "{}"\n[[check.step]]\nslash = "{}"\ntimeout = "{}"\n'
    text = "".join(check.format(n, where, c, (timeouts or {}).get(n, "30s")) for n, c in commands.items())
    return parse_matrix(text, "clicks.toml")


@pytest.fixture
def in_sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunRequest(load_project(), (DISCORD,), sandbox=True, settle=0.1)


def test_a_public_reply_is_observed_from_outside(tmp_path):
    run = wait(tmp_path)
    assert proved_click(tmp_path, run) == {"source": "observed", "command_verified": True}
    assert "run /media status" in run.err


def test_the_proof_says_when_discord_left_out_the_commands_name(tmp_path):
    run = wait(tmp_path, "--switch", "omit-command-name")
    assert proved_click(tmp_path, run) == {"source": "observed", "command_verified": False}


def test_an_ephemeral_reply_is_proved_by_the_record_and_opens_the_gate(tmp_path):
    run = wait(tmp_path, "--click-record", "out/click.json")
    assert proved_click(tmp_path, run) == {"source": "recorded", "command_verified": True}
    assert json.loads((tmp_path / "out/click.json").read_text())["details"]["ephemeral_response"] is True
    gates = harness("doctor", "--env", "sandbox", "--json", cwd=tmp_path).json["gates"]
    assert {gate["id"]: gate["status"] for gate in gates}["channels.discord.slash_client_click"] == "pass"


def test_a_timeout_explains_the_ephemeral_case(tmp_path):
    run = wait(tmp_path, "--timeout", "1", env={"DEMO_CLICK_RECORD": str(tmp_path / "elsewhere.json")})
    assert run.code == 3
    assert "ephemeral" in run.err


@pytest.mark.anyio
async def test_only_the_fresh_run_of_the_right_command_passes(in_sandbox, monkeypatch):
    async def act(stage, step):
        asking = (
            c for c in reversed(stage.recording.ledger.conversations.values()) if step.lane in c.began.lanes
        )
        sandbox, name = stage.context.sandbox, next(asking).began.cell.check
        if name == "right":
            await sandbox.person_does(
                DISCORD, UserAction(Action.SLASH, step.lane, By.PERSON, "/media status")
            )
        elif name == "another_command":
            await sandbox.person_does(
                DISCORD, UserAction(Action.SLASH, step.lane, By.PERSON, "/checkpoint status")
            )
        elif name == "typed_as_text":
            await sandbox.person_does(
                DISCORD,
                UserAction(
                    Action.SEND, step.lane, By.PERSON, stage.channel.address("/media status", step.lane)
                ),
            )
        elif name == "bots_and_webhooks":
            await sandbox.bystanders_say(
                DISCORD, step.lane, "Media status: images, audio and files are ready."
            )
        return ActionResult()

    async def click_too_early(call):
        if call.cell.check == "stale":
            await call.context.sandbox.person_does(
                DISCORD, UserAction(Action.SLASH, call.lane, By.PERSON, "/media status")
            )

    monkeypatch.setattr(operator, "simulate", act)
    wrong = ["stale", "another_command", "typed_as_text", "bots_and_webhooks"]
    matrix = slash_checks(
        dict.fromkeys(["right", *wrong], "/media status"), "thread", dict.fromkeys(wrong, "2s")
    )
    outcome = await execute(
        replace(in_sandbox, matrices=(matrix,), before_each=click_too_early, per_check_thread=True)
    )
    verdicts = {cell.id.check: cell.reason or cell.status for cell in outcome.results[0].cells}
    assert verdicts == {"right": "passed"} | dict.fromkeys(wrong, "operator_timeout")


@pytest.mark.parametrize(
    ("defect", "timeout", "reason"), [("slow-slash", "60", "too_slow"), ("stuck-slash", "2", "unsettled")]
)
def test_a_late_or_endlessly_deferred_answer_never_passes(tmp_path, defect, timeout, reason):
    bot = f"{shlex.quote(sys.executable)} -m harness.sandbox.demo --defect {defect}"
    run = wait(tmp_path, "--bot-cmd", bot, "--timeout", timeout)
    assert (run.code, run.verdicts[CLICK]) == (1, reason)


UNRESPONSIVE_BOT = """
import discord, os

client = discord.Client(intents=discord.Intents.default())

@client.event
async def on_message(message):
    if message.author != client.user and client.user in message.mentions:
        await message.reply("?", view=discord.ui.View().add_item(discord.ui.Button(label="Go")))

@client.event
async def on_interaction(interaction):
    await interaction.message.edit(content="went")

client.run(os.environ["DISCORD_BOT_TOKEN"])
"""


def test_a_click_that_gets_its_edit_but_no_response_fails_also_on_replay(tmp_path):
    (tmp_path / "bot.py").write_text(UNRESPONSIVE_BOT)
    (tmp_path / "m.toml").write_text(
        '[[check]]\nname = "go"\nwhere = "group"\n[[check.step]]\nsend = "hi"\nexpect.button = "Go"\n'
        '[[check.step]]\nclick = "Go"\nexpect.contains = "went"\n'
    )
    bot = ("--bot-cmd", f"{shlex.quote(sys.executable)} bot.py")
    run = harness(
        "discord", "--sandbox", "--matrix", "m.toml", "--settle", "100ms", "--json", *bot, cwd=tmp_path
    )
    assert run.verdicts == {"discord/group/go": "press_unanswered"}, run.err
    assert harness("replay", "--json", cwd=tmp_path).verdicts == run.verdicts


@pytest.mark.anyio
async def test_the_recorder_writes_only_for_an_answer_that_completed(in_sandbox, tmp_path):
    names = ["balance", "report", "shout", "forgotten"]
    request = replace(
        in_sandbox,
        matrices=(slash_checks({name: f"/shop {name}" for name in names}, timeouts={"forgotten": "2s"}),),
        bot=BotCommand.parse(RECORDING_BOT),
        click_record=tmp_path / DEFAULT_PATH,
        isolation=Isolation(keep_writes=(".",)),
        options=dict.fromkeys(names, CheckOptions(needs_record=True)),
    )
    cells = {cell.id.check: cell for cell in (await execute(request)).results[0].cells}
    assert [cells[name].shown.click for name in names[:2]] == [Click(ClickSource.RECORDED, True)] * 2
    assert cells["forgotten"].status == "blocked"
    assert cells["shout"].reason == "mass_mention"
    record = json.loads((tmp_path / DEFAULT_PATH).read_text())
    assert (record["details"]["command"], record["status"]) == ("shop shout", "failed")
    assert [path.name for path in (tmp_path / DEFAULT_PATH).parent.iterdir()] == [DEFAULT_PATH.name]


@pytest.mark.anyio
async def test_a_record_written_by_another_application_does_not_pass(in_sandbox, tmp_path, monkeypatch):
    path = tmp_path / "click.json"
    record = json.loads((ROOT / "tests/fixtures/click_record/lemon.json").read_text())

    async def another_bot_answers(stage, user_action):
        record["generated_at"] = now = datetime.now(UTC).isoformat()
        record["details"]["application_hash"] = id_hash(now, "application", 111111111111111111)
        path.write_text(json.dumps(record))
        return ActionResult()

    monkeypatch.setattr(operator, "simulate", another_bot_answers)
    matrix = slash_checks({"click": "/media status"}, timeouts={"click": "500ms"})
    (cell,) = (
        (
            await execute(
                replace(in_sandbox, matrices=(matrix,), click_record=path, isolation=Isolation(enabled=False))
            )
        )
        .results[0]
        .cells
    )
    assert cell.status == "blocked"
    assert "another application" in repr(cell.shown.explanation)


@pytest.mark.anyio
@pytest.mark.parametrize("written", [True, False])
async def test_with_no_channel_the_wait_watches_the_record_alone(tmp_path, written):
    path, sample = (
        tmp_path / "click.json",
        json.loads((ROOT / "tests/fixtures/click_record/lemon.json").read_text()),
    )

    def click(_=""):
        path.write_text(json.dumps(sample | {"generated_at": datetime.now(UTC).isoformat()}))

    click()
    async with serve(Switches()) as server:
        probe = click_wait_anywhere(path, "/media status", 0.2, click if written else str)
        result = await probe.run(Context(server.settings(), None))
    assert (result.reason or result.click.source) == (
        "recorded" if written else "discord_slash_client_click_stale"
    )


@pytest.mark.anyio
@pytest.mark.parametrize("in_guild", [False, True])
async def test_registering_changes_only_what_differs_and_only_when_asked(in_sandbox, tmp_path, in_guild):
    ping, pong, other = ({"name": name, "description": "A command"} for name in ("ping", "pong", "other"))
    (tmp_path / "commands.json").write_text(json.dumps([ping, pong]))
    async with serve(Switches()) as server, open_application(server.settings()) as application:
        guild = server.settings().target.guild_id if in_guild else None

        async def check(upsert):
            request = with_registration(in_sandbox, "commands.json", in_guild=in_guild, upsert=upsert)
            return await request.probes[0].run(Context(server.settings(), None))

        before = [await application.upsert_command(schema, guild) for schema in (ping, other)]
        assert "/pong is not registered" in (await check(upsert=False)).explanation.cause
        assert len(await application.commands(guild)) == 2
        assert (await check(upsert=True)).status == "passed"
        after = {command["name"]: command["version"] for command in await application.commands(guild)}
        assert after.keys() == {"ping", "pong", "other"}
        assert all(after[command["name"]] == command["version"] for command in before)
        assert await application.commands(None if guild else server.settings().target.guild_id) == []


def test_the_difference_is_shown_on_the_command_line(tmp_path):
    run = harness(
        "discord", "--sandbox", "--expect-commands", "media status,media purge,shop", "--json", cwd=tmp_path
    )
    assert (run.code, run.verdicts) == (1, {"discord/any/slash_registration": "registration_mismatch"})
    assert "/media purge is not registered" in run.err
    assert "/shop is not registered" in run.err


def test_an_ephemeral_reply_in_a_dm_is_judged(tmp_path):
    checks = (
        f'[[check]]\nname = "{name}"\nwhere = "dm"\n'
        f'[[check.step]]\nslash = "/shop balance"\nexpect.contains = "{text}"\n'
        for name, text in (("right", "your eyes only"), ("wrong", "everybody"))
    )
    (tmp_path / "m.toml").write_text("".join(checks))
    options = ("--matrix", "m.toml", "--timeout", "2s", "--settle", "100ms", "--json")
    run = harness("discord", "--sandbox", "--bot-cmd", RECORDING_BOT, *options, cwd=tmp_path)
    assert run.verdicts == {"discord/dm/right": "passed", "discord/dm/wrong": "wrong_text"}, run.text
