"""`{name}` in a matrix's texts. `{{name}}` is the literal text `{name}`; no other brace is special."""

import re
from collections.abc import Callable, Mapping

_FIELD = re.compile(r"\{\{(?P<literal>[A-Za-z_]\w*)\}\}|\{(?P<name>[A-Za-z_]\w*)\}", re.ASCII)
# In a pattern, `\p{L}` and its kin belong to the regular expression.
_PATTERN_FIELD = re.compile(r"\\[pPN]\{\w+\}|\\[^{]|" + _FIELD.pattern, re.ASCII)


def names(text: str, *, pattern: bool = False) -> list[str]:
    fields = (_PATTERN_FIELD if pattern else _FIELD).finditer(text)
    return [field["name"] for field in fields if field["name"]]


def _substitute(fields: re.Pattern[str], text: str, value: Callable[[str], str]) -> str:
    def one(field: re.Match[str]) -> str:
        if field["name"]:
            return value(field["name"])
        return f"{{{field['literal']}}}" if field["literal"] else field[0]

    return fields.sub(one, text)


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Values are never read as templates themselves. Raises `KeyError` for an unknown name."""
    return _substitute(_FIELD, text, variables.__getitem__)


def fill_pattern(pattern: str, variables: Mapping[str, str]) -> str:
    return _substitute(_PATTERN_FIELD, pattern, lambda name: re.escape(variables[name]))


def fill_glob(glob: str, variables: Mapping[str, str]) -> str:
    return _substitute(_FIELD, glob, lambda name: re.sub(r"[*?[]", r"[\g<0>]", variables[name]))


def read_back(template: str, text: str, variables: Mapping[str, str]) -> dict[str, str] | None:
    """The template's variables as they stand in a text that ends with it. Unset ones match a word."""
    template = template.strip()  # As the platforms trim a message.
    parts, seen, position = [], set(), 0
    for field in _FIELD.finditer(template):
        parts.append(re.escape(template[position : field.start()]))
        position = field.end()
        if not (name := field["name"]):
            parts.append(re.escape(fill(field[0], {})))
        elif name in seen:
            parts.append(f"(?P={name})")
        else:
            seen.add(name)
            value = re.escape(variables[name]) if name in variables else r"[\w-]+"
            parts.append(f"(?P<{name}>{value})")
    parts.append(re.escape(template[position:]))
    found = re.search("".join(parts) + r"\s*\Z", text)
    return found.groupdict() if found else None
