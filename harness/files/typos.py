"""Why a line is not the TOML that its author meant. Nothing here quotes the line."""

import re
import unicodedata

from harness.files.outline import Escaped

Advice = tuple[str, str]
"""A cause and its fix."""

CURLY = "“”„‟‘’‚‛«»″′＂"
_CURLY = ("this line has curly (smart) quotes", 'Retype them as straight quotes (") in a plain-text editor.')
_SINGLE_QUOTES = (
    r"Put a Windows path or a pattern in single quotes, as in 'C:\bots' or '\d+', or double each \."
)
_BACKSLASH = ("a backslash inside double quotes starts an escape", _SINGLE_QUOTES)
_QUOTED = re.compile(r""""(?:[^"\\]++|\\.)*+"|'[^']*+'|#.*""")
_PATH_KEY = re.compile(r"(?:.*_)?(?:path|file|dir|attach|matrices|record)")

# The first whose pattern is found in tomllib's message applies.
_BY_MESSAGE: tuple[tuple[str, Advice], ...] = (
    ("Unescaped|hex value|Unicode scalar", _BACKSLASH),
    ("overwrite|Duplicate", ("this key is given twice", "Remove one, or put both values in one list.")),
    (
        "declare|redefine|immutable",
        ("this table is given twice", "Merge the two; a repeated table is [[name]]."),
    ),
    (
        r"""Unterminated|character '\\n'|Expected ["']{3}""",
        ("a quote is not closed", "Add the closing quote."),
    ),
    ("character", ("this line has a control character", "Retype the line.")),
    ("Unclosed array", ("a list lacks a comma or its closing ]", 'Write a list as ["a", "b"].')),
    (
        "Unclosed inline",
        ("a table lacks a comma or its closing }", "Write it on one line: { a = 1, b = 2 }."),
    ),
    ("Expected ']", ("a table's header is not closed", "Write it as [name] or [[name]].")),
    (
        "Expected '='|Invalid statement|key part",
        ("this is not a `key = value` line", "Start a comment with #."),
    ),
)
_BY_LINE: tuple[tuple[str, Advice], ...] = (
    (r"^\s*```", ("this line is a Markdown code fence", "Remove it, and the one that closes it.")),
    (r"^(<{7}|={7}|>{7})", ("this line is a merge conflict marker", "Finish the merge.")),
    (r"=\s*(True|False|TRUE|FALSE)\b", ("true and false are written in lower case", "Write true or false.")),
    (r"^[^=]*=\s*$", ("this key has no value", "Give it one, or remove the line.")),
    (r"=\s*[−–—]\d", ("this number starts with a dash that is not a minus sign", "Retype it as -.")),
)
_UNQUOTED = ("this value is not valid TOML", 'Put text in quotes, as in key = "60s", with one key on a line.')


def odd_character(text: str) -> Advice | None:
    """Names the first character that only looks like a quote, a space or nothing."""
    for character in text:
        if character in CURLY:
            return _CURLY
        if not character.isascii() and unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cf"):
            name = unicodedata.name(character, "invisible character").lower()
            return f"this line has a {name} (U+{ord(character):04X})", "Delete it, or type a plain space."
    return None


def explain_syntax(message: str, line: str) -> Advice:
    bare = _QUOTED.sub(lambda match: "" if match[0][0] == "#" else '""', line[:10_000])
    if odd := odd_character(bare):
        return odd
    if re.search(r'\\"\s*$', line[-200:]) and "character" in message:
        return _BACKSLASH
    for pattern, advice in _BY_LINE:
        if re.search(pattern, bare):
            return advice
    return next((advice for pattern, advice in _BY_MESSAGE if re.search(pattern, message)), _UNQUOTED)


def explain_escape(string: Escaped) -> Advice | None:
    """A path or a pattern whose backslashes happen to be valid escapes would load as something else."""
    text = string.text.replace("\\\\", "/")
    if control := re.search(r"\\[bf]", text):
        return f"inside double quotes the backslash in {control[0]} makes a control character", _SINGLE_QUOTES
    like_path = _PATH_KEY.fullmatch(string.key) or re.match(r"[A-Z]:\\(t|[^ ]*\.\w{2,4}$)|\.\.?\\", text)
    if like_path and re.search(r"\\[tnr]", text):
        return (
            "inside double quotes a backslash turns part of this path into a tab or line break",
            _SINGLE_QUOTES,
        )
    return None
