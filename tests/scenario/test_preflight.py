import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from harness.cli.preflight import preflight
from harness.core.values import SenderKind
from harness.drivers.discord import preflight as discord
from harness.drivers.findings import Status, Survey
from harness.drivers.telegram import preflight as telegram
from harness.errors import InputError
from harness.redact import Secret
from harness.sandbox.base import Switches
from harness.sandbox.discord.server import serve as serve_discord
from harness.sandbox.telegram.server import serve as serve_telegram
from tests.support import harness

INVITE = "https://discord.com/oauth2/authorize?client_id="


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(arguments):
    done = CliRunner().invoke(
        preflight,
        ["--sandbox", "--json", "--platform", *arguments.split()],
        standalone_mode=False,
        catch_exceptions=False,
    )
    return done.return_value, json.loads(done.stdout)


def failures(survey):
    return [finding.subject for finding in survey.findings if finding.status is Status.FAIL]


def test_a_good_set_up_passes_and_lists_its_chats(tmp_path):
    done = harness("preflight", "--sandbox", "--json", cwd=tmp_path)
    assert (done.code, done.json["status"], done.json["environment"]) == (0, "passed", "sandbox")
    assert {finding["status"] for finding in done.json["findings"]} == {"pass"}
    chats = {(chat["platform"], chat["kind"], chat["name"]): chat for chat in done.json["chats"]}
    topic, forum = chats["telegram", "topic", "Topic 35"], chats["telegram", "forum", "Sandbox Group"]
    assert (topic["id"], topic["parent"]) == ("35", forum["id"])
    assert chats["discord", "thread", "thread-1"]["parent"] == chats["discord", "channel", "#general"]["id"]


@pytest.mark.parametrize(
    ("arguments", "subject", "words"),
    [
        ("telegram --switch privacy-mode", "privacy_mode", "/setprivacy"),
        ("telegram --switch no-forum", "forum", "Turn on Topics"),
        ("telegram --topic 35 --topic 999", "topics", "no topic 999"),
        ("telegram --switch bot-absent", "bot_membership", "https://t.me/sandbox_bot?startgroup"),
        ("telegram --switch sender-absent", "sender_membership", "Join it"),
        ("telegram --group -1009999999999", "sender_membership", "no such group"),
        ("telegram --bot @missing_bot", "target", "finds no bot @missing_bot"),
        ("telegram --switch deny=attach_files", "bot_permissions", "Send Files"),
        ("telegram --switch sender-deny=send_messages", "sender_permissions", "Send Messages"),
        ("telegram --switch revoked --switch faults-for=bot", "bot_token", "@BotFather"),
        ("telegram --switch revoked --switch faults-for=sender", "session", "harness login"),
        ("telegram --switch clock-skew=2m", "clock", "behind"),
        ("telegram --switch clock-skew=-10m", "clock", "ahead of"),
        ("telegram --sender bot --switch privacy-mode", "privacy_mode", "/setprivacy"),
        ("telegram --sender bot --switch no-forum", "forum", "Turn on Topics"),
        ("telegram --sender bot --switch bot-absent", "bot_membership", "t.me/sandbox_bot?startgroup"),
        ("telegram --sender bot --switch sender-absent", "sender_membership", "sandbox_sender_bot?start"),
        ("telegram --sender bot --switch deny=attach_files", "bot_permissions", "Send Files"),
        ("telegram --sender bot --switch revoked --switch faults-for=sender", "sender_token", "@BotFather"),
        ("telegram --sender bot --switch clock-skew=2m", "clock", "behind"),
        ("discord --switch no-content-intent", "bot_content_intent", "Privileged Gateway Intents"),
        ("discord --switch sender-no-content-intent", "sender_content_intent", "Privileged Gateway Intents"),
        ("discord --switch bot-absent", "bot_membership", INVITE),
        ("discord --switch sender-absent", "sender_membership", INVITE),
        ("discord --switch deny=attach_files", "bot_permissions", "#general: Attach Files."),
        ("discord --switch deny=view_channel", "bot_permissions", "#general: View Channel."),
        ("discord --switch sender-deny=read_message_history", "sender_permissions", "Read Message History"),
        ("discord --switch revoked --switch faults-for=bot", "bot_token", "DISCORD_BOT_TOKEN"),
        ("discord --switch revoked --switch faults-for=sender", "sender_token", "DISCORD_SENDER_BOT_TOKEN"),
        ("discord --channel-id 123456789012345678", "target", "does not exist"),
        ("discord --thread-id 123456789012345678", "target", "no thread"),
        ("discord --switch clock-skew=2m", "clock", "behind"),
    ],
)
def test_each_staged_mistake_is_named_with_its_fix(arguments, subject, words):
    code, report = check(arguments)
    failed = [finding for finding in report["findings"] if finding["status"] == "fail"]
    assert (code, {finding["id"] for finding in failed}) == (1, {subject})
    assert all(finding["fix"] for finding in failed)
    assert words in " ".join(f"{finding['detail']} {finding['fix']}" for finding in failed)


def test_two_absent_bots_each_get_an_invitation():
    _, report = check("discord --switch bot-absent --switch sender-absent")
    fixes = {finding["id"]: finding["fix"] for finding in report["findings"]}
    assert INVITE in fixes["bot_membership"] != fixes["sender_membership"]


def test_an_allowed_mistake_only_warns():
    code, report = check("telegram --switch privacy-mode --allow privacy_mode")
    assert code == 0
    assert [finding["id"] for finding in report["findings"] if finding["status"] == "warn"] == [
        "privacy_mode"
    ]


def test_a_platform_that_cannot_be_asked_is_blocked():
    code, report = check("discord --switch throttle=1 --switch retry-after=1h")
    assert (code, report["status"]) == (3, "blocked")


def test_with_no_credentials_it_says_how_to_go_on():
    with pytest.raises(InputError, match=r"(?s)no credentials.*--sandbox"):
        CliRunner().invoke(preflight, [], catch_exceptions=False)


@pytest.mark.anyio
@pytest.mark.parametrize(("serve", "module"), [(serve_telegram, telegram), (serve_discord, discord)])
async def test_one_bot_in_both_roles_is_refused(serve, module):
    async with serve(Switches()) as server:
        settings = server.settings(SenderKind.BOT)
        await module.inspect(replace(settings, sender_token=settings.bot_token), survey := Survey())
    assert failures(survey) == ["distinct_bots"]


@pytest.mark.anyio
async def test_on_telegram_nothing_happens_in_any_chat():
    events = []
    async with serve_telegram(Switches()) as server:
        server.world.listeners.append(events.append)
        for sender in (SenderKind.USER, SenderKind.BOT):
            await telegram.inspect(server.settings(sender), survey := Survey())
            assert survey.findings
            assert not failures(survey)
    assert events == []


@pytest.mark.anyio
async def test_on_discord_it_only_reads_and_opens_the_dm():
    calls = []
    async with serve_discord(Switches()) as server:
        server.observe(calls.append)
        await discord.inspect(server.settings(), Survey())
    assert [call.route for call in calls if call.method != "GET"] == ["/users/@me/channels"]


@pytest.mark.anyio
async def test_with_no_target_it_still_lists_the_chats():
    for serve, module in [(serve_telegram, telegram), (serve_discord, discord)]:
        async with serve(Switches()) as server:
            settings = server.settings()
            await module.inspect(replace(settings, target=type(settings.target)()), survey := Survey())
        assert not failures(survey)
        assert {"topic", "thread"} & {chat.kind for chat in survey.chats}


@pytest.mark.anyio
async def test_a_bot_whose_token_is_unknown_is_looked_up_by_the_sender():
    async with serve_discord(Switches(deny=frozenset({"send_messages"}))) as server:
        await discord.inspect(replace(server.settings(), bot_token=None), survey := Survey())
    assert failures(survey) == ["bot_permissions"]


@pytest.mark.anyio
async def test_a_mistyped_token_is_refused_and_not_shown():
    token = "7120045519:" + "x" * 35
    async with serve_telegram(Switches()) as server:
        await telegram.inspect(replace(server.settings(), bot_token=Secret(token)), survey := Survey())
    assert failures(survey) == ["bot_token"]
    assert token not in repr(survey)


@pytest.mark.anyio
async def test_a_second_bot_that_would_miss_answers_is_named():
    async with serve_telegram(Switches(privacy_mode=True)) as server:
        settings = server.settings(SenderKind.BOT)
        swapped = replace(
            settings,
            target=replace(settings.target, bot="@sandbox_sender_bot"),
            sender_token=settings.bot_token,
            bot_token=None,
        )
        await telegram.inspect(swapped, survey := Survey())
    assert failures(survey) == ["sender_privacy_mode"]


@pytest.mark.anyio
async def test_a_closed_topic_is_named():
    async with serve_telegram(Switches()) as server:
        server.world.group.topics[35].closed = True
        await telegram.inspect(server.settings(), survey := Survey())
    assert failures(survey) == ["topics"]
