"""Files over MTProto, in both directions."""

import mimetypes
import secrets
from collections.abc import AsyncGenerator
from math import ceil
from typing import Any

from telethon import functions, types

from harness.core.reasons import Reason
from harness.core.user_actions import FileKind
from harness.core.values import Lane
from harness.drivers.base import Upload
from harness.drivers.calls import CallRefused, upload_time
from harness.drivers.telegram.link import Link
from harness.drivers.telegram.messages import largest_size
from harness.errors import Blocked
from harness.files.media import frame_of, seconds_of, sniff

_PART = 512 * 1024
_BIG_FILE = 10 * 1024 * 1024
_MIGRATE = "FILE_MIGRATE_"


async def upload(link: Link, file: Upload, lane: Lane) -> Any:
    file_id, size = secrets.randbits(63), len(file.content)
    parts = -(-size // _PART)
    for index in range(parts):
        part = file.content[index * _PART : (index + 1) * _PART]
        if size > _BIG_FILE:
            request = functions.upload.SaveBigFilePartRequest(file_id, index, parts, part)
        else:
            request = functions.upload.SaveFilePartRequest(file_id, index, part)
        await link.call(request, lane, extra=upload_time(len(part)))
    # Telegram refuses a photo whose name does not end as a picture's does.
    name = "photo.jpg" if file.kind is FileKind.PHOTO else file.name
    big = size > _BIG_FILE
    return _as_media(
        types.InputFileBig(file_id, parts, name) if big else types.InputFile(file_id, parts, name, ""), file
    )


def _as_media(saved: Any, file: Upload) -> Any:
    """It is the app that says what a file is and how long it plays."""
    name = types.DocumentAttributeFilename(file.name)
    if file.kind is FileKind.PHOTO:
        return types.InputMediaUploadedPhoto(saved)
    if file.kind is FileKind.DOCUMENT:
        kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        return types.InputMediaUploadedDocument(saved, kind, [name], force_file=True)
    kind, video = sniff(file.content[:4096]), file.kind is FileKind.VIDEO
    if file.kind is FileKind.STICKER:
        kind = kind.replace("gzip", "x-tgsticker")
        about = types.DocumentAttributeSticker("", types.InputStickerSetEmpty())
    elif video:
        about = types.DocumentAttributeVideo(seconds_of(file.content), *frame_of(file.content))
    else:
        about = types.DocumentAttributeAudio(ceil(seconds_of(file.content)), file.kind is FileKind.VOICE)
    # Without `nosound_video`, a silent video would arrive as an animation.
    return types.InputMediaUploadedDocument(saved, kind, [about, name], nosound_video=video)


async def download(link: Link, file: Any, lane: Lane) -> AsyncGenerator[bytes, None]:
    if isinstance(file, types.Photo):
        size, letter = largest_size(file)
        location = types.InputPhotoFileLocation(file.id, file.access_hash, file.file_reference, letter)
    else:
        size = file.size
        location = types.InputDocumentFileLocation(file.id, file.access_hash, file.file_reference, "")
    dc_id, offset = file.dc_id, 0
    while offset < size:
        request = functions.upload.GetFileRequest(location, offset, _PART)
        try:
            part = await link.call(request, lane, extra=upload_time(_PART), dc_id=dc_id)
        except CallRefused as refusal:
            if not str(refusal.code).startswith(_MIGRATE) or dc_id != file.dc_id:
                raise
            dc_id = int(str(refusal.code).removeprefix(_MIGRATE))
            if dc_id == file.dc_id:
                raise
            continue
        offset += len(part.bytes)
        if len(part.bytes) < _PART and offset < size:
            raise Blocked(Reason.CONNECTION_LOST, f"Telegram gave only {offset} of the file's {size} bytes.")
        yield part.bytes
