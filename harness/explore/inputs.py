"""What real users type: a fitting value for a question, and the values that bots do not expect."""

import re

from harness.core.values import Platform
from harness.explore.moves import Kind

WORD, NUMBER = "abc", "12"

_BY_SUBJECT = (
    (r"\bdate\b|\bday\b|yyyy", "2030-01-15"),
    (r"hh:mm|\bclock\b", "12:30"),
    (r"\btime\b|duration|delay|\bwhen\b|interval", "5m"),
    (r"\burl\b|\blink\b", "https://example.com/a"),
    (r"e-?mail", "ann@example.com"),
    (r"phone", "+15550100"),
    (r"\bid\b|index|\bpage\b|\bn\b", "1"),
    (r"amount|number|\bnum\b|count|price|cost|\bage\b|\bbet\b|how m|minutes|seconds", NUMBER),
)

COMMON_COMMANDS = (
    *("start", "help", "settings", "menu", "list", "add", "new", "show", "delete", "remove", "cancel"),
    *("stop", "reset", "status", "stats", "info", "about", "ping", "history", "search", "report", "export"),
    *("summary", "total", "balance", "profile", "me", "top", "today", "all", "get", "set", "edit", "clear"),
    *("undo", "done", "subscribe", "unsubscribe", "remind", "language", "admin", "config", "rules", "id"),
)
"""Tried on every bot, since many a help text leaves some out."""


def fitting_value(subject: str) -> str:
    """For an option's name, a placeholder, a field's label or a question."""
    words = re.sub(r"[_-]", " ", subject).lower()
    return next((value for pattern, value in _BY_SUBJECT if re.search(pattern, words)), WORD)


def odd_values(platform: Platform, *, typed: bool = True) -> list[tuple[Kind, str]]:
    """`typed` is a message. An option or a modal's field may be longer than Discord lets a message be."""
    if platform is Platform.TELEGRAM:
        lengths = [2100, 4040]
    else:
        lengths = [300, 1100, 1950] if typed else [300, 1100, 1950, 3000]
    markup = ["a_b *c [d `e <f> &g", '😀 Zoë\'s "ü" \\ %s']
    markup += ["@everyone"] if platform is Platform.DISCORD else []
    return [
        *((Kind.WRONG, value) for value in (WORD, "0", "-1", "1.5", "9" * 20)),
        *((Kind.MARKUP, value) for value in markup),
        *((Kind.LONG, f"{{text_{length}}}") for length in lengths),
    ]
