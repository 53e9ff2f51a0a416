"""OpenAI's Chat Completions, which most other providers speak too."""

import time
from collections.abc import Iterator

from harness.sandbox.model.wire import NAME, Asked, Frame, Json, ModelReply, deltas, told

_ERRORS = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def read(body: Json) -> Asked:
    messages = body["messages"]
    functions = [tool["function"] for tool in body.get("tools") or () if "function" in tool]
    return Asked(
        tuple(told(message["role"], message.get("content")) for message in messages),
        {function["name"]: function.get("parameters") or {} for function in functions},
        next((m["tool_call_id"] for m in reversed(messages) if m["role"] == "tool"), ""),
        (body.get("response_format") or {}).get("type", "text") != "text",
    )


def _head(body: Json, answer: ModelReply, kind: str) -> Json:
    model = body.get("model") or NAME
    return {"id": f"chatcmpl-{answer.id}", "object": kind, "created": int(time.time()), "model": model}


def _usage(answer: ModelReply) -> Json:
    read, written = answer.tokens_in, answer.tokens_out
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _call(answer: ModelReply, arguments: str) -> Json:
    return {
        "id": answer.call_id,
        "type": "function",
        "function": {"name": answer.tool, "arguments": arguments},
    }


def _finish(answer: ModelReply) -> str:
    return "tool_calls" if answer.tool else "stop"


def whole(body: Json, answer: ModelReply) -> Json:
    message: Json = {"role": "assistant", "content": answer.says, "refusal": None}
    if answer.thinks:
        message["reasoning_content"] = answer.thinks
    if answer.tool:
        message |= {"content": answer.says or None, "tool_calls": [_call(answer, answer.arguments)]}
    choice = {"index": 0, "message": message, "finish_reason": _finish(answer), "logprobs": None}
    return {**_head(body, answer, "chat.completion"), "choices": [choice], "usage": _usage(answer)}


def stream(body: Json, answer: ModelReply) -> Iterator[Frame]:
    head = _head(body, answer, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield Frame(chunk({"role": "assistant", "content": ""}))
    yield from (Frame(chunk({"reasoning_content": part})) for part in deltas(answer.thinks))
    yield from (Frame(chunk({"content": piece}), piece=True) for piece in answer.pieces)
    if answer.tool:
        yield Frame(chunk({"tool_calls": [{"index": 0, **_call(answer, "")}]}))
        for part in deltas(answer.arguments):
            yield Frame(chunk({"tool_calls": [{"index": 0, "function": {"arguments": part}}]}))
    yield Frame(chunk({}, _finish(answer)))
    if (body.get("stream_options") or {}).get("include_usage"):
        yield Frame({**head, "choices": [], "usage": _usage(answer)})
    yield Frame("[DONE]")


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _ERRORS.get(status)}}
