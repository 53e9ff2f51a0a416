"""The Discord driver. A second bot or a person sends; the gateway watches, or else polling does."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote

from anyio.abc import TaskGroup

from harness.core.actions import Action, Reach
from harness.core.chat_events import Deleted, Seen, Sink
from harness.core.people import ExtraChat
from harness.core.reasons import Reason
from harness.core.user_actions import ActionResult, Upload, UserAction
from harness.core.values import Attachment, Button, Lane, Message, Place, Platform, SenderKind
from harness.drivers import web
from harness.drivers.addresses import environment_of, may_follow
from harness.drivers.base import Connection, Prompt, Sign, newest_in_history
from harness.drivers.call_log import CallLog, blocks_on_surprise
from harness.drivers.calls import CallRefused, Unsure, entering
from harness.drivers.discord.application import NEW_TOKEN, once
from harness.drivers.discord.messages import files_of, to_message
from harness.drivers.discord.outgoing import forward_body, message_body
from harness.drivers.discord.polls import Polls
from harness.drivers.discord.rest import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Rest, open_rest
from harness.drivers.discord.rooms import MESSAGE_TYPES, Rooms, channel_of, path_of
from harness.drivers.discord.target import SENDER_TOKEN, DiscordPeers, look_up, require_history
from harness.drivers.settings import DiscordSettings
from harness.drivers.tasks import background, together
from harness.drivers.watching import Gaps, Recent
from harness.errors import Blocked, InputError

if TYPE_CHECKING:
    from harness.drivers.discord.pushes import Pushes

_PUBLIC_THREAD = 11
_NAME_LIMIT = 100
_ARCHIVE_MINUTES = 60
_CREATE_ATTEMPTS = 5
_SPOKEN = (Action.SEND, Action.EDIT, Action.DELETE, Action.REACT, Action.FORWARD)


@blocks_on_surprise
class DiscordChannel:
    def __init__(
        self,
        settings: DiscordSettings,
        found: DiscordPeers,
        responder: Rest | None,
        observer: Rest,
        sink: Sink,
        tasks: TaskGroup,
    ) -> None:
        self.connection = Connection(
            platform=Platform.DISCORD,
            environment=environment_of(settings),
            sender=settings.sender,
            bot_id=found.cast.bot_id,
            sender_id=found.cast.sender_id if settings.sender is SenderKind.BOT else None,
            lanes=tuple(found.names),
            can_create_threads=found.can_create_threads,
            private=frozenset(found.private),
            application_id=found.application_id,
            other_dm=settings.other_dm,
            spare=settings.spare,
        )
        self.calls = observer.calls
        self._settings = settings
        self._found = found
        self._responder = responder
        self._observer = observer
        self._sink = sink
        self._tasks = tasks
        self._gaps = Gaps(sink)
        self._rooms = Rooms(found.cast, (*found.names, *settings.spare), sink)
        self._polls = responder and Polls(responder, self._rooms, self._gaps, sink, tasks, settings.paced)
        self._pushes: Pushes | None = None
        self._created: dict[Lane, str] = {}
        self._members: set[int] = set()
        self._last_sent: Recent[Lane, int] = Recent()

    async def subscribe(self) -> None:
        if self._observer is self._responder or self._found.channel is None:
            return
        # Importing discord.py is slow, and polling does without it.
        from harness.drivers.discord.gateway import find_gateway
        from harness.drivers.discord.pushes import Pushes

        url = self._settings.gateway_url or await find_gateway(self._observer)
        guild_id = int(self._found.channel["guild_id"])
        self._pushes = Pushes(
            self._observer, url, guild_id, self._rooms, self._gaps, self._sink, self._settings.paced
        )
        await self._pushes.start(self._tasks)

    @property
    def other(self) -> None:
        return None

    def add_chat(self, chat: ExtraChat) -> None:
        self._rooms.add(chat.lane)
        if chat.member:
            self._members.add(chat.member)

    def lacks_other(self, lane: Lane) -> str | None:
        return None if self._settings.other_dm else "Only the sandbox has another member to act."

    def obstacle(self, action: Action, lane: Lane, *, mention: bool = True) -> str | None:
        blind = lane.place is not Place.DM and not self._found.reads_content
        if blind and not mention and action in (Action.SEND, Action.EDIT):
            return "Without the Message Content Intent, the bot's token cannot read an unaddressed prompt."
        return None

    def blind_to(self, what: Sign, lane: Lane) -> str | None:
        polled = lane.place is Place.DM or self._observer is self._responder
        return "Discord is polled there, which shows no typing." if polled and what == "typing" else None

    def needs_person(self, action: Action, lane: Lane) -> bool:
        if action in _SPOKEN:
            return self.connection.sender is SenderKind.PERSON or lane.place is Place.DM
        return action.reach[Platform.DISCORD] is not Reach.LIVE

    def address(self, text: str, lane: Lane) -> str:
        return text if lane.place is Place.DM else f"<@{self.connection.bot_id}> {text}".rstrip()

    def describe(self, lane: Lane) -> str:
        name = self._found.names.get(lane) or self._created.get(lane) or str(lane)
        server = (
            self._found.channel["guild_id"] if self._found.channel and lane.place is not Place.DM else "@me"
        )
        return f"{name} (https://discord.com/channels/{server}/{channel_of(lane)})"

    async def watch(self, lane: Lane) -> None:
        if self._rest(lane) is self._responder and self._polls:
            # An answer that strays from a thread most often lands in its parent.
            for each in dict.fromkeys((lane, lane.parent)):
                if not self._is_forum(each):
                    await self._polls.watch(each)

    async def send(self, lane: Lane, prompt: Prompt) -> Message:
        return await self._post(lane, message_body(prompt.text, prompt.files, prompt.reply_to), prompt.files)

    async def _post(self, lane: Lane, body: web.Json, files: Sequence[Upload] = ()) -> Message:
        await self._before(Action.SEND, lane)
        path, body = (
            f"/channels/{channel_of(lane)}/messages",
            {**body, "allowed_mentions": self._mentions(body.get("content", "")), **once()},
        )
        sent = await self._observer.request("POST", path, body, files=files, lane=lane)
        message = to_message(sent, lane, self._found.cast)
        self._last_sent[lane] = message.id
        self._sink(Seen(message))
        return message

    async def make_room(self, lane: Lane, text: str) -> None:
        """Each channel has its own limit, which clears in seconds."""

    async def notify(self, lane: Lane, text: str) -> Message:
        text = text[: Platform.DISCORD.text_limit].strip()
        self._rooms.notices.add(text)
        body = {"content": text, "allowed_mentions": {"parse": []}, **once()}
        sent = await self._rest(lane).request(
            "POST", f"/channels/{channel_of(lane)}/messages", body, lane=lane
        )
        return to_message(sent, lane, self._found.cast)

    async def edit(self, message: Message, text: str) -> None:
        await self._before(Action.EDIT, message.lane)
        # An edit parses mentions again, by its own rule and not by the first send's.
        body = {"content": text, "allowed_mentions": self._mentions(text)}
        await self._observer.request("PATCH", path_of(message), body, lane=message.lane)

    async def delete(self, message: Message) -> None:
        await self._before(Action.DELETE, message.lane)
        try:
            await self._observer.request("DELETE", path_of(message), lane=message.lane)
        except CallRefused as refusal:
            if refusal.code != UNKNOWN_MESSAGE:
                raise
        self._sink(Deleted(*message.ref))

    async def react(self, message: Message, emoji: str) -> None:
        await self._before(Action.REACT, message.lane)
        path = f"{path_of(message)}/reactions/{quote(emoji, safe='')}/@me"
        await self._observer.request("PUT", path, lane=message.lane)

    async def perform(self, user_action: UserAction) -> ActionResult:
        if user_action.action not in (Action.SEND, Action.FORWARD):
            raise Blocked(Reason.NEEDS_PERSON, f"Discord lets only a person {user_action.action}.")
        sends = user_action.action is Action.SEND
        body = (
            message_body(user_action.text, user_action.files, user_action.subject)
            if sends
            else forward_body(user_action)
        )
        return ActionResult(((await self._post(user_action.lane, body, user_action.files)).id,))

    async def click(self, message: Message, button: Button) -> str | None:
        raise Blocked(Reason.NEEDS_PERSON, "Discord lets only a person press a button.")

    async def newest(self, lane: Lane) -> int:
        return await newest_in_history(self, lane)

    async def history(self, lane: Lane, *, after: int = 0, limit: int | None = None) -> Sequence[Message]:
        if self._is_forum(lane):
            return []
        rest = self._rest(lane)
        reading = self._rooms.read(rest, lane, after, limit)
        if self._pushes and limit is None:
            # A verdict rests on this read, so a connection that died unnoticed must become a gap first.
            messages: list[Message] = (await together(reading, self._pushes.confirm()))[0]
        else:
            messages = await reading
        if not messages and self._last_sent.get(lane, 0) > after:
            await require_history(rest, await rest.get(f"/channels/{lane.chat}"), self._found.observer_id)
        return messages

    async def download(self, message: Message, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        rest = self._rest(message.lane)
        # Attachment URLs expire, so the message is read again for a fresh one.
        try:
            files = files_of(await rest.get(path_of(message)))
        except CallRefused as refusal:
            if refusal.code != UNKNOWN_MESSAGE:
                raise
            files = []
        url = next((url for file, url in files if file.id == attachment.id), None)
        if url is None:
            raise Blocked(
                Reason.CONNECTION_LOST,
                "The file was removed before it could be downloaded.",
                "Have the bot leave its file in the chat until the step has settled.",
            )
        if not may_follow(url, rest.url):
            raise Blocked(
                Reason.CONNECTION_LOST,
                "The file's address is not Discord's, so it was not fetched.",
                "Have the bot upload the file.",
            )
        async with aclosing(web.stream(rest.session, url, self._sink)) as pieces:
            async for piece in pieces:
                yield piece

    async def create_thread(self, name: str) -> Lane:
        channel = self._found.channel
        if channel is None or not self.connection.can_create_threads:
            raise Blocked(Reason.MISSING_PERMISSION, "The sender cannot create threads in this channel.")
        name = name[:_NAME_LIMIT].strip()
        body = {"name": name, "type": _PUBLIC_THREAD, "auto_archive_duration": _ARCHIVE_MINUTES}
        for attempts_left in reversed(range(_CREATE_ATTEMPTS)):
            try:
                path = f"/channels/{channel['id']}/threads"
                thread = await self._observer.request("POST", path, body, repeatable=False)
            except Unsure:
                thread = await self._unclaimed_thread(channel, name)
                if thread is None and not attempts_left:
                    raise
            if thread:
                break
        self._rooms.learn(thread)
        lane = Lane(Place.THREAD, int(channel["id"]), int(thread["id"]))
        self._created[lane] = f"thread {name}"
        return lane

    async def remove_thread(self, lane: Lane) -> None:
        if lane not in self._created:
            raise Blocked(Reason.MISSING_PERMISSION, f"The harness did not create the {lane}, so it stays.")
        if self._polls:
            self._polls.forget(lane)
        # A thread's creator may archive it, while deleting it would need Manage Threads.
        try:
            await self._observer.request("PATCH", f"/channels/{lane.thread}", {"archived": True}, lane=lane)
        except CallRefused as refusal:
            if refusal.code != UNKNOWN_CHANNEL:
                raise
        del self._created[lane]

    async def _unclaimed_thread(self, channel: web.Json, name: str) -> web.Json | None:
        """The thread made by a call whose answer was lost: ours, of that name, still empty, and new to us."""
        active = await self._observer.get(f"/guilds/{channel['guild_id']}/threads/active")
        claimed = {lane.thread for lane in (*self._created, *self._found.names)}
        wanted = {"name": name, "parent_id": channel["id"], "owner_id": str(self._found.observer_id)}
        threads: list[web.Json] = active["threads"]
        for thread in threads:
            fresh = int(thread["id"]) not in claimed and not thread.get("message_count")
            if fresh and wanted.items() <= thread.items():
                return thread
        return None

    async def _before(self, action: Action, lane: Lane) -> None:
        if self.needs_person(action, lane):
            raise Blocked(Reason.NEEDS_PERSON, f"Only a person can {action} in the {lane}.")
        if self._pushes:
            await self._pushes.ready()

    def _is_forum(self, lane: Lane) -> bool:
        channel = self._found.channel
        return lane.place is Place.GROUP and channel is not None and channel["type"] not in MESSAGE_TYPES

    def _mentions(self, text: str) -> web.Json:
        """A bot finds among a message's mentions only those who were pinged. No real person ever is."""
        users = [self.connection.bot_id, *(member for member in self._members if f"<@{member}>" in text)]
        return {"parse": [], "users": list(map(str, users)), "replied_user": True}

    def _rest(self, lane: Lane) -> Rest:
        if lane.place is not Place.DM or self._responder is None:
            return self._observer
        if self._found.dm_refusal:
            raise self._found.dm_refusal.with_traceback(None)
        return self._responder


@asynccontextmanager
async def open_discord(
    settings: DiscordSettings, sink: Sink, calls: CallLog
) -> AsyncIterator[DiscordChannel]:
    if settings.sender is SenderKind.USER:
        raise InputError("Discord forbids automating a user account.", "Use --sender bot or --sender person.")
    if settings.sender is SenderKind.BOT and settings.sender_token is None:
        raise InputError(
            f"{SENDER_TOKEN}, which sends the prompts, is missing.",
            "Set DISCORD_SENDER_BOT_TOKEN or add it to secrets.toml; or use --sender person.",
        )
    async with AsyncExitStack() as stack:
        responder, sender = [
            await stack.enter_async_context(open_rest(token, settings.api_url, sink, settings.paced, calls))
            if token
            else None
            for token in (settings.bot_token, settings.sender_token)
        ]
        observer = sender or responder
        if observer is None:
            raise InputError(
                "There is no Discord token to watch with.",
                "Set DISCORD_BOT_TOKEN, or add it to secrets.toml.",
            )
        with calls.understanding():
            found = await look_up(settings.target, responder, sender)
        tasks = await stack.enter_async_context(background())
        channel = DiscordChannel(settings, found, responder, observer, sink, tasks)
        with entering(SENDER_TOKEN, NEW_TOKEN):
            await channel.subscribe()
        yield channel
