"""What real bots do that the demo bot does not: threads of their own, crashes, and one copy at a time."""

import shlex
import sys

from tests.support import KEEP_WRITES, harness

PYTHON = shlex.quote(sys.executable)
DISCORD_BOT = """
import os, discord

client = discord.Client(intents=discord.Intents(guilds=True, messages=True, message_content=True))

@client.event
async def on_message(message):
    if message.author == client.user or message.is_system():
        return
    if "boom" in message.content:
        raise KeyError("no such drink")
    if "bye" in message.content:
        await message.channel.send("bye")
        print("out of tea", flush=True)
        os._exit(7)
    if "open" in message.content:
        await (await message.create_thread(name="work")).send("opened")
    elif "where" in message.content:
        await message.channel.send("thread" if isinstance(message.channel, discord.Thread) else "channel")
    else:
        await message.channel.send("noted")

@client.event
async def on_message_delete(message):
    await message.channel.send("I saw that")

client.run(os.environ["DISCORD_BOT_TOKEN"])
"""


def run(folder, *checks, bot=DISCORD_BOT, timeout="10s"):
    (folder / "bot.py").write_text(bot)
    tables = (
        f'[[check]]\nname = "c{n}"\nwhere = "group"\n' + "".join(f"[[check.step]]\n{s}\n" for s in steps)
        for n, steps in enumerate(checks)
    )
    (folder / "m.toml").write_text("".join(tables))
    options = [
        "--bot-cmd",
        f"{PYTHON} bot.py",
        "--matrix",
        "m.toml",
        "--settle",
        "200ms",
        "--timeout",
        timeout,
    ]
    return harness("discord", "--sandbox", *options, "--json", cwd=folder)


def test_later_steps_follow_the_bots_thread_and_a_prompt_can_be_deleted(tmp_path):
    follows = [
        'send = "open"\nexpect.equals = "opened"',
        'send = "where?"\nmention = false\nexpect.equals = "thread"',
        'lane = 1\nsend = "and where now?"\nexpect.equals = "channel"',
    ]
    deletes = ['send = "hello"\nexpect.equals = "noted"', 'delete = true\nexpect.equals = "I saw that"']
    done = run(tmp_path, follows, deletes)
    assert list(done.verdicts.values()) == ["passed"] * 2, done.err


def test_a_handler_that_raises_and_a_process_that_ends_are_shown_also_on_replay(tmp_path):
    raises, exits = (
        ['send = "boom"\nexpect.reply = true'],
        ['send = "bye"\nexpect.equals = "bye"', 'wait = "1s"'],
    )
    done = run(tmp_path, raises, exits, raises, timeout="1500ms")
    assert list(done.verdicts.values()) == ["bot_raised", "bot_exited", "bot_exited"]
    for told in (done.text, harness("replay", cwd=tmp_path).text):
        assert "KeyError: 'no such drink'" in told
        assert "exited with code 7" in told
        assert "out of tea" in told


ONE_AT_A_TIME = """
import os, pathlib, runpy, socket

with open("copies", "a") as log:
    kept = pathlib.Path(os.environ["HARNESS_BOT_DIR"], "starts")
    kept.write_text(kept.read_text() + "+" if kept.exists() else "+")
    print(os.environ["HARNESS_PLATFORM"], kept.read_text(), file=log)
held = socket.create_server(("127.0.0.1", int(os.environ["HARNESS_BOT_PORT"])))
runpy.run_module("harness.sandbox.demo", run_name="__main__")
"""


def restarted(folder, *args):
    (folder / "bot.py").write_text(ONE_AT_A_TIME)
    (folder / "harness.toml").write_text(KEEP_WRITES)
    options = [
        "--bot-cmd",
        f"{PYTHON} bot.py",
        "--matrix",
        "restart",
        "--var",
        "watch=200ms",
        "--settle",
        "200ms",
    ]
    done = harness("run", "--sandbox", *options, *args, cwd=folder)
    assert done.code == 0, done.err
    return sorted((folder / "copies").read_text().splitlines())


def test_each_copy_has_a_free_port_and_a_folder_that_outlives_a_restart(tmp_path):
    assert restarted(tmp_path) == ["discord +", "discord ++", "telegram +", "telegram ++"]


def test_one_bot_serves_both_platforms_and_is_restarted_for_each_in_turn(tmp_path):
    assert restarted(tmp_path, "--one-bot") == [f"telegram,discord {'+' * n}" for n in (1, 2, 3)]
