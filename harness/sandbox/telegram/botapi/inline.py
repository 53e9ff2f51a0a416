"""A bot's answer to an inline query."""

import re
from dataclasses import replace

from harness.sandbox.telegram.botapi import content, details
from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.keyboards import reply_markup, web_app
from harness.sandbox.telegram.botapi.rich import rich_message
from harness.sandbox.telegram.model import Content, InlineAnswer, InlineResult
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: inline mode")

_MOST = 50
# Each type of result with a file: how its fields begin, and the kind of file.
_FILES = {
    **{kind: (kind, kind) for kind in ("photo", "video", "audio", "voice", "document", "sticker")},
    "gif": ("gif", "animation"),
    "mpeg4_gif": ("mpeg4", "animation"),
}
_DETAILS = {"address": "sendVenue", "latitude": "sendLocation", "phone_number": "sendContact"}


def _missing(field: str) -> TelegramError:
    return TelegramError(f"can't parse inline query result: Can't find field \"{field}\"")


def _message(given: Call) -> Content | None:
    """None for what the sandbox cannot post."""
    if "rich_message" in given.values:
        return rich_message(given)
    if "payload" in given.values:
        return None
    for field, name in _DETAILS.items():
        if field in given.values:
            return details.READERS[name](given)
    message = content.formatted(given, given, "message_text")
    if not message.text.strip():
        raise TelegramError("MESSAGE_EMPTY", verbatim=True)
    return given.world.check(given.world.user, given.world.dm, message)


def _content(result: Call, kind: str) -> Content | None:
    if given := result.object("input_message_content", "input message content"):
        return _message(Call(result.inbox, given, {}))
    if kind in ("location", "venue", "contact") or result.text("message_text"):
        return _message(result)
    if kind == "article":
        raise _missing("input_message_content")
    if kind == "game":
        return None
    prefix, file_kind = _FILES[kind]
    if file := content.input_file(result, result, f"{prefix}_file_id", file_kind):
        return content.captioned(result, result, file)
    if not result.text(f"{prefix}_url"):
        raise _missing(f"{prefix}_url")
    return None


def _result(result: Call) -> InlineResult:
    kind, key = result.text("type").lower(), result.text("id")
    if kind not in (*_FILES, "article", "location", "venue", "contact", "game"):
        raise TelegramError(f'can\'t parse inline query result: type "{kind}" is unsupported')
    if not 0 < len(key.encode()) <= 64:
        raise TelegramError("RESULT_ID_INVALID" if key else "RESULT_ID_EMPTY")
    if kind == "article" and not result.text("title").strip():
        raise TelegramError("ARTICLE_TITLE_EMPTY")
    # It may be posted anywhere, so its keyboard is held to the rules of a group.
    markup = reply_markup(result, result.world.group, inline_only=True)
    posted = _content(result, kind)
    title = result.text("title") or result.text("first_name")
    return InlineResult(
        key, kind, title, result.text("description"), posted and replace(posted, markup=markup)
    )


def _button_label(call: Call) -> str:
    """Of the button above the results."""
    given = call.object("button", "inline query results button")
    if given is None:
        label, parameter = call.text("switch_pm_text"), call.text("switch_pm_parameter")
        if not label:
            return ""
    elif "start_parameter" in given:
        label, parameter = Params(given).required("text"), Params(given).text("start_parameter")
    elif "web_app" in given:
        web_app(Params(given), "web_app", "inline query button")
        return Params(given).required("text")
    else:
        raise TelegramError("InlineQueryResultsButton must have exactly one optional field")
    if not parameter:
        raise TelegramError("can't use empty start_parameter")
    if len(parameter.encode()) > 64:
        raise TelegramError("too long start_parameter specified")
    if not re.fullmatch(r"[A-Za-z0-9_-]+", parameter):
        raise TelegramError("unallowed characters in start_parameter are used")
    return label


@method("answerInlineQuery")
def answer_inline_query(call: Call) -> bool:
    given = call.objects("results", "inline query result")
    if len(given) > _MOST:
        raise TelegramError("RESULTS_TOO_MUCH")
    results = [_result(Call(call.inbox, one.values, {})) for one in given]
    if len({result.id for result in results}) < len(results):
        raise TelegramError("RESULT_ID_DUPLICATE")
    if len(call.text("next_offset").encode()) > 64:
        raise TelegramError("NEXT_OFFSET_INVALID")
    return call.answer("inline_query", InlineAnswer(results, _button_label(call)))
