"""Finding the credentials that the bot has, so that they are masked and guarded without being configured.

Missing one is a leak. Taking an ordinary value for one fails a correct bot that says it. So a value counts
only if its shape proves it, or if its name says that it is secret and it is not an everyday value.
"""

import io
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from dotenv import dotenv_values

from harness.errors import InputError
from harness.files.text import read_text
from harness.redact import TOKEN_SHAPES, guard_bots_own

# The search goes from the top folder down and stops at these limits, so a large project starts as fast.
_MOST_ENTRIES = 5000
_MOST_CHARACTERS = 1_000_000
_LARGEST_FILE = 256 * 1024

_CONFIG_SUFFIXES = frozenset(
    {".cfg", ".conf", ".ini", ".properties", ".sh", ".toml", ".txt", ".yaml", ".yml"}
)
_SOURCE_SUFFIXES = frozenset(
    {".cjs", ".cs", ".ex", ".exs", ".go", ".java", ".js", ".json", ".kt", ".mjs", ".mts", ".php", ".py"}
    | {".rb", ".rs", ".ts"}
)
# Other people's code, our own files, and places where made-up credentials are at home.
_SKIPPED_FOLDER = re.compile(
    r"\..*|node_modules|site-packages|vendor|target|__pycache__|proofs|matrices|docs?|examples?|tests?|spec"
)
_SKIPPED_FILE = re.compile(
    r"secrets\.toml|package-lock\.json|(?:.*[._-])?(?:example|sample|template|dist|test|spec)(?:[._-].*)?"
)
_DOTENV_FILE = re.compile(r"\.env(?:rc|\..*)?|.*\.env")

_SECRET_NAME = re.compile(
    r"(?:token|secret|password|passwd|passphrase|(?:^|_)(?:pass|pwd)"
    r"|(?:api|secret|private|access|auth|signing|encryption)_?key)$"
)
_POSSIBLY_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:api)?key|token|secret|password|credential|api_hash)s?(?:_|$)"
)
_PUBLIC_NAME = re.compile(r"public|publishable|(?:^|_)(?:anon|site)_|_(?:id|address|url|uri|file|path|name)$")

_PROVIDER_KEY = re.compile(
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[opsu]_|github_pat_|xox[abp]-|gsk_|hf_|AIza)[\w-]{20,}", re.ASCII
)
_WEBHOOK = re.compile(
    r"(?:discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+|slack\.com/services/\w+/\w+)/([\w-]{20,})"
)
_URL_LOGIN = re.compile(r"://([^\s:/@'\"]*):([^\s/'\"]+)@")
_PASSWORD_PARAMETER = re.compile(r"(?i)(?:^|[\s;?&])(?:password|pwd|token|secret|api_?key)=([^\s;&]+)")
_TELEGRAM_URL = re.compile(r"/bot(\d+:[\w-]{30,})")

_WORD = re.compile(r"(?:[A-Za-z][a-z]{0,15}(?:[A-Z][a-z]{2,15})*(?:[A-Z]{2,4})?|[A-Z]{1,16})\d{0,2}|\d*")
_NUMBER = re.compile(r"[-+]?[\d.,]+[a-z]{0,2}|0x[0-9a-fA-F]{40}")  # Also `3600s`, and a wallet's address.
_FILE_OR_ADDRESS = re.compile(r"\w+://.*|.*\.(?:json|pem|key|txt|session)")
_PLACEHOLDER = re.compile(r"\$\{|\{\w*\}|^\$[A-Z_]+$|^<.*>$")

# Not backticks: a help text shows its example token in those.
_QUOTED = re.compile(r"""["']([^\s"'`]{6,})["']""")
_BARE = re.compile(r"""(?:^|[=:\s])([^\s"'`=]{6,}=*)(?=\s|$)""")
_NAME_BEFORE = re.compile(r"""([\w.-]+)["'\]]*\s*(?::\s*[\w&]+\s*(?==))?(?:=>|:=|[=:,])\s*["']?$""")
# Only these lines are read closely.
_CLUE = re.compile("token|secret|pass|pwd|key|credential|api_hash|://")
_LONG_WORD = re.compile(r"[\"'`\s=:.][\w-]{23}", re.ASCII)


def guard_bot_credentials(root: Path, command: str = "") -> None:
    for value in find_credentials(root, os.environ, command):
        guard_bots_own(value)


def find_credentials(root: Path, environment: Mapping[str, str], command: str = "") -> set[str]:
    """Those in the environment, the bot's command, `.env` files, and the project's config and source."""
    found = {*_in_variables(environment), *_in_text(command, bare_values=True)}
    # Where dotenv libraries look. These are read even if the search below is cut short.
    for folder in (root, *root.absolute().parents):
        found.update(_in_dotenv(_read(folder / ".env")))
    characters_left = _MOST_CHARACTERS
    for path in _project_files(root):
        if _DOTENV_FILE.fullmatch(path.name):
            found.update(_in_dotenv(_read(path)))
        elif characters_left > 0 and (path.suffix in _CONFIG_SUFFIXES or path.suffix in _SOURCE_SUFFIXES):
            text = _read(path)
            characters_left -= len(text)
            if "[[check]]" not in text:
                found.update(_in_file(text, path.suffix))
    return found


@lru_cache(maxsize=_MOST_ENTRIES)
def _in_file(text: str, suffix: str) -> tuple[str, ...]:
    """Cached, since a process searches the project again for each session and each sandbox."""
    return tuple(_in_text(text, bare_values=suffix in _CONFIG_SUFFIXES))


def _project_files(root: Path) -> Iterator[Path]:
    folders, entries_left = deque([root]), _MOST_ENTRIES
    while folders and entries_left > 0:
        folder = folders.popleft()
        if os.path.exists(folder / "pyvenv.cfg") and folder != root:
            continue
        with suppress(OSError), os.scandir(folder) as listing:
            # One folder of data must not use up the whole search.
            for entry in islice(listing, _MOST_ENTRIES // 5):
                entries_left -= 1
                if not entry.is_dir(follow_symlinks=False):
                    if not _SKIPPED_FILE.fullmatch(entry.name):
                        yield Path(entry.path)
                elif not _SKIPPED_FOLDER.fullmatch(entry.name):
                    folders.append(Path(entry.path))


def _read(path: Path) -> str:
    with suppress(InputError):
        return read_text(path, limit=_LARGEST_FILE)
    return ""


def _in_dotenv(text: str) -> Iterator[str]:
    variables = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return _in_variables({name: value for name, value in variables.items() if value})


def _in_variables(variables: Mapping[str, str]) -> Iterator[str]:
    """A variable that is named as a secret is one, even if it is a weak password."""
    for name, untrimmed in variables.items():
        value = untrimmed.strip()
        yield from _by_shape(value)
        yield from _in_text(value, bare_values=False)  # Settings in JSON.
        if _is_named_secret(name, value):
            yield value
        yield from (each for each in _PASSWORD_PARAMETER.findall(value) if not _is_everyday(each))
        for user, password in _URL_LOGIN.findall(value):
            # A password that is a plain word is still a secret next to its user.
            yield f"{user}:{password}" if _is_everyday(password) else unquote(password)


def _in_text(text: str, *, bare_values: bool) -> Iterator[str]:
    """Files also hold labels such as `PASSWORD = "ask_password"`, so a value here must look random."""
    for line in text.splitlines():
        if not (_CLUE.search(line.lower()) or _LONG_WORD.search(line)):
            continue
        matches = [*_QUOTED.finditer(line), *(_BARE.finditer(line) if bare_values else ())]
        for match in matches:
            value, start = match[1], match.start(1)
            if not _looks_random(value):
                continue
            yield from _by_shape(value)
            name = _NAME_BEFORE.search(line[max(start - 80, 0) : start])
            if name and _is_named_secret(name[1], value):
                yield value
            passwords = (password for _, password in _URL_LOGIN.findall(value))
            yield from (unquote(each) for each in passwords if _looks_random(each) and not _is_everyday(each))


def _by_shape(value: str) -> Iterator[str]:
    if TOKEN_SHAPES.fullmatch(value) or _PROVIDER_KEY.fullmatch(value):
        yield value
    yield from _WEBHOOK.findall(value)
    yield from _TELEGRAM_URL.findall(value)


def _is_named_secret(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower()
    if _PUBLIC_NAME.search(name) or _is_everyday(value):
        return False
    if _SECRET_NAME.search(name):
        return not os.path.exists(value)
    long_parts = re.findall("[A-Za-z0-9]{12,}", value)
    return bool(_POSSIBLY_SECRET_NAME.search(name)) and any(map(_looks_random, long_parts))


def _is_everyday(value: str) -> bool:
    """One plain word, a number, a file's name, an address or a placeholder."""
    plain_word = (
        value.isalpha() and len(value) <= 16 and value in (value.lower(), value.upper(), value.title())
    )
    return bool(
        plain_word
        or _NUMBER.fullmatch(value)
        or _FILE_OR_ADDRESS.fullmatch(value)
        or _PLACEHOLDER.search(value)
    )


def _looks_random(value: str) -> bool:
    return not all(_WORD.fullmatch(part) for part in re.split("[^A-Za-z0-9]+", value))
