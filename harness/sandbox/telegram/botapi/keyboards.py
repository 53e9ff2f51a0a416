"""`reply_markup`, checked as Telegram checks it."""

from typing import Any

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.fields import Type, check_types, typed
from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.markup.text import checked_url
from harness.sandbox.telegram.model import Chat, Group, Json
from harness.sandbox.telegram.refusals import TelegramError

_ROW_WIDTH, _MOST_INLINE = 8, 100
_MOST_BYTES = 10_000
"""For the labels and values of a keyboard together. Telegram does not document it; users measured it."""
_STYLES = ("", "default", "primary", "danger", "success")
_MARKUP_FIELDS = typed("input_field_placeholder", booleans="remove_keyboard selective force_reply")
_KEYBOARD_FIELDS = typed(booleans="resize_keyboard one_time_keyboard is_persistent")
_BUTTON_FIELDS = typed("text style", "icon_custom_emoji_id")
# What a button can do, in the order that Telegram looks. It reads no further than the first that it finds.
_KEY_ACTIONS = typed(booleans="request_contact request_location") | dict.fromkeys(
    ("request_poll", "web_app", "request_users", "request_chat"), Type.OBJECT
)
_INLINE_ACTIONS: dict[str, Type | None] = {
    "url": Type.STRING,
    "callback_data": Type.STRING,
    "callback_game": None,
    "pay": None,
    "switch_inline_query": Type.STRING,
    "switch_inline_query_chosen_chat": Type.OBJECT,
    "switch_inline_query_current_chat": Type.STRING,
    "login_url": Type.OBJECT,
    "web_app": Type.OBJECT,
    "copy_text": Type.OBJECT,
    "disabled": None,
}
_PRIVATE_ONLY = {
    "request_contact": "phone number can be requested in private chats only",
    "request_location": "location can be requested in private chats only",
    "request_poll": "poll can be requested in private chats only",
    "web_app": "web App buttons can be used in private chats only",
}


def reply_markup(call: Call, chat: Chat, *, inline_only: bool = False, invoice: bool = False) -> Json | None:
    given = call.object("reply_markup", "reply keyboard markup") or {}
    check_types(given, _MARKUP_FIELDS, "reply markup")
    if inline := _rows(given, "inline_keyboard", "InlineKeyboardButton"):
        rows, room = [], _MOST_INLINE
        for row in inline:
            # Telegram drops the buttons that do not fit, with no error.
            if kept := [inline_button(button, chat, invoice=invoice) for button in row][
                : min(_ROW_WIDTH, room)
            ]:
                rows.append(kept)
                room -= len(kept)
        return {"inline_keyboard": _short_enough(rows)}
    if keyboard := _rows(given, "keyboard", "KeyboardButton"):
        check_types(given, _KEYBOARD_FIELDS, "reply markup")
        keys = [[_key(button, chat) for button in row] for row in keyboard]
        given = given | {"keyboard": _short_enough(keys)}
    elif not (given.get("remove_keyboard") or given.get("force_reply")):
        return None
    if inline_only or chat is call.world.channel:
        raise TelegramError("inline keyboard expected")
    return given


def _short_enough(rows: list[list[Json]]) -> list[list[Json]]:
    values = (value for row in rows for button in row for value in button.values())
    if sum(len(str(value).encode()) for value in values) > _MOST_BYTES:
        raise TelegramError("reply markup is too long")
    return rows


def _rows(markup: Json, name: str, what: str) -> list[list[Any]]:
    rows = markup.get(name, [])
    if not isinstance(rows, list):
        raise TelegramError(f'field "{name}" must be of type Array')
    if not all(isinstance(row, list) for row in rows):
        owner = "InlineKeyboardMarkup" if name == "inline_keyboard" else "ReplyKeyboardMarkup"
        raise TelegramError(f'field "{name}" of the {owner} must be an Array of Arrays of {what}')
    return [row for row in rows if row]


def _labelled(button: Any, what: str) -> Params:
    if not isinstance(button, dict):
        raise TelegramError(f"can't parse {what}: it must be an Object")
    if not Params(button).text("text"):
        raise TelegramError(f"can't parse {what}: Can't find field \"text\"")
    check_types(button, _BUTTON_FIELDS, what)
    if Params(button).text("style").lower() not in _STYLES:
        raise TelegramError(f"can't parse {what}: invalid button style specified")
    return Params(button)


def _key(button: Any, chat: Chat) -> Json:
    given = _labelled({"text": button} if isinstance(button, str) else button, "keyboard button")
    for name, kind in _KEY_ACTIONS.items():
        check_types(given.values, {name: kind}, "keyboard button")
        if given.values.get(name):
            break
    for name, error in _PRIVATE_ONLY.items():
        if given.values.get(name) and isinstance(chat, Group):
            raise TelegramError(error)
    if given.values.get("web_app"):
        web_app(given, "web_app", "keyboard button")
    return {**given.values, "text": given.text("text")}


def web_app(button: Params, action: str, what: str) -> Json:
    url = Params(button.object(action, action) or {}).text("url")
    if not url.startswith("https://"):
        raise TelegramError(f"{what} Web App URL '{url}' is invalid: Only HTTPS links are allowed")
    return {"url": url}


def _inline_action(button: Json) -> str | None:
    for name, kind in _INLINE_ACTIONS.items():
        if kind:
            check_types(button, {name: kind}, "inline keyboard button")
        # An empty inline query is a query; an empty URL or callback is none.
        if name in button and (button[name] != "" or name not in ("url", "callback_data")):
            return name
    return None


def inline_button(button: Any, chat: Chat, *, invoice: bool = False) -> Json:
    given = _labelled(button, "inline keyboard button")
    action = _inline_action(button)
    if action is None:
        raise TelegramError(
            "can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard"
        )
    value: Any = given.text(action)
    if action == "callback_data" and len(value.encode()) > 64:
        raise TelegramError("BUTTON_DATA_INVALID")
    if action == "url" and not (value := checked_url(value)):
        raise TelegramError(f"inline keyboard button URL '{given.text('url')}' is invalid: Wrong HTTP URL")
    if {"pay": not invoice, "callback_game": True, "web_app": isinstance(chat, Group)}.get(action):
        raise TelegramError("BUTTON_TYPE_INVALID")
    if action in ("web_app", "login_url"):
        value = web_app(given, action, "inline keyboard button")
    elif action == "pay":
        value = True
    elif action == "copy_text":
        value = {"text": Params(given.object(action, action) or {}).text("text")}
        if not 0 < len(value["text"]) <= 256:
            raise TelegramError("BUTTON_COPY_TEXT_INVALID")
    elif action in ("switch_inline_query_chosen_chat", "disabled"):
        value = given.object(action, action)
    return {"text": given.text("text"), action: value} | present(style=given.text("style"))
