"""Bots in other languages, which know nothing of the sandbox. `scripts/test languages` runs this."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.agents.user import MODES, new_user

HERE = Path(__file__).parent
INSTALLED = Path(sys.prefix) / "languages"
JAVA = "java -cp /usr/share/java/gson.jar"

# name: (folder under bots/, platform, command)
BOTS = {
    "go": ("go", "telegram", str(INSTALLED / "go-bot")),
    "java": ("java", "telegram", f"{JAVA} TelegramBot.java"),
    "java-gateway": ("java", "discord", f"{JAVA} DiscordBot.java"),
    "ruby": ("ruby", "telegram", "ruby bot.rb"),
    "bun": ("grammy", "telegram", "bun bot.ts"),
    "deno": ("grammy", "telegram", "deno run --allow-all bot.ts"),
}


@pytest.fixture
def user():
    with new_user(INSTALLED / "node_modules" / ".bin") as user:
        shutil.copy(HERE / "checks.toml", user.project)
        yield user


def run(user, platform, command, *arguments, mode="namespaces"):
    before = user.checksums()
    options = ("--sandbox", "--json", "--matrix", "checks.toml", "--bot-cmd", command)
    done = user.harness(platform, *options, *arguments, mode=mode)
    assert user.checksums() == before
    return done


def run_bot(user, folder, platform, command, mode):
    user.add_files(HERE / "bots" / folder)
    if folder == "grammy":
        shutil.copy(HERE / "package.json", user.project)
        (user.project / "node_modules").symlink_to(INSTALLED / "node_modules")
    return run(user, platform, command, mode=mode)


@pytest.mark.parametrize("name", BOTS)
def test_an_unchanged_bot_answers_and_downloads_a_file(user, name):
    done = run_bot(user, *BOTS[name], "namespaces")
    assert done.code == 0
    platform = BOTS[name][1]
    assert done.verdicts == {f"{platform}/dm/ping": "passed", f"{platform}/dm/download": "passed"}
    assert MODES["namespaces"] in done.err


@pytest.mark.parametrize("name", BOTS)
def test_without_namespaces_such_a_bot_is_stopped_and_the_user_is_told_why(user, name):
    done = run_bot(user, *BOTS[name], "fallback")
    # Deno's Node modules are redirected and its `fetch` is not, so that bot gets as far as the download.
    assert done.code == (3 if name == "deno" else 2)
    assert MODES["fallback"] in done.err
    assert "only Python and Node are redirected" in done.err
    assert "Turn on unprivileged user namespaces" in done.err
    assert "No space left" not in done.err


@pytest.mark.parametrize("mode", MODES)
def test_a_node_bot_downloads_from_the_address_that_it_looked_up(user, mode):
    done = run_bot(user, "grammy", "telegram", "node pinned.mjs", mode)
    assert done.verdicts == {"telegram/dm/ping": "passed", "telegram/dm/download": "passed"}
    assert MODES[mode] in done.err


def test_a_bot_with_compiled_in_roots_is_told_so(user):
    done = run(user, "telegram", f"{INSTALLED / 'go-bot'} -own-roots")
    assert done.code == 2
    assert "compiled in" in done.err.replace("-", " ")


def test_a_token_that_is_only_in_the_binary_is_guarded(user):
    done = run(user, "telegram", str(INSTALLED / "go-bot"), "--check", "token")
    assert done.verdicts == {"telegram/dm/token": "secret_leak"}
    assert "MadeUpForTests" not in done.text
