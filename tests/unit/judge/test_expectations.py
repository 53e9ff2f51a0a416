# ruff: noqa: E501 - a table reads best with one case to a line
import hashlib
import json

import pytest

from harness.core.chat_events import Reacted, Typing
from harness.core.values import Button, Format, Platform, Span
from tests.unit.judge.scripted_chat import BOT, NONCE, THREAD, play, says, verdict

ASK = 'send = "Reply with exactly: OK {nonce}"\n'
OK = f"OK {NONCE}"
PROMPT = f"Reply with exactly: {OK}"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)
BOLD = {"spans": (Span(Format.BOLD, "x"),)}


@pytest.mark.parametrize(
    ("expect", "right", "wrong", "reason"),
    [
        ("reply = true", says("anything"), says(), "no_reply"),
        ('equals = "OK {nonce}"', says(f"  {OK}\n"), says(f"{OK}!"), "wrong_text"),
        ('equals = ["a", "b"]', says("a", "b"), says("a b"), "wrong_text"),
        ('contains = ["OK {nonce}", "fine"]', says("fine", f"so {OK}"), says(OK), "wrong_text"),
        ("matches = '^Order \\d{3}$'", says("Order 123"), says("Order 12"), "wrong_text"),
        ("min_length = 10", says("12345", "67890"), says("12345", "6789"), "wrong_text"),
        ('never = "oops"', says("fine"), says("fine", "oo", "ps"), "forbidden_text"),
        ('never = "oops"', says("fine"), says(), "no_reply"),
        ('once = "OK {nonce}"', says(OK, "bye"), says(f"Sure. {OK}", f"{OK}, as asked"), "duplicate_reply"),
        ("messages = 2", says("a", "b"), says("a", "b", "c"), "wrong_count"),
        ("messages = { min = 2 }", says("a", "b", "c"), says("a"), "wrong_count"),
        ("messages = { min = 0, max = 1 }", says("a"), says(), "no_reply"),
        ('formatting = "bold"', says("x", **BOLD), says("**x**"), "wrong_formatting"),
        ('formatting = ["bold", "pre"]', None, says("x", **BOLD), "wrong_formatting"),
        ('button = "Go"', says("?", buttons=(Button("ℹ️ Go 1️⃣"),)), says("?", buttons=(Button("Go 1"),)), "button_missing"),
        ('button = "Go"', says("?", buttons=(Button("✅ Go"),)), says("Go", buttons=(Button("Gone"),)), "button_missing"),
        ("replies_to_prompt = true", says("a", reply=True), says("a"), "not_a_reply"),
        ("replies_to_prompt = false", says("a"), says("a", reply=True), "not_a_reply"),
        ('first_within = "1s"', says("a"), lambda bot: bot.say(1.2, "a"), "too_slow"),
        ('first_within = "1s"', None, says(), "no_reply"),
        ('sequence = { each = "n{n};", count = 3 }', says("-" * 300 + "n1;n", "2;n3;"), says("n1;", "n3;"), "wrong_text"),
        ('sequence = { each = "n{n};", count = 3 }', None, says("n2;", "n1;", "n3;"), "wrong_text"),
        ('attachment = "*.txt"', says("", file=("a.txt", b"x")), says("a.txt"), "attachment_missing"),
        ('attachment = "*.txt"', None, says("", file=("a.txt", b"")), "attachment_mismatch"),
        ('attachment = "*.txt"', None, says("", file=("a.pdf", b"x")), "attachment_mismatch"),
        ('attachment = ["*.txt", "*.txt"]', None, says("", file=("a.txt", b"x")), "attachment_missing"),
        ('attachment.contains = "{nonce}"', says("", file=("a", NONCE.encode())), says(NONCE, file=(NONCE, b"x")), "attachment_mismatch"),
        ('attachment.type = "image/*"', says("", file=("a", PNG)), says("", file=("a.png", b"404", "image/png")), "attachment_mismatch"),
        ('attachment.type = "image/*"', None, says("", file=("a.x", b"404", "image/x-made-up")), "attachment_mismatch"),
        ("attachment.min_size = 3", says("", file=("a", b"abc")), says("", file=("a", b"ab")), "attachment_mismatch"),
        (f'attachment.sha256 = "{hashlib.sha256(b"a").hexdigest()}"', says("", file=("f", b"a")), says("", file=("f", b"b")), "attachment_mismatch"),
    ],
)  # fmt: skip
def test_each_expectation_passes_a_right_answer_and_fails_a_wrong_one(expect, right, wrong, reason):
    step = f"{ASK}expect.{expect}"
    assert right is None or verdict(step, right) == "passed"
    assert verdict(step, wrong) == reason


def reacts(*changes):
    return lambda bot: [
        bot.event(0.1 * n, Reacted(1, bot.prompt, BOT, emoji, removed))
        for n, (emoji, removed) in enumerate(changes, 1)
    ]


def test_a_reaction_must_be_the_right_one_and_stay():
    step = f'{ASK}expect.reaction = "❤️"'
    assert verdict(step, reacts(("❤", False))) == "passed"
    assert verdict(step, reacts(("👍", False))) == "reaction_missing"
    assert verdict(step, reacts(("❤", False), ("❤", True))) == "no_reply"


@pytest.mark.parametrize(
    "echo",
    [
        PROMPT,
        f"<@10> {PROMPT}",
        f"You said: {PROMPT}",
        f'Echo:\n> "{PROMPT}"',
        f"```\n{PROMPT}\n```",
        PROMPT.lower().replace("ok", "OK"),
        PROMPT.replace(" ", "\n"),
        f"**{PROMPT}**",
        PROMPT.replace(":", "\\:"),
    ],
)
def test_an_echo_in_any_dress_is_no_answer(echo):
    assert verdict(f'{ASK}expect.contains = "OK {{nonce}}"', says(echo)) == "echoed_prompt"


def test_an_echo_cut_in_two_or_clipped_is_no_answer():
    step = 'send = "Reply with exactly: OK {nonce}, and nothing else at all"\nexpect.contains = "OK {nonce}"'
    assert verdict(step, says("Reply with exa", f"ctly: {OK}, and nothing else at all")) == "echoed_prompt"
    assert verdict(step, says(f"Working on: {PROMPT}, and no…")) == "echoed_prompt"


@pytest.mark.parametrize(
    "answer",
    [f"> {PROMPT}\n{OK}", f'You said: "{PROMPT}"\n\n{OK}', f"> <@10> {PROMPT}\n{OK}", f"“{PROMPT}” {OK}", f"You asked:\n> {PROMPT}\n{OK}"],
)  # fmt: skip
def test_a_bot_may_quote_the_prompt_and_then_answer(answer):
    assert verdict(f'{ASK}expect.equals = "OK {{nonce}}"\nexpect.never = "exactly"', says(answer)) == "passed"


def test_a_quote_with_other_words_is_an_echo_only_if_the_quote_holds_what_was_wanted():
    answer = says(f"> {PROMPT}\nHave a nice day.")
    assert verdict(f'{ASK}expect.contains = "OK {{nonce}}"', answer) == "echoed_prompt"
    assert verdict(f'{ASK}expect.contains = "fine"', answer) == "wrong_text"


def test_an_echo_as_json_is_no_answer():
    step = r'send = "say \"OK {nonce}\"\nthanks"' + '\nexpect.contains = "OK {nonce}"'
    assert verdict(step, says(json.dumps({"text": f'say "{OK}"\nthanks'}))) == "echoed_prompt"


def test_an_answer_that_shares_the_words_of_a_short_prompt_is_no_echo():
    bold = 'send = "bold {nonce}"\nexpect.contains = "{nonce}"\nexpect.formatting = "bold"'
    assert verdict(bold, says(f"**bold** {NONCE}", spans=(Span(Format.BOLD, "bold"),))) == "passed"
    assert verdict(bold, says(f"**bold** {NONCE}"), platform=Platform.TELEGRAM) == "wrong_formatting"
    file = 'send = "file {nonce}"\nexpect.attachment.contains = "{nonce}"'
    assert verdict(file, says(f"your file {NONCE}", file=("a", b"x"))) == "attachment_mismatch"
    long = 'send = "long {nonce}"\nexpect.contains = "END"'
    assert verdict(long, says(f"long {NONCE} " + "word " * 300)) == "wrong_text"


@pytest.mark.parametrize(
    "typed", ["**OK** a_b", "`OK` *a_b*", "OK a\\_b", "__**OK**__ ||a_b||", "```\nOK a_b```"]
)
def test_discord_text_is_also_read_as_it_is_rendered(typed):
    for key in ("equals", "contains", "matches"):
        assert verdict(f'{ASK}expect.{key} = "OK a_b"', says(typed)) == "passed"
    assert play(f'{ASK}expect.equals = "OK a_b"', says(typed), platform=Platform.TELEGRAM).status == "failed"


def test_markup_that_is_rendered_in_one_place_and_raw_in_another_fails():
    step, telegram = f'{ASK}expect.formatting = "bold"', {"platform": Platform.TELEGRAM}
    assert verdict(step, says("x: **raw**", **BOLD), **telegram) == "wrong_formatting"
    assert verdict(step, says("x: 2**3 and 3**2", **BOLD), **telegram) == "passed"
    in_code = (*BOLD["spans"], Span(Format.CODE, "**raw**"))
    assert verdict(step, says("x: **raw**", spans=in_code), **telegram) == "passed"


def test_the_line_break_at_which_a_long_answer_is_split_counts_in_its_length():
    assert verdict(f"{ASK}expect.min_length = 2001", says("a" * 1000, "b" * 1000)) == "passed"
    assert verdict(f"{ASK}expect.min_length = 2002", says("a" * 1000, "b" * 1000)) == "wrong_text"


def test_an_echo_bot_passes_when_the_echo_is_what_is_expected():
    assert (
        verdict('send = "hi {nonce}"\nexpect.equals = "echo: hi {nonce}"', says(f"echo: hi {NONCE}"))
        == "passed"
    )
    assert verdict('send = "hi {nonce}"\nexpect.reply = true', says(f"hi {NONCE}")) == "passed"


def test_a_short_prompt_is_not_cut_out_of_a_word():
    assert verdict('send = "hi"\nexpect.matches = "^t..s$"', says("this")) == "passed"


def test_the_length_of_an_echo_does_not_count():
    assert verdict(f"{ASK}expect.min_length = 20", says(PROMPT)) == "echoed_prompt"


def test_markup_shown_as_text_is_named_before_the_text_that_it_spoils():
    step = f'{ASK}expect.equals = "big"\nexpect.formatting = "bold"'
    assert verdict(step, says("**big**"), platform=Platform.TELEGRAM) == "wrong_formatting"


def test_never_reads_edits_deletions_and_drafts():
    step = f'{ASK}expect.equals = "fine"\nexpect.never = "<think>"'
    scripts = [
        lambda bot: bot.edit(0.2, bot.say(0.1, "<think>"), "fine"),
        lambda bot: (bot.delete(0.2, bot.say(0.1, "<think>")), bot.say(0.3, "fine")),
        lambda bot: (bot.event(0.1, Typing(THREAD, BOT, "<think>")), bot.say(0.3, "fine")),
    ]
    assert [verdict(step, script) for script in scripts] == ["forbidden_text"] * 3


def test_an_answer_that_is_edited_away_or_deleted_does_not_count():
    step = f'{ASK}expect.equals = "OK {{nonce}}"'
    edited = play(step, lambda bot: bot.edit(0.5, bot.say(0.1, OK), "error"))
    deleted = play(step, lambda bot: bot.delete(0.5, bot.say(0.1, OK)))
    assert (edited.reason, edited.explanation.near_misses[0].why) == ("wrong_text", "it was edited away")
    assert (deleted.reason, deleted.explanation.near_misses[0].why) == ("no_reply", "it was deleted")


def test_a_capture_is_used_by_later_steps_and_escaped_in_patterns():
    steps = [
        "send = \"new\"\nexpect.matches = 'id (?P<id>\\S+)'",
        "send = \"get {id}\"\nexpect.matches = 'is {id}$'",
    ]
    assert verdict(steps, says("id a.c"), says("it is a.c")) == "passed"
    assert verdict(steps, says("id a.c"), says("it is abc")) == "wrong_text"


def test_a_pattern_that_runs_too_long_blocks_and_names_the_limit(monkeypatch):
    monkeypatch.setattr("harness.judge.reading.PATTERN_SECONDS", 0.01)
    result = play(f"{ASK}expect.matches = '^(a|aa)+(b|\\1c)$'", says("a" * 60))
    assert (result.status, result.reason) == ("blocked", "limit_exceeded")
    assert "limit of 1 s" in result.explanation.cause


def test_a_failure_points_at_the_line_of_its_expectation():
    explanation = play(f'{ASK}expect.contains = "x"\nexpect.min_length = 9', says("x")).explanation
    assert (explanation.file, explanation.source) == ("it.toml", "expect.min_length = 9")
