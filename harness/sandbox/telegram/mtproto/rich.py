"""A rich message as TL page blocks."""

from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.model import Json
from harness.sandbox.telegram.mtproto.content import button_type

_WRAPPERS = {
    "bold": types.TextBold,
    "italic": types.TextItalic,
    "underline": types.TextUnderline,
    "strikethrough": types.TextStrike,
    "spoiler": types.TextSpoiler,
    "code": types.TextFixed,
    "marked": types.TextMarked,
    "subscript": types.TextSubscript,
    "superscript": types.TextSuperscript,
    "mention": types.TextMention,
    "hashtag": types.TextHashtag,
    "cashtag": types.TextCashtag,
    "bot_command": types.TextBotCommand,
    "bank_card_number": types.TextBankCard,
}
_TEXT_BLOCKS = {
    "paragraph": types.PageBlockParagraph,
    "footer": types.PageBlockFooter,
    "thinking": types.PageBlockThinking,
}


def rich_message(rich: Json) -> Any:
    return types.RichMessage(_blocks(rich), [], [], rtl=rich.get("is_rtl"))


def _blocks(parent: Json) -> list[Any]:
    return [_block(block) for block in parent["blocks"]]


def _block(block: Json) -> Any:
    text, credit = _text(block.get("text")), _text(block.get("credit"))
    match block["type"]:
        case "heading":
            return getattr(types, f"PageBlockHeading{block['size']}")(text)
        case "pre":
            return types.PageBlockPreformatted(text, block.get("language", ""))
        case "divider":
            return types.PageBlockDivider()
        case "anchor":
            return types.PageBlockAnchor(block["name"])
        case "mathematical_expression":
            return types.PageBlockMath(block["expression"])
        case "pullquote":
            return types.PageBlockPullquote(text, credit)
        case "expandable_blockquote":
            return types.PageBlockBlockquote(text, credit, collapsed=True)
        case "blockquote":
            return types.PageBlockBlockquoteBlocks(_blocks(block), credit)
        case "details":
            return types.PageBlockDetails(_blocks(block), _text(block["summary"]), block.get("is_open"))
        case "list":
            return _list(block["items"])
        case "table":
            rows = [types.PageTableRow([_cell(cell) for cell in row]) for row in block["cells"]]
            return types.PageBlockTable(_text(block.get("caption")), rows, block.get("is_bordered"))
        case "buttons":
            return types.PageBlockButtonRow(
                [types.PageButton(_text(one["text"]), button_type(one)) for one in block["buttons"]]
            )
    return _TEXT_BLOCKS[block["type"]](text)


def _list(items: list[Json]) -> Any:
    parts = [(_blocks(item), item.get("has_checkbox"), item.get("is_checked")) for item in items]
    if not any("value" in item for item in items):
        return types.PageBlockList([types.PageListItemBlocks(*part) for part in parts])
    return types.PageBlockOrderedList(
        [
            types.PageListOrderedItemBlocks(*part, value=item.get("value"))
            for part, item in zip(parts, items, strict=True)
        ]
    )


def _cell(cell: Json) -> Any:
    return types.PageTableCell(
        header=cell.get("is_header"),
        align_center=cell["align"] == "center",
        align_right=cell["align"] == "right",
        text=_text(cell["text"]) if "text" in cell else None,
        colspan=cell.get("colspan"),
        rowspan=cell.get("rowspan"),
    )


def _text(given: Any) -> Any:
    if not given:
        return types.TextEmpty()
    if isinstance(given, str):
        return types.TextPlain(given)
    if isinstance(given, list):
        return types.TextConcat([_text(part) for part in given])
    text = _text(given.get("text"))
    match given:
        case {"type": "url", "url": url}:
            return types.TextAutoUrl(text) if url == given["text"] else types.TextUrl(text, url, 0)
        case {"email_address": address}:
            return types.TextAutoEmail(text) if address == given["text"] else types.TextEmail(text, address)
        case {"phone_number": number}:
            return types.TextPhone(text, number)
        case {"anchor_name": name} | {"reference_name": name}:
            return types.TextUrl(text, f"#{name}", 0)
        case {"name": name}:
            return types.TextAnchor(text, name)
        case {"unix_time": time}:
            return types.TextDate(text, time)
        case {"user": user}:
            return types.TextMentionName(text, user["id"])
        case {"custom_emoji_id": emoji}:
            return types.TextCustomEmoji(min(int(emoji), 2**63 - 1), given["alternative_text"])
        case {"expression": source}:
            return types.TextMath(source)
        case {"button": button}:
            return types.TextButton(_text(button["text"]), button_type(button))
    return _WRAPPERS[given["type"]](text)
