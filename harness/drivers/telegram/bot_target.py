"""Looking up the configured bot and group as a second bot, before anything is sent."""

from dataclasses import dataclass

from harness.core.reasons import Reason
from harness.core.values import Lane, Place
from harness.drivers.calls import CallRefused, entering
from harness.drivers.settings import TelegramSettings
from harness.drivers.telegram.botapi import BotApi, open_bot_api
from harness.drivers.telegram.common import bare_id, group_lane, require_bot, topics_of
from harness.drivers.web import Json
from harness.errors import Blocked, InputError

NEW_TOKEN = "Get the current token from @BotFather."

_ADMINS = ("creator", "administrator")
_ABSENT = ("left", "kicked")


@dataclass(frozen=True, slots=True)
class SecondBotPeers:
    me: Json
    bot: Json
    group: Json | None
    lanes: tuple[Lane, ...]
    can_create_topics: bool

    @property
    def private(self) -> frozenset[str]:
        parties = filter(None, (self.me, self.bot, self.group))
        known = [each for it in parties for each in (it["id"], bare_id(it["id"]), it.get("username"))]
        return frozenset(map(str, filter(None, [*known, *(lane.thread for lane in self.lanes)])))


async def look_up(api: BotApi, settings: TelegramSettings) -> SecondBotPeers:
    target = settings.target
    name = require_bot(target)
    me = await api.call("getMe")
    if name in _names(me):
        raise InputError(
            "The Telegram sender is the bot under test, and a bot cannot check itself.",
            "Make a second bot with @BotFather, and use its token for the sender.",
        )
    group, member = await _group(api, target.group, me) if target.group else (None, {})
    bot = await _bot(api, settings, name, group)
    lanes = [Lane(Place.DM, bot["id"])]
    if group:
        if topics_of(target) and not group.get("is_forum"):
            raise InputError(
                f'The Telegram group "{group["title"]}" has no topics.',
                "Turn on Topics in the group's settings, or leave out --topic.",
            )
        lanes += [group_lane(group["id"], topic) for topic in (None, *topics_of(target))]
    can_create = bool(group and group.get("is_forum") and member.get("can_manage_topics"))
    return SecondBotPeers(me, bot, group, tuple(lanes), can_create)


def _names(user: Json) -> tuple[str, str]:
    return str(user["id"]), f"@{user.get('username', '').lower()}"


async def _ask(api: BotApi, method: str, **params: object) -> Json | None:
    """None if Telegram does not know what was asked about."""
    try:
        return dict(await api.call(method, params))
    except CallRefused as refusal:
        if refusal.status in (400, 403):
            return None
        raise


async def _group(api: BotApi, name: str, me: Json) -> tuple[Json, Json]:
    group = await _ask(api, "getChat", chat_id=name)
    if group is None or group["type"] not in ("group", "supergroup"):
        raise InputError(
            f"The second Telegram bot is in no group {name}.",
            "Add it to the group, or correct the group's id.",
        )
    member = await _ask(api, "getChatMember", chat_id=group["id"], user_id=me["id"])
    if member is None or member["status"] in _ABSENT:
        raise Blocked(Reason.MISSING_PERMISSION, f"The second bot is not in {name}.", "Add it to the group.")
    if member["status"] not in _ADMINS and not me.get("can_read_all_group_messages"):
        raise Blocked(
            Reason.MISSING_PERMISSION,
            "The second bot has privacy mode on, so it would miss every answer that is not a reply to it.",
            "Make it an admin of the group; or turn privacy mode off with @BotFather and add it again.",
        )
    return group, member


async def _bot(api: BotApi, settings: TelegramSettings, name: str, group: Json | None) -> Json:
    if settings.bot_token:
        async with open_bot_api(
            settings.bot_token, settings.api_url, test_server=settings.target.test_server
        ) as own:
            with entering("The Telegram token of the bot under test", NEW_TOKEN):
                bot: Json = await own.call("getMe")
        if name not in _names(bot):
            raise InputError(
                f"The Telegram token of the bot under test belongs to @{bot['username']}, not to {name}.",
                "Correct the token or --bot.",
            )
        return bot
    if group and not name.startswith("@"):
        member = await _ask(api, "getChatMember", chat_id=group["id"], user_id=name)
        found = member and member["user"]
    else:
        found = await _ask(api, "getChat", chat_id=name)
    if not found or found.get("type", "private") != "private" or not found.get("username"):
        raise InputError(
            f"The second Telegram bot cannot find the bot {name}.",
            "Check the spelling. Failing that, give its numeric id, or set TELEGRAM_BOT_TOKEN to its token.",
        )
    return dict(found)
