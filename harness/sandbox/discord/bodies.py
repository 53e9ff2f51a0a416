"""From a request to the body of a message, new or edited."""

import re
from collections.abc import Sequence
from dataclasses import replace

from harness.sandbox.discord import cdn
from harness.sandbox.discord.bits import Flag
from harness.sandbox.discord.components import read_components
from harness.sandbox.discord.embeds import read_embeds, read_poll
from harness.sandbox.discord.errors import ApiError, Code
from harness.sandbox.discord.forms import Form, present
from harness.sandbox.discord.media import Media
from harness.sandbox.discord.model import Attachment, Body, Channel, Upload
from harness.sandbox.discord.world import World

_ON_SEND = Flag.SUPPRESS_EMBEDS | Flag.SUPPRESS_NOTIFICATIONS | Flag.VOICE_MESSAGE | Flag.COMPONENTS_V2
_MOST_FILES = 10


def _attachment(world: World, channel: Channel, upload: Upload, note: Form) -> Attachment:
    if len(upload.content) > cdn.MAX_FILE_SIZE:
        raise ApiError(Code.TOO_LARGE, "a file is over 10 MiB")
    given = note.text("filename", 1024) or upload.filename
    name = cdn.stored_name(given)
    details = cdn.dimensions(upload.content) | present(
        title=None if name == given else given.rpartition(".")[0] or given,
        description=note.text("description", 1024),
        duration_secs=note.number("duration_secs"),
        waveform=note.text("waveform", 400),
    )
    return Attachment(world.new_id(), channel.id, name, upload.content, cdn.content_type(name), details)


def _attachments(
    world: World, channel: Channel, form: Form, uploads: Sequence[Upload], old: Body
) -> tuple[Attachment, ...]:
    notes = {note.need_snowflake("id"): note for note in form.children("attachments", _MOST_FILES)}
    files = [file for file in old.attachments if file.id in notes or "attachments" not in form]
    for position, upload in enumerate(uploads):
        numbered = re.fullmatch(r"files\[([0-9]{1,20})\]", upload.field)
        note = notes.get(int(numbered[1]) if numbered else position, Form({}))
        files.append(_attachment(world, channel, upload, note))
    if len(files) > _MOST_FILES:
        raise ApiError(Code.TOO_MANY_ATTACHMENTS)
    return tuple(files)


def _revise(world: World, channel: Channel, form: Form, uploads: Sequence[Upload], old: Body) -> Body:
    """`old` with each field that the request names replaced."""
    files = _attachments(world, channel, form, uploads, old)
    media, v2 = Media(world, files), bool(old.flags & Flag.COMPONENTS_V2)
    body = replace(
        old,
        content=(form.text("content", 2000) or "").strip() if "content" in form else old.content,
        embeds=read_embeds(form, media) if "embeds" in form else old.embeds,
        components=read_components(form, media, v2) if "components" in form else old.components,
        attachments=files,
    )
    for key, value in (("content", body.content), ("embeds", body.embeds), ("poll", body.poll)):
        if v2 and value:
            words = f"The '{key}' field cannot be used when using MessageFlags.IS_COMPONENTS_V2"
            raise form.invalid(key, "MESSAGE_CANNOT_USE_LEGACY_FIELDS_WITH_COMPONENTS_V2", words)
    # With Components V2 a file shows only where a component puts it.
    embedded = {file.id for file in files} if v2 else media.used
    return replace(body, embedded=frozenset(embedded if "embeds" in form else old.embedded | embedded))


def text_of(request: object) -> str:
    """The content of the message in a request's body, which may be malformed."""
    if isinstance(request, dict):
        content = request.get("content")
        return content if isinstance(content, str) else text_of(request.get("data"))
    return ""


def require_something(body: Body) -> Body:
    if not (body.content or body.embeds or body.components or body.attachments or body.poll):
        raise ApiError(Code.EMPTY_MESSAGE)
    return body


def new_body(
    world: World, channel: Channel, form: Form, uploads: Sequence[Upload], *, may_be_ephemeral: bool = False
) -> Body:
    if form.snowflakes("sticker_ids", 3):
        raise ApiError(Code.INVALID_STICKER, "the sandbox has no stickers")
    poll = form.child("poll")
    start = Body(
        flags=(form.integer("flags") or 0) & (_ON_SEND | (Flag.EPHEMERAL if may_be_ephemeral else 0)),
        tts=bool(form.flag("tts")),
        poll=read_poll(poll, world.now()) if poll else None,
    )
    return require_something(_revise(world, channel, form, uploads, start))


def edited_body(world: World, channel: Channel, form: Form, uploads: Sequence[Upload], old: Body) -> Body:
    form.snowflakes("sticker_ids", 3)
    if old.poll:
        raise ApiError(Code.POLL_NOT_EDITABLE)
    # Only the edit that fills in a deferred reply can add a poll.
    if old.loading and (poll := form.child("poll")):
        old = replace(old, poll=read_poll(poll, world.now()))
    flags = old.flags & ~Flag.LOADING
    if (asked := form.integer("flags")) is not None:
        # An edit cannot make a message ephemeral or public, nor take it back from Components V2.
        flags = flags & ~Flag.SUPPRESS_EMBEDS | asked & (Flag.SUPPRESS_EMBEDS | Flag.COMPONENTS_V2)
    return require_something(_revise(world, channel, form, uploads, replace(old, flags=flags)))
