"""From the Bot API's messages to ours. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.core.values import (
    Attachment,
    Author,
    Button,
    ButtonKind,
    Card,
    Format,
    Lane,
    Message,
    Place,
    PollRules,
    Role,
    Span,
)
from harness.drivers.telegram.common import BARE_URL, attachment, group_lane, point, spans_of
from harness.drivers.web import Json

_ENTITIES: dict[str, Format | str] = {
    "bold": Format.BOLD,
    "italic": Format.ITALIC,
    "code": Format.CODE,
    "pre": Format.PRE,
    "text_link": Format.LINK,
    "url": BARE_URL,
}
_RICH_FORMATS = {
    "bold": Format.BOLD,
    "italic": Format.ITALIC,
    "code": Format.CODE,
    "pre": Format.PRE,
    "url": Format.LINK,
}
_USUAL_TYPES = {
    "photo": "image/jpeg",
    "document": None,
    "audio": None,
    "voice": "audio/ogg",
    "voice_note": "audio/ogg",
    "video": "video/mp4",
    "video_note": "video/mp4",
    "animation": "video/mp4",
    "sticker": "image/webp",
}
# A message with none of these is a notice, such as "topic created" or a pin.
_CONTENT = {
    *("text", "rich_message", "poll", "dice", "location", "contact", *_USUAL_TYPES),
    *("paid_media", "live_photo", "game", "invoice", "story", "checklist"),
}


@dataclass(slots=True)
class Content:
    spans: list[Span] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)
    files: dict[str, Attachment] = field(default_factory=dict)
    """By the id with which each is fetched."""


def is_speech(data: Json) -> bool:
    return not _CONTENT.isdisjoint(data)


def lane_of(data: Json) -> Lane:
    chat = data["chat"]
    if chat["type"] == "private":
        return Lane(Place.DM, chat["id"])
    # Outside a forum the thread id only names a chain of replies.
    return group_lane(chat["id"], data.get("message_thread_id") if data.get("is_topic_message") else None)


def author_of(data: Json, bot_id: int, sender_id: int) -> Author:
    if anonymous := data.get("sender_chat") or data.get("actor_chat"):
        return Author(anonymous["id"], Role.WEBHOOK)
    user = data.get("from") or data["user"]
    others = Role.OTHER_BOT if user.get("is_bot") else Role.PERSON
    role = {bot_id: Role.BOT, sender_id: Role.SENDER}.get(user["id"], others)
    return Author(user["id"], role, user.get("username") or user.get("first_name", ""))


def to_message(data: Json, author: Author, edited: float | None) -> tuple[Message, dict[str, Attachment]]:
    """With its files, by the id with which each is fetched."""
    lane, content = lane_of(data), Content()
    text = data.get("text") or data.get("caption") or ""
    entities = data.get("entities") or data.get("caption_entities") or ()
    content.spans += spans_of(text, [(_ENTITIES.get(e["type"]), e["offset"], e["length"]) for e in entities])
    for row, keys in enumerate(data.get("reply_markup", {}).get("inline_keyboard", ()), 1):
        content.buttons += [_button(key["text"], key, row, column) for column, key in enumerate(keys, 1)]
    _collect_files(data, content)
    poll = data.get("poll", {})
    parts = [text, _rich(data.get("rich_message"), content), poll.get("question")]
    answers = tuple(option["text"] for option in poll.get("options", ()))
    parts += [*answers, *map(data.get("invoice", {}).get, ("title", "description"))]
    replied = data.get("reply_to_message", {}).get("message_id")
    message = Message(
        id=data["message_id"],
        lane=lane,
        author=author,
        text="\n".join(filter(None, parts)),
        # A plain message in a topic comes as a reply to the topic's first message.
        reply_to=None if replied == lane.thread else replied,
        spans=tuple(content.spans),
        buttons=tuple(content.buttons),
        attachments=tuple(content.files.values()),
        edited=edited,
        links=tuple(_links([list(entities), data.get("reply_markup"), data.get("rich_message")])),
        poll=answers,
        poll_rules=PollRules(bool(poll.get("allows_multiple_answers")), bool(poll.get("is_closed"))),
        cards=_cards(data),
    )
    return message, content.files


def _cards(data: Json) -> tuple[Card, ...]:
    match data:
        case {"venue": venue}:
            return (Card("venue", f"{venue['title']}, {venue['address']} ({_point(venue['location'])})"),)
        case {"location": location}:
            return (Card("location", _point(location)),)
        case {"contact": contact}:
            name = f"{contact['first_name']} {contact.get('last_name', '')}".strip()
            return (Card("contact", f"{name}, {contact['phone_number']}"),)
        case {"dice": dice}:
            return (Card("dice", dice["emoji"], str(dice["value"])),)
        case {"invoice": {"total_amount": amount, "currency": currency}}:
            return (Card("invoice", f"{amount} {currency}"),)
    return ()


def _point(location: Json) -> str:
    return point(location["latitude"], location["longitude"])


def _button(label: str, key: Json, row: int = 0, column: int = 0) -> Button:
    url = (key.get("web_app") or key.get("login_url") or key).get("url", "")
    kind = ButtonKind.PAY if key.get("pay") else ButtonKind.BUTTON
    return Button(label, "callback_data" in key, kind, url, "disabled" in key, row, column)


def _links(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from filter(None, [node.get("url"), node.get("copy_text", {}).get("text")])
        node = list(node.values())
    for each in node if isinstance(node, list) else ():
        yield from _links(each)


def _collect_files(data: Json, content: Content) -> None:
    for kind, usual_type in _USUAL_TYPES.items():
        if file := data.get(kind):
            if kind == "photo":
                file = max(file, key=lambda size: size["width"] * size["height"])
            content_type = file.get("mime_type") or usual_type
            found = attachment(
                file["file_unique_id"], file.get("file_name"), content_type, file.get("file_size", 0), kind
            )
            # An animation is listed a second time, as a document.
            if all(known.id != found.id for known in content.files.values()):
                content.files[file["file_id"]] = found


def _rich(node: Any, content: Content) -> str:
    if node is None or isinstance(node, str):
        return node or ""
    if isinstance(node, list):
        return "".join(_rich(each, content) for each in node)
    _collect_files(node, content)
    lines = [_rich(node.get(name), content) for name in ("summary", "text", "expression", "alternative_text")]
    lines += [_rich(each, content) for name in ("blocks", "items") for each in node.get(name, ())]
    lines += [" | ".join(_rich(cell, content) for cell in row) for row in node.get("cells", ())]
    lines += [_rich(node.get(name), content) for name in ("caption", "credit")]
    for button in filter(None, [*node.get("buttons", ()), node.get("button")]):
        content.buttons.append(_button(_rich(button["text"], content), button))
        lines += [content.buttons[-1].label] if "button" in node else []
    text = "\n".join(filter(None, lines))
    if text and (style := _RICH_FORMATS.get(node.get("type"))):
        content.spans.append(Span(style, text))
    return text
