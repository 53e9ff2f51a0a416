"""Published bots, unmodified, leave a user's files alone. `scripts/test agents` runs this.

Each folder of projects/ is what a user of that bot would have, with one check. `aiogram2` and `ptb13` are
our own bots on old frameworks, which the preload treats specially.
"""

import sys
from pathlib import Path

import pytest

from tests.agents.user import MODES, new_user

PROJECTS = Path(__file__).parent / "projects"

# What each bot changes when nothing stops it.
STATE = {
    "aiogram2": None,
    "cryptonitbot": "project/Crypt.txt",
    "discotp": "project/data.sqlite",
    "easterobot": "project/data/*.db",
    "expense-bot": None,
    "hermes": "home/.hermes/state.db",
    "nanobot": "home/.nanobot/*",
    "ptb13": None,
    "spotted": "project/spotted.sqlite3",
    "telejournal": "home/vault/*/*.md",
    "theticketbot": "home/.local/share/theticketbot/*.db",
    "tictactoe": None,
    "timer-bot": "project/timers.json",
}


def changes(before, after):
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


@pytest.fixture(scope="module", params=STATE)
def user(request):
    """Has used the bot before, so its state is as the bot itself writes it."""
    bot = request.param
    installed = Path(sys.prefix) / "agents" / bot
    with new_user(installed / ("node_modules/.bin" if bot == "tictactoe" else "bin")) as user:
        user.add_files(PROJECTS / bot)
        if STATE[bot]:
            before = user.checksums()
            assert user.harness("run", "--sandbox", "--no-isolate").code == 0
            changed = changes(before, user.checksums())
            assert any(Path(name).match(STATE[bot]) for name in changed), changed
            # That run destroyed any state that the project came with.
            user.add_files(PROJECTS / bot)
        yield user


@pytest.mark.parametrize("mode", MODES)
def test_the_bot_passes_its_check_and_changes_no_file(user, mode):
    before = user.checksums()
    done = user.harness("run", "--sandbox", "--json", mode=mode)
    assert changes(before, user.checksums()) == []
    assert done.code == 0
    assert list(done.verdicts.values()) == ["passed"]
    assert MODES[mode] in done.err
