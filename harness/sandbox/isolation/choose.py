"""Opens the best enclosure that the machine allows."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from harness.config.isolation import Isolation
from harness.errors import InputError, ungrouped
from harness.sandbox.isolation.copied import open_copy
from harness.sandbox.isolation.enclosure import Enclosure, Placement
from harness.sandbox.isolation.namespaces import Unavailable, open_namespaces
from harness.sandbox.isolation.preload_only import require_preload
from harness.sandbox.isolation.unisolated import Unisolated
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.preload.harness_preload.routes import is_platform_host


@asynccontextmanager
async def open_enclosure(site: Placement, command: BotCommand) -> AsyncIterator[Enclosure]:
    if not site.isolation.enabled:
        require_preload(command)
        yield Unisolated(site.project)
        return
    _refuse_platform_hosts(site.isolation)
    _prepare_kept_paths(site)
    async with AsyncExitStack() as stack:
        enclosure: Enclosure
        try:
            with ungrouped():
                enclosure = await stack.enter_async_context(open_namespaces(site))
        except Unavailable as why:
            enclosure = await stack.enter_async_context(open_copy(site, command, str(why)))
        yield enclosure


def _refuse_platform_hosts(isolation: Isolation) -> None:
    for allowed in isolation.allow_hosts:
        if is_platform_host(allowed.host):
            raise InputError(
                f"{allowed} cannot be allowed: a bot in the sandbox never reaches the real platform.",
                "Take it out of allow_hosts. The bot's calls to the platform's API go to the sandbox.",
            )


def _prepare_kept_paths(site: Placement) -> None:
    for entry, path in zip(site.isolation.keep_writes, site.isolation.kept_paths(site.project), strict=True):
        if entry.endswith("/") and not os.path.lexists(path):
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(
                    f"keep_writes: the folder {path} cannot be made: {error.strerror}."
                ) from None
        if not path.exists():
            raise InputError(
                f"keep_writes names {entry}, which does not exist.",
                f'For a folder, write "{entry}/". For a file, make it first, or name its folder.',
            )
