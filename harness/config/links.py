"""Chats and accounts as people name them: ids, @names, and links copied from the apps.

Each parser raises `ValueError` with a message that never repeats its input, which may be a pasted token.
"""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

_SUPERGROUPS = -(10**12)
_FIND = "`harness preflight` lists the ids"
_COPY = "use Copy Link on a topic or message in it"
_TELEGRAM_LINK = re.compile(r"(?:https?://)?(?:www\.)?(?:t\.me|telegram\.(?:me|dog))/|tg://", re.IGNORECASE)
_DISCORD_LINK = re.compile(
    r"<?(?:https?://)?(?:\w+\.)?discord(?:app)?\.com/channels/(\d+|@me)(?:/(\d+))?(?:/threads/(\d+))?"
    r"(?:/\d+)?/?(?:\?.*)?>?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class TelegramPlace:
    chat: str | None
    topic: int | None = None


@dataclass(frozen=True, slots=True)
class DiscordPlace:
    guild: int | None
    channel: int


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("an id is a whole number, written in full, or text in quotes")
    # Discord and Telegram wrap copied names and ids in invisible direction marks.
    return re.sub("[\u200b-\u200f\u202a-\u202e\u2066-\u2069]", "", str(value)).strip()


def _number(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", text) or not 0 < int(text) < 2**64:
        raise ValueError(f"this is not {what}; {_FIND}")
    return int(text)


def _username(text: str, what: str) -> str:
    if not re.fullmatch(r"@?[A-Za-z]\w{2,31}", text, re.ASCII):
        raise ValueError(f"this is not {what}; give an @name, a numeric id or a t.me link")
    return "@" + text.removeprefix("@").lower()


def _telegram_link(text: str) -> TelegramPlace | None:
    if web := re.fullmatch(r"(?:https?://)?web\.telegram\.org/\w*/?#(@\w+|-?\d+)(?:_(\d+))?", text):
        if web[1].startswith("-") and not re.fullmatch(r"-100\d{10}", web[1]):
            raise ValueError(f"this web address does not say which kind of group it is; {_COPY}")
        return TelegramPlace(web[1].lower(), _topic(web[2]))
    if not _TELEGRAM_LINK.match(text):
        return None
    url = urlsplit("//host/" + _TELEGRAM_LINK.sub("", text, count=1))
    query = {key: values[0] for key, values in parse_qs(url.query).items()}
    parts = [part for part in url.path.split("/") if part]
    if text.lower().startswith("tg:"):
        parts = ["c", query["channel"]] if "channel" in query else [query.get("domain", "")]
        parts += [query["post"]] if "post" in query else []
    if not parts or parts[0].startswith("+") or parts[0] == "joinchat":
        raise ValueError(f"an invite link does not name its group; {_COPY}")
    if parts[0] == "c" and len(parts) > 1:
        chat, rest = str(_SUPERGROUPS - _number(parts[1], "a link to a group")), parts[2:]
    else:
        chat, rest = _username(parts[0], "a link to a chat"), parts[1:]
    return TelegramPlace(chat, _topic(query.get("topic") or query.get("thread") or next(iter(rest), None)))


def _topic(text: str | None) -> int | None:
    if text is None:
        return None
    if (topic := _number(text, "a topic's id or link")) >= 2**31:
        raise ValueError(f"this is too large for a topic's id; {_FIND}")
    return topic


def telegram_bot(value: object) -> str:
    text = _text(value)
    if re.match(r"\d+:", text):
        raise ValueError("this is a token, which belongs in secrets.toml; name the bot by its @name")
    if (link := _telegram_link(text)) and link.chat:
        text = link.chat
    return str(_number(text, "a bot's id")) if text.isdigit() else _username(text, "a bot")


def telegram_group(value: object) -> TelegramPlace:
    text = _text(value)
    if link := _telegram_link(text):
        return link
    if text.isdigit():
        raise ValueError(f"a group's id is negative, and a supergroup's starts with -100; {_FIND}")
    if text.startswith("-"):
        return TelegramPlace(str(-_number(text[1:], "a group's id")))
    return TelegramPlace(_username(text, "a group"))


def telegram_topic(value: object) -> TelegramPlace:
    text = _text(value)
    place = _telegram_link(text) or TelegramPlace(None, _topic(text))
    if place.topic is None:
        raise ValueError("this link names no topic; use Copy Link on the topic")
    return place


def user_id(value: object) -> int:
    text = _text(value)
    mention = re.fullmatch(r"<@!?(\d+)>|https://discord\.com/users/(\d+)|tg://user\?id=(\d+)", text)
    return _number(mention[mention.lastindex or 0] if mention else text, "a numeric user id")


def discord_channel(value: object) -> DiscordPlace:
    text, what = _text(value), "a channel's id or link"
    if link := _DISCORD_LINK.fullmatch(text):
        guild = _number(link[1], what) if link[1].isdigit() else None
        return DiscordPlace(guild, _number(link[3] or link[2] or "", what))
    mention = re.fullmatch(r"<#(\d+)>", text)
    return DiscordPlace(None, _number(mention[1] if mention else text, what))


def discord_guild(value: object) -> int:
    text = _text(value)
    link = _DISCORD_LINK.fullmatch(text)
    return _number(link[1] if link else text, "a server's id or link")
