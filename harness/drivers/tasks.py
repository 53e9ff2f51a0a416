"""Task groups whose errors come out as they were raised, since callers catch `Blocked`, not groups."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """Its tasks are cancelled when the block ends."""
    try:
        async with anyio.create_task_group() as group:
            yield group
            group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        if len(errors.exceptions) > 1:
            raise
        error = errors.exceptions[0]
        raise error from error.__cause__


async def together(*calls: Awaitable[Any]) -> list[Any]:
    """The results, in order. Of several errors the first in that order is raised, whichever came first."""
    results: list[Any] = [None] * len(calls)

    async def run(index: int) -> None:
        try:
            results[index] = await calls[index]
        except Exception as error:
            results[index] = error

    async with anyio.create_task_group() as group:
        for index in range(len(calls)):
            group.start_soon(run, index)
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results
