"""Streaming an attachment past a digest and a search, so that it is never held whole."""

import hashlib
from collections.abc import Sequence
from contextlib import aclosing

from harness.core.reasons import Reason
from harness.core.run_events import Downloaded
from harness.core.values import Attachment, Message
from harness.drivers.base import Channel
from harness.errors import Blocked
from harness.files.media import sniff
from harness.redact import known_secrets
from harness.run.masking import mask

LARGEST = 50 * 2**20
_HEAD = 32 * 2**10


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
