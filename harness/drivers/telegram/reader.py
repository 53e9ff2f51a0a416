"""Reading raw updates and messages as observations of the watched chats."""

from collections.abc import Iterable
from typing import Any

from telethon import functions, types, utils

from harness.core.chat_events import Deleted, Seen, Sink, Typing
from harness.core.values import Author, Lane, Message, Role
from harness.drivers.calls import CallRefused
from harness.drivers.telegram.common import group_lane
from harness.drivers.telegram.link import Link
from harness.drivers.telegram.messages import draft_text, emoji_of, lane_in_group, text_of, to_message
from harness.drivers.telegram.revisions import Revisions
from harness.drivers.telegram.target import AccountPeers
from harness.drivers.watching import Reactions, Recent

_MESSAGES = (
    types.UpdateNewMessage,
    types.UpdateNewChannelMessage,
    types.UpdateEditMessage,
    types.UpdateEditChannelMessage,
)
_DELETIONS = (types.UpdateDeleteMessages, types.UpdateDeleteChannelMessages)
_EPHEMERAL = (types.UpdateNewEphemeralMessage, types.UpdateEditEphemeralMessage)
_TYPING = (types.UpdateUserTyping, types.UpdateChatUserTyping, types.UpdateChannelUserTyping)
_STOPS = (types.SendMessageCancelAction, types.SendMessageStopDraftAction)


class Reader:
    def __init__(self, link: Link, found: AccountPeers, sink: Sink) -> None:
        self.sent: Recent[int, int] = Recent()
        """The message that each of our random ids became."""
        self._link = link
        self._found = found
        self._dm, self._group_id = found.dm, found.group_id
        self._sink = sink
        self.reactions = Reactions(sink)
        self._users: Recent[int, Any] = Recent()
        self._revisions = Revisions(sink)

    def meet(self, users: Iterable[Any]) -> None:
        for user in users:
            self._users[user.id] = user

    def lane(self, raw: Any) -> Lane | None:
        """None outside the watched chats."""
        chat = self._found.watched(utils.get_peer_id(raw.peer_id)) if raw.peer_id else None
        if chat == self._dm.chat:
            return self._dm
        return lane_in_group(raw, chat) if chat else None

    async def message(self, raw: Any, position: float, mark: int | None = None) -> Message | None:
        """None for a service message.

        `position` is how far the chat's update counter had come. A reading of history also gives its `mark`.
        """
        lane = self.lane(raw) if isinstance(raw, types.Message) else None
        if lane is None:
            return None
        raw = await self.whole(raw)
        writer = types.PeerUser(self._found.me.id) if raw.out else raw.from_id or raw.peer_id
        # An inline result is posted in the user's name, but all of it is the bot's.
        inline = raw.via_bot_id == self._found.bot.id and not raw.fwd_from
        author = self._author(types.PeerUser(raw.via_bot_id) if inline else writer)
        message = to_message(raw, lane, author, None)
        if raw.reactions or mark is not None:
            self._react(message.ref, raw.reactions, mark)
        return self._revisions.dated(message, raw.edit_date and raw.edit_date.timestamp(), position)

    async def whole(self, raw: Any) -> Any:
        """A long rich message comes cut short."""
        if not (raw.rich_message and raw.rich_message.part):
            return raw
        peer = self._found.peer((self.lane(raw) or self._dm).chat)
        try:
            result = await self._link.call(functions.messages.GetRichMessageRequest(peer, raw.id))
        except CallRefused as refusal:
            if refusal.code == "MESSAGE_ID_INVALID":
                return raw
            raise
        return next((each for each in result.messages if isinstance(each, types.Message)), raw)

    def concerns(self, update: Any) -> bool:
        """Whether it posts, edits or deletes something that may be in a watched chat."""
        if isinstance(update, _MESSAGES):
            return update.message.peer_id is None or self.lane(update.message) is not None
        return isinstance(update, _DELETIONS) and bool(update.messages)

    async def update(self, update: Any, position: float) -> None:
        if isinstance(update, _MESSAGES):
            if message := await self.message(update.message, position):
                self._sink(Seen(message))
        elif isinstance(update, types.UpdateMessageID):
            self.sent[update.random_id] = update.id
        elif isinstance(update, _DELETIONS):
            for chat in self._chats_of_deletion(update):
                for message_id in update.messages:
                    self._sink(Deleted(chat, message_id))
        elif isinstance(update, types.UpdateMessageReactions):
            if watched := self._found.watched(utils.get_peer_id(update.peer)):
                self._react((watched, update.msg_id), update.reactions)
        elif isinstance(update, _TYPING) and not isinstance(update.action, _STOPS):
            self._typing(update)
        elif isinstance(update, _EPHEMERAL):
            self._ephemeral(update.message)

    def _chats_of_deletion(self, update: Any) -> list[int]:
        if isinstance(update, types.UpdateDeleteChannelMessages):
            chat = utils.get_peer_id(types.PeerChannel(update.channel_id))
            return [chat] if chat == self._group_id else []
        # It names no chat. These chats draw their ids from one counter, so an id exists in at most one.
        return list(filter(None, [self._dm.chat, None if self._found.supergroup else self._group_id]))

    def _typing(self, update: Any) -> None:
        if isinstance(update, types.UpdateUserTyping):
            typist = types.PeerUser(update.user_id)
            lane = self._dm if update.user_id == self._found.bot.id else None
        elif isinstance(update, types.UpdateChatUserTyping):
            typist, lane = update.from_id, group_lane(-update.chat_id, None)
        else:
            typist = update.from_id
            lane = self._in_group(utils.get_peer_id(types.PeerChannel(update.channel_id)), update.top_msg_id)
        if lane and lane.chat in (self._dm.chat, self._group_id):
            self._sink(Typing(lane, self._author(typist), draft_text(update.action)))

    def _ephemeral(self, raw: Any) -> None:
        """Like a draft, it can be read but is in no history, so it breaks a silence and is no answer."""
        if chat := self._found.watched(utils.get_peer_id(raw.peer_id or raw.from_id)):
            lane = self._in_group(chat, raw.top_msg_id) if chat == self._group_id else self._dm
            self._sink(Typing(lane, self._author(raw.from_id), text_of(raw)))

    def _in_group(self, chat: int, thread: int | None) -> Lane:
        """Outside a forum, a thread is only a chain of replies."""
        return group_lane(chat, thread if getattr(self._found.group, "forum", False) else None)

    def _react(self, ref: tuple[int, int], reactions: Any, mark: int | None = None) -> None:
        recent = getattr(reactions, "recent_reactions", None) or ()
        pairs = [(each.peer_id, each.reaction) for each in recent]
        if reactions and not recent and ref[0] == self._dm.chat:
            if reactions.min:
                # This form does not say which reactions are ours, so ours would pass for the bot's.
                return
            # A private chat may list no names, but there whoever is not us is the bot.
            for count in reactions.results:
                ours = count.chosen_order is not None
                who = [self._found.me] * ours + [self._found.bot] * (count.count > ours)
                pairs += [(types.PeerUser(user.id), count.reaction) for user in who]
        self.reactions.set(ref, [(self._author(peer), emoji_of(reaction)) for peer, reaction in pairs], mark)

    def _author(self, peer: Any) -> Author:
        if not isinstance(peer, types.PeerUser):
            # An anonymous admin or a channel: like a webhook, it could be anybody.
            return Author(utils.get_peer_id(peer), Role.WEBHOOK)
        known = {
            self._found.bot.id: (Role.BOT, self._found.bot),
            self._found.me.id: (Role.PERSON if self._found.guest else Role.SENDER, self._found.me),
        }
        user = self._users.get(peer.user_id)
        role, user = known.get(
            peer.user_id, (Role.OTHER_BOT if getattr(user, "bot", False) else Role.PERSON, user)
        )
        return Author(
            peer.user_id, role, getattr(user, "username", None) or getattr(user, "first_name", None) or ""
        )
