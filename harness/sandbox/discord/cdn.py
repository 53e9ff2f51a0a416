"""Uploaded files: their names, their signed addresses, and serving them."""

import hmac
import mimetypes
import re
import struct
import unicodedata
import zlib
from collections.abc import Mapping
from functools import cache

import anyio
from aiohttp import web

from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Attachment
from harness.sandbox.discord.world import World, time_of

MAX_FILE_SIZE = 10 * 2**20
_PNG = b"\x89PNG\r\n\x1a\n"
_LIFETIME = 24 * 3600
_EXTRA_TYPES = {".md": "text/markdown", ".ogg": "audio/ogg", ".webp": "image/webp", ".log": "text/plain"}


def stored_name(filename: str) -> str:
    """Spaces become underscores, accents are lost, and other characters are dropped."""
    plain = re.sub(r"\s+", "_", unicodedata.normalize("NFKD", filename))
    return re.sub(r"[^\w.-]", "", plain, flags=re.ASCII).strip("._") or "unknown"


@cache
def _types() -> Mapping[str, str]:
    # Python's own table, so that the answer does not depend on the machine's.
    return mimetypes.MimeTypes().types_map[True] | _EXTRA_TYPES


def content_type(filename: str) -> str | None:
    """Discord goes by the name, not by what the upload claims."""
    found = _types().get(filename[filename.rfind(".") :].lower())
    textual = found and (found.startswith("text/") or found.endswith(("json", "xml")))
    return f"{found}; charset=utf-8" if textual else found


def dimensions(content: bytes) -> Json:
    size: tuple[int, ...] = ()
    if content.startswith(_PNG) and len(content) >= 24:
        size = struct.unpack(">II", content[16:24])
    elif content.startswith(b"GIF8") and len(content) >= 10:
        size = struct.unpack("<HH", content[6:10])
    elif content.startswith(b"\xff\xd8") and (
        frame := re.search(rb"(?s)\xff[\xc0\xc2]\x00.\x08(.{4})", content)
    ):
        size = struct.unpack(">HH", frame[1])[::-1]
    return dict(zip(("width", "height"), size, strict=False))


def _signature(world: World, path: str, expires: str, issued: str) -> str:
    return hmac.new(world.signing_key, ascii((path, expires, issued)).encode(), "sha256").hexdigest()


def url(world: World, file: Attachment) -> str:
    path = f"/attachments/{file.channel}/{file.id}/{file.filename}"
    uploaded = int(time_of(file.id))
    # The address stays the same for half its life, then a fresh one is given.
    issued = uploaded + int(world.now() - uploaded) // (_LIFETIME // 2) * (_LIFETIME // 2)
    ex, is_ = f"{issued + _LIFETIME:x}", f"{issued:x}"
    return f"{world.origin}{path}?ex={ex}&is={is_}&hm={_signature(world, path, ex, is_)}&"


def describe(world: World, file: Attachment) -> Json:
    address = url(world, file)
    return file.details | present(
        id=str(file.id),
        filename=file.filename,
        size=len(file.content),
        url=address,
        proxy_url=address,
        content_type=file.content_type,
    )


async def download(hub: Hub, request: web.Request) -> web.Response:
    world, faults = hub.world, hub.faults
    expires, issued, signature = (request.query.get(key, "") for key in ("ex", "is", "hm"))
    signed = signature == _signature(world, request.path, expires, issued)
    found = world.attachments.get(int(request.match_info["id"])) if signed else None
    if not found or int(expires, 16) < world.now():
        return web.Response(status=404, text="This content is no longer available.")
    file, uploader = found
    # A download carries no token, so the faults are those of the party that the file was meant for.
    reader = world.sender if uploader is world.bot else world.bot
    await (anyio.sleep_forever() if faults.hangs(reader) else anyio.sleep(faults.latency(reader)))
    trouble = faults.trouble(reader)
    if trouble == "drop" and request.transport:
        request.transport.abort()
    if trouble:
        return web.Response(status=502, text="502: Bad Gateway")
    kind = file.content_type or "application/octet-stream"
    return web.Response(body=file.content, headers={"Content-Type": kind})


async def default_avatar(request: web.Request) -> web.Response:
    """One grey pixel."""
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"\0\x80\x80\x80"),
        b"IEND": b"",
    }
    body = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    return web.Response(body=_PNG + body, content_type="image/png")
