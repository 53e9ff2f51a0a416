"""The types that the Bot API demands inside a JSON object.

A call's own parameters are all text, so anything will do for them. A field inside one must have its type,
and `null` is not the same as leaving it out. The fields are those that telegram-bot-api's Client.cpp reads.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.refusals import TelegramError


class Type(Enum):
    STRING = "String"
    NUMBER = "Number"
    BOOLEAN = "Boolean"
    OBJECT = "Object"

    def accepts(self, value: object) -> bool:
        match self:
            case Type.STRING:
                return type(value) in (str, int, float)
            case Type.NUMBER:
                return type(value) in (str, int) and re.fullmatch(r"-?[0-9]+", str(value)) is not None
            case Type.BOOLEAN:
                return isinstance(value, bool)
            case Type.OBJECT:
                return isinstance(value, dict)


Fields = Mapping[str, "Type | Fields"]


def typed(strings: str = "", numbers: str = "", booleans: str = "") -> dict[str, "Type | Fields"]:
    """Each argument lists the names of fields, with spaces between them."""
    lists = {Type.STRING: strings, Type.NUMBER: numbers, Type.BOOLEAN: booleans}
    return {name: kind for kind, names in lists.items() for name in names.split()}


_LINK_PREVIEW = typed("url", booleans="is_disabled prefer_small_media prefer_large_media show_above_text")
_INLINE_MESSAGE: Fields = typed("message_text parse_mode", booleans="disable_web_page_preview") | {
    "link_preview_options": _LINK_PREVIEW
}
_INLINE_RESULT: Fields = typed(
    "type id title description url caption parse_mode thumbnail_url",
    "thumbnail_width thumbnail_height",
    "show_caption_above_media",
) | {"reply_markup": Type.OBJECT, "input_message_content": _INLINE_MESSAGE}
_PERMISSIONS = (
    "can_send_messages can_send_audios can_send_documents can_send_photos can_send_videos "
    "can_send_video_notes can_send_voice_notes can_send_polls can_send_other_messages "
    "can_add_web_page_previews can_change_info can_invite_users can_pin_messages can_manage_topics"
)
_RIGHTS = (
    "can_manage_chat can_change_info can_post_messages can_edit_messages can_delete_messages "
    "can_invite_users can_restrict_members can_pin_messages can_manage_topics can_promote_members "
    "can_manage_video_chats is_anonymous"
)

# Each parameter that holds an object or a list of objects: Telegram's name for it, and its fields.
_PARAMETERS: dict[str, tuple[str, Fields]] = {
    "reply_parameters": (
        "reply parameters",
        typed("chat_id quote quote_parse_mode", "message_id quote_position", "allow_sending_without_reply"),
    ),
    "link_preview_options": ("link preview options", _LINK_PREVIEW),
    "media": (
        "InputMedia",
        typed("type media caption parse_mode", "", "has_spoiler show_caption_above_media"),
    ),
    "results": ("inline query result", _INLINE_RESULT),
    "button": ("inline query results button", typed("text start_parameter")),
    "options": ("poll option", typed("text text_parse_mode")),
    "commands": ("BotCommand", typed("command description")),
    "reaction": ("ReactionType", typed("type")),
    "permissions": ("chat permissions", typed(booleans=_PERMISSIONS)),
    "rights": ("ChatAdministratorRights", typed(booleans=_RIGHTS)),
    "shipping_options": ("shipping option", typed("id title")),
}


def check_types(given: Mapping[str, Any], fields: Fields, what: str) -> None:
    for name, wanted in fields.items():
        if name not in given:
            continue
        kind = wanted if isinstance(wanted, Type) else Type.OBJECT
        if not kind.accepts(given[name]):
            raise TelegramError(f'can\'t parse {what}: Field "{name}" must be of type {kind.value}')
        if not isinstance(wanted, Type):
            check_types(given[name], wanted, what)


def check_parameters(call: Call) -> None:
    for name, (what, fields) in _PARAMETERS.items():
        value = None
        # What is not JSON at all is refused by the method that reads it, in its own words.
        with suppress(TelegramError):
            value = call.json(name, what)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                check_types(item, fields, what)
