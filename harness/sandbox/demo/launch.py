"""Running one of our own bots on the platforms that the sandbox's variables name."""

import gc
import importlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence

import anyio
import click

from harness.drivers.addresses import is_loopback
from harness.errors import first_error
from harness.extensions import extensions
from harness.sandbox.demo import skills
from harness.sandbox.demo.bot import Bot, Plugin
from harness.sandbox.demo.conversation import CallFailed

ADDRESSES = {"telegram": ("TELEGRAM_API_URL",), "discord": ("DISCORD_API_URL", "DISCORD_GATEWAY_URL")}


def find_sandbox(env: Mapping[str, str], platform: str | None) -> tuple[str, str, list[str]]:
    """The platform, the token and the addresses. Refuses any address that could be a real service."""
    found = [platform] if platform else [name for name, urls in ADDRESSES.items() if env.get(urls[0])]
    if len(found) > 1:
        raise click.UsageError("The variables of both platforms are set. Choose one with --platform.")
    if not found:
        raise click.UsageError(
            "No sandbox was found. Start `harness sandbox` and set the variables it prints."
        )
    token, urls = f"{found[0].upper()}_BOT_TOKEN", ADDRESSES[found[0]]
    for name in (token, *urls):
        if not env.get(name):
            raise click.UsageError(f"{name} is not set. `harness sandbox` prints it.")
    for name in urls:
        if not is_loopback(env[name]):
            raise click.UsageError(
                f"{name} is not a loopback address. The demo bot runs only in the sandbox."
            )
    return found[0], env[token], [env[name] for name in urls]


async def serve(bot: Bot, urls: list[str]) -> None:
    adapter = importlib.import_module(f"harness.sandbox.demo.on_{bot.platform}")
    async with anyio.create_task_group() as tasks:
        for plugin in bot.plugins:
            for service in plugin.services:
                tasks.start_soon(service, bot)
        await adapter.serve(bot, *urls)
        tasks.cancel_scope.cancel()


def launch(make: Callable[[str, str, Sequence[Plugin]], Bot], platform: str | None = None) -> None:
    gc.set_threshold(50_000, 20, 20)  # Importing a client library makes many objects and no garbage.
    named = [platform] if platform else os.environ.get("HARNESS_PLATFORM", "").split(",")
    found = [find_sandbox(os.environ, name if name in ADDRESSES else None) for name in named]
    logging.basicConfig(level=logging.WARNING, format="%(name)s: %(message)s")
    plugins = tuple(module.PLUGIN for module in (*extensions("demo.skills"), skills))

    async def serve_each() -> None:
        async with anyio.create_task_group() as tasks:
            for name, token, urls in found:
                tasks.start_soon(serve, make(name, token, plugins), urls)

    try:
        anyio.run(serve_each)
    except* CallFailed as refusals:
        raise click.ClickException(f"The sandbox refused the bot: {first_error(refusals)}") from None
