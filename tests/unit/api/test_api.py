import re
import subprocess
import sys

import pytest

import harness
from tests.support import ROOT
from tests.unit.api.moods import MOODY

MATRIX = """
[[check]]
name = "good"
[[check.step]]
send = "ping {word}"
expect.equals = "pong {word}"

[[check]]
name = "bad"
[[check.step]]
send = "ping"
expect.never = "pong"
"""


def test_the_public_names_are_these():
    assert harness.__all__ == [
        *(
            "Attachment",
            "Blocked",
            "Bot",
            "Cell",
            "Chat",
            "Failed",
            "InputError",
            "Message",
            "Results",
            "Turn",
        ),
        *("__version__", "connect", "run_checks"),
    ]
    page = (ROOT / "docs" / "python.md").read_text()
    for name in set(harness.__all__) - {"__version__"}:
        assert getattr(harness, name).__name__ == name
        assert re.search(rf"`(harness\.)?{name}\b", page)


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import harness; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["harness"]


def test_a_run_returns_its_verdicts(tmp_path):
    (tmp_path / "shop.toml").write_text(MATRIX)
    results = harness.run_checks(
        tmp_path / "shop.toml",
        platforms="Discord",
        bot_cmd=MOODY,
        config=tmp_path,
        variables={"word": "tea"},
        settle="50ms",
    )
    assert [(cell.name, cell.status, cell.reason) for cell in results.cells] == [
        ("discord/any/good", "passed", None),
        ("discord/any/bad", "failed", "forbidden_text"),
    ]
    assert (bool(results), results.status, results.environment) == (False, "failed", "sandbox")
    assert [proof.parent for proof in results.proofs] == [tmp_path / "proofs" / "sandbox"]
    with pytest.raises(harness.Failed, match=r"(?s)shop.toml:12.*harness discord --sandbox.*discord/any/bad"):
        results.raise_for_status()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"platforms": "slack"}, "not a platform"),
        ({"matrices": "smok"}, "Did you mean `smoke`"),
        ({"timeout": "soon"}, "not a duration"),
        ({"level": 9}, "no level 9"),
        ({"live": "false"}, "only True"),
        ({"live": True}, "no platform is configured"),
        ({"live": True, "bot_cmd": "true"}, "for the sandbox"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, message):
    with pytest.raises(harness.InputError, match=message):
        harness.run_checks(config=tmp_path, **arguments)


def test_a_bot_that_does_not_start_is_an_error_with_no_inner_frames(tmp_path):
    with pytest.raises(harness.InputError, match="no tea") as error:  # noqa: SIM117
        with harness.connect("discord", bot_cmd="echo no tea; exit 3", config=tmp_path):
            pass
    assert error.value.__context__ is None
    assert [entry.name for entry in error.traceback][1:] == ["__enter__", "shielded"]
