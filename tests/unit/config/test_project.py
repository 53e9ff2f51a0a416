from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.config import links
from harness.config.credentials import API_ID, CREDENTIALS, DISCORD_SENDER
from harness.config.project import load_project
from harness.config.resolve import TargetFlags, configured, target
from harness.config.secrets import load_secrets
from harness.core.values import Platform
from harness.drivers.settings import DiscordTarget, TelegramTarget
from harness.errors import InputError
from tests.support import ROOT

GROUP = "-1001234567890"


def project(text):
    Path("harness.toml").write_text(text)
    return load_project()


def test_with_no_file_there_are_defaults(folder):
    found = load_project()
    assert (found.root, found.proof_dir, found.gates, configured(found)) == (
        folder,
        folder / "proofs",
        (),
        [],
    )


def test_a_decimal_number_where_text_is_wanted_is_kept_as_typed():
    found = project("timeout = 1.50\n[vars]\nrelease = 1.10\nbuild = 12e345")
    assert (found.timeout, found.vars) == (1.5, {"release": "1.10", "build": "12e345"})


def test_values_are_read_as_people_type_them(folder):
    found = project(
        """
        platforms = [" Telegram ", "ｔｅｌｅｇｒａｍ"]
        matrices = ["Smoke", 'my checks\\café.toml']
        timeout = 90
        jobs = "4"
        [vars]
        order = 7
        [hooks]
        one = "./restart.sh"
        two = { command = ["sleep", 1], timeout = "2m" }
        [sandbox]
        bot_cmd = ["python", "my bot.py"]
        [telegram]
        bot = " My_Bot "
        group = -1001234567890
        topics = "35"
        sender = "BOT"
        """
    )
    assert found.matrices == ("smoke", "my checks/café.toml")
    assert (found.timeout, found.jobs, found.vars) == (90, 4, {"order": "7"})
    assert {name: (hook.command, hook.timeout) for name, hook in found.hooks.items()} == {
        "one": (("./restart.sh",), 60),
        "two": (("sleep", "1"), 120),
    }
    assert found.bot_cmd == "python 'my bot.py'"
    assert configured(found) == [Platform.TELEGRAM]
    assert target(found, Platform.TELEGRAM) == TelegramTarget("@my_bot", GROUP, (35,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[telegram]\ngruop = "x"', "(?s):2: unknown key `gruop`.*`group`"),
        ('[discord]\nbot_token = "x"', "(?s):2: .*secrets.toml"),
        ('[discord]\napi_url = "http://127.0.0.1:1"', ":2: .*only to the real service"),
        ('[discord]\nsender = "user"', ":2: .*forbids"),
        ("[discord]\nchannel_id = 1.2e17", ":2: .*written in full"),
        ("[telegram]\ngroup = 1234567890", ":2: .*negative"),
        ('[hooks]\nrestart = "make restart"', ":2: .*no shell"),
        ("[hooks]\nrestart = []", ":2: .*at least 1"),
        ('[[gate]]\nid = "a"\nrequires = "*/*/a"\n' * 2, ":5: two gates"),
    ],
)
def test_a_mistake_gets_its_line(text, message):
    with pytest.raises(InputError, match=message):
        project(text)


def test_flags_beat_the_environment_which_beats_the_file(monkeypatch):
    monkeypatch.setenv("HARNESS_TIMEOUT", "5s")
    monkeypatch.setenv("HARNESS_SETTLE", "")
    found = project(f'timeout = 1\nsettle = 2\n[telegram]\nbot = "@file_bot"\ngroup = {GROUP}\ntopics = 9')
    monkeypatch.setenv("HARNESS_TELEGRAM_BOT", "@env_bot")
    monkeypatch.setenv("HARNESS_TELEGRAM_TOPICS", "35, 36")
    assert (found.timeout, found.settle) == (5, 2)
    assert target(found, Platform.TELEGRAM) == TelegramTarget("@env_bot", GROUP, (35, 36))
    flags = TargetFlags(bot="flag_bot", topics=("7",))
    assert target(found, Platform.TELEGRAM, flags) == TelegramTarget("@flag_bot", GROUP, (7,))


def test_a_bad_flag_or_variable_is_named(monkeypatch):
    with pytest.raises(InputError, match=r"^--channel-id: "):
        target(load_project(), Platform.DISCORD, TargetFlags(channel_id="#general"))
    monkeypatch.setenv("HARNESS_JOBS", "0")
    with pytest.raises(InputError, match=r"^HARNESS_JOBS must be at least 1"):
        load_project()


def test_threads_do_not_follow_to_another_chat():
    found = project(
        f"[telegram]\ngroup = {GROUP}\ntopics = 9\n[discord]\nchannel_id = 1\nthreads = 2\nguild_id = 3"
    )
    assert target(found, Platform.TELEGRAM, TargetFlags(group="@other")).topics == ()
    assert target(found, Platform.DISCORD, TargetFlags(channel_id="5")) == DiscordTarget(5)
    assert target(found, Platform.DISCORD, TargetFlags(channel_id="1")).threads == (2,)


@pytest.mark.parametrize(
    ("typed", "group", "topics"),
    [
        ("https://t.me/c/1234567890/35", GROUP, (35,)),
        ("t.me/c/1234567890/35/900?single", GROUP, (35,)),
        ("https://t.me/c/1234567890/900?thread=35", GROUP, (35,)),
        ("https://t.me/c/1234567890/1", GROUP, ()),
        ("https://t.me/c/12345/35", "-1000000012345", (35,)),
        ("https://t.me/My_Group/35", "@my_group", (35,)),
        ("tg://privatepost?channel=1234567890&post=900&topic=35", GROUP, (35,)),
        ("https://web.telegram.org/a/#-1001234567890_35", GROUP, (35,)),
    ],
)
def test_a_topic_link_gives_the_group_and_the_topic(typed, group, topics):
    for flags in (TargetFlags(group=typed), TargetFlags(topics=(typed,))):
        assert target(load_project(), Platform.TELEGRAM, flags) == TelegramTarget(None, group, topics)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (TargetFlags(group="https://t.me/+AbCdEf"), "invite link"),
        (TargetFlags(group=GROUP, topics=("t.me/c/999/35",)), "different groups"),
        (TargetFlags(topics=("t.me/my_group",)), "names no topic"),
        (TargetFlags(bot="123456:key"), "is a token"),
    ],
)
def test_a_target_that_cannot_be_meant_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        target(load_project(), Platform.TELEGRAM, flags)


def test_discord_links_and_mentions_give_ids():
    flags = TargetFlags(
        channel_id="https://ptb.discord.com/channels/11/22/99",
        threads=("https://discord.com/channels/11/33", "<#44>"),
        bot_id="<@55>",
        dm_channel_id="https://discord.com/channels/@me/66",
    )
    assert target(load_project(), Platform.DISCORD, flags) == DiscordTarget(22, 55, 11, (33, 44), 66)


STARTS = ["", "-", "@", "t.me/", "t.me/c/", "tg://", "https://discord.com/channels/", "web.telegram.org/a/#"]


@given(st.sampled_from(STARTS), st.text() | st.text("0123456789/?=_[]-²c"))
def test_any_target_is_read_or_refused_in_our_own_words(start, rest):
    for read in (links.telegram_bot, links.telegram_group, links.telegram_topic, links.discord_channel):
        try:
            assert read(start + rest)
        except ValueError as error:
            assert str(error).startswith(("this ", "a group's", "an invite"))


def test_version_1_files_still_open(monkeypatch):
    monkeypatch.setenv("SENDER_TOKEN", "a.b.c")
    found = load_project(ROOT / "tests/fixtures/config/v1.toml")
    assert (found.matrices[0], found.hooks["seed"].timeout, found.gates[0].max_age) == ("smoke", 120, 86400)
    assert target(found, Platform.TELEGRAM) == TelegramTarget("@my_bot", GROUP, (35,), 5)
    assert target(found, Platform.DISCORD) == DiscordTarget(22, 55, 11, (33,), 66, 77, 77)
    monkeypatch.setenv("HARNESS_SECRETS", str(ROOT / "tests/fixtures/config/v1-secrets.toml"))
    secrets = load_secrets(found)
    assert [each.key for each in CREDENTIALS if not secrets.has(each)] == ["other_session"]
    assert (secrets.text(API_ID), secrets.text(DISCORD_SENDER)) == ("12345", "a.b.c")


def test_a_version_1_file_for_an_agent_still_opens():
    found = load_project(ROOT / "tests/fixtures/config/v1-agent.toml")
    assert (list(found.skip), list(found.notices)) == (
        ["approval*", "discord/*/cancel"],
        ["^No home channel"],
    )
    assert (found.sandbox_model, found.model.port, found.model.shell_tool) == ("scripted", 8099, "run")
