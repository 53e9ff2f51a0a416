import re

import pytest

from harness.core.reasons import Reason
from harness.core.values import Button, Place, Platform
from harness.explore import faults
from harness.explore.help_texts import examples, listed_names, usages
from harness.explore.moves import Kind, Move, Path
from harness.explore.origins import Origins
from harness.explore.plan import Plan
from harness.explore.screens import Screen
from harness.explore.slash_commands import Registrations, ways_to_run
from harness.explore.writing import shown_step
from harness.sandbox.base import BotCall


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("/add <amount> <name> - add one", ["/add", "/add 12 abc"]),
        ("Try `/remind 10m tea`.", ["/remind", "/remind 10m tea"]),
        ("/mode [on|off]: switch it", ["/mode", "/mode on"]),
        ("Send /start to begin, or /help@my_bot", ["/start", "/help"]),
        ("/start або /help", ["/start", "/help"]),
        ("See https://example.com/docs and/or ~/notes, 1/2 of </b>", []),
    ],
)
def test_commands_are_read_out_of_a_text(text, found):
    assert [" ".join([each.command, *each.arguments]) for each in usages(text, ["/"])] == found


def test_commands_are_read_out_of_a_list_with_no_prefix():
    assert listed_names("Commands:\n  roll Rolls dice\n• 8ball, ball8 - ask\nType more") == [
        "roll",
        "8ball",
        "ball8",
    ]


def test_an_echo_of_a_guessed_command_is_no_command_and_no_screen():
    plan = Plan(Platform.TELEGRAM, 1, only_openings=True)
    while paths := plan.next_paths(40):
        for path in paths:
            text = f"You said: {path.last.step.argument}"
            plan.learn(path, Screen(text, re.sub(r"\w+$", "", text), answered=True))
    assert plan.coverage.commands.seen == []
    assert [path.flow for path in plan.finished_paths()] == [""]


def test_a_doubled_answer_is_a_fault_only_if_nothing_could_have_asked_for_it():
    doubled = faults.Fault(Reason.DUPLICATE_REPLY, "")
    bare, counted = (Path(Place.DM, (Move.of(command="/say", send=text),)) for text in ("/say", "/say 12"))
    assert (faults.is_by_design(doubled, bare), faults.is_by_design(doubled, counted)) == (False, True)


def test_examples_are_read_out_of_a_question():
    assert examples("When? For example: 5 pm, or `tomorrow`") == ["5 pm", "tomorrow"]


def test_each_option_is_tried_at_its_bounds_and_never_outside_them():
    registrations = Registrations()
    count = {"name": "count", "type": 4, "required": True, "min_value": 1, "max_value": 5}
    size = {"name": "size", "type": 3, "choices": [{"name": "Big"}, {"name": "Small"}]}
    body = [{"name": "egg", "options": [{"name": "buy", "type": 1, "options": [count, size]}]}]
    registrations.hear(BotCall("PUT /applications/{application_id}/commands", body))
    typed = {move.table["slash"] for move in ways_to_run("/egg buy", registrations.options["/egg buy"])}
    assert typed == {f"/egg buy count:{rest}" for rest in ("1", "5", "1 size:Big", "1 size:Small")}


def diary(path):
    """A bot with a dialogue, a button, and a command that only its help names."""
    text, buttons, asking = "", (), False
    for step in path.tables:
        word = step.get("send", "").partition(" ")[0]
        answers = {"/help": "/write and /read", "/write": "Write what?", "/read": "So far:"}
        text = answers.get(word) or ("Written." if asking else "Pressed." if "click" in step else "")
        buttons, asking = (Button("Next"),) * (word == "/read"), word == "/write"
    return Screen(text, text, buttons, answered=bool(text), pressed="Next")


def walked(seed, rounds=20):
    plan, paths = Plan(Platform.TELEGRAM, seed), []
    for _ in range(rounds):
        for path in plan.next_paths(40):
            plan.learn(path, diary(path))
            paths.append(path)
    return plan, paths


def told(path):
    return " > ".join(shown_step(move.table) for move in path.moves)


def test_the_plan_does_what_real_users_do():
    _, paths = walked(1)
    assert len(set(paths)) == len(paths)
    twice = "send /write > send <2,100 characters> > " * 2
    assert {
        "send /write > send a sticker",
        "send /help > edit /help x",
        "send /read > click Next (2 times at once)",
        f"{twice}send /read",
    } <= {told(path) for path in paths if path.place is Place.DM}
    assert {(path.place, path.stranger) for path in paths if told(path) == "send /read"} == {
        *((place, False) for place in (Place.DM, Place.GROUP, Place.THREAD)),
        (Place.DM, True),
    }


def test_one_seed_takes_the_same_actions_and_another_does_not():
    assert walked(1)[1] == walked(1)[1] != walked(2)[1]


def test_no_question_is_left_open_in_a_thread_since_all_threads_share_a_user():
    assert [path for path in walked(1)[1] if path.place is Place.THREAD and "/write" in told(path)] == []


def test_coverage_tells_what_was_seen_and_never_tried():
    plan = Plan(Platform.TELEGRAM, 1)
    path = Path(Place.DM, (Move.of(command="/help", send="/help"),))
    plan.learn(path, diary(path))
    assert plan.coverage.commands.as_json() == {
        "seen": ["/help", "/write", "/read"],
        "tried": ["/help"],
        "never_reached": ["/write", "/read"],
    }


def test_a_move_that_killed_the_bot_is_not_made_there_again():
    plan, _ = walked(1, rounds=4)
    write = Path(Place.DM, (Move.of(command="/write", send="/write"),))
    plan.it_killed_the_bot(write.then(Move.of(Kind.LONG, send="{text_4040}")))
    assert plan.is_deadly(write.then(Move.of(Kind.LONG, send="{text_2100}"), Move.of(send="more")))
    assert not plan.is_deadly(write.then(Move.of(send="abc")))


PYTHON = """\
Traceback (most recent call last):
  File "/env/bin/mybot", line 8, in <module>
  File "/env/lib/python3.12/site-packages/telegram/ext/_application.py", line 10, in process
  File "{own}", line 30, in summary
  File "/env/lib/python3.12/site-packages/sqlalchemy/a.py", line 1, in a
  File "/env/lib/python3.12/site-packages/sqlalchemy/b.py", line 2, in b
  File "/usr/lib/python3.12/json/decoder.py", line 3, in decode
ValueError: no
"""
NODE = """\
TypeError: no
    at check (/app/node_modules/discord.js/src/util.js:5:1)
    at handle (file://{own}:30:9)
    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)
ready
"""


@pytest.mark.parametrize(
    ("output", "own"),
    [
        (PYTHON, "/app/bot.py"),
        (PYTHON, "/env/lib/python3.12/site-packages/mybot/handlers.py"),
        (NODE, "/app/bot.js"),
        (NODE, "/app/node_modules/mybot/index.js"),
    ],
)
def test_a_trace_is_laid_to_the_bots_own_line(output, own):
    origins = Origins()
    for line in output.format(own=own).splitlines():
        origins.hear(line)
    assert origins.of(next(line for line in output.splitlines() if line.endswith(": no"))) == f"{own}:30"


def test_one_error_at_one_line_is_one_fault_whatever_it_quotes():
    first, second = (faults.raised(f"ValueError: bad {word}", "bot.py:3") for word in ("a", "b"))
    assert first == second != faults.raised("KeyError: a", "bot.py:3")
    assert first != faults.raised("ValueError: bad a", "bot.py:4")
