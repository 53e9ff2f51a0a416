"""Reading a bot's commands, their syntax and its examples out of what it says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.explore.inputs import fitting_value

_PLACEHOLDER = re.compile(r"<([^<>\n]{1,30})>|\[([^\[\]\n]{1,30})\]|\{([^{}\n]{1,30})\}")
_DESCRIPTION = re.compile(r"\s[-–—:|→=]+>?\s|^\s*[:,.;!?)]|[`\"“”]|\s{2}|[.,;:!?](?:\s|$)|\s\(")
_PROSE = re.compile(r"(?i)(?:to|for|and|or|if|in|is|with|command|again|first|at|when)\b")
_EXAMPLE = re.compile(
    r"(?i)(?:\be\.g\.?|\bex\.|example|\blike|such as|format:|\buse:)[:,]?\s+"
    r"[`\"“']?([^`\"”'\n,()]{1,40})|`([^`\n]{1,40})`"
)
_LISTED = re.compile(r"^[^\w\n]*([a-z0-9][\w-]{1,31}(?:, ?[a-z0-9][\w-]{1,31})*)(?![\w-])", re.MULTILINE)
_MOST_WORDS = 6


@dataclass(frozen=True, slots=True)
class Usage:
    command: str
    """With its prefix. Empty for a bot that takes plain text of some form."""
    arguments: tuple[str, ...] = ()
    """With each placeholder filled in."""


def usages(text: str, prefixes: Sequence[str]) -> Iterator[Usage]:
    """Each command that the text names, and again with the arguments that it shows."""
    if not prefixes:
        return
    starts = "|".join(map(re.escape, prefixes))
    for found in re.finditer(rf"(?<![\w/<:.~-])((?:{starts})\d?[A-Za-z]\w{{0,31}})(?:@\w+)?(?![\w/])", text):
        yield Usage(found[1])
        rest = text[found.end() :].partition("\n")[0]
        shown = _DESCRIPTION.split(rest, maxsplit=1)[0].strip()
        arguments = _PLACEHOLDER.sub(_filled, shown).split()
        names_another = any(word.startswith(tuple(prefixes)) and word[1:2].isalpha() for word in arguments)
        if 0 < len(arguments) <= _MOST_WORDS and not _PROSE.match(shown) and not names_another:
            yield Usage(found[1], tuple(arguments))


def _filled(placeholder: re.Match[str]) -> str:
    inside = next(filter(None, placeholder.groups()))
    return inside.partition("|")[0].strip() if "|" in inside else fitting_value(inside)


def listed_names(text: str) -> list[str]:
    """Many a help text begins each line with a command's names, and leaves out the prefix."""
    return [name.strip() for names in _LISTED.findall(text) for name in names.split(",")]


def examples(text: str) -> list[str]:
    """The answers that a question suggests."""
    found = ((match[1] or match[2]).strip(" .") for match in _EXAMPLE.finditer(text))
    return [example for example in dict.fromkeys(found) if example and not example.startswith("/")][:3]
