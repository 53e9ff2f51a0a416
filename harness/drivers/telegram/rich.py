"""A rich message over MTProto, flattened to what a reader sees. Pure."""

from dataclasses import dataclass, field
from typing import Any

from telethon import types

from harness.core.values import Format, Span

_FORMATS = {
    types.TextBold: Format.BOLD,
    types.TextItalic: Format.ITALIC,
    types.TextFixed: Format.CODE,
    types.TextUrl: Format.LINK,
    types.TextAutoUrl: Format.LINK,
    types.PageBlockPreformatted: Format.PRE,
}
# Blocks are told apart by their fields, not their types, so a new kind of block still gives up its text.
_FIELDS = (
    "title",
    "author",
    "text",
    "source",
    "alt",
    "cover",
    "blocks",
    "items",
    "rows",
    "caption",
    "credit",
)


@dataclass(slots=True)
class Flattened:
    text: str = ""
    spans: list[Span] = field(default_factory=list)
    buttons: list[tuple[str, Any]] = field(default_factory=list)
    """Each label, with the type of its button."""
    links: list[str] = field(default_factory=list)


def flatten(rich_message: Any) -> Flattened:
    flat = Flattened()
    flat.text = _read(rich_message.blocks, flat)
    return flat


def _read(node: Any, flat: Flattened) -> str:
    if node is None or isinstance(node, str):
        return node or ""
    if isinstance(node, list):
        return "\n".join(filter(None, [_read(each, flat) for each in node]))
    if isinstance(node, types.TextConcat):
        return "".join(_read(each, flat) for each in node.texts)
    if isinstance(node, types.PageTableRow):
        return " | ".join(_read(cell, flat) for cell in node.cells)
    if isinstance(node, types.PageBlockButtonRow):
        flat.buttons += [(_read(button.text, flat), button.type) for button in node.buttons]
        return ""
    text = _read([getattr(node, name, None) for name in _FIELDS], flat)
    if url := getattr(node, "url", None):
        flat.links.append(url)
    if isinstance(node, types.TextButton):
        flat.buttons.append((text, node.type))
    if text and (style := _FORMATS.get(type(node))):
        flat.spans.append(Span(style, text))
    return text
