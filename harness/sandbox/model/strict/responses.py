"""What OpenAI's Responses refuses."""

from collections.abc import Sequence

from harness.sandbox.model.strict import openai
from harness.sandbox.model.strict.fault import InvalidRequest
from harness.sandbox.model.wire import Json

_ROLES = ("assistant", "system", "developer", "user")


def check(body: Json, items: list[Json], earlier_calls: Sequence[str], open_calls: Sequence[str]) -> None:
    """`earlier_calls` are those of the responses that this one follows; `open_calls`, of the last."""
    openai.check_model(body)
    for index, tool in enumerate(body.get("tools") or ()):
        if openai.require(tool, "type", f"tools[{index}]") == "function":
            openai.check_tool_name(tool, f"tools[{index}]")
    for turn, item in enumerate(items):
        if item.get("type") == "function_call":
            openai.require(item, "call_id", f"input[{turn}]", turn)
            openai.check_arguments(item, f"input[{turn}]", turn)
        elif item.get("type") == "function_call_output":
            openai.require(item, "call_id", f"input[{turn}]", turn)
        elif item.get("type", "message") == "message" and "role" in item:
            _check_message(item, turn)
    # What a stored conversation holds is not known here.
    if not body.get("conversation"):
        _check_outputs(items, earlier_calls, open_calls)


def _check_message(message: Json, turn: int) -> None:
    within, role = f"input[{turn}]", message["role"]
    if role not in _ROLES:
        supported = ", ".join(f"'{each}'" for each in _ROLES)
        raise InvalidRequest(
            f"Invalid value: '{role}'. Supported values are: {supported}.", within, turn=turn
        )
    content = openai.require(message, "content", within, turn)
    for index, part in enumerate(content if isinstance(content, list) else ()):
        if role == "assistant" and part.get("type") == "input_text":
            words = "Invalid value: 'input_text'. Supported values are: 'output_text' and 'refusal'."
            raise InvalidRequest(words, f"{within}.content[{index}]", turn=turn)
        if part.get("type") == "input_image" and isinstance(part.get("image_url"), str):
            openai.check_image(part["image_url"], turn)


def _check_outputs(items: list[Json], earlier_calls: Sequence[str], open_calls: Sequence[str]) -> None:
    """This API pairs a call with its output by their id, wherever they stand."""
    calls: dict[str, int | None] = dict.fromkeys(open_calls)
    outputs: dict[str, int] = {}
    for turn, item in enumerate(items):
        if item.get("type") == "function_call":
            calls[item["call_id"]] = turn
        elif item.get("type") == "function_call_output":
            outputs[item["call_id"]] = turn
        elif item.get("type") == "item_reference" and item["id"].startswith("fc_"):
            # The scripted model names a call's item after the call.
            calls[item["id"].removeprefix("fc_")] = turn
    for call_id, turn in outputs.items():
        if call_id not in calls and call_id not in earlier_calls:
            words = f"No tool call found for function call output with call_id {call_id}."
            raise InvalidRequest(words, "input", turn=turn)
    for call_id, called_at in calls.items():
        if call_id not in outputs:
            raise InvalidRequest(
                f"No tool output found for function call {call_id}.", "input", turn=called_at
            )
