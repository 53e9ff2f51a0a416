"""Text files as editors and shells save them."""

import codecs
import os
import re
import stat
from pathlib import Path

from harness.files.problems import FileError, Problem

MIB = 1024 * 1024

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAVE_AS = "Save the file as UTF-8."


def read_bytes(path: Path | str, *, limit: int = 2 * MIB) -> bytes:
    """A regular file's content. Never waits on a pipe, and never reads far past the limit."""

    def refuse(cause: str, fix: str = "") -> FileError:
        return FileError(Problem(str(path), None, cause, fix))

    try:
        kind = os.stat(path).st_mode
        if stat.S_ISDIR(kind):
            raise refuse("this is a folder, not a file", "Name a file inside it.")
        if not stat.S_ISREG(kind):
            raise refuse("this is a pipe, socket or device, not a regular file", "Save it to a file first.")
        # The path may have become a pipe since it was looked at.
        with open(path, "rb", opener=lambda p, flags: os.open(p, flags | getattr(os, "O_NONBLOCK", 0))) as f:
            data = f.read(limit + 1) or b""
    except (FileNotFoundError, NotADirectoryError):
        raise refuse("no such file", "Check the path.") from None
    except OSError as error:
        raise refuse(f"cannot be read: {(error.strerror or 'unknown error').lower()}") from None
    except ValueError:
        raise refuse("this is not a valid path") from None
    if len(data) > limit:
        size = f"{limit / MIB:g} MiB" if limit >= MIB else f"{limit} bytes"
        raise refuse(
            f"the file is larger than the size limit of {size}", "Check the path, or split the file."
        )
    return data


def read_text(path: Path | str, *, limit: int = 2 * MIB) -> str:
    """The text with no byte order mark and `\\n` line ends. An error never quotes the file."""
    return decode(read_bytes(path, limit=limit), str(path))


def decode(data: bytes, name: str) -> str:
    mark, encoding = next(((m, e) for m, e in _MARKS if data.startswith(m)), (b"", _unmarked(data)))
    data = data[len(mark) :]
    try:
        text = _plain(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = _plain(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        cause = (
            "this line is not UTF-8; the file seems to be in a legacy encoding such as Windows-1252"
            if encoding == "utf-8"
            else f"this line is not valid {encoding[:6].upper()}; the file is cut short or mixes encodings"
        )
        raise FileError(Problem(name, line, cause, _SAVE_AS)) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "this line holds a NUL byte; the file is not text, or mixes the UTF-8 and UTF-16 encodings"
        raise FileError(Problem(name, line, cause, _SAVE_AS))
    return text


def _unmarked(data: bytes) -> str:
    """In UTF-16 every ASCII character, of which any of our files has many, has a NUL on the same side."""
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    # A UTF-8 file to which UTF-16 was appended starts with plain ASCII.
    if max(even, odd) * 16 < len(head) or not (even or odd) or re.match(rb"[\t\n\r -~]{8}", head):
        return "utf-8"
    return "utf-16-le" if odd > even else "utf-16-be"


def _plain(text: str) -> str:
    # Joining files leaves marks at the start of lines; converting line ends twice leaves CR CR LF.
    return re.sub("(?m)^\ufeff+", "", re.sub(r"\r\r?\n|\r", "\n", text))
