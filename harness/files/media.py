"""What a file is, by its own bytes."""

import io
import re
import struct

from harness.core.user_actions import FileKind

_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n....IHDR": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"BM....\0\0\0\0": "image/bmp",
    rb"II\*\0|MM\0\*": "image/tiff",
    rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<svg[\s>]": "image/svg+xml",
    rb"RIFF....WAVE": "audio/wav",
    rb"ID3[\x02-\x04]|\xff[\xfb\xfa\xf3\xf2\xe3\xe2]": "audio/mpeg",
    rb"OggS": "audio/ogg",
    rb"fLaC": "audio/flac",
    rb"....ftypM4A": "audio/mp4",
    rb"....ftypavi[fs]": "image/avif",
    rb"....ftyphei[cx]": "image/heic",
    rb"....ftyp": "video/mp4",
    rb"\x1a\x45\xdf\xa3": "video/webm",
    rb"%PDF-": "application/pdf",
    rb"PK\x03\x04": "application/zip",
    rb"\x1f\x8b": "application/gzip",
}


def sniff(head: bytes) -> str:
    return next((kind for start, kind in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), "")


_FITTING = {
    FileKind.PHOTO: ("image/png", "image/jpeg", "image/webp"),
    FileKind.VOICE: ("audio/ogg", "audio/mpeg", "audio/mp4"),
    FileKind.VIDEO: ("video/mp4",),
    FileKind.AUDIO: ("audio/mpeg", "audio/mp4", "audio/ogg", "audio/flac", "audio/wav"),
    FileKind.STICKER: ("image/webp", "video/webm", "application/gzip"),
}


def misfit(content: bytes, kind: FileKind) -> str:
    """Why the file cannot be sent as that kind, if so."""
    fitting, found = _FITTING.get(kind), sniff(content[:4096])
    if fitting is None or found in fitting:
        return ""
    return f"is {found or 'no known media type'} by its bytes, and a {kind} is one of {', '.join(fitting)}"


def seconds_of(content: bytes) -> float:
    """How long a sound or a video plays; 0 if the file does not say."""
    from tinytag import TinyTag, TinyTagException  # Few runs send one.

    try:
        return TinyTag.get(file_obj=io.BytesIO(content), tags=False).duration or 0.0
    except TinyTagException:
        return 0.0


def frame_of(video: bytes) -> tuple[int, int]:
    """The width and height that end the header of an MP4's first picture track; 0 if it has none."""
    for header in re.finditer(rb"\0\0\0(?:\x5ctkhd\0.{75}|\x68tkhd\x01.{87})(.{8})", video, re.DOTALL):
        if all(size := struct.unpack(">H2xH2x", header[1])):
            return size
    return 0, 0
