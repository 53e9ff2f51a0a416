"""What Discord's clients show for a message's Markdown. The driver and the judge both read it here.

Like them, it reads from left to right and takes the first rule that fits, so nothing is formatted inside
code, an escape or a URL.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from harness.core.values import Format, Span

OBJECT = "\ufffc"
"""Stands for what the app draws from an id, such as a member's name."""

_RULES = re.compile(
    r"""
      \\(?P<escaped>[^\w\s\x00\x01]|_)
    | ```(?:[\w+\-.\#]+\n)?(?P<pre>.+?)```
    | (?P<ticks>`{1,2})(?!`)(?P<code>.*?[^`])(?P=ticks)(?!`)
    | \[(?P<masked>(?:\[[^\[\]]*\]|[^\[\]])+)\]
      \(\s*<?(?P<address>https?://(?:[^\s()<>]|\([^\s()]*\))+)>?(?:\s+"[^"]*")?\s*\)
    | <(?P<bracketed>https?://[^\s>]+)>
    | (?P<url>https?://[^\s<]+[^<.,:;"')\]\s])
    | <(?:a?(?P<emoji>:\w+:)|(?P<command>/[\w -]+):)\d+>
    | <(?P<sigil>@|\#|(?=t:))(?:[!&]?\d+|t:-?\d+(?::\w)?)>
    | (?P<block>^(?:\ *>(?:>>)?\ (?:(?:\#{1,3}|-\#)\ +)?|(?:\#{1,3}|-\#)\ +))
    | \*\*(?P<bold>(?:\\.|[^\\])+?)\*\*(?!\*)
    | __(?P<underline>(?:\\.|[^\\])+?)__(?!_)
    | \*(?=\S)(?P<starred>(?:\*\*|\\.|\s+(?:\\.|[^\s*\\]|\*\*)|[^\s*\\])+?)\*(?!\*)
    | (?<![0-9A-Za-z_])_(?P<underscored>(?:__|\\.|[^\\_])+?)_(?![0-9A-Za-z_])
    | ~~(?P<struck>.+?)~~
    | \|\|(?P<spoiler>.+?)\|\|
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LITERAL = {"pre": Format.PRE, "code": Format.CODE, "url": Format.LINK, "bracketed": Format.LINK}
_NESTING = {
    "masked": Format.LINK,
    "bold": Format.BOLD,
    "starred": Format.ITALIC,
    "underscored": Format.ITALIC,
    **dict.fromkeys(("underline", "struck", "spoiler")),
}
_DEEPEST = 8


@dataclass(frozen=True, slots=True)
class Shown:
    text: str
    spans: tuple[Span, ...] = ()
    hidden: tuple[str, ...] = ()
    """The mentions and addresses that were typed and are not shown."""


@lru_cache(maxsize=512)
def render(markdown: str) -> Shown:
    spans: list[Span] = []
    hidden: list[str] = []

    def shown(match: re.Match[str], depth: int) -> str:
        rule = "masked" if match["masked"] else str(match.lastgroup)
        if rule in ("masked", "emoji", "command", "sigil"):
            hidden.append(match["address"] or match[0])
        if rule in _NESTING:
            text = walk(match[rule], depth + 1)
        else:
            text = {"block": "", "sigil": match[rule] + OBJECT}.get(rule, match[rule].strip("\n"))
        if (style := _LITERAL.get(rule) or _NESTING.get(rule)) and text.strip():
            spans.append(Span(style, text))
        return text

    def walk(text: str, depth: int) -> str:
        return _RULES.sub(lambda match: shown(match, depth), text) if depth < _DEEPEST else text

    return Shown(walk(markdown, 0), tuple(spans), tuple(hidden))


def spans_of(markdown: str) -> list[Span]:
    return list(render(markdown).spans)


@dataclass(frozen=True, slots=True)
class Styled:
    """For drawing. A `quote`, `heading` or `small` has no parts: it styles the rest of its line."""

    style: str
    parts: tuple["str | Styled", ...] = ()
    detail: str = ""
    """A link's address, or the markup of what the app draws from an id."""


_STYLES = {"masked": "link", "url": "link", "bracketed": "link", "starred": "italic", "underscored": "italic"}


def styled(markdown: str, depth: int = 0) -> list[str | Styled]:
    parts: list[str | Styled] = []
    at = 0
    for match in _RULES.finditer(markdown) if depth < _DEEPEST else ():
        rule = "masked" if match["masked"] else str(match.lastgroup)
        parts.append(markdown[at : match.start()])
        at, text = match.end(), match[rule].strip("\n")
        if rule in _NESTING:
            inner = tuple(styled(match[rule], depth + 1))
            parts.append(Styled(_STYLES.get(rule, rule), inner, match["address"] or ""))
        elif rule == "block":
            parts.append(Styled("quote" if ">" in text else "small" if "-" in text else "heading"))
        elif rule in ("sigil", "command"):
            parts.append(Styled("mention", (text,), match[0]))
        else:
            parts.append(Styled(_STYLES.get(rule, rule), (text,)) if rule in _LITERAL else text)
    return [*parts, markdown[at:]]
