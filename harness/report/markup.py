"""A message's text as HTML, formatted as its platform shows it. Every character of the bot's stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import pairwise

from markupsafe import Markup, escape

from harness.core.markdown import Styled, styled
from harness.core.values import Look, Message, Platform

_OF_A_LINE = ("quote", "heading", "small")
_NO_MARKDOWN = ("author", "footer")
_JOIN = Markup("").join


def text_html(message: Message, platform: Platform, names: Mapping[int, str]) -> Markup:
    """`names` are those of the users that may be mentioned."""
    # A poll's answers end its text, and are drawn as choices.
    text = message.text.removesuffix("".join(f"\n{answer}" for answer in message.poll))
    if platform is Platform.DISCORD:
        return _JOIN(_with_embeds(text, message.looks, names))
    return _JOIN(_with_entities(text, list(message.looks or _located(message))))


def _wrap(style: str, inner: str, detail: str = "") -> Markup:
    """A link is not one that can be followed: its address shows on hover."""
    title = Markup(' title="{}"').format(detail) if detail else ""
    return Markup('<span class="as-{}"{}>{}</span>').format(style, title, inner)


def _located(message: Message) -> Iterator[Look]:
    """A span says only what is formatted, so it is taken to be the next such text."""
    searched: dict[str, int] = {}
    latest = 0
    for span in message.spans:
        if (start := message.text.find(span.text, max(latest, searched.get(span.format, 0)))) >= 0:
            latest, searched[span.format] = start, start + len(span.text)
            yield Look(span.format, start, start + len(span.text))


def _with_entities(text: str, looks: list[Look]) -> Iterator[Markup]:
    edges = sorted({0, len(text), *(edge for look in looks for edge in (look.start, look.end))})
    for start, end in pairwise(edges):
        piece = escape(text[start:end])
        for look in (look for look in looks if look.start <= start < look.end):
            piece = _wrap(look.style, piece, look.detail)
        yield piece


def _with_embeds(text: str, looks: tuple[Look, ...], names: Mapping[int, str]) -> Iterator[Markup]:
    def piece(look: Look) -> Markup:
        own = text[look.start : look.end]
        return _wrap(look.style, own if look.style in _NO_MARKDOWN else _markdown(styled(own), names))

    at = 0
    for embed in (look for look in looks if look.style == "embed"):
        yield _markdown(styled(text[at : embed.start].removesuffix("\n")), names)
        parts = (look for look in looks if look is not embed and embed.start <= look.start < embed.end)
        yield Markup('<span class="as-embed" data-colour="{}">{}</span>').format(
            embed.detail, _JOIN(map(piece, parts))
        )
        at = embed.end + 1
    yield _markdown(styled(text[at:]), names)


def _markdown(parts: Iterable[str | Styled], names: Mapping[int, str]) -> Markup:
    done: list[Markup] = []
    line: tuple[str, int] | None = None
    """The style of the line that is open, and where in `done` it starts."""
    for part in (*parts, None):
        if line and (part is None or (isinstance(part, str) and "\n" in part)):
            rest, _, part = (part or "").partition("\n")
            done[line[1] :], line = [_wrap(line[0], _JOIN([*done[line[1] :], rest]))], None
        if not isinstance(part, Styled):
            done.append(escape(part or ""))
        elif part.style in _OF_A_LINE:
            line = (part.style, len(done))
        elif part.style == "mention":
            done.append(_wrap(part.style, _mentioned(part, names), part.detail))
        else:
            done.append(_wrap(part.style, _markdown(part.parts, names), part.detail))
    return _JOIN(done)


def _mentioned(mention: Styled, names: Mapping[int, str]) -> str:
    sign, id = str(mention.parts[0]), re.sub(r"[^0-9]", "", mention.detail)[:20]
    if not sign:
        return _time(mention.detail)
    unnamed = {"@": "role" if "&" in mention.detail else "user", "#": "channel"}
    return sign + names.get(int(id or 0), unnamed[sign]) if sign in unnamed else sign


def _time(markup: str) -> str:
    """`<t:1767225600:R>`. The app would show it in the reader's own zone and style."""
    try:
        return f"{datetime.fromtimestamp(int(markup.strip('<>').split(':')[1]), UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError, OSError):
        return "an invalid date"
