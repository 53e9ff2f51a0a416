"""An event loop in a thread of its own, so that callers need none and may have one."""

import logging
import traceback
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from harness import errors
from harness.api.values import Blocked, Failed
from harness.redact import scrub
from harness.run.masking import mask

T = TypeVar("T")

_LIBRARIES = ("telethon", "discord")


def masked(text: str) -> str:
    return scrub(mask(text)[0])


def public_error(error: BaseException) -> BaseException:
    """A new exception: the frames and causes of the old one may hold credentials, and debuggers show them."""
    match error := errors.first_error(error):
        case errors.Blocked():
            status = error.reason.status
            text = masked(
                f"{status}[{error.reason}]: {error.cause or error.reason.summary}\nfix: {error.fix}"
            )
            return (
                Failed(text, error.reason.value) if status == "failed" else Blocked(text, error.reason.value)
            )
        case errors.HarnessError():
            return errors.InputError(masked(error.cause), masked(error.fix))
        case Failed() | Blocked():
            return error.with_traceback(None)
        case Exception():
            fault = "This is a fault in the harness, not a verdict on the bot. Please report it."
            return Blocked(masked("".join(traceback.format_exception(error))) + fault)
    return error


def shielded(work: Callable[[], T]) -> T:
    """Every way into the harness goes through here."""
    __tracebackhide__ = True
    try:
        return work()
    except Exception as error:
        clean = public_error(error)
    raise clean from None


def call(portal: BlockingPortal, work: Callable[[], Awaitable[T]]) -> T:
    """Ctrl-C, or a test's time limit, also cancels the work."""
    __tracebackhide__ = True
    future = portal.start_task_soon(work)
    try:
        wait([future])
    finally:
        future.cancel()
    return shielded(future.result)


def allow_old_imports() -> None:
    """discord.py warns as it is imported, which `-W error` would make fatal. pytest resets this each test."""
    warnings.filterwarnings("ignore", "'audioop' is deprecated", DeprecationWarning)


@contextmanager
def open_loop() -> Iterator[BlockingPortal]:
    allow_old_imports()
    # The libraries' debug logs hold raw frames, in which a secret can be in a form we would not know.
    levels = {logger: logger.level for logger in map(logging.getLogger, _LIBRARIES)}
    for logger in levels:
        logger.setLevel(max(logger.getEffectiveLevel(), logging.INFO))
    try:
        with start_blocking_portal() as portal:
            yield portal
            # Ctrl-C can come between the start of a task and the `call` that would cancel it.
            portal.call(portal.stop, True)
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
