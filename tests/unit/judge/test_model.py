"""With both ends in view: the chat shows what the model said, and the model saw what the user sent."""

from dataclasses import replace

import pytest

from harness.core.model import ModelAnswered, ModelCalled, Told
from harness.core.sandbox_events import Refused
from harness.core.transcript import Entry
from harness.core.values import Format, Message, Platform, Span
from harness.judge.ledger import Ledger
from harness.run.sandbox_events import sandbox_notes
from tests.unit.judge.scripted_chat import BOT, NONCE, THREAD, ScriptedChat, check_of, says

ASK = 'send = "ask {nonce}"\nmodel.says = "It is fine."\n'
LOST_WORD = "one two three four five six"


def call(number=1, at=0.01, ends=0.05, step=0, told=f"ask {NONCE}", files=(), **answer):
    def script(bot):
        bot.event(at, ModelCalled(number, NONCE, step, (Told("user", told, files),)))
        bot.event(ends, ModelAnswered(number, **{"script_used": True, **answer}))

    return script


def run(steps, *scripts, platform=Platform.TELEGRAM, scripted=True, later=()):
    chat = ScriptedChat(check_of(*([steps] if isinstance(steps, str) else steps)), platform)
    chat.ledger = Ledger(replace(chat.ledger.header, scripted_model=scripted))
    return chat.play(lambda bot: [script(bot) for script in scripts], *later)


def reason(*args, **options):
    result = run(*args, **options)
    return result.reason or result.status


def relayed(markdown, *texts, platform=Platform.TELEGRAM, thinks="", **fields):
    return reason(
        f"{ASK}expect.as_said = true",
        call(says=markdown, thinks=thinks),
        says(*texts, **fields),
        platform=platform,
    )


def spans(**texts):
    return {"spans": tuple(Span(Format(name), text) for name, text in texts.items())}


TABLE = "| City | Heat |\n|---|---|\n| Oslo | 12 |\n| Rome | 25 |"
BOLD_TABLE = "| City |\n|---|\n| **Oslo** |"
CODE = "if a:\n    b(1, 2)"


@pytest.mark.parametrize(
    ("markdown", "texts", "fields"),
    [
        ("It is **very** fine.", ["It is very fine."], spans(bold="very")),
        ("It is fine.", ["It is working on it…", "It is fine.", "tokens: 12"], {}),
        (
            "# Title\n\n- one\n- two\n\n1. a\n2. b\n\n> quoted",
            ["Title\n• one\n• two\n1) a\n2) b\n│ quoted"],
            {},
        ),
        (TABLE, ["City  Heat\n────  ────\nOslo  12\nRome  25"], {}),
        (TABLE, ["Oslo\n• Heat: 12\n\nRome\n• Heat: 25"], {}),
        (f"```py\n{CODE}\n```", [CODE], spans(pre=CODE)),
        ("See [the docs](https://x.example/a).", ["See the docs."], {"links": ("https://x.example/a",)}),
        ("See [the docs](https://x.example/a) now.", ["See the docs (https://x.example/a) now."], {}),
        ("6 * 7 < 43 & a_b [sic", ["6 * 7 < 43 & a_b [sic"], {}),
        ("a*b*c and __init__", ["a*b*c and __init__"], {}),
        ("- [x] done &amp; dusted", ["☑ done & dusted"], {}),
        (BOLD_TABLE, ["| City |\n| **Oslo** |"], spans(pre="| City |\n| **Oslo** |")),
        (r"**a** or \*\*a\*\*", ["a or **a**"], spans(bold="a")),
        ("<think>Hmm, so.</think>Yes 🦊", ["Yes 🦊"], {}),
        ("word " * 80 + "unbroken end", ["word " * 80 + "unbr", "oken end"], {}),
    ],
)
def test_every_faithful_layout_is_as_said(markdown, texts, fields):
    assert relayed(markdown, *texts, **fields) == "passed"


@pytest.mark.parametrize(
    "markdown", ["**a** *b* `c`", TABLE, BOLD_TABLE, f"```\n{CODE}\n```", "[a](https://x.example) <@12>"]
)
def test_markdown_that_reaches_discord_untouched_is_as_said(markdown):
    assert relayed(markdown, markdown, platform=Platform.DISCORD) == "passed"


@pytest.mark.parametrize(
    ("markdown", "texts", "fields"),
    [
        (LOST_WORD, ["one two four five six"], {}),
        (LOST_WORD, ["one three two four five six"], {}),
        (LOST_WORD, ["one two three", "three four five six"], {}),
        (LOST_WORD, ["one two three four", LOST_WORD], {}),
        (LOST_WORD, ["one twothree four five six"], {}),
        ("a < b and a_b_c", ["a b and a_b_c"], {}),
        ("use a_b_c", ["use abc"], {}),
        ("Yes 🦊", ["Yes ??"], {}),
        ("It is **very** fine.", ["It is **very** fine."], {}),
        ("It is **very** fine.", ["It is very fine."], {}),
        (f"```\n{CODE}\n```", ["if a:\nb(1, 2)"], spans(pre="if a:\nb(1, 2)")),
        (f"```\n{CODE}\n```", [CODE], {}),
        ("See [the docs](https://x.example/a).", ["See the docs."], {}),
        (TABLE, ["City Heat\nOslo 12"], {}),
        (BOLD_TABLE, [BOLD_TABLE], {}),
        ("See [the docs](https://x.example/a).", ["See [the docs](https://x.example/a)."], {}),
        ("<think>Hmm, so.</think>Yes", ["Hmm, so. Yes"], {}),
    ],
)
def test_a_word_a_format_or_a_link_that_is_lost_moved_or_doubled_is_not(markdown, texts, fields):
    assert relayed(markdown, *texts, **fields) == "not_as_said"


def test_reasoning_must_never_show_and_the_first_difference_is_named():
    thought = "They want the short answer, I think."
    assert relayed("Yes.", "Yes.", thinks=thought) == "passed"
    assert relayed("Yes.", "💭 They want the short…", "Yes.", thinks=thought) == "not_as_said"
    result = run(f"{ASK}expect.as_said = true", call(says=LOST_WORD), says("one two four five six"))
    assert "“three” is missing" in result.explanation.cause


def test_reasoning_is_read_as_never_is_when_events_come_out_of_order_or_not_at_all():
    thought = "They want the short answer, I think."
    answer = Message(900, THREAD, BOT, "Yes.", edited=1.0)

    def heard(*messages, thinks=thought, gap=False):
        def script(bot):
            bot.at(0.1, lambda: [bot.push(message) for message in messages])
            bot.at(0.2, lambda: bot.push(messages[0]))
            if gap:
                bot.outage(0.3, 0.5)

        return reason(f"{ASK}expect.as_said = true", call(says="Yes.", thinks=thinks), script)

    plain = replace(answer, edited=None)
    assert heard(answer, replace(plain, text=thought)) == "not_as_said"
    assert heard(answer, replace(plain, text="Y")) == "passed"
    assert heard(answer) == heard(plain, gap=True) == "connection_lost"
    assert heard(answer, thinks="") == heard(plain, thinks="", gap=True) == "passed"


def test_a_wrong_answer_fails_soon_after_the_model_has_finished():
    result = run(f"{ASK}expect.reply = true", call(says="It is fine."), says("Working…"))
    assert result.reason == "not_as_said"
    assert result.duration_ms < 5000


@pytest.mark.parametrize(("error", "soon"), [("404 Unknown Message", True), ("429 Slow down", False)])
def test_after_a_refusal_it_waits_only_if_the_bot_may_try_again(error, soon):
    def refused(bot):
        bot.event(0.06, Refused("GET /channels/{channel_id}/messages/{message_id}", error))

    result = run(f"{ASK}expect.reply = true", call(says="It is fine."), refused, says("Working…"))
    assert (result.reason, result.duration_ms < 5000) == ("not_as_said", soon)


def test_without_the_scripted_model_a_script_is_ignored():
    assert reason(f"{ASK}expect.reply = true", says("anything"), scripted=False) == "passed"


def test_a_script_must_be_used_to_its_end():
    step = f"{ASK}expect.reply = true"
    assert reason(step, call(says="It is fine."), says("It is fine.")) == "passed"
    assert reason(step, call(tool="sh", script_used=False), says("It is fine.")) == "wrong_context"
    result = run(step, says("It is fine."))
    assert (result.status, result.reason) == ("blocked", "script_unused")
    assert "HARNESS_MODEL_URL" in result.explanation.cause


def test_no_step_ends_while_its_call_is_open():
    step = 'send = "ask {nonce}"\nexpect.reply = true'
    assert run(step, call(ends=5), says("Working…")).duration_ms > 5000


def test_after_a_failure_the_user_must_be_told():
    step = 'send = "ask {nonce}"\nmodel.fails = 500\nexpect.reply = true'
    assert reason(step, call(fails="500"), says("Sorry.")) == "passed"
    assert reason(step, call(fails="500", ends=1), says("Working…")) == "no_reply"
    assert reason(step, call(fails="cut", says="The first half"), says("The first half")) == "no_reply"
    assert (
        reason(step, call(fails="cut", says="The first half"), says("The first half (cut off)")) == "passed"
    )


def test_word_of_a_failure_that_passed_is_no_word_of_the_one_that_lasts():
    step = 'send = "ask {nonce}"\nmodel = [{ fails = 429, times = 1 }, { fails = 500 }]\nexpect.reply = true'
    calls = call(fails="429", script_used=False), call(2, at=0.06, ends=1, fails="500")
    assert reason(step, *calls, lambda bot: bot.say(0.1, "Trying again…")) == "no_reply"
    assert reason(step, *calls, lambda bot: bot.say(1.1, "Sorry.")) == "passed"


@pytest.mark.parametrize(("ago", "expected"), [(0.95, "passed"), (0.85, "no_reply")])
def test_word_of_a_failure_must_follow_the_failure_and_not_its_record(ago, expected):
    step = 'send = "ask {nonce}"\nmodel.fails = 500\nexpect.reply = true'
    assert reason(step, call(fails="500", ends=1, ago=ago), lambda bot: bot.say(0.1, "Sorry.")) == expected


@pytest.mark.parametrize(
    ("expect", "right", "wrong"),
    [
        ('model_saw = "quoted"', [call(told="a quoted text")], [call()]),
        ('model_saw = { type = "image/*" }', [call(files=("image/png",))], [call(files=("audio/ogg",))]),
        ('model_never_saw = "other"', [call()], [call(), call(2, told="the other chat")]),
        ("model_calls = 1", [call()], [call(), call(2)]),
        ("model_calls = { min = 2 }", [call(), call(2)], [call()]),
    ],
)
def test_what_the_model_was_sent(expect, right, wrong):
    step = f'send = "ask {{nonce}}"\nexpect.{expect}'
    assert reason(step, *right, says("hi")) == "passed"
    assert reason(step, *wrong, says("hi")) == "wrong_context"


def test_model_saw_reads_only_the_calls_of_its_own_step():
    steps = ['send = "room 9"\noverlap = true', 'send = "where?"\nexpect.model_saw = "room 9"']

    def second(told):
        return lambda bot: (call(2, step=1, told=told)(bot), says("There.")(bot))

    assert reason(steps, call(told="room 9"), later=[second("re room 9: where?")]) == "passed"
    assert reason(steps, call(told="room 9"), later=[second("where?")]) == "wrong_context"


def test_a_job_has_started_once_its_tool_is_called_though_the_bot_says_nothing():
    job = 'send = "go"\nmodel.runs = "sleep 9"\noverlap = true\nexpect.started = true'
    steps, stop = [job, 'send = "stop"\nexpect.reply = true'], [says("Stopped.")]
    result = run(steps, call(at=5, ends=5.1, tool="sh"), later=stop)
    assert (result.status, result.duration_ms > 5100) == ("passed", True)
    assert reason(steps, later=stop) == reason(steps, later=stop, scripted=False) == "no_reply"
    assert reason(steps, says("Starting."), later=stop, scripted=False) == "passed"


def test_a_refused_request_fails_though_the_agent_gets_past_it():
    refused = call(fails="400", script_used=False, invalid="No such call.", invalid_turns="> [2] {}")
    result = run(f"{ASK}expect.reply = true", refused, call(2, says="It is fine."), says("It is fine."))
    assert (result.reason, result.explanation.actual) == ("invalid_request", "400: No such call.")
    assert "> [2] {}" in result.explanation.cause


def test_a_refused_request_of_no_check_is_a_note():
    ledger = Ledger(ScriptedChat(check_of(f"{ASK}expect.reply = true")).ledger.header)
    ledger.add(Entry(0, ModelCalled(1)))
    ledger.add(Entry(0, ModelAnswered(1, fails="400", invalid="No such call.")))
    assert [note.endswith("belongs to no check: No such call.") for note in sandbox_notes(ledger)] == [True]


def test_a_request_that_is_too_long_fails_unless_a_shorter_one_follows():
    step, full = 'send = "ask {nonce}"\nexpect.reply = true', call(fails="context", script_used=False)
    assert reason(step, full, says("Sorry.")) == reason(step, full) == "invalid_request"
    assert reason(step, full, call(2, at=0.06, ends=0.07, says="Fine."), says("Fine.")) == "passed"


@pytest.mark.parametrize("expect", ["reply", "as_said"])
@pytest.mark.parametrize("again", [" three four", "one two three four"])
def test_an_answer_that_stopped_at_the_token_limit_must_be_shown_whole_once_it_has_gone_on(expect, again):
    step = (
        f'send = "ask"\nmodel = {{ fails = "length", says = "one two three four" }}\nexpect.{expect} = true'
    )
    calls = call(fails="length", says="one two"), call(2, at=0.06, ends=0.07, says=again)
    assert reason(step, *calls, says("one two three four")) == "passed"
    assert reason(step, *calls, says("three four")) == "not_as_said"


def test_a_check_of_what_the_other_member_leaks_is_skipped_if_that_member_is_not_served():
    first = f"{ASK}expect.reply = true"
    other = 'by = "other"\nsend = "mine"\nexpect.model_never_saw = "fine"'
    for refusal in (says("You are not on my list."), says()):
        assert (
            reason([first, other], call(says="It is fine."), says("It is fine."), later=[refusal])
            == "not_served"
        )


def test_an_unaddressed_prompt_must_not_reach_the_model_however_late():
    step = 'send = "chatter"\nmention = false\nexpect.silence = "1s"\nexpect.model_calls = 0'
    assert reason(step, later=[says("alive")]) == "passed"
    assert reason(step, call(at=1.5, ends=1.6), later=[says("alive")]) == "wrong_context"


def test_a_script_does_not_make_up_for_a_lost_history():
    steps = [
        'send = "keep {nonce}"\nexpect.reply = true',
        'send = "and?"\nmodel.says = "{nonce}"\nexpect.reply = true',
    ]
    for told, expected in ((f"keep {NONCE} and?", "passed"), ("and?", "wrong_context")):
        second = lambda bot, told=told: (call(step=1, told=told, says=NONCE)(bot), says(NONCE)(bot))  # noqa: E731
        assert reason(steps, says("kept"), later=[second]) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [('runs = "ls"', "no_tool"), ('calls = "weather"', "script_unused")]
)
def test_a_tool_that_the_agent_lacks(line, expected):
    result = run(f'send = "ask"\nmodel.{line}\nexpect.reply = true', call(lacks_tool="It offers none."))
    assert (result.reason, result.explanation.cause) == (expected, "It offers none.")
