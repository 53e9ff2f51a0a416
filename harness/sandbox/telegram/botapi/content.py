"""A message's text and files, from a call's parameters."""

from dataclasses import replace

from harness.sandbox.telegram import media
from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.fetching import is_url
from harness.sandbox.telegram.botapi.fields import check_types, typed
from harness.sandbox.telegram.botapi.render import ENTITY_VALUES
from harness.sandbox.telegram.botapi.stand_ins import real_file
from harness.sandbox.telegram.markup.entities import AUTOMATIC_TYPES, width
from harness.sandbox.telegram.markup.html import parse_html
from harness.sandbox.telegram.markup.markdown import parse_markdown, parse_markdown_v2
from harness.sandbox.telegram.markup.text import MarkupError, checked_url
from harness.sandbox.telegram.model import Content, Entity, File
from harness.sandbox.telegram.refusals import TelegramError

_PARSERS = {"html": parse_html, "markdown": parse_markdown, "markdownv2": parse_markdown_v2}
_PLAIN_TYPES = AUTOMATIC_TYPES | {
    *("bold", "italic", "underline", "strikethrough", "spoiler"),
    *("code", "blockquote", "expandable_blockquote"),
}
_LONGEST_SOURCE = 1 << 15
_ENTITY_FIELDS = typed("type", "offset length")


def formatted(
    call: Call, given: Params, text: str = "text", entities: str = "entities", mode: str = "parse_mode"
) -> Content:
    source, parse_mode = given.text(text), given.text(mode).lower()
    if len(source.encode()) > _LONGEST_SOURCE:
        raise TelegramError("text is too long")
    if source and parse_mode not in ("", "none"):
        if parse_mode not in _PARSERS:
            raise TelegramError("unsupported parse_mode")
        try:
            source, found = _PARSERS[parse_mode](source)
        except MarkupError as error:
            raise TelegramError(f"can't parse entities: {error}") from None
    elif given.text(entities).lstrip().startswith("["):
        found = [_entity(item, source) for item in given.objects(entities, "MessageEntity")]
    else:
        found = []
    known = (e for e in found if e.type != "text_mention" or e.value in call.world.accounts)
    return Content(source, tuple(known))


def text(call: Call) -> Content:
    call.object("link_preview_options", "link preview options")
    if not call.text("text"):
        raise TelegramError("message text is empty")
    return formatted(call, call)


def _entity(given: Params, text: str) -> Entity:
    check_types(given.values, _ENTITY_FIELDS, "MessageEntity")
    kind = given.text("type")
    if kind not in _PLAIN_TYPES and kind not in ENTITY_VALUES:
        raise TelegramError("can't parse MessageEntity: Unsupported type specified")
    for name in (
        "offset",
        "length",
        *([ENTITY_VALUES[kind]] if kind in ("text_link", "text_mention") else ()),
    ):
        if not given.text(name):
            raise TelegramError(f"can't parse MessageEntity: Can't find field \"{name}\"")
    entity = Entity(kind, given.integer("offset"), given.integer("length"))
    _check_bounds(entity, text)
    if kind == "text_link":
        if not (url := checked_url(given.text("url"))):
            raise TelegramError(f"entity URL '{given.text('url')}' is invalid: Wrong HTTP URL")
        return replace(entity, value=url)
    if kind == "text_mention":
        return replace(entity, value=Params(given.object("user", "user") or {}).integer("id"))
    if kind == "date_time":
        return replace(entity, value=given.bounded("unix_time", 1, 1, 2**31 - 1))
    if kind == "custom_emoji":
        return replace(entity, value=str(given.bounded("custom_emoji_id", 1, 1, 2**63 - 1)))
    return replace(entity, value=given.text("language") or None) if kind == "pre" else entity


def _check_bounds(entity: Entity, text: str) -> None:
    if entity.offset < 0 or entity.length < 0:
        raise TelegramError(f"receive an entity with incorrect offset {entity.offset}")
    units = text.encode("utf-16-le")
    for edge, at in (("begins", entity.offset), ("ends", entity.end)):
        if at > width(text):
            raise TelegramError(f"entity {edge} after the end of the text at UTF-16 offset {at}")
        if at < width(text) and 0xDC <= units[at * 2 + 1] <= 0xDF:
            raise TelegramError(f"entity {edge} in a middle of a UTF-16 symbol at UTF-16 offset {at}")


def captioned(call: Call, given: Params, file: File | None) -> Content:
    return replace(
        formatted(call, given, "caption", "caption_entities"),
        file=file,
        spoiler=given.flag("has_spoiler"),
        caption_above=given.flag("show_caption_above_media"),
    )


def input_media(call: Call, given: Params) -> Content:
    kind = given.text("type")
    if kind not in ("photo", "document", "audio", "video", "animation"):
        raise TelegramError(f'can\'t parse InputMedia: type "{kind}" is unsupported')
    file = input_file(call, given, "media", kind)
    if file is None:
        raise TelegramError("can't parse InputMedia: media not found")
    return captioned(call, given, file)


def input_file(call: Call, given: Params, name: str, kind: str) -> File | None:
    reference = given.text(name)
    if reference and not (reference.startswith("attach://") or is_url(reference)):
        return _known_file(call, reference, kind)
    upload = call.uploads.get(reference.removeprefix("attach://") or name)
    if upload is None:
        return None
    if not upload.data:
        raise TelegramError("file must be non-empty")
    if kind == "photo":
        return media.photo(upload.data)
    across, down = media.image_size(upload.data) or (512, 512) if kind == "sticker" else (320, 320)
    across, down = (given.bounded("length", side, 0, 10_000) for side in (across, down))
    return File(
        kind,
        upload.data,
        upload.name,
        media.mime_type(kind, upload.name),
        given.bounded("width", across, 0, 10_000),
        given.bounded("height", down, 0, 10_000),
        given.bounded("duration", 0, 0, 86_400),
        given.text("title"),
        given.text("performer"),
    )


def _known_file(call: Call, reference: str, kind: str) -> File:
    file = call.view.known_file(reference) or real_file(call.world, reference)
    if file is None:
        raise TelegramError("wrong file identifier/HTTP URL specified")
    if (file.kind == "photo") != (kind == "photo"):
        raise TelegramError(f"can't use file of type {file.kind.title()} as {kind.title()}")
    return file
