"""How long a bot may take to start, and what to tell the user when it does not come up."""

import math
import os
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from harness.core.values import Platform
from harness.errors import InputError
from harness.files.durations import parse_duration, show_duration
from harness.redact import scrub
from harness.sandbox.base import Refusal
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.process import BotProcess
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind

_TIMEOUT_VARIABLE = "HARNESS_START_TIMEOUT"
_LISTENS_BY = {
    Platform.TELEGRAM: "call getUpdates or setWebhook",
    Platform.DISCORD: "identify on the gateway",
}
# The first pattern found in the output gives the fix. {this} and {other} are platforms.
_FIXES = (
    (r"^harness sandbox: cannot redirect", "Use Python 3.7 or later."),
    (r"is not spoken, only", "Use discord.py 2, discord.js 13 or a later version."),
    (
        r"{OTHER}_\w*(TOKEN|URL)",
        "If the bot is for {Other} only, add `--platform {other}`.",
    ),
    (
        r"ModuleNotFoundError|Cannot find (module|package)",
        "Install what it imports, or name the interpreter that has it, as in `.venv/bin/python bot.py`.",
    ),
    (
        r"^\S*sh: .*(not found|No such file or directory)$|can't open file",
        "Check the names in the command. It runs in a shell, so quote a path that has spaces.",
    ),
    (
        r"^\S*sh: .*Permission denied$",
        "Put its interpreter first, as in `python bot.py`, or make the file executable.",
    ),
    (r"unexpected EOF|[Ss]yntax error", "Check the quotes in the command. It runs in a shell."),
    (
        r"KeyError: '\w*TOKEN\w*'",
        "Give it the sandbox's token under that name: --bot-cmd 'NAME=${THIS}_BOT_TOKEN …'.",
    ),
    (
        r"sandbox refused \w+: 400 Bad Request: chat not found",
        "Its settings name a chat that the sandbox lacks. "
        "Give it an id from $HARNESS_CHAT_IDS or $HARNESS_USER_IDS.",
    ),
    (r"PrivilegedIntents|disallowed intents", "It asks for an intent that a --switch has taken away."),
    (
        r"webhook-port=PORT|nothing listens on its port",
        "Give the port that the bot's web server listens on, as in `--switch webhook-port=8080`.",
    ),
    (
        r"(?i)value too large for defined data type|EOVERFLOW",
        "An isolated bot cannot change a file or folder of another user or group. "
        "Give it to your own user and group with chown, or have the bot write under HARNESS_BOT_DIR.",
    ),
    (
        r"(?i)(enter|missing|no|provide|invalid|required)\b[^\n]{{0,40}}token"
        r"|token\b[^\n]{{0,40}}(missing|required|not set)",
        "It seems to want a token. Give it the sandbox's in the way that it expects, "
        "as in --bot-cmd 'MY_TOKEN=${THIS}_BOT_TOKEN …'.",
    ),
)
_SURELY_THE_CAUSE = (TroubleKind.UNTRUSTED, TroubleKind.NOT_REDIRECTED, TroubleKind.OTHER_PLATFORM)


@dataclass(frozen=True, slots=True)
class StartTimeout:
    seconds: float
    after_trouble: float
    """How much longer to wait for a bot that has been kept from a real platform. It may well go on."""

    @classmethod
    def of(cls, configured: float | None) -> Self:
        """The environment beats harness.toml."""
        try:
            typed = os.environ.get(_TIMEOUT_VARIABLE)
            chosen = parse_duration(typed) if typed else configured
        except ValueError as error:
            raise InputError(f"{_TIMEOUT_VARIABLE}: {error}") from None
        return cls(45.0, 10.0) if chosen is None else cls(chosen, chosen)


def _printed(process: BotProcess) -> str:
    output = process.output()
    return f"The end of its output:\n{textwrap.indent(output, '  | ')}" if output else "It printed nothing."


def describe_exit(process: BotProcess) -> str:
    return f"The bot exited with code {process.exit_code}. {_printed(process)}"


@dataclass(frozen=True, slots=True)
class FailedStart:
    platform: Platform
    command: BotCommand
    process: BotProcess
    waited: float
    refusals: Sequence[Refusal]
    troubles: Sequence[Trouble]

    def error(self, timeout: StartTimeout, *, shares_ports: bool) -> InputError:
        """`shares_ports` says that another copy of the bot runs on the same network."""
        platform = self.platform.title()
        if self.process.exit_code is None:
            what = f"was not listening on {platform} after {show_duration(self.waited)}"
        else:
            what = f"exited with code {self.process.exit_code} before it was listening on {platform}"
        lines = [
            f"The bot (`{self.command.text}`) {what}. {_printed(self.process)}",
            *(trouble.cause for trouble in self.troubles[:3]),
            *self._refused()[-5:],
        ]
        return InputError(
            scrub("\n".join(lines)), self._known_fix() or self._usual_fix(timeout, shares_ports)
        )

    def _refused(self) -> list[str]:
        return list(dict.fromkeys(f"The sandbox refused {each.call}: {each.error}" for each in self.refusals))

    def _known_fix(self) -> str | None:
        for kind in _SURELY_THE_CAUSE:
            for trouble in self.troubles:
                if trouble.kind is kind:
                    return trouble.fix
        other = next(each for each in Platform if each is not self.platform)
        names = {
            "THIS": self.platform.upper(),
            "other": other,
            "Other": other.title(),
            "OTHER": other.upper(),
        }
        output = "\n".join([self.process.output(), *self._refused()])
        for pattern, fix in _FIXES:
            if re.search(pattern.format(**names), output, re.MULTILINE):
                return fix.format(**names)
        return self.troubles[-1].fix if self.troubles else None

    def _usual_fix(self, timeout: StartTimeout, shares_ports: bool) -> str:
        must = f"The bot must stay in the foreground, and {_LISTENS_BY[self.platform]}."
        if self.process.exit_code is None:
            longer = f"{math.ceil(2 * timeout.seconds / 60)}m"
            if os.environ.get(_TIMEOUT_VARIABLE):
                return f"{must} If it is only slow, set {_TIMEOUT_VARIABLE}={longer}."
            return (
                f'{must} If it is only slow, set start_timeout = "{longer}" under [sandbox] in harness.toml.'
            )
        if shares_ports:
            must += (
                "\nOne copy is started for each platform. If two cannot run at once, add --one-bot, "
                "or give each its own $HARNESS_BOT_DIR and $HARNESS_BOT_PORT."
            )
        return f"Correct what its output shows. {must}" if self.process.output() else must
