from harness.cli.running import show_cells
from harness.core.reasons import Status
from harness.core.results import CellId, CellResult, TryResult
from harness.core.values import Place, Platform


def test_what_a_bare_reply_accepted_is_shown_as_text_and_only_on_stderr(capsys):
    def cell(name, accepted):
        id = CellId(Platform.TELEGRAM, Place.DM, name, "smoke", "")
        return CellResult.once(id, TryResult(Status.PASSED, accepted=accepted))

    show_cells([cell("exact", "")], str, as_json=False)
    assert capsys.readouterr().err == ""
    show_cells([cell("any", "Sorry,\nthe model is \x1b[2Jdown" + "!" * 999)], str, as_json=False)
    out, err = capsys.readouterr()
    assert "telegram/dm/any: Sorry, the model is \\x1b[2Jdown" in err and "an error included" in err
    assert len(err) < 500 and "Sorry" not in out
