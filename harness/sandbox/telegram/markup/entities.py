"""What Telegram does to every text: clean it, trim it, and mark what it recognises."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from harness.sandbox.telegram.model import Entity

MOST_ENTITIES = 100
"""Telegram silently ignores formatting past this many entities."""

# An ending decides whether `notes.md` is a link, and it is: `.md`, `.py` and `.sh` belong to countries.
_ENDINGS = (
    "com|org|net|edu|gov|info|biz|app|dev|xyz|site|online|tech|zip|mov|ai|au|br|ca|cc|ch|cn|co|de|es|eu|fr|gg|"
    "in|io|it|jp|ly|md|me|nl|pl|py|rs|ru|sh|so|to|tv|ua|uk|us"
)
_PATH = r"(?::\d{1,5})?(?:[/?#](?:[^\s<>\"«»]*[^\s<>\"«».:;,('?!`)]|(?<=/)))?"
_HOST = r"(?:[^\W_][\w-]{0,62}\.){1,8}"
AUTOMATIC = re.compile(
    rf"(?P<url>(?<!\w)(?i:https?|ftp|tg)://[\w-]+(?:\.[\w-]+)+{_PATH}"
    rf"|(?<![\w@./-]){_HOST}(?:{_ENDINGS})(?![\w@-]|\.\w){_PATH})"
    rf"|(?P<email>(?<![\w.+-])[\w.+-]{{1,64}}@{_HOST}[a-zA-Z]{{2,8}}\b)"
    r"|(?P<bot_command>(?<![\w/<>])/[A-Za-z0-9_]{1,64}+(?:@[A-Za-z0-9_]{3,32}+)?+(?![\w/<>]))"
    r"|(?P<mention>(?<!\w)@[A-Za-z0-9_]{4,32}(?!\w))"
    r"|(?P<hashtag>(?<!\w)#(?=\d*[^\W\d])\w{1,256})"
    r"|(?P<cashtag>(?<![\w$])\$[A-Z]{1,8}(?![\w$]))"
)
AUTOMATIC_TYPES = frozenset({*AUTOMATIC.groupindex, "phone_number"})
_VERBATIM = ("code", "pre")
_OPAQUE = (*_VERBATIM, "text_link", "text_mention")
_STYLES = ("bold", "italic", "underline", "strikethrough", "spoiler")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def width(text: str) -> int:
    """The length in UTF-16 units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def covered(text: str, entity: Entity) -> str:
    return text.encode("utf-16-le")[entity.offset * 2 : entity.end * 2].decode("utf-16-le", "replace")


def tidy(text: str, entities: Iterable[Entity]) -> tuple[str, tuple[Entity, ...]]:
    given = [entity for entity in entities if entity.type not in AUTOMATIC_TYPES]
    text, given = _without_returns(_CONTROL.sub(" ", text), given)
    text, given = _trimmed(text, given)
    given = [e for e in given if e.type in _VERBATIM or covered(text, e).strip(" \n")]
    given = sorted(_outside_code(list(dict.fromkeys(given))), key=_order)[:MOST_ENTITIES]
    opaque = [entity for entity in given if entity.type in _OPAQUE]
    found = [
        entity
        for entity in _recognised(text)
        if not any(other.offset < entity.end and entity.offset < other.end for other in opaque)
    ]
    return text, tuple(sorted([*found, *given], key=_order))


def _order(entity: Entity) -> tuple[int, int]:
    return entity.offset, -entity.length


def _between(entity: Entity, start: int, end: int) -> Entity:
    return replace(entity, offset=start, length=end - start)


def _without_returns(text: str, entities: list[Entity]) -> tuple[str, list[Entity]]:
    if "\r" not in text:
        return text, entities
    cuts, at = [], -1
    for piece in text.split("\r")[:-1]:
        at += width(piece) + 1
        cuts.append(at)
    moved = [
        _between(e, e.offset - bisect_left(cuts, e.offset), e.end - bisect_left(cuts, e.end))
        for e in entities
    ]
    return text.replace("\r", ""), moved


def _trimmed(text: str, entities: list[Entity]) -> tuple[str, list[Entity]]:
    if not text.strip(" \n\t\u00a0\u200b\u200c\u200d\u2800\ufeff"):
        return "", []
    text = text.rstrip(" \n")
    # Indentation that an entity covers, as in a code block, is kept.
    lead = min([len(text) - len(text.lstrip(" \n")), *(e.offset for e in entities if e.length > 0)])
    size = width(text)
    kept = [_between(e, e.offset - lead, min(e.end, size) - lead) for e in entities]
    return text[lead:], [entity for entity in kept if entity.length > 0]


def _outside_code(entities: list[Entity]) -> Iterator[Entity]:
    """Nothing nests in code, and a style that spans code is cut around it."""
    code: list[Entity] = []
    for entity in sorted(entities, key=lambda e: (*_order(e), e.type != "pre")):
        if entity.type in _VERBATIM and not (code and entity.offset < code[-1].end):
            code.append(entity)
    yield from code
    for entity in entities:
        if entity.type in _VERBATIM:
            continue
        inner = [one for one in code if one.offset < entity.end and entity.offset < one.end]
        if entity.type not in _STYLES:
            if all(entity.offset <= one.offset and one.end <= entity.end for one in inner):
                yield entity
            continue
        start = entity.offset
        for one in inner:
            if one.offset > start:
                yield _between(entity, start, one.offset)
            start = one.end
        if start < entity.end:
            yield _between(entity, start, entity.end)


def _recognised(text: str) -> Iterator[Entity]:
    at = offset = 0
    for match in AUTOMATIC.finditer(text):
        offset += width(text[at : match.start()])
        at = match.start()
        yield Entity(str(match.lastgroup), offset, width(match[0]))
