"""What the parse modes share."""

import re
from urllib.parse import urlsplit

from harness.sandbox.telegram.markup.entities import width
from harness.sandbox.telegram.model import Entity

Parsed = tuple[str, list[Entity]]


class MarkupError(ValueError):
    """In Telegram's own words, which bots match on."""


class Text:
    """A text being built, with its entities."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._pieces: list[str] = []
        self.entities: list[Entity] = []
        self.width = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self.width += width(piece)

    def mark(self, kind: str, start: int, value: str | int | None = None) -> None:
        if self.width > start:
            self.entities.append(Entity(kind, start, self.width - start, value))

    def link(self, start: int, address: str) -> None:
        """A link that leads nowhere is left as plain text."""
        if person := re.fullmatch(r"tg://user\?id=([0-9]{1,18})", address):
            self.mark("text_mention", start, int(person[1]))
        elif url := checked_url(address):
            self.mark("text_link", start, url)

    def since(self, start: int) -> str:
        pieces, at = [], self.width
        for piece in reversed(self._pieces):
            if at <= start:
                break
            pieces.append(piece)
            at -= width(piece)
        return "".join(reversed(pieces))

    def byte(self, index: int) -> int:
        """Errors count bytes of UTF-8."""
        return len(self._source[:index].encode())

    def parsed(self) -> Parsed:
        return "".join(self._pieces), self.entities


def checked_url(url: str) -> str | None:
    """The address as Telegram stores it, or None if Telegram takes it for none."""
    url = url.strip()
    if re.match(r"(?i)(tg|ton):", url):
        return url
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not re.fullmatch(
        r"[\w-]+(\.[\w-]+)+\.?|[0-9a-f]*:[0-9a-f:]+", host
    ):
        return None
    return parts._replace(path=parts.path or "/").geturl()
