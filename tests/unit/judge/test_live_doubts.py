"""What the real platforms may hide, and from which checks."""

from dataclasses import replace

import pytest

from harness.core.chat_events import GapClosed, GapOpened, Typing
from harness.core.sandbox_events import BotRaised
from harness.core.values import Environment, Platform
from harness.judge.ledger import Ledger
from tests.unit.judge.scripted_chat import BOT, THREAD, ScriptedChat, check_of, says, verdict

ASK = 'send = "go"\nexpect.contains = "done"'
STOPS_TYPING = [ASK, 'wait = "1s"\nexpect.typing = false']


def types_then_answers(bot):
    bot.event(0.05, Typing(THREAD, BOT))
    bot.say(0.1, "done")


@pytest.mark.parametrize(
    ("steps", "script", "environment", "expected"),
    [
        (STOPS_TYPING, says("done"), Environment.LIVE, "connection_lost"),
        (STOPS_TYPING, types_then_answers, Environment.LIVE, "passed"),
        (STOPS_TYPING, says("done"), Environment.SANDBOX, "passed"),
        ([f"{ASK}\nexpect.typing = true"], says("done"), Environment.LIVE, "connection_lost"),
    ],
)
def test_typing_is_judged_live_only_once_telegram_has_pushed_some(steps, script, environment, expected):
    chat = ScriptedChat(check_of(*steps), Platform.TELEGRAM)
    chat.ledger = Ledger(replace(chat.ledger.header, environment=environment))
    result = chat.play(script)
    assert (result.reason or result.status) == expected


@pytest.mark.parametrize(
    ("chat", "expected"), [(THREAD.chat, "connection_lost"), (THREAD.chat + 1, "passed")]
)
def test_a_gap_in_one_chat_blocks_only_that_chat(chat, expected):
    def script(bot):
        bot.event(0.02, GapOpened(chat=chat))
        bot.event(0.05, GapClosed(chat=chat))
        bot.say(0.1, "done")

    assert verdict(f'{ASK}\nexpect.never = "oops"', script) == expected


def test_a_stack_trace_is_no_fault_during_an_outage_and_is_one_after_it():
    def raises_and_answers(bot):
        raises(bot)
        bot.say(0.1, "done again")

    def raises(bot):
        bot.record(BotRaised('Traceback (most recent call last):\n  File "bot.py", line 1\nOSError: reset'))

    steps = [ASK, 'outage = "1s"', ASK]
    assert verdict(steps, says("done"), raises, says("done again")) == "passed"
    assert verdict(steps, says("done"), says(), raises_and_answers) == "bot_raised"
