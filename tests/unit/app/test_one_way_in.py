"""The command line, the API and pytest agree on what a run is."""

import shlex
from contextlib import ExitStack
from dataclasses import fields, replace

import click
import pytest

import harness
from harness.api import checks
from harness.app.options import RunOptions
from harness.app.request import build_request
from harness.app.rerun import rerun_line
from harness.cli import run
from harness.cli.main import cli
from harness.config.project import load_project
from harness.config.resolve import flag_of
from harness.core.values import Platform
from harness.run.execute import planned_ids

pytest_plugins = ["pytester"]


class Built(BaseException):
    pass


def stop(request):
    raise Built(request)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checks, "_execute", stop)
    monkeypatch.setattr(run, "run_with_progress", stop)


def typed(line):
    """The options and the request of a command line."""
    seen = []

    def spy(options, *rest):
        seen.append(options)
        return build_request(options, *rest)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Built) as built:
        patch.setattr(run, "build_request", spy)
        command, *words = shlex.split(line)
        cli.get_command(click.Context(cli), command).main(words, standalone_mode=False)
    return seen[0], built.value.args[0]


def called(*args, **options):
    with pytest.raises(Built) as built:
        harness.run_checks(*args, **options)
    return built.value.args[0]


def test_the_api_and_the_command_line_ask_for_the_same_run(tmp_path):
    (tmp_path / "harness.toml").write_text("jobs = 3\nnotices = '^No home'\nvars.a = 'b'")
    ours = called("smoke", platforms="telegram", variables={"x": 1}, timeout="5s", settle=0)
    _, theirs = typed("telegram --sandbox --matrix smoke --var x=1 --timeout 5s --settle 0")
    assert planned_ids(ours) == planned_ids(theirs)
    assert replace(ours, project=None, matrices=()) == replace(theirs, project=None, matrices=())
    assert (ours.notices, ours.click_record.parent.name) == (("^No home",), "proofs")


def test_the_api_runs_lemons_matrix_with_the_hooks_that_it_needs():
    assert "lemon_file_create" in called("lemon").hooks


def test_the_projects_own_bot_is_not_given_the_demo_bots_hooks(tmp_path):
    (tmp_path / "harness.toml").write_text("sandbox.bot_cmd = 'python bot.py'")
    assert "lemon_checkpoint_create" not in called("lemon").hooks


@pytest.mark.parametrize(
    ("options", "flag", "cause"),
    [({"timeout": 0}, "timeout=0", "cannot be zero"), ({"variables": {"nonce": 1}}, "var=nonce=1", "random")],
)
def test_every_front_refuses_the_same(pytester, options, flag, cause):
    for front in (harness.connect, harness.run_checks):
        with pytest.raises(harness.InputError, match=cause):
            front(**options)
    with pytest.raises(harness.InputError, match=cause):
        typed(f"run --sandbox --{flag}")
    pytester.makepyfile("def test(harness_chat): pass")
    result = pytester.runpytest_subprocess(f"--harness-{flag}", "-pno:hypothesispytest")
    assert result.ret != 0 and cause in str(result.stdout)


def test_each_option_is_spelled_as_its_flag():
    flags = {flag for option in run.discord.params for flag in option.opts}
    assert {f.name for f in fields(RunOptions) if flag_of(f.name) not in flags} == {
        "config",
        "platforms",
        "target",
        "extra",
    }


@pytest.mark.parametrize(
    "line",
    [
        "run --sandbox --matrix smoke --topic 35 --thread-id 7 --sender bot --var 'a=b c'"
        " --switch latency=5ms --bot-cmd 'python \"my bot.py\"' --timeout 1.5 --settle 0"
        " --sprt --sprt-max 9 --shard 1/2 --junit j.xml",
        "discord --sandbox --matrix smoke --wait-slash-click --slash-command /ping --expect-commands ping",
        "discord --sandbox --wait-markdown --bot-api-smoke --bot-token-index 0 --no-mention-responder",
        "telegram --sandbox --skip-dm --topic-cancel --cancel-topic-id 9 --proof-path flat.json",
    ],
)
def test_the_rerun_line_runs_that_cell_under_the_same_settings(line):
    options, request = typed(line)
    for cell in planned_ids(request):
        words = rerun_line(options, request, cell)
        _, again = typed(words.removeprefix("harness "))
        coded = cell.matrix == "slash" or cell in {probe.id for probe in request.probes}
        assert cell in planned_ids(again) if coded else planned_ids(again) == {cell}, words
        for name in ("sandbox", "bot", "switches", "timeout", "settle", "sprt", "mention"):
            assert getattr(again, name) == getattr(request, name), words
        assert again.flags.sender == request.flags.sender and again.variables.get(
            "a"
        ) == request.variables.get("a")
        assert "j.xml" not in words and "flat.json" not in words


def test_a_config_elsewhere_is_named_so_that_a_shell_takes_it_for_a_variable(tmp_path):
    (config := tmp_path / "my bot.toml").touch()
    options = RunOptions(config=config, sandbox=True, platforms=(Platform.DISCORD,))
    request = build_request(options, load_project(config), ExitStack())
    line = rerun_line(options, request, planned_ids(request).pop())
    assert line.startswith(f"HARNESS_CONFIG='{config}' harness discord --sandbox")


@pytest.mark.parametrize(
    ("config", "flags", "cause"),
    [
        ("", "--sandbox --skip aproval", "`aproval` matches no check to skip\nDid you mean `approval`"),
        ("\nskip = ['approval', 'dm/nothing']", "--sandbox", "harness.toml:2: `dm/nothing` matches no check"),
        ("\nnotices = ['(']", "--sandbox", "harness.toml:2: `notices`: this is not a regular expression"),
        ("notices = ' '", "--sandbox", "this is empty"),
        ("", "--one-bot", "--one-bot is for the sandbox"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, config, flags, cause):
    (tmp_path / "harness.toml").write_text(config)
    with pytest.raises(harness.InputError, match=cause):
        typed(f"run {flags}")
