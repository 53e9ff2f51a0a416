"""The manual's examples, run as they stand. docs/python.md has its own test."""

import itertools
import re
import shlex

import click
import pytest

from harness.cli.main import cli
from tests.scenario import reasons_page
from tests.support import ROOT, harness

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN = ["README.md", "matrices.md", "commands.md"]


def blocks(page, language):
    found = re.findall(rf"^( *)```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [re.sub(rf"(?m)^{indent}", "", text) for indent, text in found]


def write_files(page, folder):
    """A TOML block whose first line names a file is that file."""
    for text in blocks(page, "toml"):
        if named := re.match(r"# ([\w/]+\.toml)\n", text):
            (path := folder / named[1]).parent.mkdir(exist_ok=True)
            path.write_text(text)
            path.chmod(0o600)
            yield path


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("harness "):
            words = shlex.split(line, comments=True)[1:]
            yield list(itertools.takewhile(lambda word: word not in (">", "|", "&"), words))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_file_lints(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in write_files(page, tmp_path):
        assert cli.main(["lint", str(path)], standalone_mode=False) in (None, 0), path.read_text()
    for words in commands(page):
        command, context = cli, click.Context(cli)
        while isinstance(command, click.Group):
            _, command, words = command.resolve_command(context, words)
        assert command.make_parser(context).parse_args(words)


@pytest.mark.parametrize("page", [page for page in PAGES if page.name in RUN], ids=lambda page: page.name)
def test_the_examples_that_need_no_bot_of_ones_own_pass(page, tmp_path):
    list(write_files(page, tmp_path))
    # `init` and the three commands after it have their own tests, with a bot.
    own_bot = [["run", "--sandbox"], ["doctor", "--env", "sandbox"], ["chat"]]
    for words in commands(page):
        if "--bot-cmd" not in words and words not in own_bot:
            done = harness(*words, cwd=tmp_path)
            assert done.code == 0, (words, done.text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "code", page.read_text())
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", prose)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_table_of_reasons_is_the_codes():
    assert reasons_page.PAGE.read_text() == reasons_page.page()
