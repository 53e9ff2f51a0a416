"""Effects in virtual time: when they are looked at, and what may come after."""

from dataclasses import replace

import pytest

from harness.core import run_events
from harness.core.http import HttpCalled
from harness.core.people import Membership, MemberState, OtherPlace
from harness.core.reasons import Reason, Status
from harness.core.sandbox_events import BotRaised, MemberChanged
from harness.core.values import Lane, Place
from harness.judge.tries import judge_try
from tests.unit.judge.scripted_chat import NONCE, ScriptedChat, check_of

MEMBER, LOG = 77, Lane(Place.GROUP, 9)
ANSWERED = 'send = "go"\nexpect.reply = true\n'
CALLS = ANSWERED + 'http.url = "https://a.example/*"'


class Moderated(ScriptedChat):
    membership = Membership(MemberState.PRESENT, (), ("Mod",))

    def record(self, event):
        super().record(event)
        if isinstance(event, run_events.ConversationBegan):
            super().record(run_events.MemberChosen("1", MEMBER, Lane(Place.DM, MEMBER), {}))
            if self.check.steps[0].expect.elsewhere:
                super().record(run_events.PlaceWatched("1", 0, OtherPlace.LOG, LOG, is_extra=True))

    def make(self, delay, state):
        def change():
            self.membership = replace(self.membership, state=state)
            self.record(MemberChanged(MEMBER, self.membership))

        self.at(delay, change)

    def inspect(self, step):
        self.record(run_events.Inspected("1", step, self.now, self.membership))


def verdict(step, script):
    result = Moderated(check_of(step)).play(script, run_goes_on=20)
    return result.reason or result.status


def answers(chat):
    chat.say(0.1, "Done", reply=True)


@pytest.mark.parametrize(
    ("delay", "expected"), [(0.1, Status.PASSED), (9, Status.PASSED), (12, Reason.WRONG_EFFECT)]
)
def test_a_ban_may_take_until_the_timeout(delay, expected):
    step = 'send = "go"\nexpect.member.state = "banned"'
    assert verdict(step, lambda chat: chat.make(delay, MemberState.BANNED)) is expected


def test_a_ban_that_is_lifted_at_once_is_a_kick():
    def script(chat):
        chat.make(0.1, MemberState.BANNED)
        chat.make(0.2, MemberState.KICKED)

    assert verdict('send = "go"\nexpect.member.state = "banned"', script) is Reason.WRONG_EFFECT
    assert verdict('send = "go"\nexpect.member.state = "kicked"', script) is Status.PASSED


def test_a_mute_may_lapse_after_the_step_but_may_not_come_after_it():
    def lapses(chat):
        chat.make(0.1, MemberState.MUTED)
        chat.make(5, MemberState.PRESENT)

    def comes_late(chat):
        answers(chat)
        chat.make(5, MemberState.MUTED)

    assert verdict('send = "go"\nexpect.member.state = "muted"', lapses) is Status.PASSED
    assert verdict(ANSWERED + 'expect.member.state = "present"', comes_late) is Reason.WRONG_EFFECT


@pytest.mark.parametrize(("role", "expected"), [("Mod", Status.PASSED), ("Mdo", Reason.NOT_SUPPORTED)])
def test_a_role_that_does_not_exist_is_not_taken_for_one_that_the_member_lacks(role, expected):
    assert verdict(ANSWERED + f'expect.member.no_role = "{role}"', answers) is expected


def test_a_replay_does_not_pass_an_effect_that_the_run_never_looked_at():
    chat = Moderated(check_of(ANSWERED))
    chat.play(answers)
    edited = check_of(ANSWERED + 'expect.prompt = "deleted"')
    result = judge_try(chat.ledger, list(chat.ledger.conversations.values()), edited, chat.now)
    assert result.reason is Reason.NOT_RECORDED


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        ([(0.05, "Logged go")], Status.PASSED),
        ([(6, "Logged go")], Status.PASSED),
        ([], Reason.WRONG_EFFECT),
        ([(0.05, "Something else")], Reason.WRONG_TEXT),
        ([(0.05, "Logged go"), (6, "Logged go")], Reason.WRONG_COUNT),
    ],
)
def test_a_post_elsewhere_may_come_before_or_after_the_answer(logged, expected):
    def script(chat):
        answers(chat)
        for delay, text in logged:
            chat.say(delay, text, lane=LOG)

    step = ANSWERED + 'expect.elsewhere = { place = "log", contains = "Logged", messages = 1 }'
    assert verdict(step, script) is expected


def test_a_post_elsewhere_is_no_answer_and_breaks_no_silence():
    def logs(chat):
        chat.say(0.1, f"Logged {NONCE}", lane=LOG)

    assert verdict(ANSWERED + 'expect.elsewhere = "log"', logs) is not Status.PASSED
    silent = Moderated(check_of('send = "go"\nexpect = { silence = "2s", elsewhere = "log" }'))
    assert silent.play(logs, answers).status is Status.PASSED


@pytest.mark.parametrize(
    ("status", "expected"), [(200, Reason.BOT_RAISED), (503, Status.PASSED), (0, Status.PASSED)]
)
def test_a_trace_is_excused_only_by_a_call_that_was_scripted_to_fail(status, expected):
    def script(chat):
        chat.event(0.01, HttpCalled(NONCE, "GET", "a.example/x", 0, 0, status))
        chat.event(0.02, BotRaised("Traceback (most recent call last):\nValueError"))
        answers(chat)

    assert verdict(CALLS, script) is expected


def test_an_answer_from_memory_does_not_stand_for_the_call():
    assert verdict(CALLS, answers) is Reason.CALL_MISSING
