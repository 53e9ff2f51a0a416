"""Loading the keys for effects, people, set-up and outside APIs."""

import pytest

from harness.core.actions import Reach
from harness.core.values import Place, Platform
from harness.errors import InputError
from harness.matrix.load import parse_matrix

PING = 'send = "ping"\nexpect.reply = true'


def load(step=PING, head="", top=""):
    return parse_matrix(f'{top}\n[[check]]\nname = "it"\n{head}\n[[check.step]]\n{step}\n', "m.toml").checks[
        0
    ]


@pytest.mark.parametrize(
    ("step", "head", "words"),
    [
        ('send = "x"\nexpect.member = {}', "", "give `state`"),
        ('send = "x"\nexpect.member.state = "baned"', "", "banned"),
        ('send = "x"\nexpect.member = { role = "A", no_role = "A" }', "", "both"),
        ('send = "x"\nexpect.member.role = "A"', 'platforms = "telegram"', "Telegram has no roles"),
        ('send = "x"\nexpect.elsewhere.place = "logs"', "", "owner"),
        ('send = "x"\nexpect.elsewhere = "dm"', 'where = "dm"', "not elsewhere"),
        ('send = "x"\nexpect.elsewhere = { place = "log", matches = "(" }', "", "regular expression"),
        ('join = true\nexpect.prompt = "deleted"', "", "leaves no prompt"),
        ('wait = "1s"\nexpect.prompt = "deleted"', "", "no step so far"),
        ('send = "x"\nexpect.hook = "restart"', "", "asserts nothing"),
        (f"{PING}\ntimes = 2", "", "goes with `click`"),
        ("migrate = true\nexpect.reply = true", 'where = "dm"', "only a group"),
        (PING, 'profile.name = "Zoë"', "no step has"),
        (f'{PING}\nby = "other"', 'profile.language = "German"', "language tag"),
        (f'{PING}\nhttp.url = "api.example/x"', "", "not an address"),
        (f'{PING}\nhttp.url = "https://*.example/x"', "", "host in full"),
        (f'{PING}\nhttp.url = "https://discord.com/api/*"', "", "the sandbox itself"),
        (f'{PING}\nhttp = {{ url = "https://a.example", json = 1, text = "1" }}', "", "not both"),
        (f'{PING}\nhttp = {{ url = "https://a.example", json.a = "{{typo}}" }}', "", "unknown variable"),
    ],
)
def test_a_mistake_is_an_error_at_load(step, head, words):
    with pytest.raises(InputError) as raised:
        load(step, head)
    assert words in str(raised.value)
    assert "m.toml:" in str(raised.value)


def test_a_mistake_in_the_set_up_is_shown_at_its_line():
    with pytest.raises(InputError, match=r"(?s)m\.toml:5.*typo"):
        load(top='[[setup]]\nsend = "a"\n[[setup]]\nwhere = "dm"\nsend = "{typo}"')


def test_the_set_up_is_split_by_place_and_is_a_part_of_each_digest():
    top = '[[setup]]\nsend = "a"\n[[setup]]\nsend = "b"\n[[setup]]\nwhere = "dm"\nsend = "{}"'
    check = load(top=top.format("c"))
    assert [(part.table.where, len(part.steps)) for part in check.setup] == [
        ((Place.ANY,), 2),
        ((Place.DM,), 1),
    ]
    assert len({check.digest, load(top=top.format("d")).digest, load().digest}) == 3


def test_json_is_not_read_as_the_matrix_s_own_keys():
    step = f'{PING}\nhttp = {{ url = "https://a.example", json = {{ timeout = "never", day = 2025-01-02 }} }}'
    check = load(step)
    assert check.digest != load().digest
    assert check.steps[0].http[0].answer(0, 0, {}).body == '{"timeout": "never", "day": "2025-01-02"}'


@pytest.mark.parametrize(("state", "steps"), [("present", 2), ("banned", 1)])
def test_a_member_who_is_left_alone_does_not_show_that_the_bot_is_alive(state, steps):
    assert len(load(f'send = "x"\nexpect.member.state = "{state}"').steps) == steps


def test_a_variable_of_the_user_s_own_named_other_is_not_the_member():
    step = 'send = "{other}"\nexpect.reply = true'
    assert load(step).reach(Platform.DISCORD) is Reach.SANDBOX
    assert load(step, top='vars.other = "x"').reach(Platform.DISCORD) is Reach.LIVE
