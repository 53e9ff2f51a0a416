"""Who is in the sandbox, as a bot's settings and filters see them."""

import re

import pytest

from harness.sandbox.base import Switches
from harness.sandbox.discord import shapes
from harness.sandbox.discord.world import World as Discord
from harness.sandbox.telegram.world import World as Telegram
from tests.support import ROOT


def test_the_ids_are_those_that_the_manual_lists():
    telegram, discord = Telegram(Switches()), Discord(Switches(), "http://127.0.0.1:1", ())
    rows = re.findall(r"^\| The .*", (ROOT / "docs" / "sandbox.md").read_text(), re.MULTILINE)
    assert [[int(id) for id in re.findall(r"`(-?\d+)`", row)] for row in rows] == [
        [telegram.bot.id, discord.bot.id],
        [telegram.user.id, telegram.sender_bot.id, discord.sender.id],
        [telegram.person.id, discord.person.id],
        [telegram.group.marked_id, discord.guild_id],
        [discord.general.id],
    ]


@pytest.mark.parametrize("human", [False, True])
def test_a_human_sender_is_not_shown_as_a_bot_and_keeps_its_token(human):
    world = Discord(Switches(human_sender=human), "http://127.0.0.1:1", ())
    assert shapes.user(world.sender).get("bot", False) is not human
    assert world.user_with_token(world.sender.token) is world.sender
    assert world.user_with_token("") is None
