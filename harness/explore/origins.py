"""The line of the bot's own code that a stack trace went through."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import takewhile

from harness.judge.errors import headline
from harness.sandbox.supervisor.traces import Traces

Frame = tuple[str, str]

_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+)|│ (\S+):(\d+) in ')
_OTHER_FRAME = re.compile(r"^\s+(?:at .*?\(?)??(?:file://)?([^\s():]+\.\w+):(\d+)(?::\d+)?\)?(?: \S+)?$")
_RUNTIME = re.compile(r"^<|/lib/python[\d.]+/(?!site-packages|dist-packages)|/bin/[\w-]+$|harness_preload")
_PACKAGE = re.compile(r".*/(?:site-packages|dist-packages|node_modules|pkg/mod)/([^/]+)")
_LIBRARIES = re.compile(
    r"telegram|telebot|aiogram|pyrogram|telethon|discord|nextcord|disnake|hikari|lightbulb|tanjun|arc|crescent"
    r"|interactions|aiohttp|httpx|httpcore|requests|urllib3|anyio|click|typer|apscheduler|uvloop"
    r"|sqlalchemy|aiosqlite|peewee|tortoise|redis|pymongo|pydantic|openai|anthropic"
    r"|discord\.js|@discordjs|grammy|telegraf|node-telegram-bot-api|eris"
)
"""Those that a trace may begin in. The first other package in it is the bot."""
_LONGEST_TRACE = 300


class Origins:
    """Reads all that the bot prints, since a transcript keeps only the innermost frames of a trace."""

    def __init__(self) -> None:
        self._traces = Traces()
        self._lines: deque[str] = deque(maxlen=_LONGEST_TRACE)
        self._unclaimed: deque[tuple[str, list[str]]] = deque(maxlen=1000)
        """Each trace's headline and lines."""
        self._growing: list[str] = []
        """The lines of a trace that prints its frames after its error."""

    def hear(self, line: str) -> None:
        if self._growing and len(self._growing) < _LONGEST_TRACE and line[:1].isspace():
            self._growing.append(line)
        elif self._growing:
            self._growing = []
        self._lines.append(line)
        if not (trace := b"\n".join(self._traces.add(line.encode(errors="replace"))).decode()):
            return
        if _PYTHON_FRAME.search(trace):
            lines = list(takewhile(lambda text: "Traceback (most" not in text, reversed(self._lines)))
        else:
            lines = self._growing = trace.splitlines()
        self._unclaimed.append((headline(trace), lines or trace.splitlines()[::-1]))

    def of(self, trace: str) -> str:
        """As `file:line`, or nothing. Ask about the traces in the order in which they came."""
        while self._unclaimed:
            error, lines = self._unclaimed.popleft()
            if error[:60] == headline(trace)[:60]:
                return own_line(lines)
        return ""


def own_line(innermost_first: Iterable[str]) -> str:
    frames = [frame for frame in map(_frame, innermost_first) if frame and not _RUNTIME.search(frame[0])]
    packages = [found[1] if (found := _PACKAGE.match(file)) else "" for file, _ in frames]
    others = [name for name in packages if not _LIBRARIES.fullmatch(name)]
    if not others:
        return ""
    own = "" if "" in others else others[-1]
    return ":".join(frames[packages.index(own)])


def _frame(line: str) -> Frame | None:
    if found := _PYTHON_FRAME.search(line):
        return found[1] or found[3], found[2] or found[4]
    found = _OTHER_FRAME.match(line)
    return (found[1], found[2]) if found and "node:" not in line else None
