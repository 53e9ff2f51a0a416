"""Uploads and downloads."""

from hashlib import md5
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram import media
from harness.sandbox.telegram.model import Content, File
from harness.sandbox.telegram.mtproto import content
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry

request = Registry("MTProto: files")

_STICKERS = ("image/webp", "video/webm", "application/x-tgsticker")


@request("upload.saveFilePart", "upload.saveBigFilePart")
def save_file_part(call: Call, asked: Any) -> bool:
    if not asked.bytes:
        raise TelegramError("FILE_PART_EMPTY")
    if len(asked.bytes) > media.MIB // 2:
        raise TelegramError("FILE_PART_TOO_BIG")
    if not 0 <= asked.file_part < 4000:
        raise TelegramError("FILE_PART_INVALID")
    call.shared.parts.setdefault(asked.file_id, {})[asked.file_part] = asked.bytes
    return True


def _assembled(call: Call, upload: Any) -> bytes:
    parts = call.shared.parts.get(upload.id, {})
    if upload.parts < 1:
        raise TelegramError("FILE_PARTS_INVALID")
    for index in range(upload.parts):
        if index not in parts:
            raise TelegramError(f"FILE_PART_{index}_MISSING")
    data = b"".join(parts[index] for index in range(upload.parts))
    if getattr(upload, "md5_checksum", "") not in ("", md5(data, usedforsecurity=False).hexdigest()):
        raise TelegramError("MD5_CHECKSUM_INVALID")
    return data


def _stored(call: Call, given: Any, error: str) -> File:
    file = call.world.files.get(getattr(given, "id", 0))
    if file is None or given.access_hash != file.access_hash:
        raise TelegramError(error)
    if given.file_reference != content.file_reference(file):
        raise TelegramError("FILE_REFERENCE_EXPIRED")
    return file


def read_media(call: Call, given: Any) -> File:
    if isinstance(given, types.InputMediaPhoto | types.InputMediaDocument):
        return _stored(call, given.id, "MEDIA_EMPTY")
    if isinstance(given, types.InputMediaUploadedPhoto):
        return media.photo(_assembled(call, given.file))
    if not isinstance(given, types.InputMediaUploadedDocument):
        raise Unimplemented(type(given).__name__)
    kind, facts = "document", {}
    for one in given.attributes:
        if isinstance(one, types.DocumentAttributeFilename):
            facts["name"] = one.file_name
        elif isinstance(one, types.DocumentAttributeAudio):
            kind = "voice" if one.voice else "audio"
            facts |= {"duration": one.duration, "title": one.title or "", "performer": one.performer or ""}
        elif isinstance(one, types.DocumentAttributeVideo) and not given.force_file:
            kind = "video_note" if one.round_message else "video"
            facts |= {"duration": int(one.duration), "width": one.w, "height": one.h}
        elif isinstance(one, types.DocumentAttributeSticker) and given.mime_type in _STICKERS:
            kind = "sticker"
    data = _assembled(call, given.file)
    if kind == "sticker":
        facts["width"], facts["height"] = media.image_size(data) or (512, 512)
    return File(kind, data, mime_type=given.mime_type, **facts)


@request("messages.uploadMedia")
def upload_media(call: Call, asked: Any) -> Any:
    call.chat(asked.peer)
    file = read_media(call, asked.media)
    call.world.files[file.id] = file
    return content.media(Content(file=file), call.world.now())


@request("upload.getFile")
def get_file(call: Call, asked: Any) -> Any:
    file = _stored(call, asked.location, "FILE_ID_INVALID")
    if file.dc != call.key.dc:
        raise TelegramError(f"FILE_MIGRATE_{file.dc}", 303)
    if asked.location.thumb_size != (content.PHOTO_SIZE if file.kind == "photo" else ""):
        raise TelegramError("LOCATION_INVALID")
    offset, limit, unit = asked.offset, asked.limit, 1024 if asked.precise else 4096
    if offset < 0 or offset % unit:
        raise TelegramError("OFFSET_INVALID")
    fits = limit > 0 and limit % unit == 0 and (asked.precise or media.MIB % limit == 0)
    if not fits or offset // media.MIB != (offset + limit - 1) // media.MIB:
        raise TelegramError("LIMIT_INVALID")
    return types.upload.File(
        types.storage.FilePartial(), call.world.now(), file.data[offset : offset + limit]
    )
