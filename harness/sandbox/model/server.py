"""The scripted model's server. It forwards nothing, and reads no header, so it never holds a key."""

import asyncio
import itertools
import json
import re
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import cast

import anyio
from aiohttp import web

from harness.core.model import OF_THE_CALL, Cue, ModelAnswered, ModelCalled, ModelOptions, ScriptLine
from harness.core.values import Platform
from harness.errors import InputError
from harness.sandbox.base import Service
from harness.sandbox.model import chat_completions, messages
from harness.sandbox.model.cues import Cues, Playing, attachment_in
from harness.sandbox.model.responses import Responses
from harness.sandbox.model.tools import NoSuchTool, tool_call
from harness.sandbox.model.wire import NAME, Api, Asked, Frame, Json, ModelReply, deltas, tokens
from harness.sandbox.supervisor.preload.harness_preload.routes import MODEL_KEY

_LARGEST_CALL = 64 * 1024 * 1024
_VARIABLE = re.compile(rf"\{{({'|'.join(OF_THE_CALL)})\}}")
_LOOKALIKE_WAIT = 5.0
_CUT_SHORT = "This answer was going well until the line went dead in the middle of it."
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_CARD = {
    "id": NAME,
    "object": "model",
    "created": 0,
    "owned_by": "harness",
    "context_length": 200_000,
    "type": "model",
    "display_name": NAME,
    "created_at": "2025-01-01T00:00:00Z",
    "lifecycle": "active",
}

Listener = Callable[[Platform | None, ModelCalled | ModelAnswered], None]


class ScriptedModel:
    service: Service

    def __init__(self, url: str, options: ModelOptions) -> None:
        self.url, self.cues, self._options = url, Cues(), options
        self.listeners: list[Listener] = []
        """Each hears of a call as it begins and ends, with the platform of its step if it has one."""
        self.manual_model: Callable[[ModelCalled], Awaitable[ScriptLine | None]] | None = None
        """Answers the calls that belong to no step, side calls apart. It is cancelled if the bot hangs up."""
        self._numbers, self._run = itertools.count(1), secrets.token_hex(6)
        self._callers: dict[str, Playing] = {}
        self._apis: dict[str, Api] = {
            "chat/completions": chat_completions,
            "responses": Responses(),
            "messages": messages,
        }

    async def cue(self, cue: Cue) -> None:
        """Returns once a call for it cannot be taken for another chat's, or that has been waited for."""
        with anyio.move_on_after(_LOOKALIKE_WAIT):
            while self.cues.has_lookalike(cue):
                await anyio.sleep(0.01)
        self.cues.add(cue)

    def bot_env(self) -> dict[str, str]:
        return {
            **dict.fromkeys(("HARNESS_MODEL_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{self.url}/v1"),
            "ANTHROPIC_BASE_URL": self.url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), MODEL_KEY),
        }

    async def handle(self, request: web.Request) -> web.StreamResponse:
        path = request.path.strip("/").removeprefix("api/").removeprefix("v1/")  # OpenRouter has /api/v1.
        if request.method == "GET" and path == "models":
            page = {"has_more": False, "first_id": NAME, "last_id": NAME}
            return web.json_response({"object": "list", "data": [_CARD], **page})
        if request.method == "GET" and path.startswith("models/"):
            return web.json_response({**_CARD, "id": path.removeprefix("models/")})
        if request.method == "POST" and path == "messages/count_tokens":
            return web.json_response({"input_tokens": tokens(str(await request.read()))})
        if request.method != "POST" or not (api := self._apis.get(path)):
            served = ", ".join(f"POST /v1/{each}" for each in self._apis)
            return _refusal(chat_completions, 404, f"The scripted model serves {served} and GET /v1/models.")
        try:
            body = json.loads(await request.read())
            if not (asked := api.read(body)).messages:
                raise ValueError("there is no message")
        except _MALFORMED as error:
            return _refusal(api, 400, f"This is not a call of /v1/{path}: {error!r}")
        return await self._answer(request, api, body, asked)

    async def _answer(self, request: web.Request, api: Api, body: Json, asked: Asked) -> web.StreamResponse:
        number, aside = next(self._numbers), self.cues.is_aside(asked)
        playing = None if aside else self.cues.find(asked, self._callers.get(asked.result_of))
        nonce, step = (playing.cue.nonce, playing.cue.step) if playing else ("", 0)
        called = ModelCalled(number, nonce, step, asked.messages, tuple(asked.tools))
        ending: ModelAnswered | None = ModelAnswered(number)

        def tell(event: ModelCalled | ModelAnswered | None) -> None:
            for listener in self.listeners:
                if event:
                    listener(playing.cue.platform if playing else None, event)

        tell(called)
        try:
            line, last = await self._line(called, asked, playing, aside=aside)
            answer, answered = self._spoken(line, asked, ModelAnswered(number, script_used=last))
            if playing and answer.tool:
                self._callers[answer.call_id] = playing
            await anyio.sleep(max(line.after, playing.cue.lag if playing and last and line.fails else 0.0))
            if line.fails == "hang":
                tell(answered)
                ending = None
                await anyio.sleep_forever()
            if line.fails.isdecimal():
                ending = answered
                return _refusal(api, int(line.fails), _complaint(int(line.fails)))
            if body.get("stream"):
                pause = line.after if line.pieces else 0.0
                response = await _stream(
                    request, api.stream(body, answer), pause, answer, line.fails == "cut"
                )
            else:
                response = await _whole(request, api.whole(body, answer), line.fails == "cut")
            ending = answered
            return response
        finally:
            tell(ending)

    async def _line(
        self, called: ModelCalled, asked: Asked, playing: Playing | None, *, aside: bool
    ) -> tuple[ScriptLine, bool]:
        usual = ScriptLine("{}" if asked.wants_json else f"Noted ({called.call}).")
        if not playing:
            return (self.manual_model and not aside and await self.manual_model(called)) or usual, False
        line, last = playing.next_line(usual, attachment_in(asked.messages))
        if last and line.says and not line.fails and (earlier := self.cues.passed_over(playing, asked)):
            line = replace(line, says="\n\n".join([*earlier, line.says]), pieces=())
        return line, last

    def _spoken(
        self, line: ScriptLine, asked: Asked, ended: ModelAnswered
    ) -> tuple[ModelReply, ModelAnswered]:
        read = sum(tokens(message.text) for message in asked.messages)
        answer = ModelReply(f"{self._run}{ended.call}", tokens_in=read)
        if line.fails not in ("", "cut"):
            return answer, replace(ended, fails=line.fails)
        line = _filled(line, asked)
        if line.fails:
            says = line.says or _CUT_SHORT
            half = says[: (len(says) + 1) // 2]
            return replace(answer, pieces=deltas(half)), replace(ended, says=half, fails=line.fails)
        try:
            tool, arguments = tool_call(line, asked.tools, self._options)
        except NoSuchTool as lack:
            return replace(answer, pieces=(f"I have no tool for that ({ended.call}).",)), replace(
                ended, lacks_tool=str(lack)
            )
        pieces = line.pieces or deltas(line.says)
        answer = replace(answer, pieces=pieces, thinks=line.thinks, tool=tool, arguments=arguments)
        return answer, replace(ended, says=answer.says, thinks=line.thinks, tool=tool, arguments=arguments)


def _filled(line: ScriptLine, asked: Asked) -> ScriptLine:
    result = next((message.text for message in reversed(asked.messages) if message.role == "tool"), "")
    values = {"result": result, "attachment": attachment_in(asked.messages)}

    def fill(text: str, spelled: Callable[[str], str] = str) -> str:
        return _VARIABLE.sub(lambda found: spelled(values[found[1]]), text)

    arguments = fill(line.arguments, lambda value: json.dumps(value)[1:-1])
    pieces = tuple(map(fill, line.pieces))
    return replace(line, says=fill(line.says), runs=fill(line.runs), arguments=arguments, pieces=pieces)


def _complaint(status: int) -> str:
    phrase = next((each.phrase for each in HTTPStatus if each == status), "Overloaded")
    return f"{phrase} (as scripted)."


def _refusal(api: Api, status: int, message: str) -> web.Response:
    wait = {"Retry-After": "1"} if status == 429 else None
    return web.json_response(api.error(status, message), status=status, headers=wait)


def _hang_up(request: web.Request) -> None:
    """What has been written is still delivered."""
    cast(asyncio.Transport, request.transport).close()


async def _whole(request: web.Request, body: Json, cut: bool) -> web.StreamResponse:
    if not cut:
        return web.json_response(body)
    data = json.dumps(body).encode()
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    response.content_length = len(data)
    await response.prepare(request)
    await response.write(data[: len(data) // 2])
    _hang_up(request)
    return response


async def _stream(
    request: web.Request, frames: Iterable[Frame], pause: float, answer: ModelReply, cut: bool
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    await response.prepare(request)
    due, left = b"", len(answer.pieces)
    for frame in frames:
        due, left = due + frame.encoded(), left - frame.piece
        if frame.piece and cut and not left:
            break
        if frame.piece and pause and left:
            await response.write(due)
            await anyio.sleep(pause)
            due = b""
    await response.write(due)
    if cut:
        _hang_up(request)
    return response


@asynccontextmanager
async def serve(options: ModelOptions) -> AsyncIterator[ScriptedModel]:
    try:
        listener = socket.create_server(("127.0.0.1", options.port), backlog=1024)
    except OSError as error:
        cause = f"The scripted model cannot listen on port {options.port}: {error.strerror}"
        raise InputError(cause, "Stop what uses that port, or choose another with --model-port.") from None
    with listener:
        model = ScriptedModel(f"http://127.0.0.1:{listener.getsockname()[1]}", options)
        application = web.Application(client_max_size=_LARGEST_CALL)
        application.router.add_route("*", "/{path:.*}", model.handle)
        runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        assert runner.server
        model.service = Service(listener.getsockname()[1], runner.server, lambda request: request)
        try:
            await web.SockSite(runner, listener, backlog=1024).start()
            yield model
        finally:
            with anyio.CancelScope(shield=True):
                await runner.cleanup()
