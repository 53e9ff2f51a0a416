"""Prints the stack traces that a bot's logging would keep out of its output, where the judge looks for them.

A bot may log to a file. discord.py logs to nowhere unless it is started with `run`. And pyTelegramBotAPI
logs only an error's words.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from logging import Logger, LogRecord

_ERROR = 40
_MARK = "_harness_printed"


def also_printed(original: Callable[[Logger, LogRecord], None]) -> Callable[[Logger, LogRecord], None]:
    def call_handlers(logger: Logger, record: LogRecord) -> None:
        original(logger, record)
        error = _unseen_error(logger, record)
        if error is not None and not getattr(error, _MARK, False):
            import traceback

            setattr(error, _MARK, True)
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            print("".join(lines), end="", file=sys.__stderr__, flush=True)

    return call_handlers


def _unseen_error(logger: Logger, record: LogRecord) -> BaseException | None:
    if record.levelno < _ERROR:
        return None
    if not record.exc_info:
        return sys.exc_info()[1] if record.name == "TeleBot" else None
    return None if _reaches_the_output(logger, record) else record.exc_info[1]


def _reaches_the_output(logger: Logger | None, record: LogRecord) -> bool:
    handlers = []
    while logger:
        handlers += logger.handlers
        logger = logger.parent if logger.propagate else None
    shown = (each for each in handlers if getattr(each, "stream", None) in (sys.stdout, sys.stderr))
    # With no handler at all, Python prints the record itself.
    return not handlers or any(each.level <= record.levelno for each in shown)
