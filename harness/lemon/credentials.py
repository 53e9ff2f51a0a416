"""Lemon's credentials files. No error here repeats anything from a file but a line number."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.files.problems import FileError, Problem
from harness.files.text import read_text
from harness.redact import Secret

TELEGRAM_KEYS = ("TELEGRAM_API_ID", "TELEGRAM_API_HASH", "TELEGRAM_SESSION_STRING")
_TOKEN_KEYS = frozenset({"bot_token", "discord_bot_token", "discord_bot", "bot", "token"})
_QUOTES = "'\"`‘’“”"
_PASTED_ALONG = "\u200b"
"""A token that is copied from a web page often has this invisible space after it."""
_ASSIGNMENT = re.compile(r"(?:export\s+|set\s+|\$env:)", re.IGNORECASE)
_PAIR = re.compile(r"(?P<key>[^\s=:]+)(?:\s*[=:]|\s)(?P<value>.*)")
_CREDENTIAL = re.compile(r"[\w.:+/=-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Token:
    source: str
    line: int | None
    value: str = field(repr=False)
    """Lemon counts any line of one word, so this may be a heading. It keeps its place in the list."""

    @property
    def origin(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


def telegram_credentials(path: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The file's values, by their environment names."""
    lines = {key.upper(): (number, value) for number, key, value in _entries(path) if value}
    if missing := [key for key in TELEGRAM_KEYS if key not in lines and not environ.get(key)]:
        cause, fix = f"it does not set {' or '.join(missing)}", f"Add a line such as `{missing[0]}=...`."
        raise FileError(Problem(str(path), None, cause, fix))
    found = {key: lines[key] for key in (*TELEGRAM_KEYS, "TELEGRAM_BOT_TOKEN") if key in lines}
    for key, (number, value) in found.items():
        if not re.fullmatch(r"[0-9]{1,10}" if key == "TELEGRAM_API_ID" else _CREDENTIAL, value):
            fault = "is not a number" if key == "TELEGRAM_API_ID" else "has a space or a stray character"
            raise FileError(
                Problem(str(path), number, f"{key} {fault}", "Paste the value again, on one line.")
            )
    return {key: value for key, (_, value) in found.items()}


def discord_tokens(path: Path | None, environ: Mapping[str, str]) -> list[Token]:
    """The list that Lemon's indexes count in: `DISCORD_BOT_TOKEN` first, then the file's tokens."""
    tokens = []
    if ambient := environ.get("DISCORD_BOT_TOKEN"):
        tokens.append(Token("DISCORD_BOT_TOKEN", None, _bare(ambient)))
        _guard(tokens[0].value)
    entries = _entries(path) if path else ()
    return tokens + [Token(str(path), n, value) for n, key, value in entries if key in ("", *_TOKEN_KEYS)]


def pick_tokens(tokens: list[Token], responder: int, sender: int | None) -> tuple[Secret, Secret | None]:
    bot = _pick(tokens, responder, "--bot-token-index")
    if sender is None:
        return bot, None
    other = _pick(tokens, sender, "--sender-bot-token-index")
    if _bot_id(bot) == _bot_id(other):
        raise same_bot(responder, sender)
    return bot, other


def same_bot(responder: int, sender: int) -> InputError:
    return InputError(
        f"--bot-token-index {responder} and --sender-bot-token-index {sender} pick the same bot",
        "Pick a different bot as the sender. DISCORD_BOT_TOKEN, if set, is index 0; -1 is the last.",
    )


def _pick(tokens: list[Token], index: int, flag: str) -> Secret:
    if not tokens:
        raise InputError(
            "no Discord bot token was found",
            "Set DISCORD_BOT_TOKEN, or give --credentials a file with a line `bot_token=...`.",
        )
    if not -len(tokens) <= index < len(tokens):
        origins = ", ".join(token.origin for token in tokens[:10])
        raise InputError(
            f"{flag} {index} is out of range: found {len(tokens)} token(s), at {origins}",
            "Count from 0, or add a token to the credentials file.",
        )
    token = tokens[index]
    if not _CREDENTIAL.fullmatch(token.value):
        raise InputError(
            f"{token.origin}: {flag} {index} picks this, and it is not a token",
            "Paste the token again, or start the line with # if it is a note.",
        )
    return Secret(token.value)


def _bot_id(token: Secret) -> str | Secret:
    """A token begins with its bot's id, so two tokens of one bot are told from two bots offline."""
    try:
        decoded = base64.urlsafe_b64decode(token.reveal().partition(".")[0] + "==")
    except ValueError:
        return token
    return decoded.decode() if decoded.isdigit() else token


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, its key in lower case (empty for a bare value), and its value."""
    for number, raw in enumerate(read_text(path).replace(_PASTED_ALONG, "").split("\n"), 1):
        line = re.split(r"(?:^|\s)#", raw, maxsplit=1)[0].strip()
        if prefix := _ASSIGNMENT.match(line):
            line = line[prefix.end() :]
        if not line:
            continue
        pair = _PAIR.fullmatch(line)
        key, value = (pair["key"].strip(_QUOTES).lower(), _bare(pair["value"])) if pair else ("", _bare(line))
        if key in ("", *_TOKEN_KEYS) or re.search("secret|token|password|hash|session", key):
            _guard(value)
        yield number, key, value


def _guard(value: str) -> None:
    """Have a value masked everywhere, even if it is never used. A heading is too short to be one."""
    if len(value) >= 16 and _CREDENTIAL.fullmatch(value):
        Secret(value)


def _bare(value: str) -> str:
    value = value.strip().rstrip(";,").strip(_QUOTES).strip()
    return re.sub(r"(?i)^bot\s+", "", value).strip(_QUOTES)
