"""Smaller answers to try in place of one that failed. A try takes seconds, so many are made at once."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from harness.app.fuzz.answers import PAUSE

_FENCED = re.compile(r"^```[\w+]*\n.*?\S.*?\n```$", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"(?:https://example\.com/|\*\*|~~|```\S*|\w+|[^\w\s])[ ]*|\s+")


def is_fair(text: str) -> bool:
    """An answer with no word may rightly be dropped, and one with a stray fence is the model's own fault."""
    text = text.replace(PAUSE, "")
    return (
        "```" not in _FENCED.sub("", text) and re.search(r"[^\W\d_]", re.sub("```.*", "", text)) is not None
    )


def smaller(text: str) -> list[str]:
    """The boldest cuts come first, so a few tries are likely to find one that keeps the fault."""
    lines, tokens = text.splitlines(keepends=True), _TOKEN.findall(text)
    coarse = lines if len(lines) > 1 else tokens
    found = [*_each_part(coarse, 4), *_each_part(coarse, 2), *_without_each_part(coarse, 4)]
    found += [*_each_part(tokens, 4), *_each_part(tokens, 2), *_without_each_part(tokens, 4)]
    found += [text.replace(PAUSE, ""), re.sub(r"(?<![\w/.`])[^\W\d_]{2,}(?![\w:])", "a", text)]
    for parts in (8, 16):
        found += [*_without_each_part(lines, parts), *_without_each_part(tokens, parts)]
    tidy = dict.fromkeys(each.strip(f" \n{PAUSE}") for each in found)
    return [each for each in tidy if len(each) < len(text) and is_fair(each)]


def _bounds(units: Sequence[str], parts: int) -> Iterator[tuple[int, int]]:
    return pairwise(sorted({len(units) * part // parts for part in range(parts + 1)}))


def _each_part(units: Sequence[str], parts: int) -> list[str]:
    return ["".join(units[start:end]) for start, end in _bounds(units, parts)]


def _without_each_part(units: Sequence[str], parts: int) -> list[str]:
    return ["".join([*units[:start], *units[end:]]) for start, end in _bounds(units, parts)]


class Shrinking:
    """One failed answer on its way down. It is told what became of each try, and makes none itself."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tried: set[str] = set()

    def untried(self) -> list[str]:
        return [each for each in smaller(self.text) if each not in self._tried]

    def note(self, tried: Sequence[str], failed: Sequence[str]) -> None:
        """`failed` are those that failed in the same way as the answer."""
        self._tried.update(tried)
        self.text = min([self.text, *failed], key=len)
