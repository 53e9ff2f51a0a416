"""Telegram's errors. One cause has a name over MTProto and, often, other words over the Bot API."""

import math


class TelegramError(Exception):
    """The call is answered with this error. `name` is MTProto's, or the Bot API's own words."""

    def __init__(
        self, name: str, code: int = 400, *, retry_after: int | None = None, verbatim: bool = False
    ) -> None:
        super().__init__(name)
        self.name = name
        self.code = code
        self.retry_after = retry_after
        self._for_bots = (code, name) if verbatim else _FOR_BOTS.get(name, (code, name))

    def for_bots(self) -> tuple[int, str]:
        code, words = self._for_bots
        return code, ": ".join(filter(None, (_PREFIXES.get(code), words)))


class Unimplemented(TelegramError):
    """Telegram would serve this; the sandbox cannot, and must not pretend to."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the sandbox does not implement {what}")


class UnknownChat(Unimplemented):
    """A channel or a group that the real bot may well be in. It is told what Telegram says of any other."""

    def __init__(self) -> None:
        TelegramError.__init__(self, "chat not found")


class Migrated(TelegramError):
    def __init__(self, new_id: int) -> None:
        super().__init__("group chat was upgraded to a supergroup chat")
        self.new_id = new_id


def too_many_requests(seconds: float) -> TelegramError:
    wait = math.ceil(seconds)
    return TelegramError(f"retry after {wait}" if wait else "", 429, retry_after=wait)


_PREFIXES = {
    400: "Bad Request",
    401: "Unauthorized",
    403: "Forbidden",
    404: "Not Found",
    409: "Conflict",
    413: "Request Entity Too Large",
    429: "Too Many Requests",
    500: "Internal Server Error",
    502: "Bad Gateway",
}

_FOR_BOTS = {
    "CHANNEL_PRIVATE": (403, "bot is not a member of the supergroup chat"),
    "CHANNEL_FORUM_MISSING": (400, "the chat is not a forum"),
    "CHAT_ADMIN_REQUIRED": (400, "not enough rights"),
    "CHAT_SEND_PLAIN_FORBIDDEN": (400, "not enough rights to send text messages to the chat"),
    "CHAT_SEND_PHOTOS_FORBIDDEN": (400, "not enough rights to send photos to the chat"),
    "CHAT_SEND_DOCS_FORBIDDEN": (400, "not enough rights to send documents to the chat"),
    "CHAT_SEND_AUDIOS_FORBIDDEN": (400, "not enough rights to send music to the chat"),
    "CHAT_SEND_VIDEOS_FORBIDDEN": (400, "not enough rights to send videos to the chat"),
    "CHAT_SEND_VOICES_FORBIDDEN": (400, "not enough rights to send voice notes to the chat"),
    "CHAT_SEND_ROUNDVIDEOS_FORBIDDEN": (400, "not enough rights to send video notes to the chat"),
    "CHAT_SEND_GIFS_FORBIDDEN": (400, "not enough rights to send animations to the chat"),
    "CHAT_SEND_STICKERS_FORBIDDEN": (400, "not enough rights to send stickers to the chat"),
    "CHAT_SEND_POLL_FORBIDDEN": (400, "not enough rights to send polls to the chat"),
    "MEDIA_CAPTION_TOO_LONG": (400, "message caption is too long"),
    "MESSAGE_AUTHOR_REQUIRED": (400, "message can't be edited"),
    "MESSAGE_DELETE_FORBIDDEN": (400, "message can't be deleted"),
    "MESSAGE_EMPTY": (400, "text must be non-empty"),
    "MESSAGE_NOT_MODIFIED": (
        400,
        "message is not modified: specified new message content and reply markup are exactly the same "
        "as a current content and reply markup of the message",
    ),
    "MESSAGE_TOO_LONG": (400, "message is too long"),
    "PIN_RESTRICTED": (400, "not enough rights to manage pinned messages in the chat"),
    "TOPIC_DELETED": (400, "message thread not found"),
}
