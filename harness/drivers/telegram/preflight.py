"""Whether a Telegram bot, its group and the sender are set up for a run. Sends no message.

A user account and a second bot learn the same facts by different calls; the judging is shared.
"""

from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from typing import Any

from telethon import functions, types, utils

from harness.core.reasons import Reason
from harness.drivers.addresses import TELEGRAM_API, uses_account
from harness.drivers.calls import CallRefused
from harness.drivers.findings import ListedChat, Subject, Survey
from harness.drivers.settings import TelegramSettings, TelegramTarget
from harness.drivers.telegram.botapi import BotApi, open_bot_api
from harness.drivers.telegram.link import Link, open_link
from harness.drivers.telegram.peers import dialogs, find, names_of, usernames
from harness.drivers.web import Json, ask_time
from harness.redact import Secret

_MOST_CHATS = 200
_MOST_TOPICS = 100
_PICK = "Pick one from the list of chats."
# Each right as the apps, MTProto and the Bot API name it.
_RIGHTS = (
    ("Send Messages", ("send_messages", "send_plain"), "can_send_messages"),
    ("Send Files", ("send_media", "send_docs"), "can_send_documents"),
    ("Send Photos", ("send_media", "send_photos"), "can_send_photos"),
    ("Send Reactions", ("send_reactions",), "can_react_to_messages"),
)


@dataclass(frozen=True, slots=True)
class _Bot:
    id: int
    name: str
    privacy_mode: bool | None
    """None if it cannot be known."""

    @classmethod
    def of(cls, me: Json) -> "_Bot":
        return cls(me["id"], me["username"], not me.get("can_read_all_group_messages"))

    def is_named(self, name: str) -> bool:
        return name in (str(self.id), f"@{self.name.lower()}")


@dataclass(frozen=True, slots=True)
class _Seat:
    """A member's place in the group."""

    admin: bool
    lacks: tuple[str, ...] = ()


async def inspect(settings: TelegramSettings, survey: Survey) -> None:
    async with AsyncExitStack() as stack:

        async def sign_in(token: Secret | None, subject: Subject, title: str) -> tuple[BotApi, _Bot] | None:
            if token is None:
                return None
            opening = open_bot_api(token, settings.api_url, test_server=settings.target.test_server)
            api = await stack.enter_async_context(opening)
            return (api, bot) if (bot := await _token(api, subject, title, survey)) else None

        target = settings.target
        responder = await sign_in(settings.bot_token, Subject.BOT_TOKEN, "The bot under test")
        bot = responder[1] if responder else None
        if not target.bot:
            fix = f"Pass --bot @{bot.name if bot else 'name'}, or set `bot` under [telegram] in harness.toml."
            survey.warn(Subject.TARGET, "No bot is named.", fix)
        elif bot and not bot.is_named(target.bot):
            detail = f"TELEGRAM_BOT_TOKEN belongs to @{bot.name}, not to {target.bot}."
            survey.fail(Subject.TARGET, detail, "Correct the token or the bot's name.")
            bot = None
        if uses_account(settings):
            await _as_account(await stack.enter_async_context(open_link(settings)), target, survey)
        elif sender := await sign_in(settings.sender_token, Subject.SENDER_TOKEN, "The sender"):
            await _as_bot(*sender, bot, target, survey)
            await ask_time(survey, settings.api_url or TELEGRAM_API)


async def _token(api: BotApi, subject: Subject, title: str, survey: Survey) -> _Bot | None:
    try:
        bot = _Bot.of(await api.call("getMe"))
    except CallRefused as refusal:
        if refusal.reason is not Reason.AUTH_FAILED:
            raise
        fix = "Copy the current token from @BotFather: /mybots, the bot, API Token."
        survey.fail(subject, f"{title} has a token that Telegram refuses.", fix)
        return None
    survey.ok(subject, f"{title} is @{bot.name} ({bot.id}).")
    return bot


def _judge_bot(bot: _Bot, seat: _Seat | None, survey: Survey) -> None:
    subjects = (Subject.BOT_MEMBERSHIP, Subject.BOT_PERMISSIONS)
    _judge_seat(f"@{bot.name}", seat, *subjects, f"Add it: https://t.me/{bot.name}?startgroup=true", survey)
    if seat and (seat.admin or bot.privacy_mode is False):
        survey.ok(Subject.PRIVACY_MODE, f"@{bot.name} receives every message in the group.")
    elif bot.privacy_mode:
        detail = f"@{bot.name} has privacy mode on, so in the group it may get only commands and replies."
        survey.fail(Subject.PRIVACY_MODE, detail, _privacy_fix(bot))
    elif bot.privacy_mode is None:
        survey.warn(Subject.PRIVACY_MODE, "Privacy mode cannot be read by a bot.", "Set TELEGRAM_BOT_TOKEN.")


def _privacy_fix(bot: _Bot) -> str:
    return (
        f"Send /setprivacy to @BotFather, pick @{bot.name}, Disable; then remove it from the group and "
        "add it again. Or make it an admin."
    )


def _judge_seat(
    who: str, seat: _Seat | None, membership: Subject, permissions: Subject, join: str, survey: Survey
) -> None:
    if seat is None:
        survey.fail(membership, f"{who} is not a member of the group.", join)
        return
    survey.ok(membership, f"{who} is {'an admin' if seat.admin else 'a member'} of the group.")
    if seat.lacks:
        fix = "Allow them in the group's settings, under Permissions and its exceptions."
        survey.fail(permissions, f"{who} lacks permissions in the group: {', '.join(seat.lacks)}.", fix)
    else:
        survey.ok(permissions, f"{who} may send text and files there.")


def _judge_forum(is_forum: bool, target: TelegramTarget, survey: Survey) -> bool:
    """Whether there are topics to look for."""
    fix = "Turn on Topics in the group's settings."
    if is_forum:
        survey.ok(Subject.FORUM, "The group is a forum.")
    elif target.topics:
        survey.fail(Subject.FORUM, "The group is not a forum, so it has no topics.", fix)
    else:
        survey.warn(Subject.FORUM, "The group is not a forum, so checks in threads will be skipped.", fix)
    return is_forum and bool(target.topics)


def _no_group(survey: Survey) -> None:
    fix = "Pass --group, or set `group` under [telegram] in harness.toml."
    survey.warn(Subject.TARGET, "No group is named, so only the DM can be checked.", fix)


async def _as_account(link: Link, target: TelegramTarget, survey: Survey) -> None:
    try:
        (me,) = await link.call(functions.users.GetUsersRequest([types.InputUserSelf()]))
    except CallRefused as refusal:
        if refusal.reason is not Reason.AUTH_FAILED:
            raise
        detail = f"Telegram refuses the session ({refusal.code})."
        survey.fail(Subject.SESSION, detail, "Run `harness login --force`.")
        return
    if me.bot:
        fix = "Run `harness login --force` as a person, or use TELEGRAM_SENDER_BOT_TOKEN."
        survey.fail(Subject.SESSION, "The session is a bot's, not a user's.", fix)
        return
    survey.ok(Subject.SESSION, f"The sender is {utils.get_display_name(me)} ({me.id}).")
    survey.clock(link.clock_offset)
    named = await _list(link, target, survey)
    bot = named.get(target.bot or "")
    if target.bot and not getattr(bot, "bot", False):
        detail = f"{target.bot} is not a bot." if bot else f"The account finds no bot {target.bot}."
        survey.fail(Subject.TARGET, detail, "Pass the @name that @BotFather shows under /mybots.")
        bot = None
    if not target.group:
        _no_group(survey)
    elif group := _joined(named.get(target.group), target.group, survey):
        own = _seat(group, bool(group.creator or group.admin_rights), getattr(group, "banned_rights", None))
        _judge_seat("The sender", own, Subject.SENDER_MEMBERSHIP, Subject.SENDER_PERMISSIONS, "", survey)
        if bot:
            known = _Bot(bot.id, next(iter(usernames(bot)), str(bot.id)), not bot.bot_chat_history)
            _judge_bot(known, await _seat_of(link, group, bot), survey)
        if _judge_forum(bool(getattr(group, "forum", False)), target, survey):
            await _topics(link, group, target.topics, survey)


async def _list(link: Link, target: TelegramTarget, survey: Survey) -> dict[str, Any]:
    """Lists bots and groups, but not the account's private chats. Returns the target's, by name."""
    wanted = set(filter(None, (target.bot, target.group)))
    entities = []
    async with aclosing(dialogs(link)) as listed:
        async for entity in listed:
            entities.append(entity)
            if len(entities) >= _MOST_CHATS:
                break
    named = {name: entity for entity in entities for name in wanted & names_of(entity)}
    if wanted - named.keys():
        named |= await find(link, wanted - named.keys())
    for peer, entity in {utils.get_peer_id(each): each for each in (*named.values(), *entities)}.items():
        if getattr(entity, "bot", False):
            survey.chats.append(ListedChat("bot", peer, " ".join(f"@{name}" for name in usernames(entity))))
        elif _is_group(entity) and not entity.left:
            forum = getattr(entity, "forum", False)
            survey.chats.append(ListedChat("forum" if forum else "group", peer, entity.title))
            if forum and (not target.group or target.group in names_of(entity)):
                ask = functions.messages.GetForumTopicsRequest(
                    utils.get_input_peer(entity), None, 0, 0, _MOST_TOPICS
                )
                topics = sorted(_existing(await link.call(ask)).items())
                survey.chats += [ListedChat("topic", number, topic.title, peer) for number, topic in topics]
    return named


def _is_group(entity: Any) -> bool:
    if isinstance(entity, types.Chat):
        return not entity.migrated_to
    return isinstance(entity, types.Channel) and not entity.broadcast


def _existing(answer: Any) -> dict[int, Any]:
    return {topic.id: topic for topic in answer.topics if isinstance(topic, types.ForumTopic)}


def _joined(group: Any, name: str, survey: Survey) -> Any:
    if moved := getattr(group, "migrated_to", None):
        new = utils.get_peer_id(types.PeerChannel(moved.channel_id))
        survey.fail(Subject.TARGET, f"The group {name} has become a supergroup.", f"Use its new id, {new}.")
    elif isinstance(group, types.User) or getattr(group, "broadcast", False):
        survey.fail(Subject.TARGET, f"{name} is not a group.", _PICK)
    elif not _is_group(group) or group.left:
        detail = f"The sender is not a member of the group {name}, or there is no such group."
        survey.fail(Subject.SENDER_MEMBERSHIP, detail, f"Join it with the sender's account. Or: {_PICK}")
    else:
        return group
    return None


def _seat(group: Any, admin: bool, own_bans: Any = None) -> _Seat:
    bans = () if admin else (own_bans, group.default_banned_rights)
    lacks = [name for name, flags, _ in _RIGHTS if any(getattr(ban, f, False) for ban in bans for f in flags)]
    return _Seat(admin, tuple(lacks))


async def _seat_of(link: Link, group: Any, bot: Any) -> _Seat | None:
    if isinstance(group, types.Chat):
        full = (await link.call(functions.messages.GetFullChatRequest(group.id))).full_chat
        members = getattr(full.participants, "participants", ())
        member = next((each for each in members if each.user_id == bot.id), None)
        return _seat(group, isinstance(member, types.ChatParticipantAdmin)) if member else None
    try:
        ask = functions.channels.GetParticipantRequest(
            utils.get_input_channel(group), utils.get_input_peer(bot)
        )
        member = (await link.call(ask)).participant
    except CallRefused as refusal:
        if refusal.code == "USER_NOT_PARTICIPANT":
            return None
        if refusal.code != "CHAT_ADMIN_REQUIRED":
            raise
        # A group that hides its members still tells every member which bots it has.
        full = await link.call(functions.channels.GetFullChannelRequest(utils.get_input_channel(group)))
        return (
            _seat(group, False) if any(each.user_id == bot.id for each in full.full_chat.bot_info) else None
        )
    if isinstance(member, types.ChannelParticipantLeft) or getattr(member, "left", False):
        return None
    return _seat(group, hasattr(member, "admin_rights"), getattr(member, "banned_rights", None))


async def _topics(link: Link, group: Any, wanted: tuple[int, ...], survey: Survey) -> None:
    ask = functions.messages.GetForumTopicsByIDRequest(utils.get_input_peer(group), list(wanted))
    found = _existing(await link.call(ask))
    if missing := [str(topic) for topic in wanted if topic not in found]:
        survey.fail(Subject.TOPICS, f"The group has no topic {', '.join(missing)}.", _PICK)
    elif closed := [str(number) for number, topic in found.items() if topic.closed]:
        survey.fail(Subject.TOPICS, f"Topic {', '.join(closed)} is closed.", "Reopen it from its menu.")
    else:
        survey.ok(Subject.TOPICS, f"The topics exist: {', '.join(map(str, wanted))}.")


async def _as_bot(
    api: BotApi, sender: _Bot, bot: _Bot | None, target: TelegramTarget, survey: Survey
) -> None:
    if (bot and bot.id == sender.id) or sender.is_named(target.bot or ""):
        fix = "Make a second bot with /newbot at @BotFather, and put its token in TELEGRAM_SENDER_BOT_TOKEN."
        survey.fail(Subject.DISTINCT_BOTS, "The sender and the bot under test are the same bot.", fix)
        return
    survey.ok(Subject.DISTINCT_BOTS, "The sender and the bot under test are different bots.")
    fix = "Turn on Bot-to-Bot Communication Mode for both bots at @BotFather."
    survey.warn(Subject.BOT_TO_BOT, "Whether the bots may hear each other shows only by sending.", fix)
    if not target.group:
        _no_group(survey)
        return
    group = await _ask(api, "getChat", chat_id=target.group)
    own = await _member(api, group, sender.id) if group else None
    join = f"Check the group's id, and add it: https://t.me/{sender.name}?startgroup=true"
    _judge_seat("The sender", own, Subject.SENDER_MEMBERSHIP, Subject.SENDER_PERMISSIONS, join, survey)
    if not (group and own):
        return
    survey.chats.append(
        ListedChat("forum" if group.get("is_forum") else "group", group["id"], group.get("title", ""))
    )
    if sender.privacy_mode or not own.admin:
        detail = "The sender hears all that another bot says only as an admin with privacy mode off."
        report = survey.fail if sender.privacy_mode and not own.admin else survey.warn
        report(Subject.SENDER_PRIVACY_MODE, detail, "Make it an admin, and use /setprivacy at @BotFather.")
    if not bot and target.bot and (chat := await _ask(api, "getChat", chat_id=target.bot)):
        bot = _Bot(chat["id"], chat.get("username", target.bot), None)
    if bot:
        _judge_bot(bot, await _member(api, group, bot.id), survey)
    else:
        survey.warn(
            Subject.BOT_MEMBERSHIP, "The bot under test cannot be looked up.", "Set TELEGRAM_BOT_TOKEN."
        )
    if _judge_forum(bool(group.get("is_forum")), target, survey):
        survey.warn(Subject.TOPICS, "A bot cannot list topics.", "Compare the ids with the topics' links.")


async def _ask(api: BotApi, method: str, **params: object) -> Json | None:
    with suppress(CallRefused):
        return dict(await api.call(method, params))
    return None


async def _member(api: BotApi, group: Json, user_id: int) -> _Seat | None:
    member = await _ask(api, "getChatMember", chat_id=group["id"], user_id=user_id)
    if not member or member["status"] in ("left", "kicked") or member.get("is_member") is False:
        return None
    if member["status"] in ("creator", "administrator"):
        return _Seat(admin=True)
    grants = (member, group.get("permissions") or {})
    return _Seat(False, tuple(name for name, _, key in _RIGHTS if any(g.get(key) is False for g in grants)))
