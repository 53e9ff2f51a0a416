from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from telethon.extensions import BinaryReader

from harness.sandbox.telegram.markup.entities import covered, tidy, width
from harness.sandbox.telegram.markup.html import parse_html
from harness.sandbox.telegram.markup.markdown import parse_markdown, parse_markdown_v2
from harness.sandbox.telegram.markup.text import MarkupError
from harness.sandbox.telegram.mtproto.content import entities as tl_entities

HTML, V2, LEGACY = parse_html, parse_markdown_v2, parse_markdown


def plain(source):
    return source, []


def shown(parse, source):
    text, entities = tidy(*parse(source))
    return text, [(e.type, covered(text, e), *([e.value] if e.value else [])) for e in entities]


@pytest.mark.parametrize(
    ("parse", "source", "text", "entities"),
    [
        (HTML, "😀<B>a <i>b</i></b>", "😀a b", [("bold", "a b"), ("italic", "b")]),
        (HTML, "&lt;&amp;&#128512;&#x41; &nbsp; a > b & c", "<&😀A &nbsp; a > b & c", []),
        (HTML, "<a href='e.com/?a&amp;b'>l</a>", "l", [("text_link", "l", "http://e.com/?a&b")]),
        (HTML, '<a href="nowhere">l</a>', "l", []),
        (HTML, '<a href="tg://user?id=5">l</a>', "l", [("text_mention", "l", 5)]),
        (HTML, '<pre><code class="language-py">  x</code></pre>', "  x", [("pre", "  x", "py")]),
        (HTML, "<pre><code>x</code></pre>", "x", [("pre", "x")]),
        (HTML, '<span class="tg-spoiler">s</span>', "s", [("spoiler", "s")]),
        (HTML, "<blockquote expandable>q</blockquote>", "q", [("expandable_blockquote", "q")]),
        (HTML, "<b>a<code>b</code>c</b>", "abc", [("bold", "a"), ("code", "b"), ("bold", "c")]),
        (HTML, "<code>a<b>b</b></code>", "ab", [("code", "ab")]),
        (HTML, " \n a\r\n<b>b </b>\n", "a\nb", [("bold", "b")]),
        (V2, r"*a _b_* \. ~c~", "a b . c", [("bold", "a b"), ("italic", "b"), ("strikethrough", "c")]),
        (V2, "__u__ ||s||", "u s", [("underline", "u"), ("spoiler", "s")]),
        (V2, "**not bold**", "not bold", []),
        (V2, r"`a.b\``", "a.b`", [("code", "a.b`")]),
        (V2, "```py\nx = [1]\n```", "x = [1]", [("pre", "x = [1]", "py")]),
        (V2, r"[l](https://e.com/a\)b)", "l", [("text_link", "l", "https://e.com/a)b")]),
        (V2, ">a\n>b\nc", "a\nb\nc", [("blockquote", "a\nb")]),
        (V2, "**>a\n>b||", "a\nb", [("expandable_blockquote", "a\nb")]),
        (V2, "![👍](tg://emoji?id=5)", "👍", [("custom_emoji", "👍", "5")]),
        (LEGACY, r"*a _b_* \_ c.", "a _b_ _ c.", [("bold", "a _b_")]),
        (LEGACY, "**not bold**", "not bold", []),
        (LEGACY, "[l](https://e.com) [x]", "l x", [("text_link", "l", "https://e.com/")]),
        (LEGACY, "```sh\nls```", "ls", [("pre", "ls", "sh")]),
        (
            plain,
            "😀 /go@some_bot @some_bot",
            None,
            [("bot_command", "/go@some_bot"), ("mention", "@some_bot")],
        ),
        (plain, "(https://e.com/a_b). me@e.com", None, [("url", "https://e.com/a_b"), ("email", "me@e.com")]),
        (
            plain,
            "#tag #1 $USD notes.md a.txt",
            None,
            [("hashtag", "#tag"), ("cashtag", "$USD"), ("url", "notes.md")],
        ),
        (plain, "/usr/bin and/or", None, []),
        (HTML, "<code>/go</code>", "/go", [("code", "/go")]),
    ],
)
def test_markup_becomes_text_and_entities(parse, source, text, entities):
    assert shown(parse, source) == (text or source, entities)


@pytest.mark.parametrize(
    ("parse", "source", "error"),
    [
        (HTML, "я<br>", 'Unsupported start tag "br" at byte offset 2'),
        (HTML, "a < b>", 'Unsupported start tag "" at byte offset 2'),
        (HTML, "a <3", "Unclosed start tag at byte offset 2"),
        (HTML, "<b>a", 'Can\'t find end tag corresponding to start tag "b"'),
        (HTML, "a</b>", "Unexpected end tag at byte offset 1"),
        (HTML, "<b><i>a</b></i>", 'Unmatched end tag at byte offset 7, expected "</i>", found "</b>"'),
        (HTML, "<span>a</span>", 'Tag "span" must have class "tg-spoiler" at byte offset 0'),
        (V2, "Done!", "Character '!' is reserved and must be escaped with the preceding '\\'"),
        (V2, "a > b", "Character '>' is reserved and must be escaped with the preceding '\\'"),
        (V2, "я *a", "Can't find end of Bold entity at byte offset 3"),
        (V2, "```py\na", "Can't find end of PreCode entity at byte offset 0"),
        (V2, "[a](b", "Can't find end of a URL at byte offset 4"),
        (LEGACY, "snake_case", "Can't find end of the entity starting at byte offset 5"),
    ],
)
def test_broken_markup_gets_telegrams_error(parse, source, error):
    with pytest.raises(MarkupError) as raised:
        parse(source)
    assert str(raised.value) == error


def test_formatting_past_a_hundred_entities_is_dropped():
    assert len(shown(HTML, "<b>a</b> " * 150)[1]) == 100


PIECES = [
    *"*_`[]()~|>\\!<&;=\"' \n\ra😀я",
    "```",
    "__",
    "||",
    "](e.com)",
    "![",
    "](tg://time?unix=9)",
    "/go",
    "@name",
]
PIECES += [
    "<b>",
    "</b>",
    "<pre>",
    "</pre>",
    "<code>",
    "</code>",
    "<a href=",
    "</a>",
    "</>",
    "&#",
    "55357",
    "&lt",
]


@pytest.mark.parametrize("parse", [HTML, V2, LEGACY])
@settings(max_examples=250)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_markup_is_refused_or_gives_entities_that_fit(parse, source):
    with suppress(MarkupError):
        text, entities = tidy(*parse(source))
        assert tidy(text, entities) == (text, entities)
        for entity in entities:
            assert 0 <= entity.offset < entity.end <= width(text)
            assert covered(text, entity) in text
        for entity in tl_entities(entities):
            assert type(BinaryReader(bytes(entity)).tgread_object()) is type(entity)


@given(st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"])))
def test_escaped_text_survives(text):
    escaped = "".join(f"\\{sign}" if sign in "_*[]()~`>#+-=|{}.!\\" else sign for sign in text)
    assert V2(escaped) == HTML(text.replace("&", "&amp;").replace("<", "&lt;")) == (text, [])
