"""One signed-in user account: what it sends, presses and reads."""

import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any

from telethon import functions, types, utils

from harness.core.chat_events import Deleted, Observation, Reacted, Seen, Sink, Typing
from harness.core.reasons import Reason
from harness.core.values import Attachment, Button, Lane, Message, Place
from harness.drivers.base import Prompt
from harness.drivers.calls import CallRefused
from harness.drivers.tasks import together
from harness.drivers.telegram import files
from harness.drivers.telegram.common import group_lane, topic_name
from harness.drivers.telegram.feed import Feed
from harness.drivers.telegram.link import Link
from harness.drivers.telegram.messages import buttons_of, files_of, reply_header
from harness.drivers.telegram.reader import Reader
from harness.drivers.telegram.send_pacing import SendPacing
from harness.drivers.telegram.target import AccountPeers
from harness.drivers.watching import Gaps, Recent
from harness.errors import Blocked

_PAGE = 100
_MOST_PAGES = 500
_FEW = 10
"""More than one, as Telegram leaves out of a page what it hides."""
# Telegram keeps a press or a query open until the bot answers it or its own, undocumented, time runs out.
_BOTS_TIME = 30

Test = Callable[[Any], object]
"""Knows a message that we made, should Telegram's answer be lost."""


class Account:
    def __init__(self, link: Link, found: AccountPeers, sink: Sink, gaps: Gaps, *, paced: bool) -> None:
        self.link, self.found = link, found
        self.bot = utils.get_input_user(found.bot)
        self.inline_results: dict[Lane, Any] = {}
        """The latest answer to an inline query in each lane."""
        self._sink = sink
        self._pacing = SendPacing(paced, sink)
        self._reader = Reader(link, found, self._only_the_dm if found.guest else self._pacing.observe)
        self.feed = Feed(link, found, self._reader, gaps)
        self._created: set[Lane] = set()
        self._claimed: Recent[tuple[int, int], bool] = Recent()

    def _only_the_dm(self, event: Observation) -> None:
        match event:
            case (
                Seen(Message(lane=Lane(chat=chat))) | Typing(Lane(chat=chat)) | Deleted(chat) | Reacted(chat)
            ):
                if chat == self.found.dm.chat:
                    self._sink(event)

    async def make_room(self, lane: Lane, text: str, messages: int = 1) -> None:
        await self._pacing.wait_turn(lane, messages, prompt=text)

    async def send(self, lane: Lane, prompt: Prompt) -> list[Message]:
        """Several files are an album, which is as many messages."""
        request, keys = await self._request(lane, prompt)
        await self.make_room(lane, prompt.text, len(keys))
        result, text = await self._call_once(request, lane), prompt.text.strip()
        if isinstance(result, types.UpdateShortSentMessage):
            self._claimed[lane.chat, result.id] = True
            raws = [
                types.Message(
                    id=result.id,
                    peer_id=utils.get_peer(request.peer),
                    date=result.date,
                    message=text,
                    out=True,
                    reply_to=prompt.reply_to and types.MessageReplyHeader(reply_to_msg_id=prompt.reply_to),
                    entities=result.entities,
                )
            ]
        else:
            raws = [await self._made(result, keys[0], lane, lambda raw: raw.message == text)]
            for key in keys[1:]:
                raws.append(await self._made(result, key, lane, lambda r: r.grouped_id == raws[0].grouped_id))
        return [message for raw in raws if (message := await self._report(raw))]

    async def post(self, request: Any, key: int, lane: Lane, is_it: Test) -> int:
        """Any other request that makes one message. `key` is its random id."""
        await self._pacing.wait_turn(lane)
        raw = await self._made(await self._call_once(request, lane), key, lane, is_it)
        await self._report(raw)
        return int(raw.id)

    async def edit(self, message: Message, text: str) -> None:
        request = functions.messages.EditMessageRequest(self.peer(message.lane), message.id, message=text)
        await self.change(request, message.lane)

    async def delete(self, message: Message) -> None:
        if message.lane.place is not Place.DM and self.found.supergroup:
            request = functions.channels.DeleteMessagesRequest(self.found.supergroup, [message.id])
        else:
            request = functions.messages.DeleteMessagesRequest([message.id], revoke=True)
        done = await self.link.call(request, message.lane)
        # What a call does is in its answer, and is not pushed to the connection that made it.
        self.feed.note(message.lane.chat, done.pts, done.pts_count)
        self._sink(Deleted(*message.ref))

    async def react(self, message: Message, emoji: str) -> None:
        # Telegram lists its reactions without the emoji variation selector.
        reaction = [types.ReactionEmoji(emoji.replace("\ufe0f", ""))]
        request = functions.messages.SendReactionRequest(
            self.peer(message.lane), message.id, reaction=reaction
        )
        await self.change(request, message.lane)

    async def click(self, message: Message, button: Button) -> str | None:
        return await self.press(message.lane, message.id, button, 1)

    async def press(self, lane: Lane, message_id: int, button: Button, times: int) -> str | None:
        """The toasts, or None if a press was never answered. The presses are sent together."""
        raw = await self.fetch(lane, message_id)
        alike = [pair for pair in (buttons_of(raw) if raw else ()) if pair[0].label == button.label]
        # Buttons may share a label, as those of a board do.
        kinds = [kind for each, kind in sorted(alike, key=lambda pair: pair[0] != button)]
        for kind in kinds:
            if isinstance(kind, types.InlineButtonTypeCallback):
                press = functions.messages.GetBotCallbackAnswerRequest(
                    self.peer(lane), message_id, data=kind.data
                )
                await self._pacing.wait_turn(lane)
                answers = await together(*(self._ask_now(press, lane) for _ in range(times)))
                if any(answer is None for answer in answers):
                    return None
                return "\n".join(answer.message for answer in answers if answer.message)
            if isinstance(kind, types.ButtonTypeDefault):
                # As the apps do. In a group it is a reply, which also gets it past privacy mode.
                prompt = Prompt(button.label, reply_to=None if lane.place is Place.DM else message_id)
                await together(*(self.send(lane, prompt) for _ in range(times)))
                return ""
        problem = "is not one that the bot hears of" if kinds else "was gone before it could be pressed"
        raise Blocked(Reason.PROMPT_REFUSED, f"The button {problem}.")

    async def history(self, lane: Lane, after: int = 0, limit: int | None = None) -> Sequence[Message]:
        # What is read now is at least as new as every update that has come so far.
        position, mark = self.feed.position(lane.chat) + 0.5, self._reader.reactions.mark()
        found: list[Message] = []
        async with aclosing(self._backwards(lane, after)) as raws:
            async for raw in raws:
                if isinstance(raw, types.Message) and self._reader.lane(raw) == lane:
                    found += filter(None, [await self._reader.message(raw, position, mark)])
                if limit is not None and len(found) >= limit:
                    break
        if limit is None:
            # A verdict rests on this read, so updates that were never pushed must become a gap first.
            await self.feed.confirm(lane.chat)
        return found[:limit][::-1]

    async def newest(self, lane: Lane) -> int:
        """Of the whole chat, whose topics share one run of ids. General's own may lie thousands back."""
        request = functions.messages.GetHistoryRequest(self.peer(lane), 0, None, 0, _FEW, 0, 0, 0)
        return max((int(raw.id) for raw in (await self.link.call(request, lane)).messages), default=0)

    async def download(self, message: Message, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        # A file's reference expires, so the message is read again for a fresh one.
        raw = await self.fetch(message.lane, message.id)
        file = next((file for file in (files_of(raw) if raw else ()) if str(file.id) == attachment.id), None)
        if file is None:
            raise Blocked(
                Reason.CONNECTION_LOST,
                "The file was removed before it could be downloaded.",
                "Have the bot leave its file in the chat until the step has settled.",
            )
        async with aclosing(files.download(self.link, file, message.lane)) as pieces:
            async for piece in pieces:
                yield piece

    async def create_thread(self, name: str) -> Lane:
        chat = self.found.group_id
        if chat is None or not self.found.can_create_topics:
            raise Blocked(Reason.MISSING_PERMISSION, "The account cannot create topics in this group.")
        general, random_id = group_lane(chat, None), secrets.randbits(63)
        title = topic_name(name)
        request = functions.messages.CreateForumTopicRequest(self.peer(general), title, random_id=random_id)
        made = await self.post(
            request, random_id, general, lambda raw: getattr(raw.action, "title", "") == title
        )
        lane = group_lane(chat, made)
        self._created.add(lane)
        return lane

    async def remove_thread(self, lane: Lane) -> None:
        if lane not in self._created:
            raise Blocked(Reason.MISSING_PERMISSION, f"The harness did not create the {lane}, so it stays.")
        peer = self.peer(lane)
        try:
            for _ in range(_MOST_PAGES):
                done = await self.link.call(
                    functions.messages.DeleteTopicHistoryRequest(peer, lane.thread), lane
                )
                self.feed.note(lane.chat, done.pts, done.pts_count)
                if not done.offset:
                    break
        except CallRefused as refusal:
            if refusal.reason is Reason.MISSING_PERMISSION:
                # Deleting the bot's messages with the topic takes an admin; its creator may still close it.
                await self.change(
                    functions.messages.EditForumTopicRequest(peer, lane.thread, closed=True), lane
                )
            elif refusal.code != "TOPIC_ID_INVALID":
                raise
        self._created.remove(lane)

    def peer(self, lane: Lane) -> Any:
        return self.found.peer(lane.chat)

    async def _request(self, lane: Lane, prompt: Prompt) -> tuple[Any, list[int]]:
        """With the random id of each message that it will make."""
        peer, key = self.peer(lane), secrets.randbits(63)
        where = {"peer": peer, "reply_to": reply_header(lane, prompt.reply_to)}
        media = [await files.upload(self.link, file, lane) for file in prompt.files]
        if len(media) > 1:
            album: list[Any] = []
            for each in media:
                stored = await self.link.call(functions.messages.UploadMediaRequest(peer, each), lane)
                album.append(
                    types.InputSingleMedia(utils.get_input_media(stored), "" if album else prompt.text)
                )
            keys = [each.random_id for each in album]
            return functions.messages.SendMultiMediaRequest(multi_media=album, **where), keys
        fields = {"message": prompt.text, "random_id": key, **where}
        if media:
            return functions.messages.SendMediaRequest(media=media[0], **fields), [key]
        return functions.messages.SendMessageRequest(no_webpage=True, **fields), [key]

    async def _call_once(self, request: Any, lane: Lane) -> Any:
        """Its random id keeps a repeat from making a second message. None if only that is known."""
        try:
            return await self.link.call(request, lane)
        except CallRefused as refusal:
            if refusal.code != "RANDOM_ID_DUPLICATE":
                raise
            return None

    async def _made(self, result: Any, key: int, lane: Lane, is_it: Test) -> Any:
        updates = getattr(result, "updates", ())
        ids = [each.id for each in updates if getattr(each, "random_id", None) == key]
        message_id = ids[0] if ids else self._reader.sent.get(key)
        made = (getattr(each, "message", None) for each in updates)
        raw = next((each for each in made if getattr(each, "id", 0) == message_id), None)
        if raw is None:
            raw = await (self.fetch(lane, message_id) if message_id else self._search(lane, is_it))
        if raw is None:
            raise Blocked(Reason.CONNECTION_LOST, "Telegram took the message, but it cannot be found.")
        self._claimed[lane.chat, raw.id] = True
        return raw

    async def _search(self, lane: Lane, is_it: Test) -> Any:
        newest = await self._page(lane, 0, 0)
        ours = (raw for raw in newest.messages if getattr(raw, "out", False))
        # A topic's first message is in that topic, whose id is not yet known.
        here = (raw for raw in ours if raw.action or self._reader.lane(raw) == lane)
        return next((raw for raw in here if (lane.chat, raw.id) not in self._claimed and is_it(raw)), None)

    async def _report(self, raw: Any) -> Message | None:
        if message := await self._reader.message(raw, 0):
            self._sink(Seen(message))
        return message

    async def change(self, request: Any, lane: Lane, *, repeatable: bool = True) -> None:
        await self._pacing.wait_turn(lane)
        try:
            await self.link.call(request, lane, repeatable=repeatable)
        except CallRefused as refusal:
            if not str(refusal.code).endswith("_NOT_MODIFIED"):
                raise

    async def ask_bot(self, request: Any, lane: Lane) -> Any:
        """Its answer, or None if it gave none."""
        await self._pacing.wait_turn(lane)
        return await self._ask_now(request, lane)

    async def _ask_now(self, request: Any, lane: Lane) -> Any:
        try:
            return await self.link.call(request, lane, repeatable=False, extra=_BOTS_TIME)
        except CallRefused as refusal:
            if refusal.code == "BOT_RESPONSE_TIMEOUT":
                return None
            raise

    async def fetch(self, lane: Lane, message_id: int) -> Any:
        ids = [types.InputMessageID(message_id)]
        if lane.place is not Place.DM and self.found.supergroup:
            request = functions.channels.GetMessagesRequest(self.found.supergroup, ids)
        else:
            request = functions.messages.GetMessagesRequest(ids)
        for raw in (await self.link.call(request, lane)).messages:
            if not isinstance(raw, types.MessageEmpty):
                return await self._reader.whole(raw) if isinstance(raw, types.Message) else raw
        return None

    async def _page(self, lane: Lane, after: int, before: int) -> Any:
        window = (before, None, 0, _PAGE, 0, after, 0)
        if lane.thread:
            request = functions.messages.GetRepliesRequest(self.peer(lane), lane.thread, *window)
        else:
            request = functions.messages.GetHistoryRequest(self.peer(lane), *window)
        page = await self.link.call(request, lane)
        self._reader.meet(page.users)
        if isinstance(page, types.messages.ChannelMessages):
            self.feed.note(lane.chat, page.pts)
        return page

    async def _backwards(self, lane: Lane, after: int) -> AsyncGenerator[Any, None]:
        """Newest first. A short page does not mean the end, since Telegram leaves out what it hides."""
        before = 0
        for _ in range(_MOST_PAGES):
            if before:
                await self._pacing.wait_for_next_page(lane)
            page = await self._page(lane, after, before)
            raws = [raw for raw in page.messages if after < raw.id and not 0 < before <= raw.id]
            for raw in sorted(raws, key=lambda raw: -raw.id):
                before = raw.id
                yield raw
            if not raws or before <= after + 1 or isinstance(page, types.messages.Messages):
                return
        raise Blocked(
            Reason.LIMIT_EXCEEDED,
            f"The {lane} has over {_MOST_PAGES * _PAGE:,} messages to read.",
            "Run the checks in a quieter chat.",
        )
