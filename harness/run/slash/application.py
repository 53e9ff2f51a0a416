"""Cells that are judged by asking Discord about the bot's application, not by talking to the bot."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.core.reasons import Reason, Status
from harness.core.results import CellId, Explanation, TryResult
from harness.core.values import Place, Platform
from harness.drivers.settings import DiscordSettings, DiscordTarget
from harness.errors import Blocked, InputError
from harness.run.request import Context, Probe
from harness.run.slash.registration import Expected, compare

if TYPE_CHECKING:
    from harness.drivers.discord.application import Application

Question = Callable[["Application", DiscordTarget], Awaitable[TryResult]]


def coded_cell(matrix: str, name: str, meaning: object = None) -> CellId:
    digest = hashlib.sha256(json.dumps([name, meaning], sort_keys=True).encode()).hexdigest()
    return CellId(Platform.DISCORD, Place.ANY, name, matrix, digest)


def verdict(reason: Reason, cause: str, *, expected: str = "", actual: str = "") -> TryResult:
    return TryResult(reason.status, reason, explanation=Explanation(expected, actual, cause))


def application_probe(id: CellId, question: Question, precedes: tuple[str, ...] = ()) -> Probe:
    async def run(context: Context) -> TryResult:
        from harness.drivers.discord.application import open_application

        settings, began = context.settings, time.monotonic()
        assert isinstance(settings, DiscordSettings)
        try:
            async with open_application(settings) as application:
                result = await question(application, settings.target)
        except InputError as error:
            # The run is under way, so this must end in a proof and not in a usage error.
            raise Blocked(Reason.AUTH_FAILED, error.cause, error.fix) from None
        return replace(result, duration_ms=round(1000 * (time.monotonic() - began)))

    return Probe(id, run, precedes=precedes)


async def judge_registration(
    application: "Application", expected: Sequence[Expected], guild: int | None
) -> TryResult:
    found = compare(expected, await application.commands(guild))
    if not found.differences:
        return TryResult(Status.PASSED)
    others = [f"Registered, and not among the expected: {' '.join(found.others)}"] if found.others else []
    names = " ".join(dict.fromkeys(f"/{command.name}" for command in expected))
    return verdict(
        Reason.REGISTRATION_MISMATCH,
        "\n".join([*found.differences, *others]),
        expected=f"{names}, registered {'in the server' if guild else 'globally'}",
        actual=f"{len(found.differences)} difference(s)",
    )
