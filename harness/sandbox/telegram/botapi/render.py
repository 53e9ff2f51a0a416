"""The chat state as the Bot API's JSON, from one bot's side."""

import base64
import binascii
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from harness.sandbox.telegram.media import sizes
from harness.sandbox.telegram.model import Account, Chat, Entity, File, Json, Post, Private
from harness.sandbox.telegram.world import World

ENTITY_VALUES = {
    "text_link": "url",
    "pre": "language",
    "custom_emoji": "custom_emoji_id",
    "date_time": "unix_time",
    "text_mention": "user",
}
_FILE_ID = struct.Struct("<Hqqq")
_FILE_FIELDS = {
    "photo": ("width", "height"),
    "document": ("file_name", "mime_type"),
    "audio": ("duration", "file_name", "mime_type", "title", "performer"),
    "video": ("width", "height", "duration", "file_name", "mime_type"),
    "animation": ("width", "height", "duration", "file_name", "mime_type"),
    "voice": ("duration", "mime_type"),
    "video_note": ("length", "duration"),
    "sticker": ("width", "height", "type", "is_animated", "is_video"),
}


def present(**fields: object) -> Json:
    """The Bot API leaves out an optional field that is empty or false."""
    return {name: value for name, value in fields.items() if value}


def user(account: Account) -> Json:
    known = {"id": account.id, "is_bot": account.is_bot, "first_name": account.name}
    return known | present(username=account.username, language_code=not account.is_bot and account.language)


def reactions(emoji: Iterable[str]) -> list[Json]:
    return [{"type": "emoji", "emoji": one} for one in emoji]


def _origin(post: Post) -> Json:
    return {"type": "user", "sender_user": user(post.author), "date": post.date}


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


@dataclass(frozen=True, slots=True)
class View:
    world: World
    bot: Account

    def chat(self, chat: Chat) -> Json:
        if isinstance(chat, Private):
            other = chat.other(self.bot)
            return {"id": other.id, "first_name": other.name, "type": "private"} | present(
                username=other.username
            )
        id = chat.migrated_id if chat.migrated_id and self.bot is self.world.bot else chat.marked_id
        known = {"id": id, "title": chat.title, "username": chat.username, "type": "supergroup"}
        if chat.is_channel:
            return known | {"type": "channel"}
        return known | present(is_forum=self.world.is_forum(chat))

    def message(self, post: Post, *, nested: bool = False) -> Json:
        content, origin = post.content, post.forwarded
        message = {
            "message_id": post.id_for(self.bot),
            "from": user(post.author),
            "chat": self.chat(post.chat),
            "date": post.date,
        } | present(
            edit_date=post.edit_date,
            message_thread_id=post.topic and post.topic.id,
            is_topic_message=post.topic is not None,
            media_group_id=post.album and str(post.album),
            has_protected_content=post.protected,
            has_media_spoiler=content.spoiler,
            show_caption_above_media=content.caption_above,
            via_bot=post.via and user(post.via),
            rich_message=content.rich,
            reply_markup=post.inline_keyboard and content.markup,
        )
        if post.chat is self.world.channel:
            del message["from"]
            message["sender_chat"] = message["chat"]
        if origin and origin.chat is self.world.channel:
            source = {"chat": self.chat(origin.chat), "message_id": origin.id_for(self.bot)}
            message["forward_origin"] = {"type": "channel", "date": origin.date, **source}
        elif origin:
            message["forward_origin"] = _origin(origin)
            message |= {"forward_from": user(origin.author), "forward_date": origin.date}
        if not nested:
            message |= self._reply(post)
        entities = [self.entity(entity) for entity in content.entities]
        if content.file:
            if content.file.kind == "photo":
                message["photo"] = [self.file(size) for size in sizes(content.file)]
            else:
                message[content.file.kind] = self.file(content.file)
            if content.file.kind == "animation":
                message["document"] = self.file(content.file, "document")
            return message | present(caption=content.text, caption_entities=entities)
        if content.detail:
            kind, value = content.detail.kind, content.detail.value
            message[kind] = self.message(value, nested=True) if isinstance(value, Post) else value
            if kind == "venue":
                message["location"] = value["location"]
        return message | present(text=content.text, entities=entities)

    def _reply(self, post: Post) -> Json:
        # A plain message in a topic replies to the topic's first message.
        replied = post.reply_to or (post.topic.posts[0] if post.topic and post.topic.posts else None)
        if replied is None or post.opens_topic or replied.deleted:
            return {}
        if replied.topic is not post.topic:
            source = {"chat": self.chat(replied.chat), "message_id": replied.id_for(self.bot)}
            return {"external_reply": {"origin": _origin(replied), **source}}
        at = replied.content.text.find(post.quote)
        quote = {"text": post.quote, "position": max(at, 0), "is_manual": True}
        return present(reply_to_message=self.message(replied, nested=True), quote=post.quote and quote)

    def entity(self, entity: Entity) -> Json:
        known: Json = {"offset": entity.offset, "length": entity.length, "type": entity.type}
        if entity.type == "text_mention":
            return known | {"user": user(self.world.accounts[int(entity.value or 0)])}
        return known | ({ENTITY_VALUES[entity.type]: entity.value} if entity.value else {})

    def file(self, file: File, kind: str = "") -> Json:
        facts = {
            "width": file.width,
            "height": file.height,
            "length": file.width,
            "duration": file.duration,
            "file_name": file.name,
            "mime_type": file.mime_type,
            "title": file.title,
            "performer": file.performer,
            "type": "regular",
            "is_animated": file.name.endswith(".tgs") or file.mime_type == "application/x-tgsticker",
            "is_video": file.mime_type == "video/webm",
        }
        shown = {name: facts[name] for name in _FILE_FIELDS[kind or file.kind] if facts[name] != ""}
        return shown | self.file_ids(file)

    def file_ids(self, file: File) -> Json:
        file_id = _FILE_ID.pack(file.reduced_to, file.id, file.access_hash, self.bot.id)
        return {
            "file_id": _encoded(file_id),
            "file_unique_id": "AgAD" + _encoded(file.id.to_bytes(8) + file.reduced_to.to_bytes(2)),
            "file_size": len(file.data),
        }

    def known_size(self, file_id: str) -> File | None:
        """Of a photo, the size that the id names. An id works only for the bot that was given it."""
        try:
            _, key, _, _ = _FILE_ID.unpack(base64.urlsafe_b64decode(file_id + "=="))
        except (binascii.Error, struct.error, ValueError):
            return None
        if not (file := self.world.files.get(key)):
            return None
        candidates = sizes(file) if file.kind == "photo" else [file]
        return next((size for size in candidates if self.file_ids(size)["file_id"] == file_id), None)

    def known_file(self, file_id: str) -> File | None:
        """For sending: the id of any size stands for the whole photo."""
        size = self.known_size(file_id)
        return size and self.world.files[size.id]
