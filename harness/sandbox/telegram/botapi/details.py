"""Messages that are neither text nor a file: places, contacts, dice and polls."""

import math
import secrets

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.content import formatted
from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.emoji import DICE_FACES
from harness.sandbox.telegram.model import Content, Detail, Json, random_id
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented


def _point(call: Call) -> Json:
    point = {}
    for name, most in (("latitude", 90), ("longitude", 180)):
        if not call.text(name):
            raise TelegramError(f"{name} is empty")
        try:
            point[name] = float(call.text(name))
        except ValueError:
            point[name] = math.nan
        if not abs(point[name]) <= most:
            raise TelegramError("wrong location specified")
    return point


def _location(call: Call) -> Content:
    if call.integer("live_period"):
        raise Unimplemented("live locations")
    return Content(detail=Detail("location", _point(call)))


def _venue(call: Call) -> Content:
    venue = {"location": _point(call), "title": call.text("title"), "address": call.text("address")}
    return Content(detail=Detail("venue", venue))


def _contact(call: Call) -> Content:
    contact = {name: call.required(name) for name in ("phone_number", "first_name")}
    more = present(last_name=call.text("last_name"), vcard=call.text("vcard"))
    return Content(detail=Detail("contact", contact | more))


def _dice(call: Call) -> Content:
    emoji = call.text("emoji") or "🎲"
    if emoji not in DICE_FACES:
        raise TelegramError("EMOTICON_INVALID")
    return Content(detail=Detail("dice", {"emoji": emoji, "value": secrets.randbelow(DICE_FACES[emoji]) + 1}))


def _parsed(call: Call, given: Params, name: str) -> str:
    return formatted(call, given, name, f"{name}_entities", f"{name}_parse_mode").text.strip()


def _option(call: Call, given: object) -> str:
    if not isinstance(given, str | dict):
        raise TelegramError("expected an option to be of type String")
    return _parsed(call, Params({"text": given} if isinstance(given, str) else given), "text")


def _poll(call: Call) -> Content:
    question = _parsed(call, call, "question")
    options = [_option(call, given) for given in call.array("options", "options")]
    _parsed(call, call, "description")
    kind = call.text("type") or "regular"
    for broken, error in (
        (not question or not all(options), "text must be non-empty"),
        (len(question) > 300, "poll question length must not exceed 300"),
        (not options, "poll must have at least one answer option"),
        (len(options) > 12, "poll can't have more than 12 options"),
        (any(len(option) > 100 for option in options), "poll options length must not exceed 100"),
        (kind not in ("regular", "quiz"), "unsupported poll type specified"),
    ):
        if broken:
            raise TelegramError(error)
    poll = {
        "id": str(random_id()),
        "question": question,
        "options": [
            {"persistent_id": str(index), "text": text, "voter_count": 0}
            for index, text in enumerate(options)
        ],
        "total_voter_count": 0,
        "is_closed": call.flag("is_closed"),
        "is_anonymous": call.flag("is_anonymous") or not call.text("is_anonymous"),
        "type": kind,
        "allows_multiple_answers": call.flag("allows_multiple_answers"),
        "allows_revoting": call.flag("allows_revoting")
        if call.text("allows_revoting")
        else kind == "regular",
        "members_only": False,
    }
    if kind == "quiz":
        poll |= present(explanation=_parsed(call, call, "explanation"))
        right = call.array("correct_option_ids", "option identifiers") or [
            call.integer("correct_option_id", -1)
        ]
        if not all(index in range(len(options)) for index in right):
            raise TelegramError("wrong correct option ID specified")
        poll |= {"correct_option_id": right[0], "correct_option_ids": right}
    return Content(detail=Detail("poll", poll))


READERS = {
    "sendLocation": _location,
    "sendVenue": _venue,
    "sendContact": _contact,
    "sendDice": _dice,
    "sendPoll": _poll,
}
