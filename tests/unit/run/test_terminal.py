import pytest

from harness.report.terminal import as_text


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("\x1b[2J\rgone\x07", "\\x1b[2J\\rgone\\x07"),
        ("a\u202eb\x9b", "a\\u202eb\\x9b"),
        ("##[error]x", "##\\[error]x"),
        ("[bold]café 👩‍👧[/bold]\nשלום", "[bold]café 👩‍👧[/bold]\nשלום"),
    ],
)
def test_a_bots_text_is_shown_as_text(said, shown):
    assert as_text(said) == shown
