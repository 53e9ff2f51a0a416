"""A verdict rests on the check's own messages: not on another's, on the run's length, or on a stall."""

from dataclasses import replace

import pytest

from harness.core.run_events import FellBehind, Unanswered
from harness.core.values import Button, Lane, Look, Place, Platform
from harness.judge.ledger import Ledger
from tests.unit.judge.scripted_chat import (
    GROUP,
    NONCE,
    OTHER_THREAD,
    THREAD,
    ScriptedChat,
    check_of,
    play,
    says,
    verdict,
)
from tests.unit.judge.test_ledger import PLAIN, A, B, Room
from tests.unit.judge.test_living_bots import ANY, CONTAINS, OK, after, both, happens, types
from tests.unit.judge.test_time import CANCEL

TAKES_ANYTHING = check_of('send = "ping"\nexpect.reply = true')
C = "c3cccccccc"


@pytest.mark.parametrize("run_goes_on", [0, 30])
@pytest.mark.parametrize(("deleted_at", "expected"), [(0.9, "no_reply"), (2, "passed"), (20, "passed")])
def test_an_answer_may_be_deleted_once_the_step_has_settled(deleted_at, expected, run_goes_on):
    def script(bot):
        bot.delete(deleted_at, bot.say(0.1, OK))

    assert verdict(CONTAINS, script, run_goes_on=run_goes_on) == expected


def test_a_menu_may_expire_but_an_answer_may_not_be_spoiled():
    def expires(bot):
        bot.edit(20, bot.say(0.1, OK, buttons=(Button("Go"),)), "This menu has expired.", buttons=())

    assert verdict(f'{CONTAINS}\nexpect.button = "Go"', expires, run_goes_on=30) == "passed"
    assert (
        verdict(CONTAINS, lambda bot: bot.edit(3, bot.say(0.1, OK), "Error"), run_goes_on=9) == "wrong_text"
    )


def test_a_deletion_of_unknown_time_blocks():
    def unheard(bot):
        bot.at(0.2, lambda: setattr(bot, "deaf", True))
        bot.delete(0.5, bot.say(0.1, OK))

    assert verdict(CONTAINS, unheard, run_goes_on=5) == "connection_lost"


@pytest.mark.parametrize(("deleted_at", "expected"), [(0.5, "no_reply"), (3, None)])
def test_an_observer_that_hears_of_no_deletion_looks_as_the_step_settles(deleted_at, expected):
    def unheard(bot):
        bot.at(0.2, lambda: setattr(bot, "deaf", True))
        bot.delete(deleted_at, bot.say(0.1, OK))

    scripted = ScriptedChat(check_of(CONTAINS), Platform.TELEGRAM)
    scripted.ledger = Ledger(replace(scripted.ledger.header, deletions_unheard=True))
    assert scripted.play(unheard, run_goes_on=5).reason == expected


def test_an_answer_in_its_own_group_is_not_blamed_on_checks_elsewhere():
    room, own = Room(TAKES_ANYTHING), Lane(Place.GROUP, 2)
    room.ask(A, own)
    room.time_out()
    room.ask(B, GROUP)
    room.ask(C, Lane(Place.GROUP, 3))
    room.say(own, "Hello, all")
    room.ledger.reads[Lane(Place.GROUP, 3)] = room.ledger.reads[own] = room.ledger.reads[GROUP]
    assert room.verdicts()[1:] == ["no_reply", "no_reply"]


@pytest.mark.parametrize("check", [PLAIN, TAKES_ANYTHING], ids=["a text", "any reply"])
@pytest.mark.parametrize(
    ("copies", "expected"),
    [(3, ["passed", "wrong_place", "wrong_place"]), (4, ["duplicate_reply", "wrong_place", "wrong_place"])],
)
def test_a_fixed_answer_without_its_thread_id_fails_the_threads(check, copies, expected):
    room = Room(check)
    for nonce, lane in ((A, GROUP), (B, THREAD), (C, OTHER_THREAD)):
        room.ask(nonce, lane)
    for _ in range(copies):
        room.say(GROUP, "pong")
    assert room.verdicts() == expected


def test_a_group_that_is_answered_twice_beside_an_answered_thread_has_a_duplicate():
    room = Room(PLAIN)
    room.ask(A, GROUP)
    room.ask(B, THREAD)
    for lane in (GROUP, GROUP, THREAD):
        room.say(lane, "pong")
    assert room.verdicts() == ["duplicate_reply", "passed"]


@pytest.mark.parametrize(
    ("prompt", "answer", "expected"),
    [
        ("/add buy milk", "Unknown command: buy milk", "echoed_prompt"),
        ("/add buy milk", "Sorry, I don't understand 'buy milk", "echoed_prompt"),
        ("/buy milk", "Unbekannter Befehl: buy milk", "echoed_prompt"),
        ("/add buy milk", "Added: buy milk", "passed"),
        ("/buy milk", "I will buy milk", "passed"),
        ("/add unknown command milk", "Added: unknown command milk", "passed"),
    ],
)
def test_a_prompt_that_is_thrown_back_is_no_answer(prompt, answer, expected):
    step = f'send = "{prompt} {{nonce}}"\nexpect.contains = "milk {{nonce}}"'
    assert verdict(step, says(f"{answer} {NONCE}")) == expected


def test_a_check_may_expect_the_prompt_to_be_thrown_back():
    step = 'send = "/x milk {nonce}"\nexpect.contains = ["Unknown command", "milk {nonce}"]'
    assert verdict(step, says(f"Unknown command: x milk {NONCE}")) == "passed"


def test_a_stall_cannot_make_a_slow_answer_look_quick():
    step = f'{CONTAINS}\nexpect.first_within = "1s"'
    for stall, expected in ((3, "fell_behind"), (0.3, "passed")):
        assert (
            verdict(step, both(happens(0.1, FellBehind(stall, uncounted=True)), after(0.2, OK))) == expected
        )


@pytest.mark.parametrize(
    ("stalls", "expected"),
    [((), "passed"), ((4,), "fell_behind"), ((1, 1, 1, 1), "wrong_typing")],
)
def test_a_stall_hides_no_lapse_in_typing(stalls, expected):
    stalling = (happens(1 + n / 10, FellBehind(seconds, uncounted=True)) for n, seconds in enumerate(stalls))
    script = both(types(0.1), *stalling, after(4, OK))
    assert verdict(f"{CONTAINS}\nexpect.typing = true", script, platform=Platform.TELEGRAM) == expected


def test_a_job_that_ends_during_a_stall_before_its_cancel_is_not_the_bots_fault():
    def job(stall):
        return both(says("started"), happens(0.05, FellBehind(stall, uncounted=True)), after(2, "FINISHED"))

    assert verdict(CANCEL, job(5), says("cancelled")) == "fell_behind"
    assert verdict(CANCEL, job(0.3), says("cancelled")) == "forbidden_text"


def test_equals_takes_a_whole_part_of_an_embed():
    embed = says("Order\nTwo teas", looks=(Look("title", 0, 5), Look("description", 6, 14)))
    assert verdict('send = "go"\nexpect.equals = "Two teas"', embed) == "passed"
    assert verdict('send = "go"\nexpect.equals = "Two"', embed) == "wrong_text"


def test_a_response_that_a_stall_made_late_is_not_the_bots_fault():
    script = both(happens(0.1, FellBehind(4, uncounted=True)), happens(0.2, Unanswered("1", 0)))
    assert verdict('slash = "/x"', script) == "fell_behind"


@pytest.mark.parametrize(
    ("expect", "answer", "differs_in_case"),
    [
        ('contains = "OK"', "ok then", True),
        ('matches = "Order \\\\d+"', "order 12", True),
        ('contains = "OK"', "Have a look", False),
        ('equals = "No"', "There is no such thing", False),
        ('matches = "[A-Z]{4}"', "nothing here", False),
    ],
)
def test_case_is_blamed_only_when_it_is_all_that_differs(expect, answer, differs_in_case):
    cause = play(f'send = "go"\nexpect.{expect}', says(answer)).explanation.cause
    assert ("upper and lower case" in cause) is differs_in_case


def test_labels_are_to_be_compared_only_if_there_are_some():
    step = 'send = "go"\nexpect.button = "Approve"'
    assert "labels" in play(step, says("Sure?", buttons=(Button("Allow"),))).fix
    assert "labels" not in play(step, says("It ran.")).fix
    assert "labels" not in play('send = "go"\nexpect.choices = "Tea"', says("No menu")).fix


def test_mention_gating_is_advised_only_for_a_prompt_with_no_mention():
    silence = 'send = "chatter"\nexpect.silence = "2s"'
    assert "address" in play(f"{silence}\nmention = false", says("hi")).fix
    assert "address" not in play(silence, says("hi")).fix


def test_a_failure_names_the_message_at_fault():
    assert play(ANY, says("hi", "hi"), platform=Platform.TELEGRAM).explanation.message == (1, 102)
    assert play(f'{ANY}\nexpect.never = "oops"', says("oops", "hi")).explanation.message == (1, 101)
