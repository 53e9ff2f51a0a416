"""Finding copies of a prompt in a bot's text, however they are quoted, escaped or clipped."""

import html
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

BREAK = "\x00"
"""Stands between two messages."""
CUT = "\x01"
"""Stands where a copy of the prompt was."""

# What quoting, escaping, rendering and chunking add to a copy or take from it.
_NOISE = re.compile(r"[\s*_`~|\\>\x00\u200b-\u200f\u2060]+")
_SOLID = re.compile(r"[^\s*_`~|\\>\x00\u200b-\u200f\u2060]")
_EMPHASIS = re.compile(r"[*_`~|]")
_SHORTEST_CLIPPED = 24
_COMMAND = re.compile(r"[/!?$.%&+;-](\w+ .+)")
_NOT_UNDERSTOOD = re.compile(
    r"\b(?:un(?:known|recogni[sz]ed|supported)|invalid|no such) (?:command|input|option|action|request)"
    r"|\bcommand not (?:found|recogni[sz]ed)|(?:n['’]t|not) (?:understand|understood|recogni[sz]e)"
    r"|\bnot a (?:valid |known )?command",
    re.IGNORECASE,
)


@lru_cache(maxsize=64)
def without_noise(text: str) -> str:
    """A long answer is searched for each form of each prompt, every time that its step is judged."""
    return _NOISE.sub("", text)


def _copies(text: str, prompt: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the whole prompt, or a long start of it clipped by an ellipsis."""
    # A few words differ from an answer by case or markup alone: `status x` and `**Status** x: ok`.
    short = len(prompt.split(None, 4)) < 4
    fold = str if short else str.lower
    wanted, solid = fold(without_noise(prompt)), without_noise(text)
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


def openings(prompt: str) -> tuple[str, ...]:
    """Every copy of the prompt holds one of these, once its noise is gone and its case is folded."""
    return tuple({without_noise(form)[:_SHORTEST_CLIPPED].casefold() for form in _escaped(prompt)})


def cut(text: str, prompts: Sequence[str]) -> str:
    for prompt in prompts:
        for form in _escaped(prompt):
            kept, position = [], 0
            for begin, end in _copies(text, form):
                kept += [text[position:begin], CUT, BREAK * text.count(BREAK, begin, end)]
                position = end
            text = "".join(kept) + text[position:]
    return text


def throws_back(text: str, prompt: str, part: str) -> bool:
    """Whether the text holds this part of the prompt only as something that the bot did not understand."""
    line = next((line for line in text.splitlines() if part in line), "")
    if _NOT_UNDERSTOOD.search(line.replace(part, " ")) and not _NOT_UNDERSTOOD.search(prompt):
        return True
    # In any language: the whole command, without its prefix, after a colon or in quotes.
    command = _COMMAND.fullmatch(prompt)
    return bool(command and re.search(rf"""[:"'“«`]\s*{re.escape(command[1])}""", line))
