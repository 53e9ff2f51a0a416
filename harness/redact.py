"""Secrets that cannot be printed by accident, and the scrubbing of text that may hold one."""

import re
from urllib.parse import quote

MASK = "[secret]"

# Anything shorter would match ordinary text.
_SHORTEST = 6
_TOKEN_SHAPES = re.compile(
    r"(?<!\d)\d{6,12}(?::|%3A)[\w-]{30,}"  # Telegram bot token
    r"|(?<![\w-])[\w-]{22,30}\.[\w-]{6,7}\.[\w-]{27,}",  # Discord bot token
    re.ASCII,
)
_known: set[str] = set()


class Secret:
    """A credential. Making one teaches `scrub` its value for the rest of the process."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value
        # The half of a Telegram token before the colon is the bot's public id; the rest is the key.
        token = re.fullmatch(r"\d+:([\w-]{20,})", value)
        forms = {value, quote(value, safe=""), token[1] if token else value}
        _known.update(form for form in forms if len(form) >= _SHORTEST)

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return MASK

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other._value == self._value

    def __hash__(self) -> int:
        return hash(self._value)


def known_secrets() -> list[str]:
    """Every form of every secret made so far, longest first."""
    return sorted(_known, key=len, reverse=True)


def scrub_known(text: str) -> str:
    for value in known_secrets():
        text = text.replace(value, MASK)
    return text


def scrub(text: str) -> str:
    """Mask known secrets and anything shaped like a bot token."""
    return _TOKEN_SHAPES.sub(MASK, scrub_known(text)) if len(text) >= _SHORTEST else text
