"""Taking secrets out of each event, before it is recorded, and noticing when the bot showed one."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

from harness.core.chat_events import Seen, Typing
from harness.core.run_events import Acted, Offered
from harness.core.transcript import Event
from harness.core.values import Lane, Message, Role
from harness.redact import MASK, configured_secrets, known_secrets, scrub_values

_PIECE = 16
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{_PIECE}}}")
_MOST_OF_IT = 0.6
# What Markdown may put inside a word. It may also escape or eat a secret's own `_`, `*` and `-`.
_SIGNS = "\\_*-`~|[]"
_MARKS = str.maketrans("", "", _SIGNS)
_ADDRESS = re.compile(r"\]\([^()\s]*\)")
# The run goes on from these, so they must stay as they are. Writing a transcript scrubs them.
_INPUTS = frozenset({"cell", "variables"})


@cache
def _pieces(secret: str) -> tuple[tuple[int, str], ...]:
    """Only a random-looking secret can be known by a piece of it."""
    if len(secret) < 2 * _PIECE or "://" in secret or len(secret.split()) > 1:
        return ()
    return tuple((at, secret[at : at + _PIECE]) for at in range(0, len(secret) - _PIECE + 1, _PIECE // 4))


def _unmarked(text: str) -> str:
    return _ADDRESS.sub("", text).translate(_MARKS)


_bare = cache(_unmarked)


def _cut_by_marks(secret: str) -> str:
    """A short secret without its own marks could be an ordinary word, so it must keep them."""
    bare = _bare(secret)
    kept = bare if len(bare) >= _PIECE else secret
    signs = re.escape("".join(sign for sign in _SIGNS if sign not in kept))
    # Possessive: a run of marks is never tried in two ways.
    between = rf"(?:{_ADDRESS.pattern}|[{signs}])*+" if signs else ""
    return between.join(map(re.escape, kept))


def mask(text: str) -> tuple[str, bool]:
    """The text without secrets, and whether it gave one away, even escaped, clipped or half streamed."""
    return _mask(text, known_secrets())


def holds_configured_secret(text: str) -> bool:
    """The bot's own secrets do not count: a check may have to give the bot its password."""
    return _mask(text, configured_secrets())[1]


def _mask(given: str, secrets: Sequence[str]) -> tuple[str, bool]:
    text = scrub_values(given, secrets)
    unmarked = _unmarked(text)
    for secret in secrets:
        if (bare := _bare(secret)) and bare in unmarked:
            text = re.sub(_cut_by_marks(secret), MASK, text)
    leaks = text != given
    for secret in secrets if _LONG_WORD.search(text) else ():
        shown = 0
        for at, piece in _pieces(secret):
            if (found := text.find(piece)) >= 0:
                run = _widen(text, found, secret, at)
                text, shown = text.replace(run, MASK), shown + len(run)
        leaks = leaks or shown >= _MOST_OF_IT * len(secret)
    return text, leaks


def _widen(text: str, found: int, secret: str, at: int) -> str:
    before = 0
    while before < min(found, at) and text[found - before - 1] == secret[at - before - 1]:
        before += 1
    size = _PIECE
    while at + size < len(secret) and text[found + size : found + size + 1] == secret[at + size]:
        size += 1
    return secret[at - before : at + size]


class Masker:
    def __init__(self) -> None:
        self._latest: dict[Lane, list[Message]] = {}

    def _rest_of_secret(self, message: Message) -> int:
        """How much of the message's start completes a secret that the bot's previous message began."""
        if message.author.role is not Role.BOT:
            return 0
        earlier = [other for other in self._latest.get(message.lane, ()) if other.id < message.id][-1:]
        self._latest[message.lane] = [*earlier, message]
        for secret in known_secrets() if earlier else ():
            tail = earlier[0].text[1 - len(secret) :]
            if 0 <= (at := (tail + message.text[: len(secret)]).find(secret)) < len(tail):
                return at + len(secret) - len(tail)
        return 0

    def event(self, event: Event) -> tuple[Event, bool]:
        """The event with no secret in any field, and whether one was shown in the chat."""
        rest = self._rest_of_secret(event.message) if isinstance(event, Seen) else 0
        if not rest and mask(whole := "\n".join(_texts(event)))[0] == whole:
            return event, False
        leaks = rest > 0 or mask("\n".join(_shown(event)))[1]
        if isinstance(event, Seen):
            event = replace(event, message=_without_pieces(event.message, rest))
        return _with_texts(event, lambda text: mask(text)[0]), leaks


def _shown(event: Event) -> Iterator[str]:
    match event:
        case Seen(message=message):
            return _texts(replace(message, author=replace(message.author, name=""), interaction=None))
        case Offered(offer=offer):
            return _texts(offer)
        case Typing() | Acted():
            return _texts(event.draft if isinstance(event, Typing) else event.toast)
    return iter(())


def _without_pieces(message: Message, rest: int) -> Message:
    """A span repeats a part of the text, and may be a part of a secret that is too short to know."""
    text = mask(MASK + message.text[rest:] if rest else message.text)[0]
    if text == message.text:
        return message
    left = _unmarked(text)
    spans = (
        span if _unmarked(mask(span.text)[0]) in left else replace(span, text=MASK) for span in message.spans
    )
    return replace(message, text=text, spans=tuple(spans))


@cache
def _fields(kind: type) -> tuple[str, ...]:
    known = fields(kind) if hasattr(kind, "__dataclass_fields__") else ()
    return tuple(field.name for field in known if field.name not in _INPUTS)


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif isinstance(value, tuple | list | dict):
        for inner in value.items() if isinstance(value, dict) else value:
            yield from _texts(inner)
    else:
        for name in _fields(value.__class__):
            yield from _texts(getattr(value, name))


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if type(value) is str:
        return change(value)
    if isinstance(value, tuple | list | dict):
        parts = value.items() if isinstance(value, dict) else value
        return type(value)(_with_texts(inner, change) for inner in parts)
    changed = {name: _with_texts(getattr(value, name), change) for name in _fields(value.__class__)}
    return replace(value, **changed) if changed else value
