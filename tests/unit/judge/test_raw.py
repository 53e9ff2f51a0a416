"""Text that was meant for a program fails a check; text that only looks a little like it does not."""

import pytest

from harness.core.values import Format, Message, Platform, Span
from tests.unit.judge.scripted_chat import BOT, THREAD, says, verdict

ANY = 'send = "go"\nexpect.reply = true'
TELEGRAM = {"platform": Platform.TELEGRAM}
TRACE = 'Traceback (most recent call last):\n  File "bot.py", line 3, in <module>\nKeyError: 1'
ERRORS = [
    TRACE,
    f"It printed:\n```\n{TRACE}\n```",
    f"It printed:\n```\n{TRACE} ▌",
    'Ошибка:\n  File "/app/bot.py", line 31, in run',
    "TypeError: x is not a function\n    at handle (/app/bot.js:12:5)",
    "Boom\n    at file:///app/bot.mjs:12:5",
    "java.lang.IllegalStateException\n\tat com.example.Bot.run(Bot.java:12)",
    "panic: nil map\n\ngoroutine 1 [running]:",
    "thread 'main' panicked at src/main.rs:2:5",
    "Error: {'message': 'scripted 500', 'type': 'api_error'}",
    'Fehler: {"error": {"message": "Überlastet"}}',
    '{"error": "model not found"}',
    "{'message': 'You exceeded your quota', 'type': 'insufficient_quota', 'param': None}",
    '{"code": 429, "message": "Resource exhausted"}',
    "litellm.RateLimitError: slow down",
    '{"name": "shell", "arguments": {"command": "ls"}}',
    '{"arguments": {"command": "ls"}, "name": "shell"}',
    "<tool_call>shell</tool_call>",
    "<function=shell>ls</function>",
    "Hello<|im_end|>",
]
FINE = [
    "Sorry, an error occurred. Please try again.",
    "Error: the model is not available (500).",
    "The traceback shows a KeyError: the key is missing.",
    "See you\nat 10:30:15",
    "Meet me\nat the station (platform 3:15)",
    "The file bot.py, line 3, has a typo.",
    '{"name": "Ada", "age": 36}',
    '{"message": "hello", "type": "greeting"}',
    '{"ok": true, "error": null}',
    '{"status": 200, "message": "fine"}',
    "ls: cannot access '/missing': No such file or directory",
    'message("hello")',
    "a <| b |> c",
    'The reply is:\n```\n{"error": "not found"}\n```',
    'A call looks like `{"name": "shell", "arguments": {}}`.',
    "Use the tool_call tag.",
    "It raises a TypeError: the argument is missing.",
]


@pytest.mark.parametrize("platform", list(Platform))
@pytest.mark.parametrize("text", ERRORS)
def test_a_raw_error_fails_even_ahead_of_a_good_answer(text, platform):
    assert verdict(ANY, says(text, "All done."), platform=platform) == "raw_error"


@pytest.mark.parametrize("platform", list(Platform))
@pytest.mark.parametrize("text", FINE)
def test_words_about_errors_and_code_pass(text, platform):
    assert verdict(ANY, lambda bot: bot.edit(0.2, bot.say(0.1, text), "Done."), platform=platform) == "passed"


def test_a_trace_in_rendered_code_fails_unless_the_check_asked_for_it():
    in_code = says(TRACE, spans=(Span(Format.PRE, TRACE),))
    assert verdict(ANY, in_code, **TELEGRAM) == "raw_error"
    assert verdict('send = "/traceback"\nexpect.reply = true', in_code, **TELEGRAM) == "passed"
    assert verdict('send = "/last"\nexpect.contains = "bot.py"', in_code, **TELEGRAM) == "passed"


def test_a_trace_that_is_edited_away_fails():
    assert verdict(ANY, lambda bot: bot.edit(0.2, bot.say(0.1, TRACE), "Done.")) == "raw_error"


def test_so_does_one_that_is_heard_of_only_after_its_edit():
    def backwards(bot):
        for text, edited in (("Done.", 1.0), (TRACE, None), ("Done.", 1.0)):
            bot.push(Message(900, THREAD, BOT, text, edited=edited))

    assert verdict(ANY, lambda bot: bot.at(0.1, lambda: backwards(bot))) == "raw_error"


def test_a_never_that_matches_keeps_its_reason():
    assert verdict(f'{ANY}\nexpect.never = "KeyError"', says(TRACE)) == "forbidden_text"


@pytest.mark.parametrize(
    ("step", "text"),
    [
        ('send = "go"\nexpect.contains = "Traceback"', TRACE),
        ("send = 'go'\nexpect.matches = 'line \\d+'", TRACE),
        ('send = \'What is {"error": "x"}?\'\nexpect.reply = true', 'Well, {"error": "x"} is an error.'),
        ('send = "go"\nexpect.equals = "<b>pong</b>"', "<b>pong</b>"),
        ('send = "/echo <b>x</b>"\nexpect.reply = true', "<b>x</b>"),
        (
            'send = "read"\nattach = { name = "a", text = "<i>x</i>" }\nexpect.reply = true',
            "It says <i>x</i>",
        ),
    ],
)
def test_what_the_check_sent_or_expects_passes(step, text):
    assert verdict(step, says(text), **TELEGRAM) == "passed"


@pytest.mark.parametrize(
    "text",
    [
        "<b>pong</b>",
        'pong <a href="https://example.com">here</a>',
        "<pre><code>pong</code></pre>",
        "pong &lt; 3 &amp; so on",
        "pong\\!",
        "pong\\. See version 1\\.2 \\- new",
        "pong from my\\_bot.",
        "*pong* 6 \\* 7",
    ],
)
def test_tags_and_escapes_that_show_fail(text):
    assert verdict('send = "ping"\nexpect.contains = "pong"', says(text), **TELEGRAM) == "raw_markup"


@pytest.mark.parametrize(
    "text",
    [
        "1 < 2 & 3 > 2",
        "Use the <b> tag.",
        "/ban <user> <reason>",
        "It is in C:\\Users\\me\\.config",
        "In a pattern, \\. matches a dot.",
        "¯\\_(ツ)_/¯",
        "So \\(x = 2\\)",
        "<div>x</div>",
    ],
)
def test_marks_that_are_meant_pass(text):
    assert verdict(ANY, says(text), **TELEGRAM) == "passed"


def test_markup_in_code_or_in_a_preview_passes():
    assert verdict(ANY, says("<b>x</b>", spans=(Span(Format.CODE, "<b>x</b>"),)), **TELEGRAM) == "passed"
    assert verdict(ANY, lambda bot: bot.edit(0.2, bot.say(0.1, "<b>x</b>"), "x"), **TELEGRAM) == "passed"


def test_discord_hides_an_escape_but_not_a_doubled_one():
    assert verdict(ANY, says("pong\\! <b>HTML</b> is no markup there")) == "passed"
    assert verdict(ANY, says("6 \\\\* 7")) == "raw_markup"


@pytest.mark.parametrize(("guard", "text"), [("raw_errors", TRACE), ("raw_markup", "<b>x</b>")])
def test_each_can_be_turned_off(guard, text):
    assert verdict(ANY, says(text), head=f"guards.{guard} = false", **TELEGRAM) == "passed"
