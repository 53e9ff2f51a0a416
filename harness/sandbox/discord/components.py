"""Buttons, menus, Components V2 and modals: what may hold what, and each one's limits."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum

import regex

from harness.sandbox.discord import cdn
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import Form, present
from harness.sandbox.discord.media import SCHEMES, Media


class Kind(IntEnum):
    ROW = 1
    BUTTON = 2
    STRING_SELECT = 3
    TEXT_INPUT = 4
    USER_SELECT = 5
    ROLE_SELECT = 6
    MENTIONABLE_SELECT = 7
    CHANNEL_SELECT = 8
    SECTION = 9
    TEXT_DISPLAY = 10
    THUMBNAIL = 11
    GALLERY = 12
    FILE = 13
    SEPARATOR = 14
    CONTAINER = 17
    LABEL = 18
    FILE_UPLOAD = 19
    RADIO_GROUP = 21
    CHECKBOX_GROUP = 22
    CHECKBOX = 23


_SELECTS = (3, 5, 6, 7, 8)
_IN_CONTAINER = (1, 9, 10, 12, 13, 14)
_IN_LABEL = (*_SELECTS, 4, 19, 21, 22, 23)
_IN_MODAL_ROW = (4,)
_LINK, _PREMIUM = 5, 6
_MOST_PARTS, _MOST_TEXT = 40, 4000
_PICTURE = r"\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?[\U000e0020-\U000e007f]*"
_EMOJI = rf"[0-9#*]\ufe0f?\u20e3|\p{{Regional_Indicator}}{{1,2}}|{_PICTURE}(?:\u200d{_PICTURE})*"


def is_emoji(text: str) -> bool:
    return bool(regex.fullmatch(_EMOJI, text))


def read_emoji(owner: Form) -> Json | None:
    form = owner.child("emoji")
    if not form or not form.data:
        return None
    name = form.text("name", 32) or ""
    if id := form.snowflake("id"):
        return present(id=str(id), name=name, animated=form.flag("animated"))
    if not is_emoji(name):
        raise form.invalid("name", "BUTTON_COMPONENT_INVALID_EMOJI", "Invalid emoji")
    return {"name": name}


def walk(components: Iterable[Json]) -> Iterator[Json]:
    for component in components:
        yield component
        yield from walk(component.get("components", ()))
        yield from walk(component[key] for key in ("accessory", "component") if key in component)


def _check_in_modal(form: Form) -> None:
    if form.flag("disabled"):
        raise form.invalid(
            "disabled", "COMPONENT_DISABLED_IN_MODAL", "A modal cannot have disabled components"
        )
    if form.integer("min_values") == 0 and form.flag("required") is not False:
        words = "min_values must be at least 1 if the component is required"
        raise form.invalid("min_values", "COMPONENT_REQUIRED_ZERO_MIN_VALUES", words)


class _Reader:
    def __init__(self, media: Media, in_row: Collection[int]) -> None:
        self._media = media
        self._in_row = in_row
        self._custom_ids: set[str] = set()
        self._ids: set[int] = set()

    def top(self, form: Form, kinds: Collection[int], most: int, least: int = 0) -> tuple[Json, ...]:
        components = tuple(self._children(form, kinds, most, least))
        free = (id for id in itertools.count(1) if id not in self._ids)
        for component in walk(components):
            component["id"] = component["id"] or next(free)
        return components

    def _children(self, form: Form, kinds: Collection[int], most: int, least: int = 1) -> list[Json]:
        return [self._read(child, kinds) for child in form.children("components", most, least)]

    def _read(self, form: Form, kinds: Collection[int]) -> Json:
        kind, id = form.need_choice("type", kinds), form.integer("id", 0, 2**31 - 1)
        if id in self._ids:
            raise form.invalid("id", "COMPONENT_ID_DUPLICATED", "Component id cannot be duplicated")
        if id:
            self._ids.add(id)
        return {"type": kind, "id": id} | _READERS[kind](self, form)

    def _custom_id(self, form: Form) -> str:
        custom_id = form.need_text("custom_id", 100)
        if custom_id in self._custom_ids:
            words = "Component custom id cannot be duplicated"
            raise form.invalid("custom_id", "COMPONENT_CUSTOM_ID_DUPLICATED", words)
        self._custom_ids.add(custom_id)
        return custom_id

    def row(self, form: Form) -> Json:
        parts = self._children(form, self._in_row, 5)
        if len(parts) > 1 and any(part["type"] != Kind.BUTTON for part in parts):
            words = "The specified component exceeds the maximum width"
            raise form.invalid("components", "COMPONENT_LAYOUT_WIDTH_EXCEEDED", words)
        return {"components": parts}

    def button(self, form: Form) -> Json:
        style = form.need_choice("style", range(1, 7))
        shape = present(
            style=style,
            label=form.text("label", 80) or None,
            emoji=read_emoji(form),
            disabled=form.flag("disabled") or None,
        )
        if style == _PREMIUM:
            return shape | {"sku_id": str(form.need_snowflake("sku_id"))}
        if "emoji" not in shape:
            form.need("label", shape.get("label"))
        if form.data.get("url") and form.data.get("custom_id"):
            words = "A custom id and a URL cannot both be specified"
            raise form.invalid("custom_id", "BUTTON_COMPONENT_CUSTOM_ID_URL_MUTUALLY_EXCLUSIVE", words)
        if style == _LINK:
            return shape | {"url": form.need("url", form.url("url", ("http", "https", "discord"), 512))}
        return shape | {"custom_id": self._custom_id(form)}

    def field(self, form: Form) -> Json:
        _check_in_modal(form)
        flags = {key: form.flag(key) for key in ("required", "default")}
        return present(custom_id=self._custom_id(form), **flags)

    def select(self, form: Form) -> Json:
        least, most = form.integer("min_values", 0, 25), form.integer("max_values", 1, 25) or 1
        if self._in_row == _IN_MODAL_ROW:
            _check_in_modal(form)
        return present(
            custom_id=self._custom_id(form),
            placeholder=form.text("placeholder", 150),
            min_values=1 if least is None else least,
            max_values=most,
            disabled=form.flag("disabled") or None,
            required=form.flag("required") if self._in_row == _IN_MODAL_ROW else None,
        )

    def group(self, form: Form) -> Json:
        """Radio buttons, or checkboxes."""
        options = self._options(form, 10, least=2 if form.data["type"] == Kind.RADIO_GROUP else 1)
        most = (
            1 if form.data["type"] == Kind.RADIO_GROUP else form.integer("max_values", 1, 10) or len(options)
        )
        return self.field(form) | {
            "options": options,
            "min_values": form.integer("min_values", 0, 10) or 0,
            "max_values": most,
        }

    def string_select(self, form: Form) -> Json:
        shape = self.select(form)
        return shape | {"options": self._options(form, 25, least=shape["max_values"])}

    def _options(self, form: Form, most: int, least: int) -> list[Json]:
        options: dict[str, Json] = {}
        for option in form.children("options", most, least):
            value = option.need_text("value", 100)
            if value in options:
                words = "The specified option value is already used"
                raise option.invalid("value", "SELECT_COMPONENT_OPTION_VALUE_DUPLICATED", words)
            options[value] = present(
                label=option.need_text("label", 100),
                value=value,
                description=option.text("description", 100),
                emoji=read_emoji(option),
                default=option.flag("default") or None,
            )
        return list(options.values())

    def text_input(self, form: Form) -> Json:
        style, placeholder = form.need_choice("style", (1, 2)), form.text("placeholder", 100)
        return self.field(form) | present(
            style=style,
            placeholder=placeholder,
            label=form.text("label", 45, 1),
            value=form.text("value", 4000),
            min_length=form.integer("min_length", 0, 4000),
            max_length=form.integer("max_length", 1, 4000),
        )

    def label(self, form: Form) -> Json:
        form.text("description", 100)
        return {
            "label": form.need_text("label", 45),
            "component": self._read(form.need_child("component"), _IN_LABEL),
        }

    def section(self, form: Form) -> Json:
        return {
            "components": self._children(form, (Kind.TEXT_DISPLAY.value,), 3),
            "accessory": self._read(form.need_child("accessory"), (Kind.BUTTON.value, Kind.THUMBNAIL.value)),
        }

    def text_display(self, form: Form) -> Json:
        return {"content": form.need_text("content", _MOST_TEXT)}

    def _unfurled(self, form: Form) -> Json:
        url = form.need("url", form.url("url", SCHEMES))
        address, file = self._media.address(url), self._media.file(url)
        if not address:
            words = f'The referenced attachment ("{url}") was not found.'
            raise form.invalid("url", "UNFURLED_MEDIA_ITEM_REFERENCED_ATTACHMENT_NOT_FOUND", words)
        shape = {"id": str(self._media.world.new_id()), "url": address, "proxy_url": address}
        if not file:
            return shape
        return (
            shape
            | {"attachment_id": str(file.id), "content_type": file.content_type}
            | cdn.dimensions(file.content)
        )

    def picture(self, form: Form) -> Json:
        return {
            "media": self._unfurled(form.need_child("media")),
            "description": form.text("description", 1024),
            "spoiler": bool(form.flag("spoiler")),
        }

    def gallery(self, form: Form) -> Json:
        return {"items": [self.picture(item) for item in form.children("items", 10, least=1)]}

    def file(self, form: Form) -> Json:
        source = form.need_child("file")
        shape, file = self._unfurled(source), self._media.file(source.need_text("url", 2048))
        if not file:
            words = "Only attachment:// URLs are supported"
            raise source.invalid("url", "UNFURLED_MEDIA_ITEM_ATTACHMENT_REFERENCE_REQUIRED", words)
        spoiler = bool(form.flag("spoiler"))
        return {"file": shape, "name": file.filename, "size": len(file.content), "spoiler": spoiler}

    def separator(self, form: Form) -> Json:
        return {"spacing": form.choice("spacing", (1, 2)) or 1, "divider": form.flag("divider") is not False}

    def container(self, form: Form) -> Json:
        return {
            "accent_color": form.integer("accent_color", 0, 0xFFFFFF),
            "components": self._children(form, _IN_CONTAINER, _MOST_PARTS),
            "spoiler": bool(form.flag("spoiler")),
        }


_READERS: dict[int, Callable[[_Reader, Form], Json]] = {
    **dict.fromkeys(_IN_LABEL, _Reader.field),
    **dict.fromkeys(_SELECTS, _Reader.select),
    **dict.fromkeys((Kind.RADIO_GROUP, Kind.CHECKBOX_GROUP), _Reader.group),
    Kind.ROW: _Reader.row,
    Kind.BUTTON: _Reader.button,
    Kind.STRING_SELECT: _Reader.string_select,
    Kind.TEXT_INPUT: _Reader.text_input,
    Kind.SECTION: _Reader.section,
    Kind.TEXT_DISPLAY: _Reader.text_display,
    Kind.THUMBNAIL: _Reader.picture,
    Kind.GALLERY: _Reader.gallery,
    Kind.FILE: _Reader.file,
    Kind.SEPARATOR: _Reader.separator,
    Kind.CONTAINER: _Reader.container,
    Kind.LABEL: _Reader.label,
}


def read_components(form: Form, media: Media, v2: bool) -> tuple[Json, ...]:
    reader = _Reader(media, in_row=(2, *_SELECTS))
    if not v2:
        return reader.top(form, (1,), 5)
    components = reader.top(form, (*_IN_CONTAINER, 17), _MOST_PARTS)
    parts = list(walk(components))
    if len(parts) > _MOST_PARTS:
        words = f"Total number of components cannot exceed {_MOST_PARTS}"
        raise form.invalid("components", "COMPONENT_MAX_TOTAL_COMPONENTS_EXCEEDED", words)
    if sum(len(part.get("content", "")) for part in parts) > _MOST_TEXT:
        words = f"Components displayable text size exceeds maximum size of {_MOST_TEXT}"
        raise form.invalid("components", "COMPONENT_DISPLAYABLE_TEXT_SIZE_EXCEEDED", words)
    return components


def read_modal(form: Form, media: Media) -> Json:
    return {
        "custom_id": form.need_text("custom_id", 100),
        "title": form.need_text("title", 45),
        "components": _Reader(media, _IN_MODAL_ROW).top(form, (1, 10, 18), 5, least=1),
    }
