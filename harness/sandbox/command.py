"""The command that starts a bot."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from harness.errors import InputError
from harness.redact import scrub
from harness.sandbox import unguarded

UNGUARDED_FIX = (
    "Start the interpreter plainly, and add to PYTHONPATH and NODE_OPTIONS instead of replacing them. If the "
    f"bot takes its address and its token from the sandbox's variables alone, set {unguarded.WAIVER}=1."
)
_ASSIGNMENT = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|(])(NODE_OPTIONS|PYTHONPATH)=""", re.DOTALL
)
_KEPT = {"NODE_OPTIONS": '"$HARNESS_NODE_OPTIONS "', "PYTHONPATH": '"$HARNESS_PYTHONPATH":'}
_PREFIXES = {"env", "exec", "nice", "nohup", "npx", "setsid", "time", "{"}
_CLEARING = re.compile(r"(?:\S*/)?(?:env|exec) (?:-\S+ )*(?:-|-i|-c|--ignore-environment) ")
_UNSETTING = re.compile(r"(?:^unset .*\b| -u ?| --unset[= ])(PYTHONPATH|NODE_OPTIONS)\b")


def _simple_commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script.replace("\n", " ; "), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return  # The shell says what is wrong with it.
    command: list[str] = []
    for word in [*words, ";"]:
        if word.strip(";&|()"):
            if len(command) > 1 and re.fullmatch(r"-\w*c", command[-1]) and command[-2].endswith("sh"):
                yield from _simple_commands(word)
            command.append(word)
        elif word:
            yield command
            command = []


def _problem(words: list[str]) -> str | None:
    text = " ".join(words)
    if _CLEARING.search(text):
        return "it clears the environment, which carries the preload"
    if unset := _UNSETTING.search(text):
        return f"it unsets {unset[1]}, which carries the preload"
    first = next((at for at, word in enumerate(words) if word not in _PREFIXES and "=" not in word), None)
    starts = (at for at, word in enumerate(words) if at == first or unguarded.is_python(word))
    return next(filter(None, (unguarded.in_arguments(words[at:]) for at in starts)), None)


@dataclass(frozen=True, slots=True)
class BotCommand:
    argv: tuple[str, ...]
    text: str
    """As the user would type it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """A shell reads the text, so it means what it would mean in a terminal."""
        text = text.strip()
        if not text or "\0" in text:
            raise InputError(
                "The bot command is empty." if not text else "The bot command holds a NUL character.",
                'Give the command that starts your bot: --bot-cmd "python bot.py".',
            )
        script = shlex.quote(os.path.abspath(text)) if " " in text and os.path.isfile(text) else text
        waived = os.environ.get(unguarded.WAIVER) or f"{unguarded.WAIVER}=1" in text
        if not waived and (problem := next(filter(None, map(_problem, _simple_commands(script))), None)):
            raise InputError(
                f"The bot (`{scrub(text)}`) was not started, as it could reach the real service: {problem}.",
                UNGUARDED_FIX,
            )
        # `PYTHONPATH=src python bot.py` would otherwise replace the preload.
        script = _ASSIGNMENT.sub(lambda found: found[0] + _KEPT.get(found[1], ""), script)
        # People type `source .venv/bin/activate`, which a plain sh does not know.
        return cls((shutil.which("bash") or "/bin/sh", "-c", script), text)
