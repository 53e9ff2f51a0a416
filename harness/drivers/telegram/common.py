"""What holds on Telegram whoever the sender is."""

import mimetypes
import re
from collections.abc import Iterable

from harness.core.actions import PASSIVE, Action, Trait
from harness.core.values import GENERAL_TOPIC, Attachment, Format, Lane, Place, Span
from harness.drivers.settings import TelegramTarget
from harness.errors import InputError

BARE_URL = "bare url"
UNATTENDED = PASSIVE | {Action.RECALL}
"""What the harness does itself, even when a person sends."""

_ONLY_IN_A_DM = {
    Action.WEB_APP: "Only a Mini App that is opened in a DM can send data.",
    Action.PAY: "Telegram tells of a payment in the payer's DM, so it is checked there.",
}
_COMMAND = re.compile(r"/\w+(?:(?P<bot>@\w+)|(?=\s|$))", re.ASCII)
_LINK_MARKUP = re.compile(r"""(\]\\?\(|href=["']?)$""")
_SUPERGROUPS_BELOW = -(10**12)
_TOPIC_NAME_BYTES = 128


def require_bot(target: TelegramTarget) -> str:
    if not target.bot:
        raise InputError(
            "The Telegram bot under test is not named.",
            "Pass --bot @name, or set `bot` under [telegram] in harness.toml.",
        )
    if topics_of(target) and not target.group:
        raise InputError("Telegram topics are named, but not their group.", "Pass --group as well.")
    return target.bot


def nowhere(action: Action, lane: Lane) -> str | None:
    """Why nobody can do that there, if so."""
    if action.has(Trait.MEMBERSHIP) and lane.place is not Place.GROUP:
        return "Telegram tells who joins and leaves in the group itself."
    return None if lane.place is Place.DM else _ONLY_IN_A_DM.get(action)


def topics_of(target: TelegramTarget) -> list[int]:
    return [topic for topic in dict.fromkeys(target.topics) if topic != GENERAL_TOPIC]


def topic_name(name: str) -> str:
    return name.encode()[:_TOPIC_NAME_BYTES].decode(errors="ignore").strip()


def group_lane(chat: int, topic: int | None) -> Lane:
    return Lane(Place.GROUP, chat) if topic in (None, 0, GENERAL_TOPIC) else Lane(Place.THREAD, chat, topic)


def addressed(text: str, lane: Lane, username: str) -> str:
    if lane.place is Place.DM:
        return text
    if command := _COMMAND.match(text):
        return text if command["bot"] else f"{command[0]}@{username}{text[command.end() :]}"
    return f"@{username} {text}".rstrip()


def directions(lane: Lane, bot: str, group: str) -> str:
    if lane.place is Place.DM:
        return f"the chat with @{bot} (https://t.me/{bot})"
    name = f'topic {lane.thread} of "{group}"' if lane.thread else f'the group "{group}"'
    if lane.chat > _SUPERGROUPS_BELOW:
        return name
    return f"{name} (https://t.me/c/{bare_id(lane.chat)}/{lane.thread or GENERAL_TOPIC})"


def bare_id(chat: int) -> str:
    return str(_SUPERGROUPS_BELOW - chat if chat < _SUPERGROUPS_BELOW else abs(chat))


def spans_of(text: str, entities: Iterable[tuple[Format | str | None, int, int]]) -> tuple[Span, ...]:
    """From (format, offset, length), which count UTF-16 units."""
    units = text.encode("utf-16-le", "surrogatepass")

    def cut(start: int, end: int) -> str:
        return units[2 * max(start, 0) : 2 * end].decode("utf-16-le", "replace")

    spans = []
    for style, offset, length in entities:
        # Telegram links any URL, even one inside link markup that it was never asked to parse.
        if style == BARE_URL and not _LINK_MARKUP.search(cut(offset - 6, offset)):
            style = Format.LINK
        if isinstance(style, Format):
            spans.append(Span(style, cut(offset, offset + length)))
    return tuple(spans)


def attachment(
    file_id: object, name: str | None, content_type: str | None, size: int, kind: str
) -> Attachment:
    """Photos and voice notes have no name of their own."""
    content_type = content_type or mimetypes.guess_type(name or "")[0] or "application/octet-stream"
    suffix = ".ogg" if content_type == "audio/ogg" else mimetypes.guess_extension(content_type) or ""
    return Attachment(str(file_id), name or kind + suffix, content_type, size)


def point(latitude: float, longitude: float) -> str:
    """To about a metre."""
    return f"{round(float(latitude), 5)}, {round(float(longitude), 5)}"
