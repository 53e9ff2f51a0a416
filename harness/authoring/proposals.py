"""Expectations for an answer: enough that another answer would fail, and none that will change by itself."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

from harness.authoring.toml_writing import Expectation, inline, literal
from harness.core.markdown import OBJECT
from harness.core.user_actions import Offer
from harness.core.values import ButtonKind, Format, Message
from harness.judge.turn import TOAST, Turn
from harness.redact import MASK

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ch|il|ust|ber)|[ey])?\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_VOLATILE = regex.compile(
    rf"""
      \d{{4}}-\d\d-\d\d(?:T[\d:.+Z-]*[\dZ])?
    | \b(?:\d\d?[/.]\d\d?[/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d{{4}}/\d\d?/\d\d?)\b
    | \b(?:{_DAY}\ +{_MONTH}|{_MONTH}\ +{_DAY})(?:,?\ +\d{{4}})?
    | \b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?(?=,?\ +(?:\d|{_MONTH}))
    | \b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[AaPp][Mm]\b)?
    | \b\d+(?:[.,]\d+)?(?=\ ?[mµn]s\b) | \b\d+[.,]\d+(?=\ ?(?:s|secs?|seconds?)\b)
    | \b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}\b
    | \b(?=[A-Za-z]*[0-9]+[A-Za-z]+[0-9]|[a-f]*[0-9][0-9a-f]*\b)(?![0-9]+\b)[0-9A-Za-z]{{7,}}\b
    | (?<![\d.,])\d{{8,}}(?:\.\d+)?
    | (?<=\#|(?i:\b(?:id|no\.|order|ticket|receipt|invoice|code|job|task|pid))[\ :_-]{{1,2}})\d+\b
    | [@\#]?{OBJECT} | {re.escape(MASK)}
    """,
    regex.VERBOSE,
)
"""Other numbers are kept: a check that fails on a new one says so, and one that takes any does not."""
_WHOLE, _PHRASE = 160, 60
_MOST_PHRASES, _MOST_OF_A_KIND = 4, 6


def _pieces(text: str, typed: str) -> list[str]:
    """Steady text by turns with a time, a date or an id that the user did not type."""
    edges = [edge for found in _VOLATILE.finditer(text) if found[0] not in typed for edge in found.span()]
    return [text[start:end] for start, end in pairwise([0, *edges, len(text)])]


def steady_parts(text: str, typed: str) -> list[str]:
    return _pieces(text, typed)[::2]


def _pattern(pieces: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text).replace("\n", r"\n")

    def shape(text: str) -> str:
        if re.fullmatch(r"\d+[.,]\d+", text):
            return r"[\d.,]+"
        return re.sub(r"\d+", r"\\d+", escaped(text)) if re.fullmatch(r"[\d:/.-]+", text) else ".+"

    return "".join((shape if at % 2 else escaped)(piece) for at, piece in enumerate(pieces))


def phrases(text: str, typed: str = "") -> list[str]:
    """A few steady pieces of it. Of a long text, they are from its start and its end."""
    lines = (line.strip(" \t,;:-") for part in steady_parts(text, typed) for line in part.split("\n"))
    found = list(dict.fromkeys(line for line in lines if len(re.findall(r"\w", line)) > 1))
    if len(found) > _MOST_PHRASES:
        found = [*found[: _MOST_PHRASES // 2], *found[-_MOST_PHRASES // 2 :]]
    return [piece for line in found for piece in _ends(line)]


def _ends(line: str) -> list[str]:
    if len(line) <= 2 * _PHRASE:
        return [line]
    start, end = line[:_PHRASE], line[-_PHRASE:]
    return [start.rpartition(" ")[0] or start, end.partition(" ")[2] or end]


def of_text(text: str, typed: str) -> list[Expectation]:
    pieces = _pieces(text, typed)
    if len(text) > _WHOLE:
        return [("contains", literal(phrase)) for phrase in phrases(text, typed)]
    if len(pieces) == 1:
        return [("equals", literal(text))] if text else []
    return [("matches", pattern)] if (pattern := _pattern(pieces)).strip(".+ ") else []


def _of_parts(message: Message, typed: str) -> Iterator[Expectation]:
    def steady(text: str) -> bool:
        return bool(text.strip("\u200b ")) and len(steady_parts(text, typed)) == 1

    for button in (button for button in message.buttons if steady(button.label)):
        yield "choices" if button.kind is ButtonKind.OPTION else "button", literal(button.label.strip())
    yield from (("choices", literal(answer)) for answer in message.poll if steady(answer))
    for file in message.attachments:
        # Each platform names and encodes a picture or a sound in its own way.
        if (kind := file.content_type.partition("/")[0]) in ("image", "audio", "video"):
            yield "attachment", inline({"type": f"{kind}/*"})
        else:
            parts = (re.sub(r"[*?[]", r"[\g<0>]", part) for part in steady_parts(file.name, typed))
            yield "attachment", literal("*".join(parts))
    yield from (("formatting", span.format.value) for span in message.spans if span.format is not Format.LINK)


def candidates(turn: Turn) -> list[Expectation]:
    """The judge must still be asked whether each one holds."""
    steps = turn.judging.conversation.steps[: turn.index + 1]
    typed, offer = "\n".join(step.began.text for step in steps), turn.step.offer or Offer()
    messages = [message for message in turn.messages if message.id != TOAST]
    found: list[Expectation] = []
    if offer.text:
        found += of_text(offer.text.strip(), typed)
    found += [("modal", literal(offer.modal))] * bool(offer.modal)
    found += [("choices", literal(choice)) for choice in offer.choices]
    # Of many messages, the first ones and the last.
    for message in messages[:-1][:2] + messages[-1:]:
        found += of_text(turn.judging.ledger.rules.show(message.text).text.strip(), typed)
    found += [expectation for message in messages for expectation in _of_parts(message, typed)]
    found += [("reaction", emoji) for emoji in turn.reactions]
    found = list(dict.fromkeys(found))
    keys = [key for key, _ in found]
    return [each for at, each in enumerate(found) if keys[:at].count(each[0]) < _MOST_OF_A_KIND]
