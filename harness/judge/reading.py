"""Reading a bot's text as a person does: across chunk boundaries, and past quotations of the prompt."""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import regex

PATTERN_SECONDS = 1.0

BREAK = "\x00"
"""Stands between two messages."""
CUT = "\x01"
"""Stands where a copy of the prompt was."""

# What quoting, escaping, rendering and chunking add to a copy or take from it.
_NOISE = re.compile(r"[\s*_`~|\\>\x00\u200b-\u200f\u2060]+")
_SOLID = re.compile(r"[^\s*_`~|\\>\x00\u200b-\u200f\u2060]")
_QUOTED = re.compile(r"""(?:(?:^|(?<=\s))[>"'“‘«*_`(\[]+\s*)?\x01(?:["'”’»*_`)\]]+|\s*```)?""")
_LEAD_IN = re.compile(r"\A[^\n\x01]{0,40}:\s*\x01|^[^\n\x01]{0,40}: *\x01", re.MULTILINE)
_COUNTER = re.compile(r"\A[(\[]\d+/\d+[)\]]\s*|\s*[(\[]\d+/\d+[)\]]\Z")
_REOPENED = re.compile(r"\n?```\x00```\w*\n")
_SHORTEST_CLIPPED = 24
_JOINERS = ("\n", "", " ", "\n\n")
_MOST_MIXED_BREAKS = 3


class SlowPattern(Exception):
    pass


def _copies(text: str, prompt: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the whole prompt, or a long start of it clipped by an ellipsis."""
    # One or two words differ from an answer by their case alone: `status x` and `Status x: ok`.
    fold = str.lower if len(prompt.split(None, 4)) >= 4 else str
    wanted, solid = fold(_NOISE.sub("", prompt)), _NOISE.sub("", text)
    if len(folded := fold(solid)) == len(solid):
        solid = folded
    start = wanted[:_SHORTEST_CLIPPED]
    if not start or start not in solid:
        return
    index = [found.start() for found in _SOLID.finditer(text)]
    at = solid.find(start)
    while at >= 0:
        size = len(wanted)
        if not solid.startswith(wanted, at):
            size = next(n for n in itertools.count() if solid[at + n : at + n + 1] != wanted[n])
            clipped = solid.startswith(("…", "..."), at + size) or solid.startswith("...", at + size - 1)
            size = size if clipped else 0
        if size:
            begin, end = index[at], index[at + size - 1] + 1
            edges = (text[max(begin - 1, 0) : begin + 1], text[end - 1 : end + 1])
            # A short prompt is not a copy when it is part of a word: `hi` in `this`.
            if len(wanted) >= 12 or not any(len(edge) == 2 and edge.isalnum() for edge in edges):
                yield begin, end
        at = solid.find(start, at + max(size, 1))


def cut(text: str, prompts: Sequence[str]) -> str:
    for prompt in prompts:
        for form in dict.fromkeys((prompt, html.escape(prompt), html.escape(prompt, quote=False))):
            kept, position = [], 0
            for begin, end in _copies(text, form):
                kept += [text[position:begin], CUT, BREAK * text.count(BREAK, begin, end)]
                position = end
            text = "".join(kept) + text[position:]
    return text


@lru_cache(maxsize=256)
def _across_breaks(needle: str) -> re.Pattern[str]:
    """A break may fall inside a word, or take the place of the white space at which a chunk ended."""
    parts = [
        rf"(?:{re.escape(part)}|\s*+\x00[\s\x00]*+)" if part.isspace() else "\x00?".join(map(re.escape, part))
        for part in re.findall(r"\s+|\S+", needle)
    ]
    return re.compile("\x00?".join(parts))


def _find(text: str, needle: str, start: int = 0) -> int:
    """The end of the first occurrence, or -1."""
    at = text.find(needle, start)
    if at >= 0 and BREAK not in text[start:at]:
        return at + len(needle)
    if BREAK in text and "".join(needle.split()) in "".join(text[start:].replace(BREAK, "").split()):
        found = _across_breaks(needle).search(text, start)
        return found.end() if found else -1
    return -1 if at < 0 else at + len(needle)


class Reading:
    """Some messages' texts, in order."""

    def __init__(self, texts: Sequence[str], prompts: Sequence[str], limit: int) -> None:
        self._prompts = prompts
        self._limit = limit
        self._whole = BREAK.join(text.replace(BREAK, " ").replace(CUT, " ") for text in texts if text)
        self._cut = cut(self._whole, prompts)

    @property
    def quotes_prompt(self) -> bool:
        return CUT in self._cut

    @property
    def only_echoes(self) -> bool:
        """From the first copy of the prompt on, no line is the bot's own."""
        after = re.split(r"[\n\x00]", self._cut.partition(CUT)[2])[1:]
        return self.quotes_prompt and not any(CUT not in line and _NOISE.sub("", line) for line in after)

    @property
    def own_text(self) -> str:
        return self._cut.replace(CUT, "").replace(BREAK, "\n")

    @property
    def length(self) -> int:
        return len(self._cut) - self._cut.count(BREAK) - self._cut.count(CUT)

    def holds_prompt(self, expected: str) -> bool:
        return self.quotes_prompt and CUT in cut(expected, self._prompts)

    def _forms(self, expected: str) -> list[str]:
        """The text as it came, and without what a bot adds when it splits: `(1/3)`, a reopened fence."""
        text = self._whole if self.holds_prompt(expected) else self._cut
        if BREAK not in text:
            return [text]
        bare = _REOPENED.sub(BREAK, BREAK.join(_COUNTER.sub("", chunk) for chunk in text.split(BREAK)))
        return [text] if bare == text else [text, bare]

    def contains(self, needle: str) -> bool:
        return any(needle in text or _find(text, needle) >= 0 for text in self._forms(needle))

    def count(self, needle: str) -> int:
        return self._forms(needle)[0].count(needle)

    def in_order(self, needles: Sequence[str]) -> int:
        """How many of the needles, from the first, appear one after another."""

        def run(text: str) -> int:
            position = 0
            for found, needle in enumerate(needles):
                if (position := _find(text, needle, position)) < 0:
                    return found
            return len(needles)

        return max(map(run, self._forms(needles[0])))

    @cached_property
    def _trimmed(self) -> set[str]:
        chunks = [_QUOTED.sub(CUT, chunk) for chunk in self._cut.split(BREAK)]
        chunks += [_LEAD_IN.sub(CUT, chunk) for chunk in chunks if CUT in chunk]
        return {chunk.replace(CUT, "").strip() for chunk in chunks}

    def equals(self, expected: str) -> bool:
        if self.holds_prompt(expected):
            return expected.strip() in map(str.strip, self._whole.split(BREAK))
        return expected.strip() in self._trimmed

    def _joinings(self, text: str) -> Iterator[str]:
        chunks = text.replace(CUT, "\n").split(BREAK)
        breaks = len(chunks) - 1
        # The likeliest comes first, since it decides what a group captures.
        likely = tuple("" if len(chunk) >= 0.98 * self._limit else "\n" for chunk in chunks[:-1])
        others: Iterator[tuple[str, ...]] = (
            itertools.product(_JOINERS, repeat=breaks)
            if breaks <= _MOST_MIXED_BREAKS
            else ((joiner,) * breaks for joiner in _JOINERS)
        )
        for joiners in dict.fromkeys((likely, *others)):
            yield "".join(itertools.chain(*zip(chunks, (*joiners, ""), strict=True))).strip()

    def search(self, pattern: str) -> dict[str, str] | None:
        """The named groups of the first match. Raises `SlowPattern`."""
        for text in itertools.chain.from_iterable(map(self._joinings, self._forms(pattern))):
            try:
                found = regex.search(pattern, text, timeout=PATTERN_SECONDS)
            except (TimeoutError, MemoryError):
                raise SlowPattern(pattern) from None
            if found:
                return {name: value for name, value in found.groupdict().items() if value is not None}
        return None
