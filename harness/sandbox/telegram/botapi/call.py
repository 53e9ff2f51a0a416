"""One call: its parameters, read as the real server reads them, and the things that they name."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.core.values import Lane
from harness.sandbox.telegram.botapi.inbox import Inbox
from harness.sandbox.telegram.botapi.render import View
from harness.sandbox.telegram.model import Account, Chat, Group, Json, Post, Private, Topic
from harness.sandbox.telegram.refusals import Migrated, TelegramError, UnknownChat
from harness.sandbox.telegram.world import World

TOO_OLD = "query is too old and response timeout expired or query ID is invalid"
_QUERY_IDS = ("inline_query_id", "shipping_query_id", "pre_checkout_query_id")
_LEADING_INTEGER = re.compile(r"-?[0-9]{1,19}")


@dataclass(frozen=True, slots=True)
class Upload:
    name: str
    data: bytes


class Params:
    """The real server holds every parameter as text, whichever way it came; a JSON object's fields alike."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def text(self, name: str) -> str:
        value = self.values.get(name)
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            raise TelegramError("strings must be encoded in UTF-8") from None
        return text

    def required(self, name: str) -> str:
        if text := self.text(name):
            return text
        raise TelegramError(f'parameter "{name}" is required')

    def integer(self, name: str, default: int = 0) -> int:
        text = self.text(name)
        match = _LEADING_INTEGER.match(text)
        return int(match[0]) if match else 0 if text else default

    def bounded(self, name: str, default: int, least: int, most: int) -> int:
        return max(least, min(most, self.integer(name, default)))

    def flag(self, name: str) -> bool:
        return self.text(name).strip().lower() in ("true", "yes", "1")

    def json(self, name: str, what: str) -> Any:
        if not (text := self.text(name)):
            return None
        try:
            value = json.loads(text)
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise TelegramError(f"can't parse {what} JSON object") from None
        return value

    def object(self, name: str, what: str) -> Json | None:
        value = self.json(name, what)
        if not self.text(name):
            return None
        if isinstance(value, dict):
            return value
        raise TelegramError(f"object expected as {what}")

    def array(self, name: str, what: str) -> list[Any]:
        value = self.json(name, what)
        if not self.text(name):
            return []
        if isinstance(value, list):
            return value
        raise TelegramError(f"expected an Array of {what}")

    def objects(self, name: str, what: str) -> list["Params"]:
        items = self.array(name, what)
        if not all(isinstance(item, dict) for item in items):
            raise TelegramError(f"can't parse {what}: expected an Object")
        return [Params(item) for item in items]


class Call(Params):
    def __init__(self, inbox: Inbox, values: Mapping[str, Any], uploads: Mapping[str, Upload]) -> None:
        super().__init__(values)
        self.inbox = inbox
        self._paced = False
        self.uploads = uploads
        self.view: View = inbox.view
        self.world: World = inbox.view.world
        self.bot: Account = inbox.view.bot

    def chat(self, name: str = "chat_id", *, writing: bool = True) -> Chat:
        if not self.text(name):
            raise TelegramError(f"{name} is empty")
        found = self._named(name)
        if isinstance(found, Group):
            if not self.world.is_in(self.bot, found):
                raise TelegramError("CHANNEL_PRIVATE")
            if self.bot is self.world.bot and self.integer(name) in found.former_ids:
                raise Migrated(found.migrated_id)
            return found
        if found is None and self.text(name).startswith(("@", "-100")):
            raise UnknownChat
        # Only a bot can be reached by its name.
        if found is None or (self.text(name).startswith("@") and not found.is_bot):
            raise TelegramError("chat not found")
        if not writing:
            return self.world.privates.get(frozenset((found, self.bot))) or Private((found, self.bot))
        if found.is_bot:
            if found is self.bot:
                raise TelegramError("bots can't send messages to bots", 403)
            if not (self.world.talks_to_bots(found) and self.world.talks_to_bots(self.bot)):
                raise TelegramError("USER_BOT_TO_BOT_DISABLED")
        elif found in self.world.blocking and self.bot is self.world.bot:
            raise TelegramError("bot was blocked by the user", 403)
        elif frozenset((found, self.bot)) not in self.world.privates:
            raise TelegramError("bot can't initiate conversation with a user", 403)
        return self.world.private(found, self.bot)

    def group(self) -> Group:
        chat = self.chat()
        if not isinstance(chat, Group):
            raise TelegramError("the chat is not a supergroup")
        return chat

    def account(self) -> Account:
        if self.integer("user_id") <= 0:
            raise TelegramError("invalid user_id specified")
        if self.integer("user_id") not in self.world.accounts:
            raise TelegramError("user not found")
        return self.world.accounts[self.integer("user_id")]

    def topic(self, chat: Chat) -> Topic | None:
        thread = self.integer("message_thread_id")
        # A group with no topics ignores the parameter.
        if thread <= 0 or (isinstance(chat, Group) and not self.world.is_forum(chat)):
            return None
        if not isinstance(chat, Group) or thread not in chat.topics:
            raise TelegramError("message thread not found")
        return chat.topics[thread]

    def post(self, purpose: str, chat: Chat | None = None) -> Post:
        post = self.world.find(chat or self.chat(), self.bot, self.integer("message_id"))
        if post is None:
            raise TelegramError(f"message to {purpose} not found")
        return post

    def posts(self, chat: Chat) -> list[Post]:
        """Those of `message_ids` that exist."""
        ids = self.array("message_ids", "message identifiers")
        if not ids:
            raise TelegramError("message identifiers are not specified")
        if len(ids) > 100:
            raise TelegramError("too many message identifiers specified")
        if not all(type(one) in (int, str) and _LEADING_INTEGER.fullmatch(str(one)) for one in ids):
            raise TelegramError("message identifier must be a Number")
        if min(map(int, ids)) <= 0:
            raise TelegramError("invalid message identifier specified")
        found = (self.world.find(chat, self.bot, int(one)) for one in ids)
        return [post for post in found if post]

    def answer(self, kind: str, answer: object) -> bool:
        query = self.world.queries.get(self.integer(f"{kind}_id"))
        if query is None or query.kind != kind or query.over.is_set() or self.bot is not self.world.bot:
            raise TelegramError(TOO_OLD)
        query.answer = answer
        query.over.set()
        return True

    def pace(self, chat: Chat) -> None:
        """A call for several messages is refused whole or not at all."""
        if not self._paced and (wait := self.inbox.faults.flood_wait(self.bot, chat)):
            raise TelegramError(f"retry after {wait}", 429, retry_after=wait)
        self._paced = True

    def lane(self) -> Lane | None:
        """Where the call was aimed, as far as can be told from one that may be malformed."""
        world = self.world
        try:
            if press := world.presses.get(self.integer("callback_query_id")):
                return world.lane(press.post.chat, press.post.topic)
            if post := world.inline_posts.get(self.text("inline_message_id")):
                return world.lane(post.chat, post.topic)
            if query := world.queries.get(max(map(self.integer, _QUERY_IDS))):
                # An inline query names no topic.
                return None if isinstance(query.chat, Group) else world.lane(query.chat, None)
            found = self._named("chat_id")
            if found is world.channel:
                return None
            if not isinstance(found, Group):
                known = found and world.privates.get(frozenset((found, world.bot)))
                return world.lane(known or world.dm, None) if known or found is world.sender_bot else None
            if topic := world.topics(found).get(self.integer("message_thread_id")):
                return world.lane(found, topic)
            replied = re.search(r'"message_id"\D+(\d{1,12})', self.text("reply_parameters"))
            about = int(replied[1]) if replied else self.integer("reply_to_message_id")
            post = world.find(found, self.bot, about or self.integer("message_id"))
            return world.lane(found, post.topic if post else None)
        except TelegramError:
            return None

    def newest(self) -> int:
        """The id, as the user has it, of the last message in the chat that the call names."""
        try:
            found = self._named("chat_id")
        except TelegramError:
            return 0
        if isinstance(found, Group):
            return found.posts[-1].id_for(self.bot) if found.posts else 0
        chat = found and self.world.privates.get(frozenset((found, self.bot)))
        return chat.posts[-1].id_for(found) if found and chat and chat.posts else 0

    def _named(self, name: str) -> Account | Group | None:
        channel = self.world.channel
        if self.text(name).lower() in (f"@{channel.username}", str(channel.marked_id)):
            return channel
        if self.text(name).startswith("@"):
            return self.world.named(self.text(name)[1:])
        chat_id = self.integer(name)
        for group in self.world.groups.values():
            if group.migrated_id and chat_id in (group.migrated_id, *group.former_ids):
                return group
        return self.world.groups.get(chat_id) or self.world.accounts.get(chat_id)
