"""An input that is just over each limit, and the words that must name the limit."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from tests.chaos.parts import Part
from tests.chaos.processes import started
from tests.chaos.scripted_bots import serving

MIB = 2**20
ADDRESS_SPACE = 512 * MIB
RUN = ("--sandbox", "--matrix", "checks.toml", "--settle", "5s")
CHECK = '[[check]]\nname = "c{}"\n{}\nstep = {{ send = "play it {{nonce}}", expect.{} }}\n'


@dataclass(frozen=True)
class Limit:
    named: str
    code: int
    command: tuple[str, ...]
    files: Callable[[], dict[str, str | int]]
    """A number stands for that many zero bytes."""
    bot: Callable | None = None


def checks(count, head="", expect="reply = true"):
    return {"checks.toml": "".join(CHECK.format(n, head, expect) for n in range(count))}


async def huge_file(act):
    await act.say("here", file=bytes(50 * MIB + 1))


async def storm(act):
    message = await act.say("0")
    for count in range(1, 10_002):
        await act.edit(message, str(count), after=0 if count % 50 else 0.001)


async def bait(act):
    await act.say("a" * 60 + "!")


def _file(name, text):
    return lambda: checks(1) | {name: text}


_PROOF = "proofs/live/20250101T000000000000Z-telegram-58a3675f75b6"
_NESTED = "deep = " + "[" * 100_000 + "]" * 100_000
_THREAD = 'where = "thread"'
LIMITS = {
    "matrix size": Limit("limit of 2 MiB", 2, ("run", *RUN), _file("checks.toml", 2**30)),
    "config size": Limit("limit of 2 MiB", 2, ("run", *RUN), _file("harness.toml", 2 * MIB + 1)),
    "dense matrix": Limit(
        "limit of 250,000 values", 2, ("run", *RUN), _file("checks.toml", f"a = [{'1,' * (MIB - 9)}]")
    ),
    "cells, in one matrix": Limit("limit of 5,000 cells", 2, ("run", *RUN), lambda: checks(5001)),
    "cells, by places and platforms": Limit(
        "limit of 5,000 cells", 2, ("run", *RUN), lambda: checks(2501, _THREAD)
    ),
    "matrix nesting": Limit("limit of 32", 2, ("run", *RUN), _file("checks.toml", _NESTED)),
    "config nesting": Limit("limit of 32", 2, ("run", *RUN), _file("harness.toml", "a." * 33 + "a = 1")),
    "proof size": Limit(
        "limit of 16 MiB",
        1,
        ("proofs", "verify", f"{_PROOF}.json"),
        lambda: {f"{_PROOF}.json": 2**30},
    ),
    "download on Telegram": Limit(
        "limit of 50 MiB", 3, ("telegram", *RUN), lambda: checks(1, _THREAD, 'attachment = "*"'), huge_file
    ),
    "download on Discord": Limit(
        "limit of 50 MiB", 3, ("discord", *RUN), lambda: checks(1, _THREAD, 'attachment = "*"'), huge_file
    ),
    "events in a turn": Limit(
        "limit of 10,000 events", 3, ("discord", *RUN), lambda: checks(1, _THREAD), storm
    ),
    "pattern time": Limit(
        "limit of 1 s", 3, ("discord", *RUN), lambda: checks(1, _THREAD, "matches = '^(a|aa)+\\1$'"), bait
    ),
}


def provoke(limit, folder):
    """The finished command, and the seconds from its start, or from the bot's last move, to its end."""
    for name, content in limit.files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("w") as file:
            file.write(content) if isinstance(content, str) else file.truncate(content)
    parts = {"it": Part("it", limit.bot, "")}
    with serving(folder, parts) if limit.bot else nullcontext() as served:
        began = time.monotonic()
        with started(*limit.command, cwd=folder, **{"as": ADDRESS_SPACE}) as running:
            done = running.finish()
        ended = time.monotonic()
        acts = (
            [act for bot in served.bots.values() for each in bot.acts.values() for act in each]
            if served
            else []
        )
    return done, ended - max([began, *(act.moves[-1] for act in acts)])
