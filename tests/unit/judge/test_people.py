"""On Discord a person runs commands and clicks, and the harness can only watch."""

from dataclasses import replace

import pytest

from harness.core.reasons import Reason
from harness.core.run_events import ClickRecorded
from harness.core.values import Author, Button, Interaction, Lane, Place, Role
from tests.unit.judge.scripted_chat import NONCE, PERSON, ScriptedChat, check_of, play, says, verdict

SLASH = 'slash = "/media status"'
RIGHT = Interaction(10_000, PERSON, is_command=True, command="media status")


def test_a_public_reply_proves_the_command():
    click = play(SLASH, says("fine", interaction=RIGHT)).click
    assert (click.source, click.command_verified) == ("observed", True)


def test_a_thread_started_from_the_response_to_a_command_is_its_place():
    def script(**fields):
        def act(bot):
            starter = bot.say(0.1, "see the thread", **fields)
            bot.at(0.2, lambda: bot.say(0, f"fine {NONCE}", lane=Lane(Place.THREAD, 1, starter[0].id)))

        return act

    step = f'{SLASH}\nexpect.contains = "fine"'
    assert verdict(step, script(interaction=RIGHT)) == "passed"
    assert verdict(step, script(interaction=replace(RIGHT, command="help"))) == "wrong_place"


@pytest.mark.parametrize("name", [None, "media"])
def test_a_command_whose_name_is_not_shown_passes_unverified(name):
    result = play(SLASH, says("fine", interaction=replace(RIGHT, command=name)))
    assert (result.status, result.click.command_verified) == ("passed", False)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"interaction": replace(RIGHT, id=1)}, "older than the wait"),
        ({"interaction": replace(RIGHT, command="help")}, "another command"),
        ({"interaction": replace(RIGHT, command="media clear")}, "another command"),
        ({"interaction": replace(RIGHT, is_command=False)}, "a click, not a command"),
        ({"interaction": replace(RIGHT, user=Author(5, Role.OTHER_BOT))}, "not by a person"),
        ({"interaction": replace(RIGHT, user=Author(5, Role.PERSON))}, "not the configured person"),
        ({"interaction": RIGHT, "author": Author(5, Role.OTHER_BOT)}, "another bot"),
        ({"author": Author(5, Role.WEBHOOK)}, "a webhook"),
        ({}, "an ordinary message"),
    ],
)
def test_a_wrong_click_is_refused_with_its_reason(fields, why):
    result = ScriptedChat(check_of(SLASH), person=PERSON.id).play(says("fine", **fields))
    assert result.reason == "operator_timeout"
    assert why in result.explanation.near_misses[0].why


def test_a_deferred_reply_must_be_filled_in():
    assert verdict(SLASH, says("", interaction=RIGHT, loading=True)) == "unsettled"


def test_a_timeout_explains_the_ephemeral_case():
    assert "ephemeral" in play(SLASH).explanation.cause


def records(problem=None):
    return lambda bot: bot.event(1, ClickRecorded("1", 0, problem, "so it is", True))


def test_a_valid_record_proves_an_ephemeral_reply_but_not_its_text():
    assert play(SLASH, records()).click.source == "recorded"
    assert verdict(SLASH, records(Reason.DISCORD_SLASH_CLIENT_CLICK_STALE)) == "operator_timeout"
    assert verdict(f'{SLASH}\nexpect.contains = "fine"', records()) == "operator_timeout"
    assert verdict(f'{SLASH}\nexpect.never = "oops"', records()) == "operator_timeout"


def test_a_click_counts_only_with_a_sign_that_it_was_made():
    steps = ['send = "order"\nexpect.button = "Yes"', 'click = "Yes"\nexpect.contains = "placed"']

    def offer(bot):
        bot.offer = bot.say(0.1, "sure?", buttons=(Button("Yes"),))

    pressed = Interaction(10_000, PERSON, is_command=False)
    assert verdict(steps, offer, lambda bot: bot.edit(3, bot.offer, "placed")) == "passed"
    assert verdict(steps, offer, says("placed", interaction=pressed)) == "passed"
    assert verdict(steps, offer, says("placed")) == "operator_timeout"
    assert (
        verdict(steps, offer, says("placed", interaction=replace(pressed, pressed_message=1)))
        == "operator_timeout"
    )
