"""The Telegram sandbox's start, pushes and history. Run: python -m tests.bench.telegram_sandbox"""

import resource
import statistics
import time
from contextlib import contextmanager

import aiohttp
import anyio
from telethon import TelegramClient, events
from telethon.sessions import StringSession

from harness.sandbox.base import Switches
from harness.sandbox.telegram.model import Content
from harness.sandbox.telegram.server import serve


@contextmanager
def timed(label):
    began = time.perf_counter()
    yield
    print(f"{label}: {(time.perf_counter() - began) * 1000:.1f} ms")


async def pushes(server, user, group, count=500):
    """From the start of the bot's HTTP request to Telethon's handler, all in one process."""
    send, receive = anyio.create_memory_object_stream(count)

    async def heard(_):
        send.send_nowait(time.perf_counter())

    user.add_event_handler(heard, events.NewMessage)
    url = f"{server.api_url}/bot{server.bot_env()['TELEGRAM_BOT_TOKEN']}/sendMessage"
    waits = []
    async with aiohttp.ClientSession() as http:
        for index in range(count):
            began = time.perf_counter()
            async with http.post(url, json={"chat_id": group, "message_thread_id": 35, "text": f"n {index}"}):
                waits.append((await receive.receive() - began) * 1000)
    print(
        f"push: median {statistics.median(waits):.2f} ms, p95 {statistics.quantiles(waits, n=20)[-1]:.2f} ms"
    )


async def main():
    with timed("start and stop, imports aside"):
        async with serve(Switches()):
            pass
    async with serve(Switches()) as server:
        settings, world = server.settings(), server.world
        group = int(settings.target.group)
        with timed("10,000 messages posted"):
            for index in range(10_000):
                post = world.post(
                    world.person, world.group, Content(f"n {index}"), topic=world.group.topics[35]
                )
        with timed("5,000 edits"):
            for index in range(5000):
                world.edit(world.person, post, Content(f"edit {index}"))
        user = TelegramClient(
            StringSession(settings.session.reveal()), settings.api_id, settings.api_hash.reveal()
        )
        with timed("connect and load dialogs"):
            await user.connect()
            await user.get_dialogs()
        for label, limit in (("the newest message", 1), ("a page of 100", 100)):
            with timed(f"history among them, {label}"):
                await user.get_messages(group, limit, reply_to=35)
        await pushes(server, user, group)
        await user.disconnect()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    anyio.run(main)
