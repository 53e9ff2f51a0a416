"""What went on behind the chat: the bot's calls and its log."""

import itertools
import json
import time

from harness.core.values import Platform
from harness.page.board import Board
from harness.redact import scrub
from harness.run.masking import mask
from harness.sandbox.base import BotCall, Refusal

_LONGEST = 8000
_ADVICE = {
    "can't parse entities": "The text is not valid in its parse_mode. Escape the marks, or send entities.",
    "too long": "Split the text: Telegram takes 4,096 characters, and 1,024 in a caption.",
    "2000 or fewer in length": "Split the text: Discord takes 2,000 characters in a message.",
    "or fewer in length": "A text is too long. The error names the field and its limit.",
    "not modified": "An edit must change something. Compare with the last text before editing.",
    "text is empty": "A message needs some text that is not white space.",
    "empty message": "A message needs text, an embed or a file.",
    "thread not found": "Leave message_thread_id out in the General topic and in chats without topics.",
    "BUTTON_DATA_INVALID": "A button's callback_data is 1 to 64 bytes.",
    "query is too old": "Answer a press at once, and do the work afterwards.",
    "Unknown interaction": "Respond or defer within 3 seconds, and do the work afterwards.",
    "already been acknowledged": "An interaction takes one response. Send the rest as follow-ups.",
    "Invalid Form Body": "A field of the request is not as Discord wants it. The error names it.",
    "Missing Permissions": "The bot lacks a permission there. `--switch deny` takes them away.",
    "not enough rights": "The bot lacks a right there. `--switch deny` takes them away.",
    "blocked by the user": "The user has blocked the bot. Catch the error, and stop writing to them.",
    "initiate conversation": "A bot may write to a user only after they have written to it.",
    "Cannot send messages to this user": "The user takes no DMs. Catch the error, and answer in the channel.",
    "upgraded to a supergroup": "The group has a new id. Send again to `migrate_to_chat_id`.",
    "can't be edited": "A bot can edit only its own messages, and none that has a reply keyboard.",
    "can't be deleted": "The bot may delete its own messages, and others' only as an admin.",
    "no text in the message": "The message has a caption, not a text. Use editMessageCaption.",
    "inline keyboard": "Each inline button needs exactly one of callback_data, url or their kin.",
    "file identifier": "Upload the file, or use a file_id that this bot was given.",
    "HTTP URL": "Give a whole address that starts with http:// or https://.",
    "REACTION_INVALID": "Telegram takes only the emoji on its list of reactions.",
    "Missing Access": "The bot cannot see that channel or server.",
    "authored by another user": "A bot can edit only its own messages.",
    "not found": "What the call names is not there, or has been deleted.",
    "Unknown": "What the call names is not there, or has been deleted.",
    "429": "The bot went over a rate limit. It should wait for `retry_after`, and try again.",
    "413": "The file is over the platform's limit. Send a smaller one, or a link.",
    "401": "The token is not the one that the sandbox gave the bot.",
    "409": "Two copies of the bot are polling, or it polls while a webhook is set.",
}


def advice(refused: Refusal) -> str:
    if refused.unimplemented:
        return "The sandbox lacks this. The real service may well accept it."
    status, _, description = refused.error.partition(" ")
    found = (
        words
        for sign, words in _ADVICE.items()
        if (sign == status if sign.isdigit() else sign in description)
    )
    return next(
        found,
        "The real service is expected to refuse this too. Compare the call's parameters with its reference.",
    )


def shown(text: str) -> str:
    text = scrub(mask(text[: 2 * _LONGEST])[0])
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… [cut at {_LONGEST:,} characters]"


def _unpacked(value: object) -> object:
    """A form's field may hold JSON."""
    try:
        return json.loads(value) if isinstance(value, str) and value[:2] in ('{"', "[{", "[[") else value
    except (ValueError, RecursionError):
        return value


def _parameters(sent: object) -> str:
    if isinstance(sent, dict):
        sent = {key: _unpacked(value) for key, value in sent.items()}
    return shown(json.dumps(sent, indent=2, ensure_ascii=False, default=str)) if sent else ""


class Why:
    def __init__(self, board: Board) -> None:
        self._board, self._ids = board, itertools.count()

    def _add(self, name: str, platform: Platform | None, **item: object) -> str:
        self._board.put(name, id := str(next(self._ids)), {"platform": platform, "at": time.time(), **item})
        return id

    def log(self, platform: Platform | None, line: str) -> None:
        self._add("log", platform, text=shown(line))

    def called(self, platform: Platform, call: BotCall) -> None:
        at = time.time()

        def item() -> dict[str, object]:
            return {"platform": platform, "at": at, "call": call.call, "sent": _parameters(call.sent)}

        self._board.put("calls", str(next(self._ids)), item)

    def refused(self, platform: Platform, refused: Refusal) -> None:
        error, sent = shown(refused.error), _parameters(refused.sent)
        self._add("calls", platform, call=refused.call, error=error, advice=advice(refused), sent=sent)
