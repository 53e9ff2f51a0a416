"""From Discord's message objects to ours. Pure."""

import mimetypes
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote

from harness.core.markdown import spans_of
from harness.core.values import (
    Attachment,
    Author,
    Button,
    ButtonKind,
    Card,
    Interaction,
    Lane,
    Look,
    Menu,
    MenuKind,
    Message,
    Option,
    PollRules,
    Role,
)
from harness.drivers.addresses import DISCORD_API, is_loopback, may_follow
from harness.drivers.web import Json

# The other types are Discord's own notices, though their author is whoever caused them.
_DEFAULT, _REPLY, _SLASH_COMMAND, _MENU_COMMAND = 0, 19, 20, 23
_HAS_THREAD, _SUPPRESS_EMBEDS, _EPHEMERAL, _LOADING = 1 << 5, 1 << 2, 1 << 6, 1 << 7
_ROW, _BUTTON, _MENU, _TEXT_DISPLAY = 1, 2, 3, 10
_MENUS = {
    _MENU: MenuKind.OPTIONS,
    5: MenuKind.USER,
    6: MenuKind.ROLE,
    7: MenuKind.MENTIONABLE,
    8: MenuKind.CHANNEL,
}
_COMMAND_INTERACTION = 2
_PLAIN = ("author", "footer")
# A link in angle brackets or in code gets no preview.
_PREVIEWED = re.compile(r"```.*?```|`[^`]*`|<https?://[^\s<>]+>|(https?://[^\s<>()|*]+)", re.DOTALL)
_HOSTED = re.compile(r"/attachments/\d+/(?P<id>\d+)/(?P<name>[^/?#]+)")


@dataclass(frozen=True, slots=True)
class Cast:
    """Who is who."""

    bot_id: int
    sender_id: int | None

    def author(self, user: Json) -> Author:
        user_id = int(user["id"])
        others = Role.OTHER_BOT if user.get("bot") or user.get("system") else Role.PERSON
        role = {self.sender_id: Role.SENDER, self.bot_id: Role.BOT}.get(user_id, others)
        return Author(user_id, role, user.get("username", ""))


def is_speech(data: Json) -> bool:
    spoken = data.get("type", _DEFAULT) in (_DEFAULT, _REPLY, _SLASH_COMMAND, _MENU_COMMAND)
    return spoken and not _flag(data, _EPHEMERAL)


def has_thread(data: Json) -> bool:
    return bool(data.get("thread")) or _flag(data, _HAS_THREAD)


def to_message(data: Json, lane: Lane, cast: Cast) -> Message:
    components = list(_walk(data.get("components")))
    parts = list(_texts(data, components))
    edited, doubtful = data.get("edited_timestamp"), _embeds(data, doubtful=True)
    return Message(
        id=int(data["id"]),
        lane=lane,
        author=_author(data, cast),
        text="\n".join(text for text, _ in parts),
        reply_to=_reply_to(data, lane),
        spans=tuple(span for text, rendered in parts if rendered for span in spans_of(text)),
        buttons=tuple(_buttons(components)),
        poll=tuple(
            answer["poll_media"].get("text") or "" for answer in (data.get("poll") or {}).get("answers", ())
        ),
        attachments=tuple(attachment for attachment, _ in files_of(data)),
        looks=tuple(_looks(data)),
        pinned=bool(data.get("pinned")),
        menus=tuple(_menus(components)),
        cards=tuple(_cards(data, components)),
        poll_rules=_poll_rules(data.get("poll") or {}),
        mass_mention=bool(data.get("mention_everyone") or data.get("mention_roles")),
        loading=_flag(data, _LOADING),
        interaction=_interaction(data, cast),
        edited=datetime.fromisoformat(edited).timestamp() if edited else None,
        # What is taken for a preview could be the bot's after all, so it is still searched for secrets.
        links=(
            *_links([data.get("components"), *_embeds(data), *doubtful]),
            *(text for embed in doubtful for text, _ in _shown(embed)),
        ),
    )


def files_of(data: Json) -> list[tuple[Attachment, str]]:
    """Each upload with its URL. One that an embed or a component shows is left out of `attachments`."""
    found = {
        str(file["id"]): _file(str(file["id"]), file["filename"], file)
        for file in data.get("attachments") or ()
    }
    shown = [embed.get(key) for embed in _embeds(data) for key in ("image", "thumbnail")]
    for part in _walk(data.get("components")):
        if part.get("file"):
            shown.append({"size": part.get("size"), "filename": part.get("name"), **part["file"]})
        shown.append(part.get("media"))
    for media in filter(None, shown):
        if (hosted := _upload(media.get("url", ""))) and hosted["id"] not in found:
            found[hosted["id"]] = _file(hosted["id"], media.get("filename") or unquote(hosted["name"]), media)
    return list(found.values())


def emoji_name(emoji: Json) -> str:
    return str(emoji.get("name") or emoji.get("id") or "")


def _upload(url: str) -> re.Match[str] | None:
    """A picture on some other site is no upload, whatever its path looks like."""
    return _HOSTED.search(url) if may_follow(url, DISCORD_API) or is_loopback(url) else None


def _links(node: object) -> Iterator[str]:
    """An upload's address is left out: Discord signs it anew for each reading."""
    if isinstance(node, dict):
        yield from (url for key in ("url", "icon_url") if (url := node.get(key)) and not _upload(url))
        node = list(node.values())
    for each in node if isinstance(node, list) else ():
        yield from _links(each)


def _file(file_id: str, name: str, source: Json) -> tuple[Attachment, str]:
    kind = source.get("content_type") or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Attachment(file_id, name, kind.partition(";")[0], source.get("size") or 0), source["url"]


def _flag(data: Json, flag: int) -> bool:
    return bool((data.get("flags") or 0) & flag)


def _author(data: Json, cast: Cast) -> Author:
    author = cast.author(data["author"])
    # An interaction reply comes by webhook too, but keeps the bot's user as its author. Any other webhook
    # is its own author, whatever name it takes and even if the bot's application made it.
    if data.get("webhook_id") and author.role is not Role.BOT and not data.get("interaction_metadata"):
        return Author(author.id, Role.WEBHOOK, author.name)
    return author


def _reply_to(data: Json, lane: Lane) -> int | None:
    reference = data.get("message_reference") or {}
    if data.get("type") != _REPLY or not reference.get("message_id"):
        return None
    here = int(reference.get("channel_id") or data["channel_id"]) in (lane.chat, lane.thread)
    return int(reference["message_id"]) if here else None


def _embeds(data: Json, *, doubtful: bool = False) -> list[Json]:
    """The author's own embeds. The others are previews that Discord makes of links.

    Some previews have the type of a bot's embed, and differ only in that the text links to their page.
    """
    if _flag(data, _SUPPRESS_EMBEDS):
        return []
    linked = set(map(_page, _PREVIEWED.findall(data.get("content") or ""))) - {""}
    return [
        embed
        for embed in data.get("embeds") or ()
        if embed.get("type", "rich") == "rich"
        and not (embed.get("provider") or embed.get("video"))
        and (_page(embed.get("url") or "") in linked) == doubtful
    ]


def _page(url: str) -> str:
    """A preview's address is the link's, less what Discord tidies away."""
    page = re.sub(r"^https?://(www\.|mobile\.|m\.)?|[?#].*", "", url.lower()).rstrip("/.,;:!")
    return re.sub(r"^x\.com/", "twitter.com/", page)


def _shown(embed: Json) -> list[tuple[str, str]]:
    """Each of its texts, and which part it is."""
    parts = [
        ((embed.get("author") or {}).get("name"), "author"),
        *((embed.get(key), key) for key in ("title", "description")),
        *((field.get(key), key) for field in embed.get("fields") or () for key in ("name", "value")),
        ((embed.get("footer") or {}).get("text"), "footer"),
    ]
    return [(text, part) for text, part in parts if text]


def _looks(data: Json) -> Iterator[Look]:
    at = len(data["content"]) + 1 if data.get("content") else 0
    for embed in _embeds(data):
        if parts := _shown(embed):
            colour = f"#{embed['color']:06x}" if embed.get("color") else ""
            yield Look("embed", at, at + sum(len(text) + 1 for text, _ in parts) - 1, colour)
        for text, part in parts:
            yield Look(part, at, at + len(text))
            at += len(text) + 1


def _texts(data: Json, components: list[Json]) -> Iterator[tuple[str, bool]]:
    """Each piece of text in reading order, and whether its Markdown is rendered."""
    pieces = [(data.get("content"), True)]
    pieces += [(text, part not in _PLAIN) for embed in _embeds(data) for text, part in _shown(embed)]
    pieces += [(part.get("content"), True) for part in components if part.get("type") == _TEXT_DISPLAY]
    if poll := data.get("poll"):
        choices = [answer["poll_media"] for answer in poll.get("answers", ())]
        pieces += [(media.get("text"), False) for media in (poll["question"], *choices)]
    yield from ((text, rendered) for text, rendered in pieces if text)
    for snapshot in data.get("message_snapshots") or ():
        forwarded = snapshot["message"]
        yield from _texts(forwarded, list(_walk(forwarded.get("components"))))


def _walk(components: Iterable[Json | None] | None) -> Iterator[Json]:
    for part in filter(None, components or ()):
        yield part
        yield from _walk([*part.get("components", ()), *part.get("items", ()), part.get("accessory")])


def _cards(data: Json, components: list[Json]) -> Iterator[Card]:
    """What an embed or a component shows besides text and uploads."""
    pictures = [part.get("media") for part in components]
    for embed in _embeds(data):
        pictures += [embed.get("image"), embed.get("thumbnail")]
        if embed.get("title") and embed.get("url"):
            yield Card("title's link", embed["url"])
        if embed.get("timestamp"):
            yield Card("time", detail=embed["timestamp"])
    for picture in filter(None, pictures):
        if (url := picture.get("url")) and not _upload(url):
            yield Card("picture", detail=url)
    for sticker in data.get("sticker_items") or ():
        yield Card("sticker", sticker.get("name") or "")


def _poll_rules(poll: Json) -> PollRules:
    return PollRules(
        bool(poll.get("allow_multiselect")), bool((poll.get("results") or {}).get("is_finalized"))
    )


def menu_of(part: Json, row: int = 0) -> Menu:
    """Also for the radio buttons and checkboxes of a modal."""
    options = (
        Option(option["label"], option.get("description") or "", bool(option.get("default")))
        for option in part.get("options", ())
    )
    return Menu(
        _MENUS.get(part["type"], MenuKind.OPTIONS),
        row,
        part.get("placeholder") or "",
        part.get("min_values", 1),
        part.get("max_values", 1),
        bool(part.get("disabled")),
        tuple(options),
    )


def _menus(components: list[Json]) -> Iterator[Menu]:
    for row, parts in enumerate(_rows(components), 1):
        yield from (menu_of(part, row) for part in parts if part.get("type") in _MENUS)


def _rows(components: list[Json]) -> list[list[Json]]:
    """A button beside a section is a row of its own."""
    return [
        part["components"] if part.get("type") == _ROW else [part["accessory"]]
        for part in components
        if part.get("type") == _ROW or (part.get("accessory") or {}).get("type") == _BUTTON
    ]


def _buttons(components: list[Json]) -> Iterator[Button]:
    """Choosing an option of a menu is a press too."""
    for row, parts in enumerate(_rows(components), 1):
        for column, part in enumerate(parts, 1):
            disabled = bool(part.get("disabled"))
            pressable = bool(part.get("custom_id")) and not disabled
            if part.get("type") == _BUTTON:
                label = part.get("label") or emoji_name(part.get("emoji") or {})
                yield Button(
                    label, pressable, ButtonKind.BUTTON, part.get("url") or "", disabled, row, column
                )
            for at, option in enumerate(part.get("options", ()) if part.get("type") == _MENU else (), 1):
                yield Button(option["label"], pressable, ButtonKind.OPTION, "", disabled, row, at)


def _interaction(data: Json, cast: Cast) -> Interaction | None:
    deprecated = data.get("interaction") or {}
    source = data.get("interaction_metadata") or deprecated
    if not source:
        return None
    pressed = source.get("interacted_message_id")
    is_command = source["type"] == _COMMAND_INTERACTION
    return Interaction(
        id=int(source["id"]),
        user=cast.author(source["user"]),
        is_command=is_command,
        command=(deprecated.get("name") or source.get("name")) if is_command else None,
        pressed_message=int(pressed) if pressed else None,
    )
