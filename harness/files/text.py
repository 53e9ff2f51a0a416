"""Text files as editors and shells save them."""

import json
import os
import re
import stat
from pathlib import Path

from harness.files.problems import FileError, Problem

MIB = 1024 * 1024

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
    try:
        # Every Unicode encoding that a file which begins in ASCII can have, with or without a mark.
        text = _plain(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        encoding = error.encoding
        line = _plain(error.object[: error.start].decode(encoding, "replace")).count("\n") + 1
        cause = (
            "this line is not UTF-8; the file seems to be in a legacy encoding such as Windows-1252"
            if encoding == "utf-8"
            else f"this line is not valid {encoding[:6].upper()}; the file is cut short or mixes encodings"
        )
        raise FileError(Problem(name, line, cause, _SAVE_AS)) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "this line has a NUL byte; the file is not text, or mixes the UTF-8 and UTF-16 encodings"
        raise FileError(Problem(name, line, cause, _SAVE_AS))
    return text


def _plain(text: str) -> str:
    # Joining files leaves marks at the start of lines; converting line ends twice leaves CR CR LF.
    return re.sub("(?m)^\ufeff+", "", re.sub(r"\r\r?\n|\r", "\n", text))
