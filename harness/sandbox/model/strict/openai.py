"""The rules that OpenAI's two APIs share."""

import re
from typing import Any

from harness.sandbox.model.strict.fault import IMAGE_TYPES, InvalidRequest
from harness.sandbox.model.wire import Json

_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*,")
# How PNG, JPEG, GIF and WebP begin, in Base64.
_IMAGE_OPENINGS = ("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")


def require(given: Json, key: str, within: str = "", turn: int | None = None) -> Any:
    param = f"{within}.{key}" if within else key
    if given.get(key) is None:
        raise InvalidRequest(f"Missing required parameter: '{param}'.", param, turn=turn)
    return given[key]


def check_model(body: Json) -> None:
    if not body.get("model"):
        raise InvalidRequest("you must provide a model parameter")


def check_tool_name(tool: Json, within: str) -> None:
    if not _NAME.fullmatch(name := require(tool, "name", within)):
        raise InvalidRequest(
            f"Invalid '{within}.name': string does not match pattern. "
            f"Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$', but got '{name}'.",
            f"{within}.name",
        )


def check_arguments(call: Json, within: str, turn: int) -> None:
    if not isinstance(require(call, "arguments", within, turn), str):
        param = f"{within}.arguments"
        message = f"Invalid type for '{param}': expected a string, but got an object instead."
        raise InvalidRequest(message, param, turn=turn)


def check_image(url: str, turn: int) -> None:
    """OpenAI goes by the bytes, so a good picture under a wrong label, such as `image/jpg`, passes."""
    found = _DATA_URL.match(url)
    if found and found[1] not in IMAGE_TYPES and not url.startswith(_IMAGE_OPENINGS, found.end()):
        raise InvalidRequest(
            "You uploaded an unsupported image. Please make sure your image has of one the following "
            "formats: ['png', 'jpeg', 'gif', 'webp'].",
            turn=turn,
        )
