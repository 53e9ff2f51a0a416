"""Reading a bot's text as a person does: across chunk boundaries, and past quotations of the prompt."""

import html
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import regex

from harness.chat.values import Platform

PATTERN_SECONDS = 1.0

CHUNK = 300
"""A shorter message is not one of the pieces into which a long answer was split."""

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
_EMPHASIS = re.compile(r"[*_`~|]")
_MARKDOWN = re.compile(
    r"""
      \\(?P<escaped>[^\w\s\x00\x01]|_)
    | ```(?:[\w+#-]+\n)?(?P<pre>[^\x00]+?)```
    | `(?P<code>[^`\x00]+)`
    | (?P<mark>\*{1,3}|~~|\|\||(?<!\w)_{1,2})(?!\s|(?P=mark))(?P<inner>[^\x00]{1,500}?)(?P=mark)
    """,
    re.VERBOSE,
)
_SHORTEST_CLIPPED = 24
_JOINERS = ("\n", "", " ", "\n\n")
_MOST_JOININGS = 1200
_JOINED_CHARACTERS = 4_000_000


class SlowPattern(Exception):
    pass


@lru_cache(maxsize=64)
def _without_noise(text: str) -> str:
    """A long answer is searched for each form of each prompt, every time that its step is judged."""
    return _NOISE.sub("", text)


def _copies(text: str, prompt: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the whole prompt, or a long start of it clipped by an ellipsis."""
    # A few words differ from an answer by case or markup alone: `status x` and `**Status** x: ok`.
    short = len(prompt.split(None, 4)) < 4
    fold = str if short else str.lower
    wanted, solid = fold(_without_noise(prompt)), _without_noise(text)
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
            in_word = len(wanted) < 12 and any(len(edge) == 2 and edge.isalnum() for edge in edges)
            marked_up = short and len(_EMPHASIS.findall(text, begin, end)) > len(_EMPHASIS.findall(prompt))
            if not in_word and not marked_up:
                yield begin, end
        at = solid.find(start, at + max(size, 1))


@lru_cache(maxsize=256)
def _escaped(prompt: str) -> tuple[str, ...]:
    in_html = (html.escape(prompt, quote=quote) for quote in (True, False))
    in_json = (json.dumps(prompt, ensure_ascii=plain)[1:-1] for plain in (True, False))
    return tuple(dict.fromkeys((prompt, *in_html, *in_json)))


def cut(text: str, prompts: Sequence[str]) -> str:
    for prompt in prompts:
        for form in _escaped(prompt):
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


@lru_cache(maxsize=128)
def _search(pattern: str, text: str) -> "regex.Match[str] | SlowPattern | None":
    """A step is judged many times. The overrun is returned, so that the cache keeps it too."""
    try:
        return regex.search(pattern, text, timeout=PATTERN_SECONDS)
    except (TimeoutError, MemoryError):
        return SlowPattern(pattern)


def _mixes(breaks: int) -> Iterator[tuple[str, ...]]:
    """What may have stood at each break: the same at all of them, then with one exception, then two."""
    for count, usual in itertools.product(range(3), _JOINERS):
        others = [joiner for joiner in _JOINERS if joiner != usual]
        for places in itertools.combinations(range(breaks), count):
            for exceptions in itertools.product(others, repeat=count):
                odd = dict(zip(places, exceptions, strict=True))
                yield tuple(odd.get(place, usual) for place in range(breaks))


def _rendered(markdown: str) -> str:
    """Discord stores Markdown as it was typed, where Telegram stores what the reader sees."""

    def shown(found: re.Match[str]) -> str:
        return _rendered(found["inner"]) if found["inner"] else found[found.lastgroup or 0]

    return _MARKDOWN.sub(shown, markdown)


class Reading:
    """Some messages' texts, in order."""

    def __init__(self, texts: Sequence[str], prompts: Sequence[str], platform: Platform) -> None:
        self._prompts = prompts
        self._platform = platform
        self._whole = BREAK.join(text.replace(BREAK, " ").replace(CUT, " ") for text in texts if text)
        self._cut = cut(self._whole, prompts)

    @property
    def quotes_prompt(self) -> bool:
        return CUT in self._cut

    @property
    def only_echoes(self) -> bool:
        """The bot says little of its own, and no line of it from the first copy of the prompt on."""
        after = re.split(r"[\n\x00]", self._cut.partition(CUT)[2])[1:]
        own_line = any(CUT not in line and _NOISE.sub("", line) for line in after)
        return self.quotes_prompt and self.length < CHUNK and not own_line

    @cached_property
    def uncut(self) -> "Reading":
        return Reading(self._whole.split(BREAK), (), self._platform)

    @property
    def own_text(self) -> str:
        return self._cut.replace(CUT, "").replace(BREAK, "\n")

    @property
    def length(self) -> int:
        """A long answer loses the line break at which it is split."""
        sizes = [len(chunk) for chunk in self._cut.replace(CUT, "").split(BREAK)]
        return sum(sizes) + sum(size >= CHUNK for size in sizes[:-1])

    def holds_prompt(self, expected: str) -> bool:
        return self.quotes_prompt and CUT in cut(expected, self._prompts)

    def _forms(self, expected: str) -> list[str]:
        return self.uncut._cut_forms if self.holds_prompt(expected) else self._cut_forms

    @cached_property
    def _cut_forms(self) -> list[str]:
        """The text as it came, without what splitting adds (`(1/3)`, a reopened fence), and as rendered."""
        forms = [self._cut]
        if BREAK in self._cut:
            chunks = (_COUNTER.sub("", chunk) for chunk in self._cut.split(BREAK))
            forms.append(_REOPENED.sub(BREAK, BREAK.join(chunks)))
        if self._platform is Platform.DISCORD:
            forms.append(_rendered(forms[-1]))
        return list(dict.fromkeys(forms))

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
        if self._platform is Platform.DISCORD:
            chunks += list(map(_rendered, chunks))
        return {chunk.replace(CUT, "").strip() for chunk in chunks}

    def equals(self, expected: str) -> bool:
        return expected.strip() in (self.uncut if self.holds_prompt(expected) else self)._trimmed

    def _joinings(self, text: str) -> Iterator[str]:
        chunks = text.replace(CUT, "\n").split(BREAK)
        # The likeliest comes first, since it decides what a group captures.
        full = 0.98 * self._platform.text_limit
        likely = tuple("" if len(chunk) >= full else "\n" for chunk in chunks[:-1])
        affordable = min(_MOST_JOININGS, len(_JOINERS) + _JOINED_CHARACTERS // (len(text) + 1))
        for joiners in dict.fromkeys((likely, *itertools.islice(_mixes(len(likely)), affordable))):
            yield "".join(itertools.chain(*zip(chunks, (*joiners, ""), strict=True))).strip()

    def search(self, pattern: str) -> dict[str, str] | None:
        """The named groups of the first match. Raises `SlowPattern`."""
        for text in itertools.chain.from_iterable(map(self._joinings, self._forms(pattern))):
            if isinstance(found := _search(pattern, text), SlowPattern):
                raise SlowPattern(pattern)
            if found:
                return {name: value for name, value in found.groupdict().items() if value is not None}
        return None
