"""Finding out which platforms a bot is for, by starting it on each."""

import time
from collections.abc import Mapping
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
        raise _most_telling(failures)
    return tuple(platform for platform in Platform if platform in listening)


def _most_telling(failures: Mapping[Platform, InputError]) -> InputError:
    for platform, error in failures.items():
        if "only, add `--platform" in error.fix:
            # All that it says on this platform is that it is for the other.
            return next(failures[other] for other in Platform if other is not platform)
    error = failures[Platform.TELEGRAM]
    return InputError(
        error.cause.replace("listening on Telegram", "listening on Telegram or Discord", 1),
        f"{error.fix}\nThat advice is for Telegram. For a Discord bot, add --platform discord.",
    )
