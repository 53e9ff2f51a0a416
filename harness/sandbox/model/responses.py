"""OpenAI's Responses."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.model import Told
from harness.sandbox.model import chat_completions
from harness.sandbox.model.strict import responses as strict
from harness.sandbox.model.strict.fault import InvalidRequest
from harness.sandbox.model.wire import NAME, Asked, Frame, Json, ModelReply, deltas, tokens, told

_REMEMBERED = 1000
_Event = tuple[str, Json]


@dataclass(frozen=True, slots=True)
class _Stored:
    """A conversation, up to the end of one response."""

    messages: tuple[Told, ...] = ()
    calls: tuple[str, ...] = ()
    open_calls: tuple[str, ...] = ()
    """The ids of this response's own tool calls."""


class Responses:
    """Unlike the other two APIs, it keeps a conversation for a caller that names the last response."""

    error = staticmethod(chat_completions.error)

    def __init__(self) -> None:
        self._stored: dict[str, _Stored] = {}

    def _previous(self, body: Json) -> _Stored:
        return self._stored.get(body.get("previous_response_id") or "", _Stored())

    def _messages(self, body: Json) -> tuple[Told, ...]:
        return (*self._previous(body).messages, *filter(None, map(_read_item, _items(body))))

    def history(self, body: Json) -> list[Json]:
        return _items(body)

    def check(self, body: Json, betas: str) -> None:
        named = body.get("previous_response_id")
        if named and named not in self._stored:
            raise InvalidRequest(f"Previous response with id '{named}' not found.", "previous_response_id")
        previous = self._previous(body)
        strict.check(body, _items(body), previous.calls, previous.open_calls)

    def context_error(self, tokens: int) -> Json:
        message = (
            "Your input exceeds the context window of this model. Please adjust your input and try again."
        )
        return {"error": self.error(400, message, "input")["error"] | {"code": "context_length_exceeded"}}

    def _store(self, id: str, body: Json, answer: ModelReply) -> None:
        own = tuple(call.id for call in answer.tool_calls)
        sent = (item["call_id"] for item in _items(body) if "call_id" in item)
        messages = (*self._messages(body), Told("assistant", answer.says))
        self._stored[id] = _Stored(messages, (*self._previous(body).calls, *sent, *own), own)
        if len(self._stored) > _REMEMBERED:
            del self._stored[next(iter(self._stored))]

    def read(self, body: Json) -> Asked:
        system = [told("system", body["instructions"])] if body.get("instructions") else []
        return Asked(
            (*system, *self._messages(body)),
            {
                tool["name"]: tool.get("parameters") or {}
                for tool in body.get("tools") or ()
                if "name" in tool
            },
            next((item.get("call_id") or "" for item in reversed(_items(body)) if "output" in item), ""),
            ((body.get("text") or {}).get("format") or {}).get("type", "text") != "text",
        )

    def whole(self, body: Json, answer: ModelReply) -> Json:
        id = f"resp_{answer.id}"
        self._store(id, body, answer)
        return {
            "id": id,
            "object": "response",
            "created_at": int(time.time()),
            "model": body.get("model") or NAME,
            "status": "incomplete" if answer.out_of_tokens else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if answer.out_of_tokens else None,
            "output": list(_output(answer)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": answer.tokens_in,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answer.tokens_out,
                "output_tokens_details": {"reasoning_tokens": tokens(answer.thinks) - 1},
                "total_tokens": answer.tokens_in + answer.tokens_out,
            },
        }

    def stream(self, body: Json, answer: ModelReply) -> Iterator[Frame]:
        for number, (name, fields) in enumerate(_events(self.whole(body, answer), answer)):
            data = {"type": f"response.{name}", "sequence_number": number, **fields}
            yield Frame(data, f"response.{name}", piece=name == "output_text.delta")


def _items(body: Json) -> list[Json]:
    given = body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _read_item(item: Json) -> Told | None:
    if "role" in item:
        return told(item["role"], item.get("content"))
    return told("tool", item["output"]) if "output" in item else None


def _output(answer: ModelReply) -> Iterator[Json]:
    if answer.thinks:
        summary = [{"type": "summary_text", "text": answer.thinks}]
        yield {"type": "reasoning", "id": f"rs_{answer.id}", "summary": summary}
    if answer.says or not answer.tool_calls:
        content = [{"type": "output_text", "text": answer.says, "annotations": []}]
        message = {"type": "message", "id": f"msg_{answer.id}", "role": "assistant", "content": content}
        yield {**message, "status": "incomplete" if answer.out_of_tokens else "completed"}
    for call in answer.tool_calls:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        yield {"type": "function_call", "id": f"fc_{call.id}", "status": "completed", **fields}


def _events(response: Json, answer: ModelReply) -> Iterator[_Event]:
    begun: Json = {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    yield from (("created", begun), ("in_progress", begun))
    for index, item in enumerate(response["output"]):
        empty = {"summary": [], "content": [], "arguments": "", "status": "in_progress"}
        opened = {key: empty.get(key, value) for key, value in item.items()}
        yield "output_item.added", {"output_index": index, "item": opened}
        for name, fields in _filling(item, answer):
            yield name, {"item_id": item["id"], "output_index": index, **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _filling(item: Json, answer: ModelReply) -> Iterator[_Event]:
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": part}) for part in deltas(item["arguments"]))
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
        return
    key, box, text, pieces = (
        ("summary", "reasoning_summary_part", "reasoning_summary_text", deltas(answer.thinks))
        if item["type"] == "reasoning"
        else ("content", "content_part", "output_text", answer.pieces)
    )
    at, part = {f"{key}_index": 0}, item[key][0]
    odds: Json = {"logprobs": []} if key == "content" else {}
    yield f"{box}.added", {**at, "part": {**part, "text": ""}}
    yield from ((f"{text}.delta", {**at, **odds, "delta": piece}) for piece in pieces)
    yield f"{text}.done", {**at, **odds, "text": part["text"]}
    yield f"{box}.done", {**at, "part": part}
