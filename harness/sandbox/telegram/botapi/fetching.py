"""Files that a bot gives by their URL. Only loopback is fetched from."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import aiohttp

from harness.sandbox.base import BotNetwork
from harness.sandbox.telegram.botapi.call import Call, Params, Upload
from harness.sandbox.telegram.botapi.receiving import loopback_url
from harness.sandbox.telegram.media import FILE_KINDS, MIB
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented

_TIMEOUT = 10
_LARGEST_PHOTO, _LARGEST = 5 * MIB, 20 * MIB
# What Telegram takes by URL, by the start of its content type.
_TYPES = {
    "photo": ("image/",),
    "document": ("application/pdf", "application/zip", "image/gif"),
    "audio": ("audio/",),
    "voice": ("audio/ogg",),
    "video": ("video/",),
    "animation": ("image/gif", "video/mp4"),
    "sticker": ("image/webp",),
}
_UNREACHABLE = "failed to get HTTP URL content"


def is_url(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


async def fetch_files(call: Call, network: BotNetwork) -> None:
    """Add them to the call's uploads, each under its URL."""
    for kind, reference in _references(call):
        if is_url(reference):
            call.uploads = {**call.uploads, reference: await _fetch(kind, reference, network)}


def _references(call: Call) -> Iterator[tuple[str, str]]:
    yield from ((kind, call.text(kind)) for kind in FILE_KINDS)
    # What cannot be read is refused by the method itself, in its own words.
    with suppress(TelegramError):
        media = call.json("media", "media")
        for item in media[:10] if isinstance(media, list) else [media]:
            if isinstance(item, dict):
                yield Params(item).text("type"), Params(item).text("media")


async def _fetch(kind: str, url: str, network: BotNetwork) -> Upload:
    address = loopback_url(url)
    if address is None:
        raise Unimplemented("sending a file by a URL outside loopback, as it fetches none; upload the file")
    data = bytearray()
    try:
        async with (
            aiohttp.ClientSession(
                connector=network.connector(), timeout=aiohttp.ClientTimeout(total=_TIMEOUT)
            ) as http,
            http.get(address, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise TelegramError(_UNREACHABLE)
            if not response.content_type.startswith(_TYPES.get(kind, ())):
                raise TelegramError("wrong type of the web page content")
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > (_LARGEST_PHOTO if kind == "photo" else _LARGEST):
                    raise TelegramError(_UNREACHABLE)
    except (aiohttp.ClientError, OSError, ValueError):
        raise TelegramError(_UNREACHABLE) from None
    return Upload(unquote(urlsplit(address).path.rpartition("/")[2]), bytes(data))
