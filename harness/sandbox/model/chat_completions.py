"""OpenAI's Chat Completions, which most other providers speak too."""

import time
from collections.abc import Iterator

from harness.sandbox.model.strict import chat_completions as strict
from harness.sandbox.model.wire import (
    CONTEXT_LENGTH,
    NAME,
    Asked,
    Frame,
    Json,
    ModelReply,
    ToolCall,
    deltas,
    told,
)

_ERRORS = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def read(body: Json) -> Asked:
    messages = body["messages"]
    functions = [tool["function"] for tool in body.get("tools") or () if "function" in tool]
    return Asked(
        tuple(told(message["role"], message.get("content")) for message in messages),
        {function["name"]: function.get("parameters") or {} for function in functions},
        next((m.get("tool_call_id") or "" for m in reversed(messages) if m["role"] == "tool"), ""),
        (body.get("response_format") or {}).get("type", "text") != "text",
    )


def check(body: Json, betas: str) -> None:
    strict.check(body)


def history(body: Json) -> list[Json]:
    return list(body["messages"])


def _head(body: Json, answer: ModelReply, kind: str) -> Json:
    model = body.get("model") or NAME
    return {"id": f"chatcmpl-{answer.id}", "object": kind, "created": int(time.time()), "model": model}


def _usage(answer: ModelReply) -> Json:
    read, written = answer.tokens_in, answer.tokens_out
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _call(call: ToolCall, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish(answer: ModelReply) -> str:
    if answer.out_of_tokens:
        return "length"
    return "tool_calls" if answer.tool_calls else "stop"


def whole(body: Json, answer: ModelReply) -> Json:
    message: Json = {"role": "assistant", "content": answer.says, "refusal": None}
    if answer.thinks:
        message["reasoning_content"] = answer.thinks
    if answer.tool_calls:
        calls = [_call(call, call.arguments) for call in answer.tool_calls]
        message |= {"content": answer.says or None, "tool_calls": calls}
    choice = {"index": 0, "message": message, "finish_reason": _finish(answer), "logprobs": None}
    return {**_head(body, answer, "chat.completion"), "choices": [choice], "usage": _usage(answer)}


def stream(body: Json, answer: ModelReply) -> Iterator[Frame]:
    head = _head(body, answer, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield Frame(chunk({"role": "assistant", "content": ""}))
    yield from (Frame(chunk({"reasoning_content": part})) for part in deltas(answer.thinks))
    yield from (Frame(chunk({"content": piece}), piece=True) for piece in answer.pieces)
    for index, call in enumerate(answer.tool_calls):
        yield Frame(chunk({"tool_calls": [{"index": index, **_call(call, "")}]}))
        for part in deltas(call.arguments):
            yield Frame(chunk({"tool_calls": [{"index": index, "function": {"arguments": part}}]}))
    yield Frame(chunk({}, _finish(answer)))
    if (body.get("stream_options") or {}).get("include_usage"):
        yield Frame({**head, "choices": [], "usage": _usage(answer)})
    yield Frame("[DONE]")


def error(status: int, message: str, param: str | None = None) -> Json:
    kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": _ERRORS.get(status)}}


def context_error(tokens: int) -> Json:
    message = (
        f"This model's maximum context length is {CONTEXT_LENGTH} tokens. However, your messages resulted in "
        f"{tokens} tokens. Please reduce the length of the messages."
    )
    return {"error": error(400, message, "messages")["error"] | {"code": "context_length_exceeded"}}
