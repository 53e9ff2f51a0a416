"""`expect.as_said`: whether a chat shows what the model said.

A relay may lay the model's Markdown out in any faithful way. So what is compared is what every faithful
way keeps: the words in their order, the code letter for letter, and the formats that the platform has.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex

from harness.core.values import Format, Message
from harness.judge.reading import CHUNK, Reading, normal

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Markup characters come and go with the layout, so they count only where they can be nothing else.
_WORD = regex.compile(
    r"[\p{L}\p{M}\p{N}]+(?:_[\p{L}\p{M}\p{N}]+)*|[<&%$@^{}?]|(?![─-◿☐-☒\ufffc])[\p{So}\p{Sc}]"
)
_MARKS = re.compile(r"(?<=\S)[*~`\\]+|[*~`\\]+(?=\S)")
_LAYOUT = re.compile(r"\A\[[ xX]\] |&#?\w+;")
"""A task's box, and an entity, which one relay decodes and another does not."""
REASONING = re.compile(r"<(think|thinking)>(.*?)</\1>", re.DOTALL)
_FORMATS = {"strong_open": Format.BOLD, "em_open": Format.ITALIC}
_PLAIN_WORDS = re.compile(r"[^\W_](?:[^\W_]| )*")
_PLAIN_ADDRESS = re.compile(r"https?://[\w./?=&#-]+")
_RUN = 4
"""This many words in a row are no coincidence."""


def words(text: str) -> list[str]:
    return _WORD.findall(_MARKS.sub("", normal(text)))


def runs_of(found: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(*(found[n:] for n in range(_RUN)), strict=False))


@dataclass(slots=True)
class _Said:
    words: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    """Of tables, whose layout may move them or repeat them."""
    code: list[list[str]] = field(default_factory=list)
    formats: list[tuple[Format, str]] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    marked: list[str] = field(default_factory=list)
    """Bold words and links as they were typed. Every platform can render these, wherever they stand."""
    literal: str = ""
    """The text outside code, in which marks that the model escaped are meant to show."""
    spare: set[str] = field(default_factory=set)
    """Words that a layout may show or leave out: addresses, languages, the numbers of a list."""


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Slow to import, and most runs have no scripted model.

    return (
        MarkdownIt("commonmark", {"html": False})
        .enable(["table", "strikethrough"])
        .disable(["code", "entity"])
    )


def _as_typed(tokens: Sequence["Token"]) -> str:
    """The Markdown of the bold words or the link that these begin with, if every parser reads it so."""
    if len(tokens) < 3 or tokens[2].nesting >= 0 or not _PLAIN_WORDS.fullmatch(tokens[1].content):
        return ""
    opening, inside = tokens[0], tokens[1].content
    if opening.type == "strong_open" and opening.markup == "**":
        return f"**{inside}**"
    if opening.type == "link_open" and _PLAIN_ADDRESS.fullmatch(address := str(opening.attrs["href"])):
        return f"[{inside}]({address})"
    return ""


def _read_line(tokens: Sequence["Token"], said: _Said, *, formatted: bool) -> list[str]:
    text, depth = "", 0
    for at, token in enumerate(tokens):
        if token.type == "code_inline":
            said.code.append([token.content.strip()])
            said.formats += [(Format.CODE, token.content)] if formatted and not depth else []
        elif token.type == "link_open" and (address := str(token.attrs["href"])):
            said.spare |= set(words(address))
            said.links += [address] if formatted and _PLAIN_ADDRESS.fullmatch(address) else []
        elif token.type in _FORMATS and formatted and token.markup != "__" and tokens[at + 2].nesting < 0:
            # Parsers differ on marks that touch a word or hold other marks.
            plain, after = tokens[at + 1].content, "".join(t.content for t in tokens[at + 3 : at + 4])
            if not depth and not text[-1:].strip() and _PLAIN_WORDS.fullmatch(plain):
                said.formats += [] if re.match(r"[^\s.,]", after) else [(_FORMATS[token.type], plain)]
        if typed := _as_typed(tokens[at : at + 3]):
            said.marked.append(typed)
        depth += token.nesting
        if token.type == "image":
            said.spare |= {*words(token.content), *words(str(token.attrs["src"]))}
        else:
            text += token.content or ("\n" if token.type.endswith("break") else "")
    said.literal += "".join(token.content for token in tokens if token.type == "text") + "\n"
    said.spare |= {word for found in _LAYOUT.findall(text) for word in words(found)}
    return words(_LAYOUT.sub(" ", text))


@lru_cache(maxsize=64)
def _read(markdown: str) -> _Said:
    said, inside = _Said(), list[str]()
    for token in _parser().parse(REASONING.sub("", markdown)):
        if token.nesting:
            inside = [*inside, token.tag] if token.nesting > 0 else inside[:-1]
        if token.type == "fence":
            said.words += words(token.content)
            said.spare |= set(words(token.info))
            said.code.append([line.rstrip() for line in token.content.splitlines() if line.strip()])
            said.formats += [(Format.PRE, token.content)] if inside == [] else []
        elif token.type == "inline":
            found = _read_line(token.children or (), said, formatted=inside[-1:] == ["p"])
            (said.headings if "th" in inside else said.words).extend(found)
    said.spare |= set(said.headings)
    return said


def _chat_words(texts: Sequence[str], known: set[str]) -> list[str]:
    """A long message may have been cut in the middle of a word."""
    found: list[str] = []
    for before, text in zip(("", *texts), texts, strict=False):
        new = words(text)
        if len(before) >= CHUNK and found and new and not (found[-1] in known and new[0] in known):
            halves = (found[-1] + new[0], f"{found[-1]}_{new[0]}")
            if whole := next((half for half in halves if any(word.startswith(half) for word in known)), None):
                found[-1], new = whole, new[1:]
        found += new
    return found


def _places(wanted: Sequence[str], found: Sequence[str], start: int = 0) -> list[int]:
    """Where each wanted word stands, in order, for as long as they are there."""
    places, rest = [], iter(range(start, len(found)))
    for word in wanted:
        if (at := next((at for at in rest if found[at] == word), None)) is None:
            break
        places.append(at)
    return places


def _around(found: Sequence[str], at: int) -> str:
    return " ".join(word[:40] for word in found[max(at - 3, 0) : at + 4])


def _words_differ(said: _Said, found: Sequence[str], besides: str) -> str:
    if len(places := _places(said.words, found)) < len(said.words):
        at = len(places)
        return f"“{said.words[at][:40]}” is missing, or out of its place, in: {_around(said.words, at)}"
    # The first column's heading has no place in a table that is laid out as a list.
    if missing := [word for word in said.headings[-1:] if word not in found and said.headings[1:]]:
        return f"“{missing[0]}” is missing from the heading of a table"
    if not places:
        return ""
    # From the end backwards, so that a status line ahead of the answer is not taken for its start.
    backwards = _places(said.words[::-1], found[: places[-1] + 1][::-1])
    used = {places[-1] - at for at in backwards}
    own = set(said.words) - said.spare
    for at in range(min(used), max(used)):
        if at not in used and found[at] in own and not found[at].isdigit():
            return f"“{found[at][:40]}” appears once too often in: {_around(found, at)}"
    repeats = runs_of(said.words) - runs_of(words(besides))
    for outside in (found[: min(used)], found[max(used) + 1 :]):
        for run in sorted(runs_of(outside) & repeats):
            if not said.spare.issuperset(run):
                return f"this is there twice: {' '.join(run)[:160]}"
    return ""


def _letters(text: str) -> str:
    return "".join(words(text)).replace("_", "")


def _differences(said: _Said, messages: Sequence[Message], reading: Reading, besides: str) -> Iterator[str]:
    known, typed = set(said.words), [message.text for message in messages]
    shown = [reading.rules.show(text) for text in typed]
    # Markdown that reaches the app just as the model wrote it has been relayed faithfully.
    both = [
        _words_differ(said, _chat_words(texts, known), besides) for texts in ([s.text for s in shown], typed)
    ]
    yield both[0] if all(both) else ""
    for lines in filter(any, said.code):
        if (count := reading.in_order(lines)) < len(lines):
            yield f"this code is not there letter for letter: {lines[count][:160]}"
    spans = [
        span for message, each in zip(messages, shown, strict=True) for span in message.spans or each.spans
    ]
    for wanted, text in said.formats:
        kinds = (Format.CODE, Format.PRE) if wanted in (Format.CODE, Format.PRE) else (wanted,)
        rendered = _letters(" ".join(span.text for span in spans if span.format in kinds))
        # No fence can hold a fence on every platform.
        if "```" not in text and not all(_letters(line) in rendered for line in text.splitlines()):
            yield f"this is not shown as {wanted}: {text.strip()[:160]}"
    prose = "\n".join(each.text for each in shown)
    code = "\n".join(span.text for span in spans if span.format in (Format.CODE, Format.PRE))
    for raw in said.marked:
        if prose.count(raw) > code.count(raw) + said.literal.count(raw):
            yield f"this Markdown is shown raw: {raw[:160]}"
    addresses = " ".join([*typed, *(link for message in messages for link in message.links)])
    yield from (f"this link is lost: {link}" for link in said.links if link not in addresses)


def first_difference(markdown: str, messages: Sequence[Message], reading: Reading, besides: str = "") -> str:
    """Empty if there is none. `besides` is other text that the chat may rightly show, such as the prompt."""
    return next(filter(None, _differences(_read(markdown), messages, reading, besides)), "")


def shows_words(markdown: str, messages: Sequence[Message], reading: Reading) -> bool:
    said, typed = _read(markdown), [message.text for message in messages]
    forms = (typed, [reading.rules.show(text).text for text in typed])
    return any(
        len(_places(said.words, _chat_words(form, set(said.words)))) == len(said.words) for form in forms
    )
