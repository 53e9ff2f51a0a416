"""Whether two Discord bots are set up for a run. Asks over REST, and posts no message."""

from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from harness.core.reasons import Reason
from harness.drivers.calls import CallRefused
from harness.drivers.discord.application import has_content_intent
from harness.drivers.discord.permissions import Permission, permissions_in
from harness.drivers.discord.rest import Rest, open_rest
from harness.drivers.discord.rooms import THREAD_TYPES
from harness.drivers.discord.target import look_up
from harness.drivers.findings import ListedChat, Subject, Survey
from harness.drivers.settings import DiscordSettings, DiscordTarget
from harness.drivers.tasks import together
from harness.drivers.web import Json, ask_time
from harness.errors import InputError
from harness.redact import Secret

_PORTAL = "https://discord.com/developers/applications"
_KINDS = {0: "channel", 5: "channel", 15: "forum"}
_MOST_SERVERS = 20
_TALKING = (
    Permission.VIEW_CHANNEL
    | Permission.SEND_MESSAGES
    | Permission.READ_MESSAGE_HISTORY
    | Permission.SEND_MESSAGES_IN_THREADS
    | Permission.ATTACH_FILES
    | Permission.ADD_REACTIONS
)


@dataclass(frozen=True, slots=True)
class _Role:
    title: str
    variable: str
    token: Subject
    intent: Subject
    membership: Subject
    permissions: Subject
    without_intent: str
    needs: Permission
    wants: Permission


_RESPONDER = _Role(
    "The bot under test",
    "DISCORD_BOT_TOKEN",
    Subject.BOT_TOKEN,
    Subject.BOT_CONTENT_INTENT,
    Subject.BOT_MEMBERSHIP,
    Subject.BOT_PERMISSIONS,
    "it cannot read a message that does not mention it",
    needs=_TALKING | Permission.EMBED_LINKS,
    wants=Permission.CREATE_PUBLIC_THREADS,
)
_SENDER = _Role(
    "The sender",
    "DISCORD_SENDER_BOT_TOKEN",
    Subject.SENDER_TOKEN,
    Subject.SENDER_CONTENT_INTENT,
    Subject.SENDER_MEMBERSHIP,
    Subject.SENDER_PERMISSIONS,
    "every answer would look empty to it",
    needs=_TALKING | Permission.CREATE_PUBLIC_THREADS,
    wants=Permission.MANAGE_THREADS,
)


@dataclass(frozen=True, slots=True)
class _Bot:
    role: _Role
    rest: Rest
    user: Json
    application: Json
    servers: list[Json]


async def inspect(settings: DiscordSettings, survey: Survey) -> None:
    tokens = [(_RESPONDER, settings.bot_token), (_SENDER, settings.sender_token)]
    async with AsyncExitStack() as stack:
        bots = [
            bot
            for role, token in tokens
            if token and (bot := await _sign_in(stack, settings, role, token, survey))
        ]
        if not bots:
            return
        if len(bots) == 2 and not _differ(bots, survey):
            bots.pop()
        for bot in bots:
            _intent(bot, survey)
        if not settings.bot_token:
            survey.warn(
                Subject.BOT_CONTENT_INTENT,
                "Without its token, the Message Content Intent of the bot under test cannot be checked.",
                "Set DISCORD_BOT_TOKEN.",
            )
        await _places(bots, settings.target, survey)
        await ask_time(survey, f"{bots[0].rest.url}/gateway")


async def _sign_in(
    stack: AsyncExitStack, settings: DiscordSettings, role: _Role, token: Secret, survey: Survey
) -> _Bot | None:
    rest = await stack.enter_async_context(open_rest(token, settings.api_url, paced=settings.paced))
    try:
        user = await rest.get("/users/@me")
    except CallRefused as refusal:
        if refusal.reason is not Reason.AUTH_FAILED:
            raise
        fix = f"At {_PORTAL} open the application, Bot, Reset Token, and put the new one in {role.variable}."
        survey.fail(role.token, f"{role.title} has a token that Discord refuses.", fix)
        return None
    survey.ok(role.token, f"{role.title} is {user['username']} ({user['id']}).")
    return _Bot(
        role, rest, user, *await together(rest.get("/applications/@me"), rest.get("/users/@me/guilds"))
    )


def _differ(bots: list[_Bot], survey: Survey) -> bool:
    if bots[0].user["id"] != bots[1].user["id"]:
        survey.ok(Subject.DISTINCT_BOTS, "The sender and the bot under test are different bots.")
        return True
    survey.fail(
        Subject.DISTINCT_BOTS,
        "The sender and the bot under test are the same bot.",
        f"Create a second application at {_PORTAL}, and put its bot's token in {_SENDER.variable}.",
    )
    return False


def _intent(bot: _Bot, survey: Survey) -> None:
    if has_content_intent(bot.application):
        survey.ok(bot.role.intent, f"{bot.role.title} has the Message Content Intent.")
        return
    survey.fail(
        bot.role.intent,
        f"{bot.role.title} lacks the Message Content Intent, so {bot.role.without_intent}.",
        f"Turn it on under Privileged Gateway Intents at {_PORTAL}/{bot.application['id']}/bot",
    )


def _invite(role: _Role, application_id: object, server: object = None) -> str:
    query = {
        "client_id": application_id,
        "scope": "bot applications.commands" if role is _RESPONDER else "bot",
        "permissions": int(role.needs | role.wants),
        **({"guild_id": server} if server else {}),
    }
    return f"https://discord.com/oauth2/authorize?{urlencode(query, quote_via=quote)}"


async def _places(bots: list[_Bot], target: DiscordTarget, survey: Survey) -> None:
    listed = await _list(bots, target, survey)
    wanted = target.channel_id or next(iter(target.threads), None)
    channel = (listed.get(wanted) or await _channel(bots, wanted)) if wanted else None
    if channel and channel["type"] in THREAD_TYPES:
        channel = listed.get(int(channel["parent_id"])) or await _channel(bots, channel["parent_id"])
    if channel and channel.get("guild_id"):
        for bot in bots:
            await _access(bot.role, bot.user["id"], bot.application["id"], bot.rest, channel, survey)
        if target.bot_id and all(bot.role is _SENDER for bot in bots):
            await _access(_RESPONDER, target.bot_id, target.bot_id, bots[0].rest, channel, survey)
    elif not channel:
        _unplaced(bots, wanted, target.guild_id, survey)
    if not (wanted or target.dm_channel_id or target.dm_recipient_id):
        fix = (
            "Pick one from the list; pass --channel-id, or set `channel_id` under [discord] in harness.toml."
        )
        survey.warn(Subject.TARGET, "No channel is named, so permissions were not checked.", fix)
    elif not survey.failed:
        await _as_a_run_would(bots, target, survey)


async def _list(bots: list[_Bot], target: DiscordTarget, survey: Survey) -> dict[int, Json]:
    """A server lists even the channels that the bot may not view."""
    servers = {server["id"]: (server, bot.rest) for bot in bots for server in bot.servers}
    named_first = sorted(servers.values(), key=lambda pair: int(pair[0]["id"]) != target.guild_id)
    found: dict[int, Json] = {}
    for index, (server, rest) in enumerate(named_first):
        server_id = int(server["id"])
        survey.chats.append(ListedChat("server", server_id, server["name"]))
        if index >= _MOST_SERVERS:
            continue
        channels = await rest.get(f"/guilds/{server_id}/channels")
        threads = (await rest.get(f"/guilds/{server_id}/threads/active"))["threads"]
        found |= {int(each["id"]): {**each, "guild_id": server["id"]} for each in channels + threads}
        for channel in sorted(channels, key=lambda each: each.get("position", 0)):
            if kind := _KINDS.get(channel["type"]):
                survey.chats.append(ListedChat(kind, int(channel["id"]), f"#{channel['name']}", server_id))
                survey.chats += [
                    ListedChat("thread", int(thread["id"]), thread["name"], int(channel["id"]))
                    for thread in sorted(threads, key=lambda each: int(each["id"]))
                    if thread["parent_id"] == channel["id"]
                ]
    return found


async def _channel(bots: list[_Bot], channel_id: object) -> Json | None:
    for bot in bots:
        with suppress(CallRefused):
            return dict(await bot.rest.get(f"/channels/{channel_id}"))
    return None


def _unplaced(bots: list[_Bot], wanted: int | None, server: int | None, survey: Survey) -> None:
    """With no channel to go by, all that shows is whether each bot is in a server at all."""
    for bot in bots:
        if not any(server in (None, int(each["id"])) for each in bot.servers):
            where = f"the server {server}" if server else "any server"
            invite = _invite(bot.role, bot.application["id"], server)
            survey.fail(
                bot.role.membership, f"{bot.role.title} is not a member of {where}.", f"Invite it: {invite}"
            )
    if wanted:
        invites = " and ".join(_invite(bot.role, bot.application["id"], server) for bot in bots)
        survey.fail(
            Subject.TARGET,
            f"The channel {wanted} does not exist, or is in a server that no bot is a member of.",
            f"Pick a channel from the list, or invite the bots there: {invites}",
        )


async def _access(
    role: _Role, user_id: int | str, application_id: int | str, rest: Rest, channel: Json, survey: Survey
) -> None:
    invite, name = _invite(role, application_id, channel["guild_id"]), f"#{channel['name']}"
    try:
        granted = await permissions_in(rest, channel, int(user_id))
    except CallRefused as refusal:
        if refusal.status not in (403, 404):
            raise
        detail = f"{role.title} is not a member of the server that has {name}."
        survey.fail(role.membership, detail, f"Invite it: {invite}")
        return
    survey.ok(role.membership, f"{role.title} is a member of the server.")
    missing = [each for each in role.needs | role.wants if each not in granted]
    if not missing:
        survey.ok(role.permissions, f"{role.title} has the permissions that it needs in {name}.")
        return
    if Permission.VIEW_CHANNEL in missing:
        missing = [Permission.VIEW_CHANNEL]  # Without it every other one reads as missing too.
    names = ", ".join(str(each.name).replace("_", " ").title().replace(" In ", " in ") for each in missing)
    (survey.fail if any(each in role.needs for each in missing) else survey.warn)(
        role.permissions,
        f"{role.title} lacks permissions in {name}: {names}.",
        f"Allow them under Edit Channel, Permissions; or, if the channel does not deny them, open {invite}",
    )


async def _as_a_run_would(bots: list[_Bot], target: DiscordTarget, survey: Survey) -> None:
    rests = {bot.role: bot.rest for bot in bots}
    try:
        found = await look_up(target, rests.get(_RESPONDER), rests.get(_SENDER))
    except InputError as error:
        survey.fail(Subject.TARGET, error.cause, error.fix)
        return
    if found.dm_refusal:
        survey.fail(Subject.TARGET, found.dm_refusal.cause, found.dm_refusal.fix)
    else:
        survey.ok(Subject.TARGET, f"Found {', '.join(found.names.values())}.")
