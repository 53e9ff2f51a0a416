"""What the local Discord answers, and where it is known to differ. The docs are made from this."""

from harness.sandbox.discord.routes import (
    channels,
    commands,
    guilds,
    interactions,
    messages,
    reactions,
    threads,
    users,
    webhooks,
)

GROUPS = tuple(
    module.routes
    for module in (users, guilds, channels, threads, messages, reactions, commands, interactions, webhooks)
)

DIFFERENCES: list[str] = []


def supported() -> dict[str, list[str]]:
    return {group.title: [str(route) for route in group.all] for group in GROUPS}
