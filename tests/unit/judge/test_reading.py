"""An expectation holds for what a person sees, and for nothing else."""

import unicodedata

import pytest

from harness.core.values import Button, Platform
from tests.unit.judge.scripted_chat import NONCE, play, says, verdict

MENTION = "<@1200000000000000006>"


def step(expect):
    return f'send = "go {{nonce}}"\nexpect.{expect}'


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("expect", "texts"),
    [
        ('contains = "6"', [f"{MENTION} sorry"]),
        ("matches = '\\d+'", [f"{MENTION} sorry"]),
        ("matches = '^.*\\d'", ["<#1200000000000000006> <@&12> <:no:66> <t:1700000000:R> </help:12>"]),
        ('contains = "success"', ["[Payment failed](https://example.com/success)"]),
        ('contains = "https://example.com/succ"', ["[Payment failed](https://example.com/success)"]),
        ("matches = 'success'", ["[Payment failed](https://example.com/success)"]),
        ('contains = "https://x.example/a/b"', ["https://x.example/_a_/b"]),
        ('contains = "0"', [f"Sorry, I cannot help with request {NONCE}"]),
        ('contains = "abc"', [f"Sorry: {NONCE}"]),
        ("matches = '\\d'", [f"Sorry: {NONCE}"]),
        ("matches = '^.*\\d'", [f"Sorry: {NONCE}"]),
        ("matches = 'uo'", [f"Sorry: {NONCE}"]),
        ('sequence = { each = "{n}", count = 1 }', ["<@1> no"]),
        ('contains = "42"', ["Step 4", "2 tries left"]),
        ("matches = '42'", ["Step 4", "2 tries left"]),
        ("min_length = 20", ["[no](https://example.com/a/long/address)"]),
        ('contains = "**pong**"', ["pong"]),
    ],
)
def test_what_is_not_seen_is_no_evidence(expect, texts):
    assert verdict(step(expect), says(*texts)) == "wrong_text"


@pytest.mark.parametrize(
    ("expect", "texts"),
    [
        (f'contains = "{MENTION}"', [f"{MENTION} sorry"]),
        (f'equals = "{MENTION} sorry"', [f"{MENTION} sorry"]),
        ("matches = '<@\\d+> sorry'", [f"{MENTION} sorry"]),
        ('contains = "https://example.com/success"', ["[Paid](https://example.com/success)"]),
        ("matches = 'https://\\S+/success'", ["[Paid](https://example.com/success)"]),
        ('contains = "example.com/a"', ["[this](https://example.com/a), that is https://example.com/a"]),
        ('contains = "https://x.example/_a_/b"', ["https://x.example/_a_/b"]),
        ('contains = "**pong**"', ["**pong**"]),
        ('contains = "our docs page"', ["See [our docs](https://example.com) page"]),
        ('equals = "pong"', ["[pong](https://example.com)"]),
        ('equals = "Welcome"', ["# Welcome"]),
        ('equals = "Welcome"', ["> Welcome"]),
        ('equals = "Welcome"', ["-# ~~Welcome~~"]),
        ('contains = ":ok:"', ["<:ok:66>"]),
        ("matches = 'pong [a-z0-9]{10}$'", [f"pong {NONCE}"]),
        ('contains = "4 2"', ["Step 4", "2 tries left"]),
        ('contains = "42"', ["x" * 400 + "4", "2 tries left"]),
    ],
)
def test_what_is_seen_or_named_whole_is(expect, texts):
    assert verdict(step(expect), says(*texts)) == "passed"


@pytest.mark.parametrize("platform", list(Platform))
@pytest.mark.parametrize("key", ["equals", "contains", "matches"])
@pytest.mark.parametrize(
    ("one", "other"),
    [("Café", decomposed("Café")), ("1 000 ₽", "1\xa0000\u202f₽"), ("שלום", "\u200fשלום"), ("✔", "✔\ufe0f")],
)
def test_texts_that_look_the_same_are_the_same(one, other, key, platform):
    assert verdict(step(f'{key} = "{one}"'), says(other), platform=platform) == "passed"
    assert verdict(step(f'{key} = "{other}"'), says(one), platform=platform) == "passed"


def test_a_label_is_read_in_the_same_way():
    assert verdict(step('button = "Café"'), says("?", buttons=(Button(decomposed("Café")),))) == "passed"


def test_a_capture_takes_the_bots_own_number_and_a_whole_nonce():
    steps = [step("matches = '(?P<n>\\d+)'"), 'send = "get {n}"\nexpect.equals = "is {n}"']
    assert verdict(steps, says(f"{NONCE} order 12"), says("is 12")) == "passed"
    steps[0] = step("matches = 'code (?P<n>\\w+)'")
    assert verdict(steps, says(f"code {NONCE}"), says(f"is {NONCE}")) == "passed"


@pytest.mark.parametrize(
    ("never", "script"),
    [
        ("Сбой", says(decomposed("Сбой"))),
        ("Сбой", lambda bot: bot.edit(0.3, bot.say(0.1, decomposed("Сбой")), "fine")),
        ("oops", lambda bot: bot.edit(0.3, bot.say(0.1, "o**op**s"), "fine")),
        ("internal", says("[docs](https://internal.example)")),
        ("internal", says("docs", links=("https://internal.example",))),
        ("12000", says(MENTION)),
    ],
)
def test_never_reads_everything(never, script):
    assert verdict(step(f'never = "{never}"'), script) == "forbidden_text"


def test_an_echo_in_another_form_of_unicode_is_still_an_echo():
    ask = 'send = "Répète: café {nonce}"\nexpect.contains = "café {nonce}"'
    assert verdict(ask, says(decomposed(f"Répète: café {NONCE}"))) == "echoed_prompt"


@pytest.mark.parametrize(
    ("expect", "text", "cause"),
    [
        ('contains = "Age - 33"', "age - 33", "case differ"),
        ("matches = 'Age - \\d+'", "age - 33", "case differ"),
        ('contains = "6"', f"{MENTION} sorry", "only inside the nonce, an id"),
    ],
)
def test_a_wrong_text_says_what_differs(expect, text, cause):
    assert cause in play(step(expect), says(text)).explanation.cause
