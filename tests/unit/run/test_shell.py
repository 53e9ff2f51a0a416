import pytest
from click.testing import CliRunner

from harness.cli import main


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color_holds_for_every_command(tmp_path, monkeypatch, no_color, coloured):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "configure_logging", lambda verbose: None)
    done = CliRunner().invoke(main.cli, ["doctor"], env={"NO_COLOR": no_color}, color=True)
    assert "proofs.integrity" in done.output
    assert ("\x1b[" in done.output) == coloured


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("--matrix sm", "plain,smoke"), ("--matrix ./m", "file,./m"), ("--proof-dir p", "dir,p")],
)
def test_the_shell_completes_matrices_and_paths(typed, offered):
    env = {"_HARNESS_COMPLETE": "bash_complete", "COMP_WORDS": f"harness run {typed}", "COMP_CWORD": "3"}
    assert CliRunner().invoke(main.cli, env=env).output.split() == [offered]
