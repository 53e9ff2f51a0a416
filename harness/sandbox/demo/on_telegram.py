"""The bot on Telegram: the Bot API over aiohttp, with long polling."""

import json
import logging
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import aiohttp
import anyio

from harness.sandbox.demo.bot import Bot
from harness.sandbox.demo.conversation import CallFailed, File, Post, Presses, Prompt
from harness.sandbox.demo.text import as_html

log = logging.getLogger(__name__)

Json = dict[str, Any]
_POLL_SECONDS = 25
_TRIES = 5
_CONTENT = {"text", "caption", "document", "photo"}


class Api:
    def __init__(self, session: aiohttp.ClientSession, url: str, token: str) -> None:
        self._session = session
        self._methods = f"{url}/bot{token}"
        self._files = f"{url}/file/bot{token}"

    async def call(self, method: str, **fields: Any) -> Any:
        # A send that broke off may have had its effect, so it is repeated only when told to wait.
        repeatable = not method.startswith("send")
        tries = 0
        while tries < _TRIES:
            try:
                async with self._session.post(f"{self._methods}/{method}", **_body(fields)) as response:
                    answer = await response.json(content_type=None)
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                answer = {"ok": False, "error_code": 500, "description": type(error).__name__}
            if answer["ok"]:
                return answer["result"]
            if answer["error_code"] == 429:
                await anyio.sleep(answer.get("parameters", {}).get("retry_after", 1))
            elif answer["error_code"] >= 500 and repeatable:
                tries += 1
                await anyio.sleep(0.1)
            else:
                break
        raise CallFailed(f"{method}: {answer['description']}")

    async def download(self, document: Json) -> File:
        path = (await self.call("getFile", file_id=document["file_id"]))["file_path"]
        try:
            async with self._session.get(f"{self._files}/{path}", raise_for_status=True) as response:
                return File(document.get("file_name", "file"), await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise CallFailed(f"download: {type(error).__name__}") from None


def _body(fields: Json) -> Json:
    fields = {name: value for name, value in fields.items() if value is not None}
    if not any(isinstance(value, File) for value in fields.values()):
        return {"json": fields}
    form = aiohttp.FormData()
    for name, value in fields.items():
        if isinstance(value, File):
            form.add_field(name, value.content, filename=value.name)
        else:
            form.add_field(name, value if isinstance(value, str) else json.dumps(value))
    return {"data": form}


def _content(post: Post, text_field: str) -> Json:
    text, mode = {
        "plain": (post.text, None),
        "native": (post.text, "HTML"),
        "unescaped": (post.text, "Markdown"),
    }.get(post.style, (as_html(post.text), "HTML"))
    keys = [{"text": label, "callback_data": label} for label in post.buttons]
    return {
        text_field: text or None,
        "parse_mode": mode,
        "reply_markup": {"inline_keyboard": [keys]} if keys else None,
    }


@dataclass(frozen=True, slots=True)
class TelegramChat:
    api: Api
    presses: Presses
    chat: int
    thread: int | None
    direct: bool
    prompt: int | None
    limit: int = 4096

    async def post(self, post: Post) -> int:
        if post.file:
            kind = "photo" if post.file.name.endswith(".png") else "document"
            method, content = f"send{kind.title()}", {kind: post.file, **_content(post, "caption")}
        elif post.style in ("rich", "embed"):
            method, content = "sendRichMessage", {"rich_message": {"markdown": post.text}}
        else:
            method, content = "sendMessage", _content(post, "text")
        reply = {"message_id": self.prompt, "allow_sending_without_reply": True}
        sent = await self.api.call(
            method,
            chat_id=self.chat,
            message_thread_id=self.thread,
            reply_parameters=reply if post.reply and self.prompt else None,
            **content,
        )
        return int(sent["message_id"])

    async def edit(self, message: int, post: Post) -> None:
        await self.api.call(
            "editMessageText", chat_id=self.chat, message_id=message, **_content(post, "text")
        )

    async def delete(self, message: int) -> None:
        await self.api.call("deleteMessage", chat_id=self.chat, message_id=message)

    async def typing(self) -> None:
        await self.api.call(
            "sendChatAction", chat_id=self.chat, message_thread_id=self.thread, action="typing"
        )

    async def pressed(self, message: int, only: int | None = None) -> str:
        return await self.presses.take(self.chat, message, only)

    def moved(self, thread: int | None) -> "TelegramChat":
        return replace(self, thread=thread, prompt=None)

    async def branch(self, name: str) -> "TelegramChat":
        return self


def read_prompt(message: Json, me: Json) -> Prompt:
    text = message.get("text") or message.get("caption") or ""
    name = re.escape(me["username"])
    text, mentions = re.subn(rf"(?i)^@{name}\b\s*|@{name}\b", "", text)
    replied = message.get("reply_to_message", {})
    addressed = (
        message["chat"]["type"] == "private"
        or mentions > 0
        or re.match(r"/\w+(\s|$)", text) is not None
        # A plain message in a topic looks like a reply to the message that opened the topic.
        or (replied.get("from", {}).get("id") == me["id"] and "forum_topic_created" not in replied)
    )
    return Prompt(
        text.strip(),
        addressed,
        message.get("from", {}).get("id", 0),
        rest_of_album="media_group_id" in message and not text,
        quoted=replied.get("text") or replied.get("caption") or "",
    )


def _chat(api: Api, presses: Presses, message: Json) -> TelegramChat:
    thread = message["message_thread_id"] if message.get("is_topic_message") else None
    direct = message["chat"]["type"] == "private"
    return TelegramChat(api, presses, message["chat"]["id"], thread, direct, message["message_id"])


async def _handle(bot: Bot, api: Api, presses: Presses, me: Json, update: Json) -> None:
    try:
        if query := update.get("callback_query"):
            presses.add(
                query["message"]["chat"]["id"],
                query["message"]["message_id"],
                query["data"],
                query["from"]["id"],
            )
            acknowledge = partial(api.call, "answerCallbackQuery", callback_query_id=query["id"])
            await bot.press(
                replace(_chat(api, presses, query["message"]), prompt=None), query["data"], acknowledge
            )
        elif (message := update.get("message") or update.get("edited_message") or {}).keys() & _CONTENT:
            prompt = replace(read_prompt(message, me), edited="edited_message" in update)
            if file := message.get("document") or message.get("photo", [None])[-1]:
                prompt = replace(prompt, files=(await api.download(file),))
            await bot.receive(_chat(api, presses, message), prompt)
    except CallFailed as error:
        log.warning("gave up on an update: %s", error)


async def serve(bot: Bot, url: str) -> None:
    timeout = aiohttp.ClientTimeout(total=_POLL_SECONDS + 10)
    async with aiohttp.ClientSession(timeout=timeout) as session, anyio.create_task_group() as tasks:
        api, presses = Api(session, url.rstrip("/"), bot.token), Presses()
        me = await api.call("getMe")
        upcoming = 0
        while True:
            offset = None if bot.forgets_progress else upcoming
            try:
                updates = await api.call("getUpdates", offset=offset, timeout=_POLL_SECONDS)
            except CallFailed as error:
                log.warning("%s", error)
                await anyio.sleep(1)
                continue
            for update in sorted(updates, key=lambda update: update["update_id"]):
                if update["update_id"] >= upcoming:
                    upcoming = update["update_id"] + 1
                    tasks.start_soon(_handle, bot, api, presses, me, update)
            if bot.forgets_progress:  # Unconfirmed updates come back at once, so polls no longer wait.
                await anyio.sleep(0.1)
