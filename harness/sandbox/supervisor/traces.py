"""Picking the stack traces of Python, JavaScript, the JVM and Go out of a bot's output.

Each reader takes one line at a time, and returns the telling lines of a trace as soon as it has them: the
next line may never come. An error that is chained to the one before begins with a line that says so.
"""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import dropwhile

from harness.core.sandbox_events import CHAINED

_LONGEST_LINE = 2000
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_TRACE_FIELDS = {"stack", "stacktrace", "stack_trace", "traceback", "exception", "exc_info"}
"""Where a logger that writes JSON puts a trace."""


class _Python:
    _START = "Traceback (most recent call last)"
    _FRAME = re.compile(r'File "[^"]+", line \d+')
    _BOXED_FRAME = re.compile(r"│ (\S+:\d+ in \S+)")
    _KEPT_LINES = 7

    def __init__(self) -> None:
        self._lines: deque[str] | None = None
        self._margin = 0
        """The width of what a logger or an exception group puts before each line."""
        self._boxed = False
        self._link: list[str] = []

    def add(self, line: str) -> list[str]:
        if self._START in line:
            in_group = line.lstrip().startswith("|")
            self._link = self._link or ["Caused by:"] * in_group
            self._lines, self._boxed = deque(maxlen=self._KEPT_LINES), "╭" in line
            return []
        if self._lines is None:
            if line.strip(" |"):
                self._link = [f"{words} …" for words in CHAINED if words in line and "exception" in words]
            return []
        last = self._in_box(line, self._lines) if self._boxed else self._in_plain_text(line, self._lines)
        if not last:
            return []
        # With no frame, it was only a mention of a traceback.
        frames = list(dropwhile(lambda text: text.startswith("   "), self._lines)) or list(self._lines)
        trace = [*self._link, *frames, last] if frames else []
        self._lines, self._link = None, []
        return trace

    def _in_plain_text(self, line: str, lines: deque[str]) -> str:
        """Returns the line that names the error, once it has come."""
        if frame := self._FRAME.search(line):
            self._margin = max(frame.start() - 2, 0)
            lines.append(f"  {line[frame.start() :]}")
            return ""
        own = line[self._margin :] if lines else line
        if own[:1].strip():
            return own
        if own.strip(" ^~"):
            lines.append(own)
        return ""

    def _in_box(self, line: str, lines: deque[str]) -> str:
        """As the library rich draws it."""
        if frame := self._BOXED_FRAME.search(line):
            lines.append(f"  {frame[1]}")
        return "" if line.lstrip().startswith(("│", "╰")) else line.strip()


class _ErrorFirst:
    """JavaScript and the JVM print the error, and then its frames from the innermost outwards."""

    _ANY_FRAME = re.compile(r"\s+at \S|\s+\.\.\. \d+ ")
    _FRAME = re.compile(r"\s+at \S.*(:\d+:\d+\)?( \{)?$|\(\w+\.\w+:\d+\)|\((Native Method|Unknown Source)\))")
    _ERROR = re.compile(r"Error|Exception")
    _NO_ERROR = re.compile(r"\w+Warning: |^\(node:\d+\) |^Trace\b|Thread\.State|Exception: Stack trace$")
    _LONGEST_MESSAGE = 5

    def __init__(self) -> None:
        self._before: deque[str] = deque(maxlen=self._LONGEST_MESSAGE)

    def add(self, line: str) -> list[str]:
        if not self._ANY_FRAME.match(line):
            if line.strip():
                self._before.append(line.strip())
            return []
        if not self._before or not self._FRAME.match(line):
            return []
        before = list(self._before)
        self._before.clear()
        naming = [
            n for n, text in enumerate(before) if self._ERROR.search(text) or self._NO_ERROR.search(text)
        ]
        message = before[naming[-1] if naming else -1 :]
        return [] if self._NO_ERROR.search(message[0]) else [*message, line.removesuffix(" {")]


class _Go:
    """A frame is two lines: the function, and then its file."""

    _FILE = re.compile(r"\t\S+\.go:\d+")
    _IN_TRACE = re.compile(
        r"\t|goroutine \d+ \[|\[signal |created by |[\w./*()\[\]-]+\.[\w\[\].]+(\(.*\))?$|panic\("
    )

    def __init__(self) -> None:
        self._error = self._function = ""

    def add(self, line: str) -> list[str]:
        if self._FILE.match(line) and self._error and "/src/runtime/" not in line:
            error, self._error = self._error, ""
            return [error, f"  {self._function}", f"  {line.strip()}"]
        if self._IN_TRACE.match(line):
            self._function = line
        elif line.strip():
            self._error = line
        return []


def _traces_in(record: object) -> Iterator[str]:
    if isinstance(record, dict):
        for key, value in record.items():
            if isinstance(value, str) and key.lower() in _TRACE_FIELDS:
                # Go's loggers keep the error's words apart from its frames.
                yield f"{record.get('error') or record.get('msg') or 'error'}\n{value}"
            else:
                yield from _traces_in(value)


def _unpacked(line: str) -> list[str]:
    """The lines of the trace in a JSON log record, or else the line itself."""
    if line.startswith("{") and "\\n" in line:
        try:
            return "\n".join(_traces_in(json.loads(line))).splitlines()
        except (ValueError, RecursionError):
            pass
    return [line]


class Traces:
    def __init__(self) -> None:
        self._readers = (_Python(), _ErrorFirst(), _Go())

    def add(self, line: bytes) -> list[bytes]:
        """The telling lines of the trace that this line completes, if it does."""
        found: list[str] = []
        for text in _unpacked(line.decode(errors="replace")):
            plain = _COLOURS.sub("", text).rstrip()[:_LONGEST_LINE]
            for reader in self._readers:
                found += reader.add(plain)
        return [text.encode(errors="replace") for text in found]
