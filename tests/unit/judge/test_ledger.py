"""Whose message it is, when cells run side by side and follow one another in a lane."""

import itertools
from dataclasses import replace

from harness.core import run_events
from harness.core.actions import Action
from harness.core.chat_events import Seen
from harness.core.results import CellId
from harness.core.sandbox_events import Refused
from harness.core.transcript import Entry, Header
from harness.core.values import Environment, Lane, Message, Place, Platform
from harness.judge.ledger import Ledger
from harness.judge.tries import judge_try
from tests.unit.judge.scripted_chat import BOT, GROUP, OTHER_THREAD, PERSON, SENDER, THREAD, check_of

A, B = "a1aaaaaaaa", "b2bbbbbbbb"
WITH_NONCE = check_of('send = "ping {nonce}"\nexpect.equals = "pong {nonce}"\nexpect.messages = 1')
PLAIN = check_of('send = "ping"\nexpect.equals = "pong"')


class Room:
    """A transcript written by hand. Each cell has one step, and is known by its nonce."""

    def __init__(self, check=WITH_NONCE):
        self.ledger, self.check = Ledger(Header("0", Platform.DISCORD, Environment.SANDBOX, None)), check
        self.now, self.ids, self.open = 0.0, itertools.count(100), []

    def add(self, event):
        self.now += 0.001
        self.ledger.add(Entry(self.now, event))

    def say(self, lane, text, reply_to=None, author=BOT):
        self.add(Seen(message := Message(next(self.ids), lane, author, text, reply_to)))
        return message

    def ask(self, nonce, lane, result_after=0):
        text = self.check.steps[0].send.replace("{nonce}", nonce)
        cell = CellId(Platform.DISCORD, lane.place, nonce, "it", "")
        self.add(run_events.ConversationBegan(nonce, cell, 0, (lane,), {"nonce": nonce}))
        self.add(run_events.StepBegan(nonce, 0, Action.SEND, lane, text))
        prompt = self.say(lane, text, author=SENDER).id
        self.now += result_after
        self.add(run_events.Acted(nonce, 0, prompt))
        self.open.append(nonce)
        return prompt

    def read(self):
        for lane in (GROUP, THREAD, OTHER_THREAD):
            self.add(run_events.HistoryRead(lane, 0, self.now, None))

    def time_out(self):
        self.now += 11
        self.read()
        while self.open:
            self.add(run_events.StepEnded(self.open.pop(), 0))

    def verdicts(self):
        self.time_out()
        self.read()
        self.add(run_events.RunEnded())
        results = (
            judge_try(self.ledger, [s], self.check, self.now) for s in self.ledger.conversations.values()
        )
        return [result.reason or result.status for result in results]


def test_a_late_duplicate_stays_with_its_cell_by_its_nonce():
    room = Room()
    room.ask(A, THREAD)
    room.say(THREAD, f"pong {A}")
    room.time_out()
    room.ask(B, THREAD)
    room.say(THREAD, f"pong {A}")
    room.say(THREAD, f"pong {B}")
    assert room.verdicts() == ["duplicate_reply", "passed"]


def test_a_late_reply_does_not_answer_the_next_cell_in_the_lane():
    room = Room(PLAIN)
    first = room.ask(A, THREAD)
    room.time_out()
    room.ask(B, THREAD)
    late = room.say(THREAD, "one moment", first)
    room.say(THREAD, "pong", late.id)
    assert room.verdicts() == ["no_reply", "no_reply"]


def test_a_reply_outranks_the_nonce():
    room = Room()
    room.ask(A, THREAD)
    room.say(THREAD, f"pong {A}")
    room.time_out()
    room.say(THREAD, f"pong {A}", room.ask(B, THREAD))
    assert room.verdicts() == ["passed", "wrong_text"]


def test_a_placeholder_moves_to_the_cell_whose_nonce_an_edit_gives_it():
    room = Room()
    room.ask(A, THREAD)
    room.time_out()
    room.ask(B, THREAD)
    room.add(Seen(replace(room.say(THREAD, "…"), text=f"pong {A}", edited=1.0)))
    room.say(THREAD, f"pong {B}")
    assert room.verdicts() == ["no_reply", "passed"]


def test_swapped_answers_fail_both_cells_with_or_without_a_reply():
    for as_reply in (False, True):
        room = Room()
        first, second = room.ask(A, THREAD), room.ask(B, OTHER_THREAD)
        room.say(THREAD, f"pong {B}", first if as_reply else None)
        room.say(OTHER_THREAD, f"pong {A}", second if as_reply else None)
        assert room.verdicts() == ["wrong_place"] * 2


def test_a_threads_answer_in_a_busy_parent_fails_only_the_thread():
    room = Room()
    room.ask(A, GROUP)
    room.ask(B, THREAD)
    room.say(GROUP, f"pong {A}")
    room.say(GROUP, f"pong {B}")
    assert room.verdicts() == ["passed", "wrong_place"]


def test_with_no_nonce_only_a_spare_answer_in_the_parent_is_taken_for_the_threads():
    for answers, expected in ((1, "no_reply"), (2, "wrong_place")):
        room = Room(PLAIN)
        room.ask(A, GROUP)
        room.ask(B, THREAD)
        for _ in range(answers):
            room.say(GROUP, "pong")
        assert room.verdicts()[1] == expected


def test_an_earlier_prompts_thread_does_not_answer_the_next_cell_in_its_parent():
    room = Room(PLAIN)
    first = room.ask(A, GROUP)
    room.time_out()
    room.ask(B, GROUP)
    room.say(Lane(Place.THREAD, GROUP.chat, first), "pong")
    assert room.verdicts() == ["no_reply", "no_reply"]


def test_a_call_refused_in_an_earlier_prompts_thread_says_nothing_of_a_cell_in_another():
    room = Room(PLAIN)
    first = room.ask(A, GROUP)
    room.ask(B, THREAD)
    room.add(Refused("sendGame", "not implemented", Lane(Place.THREAD, GROUP.chat, first), unsupported=True))
    assert room.verdicts() == ["not_supported", "no_reply"]


def test_a_send_whose_result_is_held_up_gives_the_bot_no_more_time():
    for then, expected in ((3, "passed"), (5, "no_reply")):
        room = Room(PLAIN)
        room.ask(A, GROUP, result_after=6)
        room.now += then
        room.say(GROUP, "pong")
        assert room.verdicts() == [expected]


def test_a_push_that_a_reading_of_history_frees_is_of_unknown_age():
    room = Room(PLAIN)
    room.ask(A, GROUP)
    room.now = began = room.now + 10.001
    room.say(GROUP, "pong")
    room.add(run_events.HistoryRead(GROUP, 0, began, None))
    assert room.verdicts() == ["connection_lost"]


def test_an_answer_to_a_bystander_is_no_duplicate():
    room = Room(PLAIN)
    room.say(GROUP, "pong", room.ask(A, GROUP))
    room.say(GROUP, "pong", room.say(GROUP, "ping", author=PERSON).id)
    assert room.verdicts() == ["passed"]
