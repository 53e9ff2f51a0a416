"""From a talk to steps that expect it exactly. Only dates, ids and what differed in a second play stay open.

The explorer and the chat page both record through this.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import count, islice
from typing import Any

import regex

from harness.authoring.toml_writing import literal
from harness.core.markdown import OBJECT
from harness.matrix.checks import texts
from harness.matrix.snapshots import without_holes
from harness.redact import MASK

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ch|il|ust|ber)|[ety])?\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_WEEKDAY = r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
_VOLATILE = regex.compile(
    rf"""
      (?P<id>\b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}\b)
    # Dates.
    | \d{{4}}-\d\d-\d\d(?:T[\d:.+Z-]*[\dZ])?
    | \b(?:\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d\d?/\d\d?/\d\d|\d{{4}}[/.]\d\d?[/.]\d\d?)\b
    | (?<=(?i:\b(?:due|on|by|until|from|date):?\ ))\d\d?[/.]\d\d?\b
    | \b(?:{_DAY}\ +{_MONTH}|{_MONTH}\ +{_DAY})(?:,?\ +\d{{4}})? | \b{_MONTH}\ +\d{{4}}\b
    | (?P<weekday>{_WEEKDAY})
    | \b(?:Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun)(?=,?\ +(?:\d|{_MONTH}))
    # Times of day, and times that something took.
    | \b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[AaPp][Mm]\b)?
    | \b\d+(?:[.,]\d+)?(?=\ ?[mµn]s\b) | \b\d+[.,]\d+(?=\ ?(?:s|secs?|seconds?)\b)
    # Ids.
    | (?P<id>\b(?=[A-Za-z]*[0-9]+[A-Za-z]+[0-9]|[a-f]*[0-9][0-9a-f]*\b)(?![0-9x]+\b)[0-9A-Za-z]{{6,}}\b)
    | (?P<id>(?<![\d.,])\d{{8,}}(?:\.\d+)?)
    | (?<=\#|(?i:\b(?:id|no\.|pid))[\ :_-]{{1,2}})(?P<id>\d+\b)
    # After these words a small number may be an amount, and after `code` a status.
    | (?<=(?i:\b(?:order|ticket|receipt|invoice|job|task))[\ :_-]{{1,2}})(?P<id>\d{{3,}}\b(?![.,]\d))
    | (?<=(?i:\bcode)[\ :_-]{{1,2}})(?P<id>\d{{4,}}\b)
    | (?<=\b[A-Z]{{1,5}}-)(?P<id>\d{{3,}}\b)
    # A mention, and a secret.
    | [@\#]?{OBJECT} | {re.escape(MASK)}
    """,
    regex.VERBOSE,
)
"""Other numbers are kept: a check that fails on a new one says so, and one that takes any does not."""
_ON_THE_CLOCK = r"\d\d?:\d\d(?: ?[AaPp][Mm])?"
_TIMETABLE = re.compile(
    rf"(?:{_WEEKDAY}|{_ON_THE_CLOCK}) ?(?:to|through|until|[-–—]) ?(?:{_WEEKDAY}|{_ON_THE_CLOCK})"
    rf"|\b(?i:every|each) {_WEEKDAY}"
)
"""Days and times that are the same whenever the bot is asked, as in opening hours."""
_SHORTEST_BARE_ID = 3
"""A shorter id, with no `#` or the like before it, is as likely to be an amount."""
_WORDS = re.compile(r"\w+|\W")
_A_LIST_OF_DAYS = 3


@dataclass(frozen=True, slots=True)
class Played:
    step: Mapping[str, Any]
    """As a matrix has it, with no expectations."""
    shown: Sequence[str]
    """The judge's snapshot of the answer."""
    captured: Mapping[str, str] = field(default_factory=dict)
    """The variables that expectations of the user's own set in this step."""
    expected: bool = True
    """False if the user has written the step's snapshot, or has taken it out."""


@dataclass(frozen=True, slots=True, order=True)
class _Hole:
    start: int
    end: int
    is_id: bool = False
    is_words: bool = True
    """It will have as many words the next time."""


def varies(text: str) -> bool:
    """Whether it holds a date or an id."""
    return any(_by_shape(text, typed=""))


def steady_parts(text: str) -> list[str]:
    """What is left between its dates and ids."""
    edges = [0, *(edge for hole in _by_shape(text, typed="") for edge in (hole.start, hole.end)), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def recorded_steps(played: Sequence[Played], again: Sequence[Played] | None = None) -> list[dict[str, Any]]:
    """A step whose answer was empty expects nothing. One whose two answers are unlike expects any reply."""
    names: dict[str, list[str]] = {}
    """The variables for each value of the bot's, one for each of its words."""
    typed, steps = "", []
    for index, each in enumerate(played):
        step: dict[str, Any] = _with_variables(dict(each.step), names)
        typed += "".join(f"{text}\n" for _, text in texts(step))
        others = again[index].shown if again else each.shown
        if len(others) != len(each.shown):
            step |= {"expect": {"reply": True}} if others and each.shown else {}
        elif each.shown and each.expected:
            writer = _Writer(names, typed, played[index:])
            step["expect"] = {"exactly": list(map(writer.write, each.shown, others))}
        names |= {value: [name] for name, value in each.captured.items() if value}
        steps.append(step)
    return steps


def _with_variables(value: Any, names: Mapping[str, list[str]]) -> Any:
    """An id that the bot gave, and that the user then used, is a variable."""
    if isinstance(value, dict):
        return {key: _with_variables(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_variables(inner, names) for inner in value]
    if isinstance(value, str):
        for id in sorted(names, key=len, reverse=True):
            value = _whole_word(id).sub(_variables(names[id]), value)
    return value


def _variables(names: Sequence[str], sign: str = "") -> str:
    return " ".join(f"{{{sign}{name}}}" for name in names)


def _whole_word(word: str) -> re.Pattern[str]:
    """`/done_17` holds 17, and `170` does not."""
    return re.compile(rf"(?<![^\W_])(?<!{{text_){re.escape(word)}(?![^\W_])")


class _Writer:
    """Writes the messages of one step, and adds the ids that they bring to `names`."""

    def __init__(self, names: dict[str, list[str]], typed: str, from_here: Sequence[Played]) -> None:
        self._names, self._known, self._typed, self._from_here = names, dict(names), typed, from_here

    @cached_property
    def _used_later(self) -> str:
        return "\n".join(text for each in self._from_here[1:] for _, text in texts(dict(each.step)))

    @cached_property
    def _shown(self) -> str:
        return "\n".join(text for each in self._from_here for text in each.shown)

    @cached_property
    def _ids(self) -> set[str]:
        """Once a word is known to be an id, it is one wherever it stands."""
        here = self._from_here[0].shown
        new = {
            text[hole.start : hole.end]
            for text in here
            for hole in _by_shape(text, self._typed)
            if hole.is_id
        }
        return {id for id in (*new, *self._known) if len(id) >= _SHORTEST_BARE_ID}

    def write(self, text: str, again: str) -> str:
        repeats = (found for id in self._ids if id in text for found in _whole_word(id).finditer(text))
        holes = [_Hole(*found.span(), is_id=True) for found in repeats]
        pieces, position = [], 0
        for hole in _merged([*holes, *_by_shape(text, self._typed), *_by_difference(text, again)]):
            pieces += [_steady(text[position : hole.start]), self._open(text[hole.start : hole.end], hole)]
            position = hole.end
        return "".join([*pieces, _steady(text[position:])])

    def _open(self, value: str, hole: _Hole) -> str:
        if not hole.is_words:
            return "{*}"
        if value in self._known:
            return _variables(self._known[value])
        pattern, words = _whole_word(value), value.split(" ")
        comes_again = hole.is_id and len(pattern.findall(self._shown)) > 1
        if value.isascii() and all(words) and (comes_again or pattern.search(self._used_later)):
            if value not in self._names:
                self._names[value] = self._new_names(len(words))
            return _variables(self._names[value], "?")
        return re.sub(r"\S+", "{?}", value)

    def _new_names(self, how_many: int) -> list[str]:
        taken = {name for names in self._names.values() for name in names}
        taken |= {name for each in self._from_here for name in each.captured}
        every = (f"id{number}" if number > 1 else "id" for number in count(1))
        return list(islice((name for name in every if name not in taken), how_many))


def _steady(text: str) -> str:
    return without_holes(literal(text))


def _by_shape(text: str, typed: str) -> Iterator[_Hole]:
    """What the user typed will be the same the next time."""
    return (hole for hole in _volatile(text) if not _whole_word(text[hole.start : hole.end]).search(typed))


@lru_cache(maxsize=1024)
def _volatile(text: str) -> list[_Hole]:
    """The chat page asks again about every message whenever one changes."""
    is_a_list = len(set(re.findall(_WEEKDAY, text))) >= _A_LIST_OF_DAYS
    timetables = [range(*found.span()) for found in _TIMETABLE.finditer(text)]
    return [
        _Hole(*found.span(), is_id=bool(found["id"]))
        for found in _VOLATILE.finditer(text)
        if not (found["weekday"] and is_a_list) and not any(found.start() in span for span in timetables)
    ]


def _by_difference(text: str, again: str) -> Iterator[_Hole]:
    if text == again:
        return
    ours, theirs = _WORDS.findall(text), _WORDS.findall(again)
    changes = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    for change, start, end, their_start, their_end in changes:
        if change != "equal":
            before, old, new = "".join(ours[:start]), ours[start:end], theirs[their_start:their_end]
            is_one_word = all(re.fullmatch(r"\S+", "".join(words)) for words in (old, new))
            yield _Hole(len(before), len(before) + len("".join(old)), is_words=is_one_word)


def _merged(holes: Sequence[_Hole]) -> list[_Hole]:
    merged: list[_Hole] = []
    for hole in sorted(holes):
        if merged and hole.start <= (last := merged[-1]).end:
            merged[-1] = _Hole(
                last.start, max(last.end, hole.end), last.is_id or hole.is_id, last.is_words and hole.is_words
            )
        else:
            merged.append(hole)
    return merged
