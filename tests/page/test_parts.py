"""What the page writes, saves and draws."""

import re
import tomllib
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.authoring.saving import save
from harness.authoring.toml_writing import check_toml, expect_table, literal
from harness.core.results import Explanation
from harness.core.transcript import Header
from harness.core.values import (
    Attachment,
    Author,
    Button,
    Environment,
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
from harness.page.lines import Lines
from harness.redact import Secret
from harness.report.drawing import DrawingContext, draw_line
from harness.report.lines import ChatLine
from harness.report.markup import text_html

CHECK = check_toml({"name": "new"}, [{"send": "hi", "expect": {"equals": "héllo"}}])
OLD = '# Ours.\n[[check]]  # the first\nname = "old"\n[[check.step]]\nsend = "a"\nexpect.reply = true # why\n'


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
        "~/m.toml",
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


def test_a_file_that_the_check_sends_is_written_beside_the_matrix_and_replaces_none(tmp_path):
    check = check_toml({"name": "n"}, [{"attach": [{"path": "f/a.bin"}], "expect": {"reply": True}}])
    save(tmp_path, "m.toml", check, {"f/a.bin": b"\0"}, {})
    assert load_matrix(tmp_path / "m.toml").checks[0].files == {"f/a.bin": b"\0"}
    with pytest.raises(InputError, match="another file has that path"):
        save(tmp_path, "other.toml", check, {"f/a.bin": b"other"}, {})
    assert ((tmp_path / "f/a.bin").read_bytes(), (tmp_path / "other.toml").exists()) == (b"\0", False)


def test_a_check_that_holds_a_secret_is_not_saved(tmp_path):
    Secret("open-sesame-42")
    with pytest.raises(InputError, match="holds a secret"):
        save(tmp_path, "m.toml", CHECK.replace("hi", "open-sesame-42"), {}, {})
    assert not list(tmp_path.iterdir())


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
        ("<t:0:R>", '<mention title="&lt;t:0:R&gt;">1970-01-01 00:00 UTC</>'),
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


def test_an_error_that_is_heard_of_before_its_prompt_is_drawn_below_it():
    shown, lane = {}, Lane(Place.DM, 1)
    board = SimpleNamespace(put=lambda table, id, item: shown.update({id: item}))
    lines = Lines(
        board, Header("", Platform.TELEGRAM, Environment.SANDBOX), enter=lambda lane: None, names={}
    )
    lines.await_prompt()
    lines.tell(lane, "The bot raised an error", trouble=True)
    lines.place_after_prompt(lane, 7)
    (error,) = filter(None, shown.values())
    assert error["order"] > f"{7:020}"
