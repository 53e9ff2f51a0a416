"""Delivery to a bot's webhook, on loopback only."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import anyio

from harness.core.values import Lane
from harness.sandbox.base import BotNetwork
from harness.sandbox.isolation.relay import connect
from harness.sandbox.telegram.botapi.bodies import read_body
from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.botapi.inbox import Inbox, Update, Webhook
from harness.sandbox.telegram.refusals import TelegramError

Perform = Callable[[str, Call], Awaitable[Any]]
Report = Callable[[Inbox, str, Lane | None], None]

_TIMEOUT = 60
_KNOCKS_BEFORE_REPORT = 10
_INJECTED = "Connection reset by peer"
_NEVER_IN_A_RESPONSE = ("get", "setwebhook", "deletewebhook", "close", "logout")


class Courier:
    """Like Telegram, it has one update of a chat under way at a time, and repeats it until it is taken."""

    def __init__(self, inbox: Inbox, perform: Perform, report: Report, network: BotNetwork) -> None:
        self._network = network
        self._inbox = inbox
        self._perform = perform
        self._report = report
        self._busy: set[object] = set()

    async def run(self) -> None:
        inbox = self._inbox
        while not inbox.webhook:
            await inbox.changed()
        http = aiohttp.ClientSession(
            connector=self._network.connector(),
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT),
        )
        async with http, anyio.create_task_group() as tasks:
            while True:
                hook = inbox.webhook
                if hook and not inbox.is_listening:
                    await self._knock(hook)
                    continue
                for update in inbox.pending if hook else ():
                    if hook and update.queue not in self._busy and len(self._busy) < hook.max_connections:
                        self._busy.add(update.queue)
                        tasks.start_soon(self._deliver, http, hook, update)
                await inbox.changed()

    async def _knock(self, hook: Webhook) -> None:
        """Bots often set their webhook before they open its port."""
        parts = urlsplit(hook.address)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        try:
            knock = await connect(parts.hostname or "", port, self._network.new_socket)
        except OSError:
            hook.knocks += 1
            if hook.knocks == _KNOCKS_BEFORE_REPORT:
                self._report(self._inbox, f"nothing listens on its port, {port}", None)
            hook.last_error = (self._inbox.view.world.now(), "Connection refused")
            await anyio.sleep(0.05)
        else:
            knock.close()
            self._inbox.set_listening(self._inbox.webhook is hook)

    async def _deliver(self, http: aiohttp.ClientSession, hook: Webhook, update: Update) -> None:
        inbox, pause = self._inbox, 0
        try:
            while inbox.webhook is hook and inbox.is_listening and update in inbox.pending:
                error = await self._post(http, hook, update)
                if error is None:
                    inbox.confirm(update)
                    return
                world = inbox.view.world
                hook.last_error = (world.now(), error)
                if error != _INJECTED:
                    self._report(inbox, error, world.lane(update.about.chat, update.about.topic))
                with anyio.move_on_after(pause):
                    while inbox.webhook is hook and inbox.is_listening:
                        await inbox.changed()
                pause = min(max(pause * 2, 2), _TIMEOUT)
        finally:
            self._busy.discard(update.queue)
            inbox.wake()

    async def _post(self, http: aiohttp.ClientSession, hook: Webhook, update: Update) -> str | None:
        """Returns what went wrong, in the words of `getWebhookInfo`."""
        faults = self._inbox.faults
        drop = faults.moment("drop")
        await anyio.sleep(faults.on.latency)
        if drop == "before" or faults.on.hang or faults.on.revoked or faults.outages.current:
            return _INJECTED
        headers = {"Content-Type": "application/json"}
        if hook.secret:
            headers["X-Telegram-Bot-Api-Secret-Token"] = hook.secret
        body = json.dumps(self._inbox.render(update))
        try:
            async with http.post(hook.address, data=body, headers=headers, allow_redirects=False) as response:
                answer = await response.read()
        except TimeoutError:
            return "Read timeout expired"
        except aiohttp.ClientError:
            return "Connection refused"
        if not 200 <= response.status < 300:
            return f"Wrong response from the webhook: {response.status} {response.reason}"
        if drop:
            return _INJECTED
        # The bot is not told if a method in its response fails; the record of refusals still has it.
        with suppress(TelegramError):
            call = Call(self._inbox, *read_body(response.headers.get("Content-Type", ""), answer))
            if (name := call.text("method")) and not name.lower().startswith(_NEVER_IN_A_RESPONSE):
                await self._perform(name, call)
        return None
