"""Settling, silence, later steps, and outages."""

import pytest

from harness.core.chat_events import Deleted, GapClosed, GapOpened, PolledLate, Reacted, Seen, Typing
from harness.core.values import Button, Lane, Message, Place, Platform
from harness.judge.ledger import Ledger
from tests.unit.judge.scripted_chat import (
    BOT,
    CONTROL,
    NONCE,
    THREAD,
    ScriptedChat,
    check_of,
    play,
    says,
    verdict,
)

OK = f"OK {NONCE}"
EQUALS = 'send = "ping {nonce}"\nexpect.equals = "OK {nonce}"'
ANY = 'send = "hello"\nexpect.reply = true'
SILENCE = 'send = "chatter {nonce}"\nmention = false\nexpect.silence = "3s"'
NEVER = f'{EQUALS}\nexpect.never = "oops"'


def test_a_step_ends_one_settle_after_its_answer():
    result = play(EQUALS, lambda bot: bot.say(0.3, OK))
    assert (result.status, result.first_reply_ms, result.duration_ms) == ("passed", 300, 1300)


def test_a_status_line_and_a_long_pause_do_not_end_the_turn():
    assert verdict(EQUALS, lambda bot: (bot.say(0.1, "Working…"), bot.say(9.9, OK))) == "passed"


def test_an_answer_after_the_timeout_fails_and_is_named_as_late():
    result = play(EQUALS, lambda bot: bot.say(11, OK), run_goes_on=5)
    assert result.reason == "no_reply"
    assert "after the timeout" in result.explanation.cause


def test_a_slow_stream_gets_a_longer_wait():
    def script(bot):
        box = bot.say(0.1, "OK")
        bot.edit(1.0, box, OK)
        bot.edit(2.5, box, f"{OK} oops")

    assert verdict(NEVER, script) == "forbidden_text"


def test_endless_edits_or_typing_never_settle():
    def edits(bot, texts):
        box = bot.say(0.1, OK)
        for n in range(1, 100):
            bot.edit(0.5 * n, box, texts[n % len(texts)])

    def typing(bot):
        bot.say(0.1, OK)
        for n in range(1, 100):
            bot.event(0.5 * n, Typing(THREAD, BOT))

    assert verdict(EQUALS, lambda bot: edits(bot, [OK])) == "unsettled"
    assert verdict(EQUALS, lambda bot: edits(bot, ["wait.", "wait.."])) == "unsettled"
    assert verdict(EQUALS, typing) == "unsettled"


def test_edits_slower_than_the_settle_are_caught_when_the_run_goes_on():
    def script(bot):
        box = bot.say(0.1, OK)
        for n in range(1, 100):
            bot.edit(2.0 * n, box, OK)

    assert verdict(EQUALS, script, run_goes_on=5) == "unsettled"
    assert verdict(EQUALS, script, run_goes_on=300) == "unsettled"


def test_one_edit_of_a_counter_is_enough_to_wait_longer():
    def script(bot):
        box = bot.say(0.1, f"{OK} (0 s)")
        for n in range(30):
            bot.edit(1.0 + 1.2 * n, box, f"{OK} ({n + 1} s)")

    assert verdict(EQUALS.replace("equals", "contains"), script) == "unsettled"


def test_a_cursor_or_a_deferred_reply_is_not_a_finished_answer():
    assert verdict(ANY, says("half an ans▌")) == "unsettled"
    assert verdict(ANY, says("", loading=True)) == "unsettled"
    assert (
        verdict(ANY, lambda bot: bot.edit(5, bot.say(0.1, "", loading=True), "x", loading=False)) == "passed"
    )


def test_a_level_bounds_the_whole_check():
    slow = lambda bot: bot.say(50, "x")  # noqa: E731
    steps = [f"{ANY}\ntimeout = 60"] * 3
    assert verdict(steps, slow, slow, slow) == "too_slow"
    assert verdict(steps, slow, slow, slow, head="level = 2") == "passed"


def test_silence_needs_a_live_bot():
    assert verdict(SILENCE, None, says("pong")) == "passed"
    dead = play(SILENCE)
    assert dead.reason == "no_reply"
    assert "control" in dead.explanation.cause


def test_silence_is_broken_up_to_the_end_of_its_window_and_by_a_late_reply():
    assert verdict(SILENCE, lambda bot: bot.say(2.9, "hi"), says("pong")) == "unexpected_reply"
    assert verdict(SILENCE, lambda bot: bot.say(3.5, "hi", reply=True)) == "unexpected_reply"
    assert verdict(SILENCE, lambda bot: bot.say(3.5, f"you said {NONCE}")) == "unexpected_reply"
    assert verdict(SILENCE, None, says(f"pong {CONTROL}")) == "passed"


def test_a_reaction_to_the_prompt_breaks_a_silence():
    assert (
        verdict(SILENCE, lambda bot: bot.event(1, Reacted(1, bot.prompt, BOT, "👀")), says("pong"))
        == "unexpected_reply"
    )


def test_a_message_posted_in_the_window_breaks_it_however_late_its_push_comes():
    def held_up(bot):
        bot.event(3.05, Seen(Message(bot.new_id(), THREAD, BOT, "hello")))

    assert verdict(SILENCE, held_up, says("pong")) == "unexpected_reply"


def test_a_later_answer_stands_in_for_the_control():
    scripted = ScriptedChat(check_of(SILENCE, EQUALS))
    assert scripted.play(None, says(OK)).status == "passed"
    assert len(scripted.prompts) == 2


def test_an_answer_before_the_silence_does_not():
    assert verdict([EQUALS, SILENCE], says(OK)) == "no_reply"


def test_a_wait_that_only_forbids_needs_a_live_bot_too():
    assert verdict('wait = "2s"\nexpect.never = "oops"') == "no_reply"


def test_more_of_an_earlier_answer_does_not_answer_a_later_prompt():
    first = lambda bot: (bot.say(0.1, "one"), bot.say(2, "two", reply=True))  # noqa: E731
    assert verdict([ANY, ANY], first) == "no_reply"
    assert verdict([ANY, ANY], lambda bot: bot.edit(2, bot.say(0.1, "one"), "one.")) == "no_reply"
    assert verdict([ANY, 'send = "yes"\nexpect.equals = "two"'], first) == "passed"


CANCEL = [
    f"{ANY}\noverlap = true",
    'send = "/cancel"\nexpect.contains = "cancelled"',
    'wait = "5s"\nexpect.never = "FINISHED"',
]


def test_a_cancelled_job_must_not_finish():
    def job(finishes):
        return lambda bot: (bot.say(0.1, "started"), finishes and bot.say(4, "FINISHED", reply=True))

    assert verdict(CANCEL, job(False), says("cancelled")) == "passed"
    assert verdict(CANCEL, job(True), says("cancelled")) == "forbidden_text"


def test_a_job_that_ends_while_a_rate_limit_holds_the_cancel_up_is_not_the_bots_fault():
    def result(held, finishes_at):
        scripted = ScriptedChat(check_of(*CANCEL, head='never = "FINISHED"'))
        scripted.limits[1] = held
        job = lambda bot: (bot.say(0.1, "started"), bot.say(finishes_at, "FINISHED"))  # noqa: E731
        return scripted.play(job, says("cancelled")).reason

    assert result(held=40, finishes_at=4) == "connection_lost"
    assert result(held=3, finishes_at=3.5) == "forbidden_text"
    assert result(held=0.5, finishes_at=0.2) == "forbidden_text"


def test_a_job_may_finish_if_an_outage_ended_the_check_before_its_cancel():
    def job(bot):
        bot.outage(0.05, 0.5)
        bot.say(0.1, "started")
        bot.say(4, "FINISHED")

    assert verdict(CANCEL, job, head='never = "FINISHED"', run_goes_on=5) == "connection_lost"


def test_never_keeps_watch_through_a_wait_that_follows_its_step():
    assert verdict([NEVER, 'wait = "3s"'], says(OK), says("oops")) == "forbidden_text"
    edits = lambda bot: bot.edit(2, bot.say(0.1, OK), "oops")  # noqa: E731
    assert verdict([NEVER, 'wait = "3s"'], edits) == "forbidden_text"
    assert verdict([NEVER, 'wait = "3s"\nexpect.contains = "oops"'], says(OK), says("oops")) == "passed"


ORDER = ['send = "order"\nexpect.button = "Yes"', 'click = "Yes"\nexpect.contains = "placed"']


def offer(bot):
    bot.offer = bot.say(0.1, "to be placed?", buttons=(Button("Yes"),))


def test_a_click_is_answered_by_an_edit_a_message_or_a_toast_but_not_by_old_text():
    telegram = {"platform": Platform.TELEGRAM}
    assert verdict(ORDER, offer, lambda bot: bot.edit(0.1, bot.offer, "placed"), **telegram) == "passed"
    assert verdict(ORDER, offer, says("placed"), **telegram) == "passed"
    assert verdict(ORDER, lambda bot: (offer(bot), setattr(bot, "toast", "placed")), **telegram) == "passed"
    assert verdict(ORDER, offer, **telegram) == "no_reply"


def test_history_repairs_an_outage_both_ways():
    assert verdict(EQUALS, lambda bot: (bot.outage(0.05, 2), bot.say(0.1, OK))) == "passed"
    assert verdict(EQUALS, lambda bot: (says(OK, OK)(bot), bot.outage(0.15, 2))) == "duplicate_reply"
    assert verdict(EQUALS, lambda bot: (bot.delete(0.5, bot.say(0.1, OK)), bot.outage(0.2, 2))) == "no_reply"
    assert (
        verdict(EQUALS, lambda bot: (bot.edit(0.5, bot.say(0.1, OK), "x"), bot.outage(0.2, 2)))
        == "wrong_text"
    )
    assert (
        verdict(SILENCE, lambda bot: (bot.outage(1, 4), bot.say(2, "hi")), says("pong")) == "unexpected_reply"
    )


def test_an_outage_that_could_hide_a_fault_blocks():
    hidden = lambda bot: (bot.outage(0.05, 2), bot.edit(0.2, bot.say(0.1, "oops"), OK))  # noqa: E731
    assert verdict(NEVER, hidden) == "connection_lost"
    assert verdict(EQUALS, hidden) == "connection_lost"
    assert verdict(EQUALS, lambda bot: (bot.say(0.1, OK), bot.outage(0.5, None))) == "connection_lost"
    assert verdict(EQUALS, lambda bot: (bot.outage(5, 14), bot.say(13, OK))) == "connection_lost"
    assert verdict(NEVER, lambda bot: (bot.outage(0.05, 2, lossless=True), bot.say(0.1, OK))) == "passed"


def test_a_silence_across_a_lossy_gap_blocks():
    assert verdict(SILENCE, lambda bot: bot.outage(1, 2), says("pong")) == "connection_lost"
    assert verdict(SILENCE, lambda bot: bot.outage(1, 2, lossless=True), says("pong")) == "passed"


@pytest.mark.parametrize(("chat", "expected"), [(THREAD.chat, "connection_lost"), (77, "passed")])
@pytest.mark.parametrize("at", [0.5, 3.5], ids=["during the step", "after it"])
def test_a_late_poll_is_a_gap_in_its_own_chat_alone(chat, expected, at):
    script = lambda bot: (bot.say(0.1, OK), bot.event(at, PolledLate(chat, 3.4)))  # noqa: E731
    assert verdict(NEVER, script, run_goes_on=5) == expected


def noticed_late(at, ago, lossless):
    return lambda bot: (bot.event(at, GapOpened(ago)), bot.event(at + 0.1, GapClosed(lossless)))


def test_a_gap_that_is_noticed_after_the_step_ended_never_makes_a_pass():
    late = lambda bot: (bot.say(11, OK), noticed_late(12, 5, True)(bot))  # noqa: E731
    assert verdict(EQUALS, late, run_goes_on=5) == "connection_lost"
    assert verdict(EQUALS, noticed_late(12, 5, True), run_goes_on=5) == "no_reply"
    for lossless, expected in ((False, "connection_lost"), (True, "passed")):
        script = lambda bot, lossless=lossless: (bot.say(0.1, OK), noticed_late(2, 1.8, lossless)(bot))  # noqa: E731
        assert verdict(NEVER, script, run_goes_on=5) == expected


def test_latency_on_discord_is_the_servers_own_when_a_push_is_held_up():
    def answers_after(milliseconds):
        def script(bot):
            bot.at(2, lambda: bot.push(Message(bot.prompt + (milliseconds << 22), THREAD, BOT, OK)))

        scripted = ScriptedChat(check_of(f'{EQUALS}\nexpect.first_within = "1s"'), first_id=1 << 60)
        return scripted.play(script).reason

    assert (answers_after(900), answers_after(1100)) == (None, "too_slow")


def test_a_message_that_came_and_went_unseen_blocks_only_a_step_that_forbids_something():
    def blinks(bot):
        bot.event(0.05, Deleted(1, bot.new_id()))

    answers = lambda bot: (blinks(bot), bot.say(0.1, OK))  # noqa: E731
    assert verdict(EQUALS, answers) == "passed"
    assert verdict(NEVER, answers) == "connection_lost"
    assert verdict(SILENCE, blinks, says("pong")) == "connection_lost"
    assert verdict(NEVER, lambda bot: (bot.event(0.05, Deleted(1, 5)), bot.say(0.1, OK))) == "passed"


def test_never_cannot_vouch_for_a_message_that_was_first_seen_already_edited():
    assert verdict(NEVER, says(OK, edited=1.0)) == "connection_lost"
    assert verdict(EQUALS, says(OK, edited=1.0)) == "passed"


@pytest.mark.parametrize(("platform", "polled"), [(Platform.DISCORD, True), (Platform.TELEGRAM, False)])
def test_a_step_that_a_polled_dm_cannot_show_says_where_to_run_it(monkeypatch, platform, polled):
    dm = Lane(Place.DM, 1)
    monkeypatch.setattr("tests.unit.judge.scripted_chat.THREAD", dm)
    result = ScriptedChat(check_of(NEVER), platform).play(lambda bot: bot.say(0.1, OK, lane=dm, edited=1.0))
    assert result.reason == "connection_lost"
    assert ("run the check in a channel or a thread" in result.explanation.cause) is polled


def test_a_push_that_is_lost_in_silence_is_found_before_a_verdict_is_final():
    def deaf(bot):
        bot.deaf = True

    assert verdict(EQUALS, lambda bot: (deaf(bot), bot.say(0.1, OK))) == "passed"
    assert (
        verdict(EQUALS, lambda bot: (says(OK, OK)(bot), bot.at(0.15, lambda: deaf(bot)))) == "duplicate_reply"
    )
    assert verdict(SILENCE, lambda bot: (deaf(bot), bot.say(1, "hi"))) == "unexpected_reply"


def test_a_preview_whose_deletion_did_not_reach_us_is_no_duplicate():
    def replaces(bot):
        bot.delete(0.2, bot.say(0.1, f"{OK}▌"))
        bot.say(0.15, OK)

    deaf = lambda bot: (replaces(bot), bot.at(0.18, lambda: setattr(bot, "deaf", True)))  # noqa: E731
    assert verdict(EQUALS, deaf) == "passed"
    scripted = ScriptedChat(check_of(EQUALS))
    scripted.play(lambda bot: (replaces(bot), bot.outage(0.18, None)))
    unread = [entry for entry in scripted.entries if type(entry.event).__name__ != "HistoryRead"]
    assert scripted.result(Ledger(scripted.ledger.header, unread)).reason == "connection_lost"


def test_a_pass_is_not_final_without_the_last_reading_of_history():
    scripted = ScriptedChat(check_of(EQUALS))
    assert scripted.play(says(OK)).status == "passed"
    unread = [entry for entry in scripted.entries if type(entry.event).__name__ != "HistoryRead"]
    assert scripted.result(Ledger(scripted.ledger.header, unread)).reason == "connection_lost"


def test_a_turn_with_too_many_events_blocks_and_names_the_limit(monkeypatch):
    monkeypatch.setattr("harness.judge.rules.MOST_EVENTS", 5)
    result = play(ANY, says(*"abcdefg"))
    assert (result.reason, "limit of 5 events" in result.explanation.cause) == ("limit_exceeded", True)


def test_a_replay_judges_edited_expectations_and_refuses_what_was_not_recorded():
    scripted = ScriptedChat(check_of(EQUALS))
    scripted.play(says(OK))
    edits = {
        (EQUALS.replace("equals", "contains"),): None,
        (EQUALS.replace("OK", "KO"),): "wrong_text",
        (f'{EQUALS}\nexpect.never = "OK"',): "forbidden_text",
        (EQUALS.replace("ping", "pong"),): "not_recorded",
        (EQUALS, EQUALS): "not_recorded",
    }
    assert {steps: scripted.result(scripted.ledger, check_of(*steps)).reason for steps in edits} == edits


def test_a_replay_cannot_stretch_a_silence():
    scripted = ScriptedChat(check_of(SILENCE))
    assert scripted.play(None, says("pong")).status == "passed"
    assert scripted.result(scripted.ledger, check_of(SILENCE.replace("3s", "30s"))).reason == "not_recorded"
