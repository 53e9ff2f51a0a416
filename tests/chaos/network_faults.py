"""The faults of the chaos run. Each begins with the run's first cell. Only a freeze meets the bots too."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio


@dataclass(frozen=True)
class NetworkFaults:
    switches: dict = field(default_factory=dict)
    course: Callable | None = None
    """Runs beside the cells, with the server, the bot and a seeded `Random`."""
    clears: bool = True
    """The harness can get through it, so it has no excuse for judging nothing."""
    freezes: bool = False
    """It stops the whole process, and so every round that is played beside it."""


async def cuts(server, bot, dice):
    while True:
        await anyio.sleep(dice.uniform(0.1, 2.5))
        server.drop_connections()


async def cuts_at_changes(server, bot, dice):
    bot.before_change = lambda: dice.random() < 0.7 and server.drop_connections()


async def outages(server, bot, dice):
    """The connection is cut, and cannot be made again for a while."""
    while True:
        await anyio.sleep(dice.uniform(0.05, 2))
        server.switches.drop = 1
        server.drop_connections()
        await anyio.sleep(dice.uniform(0.2, 0.8))
        server.switches.drop = 0
        await anyio.sleep(1.5)


async def stalls(server, bot, dice):
    while True:
        await anyio.sleep(dice.uniform(0.02, 2))
        server.switches.hang = True
        await anyio.sleep(dice.uniform(0.2, 1))
        server.switches.hang = False
        await anyio.sleep(3)


async def freezes(server, bot, dice):
    """The harness, the servers and the bots all stand still, for longer than a quiet or a timeout."""
    while True:
        await anyio.sleep(dice.uniform(0.02, 2.5))
        time.sleep(dice.uniform(0.5, 3))


async def clock_jumps(server, bot, dice):
    await anyio.sleep(dice.uniform(0, 1))
    server.switches.clock_skew += 20


def from_then_on(**switches):
    async def course(server, bot, dice):
        await anyio.sleep(dice.uniform(0, 1.5))
        for name, value in switches.items():
            setattr(server.switches, name, value)

    return course


WEATHERS = {
    "calm": NetworkFaults(),
    "drops": NetworkFaults({"drop": 0.04}),
    "cut_at_edit": NetworkFaults(course=cuts_at_changes),
    "cut_at_edit_no_resume": NetworkFaults({"failed_resume": True}, cuts_at_changes),
    "failed_resume": NetworkFaults({"failed_resume": True}, cuts),
    "outages": NetworkFaults({"failed_resume": True}, outages),
    "redelivery": NetworkFaults({"redeliver": 0.5}),
    "reordering": NetworkFaults({"reorder": 0.4}),
    # A send's result is held back as well, so the reply overtakes it.
    "reply_first": NetworkFaults({"reorder": 1, "latency": 0.02}),
    "short_limits": NetworkFaults({"throttle": 0.2, "retry_after": 1}),
    "limits_with_no_end_given": NetworkFaults({"throttle": 0.3, "retry_after": 0}),
    "limit_of_hours": NetworkFaults(course=from_then_on(throttle=1, retry_after=5 * 3600), clears=False),
    "server_errors": NetworkFaults({"server_errors": 0.2}),
    "revoked": NetworkFaults(course=from_then_on(revoked=True), clears=False),
    "stalls": NetworkFaults(course=stalls),
    "frozen_process": NetworkFaults(course=freezes, freezes=True),
    "hung": NetworkFaults(course=from_then_on(hang=True), clears=False),
    "clock_ahead": NetworkFaults({"clock_skew": 7200}, clock_jumps),
    "clock_behind": NetworkFaults({"clock_skew": -7200}),
    "storm": NetworkFaults(
        {"drop": 0.02, "redeliver": 0.2, "reorder": 0.2, "server_errors": 0.1, "throttle": 0.1}, cuts
    ),
}
