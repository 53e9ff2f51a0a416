"""The way in for every REST call: the token, the faults, the body, and the record of refusals."""

import asyncio
import json
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import formatdate
from functools import partial
from urllib.parse import unquote

import anyio
from aiohttp import BodyPartReader, web

from harness.drivers.web import AGENT
from harness.sandbox.base import BotCall
from harness.sandbox.discord.bodies import text_of
from harness.sandbox.discord.calls import GROUPS
from harness.sandbox.discord.errors import ApiError, Code, Unimplemented
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.faults import HOLD_BACK, Allowance
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import Channel, Upload, User
from harness.sandbox.discord.routing import Call, Created, Route

MAX_REQUEST_SIZE = 25 * 2**20

# Fixed words beat parameters: `messages/pins` is not the message with that id.
_ROUTES = sorted((route for group in GROUPS for route in group.all), key=lambda route: route.path.count("{"))


@dataclass(frozen=True, slots=True)
class Exchange:
    """One answer, for an observer. Neither a token nor an id is in `route`."""

    method: str
    route: str
    status: int
    body: object


@dataclass(frozen=True, slots=True)
class _Answer:
    status: int
    body: object
    headers: dict[str, str]
    error: str = ""
    implemented: bool = True
    text: str = ""
    """Of the message that was refused."""
    sent: object = None
    """The body of the request that was refused."""


@dataclass(frozen=True, slots=True)
class _Address:
    version: str
    route: Route | None
    template: str
    parameters: dict[str, str]


def _anonymous(segment: str) -> str:
    if segment.isdigit():
        return "{id}"
    return segment if re.fullmatch(r"[@a-z._-]{0,30}|oauth2", segment) else "{value}"


def _address(request: web.Request) -> _Address:
    # Split before decoding: discord.js sends `@me` as `%40me`, and an emoji may hold anything.
    segments = [unquote(part) for part in request.rel_url.raw_path.rstrip("/").split("/")[2:]]
    version = segments.pop(0) if segments and re.fullmatch(r"v\d+", segments[0]) else "v10"
    for route in _ROUTES:
        if (parameters := route.match(request.method, segments)) is not None:
            return _Address(version, route, route.path, parameters)
    return _Address(version, None, "/" + "/".join(map(_anonymous, segments)), {})


def _json(raw: bytes | bytearray) -> object:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        raise ApiError(Code.INVALID_JSON) from None


async def _read_multipart(request: web.Request) -> tuple[object, list[Upload]]:
    fields: dict[str, str] = {}
    payload, uploads, size = None, [], 0
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader):
            raise ApiError(Code.BAD_REQUEST)
        content = bytearray()
        while chunk := await part.read_chunk(2**16):
            content += chunk
            size += len(chunk)
            if size > MAX_REQUEST_SIZE:
                raise ApiError(Code.TOO_LARGE)
        if part.name == "payload_json":
            payload = _json(content)
        elif part.filename is not None:
            declared = part.headers.get("Content-Type", "")
            uploads.append(Upload(part.name or "", unquote(part.filename), bytes(content), declared))
        else:
            fields[part.name or ""] = content.decode(errors="replace")
    return fields if payload is None else payload, uploads


async def _read_body(request: web.Request) -> tuple[object, list[Upload]]:
    try:
        if request.content_type == "multipart/form-data":
            return await _read_multipart(request)
        if request.content_type == "application/x-www-form-urlencoded":
            form = await request.post()
            return _json(str(form["payload_json"]).encode()) if "payload_json" in form else dict(form), []
        raw = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise ApiError(Code.TOO_LARGE) from None
    except (ValueError, LookupError, AssertionError):
        raise ApiError(Code.BAD_REQUEST, "the form data is malformed") from None
    if raw and request.method != "GET" and request.content_type != "application/json":
        words = "Expected \"Content-Type\" header to be one of {'application/json'}."
        raise Form({}).invalid("", "CONTENT_TYPE_INVALID", words)
    return _json(raw) if raw and request.method != "GET" else None, []


def _bad_gateway() -> web.Response:
    body = json.dumps({"message": "502: Bad Gateway", "code": 0}).encode()
    return web.Response(status=502, body=body, content_type="application/json")


def _throttled(allowance: Allowance) -> _Answer:
    error = "429 You are being rate limited."
    body = {"message": error[4:], "code": 0, "global": allowance.is_global}
    if not allowance.wait:
        return _Answer(429, body, {}, error)
    headers = allowance.headers | {"Retry-After": str(math.ceil(allowance.wait))}
    return _Answer(429, body | {"retry_after": allowance.wait}, headers, error)


class Rest:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._world = hub, hub.world
        self.observers: list[Callable[[Exchange], None]] = []
        self.call_listeners: list[Callable[[BotCall], None]] = []
        self._waiting: dict[asyncio.Transport | None, User | None] = {}

    def drop_connections(self) -> None:
        for transport, user in self._waiting.items():
            if transport and self._hub.faults.meets(user):
                transport.abort()

    def _caller(self, request: web.Request, path: dict[str, str]) -> tuple[User | None, Channel | None]:
        """Who calls and about which channel, as far as can be told before anything is checked."""
        world = self._world
        if token := path.get("webhook_token") or path.get("interaction_token"):
            if interaction := world.interactions.get(token):
                return world.bot, interaction.channel
            hook = next((hook for hook in world.webhooks.values() if hook.token == token), None)
            return (hook.creator, hook.channel) if hook else (world.bot, None)
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        user = world.user_with_token(token.strip()) if scheme == "Bot" else None
        about = re.search(r"/channels/([0-9]{1,20})", request.path)
        return user, world.channels.get(int(about[1])) if about else None

    async def handle(self, request: web.Request) -> web.StreamResponse:
        address = _address(request)
        user, channel = self._caller(request, address.parameters)
        respond = partial(self._respond, request, address, user, channel)
        # A driver reads DMs with the bot's token, and the outage is not the driver's.
        if user is not self._world.bot or request.headers.get("User-Agent") == AGENT:
            return await respond()
        return await self._hub.outages.serve(request, respond, _bad_gateway)

    async def _respond(
        self, request: web.Request, address: _Address, user: User | None, channel: Channel | None
    ) -> web.StreamResponse:
        transport = request.transport
        self._waiting[transport] = user
        try:
            answer = await self._answer(request, address, user)
        finally:
            self._waiting.pop(transport, None)
        if not answer:
            if transport:
                transport.abort()
            return web.Response(status=502)
        if user is self._world.bot:
            self._hub.bot_last_active = time.monotonic()
            # A driver reads DMs with the bot's token, and its mistakes are not the bot's.
            is_a_drivers_read = request.method == "GET" and request.headers.get("User-Agent") == AGENT
            if answer.error and not is_a_drivers_read:
                call = f"{request.method} {address.template}"
                self._world.refuse(
                    call, answer.error, channel, not answer.implemented, answer.text, answer.sent
                )
        for observer in self.observers:
            observer(Exchange(request.method, address.template, answer.status, answer.body))
        # Without `Via`, discord.py takes a 429 for a ban; with a charset, it does not read the JSON.
        headers = answer.headers | {"Date": formatdate(self._world.now(), usegmt=True), "Via": "1.1 google"}
        if answer.body is None:
            return web.Response(status=answer.status, headers=headers)
        body = json.dumps(answer.body).encode()
        return web.Response(status=answer.status, body=body, content_type="application/json", headers=headers)

    async def _answer(self, request: web.Request, address: _Address, user: User | None) -> _Answer | None:
        """None drops the connection."""
        faults = self._hub.faults
        if faults.hangs(user):
            await anyio.sleep_forever()
        trouble, answer = faults.trouble(user), None
        if not trouble or faults.strikes(user, "after the effect", 0.5):
            answer = await self._perform(request, address, user)
        held = request.method != "GET" and faults.strikes(user, "reorder", self._world.switches.reorder)
        if delay := faults.latency(user) + (HOLD_BACK if held else 0):
            await anyio.sleep(delay)
        if trouble == "error":
            bad_gateway = faults.strikes(user, "bad gateway", 0.5)
            status, words = (502, "502: Bad Gateway") if bad_gateway else (500, "500: Internal Server Error")
            return _Answer(status, {"message": words, "code": 0}, {}, words)
        return None if trouble else answer

    async def _perform(self, request: web.Request, address: _Address, user: User | None) -> _Answer:
        route, path = address.route, address.parameters
        headers: dict[str, str] = {}
        body: object = None
        by_driver = request.headers.get("User-Agent") == AGENT
        try:
            if address.version not in ("v9", "v10"):
                raise ApiError(Code.INVALID_VERSION)
            # The one route that needs no token.
            if address.template == "/gateway":
                user = user or self._world.person
            if not user or self._hub.faults.revoked(user):
                raise ApiError(Code.UNAUTHORIZED)
            if not route:
                raise Unimplemented(f"{request.method} {address.template}")
            major = path.get("webhook_token") or next(iter(path.values()), "")
            allowance = self._hub.faults.allowance(user, str(route), major)
            if allowance.wait is not None:
                return _throttled(allowance)
            headers = allowance.headers
            body, uploads = await _read_body(request)
            is_edit = request.method == "PATCH" and user is self._world.bot
            if is_edit and self._world.send_throttle.strikes_edit(text_of(body)):
                return _throttled(Allowance(headers, self._world.switches.retry_after))
            query, reason = Form(dict(request.query)), unquote(request.headers.get("X-Audit-Log-Reason", ""))
            result = route.handler(Call(self._hub, user, Form(path), query, body, uploads, by_driver, reason))
            # Where only the bot's token can see, a driver reads with it.
            if user is self._world.bot and not by_driver:
                sent = {"body": body, "files": [file.filename for file in uploads]} if uploads else body
                for listener in self.call_listeners:
                    listener(BotCall(f"{request.method} {address.template}", sent))
        except ApiError as error:
            implemented = not isinstance(error, Unimplemented)
            return _Answer(error.status, error.body, headers, str(error), implemented, text_of(body), body)
        if isinstance(result, Created):
            return _Answer(201, result.body, headers)
        return _Answer(204 if result is None else 200, result, headers)
