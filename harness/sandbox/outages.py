"""An outage, as the HTTP calls of the bot under test meet it.

It acts in the handlers, not on the listening socket: the sender shares that, and an isolated bot has its own.
"""

from collections.abc import Awaitable, Callable

import anyio
from aiohttp import web

from harness.core.outages import Outage


class Outages:
    def __init__(self) -> None:
        self.current: Outage | None = None
        self._calls: dict[anyio.CancelScope, Outage | None] = {}
        """Each call under way, with the outage that has struck it."""

    def begin(self, outage: Outage) -> None:
        if outage is Outage.RECONNECT:
            return
        self.current = outage
        for call in self._calls:
            self._calls[call] = outage
            call.cancel()

    def end(self) -> None:
        self.current = None

    async def serve(
        self,
        request: web.BaseRequest,
        answer: Callable[[], Awaitable[web.StreamResponse]],
        bad_gateway: Callable[[], web.Response],
    ) -> web.StreamResponse:
        """Answer the call, unless an outage is on or begins meanwhile."""
        outage = self.current
        if outage is None:
            with anyio.CancelScope() as call:
                self._calls[call] = None
                try:
                    return await answer()
                finally:
                    outage = self._calls.pop(call)
        return await fail(request, outage, bad_gateway())


async def fail(request: web.BaseRequest, outage: Outage | None, bad_gateway: web.Response) -> web.Response:
    if outage is Outage.SILENCE:
        await anyio.sleep_forever()
    if outage is Outage.CUT and request.transport:
        request.transport.abort()
    return bad_gateway
