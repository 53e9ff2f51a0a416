"""Small, valid pictures, for a check that sends a photo or a sticker and does not care which."""

import struct
import zlib

from harness.core.user_actions import FileKind, Upload

_GREEN = (40, 160, 90)
_STICKER_SIDE = 512


def sample(kind: FileKind, name: str = "") -> Upload:
    if kind is FileKind.STICKER:
        return Upload(name or "sticker.webp", webp(_GREEN, _STICKER_SIDE), kind)
    return Upload(name or "photo.png", png(_GREEN), kind)


def png(colour: tuple[int, int, int], side: int = 64) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    rows = zlib.compress((b"\0" + bytes(colour) * side) * side)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def webp(colour: tuple[int, int, int], side: int) -> bytes:
    """Lossless. Each of its five prefix codes has a single symbol, so the pixels take no bits at all."""
    red, green, blue = colour
    # Each field is a value and its width in bits. The zeros: no alpha, version 0, and no optional part.
    fields = [(0x2F, 8), (side - 1, 14), (side - 1, 14), (0, 7)]
    for symbol in (green, red, blue, 255, 0):
        fields += [(0b101, 3), (symbol, 8)]
    bits = position = 0
    for value, width in fields:
        bits |= value << position
        position += width
    data = bits.to_bytes(16, "little")
    return b"RIFF" + struct.pack("<I", 12 + len(data)) + b"WEBPVP8L" + struct.pack("<I", len(data)) + data
