"""What Telegram makes of uploaded bytes."""

import mimetypes
import struct
import zlib
from dataclasses import replace
from functools import lru_cache

from harness.sandbox.telegram.model import File
from harness.sandbox.telegram.refusals import TelegramError

MIB = 1024 * 1024
FILE_KINDS = ("photo", "document", "audio", "video", "animation", "voice", "video_note", "sticker")

_REDUCED_SIDES = (90, 320, 800, 1280)
_USUAL_TYPES = {
    "audio": "audio/mpeg",
    "voice": "audio/ogg",
    "video": "video/mp4",
    "animation": "video/mp4",
    "video_note": "video/mp4",
    "sticker": "image/webp",
}
# Python's own table differs between versions, and the machine's table between machines.
_TYPES = {
    **mimetypes.types_map,
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".oga": "audio/ogg",
    ".opus": "audio/ogg",
    ".m4a": "audio/mp4",
    ".flac": "audio/flac",
    ".webp": "image/webp",
}


def mime_type(kind: str, name: str) -> str:
    """Telegram goes by the name's ending, never by the type that the upload declared."""
    ending = name[name.rfind(".") :].lower()
    return _TYPES.get(ending) or _USUAL_TYPES.get(kind, "application/octet-stream")


def photo(data: bytes) -> File:
    if len(data) > 10 * MIB:
        raise TelegramError("PHOTO_SAVE_FILE_INVALID")
    size = image_size(data)
    if size is None:
        raise TelegramError("IMAGE_PROCESS_FAILED")
    if not min(size) or sum(size) > 10_000 or max(size) > 20 * min(size):
        raise TelegramError("PHOTO_INVALID_DIMENSIONS")
    return File("photo", data, "", "image/jpeg", *size)


def sizes(photo: File) -> list[File]:
    """From the smallest up to the photo itself. The reduced ones are grey: nothing here decodes pictures."""
    longest, reduced = max(photo.width, photo.height), []
    for side in _REDUCED_SIDES:
        if side < longest:
            across, down = (max(1, round(length * side / longest)) for length in (photo.width, photo.height))
            data = grey_picture(across, down)
            reduced.append(replace(photo, data=data, width=across, height=down, reduced_to=side))
    return [*reduced, photo]


@lru_cache(maxsize=32)
def grey_picture(across: int, down: int) -> bytes:
    """A PNG."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", across, down, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress((b"\0" + b"\x80" * across) * down),
        b"IEND",
    )
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def image_size(data: bytes) -> tuple[int, int] | None:
    try:
        if data.startswith(b"\x89PNG\r\n\x1a\n") and b"IDAT" in data:
            return struct.unpack_from(">II", data, 16)
        if data.startswith((b"GIF87a", b"GIF89a")):
            return struct.unpack_from("<HH", data, 6)
        if data.startswith(b"BM"):
            across, down = struct.unpack_from("<ii", data, 18)
            return abs(across), abs(down)
        if data.startswith(b"\xff\xd8"):
            return _jpeg_size(data)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp_size(data)
    except struct.error:
        pass
    return None


def _jpeg_size(data: bytes) -> tuple[int, int]:
    at = 2
    while True:
        marker, length = struct.unpack_from(">xBH", data, at)
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):
            down, across = struct.unpack_from(">HH", data, at + 5)
            return across, down
        at += 2 + length


def _webp_size(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    across, down = struct.unpack_from("<HH", data, 26)
    return across & 0x3FFF, down & 0x3FFF
