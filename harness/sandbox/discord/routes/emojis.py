"""An application's own emojis."""

import base64
import re

from harness.sandbox.discord import shapes
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.routes.users import check_application
from harness.sandbox.discord.routing import Call, Created, Routes

routes = Routes("Application emojis")

_ALL = "/applications/{application_id}/emojis"
_ONE = _ALL + "/{emoji_id}"
_LARGEST = 256 * 1024


def _own(call: Call) -> dict[int, Json]:
    check_application(call)
    return call.world.emojis.setdefault(call.user, {})


def _name(call: Call, keeping: str = "") -> str:
    name = call.form.need_text("name", 32, 2)
    if not re.fullmatch(r"[A-Za-z0-9_]+", name):
        raise call.form.invalid("name", "STRING_TYPE_REGEX", "String value did not match validation regex.")
    if name != keeping and any(emoji["name"] == name for emoji in _own(call).values()):
        words = "An emoji with that name already exists for this application"
        raise call.form.invalid("name", "APPLICATION_EMOJI_NAME_ALREADY_TAKEN", words)
    return name


def _image(call: Call) -> bytes:
    header, _, encoded = call.form.need_text("image", 2**25).partition(";base64,")
    try:
        image = base64.b64decode(encoded)
    except ValueError:
        image = b""
    if not image or not header.startswith("data:image/"):
        raise call.form.invalid("image", "IMAGE_INVALID", "Invalid image data")
    if len(image) > _LARGEST:
        raise call.form.invalid("image", "BINARY_TYPE_MAX_SIZE", "File cannot be larger than 256.0 kb.")
    return image


@routes(f"GET {_ALL}")
def list_emojis(call: Call) -> Json:
    return {"items": list(_own(call).values())}


@routes(f"POST {_ALL}")
def create_emoji(call: Call) -> Created:
    emojis, id = _own(call), call.world.new_id()
    emojis[id] = {
        "id": str(id),
        "name": _name(call),
        "animated": _image(call).startswith(b"GIF8"),
        "user": shapes.user(call.user),
        "roles": [],
        "require_colons": True,
        "managed": False,
        "available": True,
    }
    return Created(emojis[id])


def _named(call: Call) -> Json:
    if not (emoji := _own(call).get(call.id("emoji_id"))):
        raise ApiError(Code.UNKNOWN_CUSTOM_EMOJI)
    return emoji


@routes(f"GET {_ONE}")
def get_emoji(call: Call) -> Json:
    return _named(call)


@routes(f"PATCH {_ONE}")
def rename_emoji(call: Call) -> Json:
    emoji = _named(call)
    emoji["name"] = _name(call, keeping=emoji["name"])
    return emoji


@routes(f"DELETE {_ONE}")
def delete_emoji(call: Call) -> None:
    del _own(call)[int(_named(call)["id"])]
