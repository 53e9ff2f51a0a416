"""The Bot API over HTTP: routes, faults, and the record of what was refused."""

import asyncio
import inspect
import json
import re
import time
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import partial
from typing import Any
from urllib.parse import unquote

import anyio
from aiohttp import web
from yarl import URL

from harness.core.values import Lane
from harness.redact import guard_bots_own, scrub
from harness.sandbox.base import BotCall, BotNetwork, Refusal
from harness.sandbox.telegram.botapi.bodies import UPLOAD_LIMIT, read_body
from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.botapi.fetching import fetch_files
from harness.sandbox.telegram.botapi.fields import check_parameters
from harness.sandbox.telegram.botapi.inbox import Inbox
from harness.sandbox.telegram.botapi.methods import BY_LOWER_NAME
from harness.sandbox.telegram.botapi.render import View
from harness.sandbox.telegram.faults import Faults
from harness.sandbox.telegram.media import MIB
from harness.sandbox.telegram.refusals import Migrated, TelegramError, Unimplemented, too_many_requests
from harness.sandbox.telegram.world import World

_SHORTEST_TOKEN = 30
"""Anything shorter is a placeholder, and no secret."""
_NOT_IMPLEMENTED = (
    "business_connection_id",
    "direct_messages_topic_id",
    "receiver_user_id",
    "ephemeral_message_parameters",
)


class BotApi:
    def __init__(self, world: World, refusals: list[Refusal]) -> None:
        self._world = world
        self._refusals = refusals
        self.call_listeners: list[Callable[[BotCall], None]] = []
        self.under_test = Inbox(View(world, world.bot), Faults(world.switches, "bot"))
        sender = Inbox(View(world, world.sender_bot), Faults(world.switches, "sender"))
        self.inboxes = {inbox.view.bot.token: inbox for inbox in (self.under_test, sender)}
        self.bot_network = BotNetwork()
        self.outages = self.under_test.faults.outages
        self._open: dict[asyncio.BaseTransport, Inbox] = {}
        self.app = web.Application(client_max_size=UPLOAD_LIMIT + MIB)
        self.app.router.add_get("/file/bot{token}/{path:.+}", self._download)
        self.app.router.add_route("*", "/bot{token}/{method}", self._method)
        self.app.router.add_route("*", "/{rest:.*}", self._not_found)

    def as_the_bot(self, request: web.BaseRequest) -> web.BaseRequest:
        token = self.under_test.view.bot.token
        found = re.match(r"(/file)?/bot([^/]*)(/.*)", request.raw_path)
        if not found or found[2] == token:
            return request
        if len(found[2]) >= _SHORTEST_TOKEN:
            guard_bots_own(unquote(found[2]))
        return request.clone(rel_url=URL(f"{found[1] or ''}/bot{token}{found[3]}", encoded=True))

    def drop_connections(self) -> None:
        for transport, inbox in list(self._open.items()):
            if inbox.faults.named:
                transport.close()

    async def perform(self, name: str, call: Call) -> Any:
        """Run one method. Raises `TelegramError`, which is recorded if the caller is the bot under test."""
        try:
            if call.inbox.logged_out:
                raise TelegramError("Logged out")
            if name.lower() not in BY_LOWER_NAME:
                raise Unimplemented(name)
            if call.text("business_connection_id") == "null":
                raise TelegramError("business connection not found")
            for feature in _NOT_IMPLEMENTED:
                if call.text(feature) not in ("", "null"):
                    raise Unimplemented(f"the parameter {feature}")
            check_parameters(call)
            await fetch_files(call, self.bot_network)
            name, handler = BY_LOWER_NAME[name.lower()]
            result = handler(call)
            if inspect.isawaitable(result):
                result = await result
        except TelegramError as error:
            self._record(name, call, error)
            raise
        for listener in self.call_listeners if call.inbox is self.under_test and name != "getUpdates" else ():
            listener(BotCall(name, {**call.values, **{key: file.name for key, file in call.uploads.items()}}))
        return result

    def report_webhook(self, inbox: Inbox, error: str, lane: Lane | None) -> None:
        """Telegram tells only `getWebhookInfo` of a failed delivery. A failing cell should show it too."""
        if inbox is self.under_test:
            self._refusals.append(Refusal(time.time(), "webhook", scrub(error), lane))

    def _record(self, name: str, call: Call, error: TelegramError) -> None:
        if call.inbox is self.under_test:
            code, description = error.for_bots()
            name = BY_LOWER_NAME[name.lower()][0] if name.lower() in BY_LOWER_NAME else scrub(name)[:80]
            missing = isinstance(error, Unimplemented)
            text = str(call.values.get("text") or call.values.get("caption") or "")
            self._refusals.append(
                Refusal(
                    time.time(),
                    name,
                    scrub(f"{code} {description}"),
                    call.lane(),
                    missing,
                    text,
                    call.newest(),
                    call.values,
                )
            )

    async def _method(self, request: web.Request) -> web.StreamResponse:
        name, inbox = request.match_info["method"], self.inboxes.get(request.match_info["token"])
        if inbox is None:
            bot_id, _, key = request.match_info["token"].partition(":")
            return self._error(TelegramError("", 401 if bot_id.isdigit() and key else 404))
        try:
            values, uploads = read_body(request.headers.get("Content-Type", ""), await request.read())
        except (TelegramError, web.HTTPRequestEntityTooLarge) as problem:
            error = problem if isinstance(problem, TelegramError) else TelegramError("", 413)
            self._record(name, Call(inbox, request.query, {}), error)
            return self._error(error)
        call = Call(inbox, {**values, **request.query}, uploads)

        async def answer() -> web.Response:
            return self._json({"ok": True, "result": await self.perform(name, call)})

        return await self._through_faults(request, name, call, answer)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        inbox = self.inboxes.get(request.match_info["token"])
        if inbox is None:
            return await self._not_found(request)
        call = Call(inbox, {}, {})

        async def answer() -> web.Response:
            if file := inbox.downloads.get(request.match_info["path"]):
                return web.Response(body=file.data, content_type="application/octet-stream")
            self._record("file download", call, TelegramError("", 404))
            return await self._not_found(request)

        return await self._through_faults(request, "file download", call, answer)

    async def _through_faults(
        self, request: web.Request, name: str, call: Call, answer: Callable[[], Awaitable[web.Response]]
    ) -> web.StreamResponse:
        usual = partial(self._through_switches, request, name, call, answer)
        return await call.inbox.faults.outages.serve(
            request, usual, lambda: self._error(TelegramError("", 502))
        )

    async def _through_switches(
        self, request: web.Request, name: str, call: Call, answer: Callable[[], Awaitable[web.Response]]
    ) -> web.Response:
        faults, transport = call.inbox.faults, request.transport
        if transport is None:
            raise web.HTTPRequestTimeout
        self._open[transport] = call.inbox
        try:
            if faults.on.hang:
                await anyio.sleep_forever()
            drop, failure = faults.moment("drop"), faults.moment("server_errors")
            fault = _refusal_at_the_door(faults) or (TelegramError("", 502) if failure else None)
            response = None
            if drop != "before" and (fault is None or (failure == "after" and fault.code == 502)):
                try:
                    response = await answer()
                except TelegramError as error:
                    response = self._error(error)
            if fault or response is None:
                response = self._error(fault or TelegramError("", 502))
            if fault and not drop:
                self._record(name, call, fault)
            if delay := faults.delay(overtakable=name.lower().startswith("send")):
                await anyio.sleep(delay)
            if faults.on.hang:
                await anyio.sleep_forever()
            if drop:
                transport.close()
            return response
        finally:
            self._open.pop(transport, None)

    async def _not_found(self, request: web.Request) -> web.Response:
        return self._error(TelegramError("", 404))

    def _error(self, error: TelegramError) -> web.Response:
        code, description = error.for_bots()
        body: dict[str, Any] = {"ok": False, "error_code": code, "description": description}
        if error.retry_after:
            body["parameters"] = {"retry_after": error.retry_after}
        if isinstance(error, Migrated):
            body["parameters"] = {"migrate_to_chat_id": error.new_id}
        response = self._json(body, code)
        if error.retry_after:
            response.headers["Retry-After"] = str(error.retry_after)
        return response

    def _json(self, body: object, status: int = 200) -> web.Response:
        headers = {"Date": formatdate(self._world.clock(), usegmt=True), "Content-Type": "application/json"}
        return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


def _refusal_at_the_door(faults: Faults) -> TelegramError | None:
    if faults.on.revoked:
        return TelegramError("", 401)
    if faults.strikes("throttle"):
        return too_many_requests(faults.on.retry_after)
    return None
