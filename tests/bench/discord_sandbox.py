"""Speed of the local Discord. Run with `python -m tests.bench.discord_sandbox`."""

import statistics
import time

import aiohttp
import anyio

from harness.sandbox.base import Switches
from harness.sandbox.discord.server import serve
from tests.unit.sandbox_discord.clients import Client


async def p95(call, times):
    took = []
    for _ in range(times):
        began = time.perf_counter()
        await call()
        took.append(time.perf_counter() - began)
    return f"p95 {statistics.quantiles(took, n=20)[-1] * 1000:.1f} ms"


async def main():
    began = time.perf_counter()
    async with serve(Switches()) as server, aiohttp.ClientSession() as session:
        print(f"start, imports aside: {(time.perf_counter() - began) * 1000:.1f} ms")
        bot, sender = (Client(server, session, user) for user in (server.world.bot, server.world.sender))
        room = server.world.general

        for size in (100, 10_000, 100_000):
            while len(room.history) < size:
                await server.person_says(room.lane, "noise")
            page = f"{bot.messages}?limit=100&after={room.history[size // 2 - 50] - 1}"
            print(f"a page of 100 among {size:,}:", await p95(lambda page=page: bot("GET", page), 100))

        socket = await sender.connect(compress="zlib-stream")

        async def pushed():
            await bot.say()
            await socket.next("MESSAGE_CREATE")

        print("from a send to its push:", await p95(pushed, 1000))


if __name__ == "__main__":
    anyio.run(main)
