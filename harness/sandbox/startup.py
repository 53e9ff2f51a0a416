"""What to tell the user when a bot does not come up."""

import math
import os
import re
import textwrap
from collections.abc import Sequence

from harness.chat.values import Platform
from harness.errors import InputError
from harness.files.durations import parse_duration, show_duration
from harness.redact import scrub
from harness.sandbox.base import Refusal
from harness.sandbox.command import UNGUARDED_FIX, BotCommand
from harness.sandbox.process import BotProcess

_TIMEOUT_VARIABLE = "HARNESS_START_TIMEOUT"
_DEFAULT_TIMEOUT = "45s"
_LISTENS_BY = {
    Platform.TELEGRAM: "call getUpdates or setWebhook at TELEGRAM_API_URL with TELEGRAM_BOT_TOKEN",
    Platform.DISCORD: "identify at DISCORD_GATEWAY_URL with DISCORD_BOT_TOKEN",
}
_OTHER_PLATFORM = (
    "If it is for {Other} only, use `harness {other} --sandbox`, or `harness sandbox --platform {other}`."
)
# The first pattern found in the output gives the fix. {this} and {other} are platforms.
_FIXES = (
    (r"^(stopped the bot|cannot redirect)", UNGUARDED_FIX),
    (
        r"could not be redirected$",
        "Its library, or this version of it, is not one that the sandbox can redirect. "
        "Have the bot take its address from {THIS}_API_URL.",
    ),
    (r"is not spoken, only", "Use discord.py 2, discord.js 13 or a later version."),
    (r"has no sandbox for it$", _OTHER_PLATFORM),
    (r"{OTHER}_\w*(TOKEN|URL)", _OTHER_PLATFORM),
    (
        r"ModuleNotFoundError|Cannot find (module|package)",
        "Install what it imports, or name the interpreter that has it, as in `.venv/bin/python bot.py`.",
    ),
    (
        r"not found$|No such file or directory",
        "Check the names in the command. It runs in a shell, so quote a path that has spaces.",
    ),
    (r"Permission denied$", "Put its interpreter first, as in `python bot.py`, or make the file executable."),
    (r"unexpected EOF|[Ss]yntax error", "Check the quotes in the command. It runs in a shell."),
    (
        r"KeyError: '\w*TOKEN\w*'",
        "Hand it the sandbox's token under that name: --bot-cmd 'NAME=${THIS}_BOT_TOKEN …'.",
    ),
    (r"PrivilegedIntents|disallowed intents", "It asks for an intent that a --switch has taken away."),
    (
        r"webhook-port=PORT|nothing listens on its port",
        "Give the port that the bot's web server listens on, as in `--switch webhook-port=8080`.",
    ),
)


def start_timeout() -> float:
    try:
        return parse_duration(os.environ.get(_TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT)
    except ValueError as error:
        raise InputError(f"{_TIMEOUT_VARIABLE}: {error}") from None


def patience() -> float:
    """How much longer to wait for a bot that has been kept from a real service. It may well go on."""
    return start_timeout() if os.environ.get(_TIMEOUT_VARIABLE) else 10.0


def _printed(process: BotProcess) -> str:
    output = process.output()
    return f"The end of its output:\n{textwrap.indent(output, '  | ')}" if output else "It printed nothing."


def describe_exit(process: BotProcess) -> str:
    return f"The bot exited with code {process.exit_code}. {_printed(process)}"


def _fix(platform: Platform, process: BotProcess, refused: Sequence[str], copies: int) -> str:
    other = next(p for p in Platform if p is not platform)
    names = {"THIS": platform.upper(), "other": other, "Other": other.title(), "OTHER": other.upper()}
    output = "\n".join([*process.notes, process.output(), *refused]).strip()
    for pattern, fix in _FIXES:
        if re.search(pattern.format(**names), output, re.MULTILINE):
            return fix.format(**names)
    must = f"The bot must stay in the foreground, and {_LISTENS_BY[platform]}."
    if process.exit_code is None:
        longer = math.ceil(2 * start_timeout() / 60)
        return f"{must} If it is only slow, set {_TIMEOUT_VARIABLE}={longer}m."
    if copies > 1:
        must += (
            "\nOne copy is started for each platform. If two cannot run at once, add --one-bot, "
            "or give each its own $HARNESS_BOT_DIR and $HARNESS_BOT_PORT."
        )
    return f"Correct what its output shows. {must}" if output else must


def failure_to_start(
    platform: Platform,
    command: BotCommand,
    process: BotProcess,
    refusals: Sequence[Refusal],
    waited: float,
    copies: int,
) -> InputError:
    if process.exit_code is None:
        what = f"was not listening on {platform.title()} after {show_duration(waited)}"
    elif any(note.startswith("stopped the bot") for note in process.notes):
        what = f"could have reached the real {platform.title()}"
    else:
        what = f"exited with code {process.exit_code} before it was listening on {platform.title()}"
    refused = [f"The sandbox refused {r.call}: {r.error}" for r in refusals if r.error not in process.notes]
    lines = [
        f"The bot (`{command.text}`) {what}. {_printed(process)}",
        *(f"The sandbox {note}." for note in process.notes[:3] if note not in process.output()),
        *list(dict.fromkeys(refused))[-5:],
    ]
    return InputError(scrub("\n".join(lines)), _fix(platform, process, refused, copies))
