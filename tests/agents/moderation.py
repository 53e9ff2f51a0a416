"""Red-DiscordBot's moderation, as it is and with each effect taken out. `scripts/test agents` runs this."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.agents.user import new_user

PROJECT = Path(__file__).parent / "projects" / "red"
INSTALLED = Path(sys.prefix) / "agents" / "red"

# For each check: a file of Red's, and the start of the call that has the effect.
EFFECTS = {
    "ban": ("cogs/mod/kickban.py", "await guild.ban("),
    "timeout": ("cogs/mutes/mutes.py", "await member.edit(timed_out_until=until"),
    "role_mute": ("cogs/mutes/mutes.py", "await user.add_roles("),
    "cleanup": ("cogs/cleanup/cleanup.py", "await mass_purge("),
    "filter": ("cogs/filter/filter.py", "await message.delete("),
    "contact": ("core/core_commands.py", "await destination.send("),
}


def take_out(project, check):
    """`python -m redbot` finds this copy first. The call becomes one that does nothing."""
    (package,) = INSTALLED.glob("lib/*/site-packages/redbot")
    shutil.copytree(package, project / "redbot", ignore=shutil.ignore_patterns("locales"))
    name, call = EFFECTS[check]
    path = project / "redbot" / name
    source = path.read_text()
    assert call in source
    path.write_text(source.replace(call, "(lambda *args, **kwargs: None)(" + call.partition("(")[2]))


@pytest.mark.parametrize("removed", [None, *EFFECTS])
def test_a_check_fails_only_if_its_effect_is_taken_out(removed):
    with new_user(INSTALLED / "bin") as user:
        user.add_files(PROJECT)
        if removed:
            take_out(user.project, removed)
        done = user.harness("run", "--sandbox", "--json")
    assert done.verdicts == {
        f"discord/group/{check}": "wrong_effect" if check == removed else "passed" for check in EFFECTS
    }
