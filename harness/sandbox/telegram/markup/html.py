"""`parse_mode=HTML`: a few tags, properly nested, and nothing forgiven."""

import re
from dataclasses import dataclass, replace

from harness.sandbox.telegram.markup.text import MarkupError, Parsed, Text

STYLE_TAGS = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "strike", "del"), "strikethrough"),
    "tg-spoiler": "spoiler",
}
_TAGS = {
    **STYLE_TAGS,
    "span": "spoiler",
    "a": "text_link",
    "code": "code",
    "pre": "pre",
    "blockquote": "blockquote",
    "tg-emoji": "custom_emoji",
    "tg-time": "date_time",
}
_NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}
_REFERENCE = re.compile(r"&(?:#([0-9]{1,7})(?![0-9])|#x([0-9a-fA-F]{1,6})|(lt|gt|amp|quot)(?![a-zA-Z]));?")
_START = re.compile(r"<([^\s>]*)\s*", re.ASCII)
_END = re.compile(r"</([^\s>]*)\s*", re.ASCII)
_ATTRIBUTE = re.compile(r"([^\s=>/\"']*)\s*(=\s*)?", re.ASCII)
_VALUE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|([A-Za-z0-9.-]*)(?=[\s>]))\s*""", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Open:
    tag: str
    attributes: dict[str, str]
    start: int


def parse_html(source: str) -> Parsed:
    text = Text(source)
    stack: list[_Open] = []
    at = 0
    while (tag_at := source.find("<", at)) >= 0:
        text.add(_unescaped(source[at:tag_at]))
        if end := _END.match(source, tag_at):
            at = _end_tag(text, stack, end)
        else:
            at = _start_tag(text, stack, source, tag_at)
    text.add(_unescaped(source[at:]))
    if stack:
        raise MarkupError(f'Can\'t find end tag corresponding to start tag "{stack[-1].tag}"')
    return text.parsed()


def _unescaped(source: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[3]:
            return _NAMED[match[3]]
        code = int(match[1]) if match[1] else int(match[2], 16)
        if 0xD800 <= code <= 0xDFFF:
            raise MarkupError(
                "Text contains invalid Unicode characters after decoding HTML entities, "
                "check for unmatched surrogate code units"
            )
        return chr(code) if 0 < code < 0x10FFFF else match[0]

    return _REFERENCE.sub(character, source)


def _start_tag(text: Text, stack: list[_Open], source: str, began: int) -> int:
    def error(words: str) -> MarkupError:
        return MarkupError(f"{words} at byte offset {text.byte(began)}")

    start = _START.match(source, began)
    assert start
    if start.end(1) == len(source):
        raise error("Unclosed start tag")
    tag, at, attributes = start[1].lower(), start.end(), {}
    if tag not in _TAGS:
        raise error(f'Unsupported start tag "{tag}"')
    while not source.startswith(">", at):
        if at == len(source):
            raise error(f'Unclosed start tag "{tag}"')
        name = _ATTRIBUTE.match(source, at)
        if not name or not name[1]:
            raise error(f'Empty attribute name in the tag "{tag}"')
        at, attributes[name[1].lower()] = name.end(), ""
        if name[2]:
            if not (value := _VALUE.match(source, at)):
                unclosed = at == len(source) or source[at] in "\"'"
                raise error(f'Unclosed start tag "{tag}"' if unclosed else "Unexpected end of name token")
            at, attributes[name[1].lower()] = value.end(), _unescaped(value[1] or value[2] or value[3] or "")
    if tag == "span" and attributes.get("class") != "tg-spoiler":
        raise error('Tag "span" must have class "tg-spoiler"')
    stack.append(_Open(tag, attributes, text.width))
    return at + 1


def _end_tag(text: Text, stack: list[_Open], end: re.Match[str]) -> int:
    if not stack:
        raise MarkupError(f"Unexpected end tag at byte offset {text.byte(end.start())}")
    if not end.string.startswith(">", end.end()):
        raise MarkupError(f"Unclosed end tag at byte offset {text.byte(end.start())}")
    opened = stack.pop()
    if end[1] and end[1].lower() != opened.tag:
        raise MarkupError(
            f"Unmatched end tag at byte offset {text.byte(end.start())}, "
            f'expected "</{opened.tag}>", found "</{end[1].lower()}>"'
        )
    _mark(text, opened, in_pre=bool(stack) and stack[-1].tag == "pre")
    return end.end() + 1


def _mark(text: Text, opened: _Open, *, in_pre: bool) -> None:
    kind, start, attributes = _TAGS[opened.tag], opened.start, opened.attributes
    last = text.entities[-1] if text.entities else None
    if kind == "text_link":
        text.link(start, attributes.get("href") or text.since(start))
    elif kind == "code" and in_pre and attributes.get("class", "").startswith("language-"):
        text.mark("pre", start, attributes["class"].removeprefix("language-") or None)
    elif (
        kind == "pre"
        and last
        and last.type in ("pre", "code")
        and (last.offset, last.end) == (start, text.width)
    ):
        text.entities[-1] = replace(last, type="pre")
    elif kind == "custom_emoji":
        if not re.fullmatch(r"[0-9]{1,19}", emoji := attributes.get("emoji-id", "")) or int(emoji) >= 2**63:
            raise MarkupError("Invalid custom emoji identifier specified")
        text.mark(kind, start, emoji)
    elif kind == "date_time":
        if re.fullmatch(r"[0-9]{1,10}", unix := attributes.get("unix", "")) and 0 < int(unix) < 2**31:
            text.mark(kind, start, int(unix))
    else:
        text.mark(
            f"expandable_{kind}" if kind == "blockquote" and "expandable" in attributes else kind, start
        )
