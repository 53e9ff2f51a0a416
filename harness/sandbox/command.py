"""The command that starts a bot."""

import os
import shlex
import shutil
from dataclasses import dataclass
from typing import Self

from harness.errors import InputError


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
        # People type `source .venv/bin/activate`, which a plain sh does not know.
        return cls((shutil.which("bash") or "/bin/sh", "-c", script), text)
