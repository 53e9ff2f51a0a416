"""The two ways the harness itself can be stopped. A bot's fault is a verdict, never an exception."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.core.reasons import Reason


class HarnessError(Exception):
    """An expected problem, shown as its cause and its fix with no traceback."""

    exit_code = 2

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n{fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class InputError(HarnessError):
    """Usage, config or input is wrong, and nothing was sent."""


class Blocked(HarnessError):
    """The harness cannot tell whether the bot works: credentials, permissions, a limit, an outage."""

    exit_code = 3

    def __init__(self, reason: Reason, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix or reason.fix)
        self.reason = reason


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@contextmanager
def ungrouped() -> Iterator[None]:
    """Callers catch an error by its type, whichever task groups it passed through."""
    try:
        yield
    except BaseExceptionGroup as group:
        error = first_error(group)
        raise error from error.__cause__
