"""Finding out which platforms a bot is for, by starting it on each."""

import time
from dataclasses import replace

import anyio

from harness.core.values import Platform
from harness.errors import InputError, ungrouped
from harness.run.request import Listener, RunRequest
from harness.run.session import open_sandbox

_GRACE = 2.0


async def platforms_of(request: RunRequest, listener: Listener) -> tuple[Platform, ...]:
    """Those on which it comes up. If there is none, raises the `InputError` that tells the most."""
    listening: set[Platform] = set()
    failures: dict[Platform, InputError] = {}
    began = time.monotonic()

    async def try_on(platform: Platform) -> None:
        try:
            async with open_sandbox(replace(request, platforms=(platform,), model_port=None), listener):
                listening.add(platform)
                # A bot for one platform may wait for ever on the other.
                took = time.monotonic() - began
                trying.cancel_scope.deadline = anyio.current_time() + took + _GRACE
        except InputError as error:
            failures[platform] = error

    with ungrouped():
        async with anyio.create_task_group() as trying:
            for platform in Platform:
                trying.start_soon(try_on, platform)
    if not listening:
        # On the wrong platform, all that it can say is that it is for the other.
        raise min((failures[each] for each in Platform), key=lambda error: "only, use `harness" in error.fix)
    return tuple(platform for platform in Platform if platform in listening)
