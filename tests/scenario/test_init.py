import json
import shlex
import stat
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from harness.cli.init import init
from harness.config.start_command import find_command
from harness.errors import InputError
from tests.support import ROOT, harness

START_ONLY = """
import os
from telegram.ext import Application, CommandHandler

async def start(update, context):
    await update.message.reply_text(f"Hi, {update.effective_user.first_name}! Welcome to the shop.")

app = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
app.add_handler(CommandHandler("start", start))
app.run_polling()
"""
PREFIX_COMMANDS = """
import os
import discord
from discord.ext import commands

intents = discord.Intents.default()
intents.message_content = True
bot = commands.Bot(command_prefix="!", intents=intents, guild_ready_timeout=0.05)
bot.run(os.environ["DISCORD_BOT_TOKEN"])
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(init, arguments, catch_exceptions=False).output


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", [START_ONLY, PREFIX_COMMANDS], ids=["telegram", "discord"])
def test_three_commands_take_a_bot_on_one_platform_to_an_open_gate(tmp_path, source):
    Path("bot.py").write_text(source)
    assert "harness run --sandbox\n" in run("--bot-cmd", f"{shlex.quote(sys.executable)} bot.py")
    assert "Tester" not in Path("matrices/starter.toml").read_text()
    checked = harness("run", "--sandbox", "--json", "--settle", "100ms", cwd=tmp_path)
    assert list(checked.verdicts.values()) == ["passed"], checked.err
    assert harness("doctor", "--env", "sandbox", "--strict", cwd=tmp_path).code == 0


def test_what_it_writes_is_private_where_it_must_be_and_lints_clean(tmp_path):
    run("--github", "--bot-cmd", "python 'my \"bot\" \\ é.py'")
    for name in ("secrets.toml", ".harness/signing.key", ".harness/hash.key"):
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600
    assert Path("secrets.toml").read_text() == (ROOT / "secrets.example.toml").read_text()
    assert tomllib.loads(Path("harness.toml").read_text())["sandbox"]["bot_cmd"].endswith("\\ é.py'")
    linted = harness("lint", cwd=tmp_path)
    assert (linted.code, linted.err) == (0, "")
    workflow = Path(".github/workflows/harness.yml").read_text()
    sandbox, live = workflow.split("\n  live:")
    assert "run --sandbox" in sandbox
    assert "secrets." not in sandbox
    assert "harness doctor --commit" in live
    assert "concurrency:" in live


@pytest.mark.parametrize(
    ("config", "arguments", "flag"),
    [
        ('[sandbox]\nbot_cmd = "node src/run.js"', [], []),
        ("", [], ["--bot-cmd", "python bot.py"]),
        ("", ["--bot-cmd", "node run.js"], ["--bot-cmd", "node run.js"]),
        (None, ["--bot-cmd", "node run.js"], []),
        (None, ["--bot-cmd", "A=$B .venv/bin/python b.py"], ["--bot-cmd", "A=$B python b.py"]),
    ],
)
def test_the_workflow_starts_this_projects_bot_and_never_the_demo(config, arguments, flag):
    if config is not None:
        Path("harness.toml").write_text(f'platforms = "discord"\n{config}')
    run("--github", *arguments)
    workflow = Path(".github/workflows/harness.yml").read_text()
    assert shlex.split(workflow.partition("harness run --sandbox")[2].partition("\n")[0]) == flag
    assert ("TELEGRAM_" in workflow) == (config is None)


def test_a_command_that_is_not_text_is_refused_before_anything_is_written():
    with pytest.raises(InputError, match="--bot-cmd"):
        run("--bot-cmd", "python caf\udce9.py")
    assert not contents()


def test_an_indented_ignore_rule_is_not_taken_for_one_that_git_obeys():
    Path(".gitignore").write_text("  secrets.toml\n")
    run()
    assert "secrets.toml" in Path(".gitignore").read_text().splitlines()


def test_it_never_overwrites():
    Path("harness.toml").write_text("not even TOML")
    Path("secrets.toml").symlink_to("elsewhere")
    Path(".gitignore").write_bytes(b"*.log\r\n/secrets.toml")
    run()
    assert Path("harness.toml").read_text() == "not even TOML"
    assert not Path("elsewhere").exists()
    assert Path(".gitignore").read_bytes() == b"*.log\r\n/secrets.toml\r\n.harness/\r\nproofs/sandbox/\r\n"
    before = contents()
    assert "created" not in run()
    assert contents() == before


def test_the_platform_the_sender_and_the_answers_are_seen_and_not_guessed():
    Path("start.sh").write_text(f"exec {shlex.quote(sys.executable)} -c {shlex.quote(PREFIX_COMMANDS)}")
    run("--bot-cmd", "sh start.sh")
    config, starter = (
        tomllib.loads(Path(name).read_text()) for name in ("harness.toml", "matrices/starter.toml")
    )
    assert (config["platforms"], config["discord"], "model" in config["sandbox"]) == (
        ["discord"],
        {"sender": "person"},
        False,
    )
    (step,) = starter["check"][0]["step"]
    assert step == {"send": "!help", "mention": False, "expect": {"contains": "No Category"}}


def test_a_check_that_was_saved_before_init_is_run_and_stops_the_release(tmp_path):
    Path("bot.py").write_text(START_ONLY)
    Path("matrices").mkdir()
    check = 'name = "mine"\ntimeout = "1s"\nstep = [{ send = "/start", expect.contains = "Goodbye" }]'
    Path("matrices/recorded.toml").write_text(f"[[check]]\n{check}\n")
    run("--bot-cmd", f"{shlex.quote(sys.executable)} bot.py", "--platform", "telegram")
    checked = harness("run", "--sandbox", "--json", cwd=tmp_path)
    assert (checked.code, checked.verdicts["telegram/dm/start"]) == (1, "passed")
    assert harness("doctor", "--env", "sandbox", cwd=tmp_path).code == 1


def test_a_greeting_that_raises_is_a_starter_check_that_fails(tmp_path):
    Path("bot.py").write_text(START_ONLY.replace("first_name", "no_such_field"))
    run("--bot-cmd", f"{shlex.quote(sys.executable)} bot.py", "--platform", "telegram")
    checked = harness("run", "--sandbox", "--json", "--timeout", "2s", cwd=tmp_path)
    assert checked.verdicts == {"telegram/dm/start": "bot_raised"}


def test_a_bot_that_does_not_start_is_told_why_and_still_gets_its_project():
    told = run("--bot-cmd", "echo no database; exit 4")
    assert ("exited with code 4" in told, "no database" in told) == (True, True)
    assert "exit 4" in Path("harness.toml").read_text()


AGENT = """
import os
from openai import AsyncOpenAI
from telegram.ext import Application, MessageHandler, filters

async def answer(update, context):
    asked = [{"role": "user", "content": update.message.text}]
    said = await AsyncOpenAI().chat.completions.create(model="gpt", messages=asked)
    await update.message.reply_text(said.choices[0].message.content)

app = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
app.add_handler(MessageHandler(filters.TEXT, answer))
app.run_polling()
"""


def test_an_agent_is_given_the_scripted_model_and_passes_with_no_key(tmp_path):
    Path("bot.py").write_text(AGENT)
    assert "harness fuzz --sandbox\n" in run("--bot-cmd", f"{shlex.quote(sys.executable)} bot.py")
    checked = harness("run", "--sandbox", "--json", "--settle", "100ms", cwd=tmp_path)
    assert checked.verdicts == {"telegram/dm/replies": "passed", "telegram/any/relays": "passed"}, checked.err
    assert "2 cells passed" in harness("doctor", "--env", "sandbox", cwd=tmp_path).out


GO_MOD = "module shop\nrequire github.com/bwmarrin/discordgo v0.28.1\n"
GO_MAIN = "package main\n\nfunc main() {}\n"
GRAMMY = 'import { Bot } from "grammy";'
POM = "org.telegram exec-maven-plugin <mainClass>Bot</mainClass>"
GRADLE = 'plugins { application }\nimplementation("net.dv8tion:JDA:5")\nmainClass = "Bot"'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"go.mod": GO_MOD, "main.go": GO_MAIN}, "go run ."),
        ({"go.mod": GO_MOD, "cmd/bot/main.go": GO_MAIN}, "go run ./cmd/bot"),
        ({"bot.rb": "require 'discordrb'"}, "ruby bot.rb"),
        ({"bot.rb": "require 'telegram/bot'", "Gemfile": ""}, "bundle exec ruby bot.rb"),
        ({"bun.lock": "", "src/index.ts": GRAMMY}, "bun src/index.ts"),
        ({"deno.json": "{}", "main.ts": GRAMMY}, "deno run -A main.ts"),
        ({"pom.xml": POM}, "mvn -q compile exec:java"),
        ({"pom.xml": "org.telegram spring-boot-maven-plugin", "mvnw": ""}, "./mvnw -q spring-boot:run"),
        ({"build.gradle.kts": GRADLE, "gradlew": ""}, "./gradlew -q --no-daemon run"),
        ({"go.mod": GO_MOD, "cmd/a/main.go": GO_MAIN, "cmd/b/main.go": GO_MAIN}, None),
        ({"go.mod": GO_MOD, "main.go": GO_MAIN, "bot.rb": "require 'discordrb'"}, None),
        ({"go.mod": "module calculator", "main.go": GO_MAIN}, None),
        ({"bun.lock": "", "deno.json": "{}", "main.ts": GRAMMY}, None),
        ({"pom.xml": "org.telegram"}, None),
    ],
)
def test_a_command_is_guessed_only_where_the_files_leave_no_doubt(files, command):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert find_command(Path()) == command


def test_with_no_command_a_run_never_falls_back_on_the_demo_bot(tmp_path):
    assert "No bot was found here" in run("--platform", "telegram")
    done = harness("run", "--sandbox", cwd=tmp_path)
    assert (done.code, "`python bot.py`" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("url", "source"),
    [("https://me:secret@git.example/h.git", "git+https://git.example/h.git@abc"), ("file:///home/me/h", "")],
)
def test_the_workflow_names_the_harnesss_source_itself_since_forks_get_no_variables(monkeypatch, url, source):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    installed = SimpleNamespace(read_text=lambda name: origin)
    monkeypatch.setattr(
        "harness.config.scaffold.metadata", SimpleNamespace(distribution=lambda name: installed)
    )
    run("--github")
    workflow = Path(".github/workflows/harness.yml").read_text()
    assert f'HARNESS_SOURCE: "{source}"\n' in workflow
    assert "vars." not in workflow
