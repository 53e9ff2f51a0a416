"""`parse_mode=MarkdownV2`, where a stray sign is an error, and the legacy `Markdown`, which cannot nest."""

import re
from dataclasses import dataclass

from harness.sandbox.telegram.markup.text import MarkupError, Parsed, Text

_LANGUAGE = re.compile(r"(?:([^\s`]+)(?=\s))?(?:\r\n|\n\r|\n|\r)?", re.ASCII)

_LEGACY_SIGN = re.compile(r"\\([_*`\[])|```|[_*`\[]")
_LEGACY = {"_": "italic", "*": "bold", "`": "code", "```": "pre"}

_RESERVED = "_*[]()~`>#+-=|{}.!"
_PLAIN = re.compile(rf"[^{re.escape(_RESERVED)}\\\n]+")
_OPENER = re.compile(r"```|__|\|\||!\[|[_*~`\[]")
_ADDRESS = re.compile(r"\(((?:\\[\x01-\x7e]|[^)])*+)(\))?")
# For each opening sign: the entity, its name in errors, and its closing sign.
_V2 = {
    "*": ("bold", "Bold", "*"),
    "_": ("italic", "Italic", "_"),
    "__": ("underline", "Underline", "__"),
    "~": ("strikethrough", "Strikethrough", "~"),
    "||": ("spoiler", "Spoiler", "||"),
    "`": ("code", "Code", "`"),
    "```": ("pre", "Pre", "```"),
    "[": ("text_link", "TextUrl", "]"),
    "![": ("custom_emoji", "CustomEmoji", "]"),
}


def parse_markdown(source: str) -> Parsed:
    text = Text(source)
    at = 0
    while sign := _LEGACY_SIGN.search(source, at):
        text.add(source[at : sign.start()])
        at, start, language = sign.end(), text.width, None
        if sign[1]:
            text.add(sign[1])
            continue
        if sign[0] == "```" and (header := _LANGUAGE.match(source, at)):
            at, language = header.end(), header[1]
        closer = "]" if sign[0] == "[" else sign[0]
        if (end := source.find(closer, at)) < 0:
            raise MarkupError(
                f"Can't find end of the entity starting at byte offset {text.byte(sign.start())}"
            )
        inside, at = source[at:end], end + len(closer)
        text.add(inside)
        if sign[0] != "[":
            text.mark(_LEGACY[sign[0]], start, language)
        elif source.startswith("(", at):
            address = source[at + 1 :].partition(")")[0]
            text.link(start, address)
            at += len(address) + 2
        else:
            text.link(start, inside)
    text.add(source[at:])
    return text.parsed()


@dataclass(frozen=True, slots=True)
class _Open:
    sign: str
    index: int
    start: int
    language: str | None = None


def parse_markdown_v2(source: str) -> Parsed:
    return _V2Parser(source).parse()


class _V2Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.text = Text(source)
        self.stack: list[_Open] = []
        self.at = 0
        self.quote: int | None = None
        self.line_start = 0

    def parse(self) -> Parsed:
        source = self.source
        while self.at < len(source):
            sign = source[self.at]
            in_code = bool(self.stack) and self.stack[-1].sign in ("`", "```")
            if plain := _PLAIN.match(source, self.at):
                self._take(plain[0], len(plain[0]))
            elif sign == "\\" and "\x00" < source[self.at + 1 : self.at + 2] < "\x7f":
                self._take(source[self.at + 1], 2)
            elif sign == "\n":
                self._end_line()
            elif sign == "\\" or (in_code and sign != "`"):
                self._take(sign, 1)
            elif self._closes():
                self._close(self.stack.pop())
            elif opener := _OPENER.match(source, self.at):
                self._open(opener[0])
            elif sign == ">" and self.text.width == self.line_start:
                self.quote = self.text.width if self.quote is None else self.quote
                self.at += 1
            else:
                raise MarkupError(
                    f"Character '{sign}' is reserved and must be escaped with the preceding '\\'"
                )
        self._end_quote()
        if self.stack:
            raise self._unclosed()
        return self.text.parsed()

    def _take(self, piece: str, length: int) -> None:
        self.text.add(piece)
        self.at += length

    def _end_line(self) -> None:
        if not self.source.startswith(">", self.at + 1):
            self._end_quote()
        self._take("\n", 1)
        self.line_start = self.text.width

    def _end_quote(self) -> None:
        if self.quote is None:
            return
        # What looks like a spoiler opening at the very end is the mark of an expandable quotation.
        expandable = bool(self.stack) and self.stack[-1] == _Open("||", self.at - 2, self.text.width)
        if expandable:
            self.stack.pop()
        if self.stack and self.stack[-1].start >= self.quote:
            raise self._unclosed()
        self.text.mark("expandable_blockquote" if expandable else "blockquote", self.quote)
        self.quote = None

    def _unclosed(self) -> MarkupError:
        opened = self.stack[-1]
        name = "PreCode" if opened.language else _V2[opened.sign][1]
        return MarkupError(f"Can't find end of {name} entity at byte offset {self.text.byte(opened.index)}")

    def _closes(self) -> bool:
        if not self.stack:
            return False
        closer = _V2[self.stack[-1].sign][2]
        underline = closer == "_" and self.source.startswith("__", self.at)
        return self.source.startswith(closer, self.at) and not underline

    def _open(self, sign: str) -> None:
        index, language = self.at, None
        self.at += len(sign)
        if sign == "```" and (header := _LANGUAGE.match(self.source, self.at)):
            self.at, language = header.end(), header[1]
        self.stack.append(_Open(sign, index, self.text.width, language))

    def _close(self, opened: _Open) -> None:
        kind, _, closer = _V2[opened.sign]
        self.at += len(closer)
        if kind == "text_link":
            address = self._address()
            self.text.link(opened.start, self.text.since(opened.start) if address is None else address)
        elif kind != "custom_emoji":
            self.text.mark(kind, opened.start, opened.language)
        elif not (found := re.match(r"tg://(?:emoji\?id|time\?unix)=([0-9]{1,19})", self._address() or "")):
            raise MarkupError("Custom emoji entity must contain a tg://emoji URL")
        elif "emoji" in found[0]:
            self.text.mark(kind, opened.start, str(min(int(found[1]), 2**63 - 1)))
        else:
            self.text.mark("date_time", opened.start, min(max(int(found[1]), 1), 2**31 - 1))

    def _address(self) -> str | None:
        if not (match := _ADDRESS.match(self.source, self.at)):
            return None
        if not match[2]:
            raise MarkupError(f"Can't find end of a URL at byte offset {self.text.byte(self.at + 1)}")
        self.at = match.end()
        return re.sub(r"\\([\x01-\x7e])", r"\1", match[1])
