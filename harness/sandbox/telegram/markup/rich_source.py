"""A rich message's Markdown or HTML, as the blocks that a bot could have given instead."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from html import escape
from html.parser import HTMLParser
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from harness.sandbox.telegram.markup.html import STYLE_TAGS
from harness.sandbox.telegram.model import Json
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented

_STYLES = STYLE_TAGS | {"code": "code", "mark": "marked", "sub": "subscript", "sup": "superscript"}
_TEXT_BLOCKS = {"footer": "footer", "tg-thinking": "thinking", "aside": "pullquote"}
_HEADINGS = {f"h{size}": size for size in range(1, 7)}
_MEDIA = {"img", "video", "audio", "figure", "tg-document", "tg-map", "tg-collage", "tg-slideshow"}
_BLOCK_TAGS = {
    *_TEXT_BLOCKS,
    *_HEADINGS,
    *(
        "pre",
        "hr",
        "ul",
        "ol",
        "blockquote",
        "table",
        "details",
        "p",
        "div",
        "tg-math-block",
        "tg-button-row",
    ),
}
_VOID = {"br", "hr", "img", "input"}
_DEEPEST_SOURCE = 64
_EXTENSION = re.compile(
    r"(==|\|\|)(?=\S)(.{1,2000}?)(?<=\S)\1|(\$\$?)(?=\S)([^$]{1,2000})(?<=\S)\3(?!\d)", re.DOTALL
)


def _extension(state: StateInline, silent: bool) -> bool:
    """`==marked==`, `||spoiler||` and `$formula$`, which Telegram adds to GitHub's Markdown."""
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent and match[3]:
        state.push("html_inline", "", 0).content = f"<tg-math>{escape(match[4])}</tg-math>"
    elif not silent:
        tag, limit = "mark" if match[1] == "==" else "tg-spoiler", state.posMax
        state.push("extension_open", tag, 1)
        state.pos, state.posMax = match.span(2)
        state.md.inline.tokenize(state)
        state.posMax = limit
        state.push("extension_close", tag, -1)
    state.pos = match.end()
    return True


@cache
def _markdown() -> MarkdownIt:
    # With `reference` on, a footnote's definition would vanish from the text.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("reference")
    parser.inline.ruler.before("text", "telegram", _extension)
    parser.inline.ruler.at("text", _plain_text)
    return parser


def _plain_text(state: StateInline, silent: bool) -> bool:
    """The stock rule runs past `|`, so it would never offer a spoiler to `_extension`."""
    match = _PLAIN.match(state.src, state.pos, state.posMax)
    if match:
        state.pending += "" if silent else match[0]
        state.pos = match.end()
    return bool(match)


_PLAIN = re.compile(r"[^\n!$&*<=\[\\\]_`|~]+")


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["_Element | str"] = field(default_factory=list)

    def named(self, *tags: str) -> list["_Element"]:
        return [child for child in self.children if isinstance(child, _Element) and child.tag in tags]

    def take(self, tag: str) -> "_Element | None":
        found = next(iter(self.named(tag)), None)
        self.children = [child for child in self.children if child is not found]
        return found

    def verbatim(self) -> str:
        return "".join(child if isinstance(child, str) else child.verbatim() for child in self.children)

    def number(self, name: str, default: int) -> int:
        text = self.attributes.get(name, "")
        return int(text) if re.fullmatch(r"[0-9]{1,10}", text) else default


class _Tree(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = _Element(tag, {name: value or "" for name, value in attrs})
        self.open[-1].children.append(element)
        if tag not in _VOID:
            self.open.append(element)
        if len(self.open) > _DEEPEST_SOURCE:
            raise TelegramError("RICH_MESSAGE_TOO_LARGE")

    def handle_endtag(self, tag: str) -> None:
        if any(element.tag == tag for element in self.open[1:]):
            while self.open.pop().tag != tag:
                pass

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


def from_markdown(source: str) -> list[Json]:
    return from_html(_markdown().render(source))


def from_html(source: str) -> list[Json]:
    tree = _Tree()
    try:
        tree.feed(source)
        tree.close()
    except AssertionError:  # How html.parser reports a malformed `<![`.
        raise TelegramError("can't parse rich message: malformed HTML") from None
    return _blocks(tree.open[0])


def _blocks(parent: _Element) -> list[Json]:
    blocks: list[Json] = []
    for is_block, run in groupby(parent.children, lambda c: isinstance(c, _Element) and c.tag in _BLOCK_TAGS):
        if is_block:
            blocks += [block for child in run if isinstance(child, _Element) for block in _block(child)]
        elif text := _line(_Element("", children=list(run))):
            blocks.append({"type": "paragraph", "text": text})
    return blocks


def _block(element: _Element) -> Iterator[Json]:
    tag, attributes = element.tag, element.attributes
    cite = element.take("cite") if tag in ("aside", "blockquote") else None
    credit = {"credit": _line(cite)} if cite else {}
    if tag in _TEXT_BLOCKS:
        yield {"type": _TEXT_BLOCKS[tag], "text": _line(element), **credit}
    elif tag in _HEADINGS:
        yield {"type": "heading", "size": _HEADINGS[tag], "text": _line(element)}
    elif tag in ("pre", "tg-math-block"):
        classes = [code.attributes.get("class", "") for code in element.named("code")]
        language, source = (
            "".join(classes[:1]).removeprefix("language-"),
            element.verbatim().removesuffix("\n"),
        )
        if tag != "pre" or language == "math":
            yield {"type": "mathematical_expression", "expression": source}
        else:
            yield {"type": "pre", "text": source, "language": language or None}
    elif tag == "hr":
        yield {"type": "divider"}
    elif tag in ("ul", "ol"):
        first = element.number("start", 1)
        items = enumerate(element.named("li"), first)
        yield {"type": "list", "items": [_item(item, at if tag == "ol" else None) for at, item in items]}
    elif tag == "blockquote" and "expandable" in attributes:
        yield {"type": "expandable_blockquote", "text": _line(element), **credit}
    elif tag == "blockquote":
        yield {"type": "blockquote", "blocks": _blocks(element), **credit}
    elif tag == "details":
        summary = _line(element.take("summary") or _Element(""))
        yield {
            "type": "details",
            "summary": summary,
            "blocks": _blocks(element),
            "is_open": "open" in attributes,
        }
    elif tag == "table":
        yield _table(element)
    elif tag == "tg-button-row":
        yield {"type": "buttons", "buttons": [_button(one) for one in element.named("tg-button")]}
    else:
        yield from _blocks(element)


def _item(element: _Element, number: int | None) -> Json:
    box = element.take("input")
    checked = None if box is None else "checked" in box.attributes
    first = element.children[0] if element.children else None
    if isinstance(first, str) and (task := re.match(r"\[([ xX])\] ", first)):
        element.children[0], checked = first[task.end() :], task[1] != " "
    return {
        "blocks": _blocks(element),
        "has_checkbox": checked is not None or None,
        "is_checked": checked or None,
        "value": number if number is None else element.number("value", number),
    }


def _table(element: _Element) -> Json:
    def cell(one: _Element) -> Json:
        align = re.search("center|right", one.attributes.get("align", one.attributes.get("style", "")))
        return {"text": _line(one), "is_header": one.tag == "th" or None, "align": align and align[0]}

    parts = [*element.named("thead"), element, *element.named("tbody", "tfoot")]
    caption = element.take("caption")
    cells = [[cell(one) for one in row.named("th", "td")] for part in parts for row in part.named("tr")]
    return {"type": "table", "cells": cells, "caption": _line(caption) if caption else None}


def _button(element: _Element) -> Json:
    given = element.attributes
    kind = given.get("type", "")
    values: Json = {
        "url": given.get("url"),
        "callback_data": given.get("data"),
        "web_app": {"url": given.get("url")},
        "login_url": {"url": given.get("url")},
        "copy_text": {"text": given.get("text")},
        "switch_inline_query_chosen_chat": {"query": given.get("query", "")},
        "disabled": {},
    }
    return {kind: values.get(kind, given.get("query", "")), "text": _line(element)}


def _line(element: _Element) -> Any:
    """The element's text, with no space at either end."""
    parts = _parts(element)
    for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
        if parts and isinstance(parts[end], str):
            parts[end] = strip(parts[end])
    return _simplest([part for part in parts if part])


def _simplest(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else parts or ""


def _parts(element: _Element) -> list[Any]:
    parts: list[Any] = []
    for child in element.children:
        for part in [re.sub(r"[ \t\r\n]+", " ", child)] if isinstance(child, str) else _inline(child):
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] += part.lstrip(" ") if parts[-1].endswith(("\n", " ")) else part
            else:
                parts.append(part)
    return parts


def _inline(element: _Element) -> list[Any]:
    tag, given = element.tag, element.attributes
    emoji = given.get("emoji-id") or given.get("src", "").partition("tg://emoji?id=")[2]
    if emoji:
        label = given.get("alt") or element.verbatim()
        return [{"type": "custom_emoji", "custom_emoji_id": emoji, "alternative_text": label}]
    if given.get("src", "").startswith("tg://time"):
        return [given.get("alt", "")]
    if tag in _MEDIA:
        raise Unimplemented("media in rich messages")
    if tag == "br":
        return ["\n"]
    if tag == "tg-math":
        return [{"type": "mathematical_expression", "expression": element.verbatim()}]
    if tag == "tg-button":
        return [{"type": "button", "button": _button(element)}]
    parts = _parts(element)
    if tag in _STYLES:
        return [{"type": _STYLES[tag], "text": _simplest(parts)}]
    if tag == "a" and re.match(r"(?i)(https?|tg)://", url := given.get("href", "")):
        return [{"type": "url", "text": _simplest(parts), "url": url}]
    return parts
