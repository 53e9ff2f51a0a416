"""A Python chat judges as a matrix does, also where the platform's limits hold a bot up."""

import shlex
import sys

import pytest

import harness

# Discord takes five edits at once, and the sixth only some seconds later.
STREAMS = """
import discord, os
client = discord.Client(intents=discord.Intents.all())

@client.event
async def on_message(prompt):
    if prompt.author != client.user:
        answer = await prompt.channel.send("Counting:")
        for number in range(1, 8):
            answer = await answer.edit(content=f"{answer.content} {number}")

client.run(os.environ["DISCORD_BOT_TOKEN"])
"""


@pytest.mark.slow
def test_a_rate_limited_stream_is_waited_for(tmp_path):
    (tmp_path / "bot.py").write_text(STREAMS)
    (tmp_path / "harness.toml").write_text('sandbox.switches = "like-live"')
    command = shlex.join([sys.executable, "bot.py"])
    with harness.connect("discord", bot_cmd=command, config=tmp_path) as bot, bot.chat(where="group") as chat:
        assert chat.send("count").text == "Counting: 1 2 3 4 5 6 7"
