"""OpenAI's Responses."""

import time
from collections.abc import Iterator

from harness.core.model import Told
from harness.sandbox.model import chat_completions
from harness.sandbox.model.wire import NAME, Asked, Frame, Json, ModelReply, deltas, tokens, told

_REMEMBERED = 1000
_Event = tuple[str, Json]


class Responses:
    """Unlike the other two APIs, it keeps a conversation for a caller that names the last response."""

    error = staticmethod(chat_completions.error)

    def __init__(self) -> None:
        self._histories: dict[str, tuple[Told, ...]] = {}

    def _history(self, body: Json) -> tuple[Told, ...]:
        earlier = self._histories[previous] if (previous := body.get("previous_response_id")) else ()
        return (*earlier, *filter(None, map(_read_item, _items(body))))

    def read(self, body: Json) -> Asked:
        system = [told("system", body["instructions"])] if body.get("instructions") else []
        return Asked(
            (*system, *self._history(body)),
            {
                tool["name"]: tool.get("parameters") or {}
                for tool in body.get("tools") or ()
                if "name" in tool
            },
            next((item["call_id"] for item in reversed(_items(body)) if "output" in item), ""),
            ((body.get("text") or {}).get("format") or {}).get("type", "text") != "text",
        )

    def whole(self, body: Json, answer: ModelReply) -> Json:
        self._histories[id := f"resp_{answer.id}"] = (*self._history(body), Told("assistant", answer.says))
        if len(self._histories) > _REMEMBERED:
            del self._histories[next(iter(self._histories))]
        return {
            "id": id,
            "object": "response",
            "created_at": int(time.time()),
            "model": body.get("model") or NAME,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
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
        return told(item["role"], item["content"])
    return told("tool", item["output"]) if "output" in item else None


def _output(answer: ModelReply) -> Iterator[Json]:
    if answer.thinks:
        summary = [{"type": "summary_text", "text": answer.thinks}]
        yield {"type": "reasoning", "id": f"rs_{answer.id}", "summary": summary}
    if answer.says or not answer.tool:
        content = [{"type": "output_text", "text": answer.says, "annotations": []}]
        message = {"type": "message", "id": f"msg_{answer.id}", "role": "assistant", "content": content}
        yield {**message, "status": "completed"}
    if answer.tool:
        call = {"call_id": answer.call_id, "name": answer.tool, "arguments": answer.arguments}
        yield {"type": "function_call", "id": f"fc_{answer.id}", "status": "completed", **call}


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
    yield "completed", {"response": response}


def _filling(item: Json, answer: ModelReply) -> Iterator[_Event]:
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": part}) for part in deltas(answer.arguments))
        yield "function_call_arguments.done", {"name": answer.tool, "arguments": answer.arguments}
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
