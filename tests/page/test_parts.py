"""What the page proposes, writes, saves and draws."""

import re
import tomllib
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.authoring.proposals import of_text
from harness.authoring.saving import save
from harness.authoring.toml_writing import check_toml, expect_table, literal
from harness.core.results import Explanation
from harness.core.values import (
    Attachment,
    Author,
    Button,
    Format,
    Lane,
    Look,
    Message,
    Place,
    Platform,
    Role,
    Span,
)
from harness.errors import InputError
from harness.matrix.load import load_matrix
from harness.matrix.templates import fill
from harness.page.cells import line_at_fault
from harness.report.drawing import DrawingContext, draw_line
from harness.report.lines import ChatLine
from harness.report.markup import text_html

CHECK = check_toml({"name": "new"}, [{"send": "hi", "expect": {"equals": "héllo"}}])
OLD = '# Ours.\n[[check]]  # the first\nname = "old"\n[[check.step]]\nsend = "a"\nexpect.reply = true # why\n'


@pytest.mark.parametrize(
    "text",
    [
        "42",
        "12 × 100 = 1200",
        "That is 1,299.00 EUR",
        "Open Monday to Friday",
        "Version 2.10.14",
        "Uses base64",
        "3 Marbles",
    ],
)
def test_a_short_steady_answer_is_expected_whole(text):
    assert of_text(text, "") == [("equals", text)]


@pytest.mark.parametrize(
    ("said", "next_time", "wrong"),
    [
        ("Order 1001 placed", "Order 7 placed", "Order None placed"),
        ("Pong! 12.5 ms", "Pong! 9 ms", "Ping! 12.5 ms"),
        ("12:30:05", "9:01:59", "Error"),
        ("Today is Fri, 25 December 2026.", "Today is Sat, 2 January 2027.", "I do not know."),
        ("Saved (2026-12-25T10:00:00Z)", "Saved (2027-01-02T11:11:11Z)", "Lost (2026-12-25T10:00:00Z)"),
        ("Build 3f9c2a7d is green", "Build 00ab11cd is green", "Build 3f9c2a7d is red"),
        ("Note #4 {saved}\nBye", "Note #5 {saved}\nBye", "Note #4 {lost}\nBye"),
    ],
)
def test_what_changes_by_itself_is_left_open_and_the_rest_is_not(said, next_time, wrong):
    ((key, pattern),) = of_text(said, "")
    assert key == "matches"
    assert [bool(re.search(pattern, text)) for text in (said, next_time, wrong)] == [True, True, False]


def test_a_time_that_the_user_typed_is_expected_back():
    assert of_text("Alarm at 07:30", "wake me at 07:30") == [("equals", "Alarm at 07:30")]


def test_of_a_long_answer_the_start_and_the_end_are_expected():
    found = of_text("\n".join(f"Line {n} of the poem" for n in range(50)), "")
    assert found == [("contains", f"Line {n} of the poem") for n in (0, 1, 48, 49)]


@given(st.text(st.sampled_from("{}a_1\\'\"\n\x7f\x1b\u2028é😀 ") | st.characters(codec="utf-8")))
def test_any_text_comes_back_from_the_toml_as_it_was(text):
    written = check_toml({"name": "n"}, [literal({"send": text, "fill": {"a b": text}})])
    (step,) = tomllib.loads(written)["check"][0]["step"]
    assert fill(step["send"], {}) == fill(step["fill"]["a b"], {}) == text


def test_expectations_are_typed_as_text_or_as_in_a_matrix():
    typed = [("contains", "1"), ("messages", "1"), ("contains", "b"), ("messages", "{ max = 2 }")]
    assert expect_table(typed) == {"contains": ["1", "b"], "messages": {"max": 2}}
    with pytest.raises(InputError, match="no value for `messages`"):
        expect_table([("messages", "two")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", [OLD, OLD.replace("\n", "\r\n"), OLD.strip()])
def test_saving_keeps_every_byte_of_the_matrix_and_its_mode(tmp_path, encoding, text):
    (path := tmp_path / "m.toml").write_bytes(before := text.encode(encoding))
    path.chmod(0o640)
    save(tmp_path, "m.toml", CHECK, {}, {})
    after = path.read_bytes()
    assert after.startswith(before)
    assert after.decode(encoding).count("\r") == ("\r" in text) * after.decode(encoding).count("\n")
    assert [check.name for check in load_matrix(path).checks] == ["old", "new"]
    assert load_matrix(path).checks[1].steps[0].expect.equals == ("héllo",)
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_matrix_in_another_encoding_is_left_as_it_is(tmp_path, encoding):
    (path := tmp_path / "m.toml").write_bytes(OLD.encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        save(tmp_path, "m.toml", CHECK, {}, {})
    assert path.read_bytes() == OLD.encode(encoding)


def test_a_matrix_with_no_check_yet_takes_the_first(tmp_path):
    (tmp_path / "m.toml").write_text('[defaults]\ntimeout = "5s"\n')
    save(tmp_path, "m.toml", CHECK, {}, {})
    assert load_matrix(tmp_path / "m.toml").checks[0].table.timeout == "5s"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OLD.replace("old", "new"), "already has a check named `new`"),
        ('check = [{ name = "a", step = [{ send = "a", expect.reply = true }] }]', "cannot be added"),
        ('[package]\nname = "crate"', "cannot be added"),
        ("[[check]\n", "m.toml:1"),
    ],
)
def test_a_file_that_cannot_take_the_check_is_left_alone(tmp_path, text, cause):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        save(tmp_path, "m.toml", CHECK, {}, {})
    assert (tmp_path / "m.toml").read_text() == text


@pytest.mark.parametrize(
    "path",
    [
        "../m.toml",
        "..\\m.toml",
        "{outside}/m.toml",
        "out/m.toml",
        "link.toml",
        "bot.py",
        "harness.toml",
        "Secrets.toml",
        ".git/m.toml",
        "",
        "a\0.toml",
        "folder.toml",
        "x" * 300 + ".toml",
    ],
)
def test_only_a_matrix_inside_the_project_is_written(tmp_path, path):
    (root := tmp_path / "project").mkdir()
    (root / "out").symlink_to(tmp_path)
    (root / "link.toml").symlink_to(tmp_path / "target.toml")
    (root / "folder.toml").mkdir()
    with pytest.raises(InputError):
        save(root, path.format(outside=tmp_path), CHECK, {}, {})
    assert (len(list(tmp_path.iterdir())), len(list(root.iterdir()))) == (1, 3)


def test_a_check_that_sends_a_file_needs_that_file_beside_the_matrix(tmp_path):
    check = check_toml({"name": "n"}, [{"attach": [{"path": "a.bin"}], "expect": {"reply": True}}])
    (tmp_path / "a.bin").write_bytes(b"other")
    with pytest.raises(InputError, match=r"a\.bin, and that file is not beside m\.toml"):
        save(tmp_path, "m.toml", check, {"a.bin": b"\0"}, {})
    (tmp_path / "a.bin").write_bytes(b"\0")
    save(tmp_path, "m.toml", check, {"a.bin": b"\0"}, {})
    assert load_matrix(tmp_path / "m.toml").checks[0].files == {"a.bin": b"\0"}


def message(text, role=Role.BOT, **more):
    return Message(1, Lane(Place.DM, 1), Author(7, role, text), text, **more)


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**a *b* c** `*d*`", "<bold>a <italic>b</> c</> <code>*d*</>"),
        ("> q **b**\nc", "<quote>q <bold>b</></>c"),
        ("# h\n-# s", "<heading>h</><small>s</>"),
        ("||x|| \\*y\\*", "<spoiler>x</> *y*"),
        ("[t](https://a.b/)", '<link title="https://a.b/">t</>'),
        ("<@7>", '<mention title="&lt;@7&gt;">@ada</>'),
    ],
)
def test_discords_markdown_is_drawn(markdown, html):
    drawn = str(text_html(message(markdown), Platform.DISCORD, {7: "ada"}))
    assert re.sub(r'span class="as-(\w+)"|span', r"\1", drawn) == html


def test_an_older_transcripts_spans_are_found_in_the_text():
    spans = (Span(Format.BOLD, "a"), Span(Format.BOLD, "a"))
    assert text_html(message("a b a", spans=spans), Platform.TELEGRAM, {}).count('as-bold">a<') == 2


MARKUP = [
    "<i x>",
    '" x="',
    "' x='",
    "**",
    "`",
    "> ",
    "\n",
    "[",
    "](https://a/",
    ")",
    "<@1>",
    "</a x:1>",
    "&lt;",
]


@given(st.lists(st.sampled_from(MARKUP)).map("".join), st.sampled_from(Platform), st.integers(0, 20))
def test_nothing_of_a_bots_becomes_an_element_or_an_attribute(text, platform, at):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag != "i"
            assert "x" not in dict(attributes)
            assert dict(attributes).get("href", "files/").startswith("files/")

    looks = (Look("embed", at, at + 9, text), Look("link", at, at + 4, text))
    files = (Attachment(text, text, "image/" + text, 1),)
    said = message(text, buttons=(Button(text, url=text),), attachments=files, poll=(text,), looks=looks)
    line = ChatLine(0, [text, text], said, reactions=[text])
    for each in (line, ChatLine(0, [text])):
        Reader().feed(draw_line(each, DrawingContext(platform, {7: text, 1: text}, "files/"), line))


def test_a_failure_stands_beside_the_message_that_it_names():
    lines = [
        ChatLine(0, [text], replace(message(text), id=id)) for id, text in enumerate(["hi", "oops", "oops"])
    ]
    assert line_at_fault(lines, Explanation(actual="oops", message=(1, 1))) == 1
    assert line_at_fault(lines, Explanation(actual="nothing")) == 2
    # In a check with several lanes, the others do not get the failure's card.
    assert line_at_fault(lines, Explanation(actual="oops", message=(2, 1))) is None
