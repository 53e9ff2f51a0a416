"""Reading a bot's text as a person does: as the app shows it, across messages, and past echoes."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import regex

from harness.core.markdown import OBJECT
from harness.core.platforms import PlatformRules
from harness.judge.echoes import BREAK, CUT, cut, openings, without_noise

PATTERN_SECONDS = 1.0

CHUNK = 300
"""A shorter message is not one of the pieces into which a long answer was split."""

# Joiners stay, since they change how their neighbours look.
_UNSEEN = re.compile(r"[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe0e\ufe0f\ufeff]")
_SPACES = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f]")
_QUOTED = re.compile(r"""(?:(?:^|(?<=\s))[>"'“‘«*_`(\[]+\s*)?\x01(?:["'”’»*_`)\]]+|\s*```)?""")
_LEAD_IN = re.compile(r"\A[^\n\x01]{0,40}:\s*\x01|^[^\n\x01]{0,40}: *\x01", re.MULTILINE)
_COUNTER = re.compile(r"\A[(\[]\d+/\d+[)\]]\s*|\s*[(\[]\d+/\d+[)\]]\Z")
_NAMES_HIDDEN = re.compile(r"<\\?[@#:/]|<a\??:|<t:|http|:\\?/\\?/")
_OTHER_NONCE = "yuoyuoyuoy"
"""Shares no character with any nonce."""
_JOINERS = ("\n", "", " ", "\n\n")
_MOST_JOININGS = 1200
_JOINED_CHARACTERS = 4_000_000


class SlowPattern(Exception):
    pass


def normal(text: str) -> str:
    """Texts that look the same are made the same."""
    return text if text.isascii() else unicodedata.normalize("NFC", _SPACES.sub(" ", _UNSEEN.sub("", text)))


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


def find(pattern: str, text: str) -> "regex.Match[str] | None":
    """For a pattern that a user wrote. Raises `SlowPattern`."""
    if isinstance(found := _search(pattern, text), SlowPattern):
        raise SlowPattern(pattern)
    return found


def _mixes(breaks: int) -> Iterator[tuple[str, ...]]:
    """What may have stood at each break: the same at all of them, then with one exception, then two."""
    for count, usual in itertools.product(range(3), _JOINERS):
        others = [joiner for joiner in _JOINERS if joiner != usual]
        for places in itertools.combinations(range(breaks), count):
            for exceptions in itertools.product(others, repeat=count):
                odd = dict(zip(places, exceptions, strict=True))
                yield tuple(odd.get(place, usual) for place in range(breaks))


@lru_cache(maxsize=4096)
def _openings(prompt: str) -> tuple[str, ...]:
    return openings(normal(prompt))


class Openings:
    """A long check has many prompts, and few texts hold even the start of one."""

    def __init__(self, prompts: Sequence[str]) -> None:
        self._starts = [(start, prompt) for prompt in prompts for start in _openings(prompt)]

    def found_in(self, texts: Sequence[str]) -> list[str]:
        solid = without_noise(normal(BREAK.join(texts))).casefold()
        return list(dict.fromkeys([prompt for start, prompt in self._starts if start in solid]))


@dataclass(frozen=True, eq=False)
class Reading:
    """Some messages' texts, in order.

    An expected text is looked for in what the app shows, and also in the markup as it was typed. A nonce,
    a mention or a hidden address counts only for an expectation that names the whole of it.
    """

    texts: Sequence[str]
    rules: PlatformRules
    prompts: Sequence[str] = ()
    nonces: Sequence[str] = ()
    everything: bool = False
    """For forbidden text: also inside ids and hidden addresses, and across any two messages."""

    @cached_property
    def _kept(self) -> list[str]:
        return [text.replace(BREAK, " ").replace(CUT, " ") for text in self.texts if text]

    @cached_property
    def _cut(self) -> str:
        return cut(normal(BREAK.join(self._kept)), list(map(normal, self.prompts)))

    @cached_property
    def _shown(self) -> list[str]:
        return [self.rules.show(chunk).text for chunk in self._cut.split(BREAK)]

    @cached_property
    def _hidden(self) -> list[str]:
        pieces = {piece for chunk in self._cut.split(BREAK) for piece in self.rules.show(chunk).hidden}
        return [] if self.everything else sorted(pieces, key=len, reverse=True)

    @property
    def quotes_prompt(self) -> bool:
        return CUT in self._cut

    @property
    def only_echoes(self) -> bool:
        """The bot says little of its own, and no line of it from the first copy of the prompt on."""
        after = re.split(r"[\n\x00]", self._cut.partition(CUT)[2])[1:]
        own_line = any(CUT not in line and without_noise(line) for line in after)
        return self.quotes_prompt and self.length < CHUNK and not own_line

    @cached_property
    def uncut(self) -> "Reading":
        return replace(self, prompts=())

    @property
    def own_text(self) -> str:
        """As it was typed, but for copies of the prompt."""
        return cut(BREAK.join(self._kept), self.prompts).replace(CUT, "").replace(BREAK, "\n")

    @cached_property
    def text(self) -> str:
        """As it is shown, but for copies of the prompt."""
        return "\n".join(self._shown).replace(CUT, "")

    @property
    def length(self) -> int:
        """A long answer loses the line break at which it is split."""
        sizes = [len(chunk) - chunk.count(CUT) for chunk in self._shown]
        return sum(sizes) + sum(size >= CHUNK for size in sizes[:-1])

    def holds_prompt(self, expected: str) -> bool:
        return self.quotes_prompt and CUT in cut(normal(expected), list(map(normal, self.prompts)))

    @cached_property
    def _joined(self) -> list[str]:
        """As shown and as typed, each also without counters such as `(1/3)`."""
        # Only a long message can have been cut in the middle of a word.
        ends = ["" if len(text) >= CHUNK or self.everything else "\n" for text in self._kept[:-1]]
        forms = [self._shown, self._cut.split(BREAK)]
        forms += [[_COUNTER.sub("", chunk) for chunk in form] for form in forms if ends]
        return list(dict.fromkeys(BREAK.join(map(str.__add__, form, (*ends, ""))) for form in forms))

    def _forms(self, expected: str, *, pattern: bool = False) -> list[str]:
        reading = self.uncut if self.holds_prompt(expected) else self
        if pattern:
            unnamed = [] if _NAMES_HIDDEN.search(expected) else reading._hidden
        else:
            unnamed = [piece for piece in (*reading._hidden, *self.nonces) if piece not in expected]
        forms = reading._joined
        for piece in unnamed:
            # An address that is hidden behind a word may also stand in the open.
            veiled = forms if piece in self.nonces else forms[1:]
            forms = [*forms[: -len(veiled) or None], *(form.replace(piece, OBJECT) for form in veiled)]
        return forms

    def contains(self, needle: str) -> bool:
        needle = normal(needle) or needle
        return any(needle in text or _find(text, needle) >= 0 for text in self._forms(needle))

    def count(self, needle: str) -> int:
        return max(text.count(normal(needle) or needle) for text in self._forms(normal(needle)))

    def in_order(self, needles: Sequence[str]) -> int:
        """How many of the needles, from the first, appear one after another."""

        def run(text: str) -> int:
            position = 0
            for found, needle in enumerate(needles):
                if (position := _find(text, normal(needle), position)) < 0:
                    return found
            return len(needles)

        return max(map(run, self._forms(normal(needles[0]))))

    @cached_property
    def _trimmed(self) -> set[str]:
        chunks = [_QUOTED.sub(CUT, chunk) for chunk in self._cut.split(BREAK)]
        chunks += [_LEAD_IN.sub(CUT, chunk) for chunk in chunks if CUT in chunk]
        chunks += [self.rules.show(chunk).text for chunk in chunks]
        return {chunk.replace(CUT, "").strip() for chunk in chunks}

    def equals(self, expected: str) -> bool:
        wanted = normal(expected).strip()
        return bool(wanted) and wanted in (self.uncut if self.holds_prompt(expected) else self)._trimmed

    def _joinings(self, text: str) -> Iterator[str]:
        chunks = text.split(BREAK)
        short = [chunk.endswith("\n") for chunk in chunks]
        chunks = [chunk.removesuffix("\n").replace(CUT, "\n") for chunk in chunks]
        # The likeliest comes first, since it decides what a group captures.
        full = 0.98 * self.rules.text_limit
        likely = tuple("" if len(chunk) >= full else "\n" for chunk in chunks[:-1])
        affordable = min(_MOST_JOININGS, len(_JOINERS) + _JOINED_CHARACTERS // (len(text) + 1))
        for joiners in dict.fromkeys((likely, *itertools.islice(_mixes(len(likely)), affordable))):
            ends = (*(joiner or "\n" * whole for joiner, whole in zip(joiners, short, strict=False)), "")
            yield "".join(map(str.__add__, chunks, ends)).strip()

    def search(self, pattern: str) -> dict[str, str] | None:
        """The named groups of the first match. Raises `SlowPattern`."""
        pattern = normal(re.sub(f"{_UNSEEN.pattern}[?*]", "", pattern))
        for text in itertools.chain.from_iterable(map(self._joinings, self._forms(pattern, pattern=True))):
            # What matches only thanks to this nonce's own letters and digits is no evidence.
            other = text
            for nonce in (nonce for nonce in self.nonces if nonce not in pattern):
                other = other.replace(nonce, _OTHER_NONCE[: len(nonce)])
            if (found := find(pattern, other)) and find(pattern, text):
                groups = (name for name, value in found.groupdict().items() if value is not None)
                return {name: text[slice(*found.span(name))] for name in groups}
        return None
