"""Sandbox evidence is about the code that is here."""

import json
import os
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.files.scope import Scope
from harness.proof.code import Snapshot
from harness.report.junit import junit_xml
from harness.report.markdown import run_summary
from tests.support import ROOT
from tests.unit.evidence.checkout import SANDBOX, Checkout
from tests.unit.evidence.desk import cell, result

FAILED = cell(reason="no_reply")


@pytest.fixture
def repo(tmp_path):
    return Checkout(tmp_path / "project")


@pytest.fixture(params=["committed", "uncommitted", "outside git", "git not installed"])
def anywhere(request, tmp_path, monkeypatch):
    project = Checkout(tmp_path / "project", in_git="committed" in request.param)
    if request.param == "committed":
        project.commit()
    if request.param == "git not installed":
        monkeypatch.setenv("PATH", str(tmp_path))
    return project


def test_a_pass_counts_until_any_code_is_edited_added_or_removed(anywhere):
    anywhere.check()
    assert anywhere.ready()
    for name in ("bot.py", "texts/de.json", "config.py", ".env", "dist/bot.js", 'odd "näme"\n.txt'):
        anywhere.write(name, "edited")
        assert not anywhere.ready(), name
        anywhere.check()
        assert anywhere.ready(), name
    (anywhere.root / "bot.py").unlink()
    done = anywhere.doctor()
    assert (done.code, "Changed since the last run: bot.py" in done.out) == (1, True)


def test_what_is_not_code_can_change(anywhere):
    anywhere.check()
    litter = ("bot.log", "bot.db", "__pycache__/bot.pyc", "node_modules/a/index.js", ".venv/lib/a.py")
    for name in (*litter, "secrets.toml"):
        anywhere.write(name, "# new")
    anywhere.write("out/results.xml", junit_xml([result(cell())]))
    anywhere.write("summary.md", run_summary([result(cell())]))
    anywhere.write("gates.json", anywhere.doctor("--json").out)
    assert anywhere.run("report").code == anywhere.run("proofs", "bundle").code == 0
    anywhere.configure(f'{SANDBOX}\nskip = ["other"]', gate="min_pass_rate = 0.5")
    assert anywhere.ready()


def test_a_file_of_the_users_own_is_code_whatever_its_name(repo):
    repo.check()
    repo.write("report.html", "<h1>{{ total }}</h1>")
    assert not repo.ready()


@pytest.mark.parametrize("change", ["timeout = 1", 'sandbox.model = "scripted"', 'hooks.seed = ["true"]'])
def test_how_the_bot_is_run_is_part_of_its_code(repo, change):
    repo.check()
    repo.configure(f"{SANDBOX}\n{change}")
    assert not repo.ready()


@pytest.mark.parametrize("in_git", [True, False])
def test_a_run_before_a_commit_counts_for_that_commit_and_for_no_later_one(tmp_path, in_git):
    repo = Checkout(tmp_path, in_git=in_git)
    repo.write("data/users.csv", "ignored")
    (tmp_path / "link.py").symlink_to("bot.py")
    repo.check()
    repo.git("init", "-q")
    good = repo.commit()
    assert repo.ready("--commit", good)
    assert f"Judged: the code in this folder (commit {good[:12]})." in repo.doctor().out
    repo.write("bot.py", "cannot start")
    assert f"(commit {good[:12]} with uncommitted changes)" in repo.doctor().out
    broken = repo.commit()
    assert (repo.ready(), repo.ready("--commit", broken), repo.ready("--commit", good)) == (
        False,
        False,
        True,
    )


def test_line_ends_that_git_converts_do_not_make_the_commit_other_code(repo):
    repo.git("config", "core.autocrlf", "input")
    (repo.root / "bot.py").write_bytes(b"good\r\n")
    repo.check()
    assert repo.ready("--commit", repo.commit())


@pytest.mark.parametrize("needed", ["bot.py", "helper.py"], ids=["uncommitted fix", "untracked file"])
def test_a_pass_that_needed_more_than_the_commit_does_not_count_for_it(repo, needed):
    repo.commit()
    repo.write(needed, "fixed")
    assert json.loads(repo.check().read_text())["dirty"] is True
    assert (repo.ready(), repo.ready("--commit", "HEAD")) == (True, False)
    repo.git("stash", "-q", "--include-untracked", "--", needed)
    assert not repo.ready()


@pytest.mark.parametrize("undone", ["never", "during the run", "after the run"])
def test_a_run_during_which_code_was_edited_opens_nothing(repo, undone):
    os.utime(repo.root / "bot.py", (1, 1))

    def edit():
        repo.write("bot.py", "edited")
        if undone == "during the run":
            repo.write("bot.py", "good")

    repo.check(meanwhile=edit)
    if undone == "after the run":
        repo.write("bot.py", "good")
    assert not repo.ready()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_seen(repo, flag):
    repo.commit()
    repo.git("update-index", flag, "bot.py")
    repo.check()
    repo.write("bot.py", "edited")
    assert not repo.ready()


def test_code_in_a_submodule_counts(repo):
    repo.write("plugin/a.py", "one")
    repo.git("init", "-q", cwd="plugin")
    repo.commit(cwd="plugin")
    repo.check()
    assert repo.ready("--commit", repo.commit())
    repo.write("plugin/a.py", "two")
    assert not repo.ready()


@pytest.mark.parametrize("ignored", [False, True])
def test_a_project_in_a_larger_repository_includes_it_unless_it_is_ignored_there(tmp_path, ignored):
    outer = Checkout(tmp_path)
    outer.write(".gitignore", "shop/\n" * ignored)
    project = Checkout(tmp_path / "shop", in_git=False)
    project.check()
    outer.write("shared.py", "edited")
    assert project.ready() is ignored
    project.check()
    project.write("texts.txt", "edited")
    assert not project.ready()


def test_a_bot_outside_the_folder_is_code_if_the_command_names_it(repo):
    repo.configure('sandbox.bot_cmd = "python ../elsewhere.py"')
    repo.write("../elsewhere.py", "good")
    repo.check(command="python ../elsewhere.py")
    assert repo.ready()
    repo.write("../elsewhere.py", "edited")
    assert not repo.ready()


@pytest.mark.parametrize(
    ("configured", "command", "counts"),
    [
        (SANDBOX, "python old_bot.py", False),
        (SANDBOX, "python bot.py --debug", False),
        (SANDBOX, "python -m harness.sandbox.demo", False),
        (SANDBOX, ".venv/bin/python3  ./bot.py", True),
        ("", "python any.py", True),
        ("", "python -m harness.sandbox.demo", False),
        ("", "python -m harness.sandbox.agent", False),
    ],
)
def test_only_the_projects_bot_opens_or_fails_its_gates(repo, configured, command, counts):
    repo.configure(configured)
    repo.check(command=command)
    assert (repo.ready(), "does not count" in repo.doctor().out) == (counts, not counts)
    repo.check()
    repo.check(FAILED, command=command)
    assert repo.ready() is not counts


def test_a_fix_to_an_ignored_file_is_not_flakiness_and_a_second_try_is(repo):
    repo.check(FAILED)
    repo.check()
    assert "is flaky" in repo.doctor().out
    repo.write(".env", "GREETING=hello")
    repo.check()
    assert repo.ready()


def test_a_path_that_is_left_out_covers_what_is_in_it_and_not_its_namesakes(repo):
    scope = Scope(repo.root, left_out=(repo.root / "state/",))
    before = Snapshot(scope)
    repo.write("state/users.json", "[1]")
    repo.write("state_machine.py", "new")
    assert Snapshot(scope).edited_since(before) == ["state_machine.py"]


@pytest.mark.parametrize(("kept", "counts"), [("state/", True), (".", False)])
def test_kept_writes_are_not_code_unless_that_would_leave_none(repo, kept, counts):
    repo.configure(f'{SANDBOX}\nsandbox.keep_writes = "{kept}"')
    repo.check(meanwhile=lambda: repo.write("state/users.json", "[1]"))
    assert repo.ready() is counts


def test_a_proof_names_no_file(repo):
    repo.write("private_plan.py", "private words")
    assert "private" not in repo.check().read_text()


def test_a_stored_proof_with_code_keeps_its_meaning(repo, monkeypatch):
    """If this fails, every stored sandbox proof has become one for other code."""
    sample = ROOT / "tests" / "fixtures" / "proof_with_code"
    shutil.copytree(sample, repo.root / "proofs" / "sandbox", ignore=shutil.ignore_patterns(".*"))
    for name in ("signing.key", "hash.key"):
        shutil.copy(sample.parent / "test_only_keys" / name, repo.root / ".harness")
    then = SimpleNamespace(now=lambda zone: datetime(2025, 1, 1, 12, tzinfo=zone))
    monkeypatch.setattr("harness.app.evidence.datetime", then)
    assert repo.ready()


FILES = ("bot.py", "helper.py", "config.py")
EDITS = st.tuples(st.sampled_from(["edit", "edit during a run"]), st.sampled_from(FILES), st.booleans())
COMMANDS = st.tuples(st.sampled_from(["run", "run", "run old bot", "run demo", "commit", "restore", "prune"]))


@settings(max_examples=15, deadline=None)
@given(st.lists(EDITS | COMMANDS, min_size=3, max_size=8), st.booleans())
@example([("run",), ("edit", "bot.py", False), ("commit",), ("run old bot",), ("run demo",)], True)
@example([("edit", "bot.py", False), ("commit",), ("edit", "bot.py", True), ("run",), ("restore",)], True)
@example([("edit during a run", "helper.py", False), ("prune",)], False)
def test_no_commands_end_in_ready_for_broken_code_and_one_run_does_for_good_code(steps, in_git):
    """The bot works unless a tracked, an untracked or an ignored file of it says "bad"."""
    with tempfile.TemporaryDirectory() as folder:
        repo = Checkout(Path(folder), in_git=in_git)
        committed_works = bool(in_git and repo.commit())

        def works(names=FILES):
            return not any(path.read_text() == "bad" for name in names for path in repo.root.glob(name))

        for step, *edit in steps:
            change = (edit[0], "good" if edit[1] else "bad") if edit else ()
            outcome = cell() if works() else FAILED
            if step == "edit":
                repo.write(*change)
            elif step == "edit during a run":
                repo.check(outcome, meanwhile=lambda change=change: repo.write(*change))
            elif step == "run":
                repo.check(outcome)
            elif step == "run old bot":
                repo.check(command="python old_bot.py")
            elif step == "run demo":
                repo.check(command="python -m harness.sandbox.demo")
            elif step == "prune":
                repo.run("proofs", "prune")
            elif step == "commit" and in_git:
                repo.commit()
                committed_works = works(FILES[:2])
            elif step == "restore" and in_git:
                repo.git("checkout", "-q", "--", "*.py")
            if step == "run" or not works():
                assert repo.ready() == works(), repo.doctor().out
        if in_git and not committed_works:
            assert not repo.ready("--commit", "HEAD")
