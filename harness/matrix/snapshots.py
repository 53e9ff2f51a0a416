"""The texts of `expect.exactly`, and their holes.

`{?}` stands for one word, `{*}` for any text, and `{?name}` for a word that becomes a variable.
`{{?}}` and its kin are those characters themselves.
"""

import re
from collections.abc import Sequence

BETWEEN_MESSAGES = "\0"

_HOLE = re.compile(
    r"\{(?P<escaped>\{(?:\*|\?\w*)\})\}|\{(?P<any>\*)\}|\{\?(?P<name>[A-Za-z_]\w*)?\}", re.ASCII
)
_WORD = r"(?!(?:None|null|nil|undefined|NaN|Invalid)\b|<nil>|\[object\b)[^\s\x00]+?"
"""Not what a program prints where it has lost the value."""


def captured_names(texts: Sequence[str]) -> set[str]:
    return {hole["name"] for text in texts for hole in _HOLE.finditer(text) if hole["name"]}


def has_holes(text: str) -> bool:
    return any(not hole["escaped"] for hole in _HOLE.finditer(text))


def without_holes(text: str) -> str:
    """So that nothing in a bot's text is read as a hole."""
    return re.sub(r"\{(?:\*|\?\w*)\}", r"{\g<0>}", text)


def as_pattern(texts: Sequence[str]) -> str:
    """Matches the whole of the messages, joined. A name that stands twice is the same word both times."""
    named: set[str] = set()

    def for_hole(hole: re.Match[str]) -> str:
        if hole["escaped"]:
            return re.escape(hole["escaped"])
        if hole["any"]:
            return r"[^\x00]*?"
        if not (name := hole["name"]):
            return _WORD
        is_new = name not in named
        named.add(name)
        return f"(?P<{name}>{_WORD})" if is_new else f"(?P={name})"

    whole, pieces, position = BETWEEN_MESSAGES.join(texts), [], 0
    for hole in _HOLE.finditer(whole):
        pieces += [re.escape(whole[position : hole.start()]), for_hole(hole)]
        position = hole.end()
    return rf"\A{''.join(pieces)}{re.escape(whole[position:])}\Z"
