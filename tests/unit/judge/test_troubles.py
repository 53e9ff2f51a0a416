"""Exceptions and refused messages: which fail a check, which do not, and whose they are."""

from dataclasses import replace

import pytest

from harness.core import run_events
from harness.core.model import ModelAnswered, ModelCalled
from harness.core.sandbox_events import BotRaised, BotStarted, CommandsOffered, HostRefused, Refused, Switched
from harness.core.values import Lane, Place, Platform
from harness.judge.ledger import Ledger
from harness.run.sandbox_events import sandbox_notes
from tests.unit.judge.scripted_chat import GROUP, NONCE, THREAD, ScriptedChat, check_of, play, says, verdict
from tests.unit.judge.test_ledger import PLAIN, A, B, Room
from tests.unit.judge.test_living_bots import ANY, CONTAINS, OK, after, both, happens

FRAME = '  File "bot.py", line 3, in handle'
TRACE = f"{FRAME}\nsqlite3.OperationalError: no such table: notes"
SILENT_ON_EDIT = [ANY, 'edit = "changed"\nexpect.silence = "2s"']
BAD_MARKUP = "400 Bad Request: can't parse entities: Can't find end of the entity"
TOO_LONG = "400 Bad Request: message is too long"


def raises(delay=0.05, trace=TRACE):
    return happens(delay, BotRaised(trace))


def refused(delay, error, text="", call="sendMessage"):
    def script(bot):
        bot.at(delay, lambda: bot.record(Refused(call, error, THREAD, text=text, newest=max(bot.server))))

    return script


@pytest.mark.parametrize(
    ("steps", "scripts"),
    [
        (ANY, [both(raises(), says("Something went wrong."))]),
        (CONTAINS, [both(says(OK), raises(0.2))]),
        (CONTAINS, [raises()]),
        (SILENT_ON_EDIT, [says("hi"), raises(), says("alive")]),
    ],
    ids=["apologises", "answers first", "says nothing", "under a silence"],
)
def test_an_exception_fails_the_check_that_caused_it(steps, scripts):
    result = play(steps, *scripts)
    assert (result.reason, result.explanation.actual) == ("bot_raised", TRACE)


def test_an_exception_hides_no_graver_fault():
    assert verdict(CONTAINS, both(raises(), says(OK, OK))) == "duplicate_reply"


@pytest.mark.parametrize("head", ["expected_errors = ['no such table']", "guards.exceptions = false"])
def test_an_expected_exception_is_no_fault_and_still_explains_a_failure(head):
    assert verdict(CONTAINS, both(raises(), says(OK)), head=head) == "passed"
    result = play(CONTAINS, raises(), head=head)
    assert (result.reason, TRACE in result.explanation.cause) == ("no_reply", True)


def test_a_pattern_excuses_only_what_it_matches_and_may_be_the_projects():
    script = both(raises(), says(OK))
    assert verdict(CONTAINS, script, head="expected_errors = ['KeyError']") == "bot_raised"
    scripted = ScriptedChat(check_of(CONTAINS))
    scripted.ledger = Ledger(replace(scripted.ledger.header, expected_errors=("Operational",)))
    assert scripted.play(script).status == "passed"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ('discord.ext.commands.errors.CommandNotFound: Command "x" is not found', "passed"),
        ("discord.app_commands.errors.CheckFailure: The check functions failed.", "passed"),
        ("discord.ext.commands.errors.MissingPermissions: You are missing Ban Members", "passed"),
        ("nextcord.ext.commands.errors.MissingRequiredArgument: member is required", "passed"),
        ("discord.ext.commands.errors.CommandInvokeError: Command raised: KeyError: 1", "bot_raised"),
        ("discord.ext.commands.errors.BotMissingPermissions: Bot requires Ban Members", "bot_raised"),
        ("discord.ext.commands.errors.ExtensionNotFound: no cogs.x", "bot_raised"),
        ("discord.errors.NotFound: 404 Not Found", "bot_raised"),
    ],
)
def test_a_librarys_way_of_saying_no_is_no_fault(error, expected):
    assert verdict(ANY, both(raises(trace=f"{FRAME}\n{error}"), says("No."))) == expected


def test_a_chain_of_errors_is_judged_by_its_last():
    def chain(last):
        link = raises(0.06, f"The above exception was …\n{FRAME}\ndiscord.ext.commands.errors.{last}: x")
        return both(raises(0.05, f"{FRAME}\nValueError: x"), link, says("No."))

    assert verdict(ANY, chain("BadArgument")) == "passed"
    assert "ValueError" in play(ANY, chain("CommandInvokeError")).explanation.actual


@pytest.mark.parametrize(
    "trouble",
    [
        refused(0.01, "429 Too Many Requests: retry after 1"),
        refused(0.01, "502 Bad Gateway"),
        happens(0.01, Switched(("drop=0.1",))),
        both(happens(0.01, ModelCalled(1, NONCE)), happens(0.02, ModelAnswered(1, fails="500"))),
        happens(0.01, Refused("sendGame", "not implemented", THREAD, unsupported=True)),
    ],
    ids=["throttle", "server error", "dropped connection", "model failure", "gap of the sandbox"],
)
def test_trouble_that_the_run_made_is_no_fault(trouble):
    assert verdict(CONTAINS, both(trouble, raises(), says(OK))) == "passed"


def test_an_exception_before_the_trouble_is_not_excused_by_it():
    assert verdict(CONTAINS, both(raises(), refused(0.07, "429"), says(OK))) == "bot_raised"


def test_a_bot_that_is_being_restarted_may_raise():
    def with_hook(name):
        def dies(bot):
            bot.record(BotRaised(f"{FRAME}\nKeyboardInterrupt"))

        return verdict([ANY, f'hook = "{name}"', CONTAINS], says("hi"), dies, says(OK))

    assert (with_hook("restart"), with_hook("seed")) == ("passed", "bot_raised")


def test_an_apology_after_a_refused_host_is_blocked_and_the_expected_answer_passes():
    raised = both(happens(0.01, HostRefused("db.example:5432")), raises())
    result = play(ANY, both(raised, says("Something went wrong.")))
    assert (result.reason, 'allow_hosts = ["db.example:5432"]' in result.fix) == ("host_refused", True)
    assert verdict(CONTAINS, raised) == "host_refused"
    assert verdict(CONTAINS, both(raised, says(OK))) == "passed"


@pytest.mark.parametrize(("call", "reason"), [("connect", "host_refused"), ("write", "not_supported")])
def test_what_the_isolation_refused_keeps_its_own_advice(call, reason):
    result = play(CONTAINS, happens(0.01, Refused(call, "It was refused.\nAllow it.", unsupported=True)))
    assert (result.reason, result.explanation.cause, result.fix) == (reason, "It was refused.", "Allow it.")


def test_a_refused_message_fails_unless_the_bot_makes_up_for_it():
    lost = both(says(OK), refused(0.2, BAD_MARKUP, "Your *notes_ are here"))
    result = play(CONTAINS, lost)
    assert (result.reason, "Your *notes_" in result.explanation.cause) == ("message_refused", True)
    assert verdict(CONTAINS, both(lost, after(0.3, "Anything else?"))) == "message_refused"
    assert verdict(CONTAINS, both(lost, after(0.3, "Your notes are here"))) == "passed"
    assert verdict(CONTAINS, lost, head="guards.refusals = false") == "passed"
    assert (
        verdict(CONTAINS, both(says(OK), refused(0.2, TOO_LONG, "a" * 99), after(0.3, "See the site")))
        == "passed"
    )


def test_the_message_before_a_refused_one_does_not_make_up_for_it_by_arriving_late():
    def script(bot):
        bot.event(0.05, Refused("sendMessage", TOO_LONG, THREAD, newest=bot.prompt + 1))
        bot.say(0.1, OK)

    assert verdict(CONTAINS, script) == "message_refused"


@pytest.mark.parametrize(
    ("call", "error", "text", "expected"),
    [
        ("editMessageText", "400 Bad Request: message is not modified", OK, "passed"),
        ("editMessageText", BAD_MARKUP, f"*{OK}", "passed"),
        ("editMessageText", BAD_MARKUP, "*The rest of a long answer", "message_refused"),
        ("sendChatAction", "400 Bad Request: wrong parameter action", "", "passed"),
        ("deleteMessage", "400 Bad Request: message to delete not found", "", "passed"),
        ("sendMessage", "403 Forbidden: bot was blocked by the user", "hi", "passed"),
        ("POST /channels/{channel_id}/messages", "400 Invalid Form Body (50035)", "", "message_refused"),
        ("POST /webhooks/{webhook_id}/{webhook_token}", "400 Invalid Form Body", "", "message_refused"),
        ("POST /channels/{channel_id}/messages/bulk-delete", "400 Too few (50016)", "", "passed"),
        ("POST /channels/{channel_id}/messages/{message_id}/threads", "400 Exists", "", "passed"),
    ],
)
def test_only_a_refusal_that_loses_a_message_is_a_fault(call, error, text, expected):
    assert verdict(CONTAINS, both(says(OK), refused(0.2, error, text, call))) == expected


def test_the_fix_for_a_bot_that_does_not_retry_names_the_429():
    throttled = refused(0.2, "429 Too Many Requests: retry after 1")
    assert "429" in play(CONTAINS, throttled).fix
    assert "429" in play(CONTAINS, both(says("First half"), throttled)).fix
    assert "429" not in play(CONTAINS, refused(0.2, "403 Forbidden: https://a.example/429")).fix


@pytest.mark.parametrize("platform", list(Platform))
def test_a_bot_that_takes_only_commands_has_them_named(platform):
    script = both(happens(0, Switched()), happens(0, CommandsOffered(("/roll", "/timer set"))))
    result = play(ANY, script, platform=platform)
    assert "/roll, /timer set" in result.explanation.cause
    assert 'slash = "/roll"' in result.fix
    assert "ignore other bots" not in result.explanation.cause + result.fix


def two_at_once(event):
    room = Room(PLAIN)
    room.ask(A, GROUP)
    room.ask(B, THREAD)
    room.say(GROUP, "pong")
    room.say(THREAD, "pong")
    room.add(event)
    return room


def test_a_trace_that_nothing_ties_to_one_of_two_checks_fails_neither_and_passes_neither():
    assert two_at_once(BotRaised(TRACE)).verdicts() == ["unclaimed_error"] * 2


def test_a_nonce_ties_a_trace_to_its_check_and_a_lane_a_refusal():
    assert two_at_once(BotRaised(f"{FRAME}\nKeyError: '{B}'")).verdicts() == ["passed", "bot_raised"]
    assert two_at_once(Refused("sendMessage", TOO_LONG, GROUP)).verdicts() == ["message_refused", "passed"]


def test_a_message_that_is_refused_in_an_unused_dm_is_the_sole_checks_or_else_a_note():
    to_the_owner = Refused("sendMessage", TOO_LONG, Lane(Place.DM, 9))
    assert verdict(CONTAINS, both(says(OK), happens(0.2, to_the_owner))) == "message_refused"
    room = two_at_once(to_the_owner)
    assert room.verdicts() == ["passed", "passed"]
    assert "too long" in sandbox_notes(room.ledger)[0]


def test_a_trace_after_a_check_has_ended_is_not_laid_to_it_by_timing():
    scripted = ScriptedChat(check_of(CONTAINS))
    assert scripted.play(both(says(OK), raises(5)), run_goes_on=9).status == "passed"
    assert TRACE in sandbox_notes(scripted.ledger)[0]


def test_a_trace_at_start_up_is_a_note_even_when_it_comes_again():
    room = Room(PLAIN)
    room.add(BotRaised(TRACE))
    room.add(BotStarted())
    room.say(GROUP, "pong", room.ask(A, GROUP))
    room.add(BotRaised(TRACE))
    assert room.verdicts() == ["passed"]
    (note,) = sandbox_notes(room.ledger)
    assert "at start-up" in note and TRACE in note


def test_an_exception_after_a_gap_at_start_up_is_neither_blamed_on_the_bot_nor_passed():
    room = Room(PLAIN)
    room.add(Refused("POST /applications/{id}/emojis", "not implemented", unsupported=True))
    room.say(GROUP, "pong", room.ask(A, GROUP))
    room.add(BotRaised(TRACE))
    assert room.verdicts() == ["not_supported"]


def test_a_process_that_serves_two_platforms_ties_no_trace_by_timing():
    room = Room(PLAIN)
    room.ledger = Ledger(replace(room.ledger.header, shared_bot=True))
    room.say(GROUP, "pong", room.ask(A, GROUP))
    room.add(BotRaised(TRACE))
    assert room.verdicts() == ["unclaimed_error"]


def test_a_timeout_that_a_stall_caused_is_no_fault():
    stall, timed_out = (
        happens(0.01, run_events.FellBehind(6, uncounted=True)),
        f"{FRAME}\ntelegram.error.TimedOut",
    )
    assert verdict(CONTAINS, both(stall, raises(trace=timed_out), says(OK))) == "passed"
    assert verdict(CONTAINS, both(raises(trace=timed_out), says(OK))) == "bot_raised"
    assert verdict(CONTAINS, both(stall, raises(), says(OK))) == "bot_raised"
