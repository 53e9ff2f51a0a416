"""Every command, flag and Python name that the manual shows exists."""

import inspect
import re
import shlex
from itertools import takewhile

import click
import pytest

import harness
from harness import pytest_plugin
from harness.cli.main import cli
from tests.support import ROOT

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
# The manual also shows these, which are other programs'.
FOREIGN = {
    "--privileged",
    "--daemonize",
    "--log-cli-level",
    "--key",
    "--type",
    "--bundle",
    "--insecure-ignore-tlog",
}


def commands(command=cli, name="harness"):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(command.get_command(context, inner), f"{name} {inner}")


def flags_of(command):
    return {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_each_command_line_has_its_command_and_its_flags(page):
    known = dict(commands())
    for line in re.findall(r"(?m)^harness .*", PAGES[page].replace("\\\n", " ")):
        words = list(takewhile(lambda word: word[0] not in "|>&", shlex.split(line, comments=True)))
        plain = [word for word in words if word != "-v"]
        name = next(filter(known.get, (" ".join(plain[:3]), " ".join(plain[:2]))), None)
        assert name, line
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags_of(known[name]), (
            line
        )


@pytest.mark.parametrize("page", sorted(PAGES))
def test_each_flag_in_the_text_is_some_commands(page):
    known = {flag for _, command in commands() for flag in flags_of(command)}
    options = (*pytest_plugin._OPTIONS, *pytest_plugin._REPEATABLE, "live")
    known |= {f"--harness-{name.replace('_', '-')}" for name in options}
    shown = set(re.findall(r"`(--[a-z][a-z0-9-]*[a-z0-9])[` ]", PAGES[page]))
    assert shown - known - FOREIGN == set()


def table_under(heading):
    """The rows of each table in python.md whose first column has this heading."""
    tables = re.findall(rf"(?m)^\| {heading} \|.*\n\|---.*\n((?:\|.*\n)+)", PAGES["python.md"])
    assert tables
    return [row.strip("| ").split(" | ") for table in tables for row in table.splitlines()]


def test_each_method_of_a_chat_takes_the_arguments_that_are_shown():
    for calls, _ in table_under("`Chat` method"):
        for name, arguments in re.findall(r"`(\w+)\((.*?)\)`", calls):
            taken = inspect.signature(getattr(harness.Chat, name)).parameters
            assert set(re.findall(r"(\w+)=", arguments)) <= taken.keys(), name


def test_each_value_has_the_fields_that_are_shown():
    for value, fields in table_under("Value"):
        kind = getattr(harness, value.strip("`"))
        for field in re.findall(r"`(\w+)", fields):
            assert hasattr(kind, field) or field in kind.__dataclass_fields__, f"{value}.{field}"


def test_each_name_of_the_package_and_each_fixture_is_there():
    text = "\n".join(PAGES.values())
    for name in re.findall(r"\bharness\.([A-Za-z_]+)\(", text):
        assert name in harness.__all__
    for name in re.findall(r"def test_\w+\((harness_\w+)", text):
        assert hasattr(pytest_plugin, name)
