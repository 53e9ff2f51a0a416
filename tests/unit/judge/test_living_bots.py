"""Notices, typing, silences and presses; and what only the sandbox can see."""

from dataclasses import replace

import pytest

from harness.core.chat_events import Typing
from harness.core.run_events import FellBehind, Unanswered
from harness.core.sandbox_events import BotExited, BotRaised, HostRefused, Refused, Switched
from harness.core.values import Button, Platform
from harness.judge.ledger import Ledger
from tests.unit.judge.scripted_chat import (
    BOT,
    NONCE,
    OTHER_THREAD,
    THREAD,
    ScriptedChat,
    check_of,
    play,
    says,
    verdict,
)

OK = f"OK {NONCE}"
ANY = 'send = "ping {nonce}"\nexpect.reply = true'
CONTAINS = 'send = "ping {nonce}"\nexpect.contains = "OK {nonce}"'
NOTICE, NOTICES = "No home channel is set", "notices = ['^No home channel', '^Running']"
TELEGRAM = {"platform": Platform.TELEGRAM}


def both(*scripts):
    return lambda bot: [script(bot) for script in scripts]


def happens(delay, event):
    return lambda bot: bot.event(delay, event)


def after(delay, text):
    return lambda bot: bot.say(delay, text)


def types(*times):
    return lambda bot: [bot.event(at, Typing(THREAD, BOT)) for at in times]


def test_a_notice_is_no_answer_and_a_pass_that_rests_on_one_says_so():
    result = play(ANY, says(NOTICE), head=NOTICES)
    assert (result.reason, result.explanation.near_misses[0].why) == ("no_reply", "it is a notice")
    assert play(ANY, says(NOTICE)).accepted == NOTICE
    assert play(CONTAINS, says(OK)).accepted == ""


def test_the_projects_notices_count_as_a_checks_own():
    scripted = ScriptedChat(check_of(ANY))
    scripted.ledger = Ledger(replace(scripted.ledger.header, notices=("^No home",)))
    assert scripted.play(says(f"**{NOTICE}**")).reason == "no_reply"


def test_a_notice_ends_no_step_so_equal_answers_stay_apart():
    script = both(says(NOTICE), after(4, "Hello"))
    assert verdict([ANY, ANY], script, script, head=NOTICES) == "passed"


def test_equal_answers_that_come_together_are_told_apart_by_what_they_reply_to():
    late = lambda bot: (bot.say(0.1, NOTICE), bot.say(2, "Hello", reply=True))  # noqa: E731
    assert verdict([ANY, ANY], late, lambda bot: bot.say(1, "Hello", reply=True)) == "passed"


def test_a_status_line_that_gives_the_answer_fails_until_it_is_named():
    script = says(f"Running fine: {OK}", OK)
    explanation = play(CONTAINS, script).explanation
    assert "`notices`" in explanation.cause
    assert explanation.actual == f"1. Running fine: {OK}\n2. {OK}"
    assert verdict(CONTAINS, script, head=NOTICES) == "passed"


def test_a_notice_that_is_edited_into_the_answer_is_the_answer():
    assert verdict(CONTAINS, lambda bot: bot.edit(3, bot.say(0.1, "Running"), OK), head=NOTICES) == "passed"


def test_the_guards_still_read_a_notice():
    assert verdict(f'{ANY}\nexpect.never = "home"', says(NOTICE, "hi"), head=NOTICES) == "forbidden_text"
    assert verdict(ANY, says("Running <tool_call>", "hi"), head=NOTICES) == "raw_error"
    assert verdict('send = "x"\nexpect.silence = "2s"', says(NOTICE), head=NOTICES) == "unexpected_reply"


@pytest.mark.parametrize(
    ("signs", "answer", "platform", "expected"),
    [
        ((0.1, 4, 8), 9, Platform.TELEGRAM, "passed"),
        ((0.1,), 9, Platform.DISCORD, "passed"),
        ((0.1,), 0.2, Platform.TELEGRAM, "passed"),
        ((0.1,), 9, Platform.TELEGRAM, "wrong_typing"),
        ((7,), 9, Platform.TELEGRAM, "wrong_typing"),
        ((), 0.2, Platform.TELEGRAM, "wrong_typing"),
    ],
)
def test_typing_must_show_until_the_answer(signs, answer, platform, expected):
    script = both(types(*signs), after(answer, OK))
    assert verdict(f"{CONTAINS}\nexpect.typing = true", script, platform=platform) == expected


@pytest.mark.parametrize(("platform", "every"), [(Platform.TELEGRAM, 4), (Platform.DISCORD, 9)])
def test_typing_that_is_renewed_after_the_answer_fails_however_short_the_wait(platform, every):
    steps = [CONTAINS, 'wait = "100ms"\nexpect.typing = false']
    assert verdict(steps, both(types(0.01, every), says(OK)), platform=platform) == "wrong_typing"
    assert verdict(steps, both(types(0.01), says(OK)), platform=platform) == "passed"


IGNORED = 'send = "chatter"\nmention = false\nexpect.silence = "2s"'


def test_a_silence_shorter_than_the_next_answer_shows_nothing():
    slow = both(says("Interrupting…"), after(5, OK))
    result = play([IGNORED, CONTAINS], None, slow)
    assert (result.status, result.reason) == ("blocked", "silence_too_short")
    assert result.explanation.source == 'expect.silence = "2s"'
    assert verdict([IGNORED, CONTAINS], None, after(1.5, OK)) == "passed"
    assert verdict(IGNORED, None, after(5, "alive")) == "silence_too_short"


def test_a_silence_is_stretched_for_a_bot_that_was_slow_before():
    steps = [ANY, IGNORED, CONTAINS]
    assert verdict(steps, after(3, "hi"), None, after(3, OK)) == "passed"
    assert verdict(steps, after(3, "hi"), after(3, "Hello, all"), after(3, OK)) == "unexpected_reply"


def test_a_press_must_be_acknowledged_even_if_the_message_is_edited():
    steps = ['send = "order"\nexpect.button = "Yes"', 'click = "Yes"\nexpect.contains = "placed"']
    offer, placed = says("sure?", buttons=(Button("Yes"),)), says("placed")
    dead = both(happens(0.05, Unanswered("1", 1)), placed)
    assert verdict(steps, offer, dead, **TELEGRAM) == "press_unanswered"
    assert verdict(steps, offer, placed, **TELEGRAM) == "passed"
    assert verdict(steps, offer, dead, head="guards.presses = false", **TELEGRAM) == "passed"


def test_a_command_is_too_slow_only_if_a_late_response_was_seen():
    failed = happens(3, Unanswered("1", 0))
    late = happens(3.5, Refused("POST /interactions/callback", "404 Unknown interaction"))
    assert verdict('slash = "/x"', both(failed, late)) == "too_slow"
    result = play('slash = "/x"', both(happens(0.1, BotRaised("KeyError: 1")), failed))
    assert (result.reason, result.explanation.actual) == ("bot_raised", "KeyError: 1")


@pytest.mark.parametrize("when", [0.2, 5])
def test_a_bot_that_answers_and_exits_fails_with_the_end_of_its_output(when):
    result = play(CONTAINS, both(says(OK), happens(when, BotExited(1, "out of memory"))), run_goes_on=10)
    assert result.reason == "bot_exited"
    assert "out of memory" in result.explanation.cause


def test_an_exit_hides_no_earlier_fault():
    assert verdict(CONTAINS, both(says("no"), happens(15, BotExited(1))), run_goes_on=10) == "wrong_text"


def test_a_call_that_the_sandbox_lacks_blocks_only_a_cell_that_needed_it():
    def lacks(lane):
        return happens(0.05, Refused("sendGame", "not implemented", lane, unsupported=True))

    result = play(CONTAINS, lacks(THREAD))
    assert (result.status, result.reason) == ("blocked", "not_supported")
    assert verdict(CONTAINS, lacks(OTHER_THREAD)) == "no_reply"
    assert verdict(CONTAINS, both(lacks(THREAD), says(OK))) == "passed"
    assert verdict(CONTAINS, both(lacks(THREAD), says(OK, OK))) == "duplicate_reply"


def test_a_refused_host_blocks_only_a_cell_that_lacks_something():
    refused = happens(0.05, HostRefused("localhost:5432"))
    result = play(CONTAINS, both(refused, says("Sorry")))
    assert (result.status, result.reason) == ("blocked", "host_refused")
    assert 'allow_hosts = ["localhost:5432"]' in result.fix
    assert verdict(CONTAINS, both(refused, says(OK))) == "passed"
    assert verdict(CONTAINS, both(refused, says(OK, OK))) == "duplicate_reply"


def test_a_refused_call_is_a_cause_only_of_what_is_lacking():
    refused = happens(0.05, Refused("sendMessage", "message is too long", THREAD))
    assert "too long" in play(CONTAINS, refused).explanation.cause
    assert play(CONTAINS, both(refused, says(OK, OK))).explanation.cause == ""
    read = happens(0.05, Refused("GET /channels/1/messages/2", "404", THREAD))
    assert "404" in play(CONTAINS, read).explanation.cause
    assert (
        "404" not in play(f"{CONTAINS}\nexpect.messages = 1", both(read, says(OK, "Bye"))).explanation.cause
    )
    harmless = happens(0.05, Refused("editMessageText", "message is not modified", THREAD))
    assert "modified" not in play(CONTAINS, both(harmless, says("no"))).explanation.cause


@pytest.mark.parametrize(("switches", "blamed"), [(None, True), (("privacy-mode",), True), ((), False)])
def test_privacy_mode_is_blamed_only_where_it_may_be_on(switches, blamed):
    script = None if switches is None else happens(0, Switched(switches))
    assert ("privacy mode" in play(ANY, script, **TELEGRAM).explanation.cause) == blamed


def test_a_prefix_command_after_a_mention_is_pointed_out():
    assert "`mention = false`" in play('send = "?add 2 3"\nexpect.contains = "5"').explanation.cause


def test_forbidden_text_is_said_to_be_gone_only_when_it_is():
    steps = [f'{ANY}\nexpect.never = "oops"', 'wait = "3s"']
    assert play(steps, says("hi"), says("oops")).explanation.cause == ""
    gone = play(steps[0], lambda bot: bot.edit(0.1001, bot.say(0.1, "oops"), "hi"), run_goes_on=1)
    assert "no longer there" in gone.explanation.cause


def test_a_harness_that_falls_behind_says_so_and_blames_neither_the_bot_nor_the_network():
    step, late = f'{CONTAINS}\nexpect.first_within = "1s"', after(2, OK)
    assert verdict(step, both(happens(1.9, FellBehind(1.5)), late)) == "fell_behind"
    assert verdict(step, both(happens(1.9, FellBehind(0.2)), late)) == "too_slow"
