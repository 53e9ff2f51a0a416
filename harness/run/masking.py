"""Taking secrets out of what is observed, before it is recorded, and noticing when the bot showed one."""

import re
from dataclasses import replace
from functools import lru_cache

from harness.chat.values import Lane, Message, Role
from harness.redact import MASK, known_secrets, scrub_known

_PIECE = 16
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{_PIECE}}}")
_MOST_OF_IT = 0.6
_MARKS = str.maketrans("", "", "\\_*-")


@lru_cache(maxsize=256)
def _pieces(secret: str) -> tuple[tuple[int, str], ...]:
    """Only a random-looking secret can be known by a piece of it."""
    if len(secret) < 2 * _PIECE or "://" in secret or len(secret.split()) > 1:
        return ()
    return tuple((at, secret[at : at + _PIECE]) for at in range(0, len(secret) - _PIECE + 1, _PIECE // 4))


@lru_cache(maxsize=256)
def _unmarked(secret: str) -> str:
    return bare if len(bare := secret.translate(_MARKS)) >= _PIECE else ""


def mask(text: str) -> tuple[str, bool]:
    """The text without secrets, and whether it gave one away, even escaped, clipped or half streamed."""
    secrets, whole = known_secrets(), scrub_known(text)
    text, leaks = whole, whole != text
    if not _LONG_WORD.search(text):
        return text, leaks
    unmarked = text.translate(_MARKS)
    for bare in filter(None, map(_unmarked, secrets)):
        if bare in unmarked:  # Markdown escaped its marks, or ate them.
            text, leaks = re.sub(r"[\\_*-]*".join(map(re.escape, bare)), MASK, text), True
    for secret in secrets:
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

    def message(self, message: Message) -> tuple[Message, bool]:
        rest = self._rest_of_secret(message)
        text, leaks = mask(MASK + message.text[rest:] if rest else message.text)
        leaks = leaks or rest > 0
        extras = [*(span.text for span in message.spans), *(button.label for button in message.buttons)]
        extras += [*(file.name for file in message.attachments), *message.links]
        masked, shown = mask(joined := "\n".join(extras))
        if text == message.text and masked == joined:
            return message, leaks or shown
        clean = replace(
            message,
            text=text,
            links=tuple(mask(link)[0] for link in message.links),
            spans=tuple(replace(span, text=mask(span.text)[0]) for span in message.spans),
            buttons=tuple(replace(button, label=mask(button.label)[0]) for button in message.buttons),
            attachments=tuple(replace(file, name=mask(file.name)[0]) for file in message.attachments),
        )
        return clean, leaks or shown
