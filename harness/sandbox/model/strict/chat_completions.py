"""What OpenAI's Chat Completions refuses."""

from harness.sandbox.model.strict import openai
from harness.sandbox.model.strict.fault import InvalidRequest
from harness.sandbox.model.wire import Json

_ROLES = ("system", "assistant", "user", "function", "tool", "developer")


def check(body: Json) -> None:
    openai.check_model(body)
    if body.get("stream_options") is not None and not body.get("stream"):
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise InvalidRequest(message, "stream_options")
    for index, tool in enumerate(body.get("tools") or ()):
        if openai.require(tool, "type", f"tools[{index}]") == "function":
            function = openai.require(tool, "function", f"tools[{index}]")
            openai.check_tool_name(function, f"tools[{index}].function")
    for turn, each in enumerate(body["messages"]):
        _check_message(each, turn)
    _check_tool_results(body["messages"])


def _check_message(message: Json, turn: int) -> None:
    within, role, content = f"messages[{turn}]", message["role"], message.get("content")
    if role not in _ROLES:
        supported = ", ".join(f"'{each}'" for each in _ROLES)
        words = f"Invalid value: '{role}'. Supported values are: {supported}."
        raise InvalidRequest(words, f"{within}.role", turn=turn)
    if role == "tool":
        openai.require(message, "tool_call_id", within, turn)
    if role == "assistant":
        _check_tool_calls(message, turn)
    if content is None and not _may_lack_content(message):
        words = "Invalid value for 'content': expected a string, got null."
        raise InvalidRequest(words, f"messages.[{turn}].content", turn=turn)
    for part in content if isinstance(content, list) else ():
        if part.get("type") == "image_url" and isinstance(image := part.get("image_url"), dict):
            openai.check_image(image.get("url", ""), turn)


def _may_lack_content(message: Json) -> bool:
    if message["role"] == "assistant":
        return any(message.get(key) for key in ("tool_calls", "function_call", "audio", "refusal"))
    return bool(message["role"] == "function")


def _check_tool_calls(message: Json, turn: int) -> None:
    within = f"messages[{turn}].tool_calls"
    if message.get("tool_calls") == []:
        words = (
            f"Invalid '{within}': empty array. "
            "Expected an array with minimum length 1, but got an empty array instead."
        )
        raise InvalidRequest(words, within, turn=turn)
    for index, call in enumerate(message.get("tool_calls") or ()):
        openai.require(call, "id", f"{within}[{index}]", turn)
        if "function" in call:
            openai.check_arguments(call["function"], f"{within}[{index}].function", turn)


def _check_tool_results(messages: list[Json]) -> None:
    """The results of a turn's calls must all come straight after that turn."""
    caller = 0
    called: list[str] = []
    answered: set[str] = set()
    for turn, message in enumerate(messages):
        if message["role"] == "tool":
            _check_was_called(message["tool_call_id"], called, turn)
            answered.add(message["tool_call_id"])
        else:
            _check_all_answered(called, answered, caller)
            caller, answered = turn, set()
            called = [call["id"] for call in message.get("tool_calls") or ()]
    _check_all_answered(called, answered, caller)


def _check_was_called(call_id: str, called: list[str], turn: int) -> None:
    if not called:
        words = (
            "Invalid parameter: messages with role 'tool' must be a response to a preceeding message "
            "with 'tool_calls'."
        )
        raise InvalidRequest(words, f"messages.[{turn}].role", turn=turn)
    if call_id not in called:
        words = (
            f"Invalid parameter: 'tool_call_id' of '{call_id}' not found in 'tool_calls' of previous message."
        )
        raise InvalidRequest(words, f"messages.[{turn}].tool_call_id", turn=turn)


def _check_all_answered(called: list[str], answered: set[str], turn: int) -> None:
    if missing := [call_id for call_id in called if call_id not in answered]:
        words = (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            "'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(missing)
        )
        raise InvalidRequest(words, "messages", turn=turn)
