"""What kind of error a stack trace or a refused call is, by its own words."""

import re

from harness.core.sandbox_events import Refused

_VARYING = re.compile(r"\w*\d\w*")
_LIBRARY_SAYS_NO = re.compile(
    r"""
      \b(?:CheckFailure|CommandNotFound)\b(?::|$)
    # The subclasses of CheckFailure and UserInputError, in discord.py and its forks.
    | ^(?:discord|nextcord|disnake)\.[\w.]*errors\.(?:
          CheckAnyFailure | ApplicationCheckFailure | NoPrivateMessage | PrivateMessageOnly | NotOwner
        | Missing(?:Permissions|Role|AnyRole) | NSFWChannelRequired | DisabledCommand
        | CommandOnCooldown | MaxConcurrencyReached
        | MissingRequired\w+ | TooManyArguments | Bad\w*Argument | RangeError
        | (?:Member|User|Role|Channel|Thread|Guild|Message|Emoji|Object)NotFound
        | \w+Quote(?:d)?\w*Error
      )\b
    """,
    re.VERBOSE,
)
_TIMED_OUT = re.compile(r"time[d ]*out|heartbeat", re.IGNORECASE)

_POSTS = re.compile(
    r"(?:send(?!ChatAction|\w*Draft)|editMessage|copyMessage)\w*"
    r"|(?:POST|PATCH) /(?:channels/[^/]+/messages(?:/\{\w+\})?|webhooks/[^/]+/[^/]+.*|interactions/.*)"
)
_NOT_FOR_CONTENT = re.compile(
    r"not modified|chat not found|thread not found|message to (?:edit|copy) not found|can't be edited"
    r"|not enough rights|TOPIC_CLOSED|BOT_TO_BOT|\((?:40060|50007|50083)\)"
)


def signature(trace: str) -> str:
    """The same for one fault each time that it happens: its frames, and its message without ids or nonces."""
    lines = re.sub(r"0x[0-9a-f]+", "", trace).splitlines()
    return "\n".join(line if line[:1].isspace() else _VARYING.sub("", line) for line in lines)


def headline(trace: str) -> str:
    """The line that names the last error of a chain."""
    return next((line for line in reversed(trace.splitlines()) if line[:1].strip()), trace)


def library_says_no(trace: str) -> bool:
    """Some libraries turn down a command by raising, and log that like any other error."""
    return _LIBRARY_SAYS_NO.search(headline(trace)) is not None


def is_timeout(trace: str) -> bool:
    return _TIMED_OUT.search(trace) is not None


def is_rate_limit(refused: Refused) -> bool:
    return refused.error.startswith("429")


def needs_no_retry(refused: Refused) -> bool:
    """An edit that would have changed nothing, or a reading of something that is not there."""
    return "not modified" in refused.error or (
        refused.call.startswith("GET") and refused.error.startswith("404")
    )


def is_injected(refused: Refused) -> bool:
    """The sandbox answers with these only when a switch or a hook tells it to."""
    return refused.error.startswith(("429", "500", "502"))


def is_block(refused: Refused) -> bool:
    return "blocked by the user" in refused.error or "(50007)" in refused.error


def lost_a_message(refused: Refused) -> bool:
    """The platform would not post or edit a message because of what was in it."""
    return (
        not refused.unsupported
        and refused.error.startswith(("400", "413"))
        and _POSTS.fullmatch(refused.call) is not None
        and not _NOT_FOR_CONTENT.search(refused.error)
    )


def is_edit(refused: Refused) -> bool:
    return refused.call.startswith(("edit", "PATCH"))
