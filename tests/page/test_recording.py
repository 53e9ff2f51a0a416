"""A recorded check fails when the bot says anything else, and passes when only dates and ids are new."""

import re
from dataclasses import replace

import pytest

from harness.authoring.snapshots import Played, recorded_steps
from harness.authoring.toml_writing import expect_table, lines_of
from harness.core.reasons import Status
from harness.core.values import Button, Card, Menu, MenuKind, Option, Platform
from harness.judge.snapshots import snapshot
from harness.judge.turn import Judging
from harness.matrix.resolve import Overrides, resolve
from tests.unit.judge.scripted_chat import ScriptedChat, check_of

LIST = "\n".join(f"{number}. {number * 3} {chr(96 + number) * 30}" for number in range(1, 7))
KEYS = tuple(Button(label, row=1, column=at) for at, label in enumerate(["Edit", "Edit", *"ABCDEF"], 1))
TODAY = {"id": "4567", "date": "31-12-2026", "time": "12:30:05"}
TOMORROW = {"id": "918", "date": "01-01-2027", "time": "9:01:59"}
TALK = [
    ("add milk", [{"text": "Added #{id}: milk. Total: 1"}, {"text": "Due {date} at {time}, for 2.50 EUR"}]),
    ("list", [{"text": LIST, "buttons": KEYS}]),
    ("done {id}", [{"text": "Removed {id}. 0 left"}]),
]


def played(check, talk, values):
    def script(messages):
        def answer(bot):
            for number, fields in enumerate(messages, 1):
                bot.say(0.1 * number, **fields | {"text": fields["text"].format(**values)})

        return answer

    chat = ScriptedChat(check, Platform.TELEGRAM)
    return chat, chat.play(*(script(messages) for _, messages in talk))


def record(talk, values):
    steps = [{"send": prompt.format(**values)} for prompt, _ in talk]
    check = as_check([step | {"expect": {"reply": True}} for step in steps])
    chat, _ = played(check, talk, values)
    specs = [resolve(check, index, {}, Overrides()) for index in range(len(steps))]
    judging = Judging(chat.ledger, chat.ledger.conversations["1"], check, specs)
    shown = [snapshot(judging.turn(index, chat.now)) for index in range(len(steps))]
    return as_check(recorded_steps(list(map(Played, steps, shown))))


def as_check(steps):
    return check_of(*("\n".join(lines_of(step)) for step in steps), head="level = 2")


def status(check, talk, values):
    return played(check, talk, values)[1].status


def changed_texts(text):
    for word in re.finditer(r"\{\w+\}|\w+", text):
        before, after = text[: word.start()], text[word.end() :]
        yield before + after
        if word[0].startswith("{"):
            yield f"{before}undefined{after}"
        else:
            yield f"{before}{word[0]}0{after}"
    yield f"{text} more"
    yield f"Oops {text}"


def changed_buttons(buttons):
    for at, button in enumerate(buttons):
        before, after = buttons[:at], buttons[at + 1 :]
        yield (*before, *after)
        yield (*before, replace(button, label="Other"), *after)
        yield (*before, replace(button, disabled=True), *after)
    yield (*buttons, Button("Extra"))


def mutants(talk):
    for step, (prompt, messages) in enumerate(talk):
        for at, message in enumerate(messages):
            changes = [[message | {"text": text}] for text in changed_texts(message["text"])]
            changes += [[message | {"buttons": keys}] for keys in changed_buttons(message.get("buttons", ()))]
            for instead in [*changes, [], [message, {"text": "One more"}]]:
                answer = [*messages[:at], *instead, *messages[at + 1 :]]
                yield [*talk[:step], (prompt, answer), *talk[step + 1 :]]


def test_new_dates_and_ids_pass_and_the_new_id_is_the_one_that_is_sent():
    chat, result = played(record(TALK, TODAY), TALK, TOMORROW)
    assert (result.status, chat.text) == (Status.PASSED, "<@10> done 918")


@pytest.mark.slow
def test_any_other_word_number_button_or_message_fails():
    check, broken = record(TALK, TODAY), list(mutants(TALK))
    assert len(broken) > 100
    assert [talk for talk in broken if status(check, talk, TOMORROW) is not Status.FAILED] == []


def test_an_answer_about_another_id_fails():
    wrong = [*TALK[:2], ("done {id}", [{"text": "Removed 4567. 0 left"}])]
    assert status(record(TALK, TODAY), wrong, TOMORROW) is Status.FAILED


def says(text, **fields):
    return [("hello", [{"text": text.replace("{", "{{").replace("}", "}}"), **fields}])]


@pytest.mark.parametrize(
    ("said", "next_time", "wrong"),
    [
        ("Due 31-12-2026", "Due 01-01-2027", "Due"),
        ("Due 31/12", "Due 1/1", "Done 1/1"),
        ("Due Thursday", "Due Friday", "Due None"),
        ("Ticket T-8035", "Ticket T-112", "Ticket X-112"),
        ("Saved (7afe98)", "Saved (00ab11)", "Lost (00ab11)"),
        ("Order 1001 placed", "Order 7 placed", "Order None placed"),
        ("Pong! 12.5 ms", "Pong! 9 ms", "Pong! NaN ms"),
        ("Today is Fri, 25 December 2026.", "Today is Sat, 2 January 2027.", "I do not know."),
        ("Saved (2026-12-25T10:00:00Z)", "Saved (2027-01-02T11:11:11Z)", "Saved (Invalid Date)"),
        ("Note #4 {saved} {?}", "Note #5 {saved} {?}", "Note #4 {saved} x"),
        ("Added #1960. Say done 1960", "Added #77. Say done 77", "Added #77. Say done 78"),
    ],
)
def test_what_changes_by_itself_is_left_open_and_the_rest_is_not(said, next_time, wrong):
    check = record(says(said), {})
    verdicts = [status(check, says(text), {}) for text in (said, next_time, wrong)]
    assert verdicts == [Status.PASSED, Status.PASSED, Status.FAILED]


@pytest.mark.parametrize(
    "text",
    [
        "12 × 100 = 1200",
        "That is 1,299.00 EUR",
        "Open Monday to Friday, 9:00–17:00",
        "We meet every Tuesday",
        "Version 2.10.14",
        "Order 3 pizzas",
        "Status code 404",
        "It is 1920x1080, in base64",
        "3 Marbles",
    ],
)
def test_what_only_looks_like_a_date_or_an_id_is_expected(text):
    assert recorded_steps([Played({"send": "hi"}, [text])])[0]["expect"] == {"exactly": [text]}


def test_a_time_that_the_user_typed_is_expected_back():
    (step,) = recorded_steps([Played({"send": "wake me at 07:30"}, ["Alarm at 07:30"])])
    assert step["expect"] == {"exactly": ["Alarm at 07:30"]}


def test_a_date_of_several_words_on_a_button_is_captured():
    talk = [Played({"send": "book"}, ["[button: Book 2 January]"]), Played({"click": "Book 2 January"}, [])]
    first, second = recorded_steps(talk)
    assert (first["expect"]["exactly"], second) == (
        ["[button: Book {?id} {?id2}]"],
        {"click": "Book {id} {id2}"},
    )


def test_what_the_users_own_expectation_captures_is_reused_under_its_name():
    talk = [
        Played({"send": "add"}, ["Got 77"], {"task": "77"}, expected=False),
        Played({"send": "do 77"}, []),
    ]
    assert recorded_steps(talk) == [{"send": "add"}, {"send": "do {task}"}]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ({"cards": (Card("location", "59.9, 10.7"),)}, {"cards": (Card("location", "10.7, 59.9"),)}),
        ({"menus": (Menu(MenuKind.USER),)}, {"menus": (Menu(MenuKind.ROLE),)}),
        ({"menus": (Menu(MenuKind.OPTIONS, 1, "Size", options=(Option("S"),)),)}, {}),
    ],
)
def test_a_location_and_a_menu_are_a_part_of_the_answer(right, wrong):
    check = record(says("Here", **right), {})
    assert [status(check, says("Here", **each), {}) for each in (right, wrong)] == [
        Status.PASSED,
        Status.FAILED,
    ]


def test_a_location_and_a_contact_are_no_duplicates_and_two_equal_locations_are():
    check = as_check([{"send": "where", "expect": {"reply": True}}])
    here, ada = (
        {"text": "", "cards": (card,)} for card in (Card("location", "1, 2"), Card("contact", "Ada"))
    )
    verdicts = [status(check, [("where", messages)], {}) for messages in ([here, ada], [here, here])]
    assert verdicts == [Status.PASSED, Status.FAILED]


def test_two_messages_that_are_alike_are_both_expected():
    assert expect_table([("exactly", "Hi"), ("exactly", "Hi")]) == {"exactly": ["Hi", "Hi"]}
