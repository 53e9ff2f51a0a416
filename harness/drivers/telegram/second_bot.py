"""The Telegram driver for a second bot, which sends by itself or watches a person send."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from math import ceil
from typing import Any

from harness.core.actions import Action
from harness.core.chat_events import Deleted, Seen, Sink
from harness.core.reasons import Reason
from harness.core.user_actions import ActionResult, FileKind, UserAction
from harness.core.values import Attachment, Button, Lane, Message, Place, Platform, SenderKind
from harness.drivers.addresses import environment_of
from harness.drivers.base import Connection, Prompt, Sign, Upload, newest_in_history
from harness.drivers.call_log import CallLog, blocks_on_surprise
from harness.drivers.calls import CallRefused, entering
from harness.drivers.settings import TelegramSettings
from harness.drivers.tasks import background
from harness.drivers.telegram.account_lock import lock_account
from harness.drivers.telegram.bot_deletions import Deletions
from harness.drivers.telegram.bot_target import NEW_TOKEN, SecondBotPeers, look_up
from harness.drivers.telegram.bot_updates import Updates
from harness.drivers.telegram.botapi import BotApi, open_bot_api
from harness.drivers.telegram.common import UNATTENDED, addressed, directions, group_lane, topic_name
from harness.drivers.telegram.send_pacing import SendPacing
from harness.drivers.watching import Gaps
from harness.drivers.web import Json
from harness.errors import Blocked, InputError
from harness.files.media import seconds_of

_TOKEN = "The Telegram token of the second bot"
_NEVER_ADDRESSED = (Action.LOCATION, Action.CONTACT, Action.FORWARD)
_CANNOT = {
    Action.CLICK: "A Telegram bot cannot press buttons, nor see a person press one.",
    Action.REACT: "Telegram does not tell a bot of another bot's reactions.",
    Action.RECALL: "A Telegram bot cannot read a chat's history.",
    Action.INLINE: "A Telegram bot cannot ask for inline results.",
    Action.VOTE: "A Telegram bot cannot vote, nor see a person vote in another bot's poll.",
    Action.WEB_APP: "A Telegram bot cannot open a Mini App.",
    Action.PAY: "A Telegram bot cannot pay.",
}
_UNSEEN_DM = "A second bot cannot see a person's DM; run `harness login` to watch with their account."
_NO_OPT_IN = "A DM between bots needs Bot-to-Bot Communication turned on for both, with @BotFather."
_CONFLICT = 409


@blocks_on_surprise
class SecondBotChannel:
    def __init__(self, settings: TelegramSettings, api: BotApi, found: SecondBotPeers, sink: Sink) -> None:
        self._by_hand = settings.sender is SenderKind.PERSON
        self.connection = Connection(
            platform=Platform.TELEGRAM,
            environment=environment_of(settings),
            sender=settings.sender,
            bot_id=found.bot["id"],
            sender_id=None if self._by_hand else found.me["id"],
            lanes=found.lanes,
            can_create_threads=found.can_create_topics,
            private=found.private,
            spare=tuple(lane for lane in settings.spare if lane.place is not Place.DM),
        )
        self.calls = api.calls
        self.gaps = gaps = Gaps(sink)
        self._pacing = SendPacing(settings.paced, sink)
        self.deletions = Deletions(self._try_edit, gaps, self._pacing.observe)
        self._sink = self.deletions.observe
        chats = {lane.chat for lane in (*found.lanes, *self.connection.spare)}
        self.updates = Updates(api, chats, found.bot["id"], found.me["id"], gaps, self._sink)
        self._api = api
        self._found = found
        self._dm_obstacle = _UNSEEN_DM if self._by_hand else None
        self._created: set[Lane] = set()

    @property
    def other(self) -> None:
        return None

    def lacks_other(self, lane: Lane) -> str | None:
        return "A second account works only beside a first: use --sender user."

    def obstacle(self, action: Action, lane: Lane, *, mention: bool = True) -> str | None:
        if lane.place is Place.DM and self._dm_obstacle:
            return self._dm_obstacle
        if action in _CANNOT and not (self._by_hand and action is Action.REACT):
            return _CANNOT[action]
        if not ((mention and action not in _NEVER_ADDRESSED) or self._by_hand or lane.place is Place.DM):
            return "Telegram may keep a bot's unaddressed message from other bots, so it proves nothing."
        return None

    def blind_to(self, what: Sign, lane: Lane) -> str | None:
        return f"Telegram does not show a bot the {what} of another bot."

    def needs_person(self, action: Action, lane: Lane) -> bool:
        return self._by_hand and action not in UNATTENDED

    def address(self, text: str, lane: Lane) -> str:
        return addressed(text, lane, self._found.bot["username"])

    def describe(self, lane: Lane) -> str:
        return directions(lane, self._found.bot["username"], (self._found.group or {}).get("title", ""))

    async def watch(self, lane: Lane) -> None:
        """Every chat of the bot is watched from the start."""

    async def send(self, lane: Lane, prompt: Prompt) -> Message:
        return (await self._send(lane, prompt))[0]

    async def _send(self, lane: Lane, prompt: Prompt) -> list[Message]:
        files = {f"file{index}": file for index, file in enumerate(prompt.files)}
        params: Json = {"reply_parameters": prompt.reply_to and {"message_id": prompt.reply_to}}
        if not files:
            method = "sendMessage"
            params |= {"text": prompt.text, "link_preview_options": {"is_disabled": True}}
        elif len(files) == 1:
            (file,) = prompt.files
            method, files = f"send{file.kind.title()}", {str(file.kind): file}
            params |= {"caption": prompt.text, **_about(file)}
        else:
            method = "sendMediaGroup"
            params["media"] = [
                {"type": file.kind, "media": f"attach://{name}", **_about(file)}
                for name, file in files.items()
            ]
            params["media"][0]["caption"] = prompt.text
        return await self._prompt(lane, method, params, files, prompt=prompt.text)

    async def _prompt(
        self, lane: Lane, method: str, params: Json, files: dict[str, Upload], *, prompt: str | None = None
    ) -> list[Message]:
        self.updates.require_working()
        try:
            messages = await self._post(lane, method, params, files, prompt=prompt)
        except CallRefused as refusal:
            # Only a message shows whether two bots have opted in.
            if "BOT_TO_BOT_DISABLED" not in str(refusal.code):
                raise
            self._dm_obstacle = _NO_OPT_IN
            raise Blocked(Reason.UNSUPPORTED, _NO_OPT_IN) from None
        for message in messages:
            self._sink(Seen(message))
        return messages

    async def make_room(self, lane: Lane, text: str) -> None:
        await self._pacing.wait_turn(lane, prompt=text)

    async def notify(self, lane: Lane, text: str) -> Message | None:
        if lane.place is Place.DM:
            return None
        text = text[: Platform.TELEGRAM.text_limit].strip()
        # As a code block, in which Telegram finds neither a mention nor a command.
        block = {"type": "pre", "offset": 0, "length": len(text.encode("utf-16-le")) // 2}
        params = {"text": text, "entities": [block], "disable_notification": True}
        return (await self._post(lane, "sendMessage", params, {}))[0]

    async def edit(self, message: Message, text: str) -> None:
        method, field = (
            ("editMessageCaption", "caption") if message.attachments else ("editMessageText", "text")
        )
        params: Json = {"message_id": message.id, field: text}
        await self._pacing.wait_turn(message.lane)
        try:
            edited = await self._call(method, message.lane, **params)
        except CallRefused as refusal:
            if "not modified" not in str(refusal.code):
                raise
        else:
            self._sink(Seen(self.updates.message(edited)))

    async def delete(self, message: Message) -> None:
        try:
            await self._call("deleteMessage", message.lane, message_id=message.id)
        except CallRefused as refusal:
            if "message to delete not found" not in str(refusal.code):
                raise
        self._sink(Deleted(*message.ref))

    async def react(self, message: Message, emoji: str) -> None:
        raise Blocked(Reason.UNSUPPORTED, _CANNOT[Action.REACT])

    async def perform(self, user_action: UserAction) -> ActionResult:
        lane = user_action.lane
        match user_action.action:
            case Action.SEND:
                sent = await self._send(
                    lane, Prompt(user_action.text, user_action.files, user_action.subject)
                )
            case Action.LOCATION:
                point = dict(zip(("latitude", "longitude"), map(float, user_action.values), strict=True))
                sent = await self._prompt(lane, "sendLocation", point, {})
            case Action.CONTACT:
                contact = dict(zip(("first_name", "phone_number"), user_action.values, strict=True))
                sent = await self._prompt(lane, "sendContact", contact, {})
            case Action.FORWARD:
                source = {"from_chat_id": lane.chat, "message_id": user_action.subject}
                sent = await self._prompt(lane, "forwardMessage", source, {})
            case _:
                raise Blocked(
                    Reason.UNSUPPORTED, _CANNOT.get(user_action.action, f"A bot cannot {user_action.action}.")
                )
        return ActionResult(tuple(message.id for message in sent))

    async def click(self, message: Message, button: Button) -> str | None:
        raise Blocked(Reason.UNSUPPORTED, _CANNOT[Action.CLICK])

    async def newest(self, lane: Lane) -> int:
        return await newest_in_history(self, lane)

    async def history(self, lane: Lane, *, after: int = 0, limit: int | None = None) -> None:
        await self.updates.drain()
        if limit is None:
            await self.deletions.look(lane, after)

    async def download(self, message: Message, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        try:
            file = await self._api.call("getFile", {"file_id": self.updates.file_ids.get(attachment.id)})
        except CallRefused as refusal:
            if "too big" in str(refusal.code):
                raise Blocked(
                    Reason.LIMIT_EXCEEDED,
                    "A bot cannot download a file over 20 MB.",
                    "Ask for a smaller file, or send with a user account.",
                ) from None
            raise
        async with aclosing(self._api.download(file["file_path"])) as pieces:
            async for piece in pieces:
                yield piece

    async def create_thread(self, name: str) -> Lane:
        if self._found.group is None or not self.connection.can_create_threads:
            raise Blocked(Reason.MISSING_PERMISSION, "The second bot cannot create topics in this group.")
        general = group_lane(self._found.group["id"], None)
        await self._pacing.wait_turn(general)
        topic = await self._call("createForumTopic", general, repeatable=False, name=topic_name(name))
        lane = group_lane(general.chat, topic["message_thread_id"])
        self._created.add(lane)
        return lane

    async def remove_thread(self, lane: Lane) -> None:
        if lane not in self._created:
            raise Blocked(Reason.MISSING_PERMISSION, f"The harness did not create the {lane}, so it stays.")
        try:
            await self._call("deleteForumTopic", lane, message_thread_id=lane.thread)
        except CallRefused as refusal:
            if refusal.reason is Reason.MISSING_PERMISSION:
                # Deleting needs the right to delete messages. A topic's creator may still close it.
                await self._call("closeForumTopic", lane, message_thread_id=lane.thread)
            elif "TOPIC_ID_INVALID" not in str(refusal.code):
                raise
        self._created.remove(lane)

    async def _try_edit(self, lane: Lane, message_id: int) -> None:
        await self._call("editMessageReplyMarkup", lane, message_id=message_id)

    async def _post(
        self, lane: Lane, method: str, params: Json, files: dict[str, Upload], *, prompt: str | None = None
    ) -> list[Message]:
        await self._pacing.wait_turn(lane, len(files) or 1, prompt=prompt)
        # The Bot API has nothing by which it would know a repeated send.
        sent = await self._call(
            method, lane, files=files, repeatable=False, message_thread_id=lane.thread, **params
        )
        return [self.updates.message(each) for each in (sent if isinstance(sent, list) else [sent])]

    async def _call(
        self,
        method: str,
        lane: Lane,
        *,
        files: dict[str, Upload] | None = None,
        repeatable: bool = True,
        **params: Any,
    ) -> Any:
        chat = f"@{self._found.bot['username']}" if lane.place is Place.DM else lane.chat
        return await self._api.call(
            method, {"chat_id": chat, **params}, files=files, lane=lane, repeatable=repeatable
        )


def _about(file: Upload) -> Json:
    if file.kind is FileKind.DOCUMENT:
        return {"disable_content_type_detection": True}
    return (
        {}
        if file.kind in (FileKind.PHOTO, FileKind.STICKER)
        else {"duration": ceil(seconds_of(file.content))}
    )


@asynccontextmanager
async def open_second_bot(
    settings: TelegramSettings, sink: Sink, calls: CallLog
) -> AsyncIterator[SecondBotChannel]:
    token = settings.sender_token
    if token is None:
        raise InputError(
            f"{_TOKEN}, which sends the prompts, is missing.",
            "Set TELEGRAM_SENDER_BOT_TOKEN or add it to secrets.toml; or use --sender user.",
        )
    async with (
        open_bot_api(token, settings.api_url, sink, calls, test_server=settings.target.test_server) as api,
        lock_account(token.reveal().encode(), _TOKEN, settings.state_dir) as api.lock,
    ):
        with entering(_TOKEN, NEW_TOKEN), calls.understanding():
            channel = SecondBotChannel(settings, api, await look_up(api, settings), sink)
            try:
                await channel.updates.read_backlog()
            except CallRefused as refusal:
                if refusal.status != _CONFLICT:
                    raise
                raise InputError(
                    "The second Telegram bot has a webhook or another poller, which would take its updates.",
                    "Use a bot that nothing else runs.",
                ) from None
        async with background() as tasks:
            for task in (channel.updates.run, channel.deletions.run):
                tasks.start_soon(calls.watch, task, channel.gaps.missed)
            yield channel
