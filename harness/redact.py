"""Secrets that cannot be printed by accident, and making text safe to print."""

import json
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from urllib.parse import quote, quote_plus

MASK = "[secret]"

# Anything shorter would match ordinary text.
_SHORTEST = 6
_SHORTEST_LINE = 32
TOKEN_SHAPES = re.compile(
    r"(?<!\d)\d{6,12}(?::|%3A)[\w-]{30,}"  # Telegram bot token
    r"|(?<![\w-])[\w-]{22,30}\.[\w-]{6,7}\.[\w-]{27,}",  # Discord bot token
    re.ASCII,
)
_NOT_PLAIN = re.compile(r"[^\n\x20-\x7e]")
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
# What a CI runner obeys: `##[error]` and `##vso[...]` anywhere in a line, and `::error file=x::`.
_BRACKET_COMMAND = re.compile(r"(##(?:vso)?)\[")
_COLON_COMMAND = re.compile(r"(?<!\S)::(?=[A-Za-z-]+(?:::| ))")

_known: set[str] = set()
"""The harness's own credentials. They are kept from the bot, and out of prompts."""
_never_show: set[str] = set()
"""The user's other secrets. They are kept out of prompts, but the bot may need them."""
_bots_own: set[str] = set()
"""Secrets that were found with the bot. Like the others, they are masked, and the bot must not show them."""


class Secret:
    """A credential. Making one teaches `scrub` its value for the rest of the process."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value
        _known.update(_forms(value))

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return MASK

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other._value == self._value

    def __hash__(self) -> int:
        return hash(self._value)


def never_show(value: str) -> None:
    _never_show.update(_forms(value))


def guard_bots_own(value: str) -> None:
    """Teach `scrub` a credential of the bot's, for the rest of the process."""
    _bots_own.update(_forms(value))


def release_bots_own(prompt: str) -> None:
    """What a check sends, such as the password that unlocks the bot, is test data from then on."""
    _bots_own.difference_update([value for value in _bots_own if value in prompt])


def _forms(value: str) -> set[str]:
    if len(value) < _SHORTEST:
        return set()
    data = value.encode(errors="surrogateescape")
    forms = {value, quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1]}
    # The half of a Telegram token before the colon is the bot's public id; the rest is the key.
    if token := re.fullmatch(r"\d+:([\w-]{20,})", value):
        forms.add(token[1])
    # A bot's output is masked line by line, and a private key has many lines.
    forms.update(line for line in value.splitlines() if len(line) >= _SHORTEST_LINE and " " not in line)
    return forms


def known_secrets() -> list[str]:
    """Every form of every secret so far, longest first."""
    return sorted(_known | _never_show | _bots_own, key=len, reverse=True)


def configured_secrets() -> list[str]:
    """Like `known_secrets`, without the bot's own."""
    return sorted(_known | _never_show, key=len, reverse=True)


def scrub_values(text: str, secrets: Iterable[str]) -> str:
    """Mask these secrets, also where JSON, a URL or a `repr` has escaped some of their characters."""
    may_be_escaped = "\\" in text or "%" in text or "+" in text
    for secret in secrets:
        text = text.replace(secret, MASK)
        # The pattern is slow to build, so look first for a part that encoders leave alone.
        if may_be_escaped and (_longest_word(secret) in text or f"\\u{ord(secret[0]):04x}" in text):
            text = _escaped_pattern(secret).sub(MASK, text)
    return text


@cache
def _longest_word(secret: str) -> str:
    return max(re.split("[^A-Za-z0-9]", secret), key=len)


@cache
def _escaped_pattern(secret: str) -> re.Pattern[str]:
    return re.compile("".join(map(_spellings, secret)))


def _spellings(character: str) -> str:
    """A pattern for one character, as it is or escaped. JSON inside JSON has two backslashes."""
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    utf8 = character.encode(errors="surrogateescape").hex(" ").split()
    escapes = ["".join(rf"\\\\?u{unit}" for unit in utf16)]
    if not (character.isascii() and character.isalnum()):
        escapes.append("".join(rf"(?:%|\\x){byte}" for byte in utf8))
        escapes.append(r"\+" if character == " " else rf"\\{re.escape(character)}")
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(character)})"


def scrub_known(text: str) -> str:
    return scrub_values(text, known_secrets())


def scrub(text: str) -> str:
    """Mask known secrets and anything shaped like a bot token."""
    return TOKEN_SHAPES.sub(MASK, scrub_known(text)) if len(text) >= _SHORTEST else text


def is_kept_from_bot(text: str) -> bool:
    """Whether it contains a platform's token, or a credential of the harness's."""
    return bool(TOKEN_SHAPES.search(text)) or scrub_values(text, _known) != text


def as_text(text: str) -> str:
    """Mask secrets, and escape whatever a terminal or a CI runner would obey instead of showing."""
    text = _NOT_PLAIN.sub(_visible, scrub(text))
    text = _BRACKET_COMMAND.sub(r"\1\\[", text)
    return _COLON_COMMAND.sub(r":\\:", text)


def _visible(found: re.Match[str]) -> str:
    character = found[0]
    # The zero-width joiner is part of many emoji.
    if unicodedata.category(character) in _HIDDEN_CATEGORIES and character != "\u200d":
        return character.encode("unicode_escape").decode()
    return character
