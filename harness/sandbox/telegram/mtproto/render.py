"""The chat state as TL objects, from one user account's side."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from telethon.tl import types

from harness.sandbox.telegram.markup.entities import covered
from harness.sandbox.telegram.model import Account, Chat, Group, Post, Private, Standing, Topic
from harness.sandbox.telegram.mtproto import content
from harness.sandbox.telegram.mtproto.rich import rich_message
from harness.sandbox.telegram.rights import SENDING
from harness.sandbox.telegram.world import World


def admin_rights(standing: Standing) -> Any:
    may = standing.may
    return types.ChatAdminRights(
        change_info=may("info"),
        delete_messages=may("delete"),
        pin_messages=may("pin"),
        manage_topics=may("topics"),
        ban_users=may("restrict"),
        other=True,
    )


def banned_rights(standing: Standing) -> Any:
    lacks = standing.lacks
    return types.ChatBannedRights(
        None,
        send_messages=lacks >= SENDING,
        send_media="docs" in lacks,
        send_reactions="react" in lacks,
        **{"send_polls" if right == "poll" else f"send_{right}": True for right in lacks & SENDING},
    )


def _origin(post: Post) -> Any:
    return types.MessageFwdHeader(post.date, from_id=types.PeerUser(post.author.id))


@dataclass(frozen=True, slots=True)
class View:
    world: World
    me: Account

    @property
    def group(self) -> Group:
        return self.world.group_of(self.me)

    def user(self, account: Account) -> Any:
        return types.User(
            account.id,
            is_self=account is self.me,
            bot=account.is_bot,
            bot_chat_history=account.is_bot and self.world.reads_everything(account),
            bot_info_version=1 if account.is_bot else None,
            access_hash=account.access_hash,
            first_name=account.name,
            username=account.username or None,
            phone=(account.phone or None) if account is self.me else None,
        )

    def channel(self) -> Any:
        group, standing = self.group, self.world.standing(self.me, self.group)
        return types.Channel(
            group.id,
            group.title,
            types.ChatPhotoEmpty(),
            self.world.started,
            left=not standing.present,
            megagroup=True,
            forum=not self.world.switches.no_forum,
            access_hash=group.access_hash,
            username=group.username,
            admin_rights=admin_rights(standing) if standing.admin else None,
            banned_rights=banned_rights(standing) if standing.status == "restricted" else None,
            default_banned_rights=types.ChatBannedRights(
                None, change_info=True, pin_messages=True, manage_topics=True
            ),
        )

    def peers(self, posts: Iterable[Post] = (), *more: Account | Chat) -> dict[str, list[Any]]:
        """The `users` and `chats` that go with an answer: only those that it mentions."""
        named = set(more)
        for post in posts:
            named.update((post.author, post.writer, post.chat, *post.reactions))
            if post.forwarded:
                named.add(post.forwarded.author)
        accounts = {one for one in named if isinstance(one, Account)}
        accounts.update(member for one in named if isinstance(one, Private) for member in one.members)
        return {
            "users": [self.user(account) for account in accounts],
            "chats": [self.channel()] if self.group in named else [],
        }

    def peer(self, chat: Chat) -> Any:
        return types.PeerChannel(chat.id) if isinstance(chat, Group) else types.PeerUser(chat.id_for(self.me))

    def message(self, post: Post) -> Any:
        body, mine = post.content, post.author is self.me
        shared = {
            "id": post.id_for(self.me),
            "peer_id": self.peer(post.chat),
            "date": post.date,
            "out": mine,
            # In a private chat, the peer already says who wrote an incoming message.
            "from_id": types.PeerUser(post.author.id) if mine or isinstance(post.chat, Group) else None,
            "reply_to": self._reply_header(post),
        }
        if post.service and body.detail:
            return types.MessageService(**shared, action=content.action(body.detail, self.peer(post.chat)))
        return types.Message(
            **shared,
            message=body.text,
            entities=content.entities(body.entities) or None,
            media=content.media(body, post.date),
            rich_message=body.rich and rich_message(body.rich),
            reply_markup=content.markup(body.markup),
            mentioned=self._mentions_me(post),
            edit_date=post.edit_date,
            grouped_id=post.album,
            pinned=post.pinned,
            noforwards=post.protected,
            invert_media=body.caption_above,
            reactions=self.reactions(post) if post.reactions else None,
            fwd_from=post.forwarded and _origin(post.forwarded),
            via_bot_id=post.via and post.via.id,
        )

    def _mentions_me(self, post: Post) -> bool:
        if not isinstance(post.chat, Group) or post.author is self.me:
            return False
        names = (covered(post.content.text, e).lower() for e in post.content.entities if e.type == "mention")
        return bool(post.reply_to and post.reply_to.author is self.me) or f"@{self.me.username}" in names

    def _reply_header(self, post: Post) -> Any:
        detail, topic = post.content.detail, post.topic
        replied = detail.value if detail and detail.kind == "pinned_message" else post.reply_to
        if replied:
            return types.MessageReplyHeader(
                forum_topic=topic is not None,
                reply_to_msg_id=replied.id_for(self.me),
                reply_to_top_id=topic and topic.id,
                reply_to_peer_id=self.peer(post.chat) if replied.topic is not topic else None,
                reply_from=_origin(replied) if replied.topic is not topic else None,
                quote=bool(post.quote),
                quote_text=post.quote or None,
            )
        if topic and not post.opens_topic:
            return types.MessageReplyHeader(forum_topic=True, reply_to_msg_id=topic.id)
        return None

    def reactions(self, post: Post) -> Any:
        counts = Counter(emoji for chosen in post.reactions.values() for emoji in chosen)
        mine = post.reactions.get(self.me, ())
        return types.MessageReactions(
            [
                types.ReactionCount(types.ReactionEmoji(emoji), count, 0 if emoji in mine else None)
                for emoji, count in counts.items()
            ],
            can_see_list=isinstance(post.chat, Group),
            recent_reactions=self.reactors(post) or None,
        )

    def reactors(self, post: Post) -> list[Any]:
        return [
            types.MessagePeerReaction(
                types.PeerUser(who.id), self.world.now(), types.ReactionEmoji(emoji), my=who is self.me
            )
            for who, chosen in reversed(post.reactions.items())
            for emoji in chosen
        ]

    def topic(self, topic: Topic) -> Any:
        top = topic.posts[-1].id_for(self.me) if topic.posts else 0
        return types.ForumTopic(
            *(topic.id, topic.date, self.peer(self.group), topic.title, topic.icon_color),
            *(top, top, top, 0, 0, 0, 0),
            types.PeerUser(topic.creator.id),
            types.PeerNotifySettings(),
            my=topic.creator is self.me,
            closed=topic.closed,
        )

    def dialog(self, chat: Chat, pts: int) -> Any:
        top = chat.posts[-1].id_for(self.me) if chat.posts else 0
        return types.Dialog(
            *(self.peer(chat), top, top, top, 0, 0, 0, 0),
            types.PeerNotifySettings(),
            pts=pts if isinstance(chat, Group) else None,
        )
