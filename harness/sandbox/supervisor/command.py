"""The command that starts a bot."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from typing import Self

from harness.errors import InputError

_ASSIGNMENT = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|(])(NODE_OPTIONS|PYTHONPATH)=""", re.DOTALL
)
_KEPT = {"NODE_OPTIONS": '"$HARNESS_NODE_OPTIONS "', "PYTHONPATH": '"$HARNESS_PYTHONPATH":'}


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
                "The bot command is empty." if not text else "The bot command has a NUL character.",
                'Give the command that starts your bot: --bot-cmd "python bot.py".',
            )
        script = shlex.quote(os.path.abspath(text)) if " " in text and os.path.isfile(text) else text
        # `PYTHONPATH=src python bot.py` would otherwise replace the preload.
        script = _ASSIGNMENT.sub(lambda found: found[0] + _KEPT.get(found[1], ""), script)
        # People type `source .venv/bin/activate`, which a plain sh does not know.
        return cls((shutil.which("bash") or "/bin/sh", "-c", script), text)
