"""HTTP for both platforms. Redirects are never followed: only addresses that were checked are dialled."""

import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import anyio
from yarl import URL

from harness import __version__
from harness.core.chat_events import Sink
from harness.core.reasons import Reason
from harness.drivers.base import Upload
from harness.drivers.call_log import Reply
from harness.drivers.calls import Failed, Limited, deadline, ignore, persist
from harness.drivers.findings import Subject, Survey
from harness.errors import Blocked, InputError
from harness.files.media import sniff
from harness.redact import Secret

Json = dict[str, Any]

# Discord turns away a client whose agent has another form.
AGENT = f"DiscordBot (channel-harness, {__version__})"
_CHUNK = 1 << 16


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    body: Any
    """None if there is none, or if it is not JSON, as when a proxy answers."""


@asynccontextmanager
async def open_session() -> AsyncIterator[aiohttp.ClientSession]:
    session = aiohttp.ClientSession(
        headers={"User-Agent": AGENT},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
    )
    try:
        yield session
    finally:
        with anyio.move_on_after(1, shield=True):
            await session.close()


def require_token(token: Secret, platform: str) -> None:
    """A token goes into a header or a path, where a stray character would change the request."""
    if not re.fullmatch(r"[\w.:=+-]+", token.reveal(), re.ASCII):
        raise InputError(
            f"A {platform} bot token is empty, or contains a space or another character that no token has.",
            "Copy the token again, with no prefix or quotes.",
        )


@contextmanager
def network(extra: float = 0) -> Iterator[None]:
    # Errors are named by their type, since their text may hold a URL with a token in it.
    try:
        with deadline(extra):
            yield
    except aiohttp.ClientConnectorCertificateError as error:
        why = getattr(error.certificate_error, "verify_message", "it could not be verified")
        raise Blocked(
            Reason.CONNECTION_LOST,
            f"Python does not trust the certificate of {error.host}: {why}.",
            "With Python from python.org on macOS, run `Install Certificates.command` in its folder. "
            "Behind a proxy that inspects TLS, set SSL_CERT_FILE to a bundle that has its certificate.",
        ) from None
    except aiohttp.ClientConnectorError as error:
        raise Failed(f"cannot connect to {error.host}:{error.port}", unsent=True) from None
    except (aiohttp.ClientError, OSError) as error:
        raise Failed(f"the connection broke, {type(error).__name__}") from None


async def exchange(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    *,
    noting: AbstractContextManager[Reply] | None = None,
    extra: float = 0,
    **options: Any,
) -> HttpResponse:
    with noting or nullcontext(Reply()) as reply, network(extra):
        async with session.request(method, url, allow_redirects=False, **options) as response:
            reply.status, content = response.status, await response.read()
        with suppress(ValueError):
            reply.body = json.loads(content)
    if response.status >= 500:
        raise Failed(f"HTTP {response.status}")
    if response.status == 200 and reply.body is None:
        raise Failed("the answer is not JSON")
    return HttpResponse(response.status, response.headers, reply.body)


def intercepted(what: str, answer: HttpResponse) -> Blocked:
    """Its status says nothing about the token, the permissions or the message."""
    return Blocked(
        Reason.CONNECTION_LOST,
        f"{what} got HTTP {answer.status} from a proxy or a firewall, not from the platform's API.",
        "Try from another network: the platform's own firewall turns away some hosting providers.",
    )


def seconds(*candidates: object) -> float | None:
    """The first that is a number."""
    for candidate in candidates:
        try:
            return float(str(candidate))
        except ValueError:
            continue
    return None


def form(fields: Mapping[str, str], files: Mapping[str, Upload]) -> aiohttp.FormData:
    data = aiohttp.FormData(fields, quote_fields=False)
    for field, file in files.items():
        name = "".join(char if char.isprintable() else "_" for char in file.name)
        data.add_field(field, file.content, filename=name, content_type=sniff(file.content) or None)
    return data


async def stream(session: aiohttp.ClientSession, url: str, sink: Sink) -> AsyncGenerator[bytes, None]:
    """A file in pieces. After a broken connection it starts again, and skips what was handed over."""
    response: aiohttp.ClientResponse | None = None
    position = delivered = 0

    async def read() -> bytes:
        nonlocal response, position
        try:
            with network():
                if response is None:
                    # Encoding a signed URL again could break its signature.
                    response = await session.get(URL(url, encoded=" " not in url), allow_redirects=False)
                    position = 0
                    _require_file(response)
                while chunk := await response.content.read(_CHUNK):
                    position += len(chunk)
                    if position > delivered:
                        return chunk[delivered - position :]
                return b""
        except (Failed, Limited):
            if response is not None:
                response.close()
                response = None
            raise

    try:
        while piece := await persist(read, "The download", sink):
            delivered += len(piece)
            yield piece
    finally:
        if response is not None:
            response.close()


def _require_file(response: aiohttp.ClientResponse) -> None:
    if response.status == 429:
        raise Limited(seconds(response.headers.get("Retry-After")))
    if response.status >= 500:
        raise Failed(f"HTTP {response.status}")
    if response.status != 200:
        raise Blocked(Reason.CONNECTION_LOST, f"The download was answered with HTTP {response.status}.")


async def ask_time(survey: Survey, url: str) -> None:
    """Judge the clock by the Date header of an address that needs no credential."""
    async with open_session() as session:
        with suppress(Blocked, ValueError):
            answer = await persist(lambda: exchange(session, "GET", url), "GET", ignore)
            survey.clock(parsedate_to_datetime(answer.headers.get("Date", "")).timestamp() - time.time())
            return
    survey.warn(Subject.CLOCK, "The server did not tell its time.", "Check that network time is on.")
