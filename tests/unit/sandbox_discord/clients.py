"""Bare HTTP and WebSocket clients, which hide nothing that the server says."""

import json
import zlib
from dataclasses import dataclass

import aiohttp
import anyio
import zstandard

from harness.sandbox.discord.bits import VALID_INTENTS

PATIENCE = 20


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not condition():
            await anyio.sleep(0.005)


def row(*components):
    return {"type": 1, "components": list(components)}


def button(label="Go", **fields):
    return {"type": 2, "style": 1, "label": label, "custom_id": label.lower(), **fields}


def option(name, type=3, **fields):
    return {"name": name, "type": type, "description": "An option", **fields}


def command(name="ask", *options, **fields):
    return {"name": name, "description": "A command", "options": list(options), **fields}


@dataclass
class Answer:
    status: int
    body: object
    headers: object

    @property
    def refusal(self):
        return self.status, self.body["code"]

    @property
    def fault(self):
        """Where a 50035 points, and its inner code."""
        assert self.refusal == (400, 50035), self.body
        path, errors = [], self.body["errors"]
        while "_errors" not in errors:
            ((key, errors),) = errors.items()
            path.append(key)
        return ".".join(path), errors["_errors"][0]["code"]


class Client:
    def __init__(self, server, session, user):
        self.server, self.session, self.user = server, session, user
        self.id = str(user.id)
        self.messages = f"/channels/{server.world.general.id}/messages"
        self.commands = f"/applications/{user.id}/commands"

    async def attempt(self, method, path, body=None, files=None, headers=None, data=None):
        if files:
            data, body = aiohttp.FormData({"payload_json": json.dumps(body or {})}), None
            for index, (name, content) in enumerate(files.items()):
                data.add_field(f"files[{index}]", content, filename=name)
        url = self.server.bot_env()["DISCORD_API_URL"] + path
        headers = {"Authorization": f"Bot {self.user.token}", **(headers or {})}
        async with self.session.request(method, url, json=body, data=data, headers=headers) as response:
            raw = await response.read()
            return Answer(response.status, json.loads(raw) if raw else None, response.headers)

    async def __call__(self, method, path, body=None, files=None):
        answer = await self.attempt(method, path, body, files)
        assert answer.status < 300, answer.body
        return answer.body

    async def say(self, content="hello", to=None, files=None, **fields):
        path = f"/channels/{to}/messages" if to else self.messages
        return await self("POST", path, {"content": content, **fields}, files)

    async def open(self, compress=None, version=10):
        url = self.server.bot_env()["DISCORD_GATEWAY_URL"] + f"/?v={version}&encoding=json"
        socket = await self.session.ws_connect(url + (f"&compress={compress}" if compress else ""))
        gateway = Gateway(socket, self.user.token, compress)
        assert (await gateway.receive())["op"] == 10
        return gateway

    async def connect(self, intents=VALID_INTENTS, compress=None, version=10, **fields):
        gateway = await self.open(compress, version)
        await gateway.send(2, {"token": self.user.token, "intents": intents, "properties": {}, **fields})
        gateway.ready = await gateway.next("READY")
        gateway.greeting = dict(await gateway.drain())
        return gateway


class Gateway:
    def __init__(self, socket, token, compress):
        self.socket, self.token, self.sequence = socket, token, None
        streams = {"zlib-stream": zlib, "zstd-stream": zstandard.ZstdDecompressor()}
        self._stream = streams[compress].decompressobj() if compress else None

    async def send(self, op, data=None):
        await self.socket.send_json({"op": op, "d": data})

    async def receive(self):
        """None once the connection has ended."""
        frame = await self.socket.receive(PATIENCE)
        if frame.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            return None
        payload = json.loads(self._stream.decompress(frame.data) if self._stream else frame.data)
        self.sequence = payload["s"] or self.sequence
        return payload

    async def next(self, name):
        while (payload := await self.receive())["t"] != name:
            pass
        return payload["d"]

    async def drain(self):
        """Every event pushed so far: the answer to a heartbeat comes after them."""
        await self.send(1, self.sequence)
        events = []
        while (payload := await self.receive())["op"] != 11:
            if payload["t"]:
                events.append((payload["t"], payload["d"]))
        return events

    async def names(self):
        return [name for name, _ in await self.drain()]

    async def closed(self):
        while await self.receive():
            pass
        return self.socket.close_code

    async def resume_on(self, other, sequence=None):
        session = self.ready["session_id"]
        other.ready, other.sequence = self.ready, self.sequence
        await other.send(6, {"token": self.token, "session_id": session, "seq": sequence or self.sequence})
        return other


def callback(interaction):
    return f"/interactions/{interaction['id']}/{interaction['token']}/callback"


def hook(interaction):
    return f"/webhooks/{interaction['application_id']}/{interaction['token']}"
