"""What Anthropic's Messages refuses."""

import re
from dataclasses import dataclass, field

from harness.sandbox.model.strict.fault import IMAGE_TYPES, InvalidRequest
from harness.sandbox.model.wire import Json

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_ROLES = ("user", "assistant", "system")
_LEAST_BUDGET = 1024


def check(body: Json, betas: str) -> None:
    """`betas` is the header `anthropic-beta`."""
    for key in ("model", "max_tokens"):
        if body.get(key) is None:
            raise InvalidRequest(f"{key}: Field required")
    _check_thinking(body, betas)
    for index, tool in enumerate(body.get("tools") or ()):
        # Anthropic's own tools have a type of their own, and no schema.
        if tool.get("type") in (None, "custom"):
            _check_tool(tool, f"tools.{index}.custom")
    for turn, message in enumerate(body["messages"]):
        _check_message(message, turn, is_last=turn == len(body["messages"]) - 1)
    _check_tool_results(_joined_turns(body["messages"]))


def _check_thinking(body: Json, betas: str) -> None:
    thinking = body.get("thinking") or {}
    if thinking.get("type") != "enabled":
        return
    budget = thinking.get("budget_tokens") or 0
    if budget < _LEAST_BUDGET:
        where = "thinking.enabled.budget_tokens"
        raise InvalidRequest(f"{where}: Input should be greater than or equal to {_LEAST_BUDGET}")
    # With interleaved thinking, the budget is for a whole turn of several calls.
    if budget >= body["max_tokens"] and "interleaved-thinking" not in betas:
        raise InvalidRequest("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _check_tool(tool: Json, within: str) -> None:
    for key in ("name", "input_schema"):
        if tool.get(key) is None:
            raise InvalidRequest(f"{within}.{key}: Field required")
    if not _TOOL_NAME.fullmatch(tool["name"]):
        raise InvalidRequest(f"{within}.name: String should match pattern '^{_TOOL_NAME.pattern}$'")


def _check_message(message: Json, turn: int, *, is_last: bool) -> None:
    role, content = message["role"], message.get("content")
    if role not in _ROLES:
        words = f'messages: Unexpected role "{role}". Allowed roles are "user" or "assistant"'
        raise InvalidRequest(words, turn=turn)
    if not content and role != "system" and not (is_last and role == "assistant"):
        words = "all messages must have non-empty content except for the optional final assistant message"
        raise InvalidRequest(f"messages.{turn}: {words}", turn=turn)
    for index, block in enumerate(_blocks(message)):
        within = f"messages.{turn}.content.{index}"
        _check_block(block, within, turn)
        if block["type"] == "tool_result":
            for inner_index, inner in enumerate(_blocks(block)):
                if inner["type"] == "image":
                    _check_block(inner, f"{within}.tool_result.content.{inner_index}", turn)


def _check_block(block: Json, within: str, turn: int) -> None:
    kind, words = block["type"], ""
    if kind == "text" and not block.get("text"):
        words = "messages: text content blocks must be non-empty"
    elif kind == "thinking" and not block.get("signature"):
        words = f"{within}.thinking.signature: Field required"
    elif kind == "tool_use" and not isinstance(block.get("input"), dict):
        words = f"{within}.tool_use.input: Input should be a valid dictionary"
    elif kind == "image" and _is_unknown_image(block["source"]):
        allowed = "'image/jpeg', 'image/png', 'image/gif' or 'image/webp'"
        words = f"{within}.image.source.base64.media_type: Input should be {allowed}"
    if words:
        raise InvalidRequest(words, turn=turn)


def _is_unknown_image(source: Json) -> bool:
    return source.get("type") == "base64" and source.get("media_type") not in IMAGE_TYPES


def _blocks(holder: Json) -> list[Json]:
    content = holder.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass(slots=True)
class _Turn:
    role: str
    blocks: list[tuple[int, Json]] = field(default_factory=list)
    """Each with the place of its message."""


def _joined_turns(messages: list[Json]) -> list[_Turn]:
    """Anthropic joins the messages of one role that follow each other."""
    turns: list[_Turn] = []
    for index, message in enumerate(messages):
        if message["role"] == "system":
            continue
        if not turns or turns[-1].role != message["role"]:
            turns.append(_Turn(message["role"]))
        turns[-1].blocks += [(index, block) for block in _blocks(message)]
    return turns


def _check_tool_results(turns: list[_Turn]) -> None:
    """The results of a turn's calls must be the first blocks of the next turn."""
    seen: set[str] = set()
    called: dict[str, int] = {}
    for turn in turns:
        _check_results_of(called, turn)
        called = {}
        for index, block in turn.blocks:
            if block["type"] == "tool_use":
                if block["id"] in seen:
                    raise InvalidRequest(f"messages.{index}: `tool_use` ids must be unique", turn=index)
                seen.add(block["id"])
                called[block["id"]] = index
    _check_results_of(called, _Turn("user"))


def _check_results_of(called: dict[str, int], following: _Turn) -> None:
    answered: set[str] = set()
    leading = True
    for index, block in following.blocks:
        if block["type"] != "tool_result":
            leading = False
            continue
        call_id = block["tool_use_id"]
        if call_id not in called:
            raise InvalidRequest(
                f"messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. Each "
                "`tool_result` block must have a corresponding `tool_use` block in the previous message.",
                turn=index,
            )
        if call_id in answered:
            raise InvalidRequest(
                f"messages.{index}: each tool_use must have a single result. "
                f"Found multiple `tool_result` blocks with id: {call_id}",
                turn=index,
            )
        if leading:
            answered.add(call_id)
    if missing := [call_id for call_id in called if call_id not in answered]:
        index = called[missing[0]]
        raise InvalidRequest(
            f"messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{', '.join(missing)}. Each `tool_use` block must have a corresponding `tool_result` block in "
            "the next message.",
            turn=index,
        )
