"""Rich messages: an `InputRichMessage`'s blocks, checked against the limits and made a `RichMessage`'s."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from harness.sandbox.telegram.markup.entities import AUTOMATIC
from harness.sandbox.telegram.model import Json
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented

MOST_CHARACTERS, MOST_BLOCKS, DEEPEST, MOST_COLUMNS = 32_768, 500, 16, 20

STYLES = (
    "bold",
    "italic",
    "underline",
    "strikethrough",
    "spoiler",
    "code",
    "marked",
    "subscript",
    "superscript",
)

# The fields of each kind of node. One that ends in `?` may be left out; `_Reader.field` reads each by name.
_TEXTS = {
    **dict.fromkeys(STYLES, "text"),
    **{
        kind: f"text {kind}"
        for kind in (
            "url",
            "email_address",
            "phone_number",
            "hashtag",
            "cashtag",
            "bot_command",
            "bank_card_number",
        )
    },
    "mention": "text username",
    "anchor_link": "text anchor_name",
    "reference": "text name",
    "reference_link": "text reference_name",
    "date_time": "text unix_time date_time_format",
    "text_mention": "text user",
    "custom_emoji": "custom_emoji_id alternative_text",
    "mathematical_expression": "expression",
    "anchor": "name",
    "button": "button",
}
_BLOCKS = {
    **dict.fromkeys(("paragraph", "footer", "thinking"), "text"),
    **dict.fromkeys(("pullquote", "expandable_blockquote"), "text credit?"),
    "heading": "text size",
    "pre": "text language?",
    "divider": "",
    "anchor": "name",
    "mathematical_expression": "expression",
    "blockquote": "blocks credit?",
    "details": "summary blocks is_open?",
    "list": "items",
    "table": "cells caption? is_bordered? is_striped? is_compact?",
    "buttons": "buttons align?",
}
_MEDIA = ("photo", "video", "animation", "audio", "voice_note", "document", "collage", "slideshow", "map")
_ITEM = "blocks has_checkbox? is_checked? value? type?"
_CELL = "text? is_header? colspan? rowspan? align? valign?"
_NUMBERS = {
    "size": 6,
    "unix_time": 2**31 - 1,
    "value": 2**31 - 1,
    "colspan": MOST_COLUMNS,
    "rowspan": MOST_BLOCKS,
}
_FOUND_AS = {"email": ("email_address", "email_address"), "mention": ("mention", "username")}


def read_blocks(
    blocks: Any, *, detect: bool, draft: bool, button: Callable[[Json], Json], user: Callable[[Any], Json]
) -> list[Json]:
    reader = _Reader(detect, draft, button, user)
    read = reader.blocks(blocks, 0)
    if not plain(read).strip():
        raise TelegramError("RICH_MESSAGE_EMPTY")
    if len(plain(read)) > MOST_CHARACTERS:
        raise TelegramError("RICH_MESSAGE_TEXT_TOO_LONG")
    return read


def plain(value: Any) -> str:
    """The characters that a reader sees, with nothing between blocks."""
    if isinstance(value, list):
        return "".join(map(plain, value))
    if isinstance(value, dict):
        shown = ("summary", "text", "alternative_text", "expression", "button", "buttons", "blocks", "items")
        return "".join(plain(value[name]) for name in (*shown, "cells", "caption", "credit") if name in value)
    return str(value)


def buttons_in(value: Any) -> Iterator[Json]:
    """With plain labels, as a keyboard's buttons have."""
    if isinstance(value, list):
        for item in value:
            yield from buttons_in(item)
    elif isinstance(value, dict):
        for button in [value["button"]] if "button" in value else value.get("buttons", ()):
            yield button | {"text": plain(button["text"])}
        yield from buttons_in(list(value.values()))


def _expect(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        wanted = {"list": "Array", "dict": "Object", "str": "String"}[kind.__name__]
        raise TelegramError(f'can\'t parse rich message: field "{name}" must be of type {wanted}')
    return value


class _Reader:
    def __init__(
        self, detect: bool, draft: bool, button: Callable[[Json], Json], user: Callable[[Any], Json]
    ) -> None:
        self._detect, self._draft, self._button, self._user = detect, draft, button, user
        self._blocks = 0

    def blocks(self, given: Any, depth: int) -> list[Json]:
        return [
            self._block(_expect(one, dict, "blocks"), depth + 1) for one in self._counted(given, "blocks")
        ]

    def _counted(self, given: Any, name: str) -> list[Any]:
        items: list[Any] = _expect(given, list, name)
        self._blocks += len(items)
        if self._blocks > MOST_BLOCKS:
            raise TelegramError("RICH_MESSAGE_BLOCKS_TOO_MANY")
        return items

    def _block(self, given: Json, depth: int) -> Json:
        kind = str(given.get("type"))
        if kind in _MEDIA:
            raise Unimplemented("media in rich messages")
        if kind not in _BLOCKS or (kind == "thinking" and not self._draft):
            raise TelegramError(f'can\'t parse rich message: unsupported block type "{kind}"')
        return {"type": kind} | self._fields(given, _BLOCKS[kind], depth, self._detect and kind != "pre")

    def _text(self, given: Any, depth: int, detect: bool) -> Any:
        if isinstance(given, str):
            return _detected(given) if detect else given
        if isinstance(given, list):
            # A list within a list adds no formatting, but it must not nest without end either.
            parts = [self._text(one, self._within(depth + isinstance(one, list)), detect) for one in given]
            return [piece for part in parts for piece in (part if isinstance(part, list) else [part])]
        kind = str(_expect(given, dict, "text").get("type"))
        if kind not in _TEXTS:
            raise TelegramError(f'can\'t parse rich message: unsupported text type "{kind}"')
        detect = detect and kind in STYLES and kind != "code"
        return {"type": kind} | self._fields(given, _TEXTS[kind], depth + 1, detect)

    def _within(self, depth: int) -> int:
        if depth > DEEPEST:
            raise TelegramError("RICH_MESSAGE_TOO_LARGE")
        return depth

    def _fields(self, given: Json, names: str, depth: int, detect: bool) -> Json:
        self._within(depth)
        fields = {}
        for name in names.split():
            if (value := given.get(name.rstrip("?"))) is not None:
                fields[name.rstrip("?")] = self.field(name.rstrip("?"), value, depth, detect)
            elif not name.endswith("?"):
                raise TelegramError(f"can't parse rich message: Can't find field \"{name}\"")
        return fields

    def field(self, name: str, value: Any, depth: int, detect: bool) -> Any:
        match name:
            case "text" | "credit" | "summary" | "caption":
                return self._text(value, depth, detect)
            case "blocks":
                return self.blocks(value, depth)
            case "items":
                items = [
                    self._fields(_expect(one, dict, name), _ITEM, depth, detect)
                    for one in self._counted(value, name)
                ]
                return [{"label": f"{i['value']}." if "value" in i else "•"} | i for i in items]
            case "cells":
                return [
                    self._row(_expect(row, list, name), depth, detect) for row in self._counted(value, name)
                ]
            case "buttons":
                return [self.field("button", one, depth, detect) for one in _expect(value, list, name)]
            case "button":
                label = self._fields(_expect(value, dict, name), "text", depth + 1, False)
                return self._button(value | {"text": plain(label)}) | label
            case "user":
                return self._user(value)
        if name in _NUMBERS:
            if not isinstance(value, int) or not (name == "size") <= value <= _NUMBERS[name]:
                raise TelegramError(f'can\'t parse rich message: field "{name}" is invalid')
            return int(value)
        if name == "custom_emoji_id" and not re.fullmatch(r"[0-9]{1,19}", str(value)):
            raise TelegramError("RICH_MESSAGE_EMOJI_INVALID")
        return bool(value) if name.startswith(("is_", "has_")) else _expect(value, str, name)

    def _row(self, cells: list[Any], depth: int, detect: bool) -> list[Json]:
        if len(cells) > MOST_COLUMNS:
            raise TelegramError("RICH_MESSAGE_TOO_LARGE")
        usual = {"align": "left", "valign": "top"}
        return [usual | self._fields(_expect(cell, dict, "cells"), _CELL, depth, detect) for cell in cells]


def _detected(text: str) -> Any:
    parts: list[Any] = []
    at = 0
    for match in AUTOMATIC.finditer(text):
        kind, name = _FOUND_AS.get(str(match.lastgroup), (str(match.lastgroup),) * 2)
        value = match[0] if kind in ("url", "email_address") else match[0][1:]
        parts += [text[at : match.start()], {"type": kind, "text": match[0], name: value}]
        at = match.end()
    return [part for part in (*parts, text[at:]) if part] if parts else text
