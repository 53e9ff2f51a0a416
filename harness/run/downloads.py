"""Streaming an attachment past a digest and a search, so that it is never held whole."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import aclosing

from harness.channels.base import Channel
from harness.chat.acts import Downloaded
from harness.chat.reasons import Reason
from harness.chat.values import Attachment, Message
from harness.errors import Blocked
from harness.redact import known_secrets
from harness.run.masking import mask

LARGEST = 50 * 2**20
_HEAD = 32 * 2**10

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


async def download(channel: Channel, message: Message, file: Attachment, wanted: Sequence[str]) -> Downloaded:
    over = Downloaded(file.id, problem=Reason.LIMIT_EXCEEDED, cause="it is over the download limit of 50 MiB")
    if file.size > LARGEST:
        return over
    # With a NUL between its characters, a secret is found in UTF-16 of either byte order.
    secrets = {form.encode() for secret in known_secrets() for form in (secret, "\0".join(secret))}
    needles = {*secrets, *(text.encode() for text in wanted)}
    overlap = max(map(len, needles), default=1)
    digest, size, head, window, found = hashlib.sha256(), 0, b"", b"", set[bytes]()
    try:
        async with aclosing(channel.download(message, file)) as chunks:
            async for chunk in chunks:
                if (size := size + len(chunk)) > LARGEST:
                    return over
                digest.update(chunk)
                head += chunk[: _HEAD - len(head)]
                window = window[-overlap:] + chunk
                found |= {needle for needle in needles if needle in window}
    except Blocked as blocked:
        return Downloaded(file.id, problem=blocked.reason, cause=blocked.cause)
    text, leaks = mask(head.decode(errors="replace"))
    leaks, binary = leaks or not found.isdisjoint(secrets), "\x00" in text
    if binary:
        text = "\x00" if leaks else f"{text[:64]}\x00"
    return Downloaded(
        file.id,
        size,
        digest.hexdigest(),
        sniff(head),
        head=text,
        whole=size == len(head) and not binary,
        searched={text: text.encode() in found for text in wanted},
        leaks=leaks,
    )
