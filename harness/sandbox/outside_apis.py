"""Stands in for the outside APIs that a check scripts with `http`.

The preloads send a request here as `/.outside/HOST/PATH`. In namespaces any other program comes in through
a listener on the host's own address, and is known by its Host header.
"""

import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import anyio
from aiohttp import web

from harness.core.http import HttpAnswer, HttpCalled, HttpScript
from harness.files import atomic
from harness.redact import MASK, scrub
from harness.sandbox.base import Service
from harness.sandbox.supervisor.preload.harness_preload.routes import OUTSIDE_PREFIX, endpoint_of

_CREDENTIAL = re.compile(r"([?&][^=&]*(?:key|token|secret|sig|pass|auth|appid)[^=&]*=)[^&]+", re.IGNORECASE)
_LONGEST_URL = 500


def _fits(pattern: str, url: str) -> bool:
    """`url` has no scheme. A pattern with no query fits whatever query the call has."""
    parts = urlsplit(pattern)
    wanted = parts.netloc.lower().removesuffix(":443").removesuffix(":80") + (parts.path or "/")
    if parts.query:
        wanted += f"?{parts.query}"
    expression = ".*".join(re.escape(piece) for piece in unquote(wanted).split("*"))
    return any(re.fullmatch(expression, unquote(form)) for form in (url, url.partition("?")[0]))


class OutsideApis:
    def __init__(self, listing: Path, port: int, note: Callable[[HttpCalled], None]) -> None:
        """`listing` is the file from which the preloads learn this port and the scripted hosts."""
        self._listing, self._port, self._note = listing, port, note
        self._nonce = ""
        self._answers: list[HttpAnswer] = []
        self._used: set[HttpAnswer] = set()
        self._script_ended = anyio.Event()
        self.endpoints: dict[tuple[str, int], bool] = {}
        """Each scripted host and port, and whether it speaks TLS."""
        self.listeners: list[Callable[[], None]] = []
        """Each is called when `endpoints` has changed."""

    def script(self, script: HttpScript | None) -> None:
        """None ends the script."""
        if script is None or script.nonce != self._nonce:
            self._answers, self._used = [], set()
            self._script_ended.set()
            self._script_ended = anyio.Event()
        if script:
            self._nonce = script.nonce
            self._answers += script.answers
        self.endpoints = {endpoint_of(each.url): each.url.startswith("https") for each in self._answers}
        lines = [str(self._port), *(f"{host}:{port}" for host, port in self.endpoints)]
        atomic.replace(self._listing, "\n".join(lines).encode())
        for listener in self.listeners:
            listener()

    def _answer_for(self, url: str) -> HttpAnswer | None:
        """The latest step that scripts the URL answers, with its entries in order. The last one repeats."""
        fitting = [answer for answer in self._answers if _fits(answer.url, url)]
        if not fitting:
            return None
        latest = [answer for answer in fitting if answer.step == fitting[-1].step]
        answer = next((each for each in latest if each not in self._used), latest[-1])
        self._used.add(answer)
        return answer

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        url = request.raw_path.removeprefix(OUTSIDE_PREFIX)
        if url == request.raw_path:
            url = request.host.lower() + url
        url = re.sub(r"^([^/]*):(?:80|443)(?=/)", r"\1", url)
        shown = scrub(_CREDENTIAL.sub(rf"\g<1>{MASK}", url))[:_LONGEST_URL]
        answer = self._answer_for(url)
        if answer is None:
            self._note(HttpCalled(self._nonce, request.method, shown, status=404))
            response = web.Response(status=404, text="No `http` entry of the check matches this address.")
        elif answer.hangs:
            self._note(HttpCalled(self._nonce, request.method, shown, answer.step, answer.entry))
            await self._script_ended.wait()
            response = web.Response(status=504)
        else:
            self._note(
                HttpCalled(self._nonce, request.method, shown, answer.step, answer.entry, answer.status)
            )
            kind = "application/json" if answer.is_json else "text/plain"
            response = web.Response(status=answer.status, text=answer.body, content_type=kind)
        # A connection that was kept would outlive the script.
        response.force_close()
        return response


@asynccontextmanager
async def serve_outside_apis(
    listing: Path, note: Callable[[HttpCalled], None]
) -> AsyncIterator[tuple[OutsideApis, Service]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        apis = OutsideApis(listing, port, note)
        server = web.Server(apis.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield apis, Service(port, server, as_the_bot=lambda request: request)
        finally:
            with anyio.CancelScope(shield=True):
                await runner.cleanup()
