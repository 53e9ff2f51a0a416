"""The parts of a message as TL objects."""

from collections.abc import Iterable
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.markup.entities import width
from harness.sandbox.telegram.model import Content, Detail, Entity, File, Json
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented

_ENTITIES = {
    "bold": types.MessageEntityBold,
    "italic": types.MessageEntityItalic,
    "underline": types.MessageEntityUnderline,
    "strikethrough": types.MessageEntityStrike,
    "spoiler": types.MessageEntitySpoiler,
    "code": types.MessageEntityCode,
    "pre": types.MessageEntityPre,
    "blockquote": types.MessageEntityBlockquote,
    "text_link": types.MessageEntityTextUrl,
    "text_mention": types.MessageEntityMentionName,
    "custom_emoji": types.MessageEntityCustomEmoji,
    "date_time": types.MessageEntityFormattedDate,
    "url": types.MessageEntityUrl,
    "email": types.MessageEntityEmail,
    "bot_command": types.MessageEntityBotCommand,
    "mention": types.MessageEntityMention,
    "hashtag": types.MessageEntityHashtag,
    "cashtag": types.MessageEntityCashtag,
}
_ENTITY_NAMES = {kind: name for name, kind in _ENTITIES.items()}
CHAT_ACTIONS = {
    "typing": types.SendMessageTypingAction(),
    "cancel": types.SendMessageCancelAction(),
    "upload_photo": types.SendMessageUploadPhotoAction(0),
    "record_video": types.SendMessageRecordVideoAction(),
    "upload_video": types.SendMessageUploadVideoAction(0),
    "record_voice": types.SendMessageRecordAudioAction(),
    "upload_voice": types.SendMessageUploadAudioAction(0),
    "upload_document": types.SendMessageUploadDocumentAction(0),
    "choose_sticker": types.SendMessageChooseStickerAction(),
    "find_location": types.SendMessageGeoLocationAction(),
    "record_video_note": types.SendMessageRecordRoundAction(),
    "upload_video_note": types.SendMessageUploadRoundAction(0),
}
PHOTO_SIZE = "y"


def entities(given: Iterable[Entity]) -> list[Any]:
    return [_entity(entity) for entity in given]


def _entity(entity: Entity) -> Any:
    span = (entity.offset, entity.length)
    if entity.type == "expandable_blockquote":
        return types.MessageEntityBlockquote(*span, collapsed=True)
    if entity.type == "pre":
        return types.MessageEntityPre(*span, entity.value or "")
    if entity.value is None:
        return _ENTITIES[entity.type](*span)
    return _ENTITIES[entity.type](*span, int(entity.value) if entity.type == "custom_emoji" else entity.value)


def read_text(text: str, given: Iterable[Any] | None) -> Content:
    found = []
    for entity in given or ():
        if entity.offset < 0 or entity.length <= 0 or entity.offset + entity.length > width(text):
            raise TelegramError("ENTITY_BOUNDS_INVALID")
        kind = _ENTITY_NAMES.get(type(entity))
        if kind in (None, "text_mention", "custom_emoji", "date_time"):
            raise Unimplemented(type(entity).__name__)
        value = getattr(entity, "url", None) or getattr(entity, "language", None)
        found.append(Entity(str(kind), entity.offset, entity.length, value or None))
    return Content(text, tuple(found))


def file_reference(file: File) -> bytes:
    return file.id.to_bytes(8)


def media(content: Content, date: int) -> Any:
    file = content.file
    if file is None:
        return content.detail and _detail(content.detail)
    known = (file.id, file.access_hash, file_reference(file), date)
    if file.kind == "photo":
        size = types.PhotoSize(PHOTO_SIZE, file.width, file.height, len(file.data))
        return types.MessageMediaPhoto(spoiler=content.spoiler, photo=types.Photo(*known, [size], file.dc))
    return types.MessageMediaDocument(
        spoiler=content.spoiler,
        video=file.kind == "video",
        round=file.kind == "video_note",
        voice=file.kind == "voice",
        document=types.Document(*known, file.mime_type, len(file.data), file.dc, _attributes(file)),
    )


def _attributes(file: File) -> list[Any]:
    found = []
    if file.kind in ("audio", "voice"):
        found.append(
            types.DocumentAttributeAudio(
                file.duration, file.kind == "voice", file.title or None, file.performer or None
            )
        )
    if file.kind in ("video", "video_note", "animation"):
        found.append(
            types.DocumentAttributeVideo(file.duration, file.width, file.height, file.kind == "video_note")
        )
    if file.kind == "animation":
        found.append(types.DocumentAttributeAnimated())
    if file.kind == "sticker":
        found.append(types.DocumentAttributeSticker("", types.InputStickerSetEmpty()))
    # Voice and video notes lose their names.
    if file.name and file.kind not in ("voice", "video_note"):
        found.append(types.DocumentAttributeFilename(file.name))
    return found


def _point(location: Json) -> Any:
    return types.GeoPoint(location["longitude"], location["latitude"], 0)


def _detail(detail: Detail) -> Any:
    value = detail.value
    match detail.kind:
        case "location":
            return types.MessageMediaGeo(_point(value))
        case "venue":
            return types.MessageMediaVenue(
                _point(value["location"]), value["title"], value["address"], "", "", ""
            )
        case "contact":
            names = (value.get(name, "") for name in ("phone_number", "first_name", "last_name", "vcard"))
            return types.MessageMediaContact(*names, value.get("user_id", 0))
        case "invoice":
            return types.MessageMediaInvoice(
                *map(value.get, ("title", "description", "currency", "total_amount", "start_parameter"))
            )
        case "dice":
            return types.MessageMediaDice(value["value"], value["emoji"])
    poll = types.Poll(
        int(value["id"]),
        types.TextWithEntities(value["question"], []),
        [
            types.PollAnswer(types.TextWithEntities(option["text"], []), option["persistent_id"].encode())
            for option in value["options"]
        ],
        0,
        closed=value["is_closed"],
        public_voters=not value["is_anonymous"],
        multiple_choice=value["allows_multiple_answers"],
        quiz=value["type"] == "quiz",
    )
    return types.MessageMediaPoll(poll, types.PollResults(total_voters=value["total_voter_count"]))


def action(detail: Detail, peer: Any) -> Any:
    match detail.kind:
        case "forum_topic_created":
            return types.MessageActionTopicCreate(detail.value["name"], detail.value["icon_color"])
        case "forum_topic_edited":
            return types.MessageActionTopicEdit(title=detail.value["name"])
        case "forum_topic_closed" | "forum_topic_reopened":
            return types.MessageActionTopicEdit(closed=detail.kind == "forum_topic_closed")
        case "pinned_message":
            return types.MessageActionPinMessage()
        case "new_chat_members":
            return types.MessageActionChatAddUser([one["id"] for one in detail.value])
        case "left_chat_member":
            return types.MessageActionChatDeleteUser(detail.value["id"])
        case "web_app_data":
            return types.MessageActionWebViewDataSent(detail.value["button_text"])
        case "successful_payment":
            return types.MessageActionPaymentSent(detail.value["currency"], detail.value["total_amount"])
        case "refunded_payment":
            charge = types.PaymentCharge(detail.value["telegram_payment_charge_id"], "")
            return types.MessageActionPaymentRefunded(
                peer, detail.value["currency"], detail.value["total_amount"], charge
            )
        case "new_chat_title":
            return types.MessageActionChatEditTitle(detail.value)
    return types.MessageActionChannelCreate("")


def markup(given: Json | None) -> Any:
    if not given:
        return None
    if rows := given.get("inline_keyboard"):
        return types.ReplyInlineMarkup(
            [types.KeyboardInlineButtonRow([inline_button(button) for button in row]) for row in rows]
        )
    selective = bool(given.get("selective"))
    if rows := given.get("keyboard"):
        return types.ReplyKeyboardMarkup(
            [types.KeyboardButtonRow([_key(button) for button in row]) for row in rows],
            resize=bool(given.get("resize_keyboard")),
            single_use=bool(given.get("one_time_keyboard")),
            persistent=bool(given.get("is_persistent")),
            selective=selective,
        )
    if given.get("remove_keyboard"):
        return types.ReplyKeyboardHide(selective)
    return types.ReplyKeyboardForceReply(selective=selective)


def inline_button(button: Json) -> Any:
    return types.KeyboardInlineButton(button["text"], button_type(button))


def button_type(button: Json) -> Any:
    match button:
        case {"callback_data": data}:
            return types.InlineButtonTypeCallback(data.encode())
        case {"url": url}:
            return types.InlineButtonTypeUrl(url)
        case {"web_app": {"url": url}}:
            return types.InlineButtonTypeWebView(url)
        case {"login_url": {"url": url}}:
            return types.InlineButtonTypeUrlAuth(url, 0)
        case {"copy_text": {"text": text}}:
            return types.InlineButtonTypeCopy(text)
        case {"switch_inline_query_current_chat": query}:
            return types.InlineButtonTypeSwitchInline(query, same_peer=True)
        case {"pay": _}:
            return types.InlineButtonTypeBuy()
        case {"disabled": _}:
            return types.InlineButtonTypeDisabled()
    return types.InlineButtonTypeSwitchInline(button.get("switch_inline_query", ""))


def _key(button: Json) -> Any:
    if button.get("request_contact"):
        kind = types.ButtonTypeRequestPhone()
    elif button.get("request_location"):
        kind = types.ButtonTypeRequestGeoLocation()
    elif button.get("request_poll") is not None:
        kind = types.ButtonTypeRequestPoll()
    elif isinstance(app := button.get("web_app"), dict):
        kind = types.ButtonTypeSimpleWebView(str(app.get("url")))
    else:
        kind = types.ButtonTypeDefault()
    return types.KeyboardButton(button["text"], kind)
