"""Stand-ins for what only the real Telegram holds: files named by their ids, and sticker sets."""

import re

from harness.sandbox.telegram import media
from harness.sandbox.telegram.botapi.call import Call
from harness.sandbox.telegram.model import File, Json
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.world import World

method = Registry("Bot API: stickers")

# A real id is base64, and its first byte is the kind of file.
_REAL_ID = re.compile(r"(?P<kind>..)A[A-Za-z0-9_-]{24,}")
_KINDS = {
    "Ag": "photo",
    "Aw": "voice",
    "BA": "video",
    "BQ": "document",
    "CA": "sticker",
    "CQ": "audio",
    "Cg": "animation",
    "DQ": "video_note",
}
_SIDE = 512
_STICKERS = ("👍", "👋", "😂")


def _stand_in(world: World, key: str, kind: str) -> File:
    if key not in world.stand_ins:
        file = File(kind, media.grey_picture(_SIDE, _SIDE), "", media.mime_type(kind, ""), _SIDE, _SIDE)
        world.stand_ins[key] = world.files[file.id] = file
    return world.stand_ins[key]


def real_file(world: World, file_id: str) -> File | None:
    """None if the text is not shaped like one of Telegram's ids."""
    found = _REAL_ID.fullmatch(file_id)
    if not found or found["kind"] not in _KINDS:
        return None
    return _stand_in(world, file_id, _KINDS[found["kind"]])


@method("getStickerSet")
def get_sticker_set(call: Call) -> Json:
    name = call.text("name").strip()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise TelegramError("STICKERSET_INVALID")
    stickers = [
        call.view.file(_stand_in(call.world, f"{name} {emoji}", "sticker"))
        | {"emoji": emoji, "set_name": name}
        for emoji in _STICKERS
    ]
    return {"name": name, "title": name, "sticker_type": "regular", "stickers": stickers}
