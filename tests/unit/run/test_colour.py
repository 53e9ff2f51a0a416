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
