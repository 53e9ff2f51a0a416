"""From MTProto's messages to ours. Pure."""

from typing import Any

from telethon import types

from harness.core.values import (
    Attachment,
    Author,
    Button,
    ButtonKind,
    Card,
    Format,
    Lane,
    Look,
    Message,
    PollRules,
    Role,
)
from harness.drivers.telegram.common import BARE_URL, attachment, group_lane, point, spans_of
from harness.drivers.telegram.rich import Flattened, flatten

_FORMATS: dict[type, Format | str] = {
    types.MessageEntityBold: Format.BOLD,
    types.MessageEntityItalic: Format.ITALIC,
    types.MessageEntityCode: Format.CODE,
    types.MessageEntityPre: Format.PRE,
    types.MessageEntityTextUrl: Format.LINK,
    types.MessageEntityUrl: BARE_URL,
}
_LOOKS: dict[type, str] = {
    **{kind: str(style) for kind, style in _FORMATS.items()},
    types.MessageEntityUrl: "link",
    types.MessageEntityUnderline: "underline",
    types.MessageEntityStrike: "struck",
    types.MessageEntitySpoiler: "spoiler",
    types.MessageEntityBlockquote: "quote",
    **dict.fromkeys(
        (types.MessageEntityMention, types.MessageEntityMentionName, types.MessageEntityBotCommand), "mention"
    ),
}
_PRESSABLE = (types.InlineButtonTypeCallback, types.ButtonTypeDefault)
_BUTTONS = {types.ButtonTypeSimpleWebView: ButtonKind.WEB_APP, types.InlineButtonTypeBuy: ButtonKind.PAY}
"""A Mini App can send data only if it was opened from a keyboard that replaces the user's own."""
_SHARES = {types.ButtonTypeRequestPhone: "contact", types.ButtonTypeRequestGeoLocation: "location"}
_KINDS = {types.DocumentAttributeAudio: "audio", types.DocumentAttributeVideo: "video"}


def lane_in_group(raw: Any, chat: int) -> Lane:
    header = raw.reply_to
    if isinstance(getattr(raw, "action", None), types.MessageActionTopicCreate):
        return group_lane(chat, raw.id)
    if isinstance(header, types.MessageReplyHeader) and header.forum_topic:
        return group_lane(chat, header.reply_to_top_id or header.reply_to_msg_id)
    return group_lane(chat, None)


def to_message(raw: Any, lane: Lane, author: Author, edited: float | None) -> Message:
    entities = [(_FORMATS.get(type(each)), each.offset, each.length) for each in raw.entities or ()]
    return Message(
        id=raw.id,
        lane=lane,
        author=author,
        text=text_of(raw),
        reply_to=_reply_to(raw),
        spans=(*spans_of(raw.message or "", entities), *_rich(raw).spans),
        buttons=tuple(button for button, _ in buttons_of(raw)),
        attachments=tuple(_attachment(file) for file in files_of(raw)),
        edited=edited,
        links=_links(raw),
        poll=tuple(_poll(raw.media)[1:]),
        looks=_looks(raw),
        pinned=bool(raw.pinned),
        cards=_cards(raw.media),
        poll_rules=_poll_rules(raw.media),
        sets_keyboard=isinstance(raw.reply_markup, types.ReplyKeyboardMarkup | types.ReplyKeyboardHide),
        inline_result=bool(raw.via_bot_id) and author.role is Role.BOT,
    )


def _cards(media: Any) -> tuple[Card, ...]:
    match media:
        case types.MessageMediaGeo() | types.MessageMediaGeoLive():
            return (Card("location", _point(media.geo)),)
        case types.MessageMediaVenue():
            return (Card("venue", f"{media.title}, {media.address} ({_point(media.geo)})"),)
        case types.MessageMediaContact():
            name = f"{media.first_name} {media.last_name}".strip()
            return (Card("contact", f"{name}, {media.phone_number}"),)
        case types.MessageMediaDice():
            return (Card("dice", media.emoticon, str(media.value)),)
        case types.MessageMediaInvoice():
            return (Card("invoice", f"{media.total_amount} {media.currency}"),)
    return ()


def _point(geo: Any) -> str:
    return point(geo.lat, geo.long) if isinstance(geo, types.GeoPoint) else ""


def _poll_rules(media: Any) -> PollRules:
    if not isinstance(media, types.MessageMediaPoll):
        return PollRules()
    return PollRules(bool(media.poll.multiple_choice), bool(media.poll.closed))


def _looks(raw: Any) -> tuple[Look, ...]:
    units = (raw.message or "").encode("utf-16-le", "surrogatepass")

    def characters(count: int) -> int:
        return len(units[: 2 * count].decode("utf-16-le", "replace"))

    return tuple(
        Look(style, characters(each.offset), characters(each.offset + each.length), getattr(each, "url", ""))
        for each in raw.entities or ()
        if (style := _LOOKS.get(type(each)))
    )


def text_of(raw: Any) -> str:
    return "\n".join(filter(None, [raw.message, _rich(raw).text, *_poll(raw.media), *_invoice(raw.media)]))


def reply_header(lane: Lane, reply_to: int | None = None) -> Any:
    """A message gets into a topic by replying to the topic's first."""
    target = reply_to or lane.thread
    return target and types.InputReplyToMessage(target, lane.thread if reply_to else None)


def buttons_of(raw: Any) -> list[tuple[Button, Any]]:
    """Each with its type. Only those of a keyboard have a position."""
    keys = [
        (_button(key.text, key.type, row, column), key.type)
        for row, keys in enumerate(getattr(raw.reply_markup, "rows", ()), 1)
        for column, key in enumerate(keys.buttons, 1)
    ]
    return keys + [(_button(label, kind), kind) for label, kind in _rich(raw).buttons]


def files_of(raw: Any) -> list[Any]:
    """Photos and documents. Those of a link's preview are Telegram's, not the author's."""
    files = [getattr(raw.media, "photo", None), getattr(raw.media, "document", None)]
    if raw.rich_message:
        files += [*raw.rich_message.photos, *raw.rich_message.documents]
    return [file for file in files if isinstance(file, types.Photo | types.Document)]


def largest_size(photo: Any) -> tuple[int, str]:
    """Its bytes, and the letter by which it is asked for."""
    sizes = [
        (max(getattr(each, "sizes", None) or [getattr(each, "size", 0)]), each.type) for each in photo.sizes
    ]
    return max(sizes, default=(0, ""))


def draft_text(action: Any) -> str:
    if isinstance(action, types.SendMessageRichMessageDraftAction):
        return flatten(action.rich_message).text
    return str(action.text.text) if isinstance(action, types.SendMessageTextDraftAction) else ""


def emoji_of(reaction: Any) -> str:
    return str(getattr(reaction, "emoticon", None) or getattr(reaction, "document_id", "⭐"))


def _rich(raw: Any) -> Flattened:
    return flatten(raw.rich_message) if raw.rich_message else Flattened()


def _links(raw: Any) -> tuple[str, ...]:
    holders = [*(raw.entities or ()), *(kind for _, kind in buttons_of(raw))]
    found = [getattr(each, name, None) for each in holders for name in ("url", "copy_text")]
    return (*filter(None, found), *_rich(raw).links)


def _button(label: str, kind: Any, row: int = 0, column: int = 0) -> Button:
    return Button(
        label,
        isinstance(kind, _PRESSABLE) and not getattr(kind, "requires_password", False),
        _BUTTONS.get(type(kind), ButtonKind.BUTTON),
        getattr(kind, "url", ""),
        isinstance(kind, types.InlineButtonTypeDisabled),
        row,
        column,
        _SHARES.get(type(kind), ""),
    )


def _invoice(media: Any) -> list[str]:
    return [media.title, media.description] if isinstance(media, types.MessageMediaInvoice) else []


def _poll(media: Any) -> list[str]:
    if not isinstance(media, types.MessageMediaPoll):
        return []
    return [media.poll.question.text, *(answer.text.text for answer in media.poll.answers)]


def _reply_to(raw: Any) -> int | None:
    header = raw.reply_to
    if not isinstance(header, types.MessageReplyHeader) or header.reply_to_peer_id not in (None, raw.peer_id):
        return None
    if header.reply_to_ephemeral:
        return None
    # A plain message in a topic points at the topic's first message, as if it replied to it.
    if header.forum_topic and header.reply_to_top_id in (None, header.reply_to_msg_id):
        return None
    return int(header.reply_to_msg_id) if header.reply_to_msg_id else None


def _attachment(file: Any) -> Attachment:
    if isinstance(file, types.Photo):
        return attachment(file.id, None, "image/jpeg", largest_size(file)[0], "photo")
    name = next((each.file_name for each in file.attributes if hasattr(each, "file_name")), None)
    kinds = ["voice" if getattr(each, "voice", False) else _KINDS.get(type(each)) for each in file.attributes]
    return attachment(file.id, name, file.mime_type, file.size, next(filter(None, kinds), "file"))
