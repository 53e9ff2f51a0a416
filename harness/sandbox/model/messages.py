"""Anthropic's Messages."""

import json
from collections.abc import Iterator

from harness.core.model import Told
from harness.sandbox.model.strict import messages as strict
from harness.sandbox.model.wire import CONTEXT_LENGTH, NAME, Asked, Frame, Json, ModelReply, deltas, told

_SIGNATURE = "c2NyaXB0ZWQ="
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def _results(message: Json) -> list[Json]:
    blocks = message["content"] if isinstance(message.get("content"), list) else ()
    return [block for block in blocks if block["type"] == "tool_result"]


def _read_message(message: Json) -> Iterator[Told]:
    """A tool's output comes in the user's name here, and is no turn of the user's."""
    yield from (told("tool", result.get("content")) for result in _results(message))
    rest = told(message["role"], message.get("content"))
    if rest.text or rest.files or not _results(message):
        yield rest


def read(body: Json) -> Asked:
    system = [told("system", body["system"])] if body.get("system") else []
    results = [result["tool_use_id"] for message in body["messages"] for result in _results(message)]
    return Asked(
        (*system, *(each for message in body["messages"] for each in _read_message(message))),
        {tool["name"]: tool.get("input_schema") or {} for tool in body.get("tools") or () if "name" in tool},
        results[-1] if results else "",
    )


def check(body: Json, betas: str) -> None:
    strict.check(body, betas)


def history(body: Json) -> list[Json]:
    return list(body["messages"])


def _blocks(answer: ModelReply) -> Iterator[Json]:
    if answer.thinks:
        yield {"type": "thinking", "thinking": answer.thinks, "signature": _SIGNATURE}
    if answer.says:
        yield {"type": "text", "text": answer.says}
    for call in answer.tool_calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}


def _stop_reason(answer: ModelReply) -> str:
    if answer.out_of_tokens:
        return "max_tokens"
    return "tool_use" if answer.tool_calls else "end_turn"


def whole(body: Json, answer: ModelReply) -> Json:
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model") or NAME,
        "content": list(_blocks(answer)),
        "stop_reason": _stop_reason(answer),
        "stop_sequence": None,
        "usage": {"input_tokens": answer.tokens_in, "output_tokens": answer.tokens_out},
    }


def _frame(name: str, *, piece: bool = False, **fields: object) -> Frame:
    return Frame({"type": name, **fields}, name, piece)


def _filling(block: Json, answer: ModelReply) -> Iterator[Json]:
    if block["type"] == "thinking":
        yield from ({"type": "thinking_delta", "thinking": part} for part in deltas(answer.thinks))
        yield {"type": "signature_delta", "signature": _SIGNATURE}
    elif block["type"] == "text":
        yield from ({"type": "text_delta", "text": piece} for piece in answer.pieces)
    else:
        parts = deltas(json.dumps(block["input"]))
        yield from ({"type": "input_json_delta", "partial_json": part} for part in parts)


def stream(body: Json, answer: ModelReply) -> Iterator[Frame]:
    message = whole(body, answer)
    usage = {**message["usage"], "output_tokens": 1}
    yield _frame("message_start", message={**message, "content": [], "stop_reason": None, "usage": usage})
    yield _frame("ping")
    empty = {"thinking": "", "signature": "", "text": "", "input": {}}
    for index, block in enumerate(message["content"]):
        opened = {key: empty.get(key, value) for key, value in block.items()}
        yield _frame("content_block_start", index=index, content_block=opened)
        for delta in _filling(block, answer):
            yield _frame("content_block_delta", piece=block["type"] == "text", index=index, delta=delta)
        yield _frame("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _frame("message_delta", delta=ending, usage={"output_tokens": answer.tokens_out})
    yield _frame("message_stop")


def error(status: int, message: str, param: str | None = None) -> Json:
    kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def context_error(tokens: int) -> Json:
    return error(400, f"prompt is too long: {tokens} tokens > {CONTEXT_LENGTH} maximum")
