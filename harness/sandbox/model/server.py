"""The scripted model's server. It forwards nothing, and never reads a key."""

import asyncio
import itertools
import json
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import cast

import anyio
from aiohttp import web

from harness.core.model import Cue, ModelAnswered, ModelCalled, ModelOptions, ScriptLine
from harness.core.values import Platform
from harness.errors import InputError
from harness.sandbox.base import Service
from harness.sandbox.model import chat_completions, messages
from harness.sandbox.model.answers import spoken
from harness.sandbox.model.cues import Cues, Playing
from harness.sandbox.model.responses import Responses
from harness.sandbox.model.strict.fault import InvalidRequest, excerpt
from harness.sandbox.model.wire import CONTEXT_LENGTH, NAME, Api, Asked, Frame, Json, ModelReply, tokens
from harness.sandbox.supervisor.preload.harness_preload.routes import MODEL_KEY

_LARGEST_CALL = 64 * 1024 * 1024
_LOOKALIKE_WAIT = 5.0
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_CARD = {
    "id": NAME,
    "object": "model",
    "created": 0,
    "owned_by": "harness",
    "context_length": CONTEXT_LENGTH,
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
        self.latest_tools: Mapping[str, Json] = {}
        """The schema of each tool that the newest call offered."""
        """Answers the calls that belong to no step, side calls apart. It is cancelled if the bot hangs up."""
        self._numbers, self._run = itertools.count(1), secrets.token_hex(6)
        self._callers: dict[str, Playing] = {}
        self._too_large: dict[str, tuple[int, int]] = {}
        """By nonce: the step and the size of a request that a script found too long."""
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
        data = await request.read()
        asked, body = Asked(()), {}
        try:
            body = json.loads(data)
            asked = api.read(body)
            if self._options.strict:
                api.check(body, request.headers.get("anthropic-beta", ""))
            if not asked.messages:
                raise ValueError("there is no message")
        except InvalidRequest as fault:
            turns = "" if fault.turn is None else excerpt(api.history(body), fault.turn)
            return self._refuse(api, asked, data, fault, turns)
        except _MALFORMED as error:
            return self._refuse(
                api, asked, data, InvalidRequest(f"This is not a call of /v1/{path}: {error!r}")
            )
        return await self._answer(request, api, body, asked)

    def _step_of(self, asked: Asked) -> Playing | None:
        return self.cues.find(asked, self._callers.get(asked.result_of))

    def _begin(self, asked: Asked, playing: Playing | None) -> ModelCalled:
        nonce, step = (playing.cue.nonce, playing.cue.step) if playing else ("", 0)
        called = ModelCalled(next(self._numbers), nonce, step, asked.messages, tuple(asked.tools))
        self.latest_tools = asked.tools
        self._tell(playing, called)
        return called

    def _tell(self, playing: Playing | None, event: ModelCalled | ModelAnswered) -> None:
        for listener in self.listeners:
            listener(playing.cue.platform if playing else None, event)

    def _refuse(
        self, api: Api, asked: Asked, data: bytes, fault: InvalidRequest, turns: str = ""
    ) -> web.Response:
        """A side call that is refused, such as for a summary, counts against the chat that it is about."""
        playing = self._step_of(asked) if asked.messages else None
        playing = playing or self.cues.last_named_in(data.decode(errors="replace"))
        call = self._begin(asked, playing).call
        self._tell(playing, ModelAnswered(call, fails="400", invalid=str(fault), invalid_turns=turns))
        return web.json_response(api.error(400, str(fault), fault.param), status=400)

    async def _answer(self, request: web.Request, api: Api, body: Json, asked: Asked) -> web.StreamResponse:
        aside = self.cues.is_aside(asked)
        playing = None if aside else self._step_of(asked)
        called = self._begin(asked, playing)
        ending: ModelAnswered | None = ModelAnswered(called.call)
        try:
            line, last = await self._line(called, asked, playing, aside=aside)
            blank = ModelReply(f"{self._run}{called.call}", tokens_in=asked.tokens)
            record = ModelAnswered(called.call, script_used=last)
            answer, record = spoken(line, asked, self._options, blank, record)
            if playing:
                self._callers |= dict.fromkeys((call.id for call in answer.tool_calls), playing)
            await anyio.sleep(max(line.after, playing.cue.lag if playing and last and line.fails else 0.0))
            if line.fails == "hang":
                self._tell(playing, record)
                ending = None
                await anyio.sleep_forever()
            response = await _respond(request, api, body, line, answer)
            ending = record
            return response
        finally:
            if ending:
                self._tell(playing, ending)

    async def _line(
        self, called: ModelCalled, asked: Asked, playing: Playing | None, *, aside: bool
    ) -> tuple[ScriptLine, bool]:
        if self._overflows(called, asked):
            return ScriptLine(fails="context"), False
        usual = ScriptLine("{}" if asked.wants_json else f"Noted ({called.call}).")
        if self.manual_model and not aside and not (playing and playing.cue.script):
            return await self.manual_model(called) or usual, False
        if not playing:
            return usual, False
        self._too_large.pop(called.nonce, None)
        line, last = playing.next_line(usual, asked.messages)
        if line.fails == "context":
            self._too_large[called.nonce] = (called.step, asked.size)
        if last and line.says and not line.fails and (earlier := self.cues.passed_over(playing, asked)):
            line = replace(line, says="\n\n".join([*earlier, line.says]), pieces=())
        return line, last

    def _overflows(self, called: ModelCalled, asked: Asked) -> bool:
        if called.nonce in self._too_large:
            step, size = self._too_large[called.nonce]
            # A later prompt that comes with no history cannot be made any smaller.
            is_fresh = called.step != step and all(told.role != "assistant" for told in asked.messages)
            if asked.size >= size and not is_fresh:
                return True
        return self._options.strict and asked.tokens > CONTEXT_LENGTH


async def _respond(
    request: web.Request, api: Api, body: Json, line: ScriptLine, answer: ModelReply
) -> web.StreamResponse:
    if line.fails == "context":
        # Agents read these numbers, so a scripted overflow too is over the limit that the card gives.
        tokens = answer.tokens_in if answer.tokens_in > CONTEXT_LENGTH else CONTEXT_LENGTH + answer.tokens_in
        return web.json_response(api.context_error(tokens), status=400)
    if line.fails.isdecimal():
        return _refusal(api, int(line.fails), _complaint(int(line.fails)))
    if body.get("stream"):
        pause = line.after if line.pieces else 0.0
        return await _stream(request, api.stream(body, answer), pause, answer, line.fails == "cut")
    return await _whole(request, api.whole(body, answer), line.fails == "cut")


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
