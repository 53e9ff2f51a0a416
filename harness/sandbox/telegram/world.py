"""The one chat state, and the rules that hold whichever protocol a call came by."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import anyio

from harness.core.values import Lane, Place
from harness.sandbox.base import SendThrottle, Switches
from harness.sandbox.telegram import rights
from harness.sandbox.telegram.emoji import REACTIONS
from harness.sandbox.telegram.markup.entities import tidy
from harness.sandbox.telegram.model import (
    GENERAL,
    Account,
    Acting,
    Chat,
    Content,
    Detail,
    Edited,
    Event,
    File,
    Group,
    Json,
    Pinned,
    Post,
    Posted,
    Pressed,
    Private,
    Query,
    Reacted,
    Removed,
    Standing,
    Told,
    Topic,
    position,
)
from harness.sandbox.telegram.refusals import TelegramError

TOPICS = (35, 16456, 16460, 16461, 16462, 16463, 16464, 16465)
FIRST_NAME = "Tester"
_SPARE_USERS = {Place.DM: 6_000_000_000, Place.GROUP: 6_100_000_000}
_SPARE_GROUPS, _SPARE_TOPICS = 2_150_000_000, 20_000
"""The ids of `--spread` count up from these."""
TEXT_LIMIT = 4096
CAPTION_LIMIT = 1024
_ENTITY_BYTES = 9500
"""For the addresses of a message's links together. Telegram does not document it; users measured it."""
_ENCODED = b"encoded again by the sandbox"


def unused_id() -> int:
    """Grows with time, so that a bot which remembers what it handled in an earlier run sees only new ids."""
    return 10**8 + int(time.time() * 100) % 10**9


def _bot(bot_id: int, name: str, username: str) -> Account:
    return Account(bot_id, name, username, f"{bot_id}:AA{secrets.token_urlsafe(25)[:33]}")


class World:
    callback_timeout = 15.0
    """Seconds that a bot has to answer a button press. Telegram does not document the figure."""
    query_timeout = 10.0
    """For any other query. Telegram documents this for a pre-checkout."""

    def __init__(
        self, switches: Switches, threads: Sequence[int] = (), spread: Mapping[Place, int] | None = None
    ) -> None:
        self.switches = switches
        self.send_throttle = SendThrottle(switches)
        self.user = Account(5210048113, FIRST_NAME, "sandbox_tester", phone="9996621234")
        self.person = Account(5310077241, "Operator", "sandbox_operator")
        self.bystander = Account(5410093377, "Bystander", "sandbox_bystander", phone="9996625678")
        self.bot = _bot(7120045519, "Sandbox Bot", "sandbox_bot")
        self.sender_bot = _bot(7220061873, "Sandbox Sender", "sandbox_sender_bot")
        self.other_bot = _bot(7320088631, "Bystander Bot", "sandbox_bystander_bot")
        everyone = (self.user, self.person, self.bystander, self.bot, self.sender_bot, self.other_bot)
        self.accounts = {account.id: account for account in everyone}
        self.groups: dict[int, Group] = {}
        """By the Bot API's id."""
        self.privates: dict[frozenset[Account], Private] = {}
        self.files: dict[int, File] = {}
        self.stand_ins: dict[str, File] = {}
        """For the files of the real Telegram that the bot has named, by their ids there."""
        self.presses: dict[int, Pressed] = {}
        self.queries: dict[int, Query] = {}
        self.inline_posts: dict[str, Post] = {}
        self.listeners: list[Callable[[Event], None]] = []
        self.started = self.now()

        self.dm = self.private(self.user, self.bot)
        self.group = self._found(2140057791, "Sandbox Group", "sandbox_group", self.user)
        self.channel = Group(
            2140068802,
            "Sandbox Channel",
            "sandbox_channel",
            (self.person, self.user, self.bystander, self.bot),
            Topic(GENERAL, "General", self.person, self.started),
            is_channel=True,
            members_lack=rights.SENDING,
        )
        self._homes: dict[Account, Group] = {}
        self.channel_reader = Account(5510011429, "Reader", "sandbox_reader")
        """The one account whose app shows the channel."""
        self.admit(self.channel_reader, self.channel)
        self.blocking: set[Account] = set()
        """Those who have blocked the bot under test."""
        # The owner has started the bot, so it can write to them.
        self.private(self.person, self.bot)
        self.spare: dict[Lane, Account] = {}
        """The lanes of `--spread`, each with the user who sends there."""
        for place, count in (spread or {}).items():
            for number in range(1, count + 1):
                self._add_spare(place, number)
        topics = {*TOPICS, *(lane.thread or 0 for lane in self.spare), *threads}
        for topic_id in sorted(topic for topic in topics if GENERAL < topic < 2 * 10**9):
            self.group.shared.last = topic_id - 1
            self.create_topic(self.person, self.group, f"Topic {topic_id}", staged=True)
        # Ids start apart, so that code which mixes up two accounts' message ids cannot work by luck.
        boxes = [group.shared for group in self.groups.values()] + [one.box for one in self.accounts.values()]
        for index, box in enumerate(boxes):
            box.last = max(box.last, unused_id() + index % 50 * 10**7)

    def _found(self, group_id: int, title: str, username: str, user: Account) -> Group:
        members = (user, self.person, self.bystander, self.bot, self.sender_bot, self.other_bot)
        group = Group(
            group_id, title, username, members, Topic(GENERAL, "General", self.person, self.started)
        )
        self.groups[group.marked_id] = group
        self.notice(group, self.person, Detail("supergroup_chat_created", True))
        return group

    def _add_spare(self, place: Place, number: int) -> None:
        if place is Place.THREAD:
            self.spare[Lane(place, self.group.marked_id, _SPARE_TOPICS + number)] = self.user
            return
        user = Account(_SPARE_USERS[place] + number, FIRST_NAME, f"sandbox_{place}_tester_{number}")
        self.accounts[user.id] = user
        chat: Chat = self.private(user, self.bot)
        if place is Place.GROUP:
            names = (f"Sandbox Group {number}", f"sandbox_group_{number}")
            chat = self._homes[user] = self._found(_SPARE_GROUPS + number, *names, user)
        self.spare[self.lane(chat, None)] = user

    def admit(self, account: Account, group: Group) -> None:
        """A new account, of which nobody is told."""
        self.accounts[account.id], self._homes[account] = account, group
        account.box.last = unused_id()
        group.members += (account,)

    def group_of(self, user: Account) -> Group:
        """The one group that its app shows."""
        return self._homes.get(user, self.group)

    def clock(self) -> float:
        return time.time() + self.switches.clock_skew

    def now(self) -> int:
        return int(self.clock())

    def named(self, username: str) -> Account | Group | None:
        named: list[Account | Group] = [*self.groups.values(), self.channel, *self.accounts.values()]
        return next((one for one in named if username and one.username == username.lower()), None)

    def private(self, one: Account, other: Account) -> Private:
        return self.privates.setdefault(frozenset((one, other)), Private((one, other)))

    def lane(self, chat: Chat, topic: Topic | None) -> Lane:
        """As the sender's driver names it: the sender's DM has the bot's id, and any other its user's."""
        if isinstance(chat, Private):
            user = chat.other(self.bot)
            return Lane(Place.DM, self.bot.id if user in (self.user, self.sender_bot) else user.id)
        return Lane(Place.THREAD, chat.marked_id, topic.id) if topic else Lane(Place.GROUP, chat.marked_id)

    def standing(self, account: Account, group: Group) -> Standing:
        own = self._own_standing(account, group)
        return own if own.admin or not own.present else replace(own, lacks=own.lacks | group.members_lack)

    def _own_standing(self, account: Account, group: Group) -> Standing:
        on = self.switches
        if account not in group.members:
            return Standing("left")
        if changed := group.standings.get(account):
            lapsed = 0 < changed.until <= self.now()
            return Standing("member" if changed.present else "left") if lapsed else changed
        if group.is_channel:
            return Standing({self.person: "creator", self.bot: "administrator"}.get(account, "member"))
        if account is self.bot:
            return rights.standing(absent=on.bot_absent, admin=not on.privacy_mode, denied=on.deny)
        if account in (group.members[0], self.sender_bot):
            return rights.standing(absent=on.sender_absent, admin=True, denied=on.sender_deny)
        return Standing("creator" if account is self.person else "member")

    def is_in(self, account: Account, chat: Chat) -> bool:
        return account in chat.members if isinstance(chat, Private) else self.standing(account, chat).present

    def reads_everything(self, bot: Account) -> bool:
        """Whether its privacy mode is off."""
        return not (bot is self.bot and self.switches.privacy_mode)

    def talks_to_bots(self, bot: Account) -> bool:
        return bot in (self.bot, self.sender_bot) and not self.switches.no_bot_to_bot

    def reaches(self, bot: Account, post: Post) -> bool:
        """Whether the bot gets an update for this message."""
        if not self.is_in(bot, post.chat):
            return False
        if post.service:
            return True
        if post.author is bot:
            return False
        if isinstance(post.chat, Private) or post.chat.is_channel:
            return True
        addressed = rights.is_addressed_to(bot, post)
        if not post.author.is_bot:
            return addressed or self.reads_everything(bot)
        if addressed:
            return self.talks_to_bots(bot) or self.talks_to_bots(post.author)
        return self.talks_to_bots(bot) and self.reads_everything(bot)

    def topics(self, chat: Chat) -> dict[int, Topic]:
        return {} if self.switches.no_forum or isinstance(chat, Private) else chat.topics

    def is_forum(self, group: Group) -> bool:
        return not (self.switches.no_forum or group.is_channel)

    def forum(self, group: Group) -> dict[int, Topic]:
        """The topics, with General among them."""
        if not self.is_forum(group):
            raise TelegramError("CHANNEL_FORUM_MISSING")
        return {GENERAL: group.general, **group.topics}

    def find(self, chat: Chat, viewer: Account, message_id: int) -> Post | None:
        post = chat.box(viewer).posts.get(message_id)
        return post if post and post.chat is chat else None

    def require(self, account: Account, chat: Chat, right: str, error: str, code: int = 400) -> None:
        if not self.is_in(account, chat):
            raise TelegramError("CHANNEL_PRIVATE")
        if isinstance(chat, Group) and not self.standing(account, chat).may(right):
            raise TelegramError(error, code)

    def check(self, author: Account, chat: Chat, content: Content, topic: Topic | None = None) -> Content:
        """The content as Telegram would store it, if the author may post it there."""
        right = rights.right_to_send(content)
        self.require(author, chat, right, f"CHAT_SEND_{right.upper()}_FORBIDDEN", 403)
        if isinstance(chat, Group):
            standing, room = self.standing(author, chat), topic or chat.general
            closed = room.closed and not standing.may("topics") and room.creator is not author
            if closed or (topic and not standing.may("in_topics")):
                raise TelegramError("TOPIC_CLOSED")
        return _checked(content)

    def _encoded_again(self, content: Content) -> Content:
        """No photo keeps its bytes on Telegram. Viewers ignore what follows the end of a picture."""
        file = content.file
        if not (self.switches.like_live and file and file.kind == "photo") or file.data.endswith(_ENCODED):
            return content
        return replace(content, file=replace(file, data=file.data + _ENCODED))

    def post(
        self,
        author: Account,
        chat: Chat,
        content: Content,
        *,
        topic: Topic | None = None,
        reply_to: Post | None = None,
        quote: str = "",
        forwarded: Post | None = None,
        album: int | None = None,
        protected: bool = False,
        via: Account | None = None,
    ) -> Post:
        content = self._encoded_again(self.check(author, chat, content, topic))
        post = Post(chat, author, content, self.now(), topic, reply_to, quote, forwarded, album, protected)
        if via:
            post.via, post.inline_id = via, secrets.token_urlsafe(20)
            self.inline_posts[post.inline_id] = post
        return self._add(post)

    def edit(self, by: Account, post: Post, content: Content) -> None:
        if post.writer is not by or post.service or post.forwarded:
            raise TelegramError("MESSAGE_AUTHOR_REQUIRED", 403)
        content = self._encoded_again(_checked(content))
        if content == post.content:
            raise TelegramError("MESSAGE_NOT_MODIFIED")
        self._keep(content)
        post.content, post.edit_date = content, self.now()
        self.emit(Edited(post))

    def delete(self, by: Account, chat: Chat, posts: Sequence[Post]) -> None:
        for post in posts:
            if post.opens_topic:
                raise TelegramError("MESSAGE_DELETE_FORBIDDEN", 403)
            if post.author is not by:
                self.require(by, chat, "delete", "MESSAGE_DELETE_FORBIDDEN", 403)
        self._remove(by, chat, posts)

    def react(self, by: Account, post: Post, emoji: Sequence[str]) -> None:
        self.require(by, post.chat, "react", "REACTION_INVALID")
        chosen = tuple(one.replace("\ufe0f", "") for one in emoji)
        if not REACTIONS.issuperset(chosen):
            raise TelegramError("REACTION_INVALID")
        if len(chosen) > 1:
            raise TelegramError("REACTIONS_TOO_MANY")
        before = post.reactions.pop(by, ())
        if chosen:
            post.reactions[by] = chosen
        if chosen and not post.ever_reacted:
            post.ever_reacted, post.edit_date = True, post.edit_date or self.now()
            self.emit(Edited(post, reactor=by))
        if chosen != before:
            self.emit(Reacted(post, by, before))

    def pin(self, by: Account, post: Post, pinned: bool) -> None:
        self.require(by, post.chat, "pin", "PIN_RESTRICTED")
        if post.pinned != pinned:
            post.pinned = pinned
            self.emit(Pinned(post))
            if pinned:
                self.notice(post.chat, by, Detail("pinned_message", post), post.topic)

    def act(self, acting: Acting) -> None:
        self.require(acting.by, acting.chat, "plain", "CHAT_SEND_PLAIN_FORBIDDEN", 403)
        self.emit(acting)

    def press(self, by: Account, post: Post, data: str) -> Pressed:
        now = time.monotonic()
        self.presses = {key: press for key, press in self.presses.items() if press.expires > now}
        press = Pressed(post, by, data, now + self.callback_timeout)
        self.presses[press.id] = press
        self.emit(press)
        return press

    async def ask(self, kind: str, body: Json, by: Account, chat: Chat) -> Query:
        """Returns once the bot has answered, or its time is up."""
        query = Query(kind, body, by, chat)
        self.queries[query.id] = query
        self.emit(Told(self.bot, kind, {"id": str(query.id), **body}, chat))
        with anyio.move_on_after(self.query_timeout):
            await query.over.wait()
        query.over.set()
        return query

    def retitle(self, by: Account, group: Group, title: str) -> None:
        self.require(by, group, "info", "not enough rights to change chat title")
        if title != group.title:
            group.title = title
            self.notice(group, by, Detail("new_chat_title", title))

    def create_topic(
        self, by: Account, group: Group, title: str, icon_color: int | None = None, *, staged: bool = False
    ) -> Topic:
        if not staged:
            self._manage_topics(by, group)
        if not title.strip():
            raise TelegramError("TOPIC_TITLE_EMPTY")
        topic = Topic(group.shared.last + 1, title.strip()[:128], by, self.now())
        topic.icon_color = icon_color or topic.icon_color
        group.topics[topic.id] = topic
        created = {"name": topic.title, "icon_color": topic.icon_color}
        self.notice(group, by, Detail("forum_topic_created", created), topic)
        return topic

    def edit_topic(
        self, by: Account, group: Group, topic: Topic, *, title: str = "", closed: bool | None = None
    ) -> None:
        self._manage_topics(by, group)
        change: tuple[str, Json]
        if closed is not None and closed != topic.closed:
            topic.closed = closed
            change = ("forum_topic_closed" if closed else "forum_topic_reopened", {})
        elif title and title != topic.title:
            topic.title = title
            change = ("forum_topic_edited", {"name": title})
        else:
            raise TelegramError("TOPIC_NOT_MODIFIED")
        self.notice(group, by, Detail(*change), None if topic is group.general else topic)

    def delete_topic(self, by: Account, group: Group, topic: Topic) -> None:
        if topic is group.general:
            raise TelegramError("TOPIC_ID_INVALID")
        if topic.creator is not by:
            self.require(by, group, "delete", "CHAT_ADMIN_REQUIRED")
        del group.topics[topic.id]
        self._remove(by, group, topic.posts)

    def _manage_topics(self, by: Account, group: Group) -> None:
        self.forum(group)
        self.require(by, group, "topics", "CHAT_ADMIN_REQUIRED")

    def notice(self, chat: Chat, by: Account, detail: Detail, topic: Topic | None = None) -> Post:
        return self._add(Post(chat, by, Content(detail=detail), self.now(), topic, service=True))

    def _add(self, post: Post) -> Post:
        for box in {post.chat.box(member) for member in post.chat.members}:
            box.last += 1
            box.posts[box.last] = post
            post.ids[box] = box.last
        for posts in self._lists(post):
            posts.append(post)
        self._keep(post.content)
        self.emit(Posted(post))
        return post

    def _remove(self, by: Account, chat: Chat, posts: Sequence[Post]) -> None:
        gone = tuple(dict.fromkeys(posts))
        for post in gone:
            for listed in self._lists(post):
                del listed[position(listed, by, post.id_for(by))]
            for box, message_id in post.ids.items():
                del box.posts[message_id]
            post.deleted = True
        if gone:
            self.emit(Removed(chat, gone))

    def _lists(self, post: Post) -> list[list[Post]]:
        if isinstance(post.chat, Private):
            return [post.chat.posts]
        return [post.chat.posts, (post.topic or post.chat.general).posts]

    def _keep(self, content: Content) -> None:
        if content.file:
            self.files[content.file.id] = content.file

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)


def _checked(content: Content) -> Content:
    text, entities = tidy(content.text, content.entities)
    if (
        sum(len(entity.value.encode()) for entity in entities if isinstance(entity.value, str))
        > _ENTITY_BYTES
    ):
        raise TelegramError("ENTITIES_TOO_LONG")
    if content.file:
        if len(text) > CAPTION_LIMIT:
            raise TelegramError("MEDIA_CAPTION_TOO_LONG")
    elif len(text) > TEXT_LIMIT:
        raise TelegramError("MESSAGE_TOO_LONG")
    elif not (text or content.detail or content.rich):
        raise TelegramError("MESSAGE_EMPTY")
    return replace(content, text=text, entities=entities)
