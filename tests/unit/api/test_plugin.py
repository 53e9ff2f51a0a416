"""Each run is a process of its own, as the plugin's promises are about imports, output and exit codes."""

import re
from xml.etree import ElementTree

import pytest

from tests.support import KEEP_WRITES, ROOT
from tests.unit.api.moods import MOODY

pytest_plugins = ["pytester"]

SECRET = "kq7Xv2mRzT9wLb4nHc8yPd3sGf6jAe1u"
QUICK = ("--harness-bot-cmd", MOODY, "--harness-settle=50ms", "--harness-platform=discord")

CHATS = """
import os
import pytest
from tests.unit.api.moods import signal

held = []

@pytest.fixture
def tidy(harness_chat):
    yield
    assert harness_chat.send("ping tidy").text == "pong tidy"

@pytest.mark.harness_chat(where=["group", "thread"])
def test_places(harness_chat, harness_platform, request):
    assert request.node.name == f"test_places[{harness_platform}-{harness_chat.place}]"
    harness_chat.send("ping a", equals="pong a")

@pytest.mark.harness_chat(where="group")
def test_steps_in_a_teardown(harness_chat, tidy):
    harness_chat.send("hello", mention=False, silence="20ms")

def test_two_chats(harness_new_chat):
    one, other = harness_new_chat("group"), harness_new_chat("thread")
    one.send("meet {nonce}", overlap=True)
    other.send("meet {nonce}", equals="we met")
    one.wait("1ms", equals="we met")

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_async(harness_chat, anyio_backend):
    harness_chat.send("ping a", equals="pong a")

def test_text(harness_chat):
    assert "pang" in harness_chat.send("ping a").text

def test_messages(harness_chat):
    assert len(harness_chat.send("ping a").messages) == 2

def test_buttons(harness_chat):
    assert "Pay" in harness_chat.send("/order tea").buttons

def test_bytes(harness_chat):
    assert harness_chat.send("binary").attachments[0].read()[:2] == b"PK"

def test_expectation(harness_chat):
    harness_chat.send("ping a", never="pong")

def test_swallowed(harness_chat):
    with pytest.raises(AssertionError):
        harness_chat.send("ping a", never="pong")

def test_swallowed_with_its_block(harness_chat):
    with pytest.raises(AssertionError), harness_chat:
        harness_chat.send("token")

def test_left_by_another_exception(harness_chat):
    with pytest.raises(KeyError), harness_chat:
        harness_chat.send("late {nonce}")
        signal(".", harness_chat.nonce)
        raise KeyError

def test_skip_beside_a_failure(harness_new_chat):
    one, other = harness_new_chat(), harness_new_chat()
    with pytest.raises(AssertionError):
        other.send("ping a", never="pong")
    one.hook("deploy", reply=True)

@pytest.mark.xfail
def test_typo(harness_chat):
    harness_chat.send("ping a", equal="pong a")

def test_idle(harness_chat):
    pass

def test_late(harness_chat):
    harness_chat.send("late {nonce}")
    signal(".", harness_chat.nonce)

def test_later(harness_chat):
    harness_chat.send("late {nonce}")
    held.append(harness_chat.nonce)

def test_innocent():
    signal(".", held[0])

def test_secret(harness_chat):
    harness_chat.send("ping a")
    token = os.environ["DISCORD_BOT_TOKEN"]
    print("the token is", token)
    assert token == "other"

@pytest.mark.xfail(reason="a known fault")
def test_blocked(harness_chat):
    harness_chat.send("ping " + os.environ["DISCORD_BOT_TOKEN"])

def test_skipped(harness_chat):
    harness_chat.hook("deploy", reply=True)

@pytest.mark.harness_chat(where="group", timeout="500ms")
def test_dead(harness_chat):
    harness_chat.send("die", silence="20ms")
"""

MATRIX = """
[[check]]
name = "together"
where = ["group", "thread"]
[[check.step]]
send = "meet {nonce}"
expect.equals = "we met"

[[check]]
name = "bad"
[[check.step]]
send = "ping"
expect.never = "pong"

[[check]]
name = "refused"
[[check.step]]
hook = "broken"
expect.reply = true

[[check]]
name = "unserved"
[[check.step]]
hook = "deploy"
expect.reply = true
"""


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p channel-harness")
    pytester.makeini(f"[pytest]\npythonpath = {ROOT}")
    pytester.makefile(".toml", shop=MATRIX, harness='[hooks]\nbroken = ["false"]')
    return pytester


def outcomes(path):
    found = {}
    for case in ElementTree.parse(path).iter("testcase"):
        name = re.sub(r"\[(discord|discord-asyncio|asyncio-discord)\]", "", case.get("name"))
        kinds = [f"{child.tag}: {child.text}" for child in case if not child.tag.startswith("system")]
        found[name] = "\n".join(kinds) or found.get(name, "passed")
    return found


def test_the_fixture(project, monkeypatch):
    monkeypatch.setenv("DISCORD_BOT_TOKEN", SECRET)
    project.makepyfile(test_bot=CHATS)
    (project.path / "harness.toml").write_text(KEEP_WRITES)
    options = ("-panyio", "-Werror", "-rA", "--showlocals", "--log-level=DEBUG", "--junit-xml=out.xml")
    result = project.runpytest_subprocess(*QUICK, *options)
    expected = {
        "test_places[discord-group]": "passed",
        "test_places[discord-thread]": "passed",
        "test_steps_in_a_teardown[discord-group]": "passed",
        "test_two_chats": "passed",
        "test_async": "passed",
        "test_text": "failure: .*assert 'pang' in 'pong a'",
        "test_messages": "failure: .*assert 1 == 2",
        "test_buttons": r"failure: .*assert 'Pay' in \('Confirm', 'Cancel'\)",
        "test_bytes": "failure: .*== b'PK'",
        "test_expectation": r"failure: .*failed\[forbidden_text\] discord/any/test_expectation.*pong a",
        "test_swallowed": "failure: .*forbidden_text",
        "test_swallowed_with_its_block": "failure: .*secret_leak",
        "test_left_by_another_exception": "failure: .*duplicate_reply",
        "test_skip_beside_a_failure": "failure: .*forbidden_text",
        "test_typo": "failure: .*unknown key `equal`",
        "test_idle": "failure: .*had no step",
        "test_late": "failure: .*duplicate_reply",
        "test_later": "error: This test had passed.*duplicate_reply",
        "test_innocent": "passed",
        "test_secret": r"failure: .*\[secret\]",
        "test_blocked": r"failure: .*blocked\[prompt_refused\]",
        "test_skipped": "skipped: .*needs_hook",
        "test_dead[discord-group]": "failure: .*bot_exited.*out of tea",
    }
    found = outcomes(project.path / "out.xml")
    assert found.keys() == expected.keys()
    for name, pattern in expected.items():
        assert re.match(pattern, found[name], re.DOTALL), name
    result.stdout.fnmatch_lines(
        ["harness (sandbox, *): 15 failed, 1 blocked, 5 passed, 1 skipped", "BLOCKED *"]
    )
    assert SECRET[:16] not in str(result.stdout) + str(result.stderr) + (project.path / "out.xml").read_text()
    assert result.ret == 1


def test_a_matrix_is_one_run_with_a_test_for_each_cell(project):
    result = project.runpytest_subprocess("shop.toml", *QUICK, "--junit-xml=out.xml")
    found = {name: text.split(" discord/")[0] for name, text in outcomes(project.path / "out.xml").items()}
    assert "needs_hook" in found.pop("discord/any/unserved")
    # `together` passes only if both of its cells are open at once.
    assert found == {
        "discord/group/together": "passed",
        "discord/thread/together": "passed",
        "discord/any/bad": "failure: failed[forbidden_text]",
        "discord/any/refused": "failure: blocked[hook_failed]",
    }
    result.stdout.fnmatch_lines(["*run again: harness discord --sandbox*", "*1 failed, 1 blocked, 2 passed*"])
    assert len(list(project.path.glob("proofs/sandbox/*.json"))) == 1


def test_workers_share_one_run_of_a_matrix_and_report_late_failures(project):
    # xdist tells a process that it is a worker in this way; real ones would cost two more interpreters.
    config = project.path / "harness.toml"
    config.write_text(KEEP_WRITES + config.read_text())
    project.makeconftest("def pytest_configure(config): config.workerinput = {'testrunuid': 'one'}")
    project.makepyfile(
        test_bot="""
        import pytest
        from tests.unit.api.moods import signal
        held = []
        def test_first(harness_chat):
            harness_chat.send("late {nonce}")
            held.append(harness_chat.nonce)
        @pytest.mark.xfail
        def test_last():
            signal(".", held[0])
            assert False
        """
    )
    project.runpytest_subprocess("shop.toml", *QUICK).assert_outcomes(passed=2, failed=2, skipped=1)
    result = project.runpytest_subprocess("shop.toml", "test_bot.py", *QUICK)
    result.assert_outcomes(passed=3, failed=2, skipped=1, xfailed=1, errors=1)
    result.stdout.fnmatch_lines(["*test_first?discord?: This test had passed*", "*duplicate_reply*"])
    assert len(list(project.path.glob("proofs/sandbox/*.json"))) == 1


def test_ctrl_c_in_a_step_ends_the_run_in_good_order(project):
    project.makepyfile("""
        import os, signal
        def test(harness_chat):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            harness_chat.hook(lambda: os.kill(os.getpid(), signal.SIGINT), reply=True)
    """)
    result = project.runpytest_subprocess(*QUICK)
    assert (result.ret, str(result.stderr)) == (pytest.ExitCode.INTERRUPTED, "")


def test_only_selected_cells_run_and_a_run_that_judged_nothing_fails(project):
    result = project.runpytest_subprocess("--harness-matrix=shop.toml", "-k", "unserved", *QUICK)
    result.assert_outcomes(skipped=1, deselected=4)
    result.stdout.fnmatch_lines(["*skipped?needs_hook? There is no hook `deploy`.", "*nothing was judged*"])
    assert result.ret == 1
    assert "together" not in next(project.path.glob("proofs/sandbox/*.json")).read_text()


def test_listed_matrices_are_collected_and_mistakes_are_errors(project):
    project.makeini("[pytest]\nharness_matrices =\n smoke\n shop.toml\n missing.toml")
    project.makepyfile(
        test_typo="import pytest\n@pytest.mark.harness_chat(were='dm')\ndef test(harness_chat): ..."
    )
    result = project.runpytest_subprocess("--collect-only", "-q")
    result.stdout.fnmatch_lines_random(
        [
            "smoke::telegram/dm/answers",
            "shop.toml::discord/any/bad",
            "there is no matrix `missing.toml`*",
            "harness_chat has no option `were`",
        ]
    )
    assert result.ret == pytest.ExitCode.INTERRUPTED


def test_live_without_credentials_is_an_error_and_not_a_skip(project):
    project.makepyfile("def test(harness_chat): harness_chat.send('ping')")
    result = project.runpytest_subprocess("--harness-live", "--harness-platform=discord")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*InputError*"])


def test_unused_it_imports_nothing_and_says_nothing(project):
    project.makepyfile("""
        import sys
        def test():
            ours = {name for name in sys.modules if name.split(".")[0] in ("harness", "pydantic", "anyio")}
            assert ours == {"harness", "harness.pytest_plugin"}
    """)
    result = project.runpytest_subprocess("-q")
    result.assert_outcomes(passed=1)
    assert "harness" not in str(result.stdout)


def test_the_manual_s_examples_pass(pytester):
    page = (ROOT / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    tests = [example for example in examples if "def test_" in example]
    scripts = [
        f"def test_script():\n    exec({example!r}, {{}})" for example in examples if example not in tests
    ]
    pytester.makepyfile(**{f"test_{n}": text for n, text in enumerate(tests + scripts)})
    pytester.makefile(".toml", harness='settle = "50ms"')
    result = pytester.runpytest_subprocess("-pno:hypothesispytest")
    assert tests and scripts
    assert result.ret == 0
    assert result.parseoutcomes().keys() == {"passed"}
