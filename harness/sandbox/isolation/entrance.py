"""Where an isolated bot's connections come into the sandbox's servers, in the clear or over TLS."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio
from aiohttp import web

from harness.sandbox.base import Service
from harness.sandbox.supervisor.trouble import Trouble, TroubleKind

_LONGEST_LINE = 1 << 19
"""pyTelegramBotAPI puts a whole message in the query string."""


@asynccontextmanager
async def _serving(server: web.Server) -> AsyncIterator[web.Server]:
    try:
        yield server
    finally:
        with anyio.CancelScope(shield=True):
            server.pre_shutdown()
            await server.shutdown(0.01)


def open_entrance(service: Service) -> AbstractAsyncContextManager[web.Server]:
    """All that comes in here is from the bot under test, so any token is taken for the bot's."""

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        return await service.server.request_handler(service.as_the_bot(request))

    return _serving(
        web.Server(
            handle,
            request_factory=service.server.request_factory,
            handler_cancellation=True,
            access_log=None,
            max_line_size=_LONGEST_LINE,
        )
    )


def open_waiting_room(
    platform: str, report: Callable[[Trouble], None]
) -> AbstractAsyncContextManager[web.Server]:
    """A bot that serves both platforms goes on with one, while its calls to the other wait here for ever."""

    async def wait(request: web.BaseRequest) -> web.StreamResponse:
        report(Trouble(TroubleKind.OTHER_PLATFORM, platform))
        await anyio.sleep_forever()
        raise AssertionError("unreachable")

    return _serving(web.Server(wait, handler_cancellation=True, access_log=None))


async def let_in(server: web.Server, connection: socket.socket) -> None:
    await asyncio.get_running_loop().connect_accepted_socket(server, connection)


async def let_in_over_tls(
    server: web.Server, context: ssl.SSLContext, untrusted: Callable[[], None], connection: socket.socket
) -> None:
    try:
        await asyncio.get_running_loop().connect_accepted_socket(server, connection, ssl=context)
    except ssl.SSLError as error:
        # An alert is the client saying why it gives up: a bad certificate, or an unknown authority.
        if "ALERT" in (error.reason or "") or "BAD_RECORD_MAC" in (error.reason or ""):
            untrusted()
