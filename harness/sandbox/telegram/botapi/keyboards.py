"""`reply_markup`, checked as Telegram checks it."""

from typing import Any

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.markup.text import checked_url
from harness.sandbox.telegram.model import Chat, Group, Json
from harness.sandbox.telegram.refusals import TelegramError

_ROW_WIDTH, _MOST_INLINE = 8, 100
_ACTIONS = (
    *("url", "callback_data", "web_app", "login_url", "copy_text", "callback_game", "pay", "disabled"),
    *("switch_inline_query", "switch_inline_query_current_chat", "switch_inline_query_chosen_chat"),
)
_PRIVATE_ONLY = {
    "request_contact": "phone number can be requested in private chats only",
    "request_location": "location can be requested in private chats only",
    "request_poll": "poll can be requested in private chats only",
    "web_app": "web App buttons can be used in private chats only",
}


def reply_markup(call: Call, chat: Chat, *, inline_only: bool = False, invoice: bool = False) -> Json | None:
    given = call.object("reply_markup", "reply keyboard markup") or {}
    if inline := _rows(given, "inline_keyboard", "InlineKeyboardButton"):
        rows, room = [], _MOST_INLINE
        for row in inline:
            # Telegram drops the buttons that do not fit, with no error.
            if kept := [inline_button(button, chat, invoice=invoice) for button in row][
                : min(_ROW_WIDTH, room)
            ]:
                rows.append(kept)
                room -= len(kept)
        return {"inline_keyboard": rows}
    if keyboard := _rows(given, "keyboard", "KeyboardButton"):
        given = given | {"keyboard": [[_key(button, chat) for button in row] for row in keyboard]}
    elif not (given.get("remove_keyboard") or given.get("force_reply")):
        return None
    if inline_only:
        raise TelegramError("inline keyboard expected")
    return given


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
    return Params(button)


def _key(button: Any, chat: Chat) -> Json:
    given = _labelled({"text": button} if isinstance(button, str) else button, "keyboard button")
    for name, error in _PRIVATE_ONLY.items():
        if given.values.get(name) and isinstance(chat, Group):
            raise TelegramError(error)
    if given.values.get("web_app"):
        _secure(given, "web_app", "keyboard button")
    return {**given.values, "text": given.text("text")}


def _secure(button: Params, action: str, what: str) -> Json:
    url = Params(button.object(action, action) or {}).text("url")
    if not url.startswith("https://"):
        raise TelegramError(f"{what} Web App URL '{url}' is invalid: Only HTTPS links are allowed")
    return {"url": url}


def inline_button(button: Any, chat: Chat, *, invoice: bool = False) -> Json:
    given = _labelled(button, "inline keyboard button")
    # An empty inline query is a query; an empty URL or callback is none.
    action = next(
        (
            name
            for name in _ACTIONS
            if button.get(name) not in (None, False) and (button[name] != "" or "inline" in name)
        ),
        None,
    )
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
        value = _secure(given, action, "inline keyboard button")
    elif action == "pay":
        value = True
    elif action == "copy_text":
        value = {"text": Params(given.object(action, action) or {}).text("text")}
        if not 0 < len(value["text"]) <= 256:
            raise TelegramError("BUTTON_COPY_TEXT_INVALID")
    elif action in ("switch_inline_query_chosen_chat", "disabled"):
        value = given.object(action, action)
    return {"text": given.text("text"), action: value} | present(style=given.text("style"))
