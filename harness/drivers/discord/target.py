"""Looking up the configured bots and places before anything is sent."""

from dataclasses import dataclass, field

from harness.core.reasons import Reason
from harness.core.values import Lane, Place
from harness.drivers.calls import CallRefused, entering
from harness.drivers.discord.application import BOT_TOKEN, NEW_TOKEN, has_content_intent
from harness.drivers.discord.messages import Cast
from harness.drivers.discord.permissions import Permission, permissions_in
from harness.drivers.discord.rest import Rest
from harness.drivers.discord.rooms import MESSAGE_TYPES, THREAD_TYPES
from harness.drivers.settings import DiscordTarget
from harness.drivers.tasks import together
from harness.drivers.web import Json
from harness.errors import Blocked, InputError

SENDER_TOKEN = "The Discord token of the second bot"

_DM = 1
_TAKES_THREADS = 0
_NEEDED_FOR_THREADS = Permission.CREATE_PUBLIC_THREADS | Permission.SEND_MESSAGES_IN_THREADS
_COPY_ID = "Copy the id again (Developer Mode, then right-click), and check that the bot was invited there."


@dataclass(slots=True)
class DiscordPeers:
    cast: Cast
    application_id: int
    """Without the bot's token this is the bot's id, which differs only for an old application."""
    observer_id: int
    reads_content: bool
    private: set[str]
    names: dict[Lane, str] = field(default_factory=dict)
    """Every configured lane."""
    channel: Json | None = None
    """The server's channel, which holds the threads."""
    can_create_threads: bool = False
    dm_refusal: Blocked | None = None


async def look_up(target: DiscordTarget, responder: Rest | None, sender: Rest | None) -> DiscordPeers:
    found = await _bots(target, responder, sender)
    observer = sender or responder
    assert observer is not None
    await together(_server_places(found, target, observer), _dm(found, target, responder))
    if not found.names:
        raise InputError(
            "No Discord channel, thread or DM to check is configured.",
            "Pass a text channel to --channel-id, or set `channel_id` under [discord] in harness.toml.",
        )
    found.names = dict(sorted(found.names.items(), key=lambda item: list(Place).index(item[0].place)))
    found.private.update(str(part) for lane in found.names for part in (lane.chat, lane.thread) if part)
    return found


async def require_history(rest: Rest, channel: Json, observer_id: int) -> Permission:
    """Without this permission Discord answers with an empty history, not with an error."""
    permissions = await permissions_in(rest, channel, observer_id)
    if Permission.READ_MESSAGE_HISTORY not in permissions:
        raise Blocked(
            Reason.MISSING_PERMISSION,
            f"The bot that watches #{channel.get('name')} lacks the Read Message History permission there.",
        )
    return permissions


async def _identity(rest: Rest | None, credential: str) -> list[Json] | None:
    if rest is None:
        return None
    with entering(credential, NEW_TOKEN):
        return await together(rest.get("/users/@me"), rest.get("/applications/@me"))


async def _bots(target: DiscordTarget, responder: Rest | None, sender: Rest | None) -> DiscordPeers:
    bot, second = await together(_identity(responder, BOT_TOKEN), _identity(sender, SENDER_TOKEN))
    bot_id = int(bot[0]["id"]) if bot else target.bot_id
    if bot_id is None:
        raise InputError(
            "The Discord bot under test is not named.",
            "Pass --bot-id, or set DISCORD_BOT_TOKEN to its token.",
        )
    # An old application's id differs from its bot's, and people give either.
    application_id = int(bot[1]["id"]) if bot else bot_id
    if bot and target.bot_id not in (None, bot_id, application_id):
        raise InputError(
            f"{BOT_TOKEN} belongs to {bot[0]['username']} ({bot_id}), not to the bot {target.bot_id}.",
            "Correct the token or the bot's id.",
        )
    sender_id = int(second[0]["id"]) if second else None
    if sender_id == bot_id:
        raise InputError(
            "The Discord sender is the bot under test, and a bot cannot check itself.",
            "Create a second application, invite its bot, and use its token for the sender.",
        )
    user, application = second or bot
    if second and not has_content_intent(application):
        raise Blocked(
            Reason.MISSING_INTENT,
            f"The second bot, {user['username']}, lacks the Message Content Intent.",
        )
    private = {str(bot_id)}
    for account, owner in filter(None, (bot, second)):
        private |= {account["id"], account["username"], owner["id"]}
    cast = Cast(bot_id, sender_id)
    return DiscordPeers(cast, application_id, int(user["id"]), has_content_intent(application), private)


async def _channel(rest: Rest, channel_id: int, kind: str) -> Json:
    try:
        return dict(await rest.get(f"/channels/{channel_id}"))
    except CallRefused as refusal:
        if refusal.status in (400, 404):
            raise InputError(f"Discord knows no {kind} with the id {channel_id}.", _COPY_ID) from None
        if refusal.status == 403:
            raise Blocked(
                Reason.MISSING_PERMISSION,
                f"The bot that watches cannot see the {kind} {channel_id}.",
                "Invite it and give it View Channel there; `harness preflight` prints the link.",
            ) from None
        raise


async def _server_places(found: DiscordPeers, target: DiscordTarget, rest: Rest) -> None:
    wanted = dict.fromkeys(target.threads, "thread")
    if target.channel_id:
        wanted = {target.channel_id: "channel", **wanted}
    if not wanted:
        return
    places = await together(*(_channel(rest, *each) for each in wanted.items()))
    first = places[0]
    if not first.get("guild_id"):
        raise InputError(f"The Discord channel {first['id']} is a DM.", "Pass it as --dm-channel-id.")
    if target.guild_id not in (None, int(first["guild_id"])):
        raise InputError(f"The channel {first['id']} is not in the server {target.guild_id}.", _COPY_ID)
    is_thread = first["type"] in THREAD_TYPES
    found.channel = channel = await _channel(rest, int(first["parent_id"]), "channel") if is_thread else first
    for place in places:
        if place["type"] in THREAD_TYPES and place["parent_id"] == channel["id"]:
            found.names[Lane(Place.THREAD, int(channel["id"]), int(place["id"]))] = f"thread {place['name']}"
        elif int(place["id"]) in target.threads:
            raise InputError(f"{place['id']} is not a thread of #{channel['name']}.", _COPY_ID)
        elif place["type"] in MESSAGE_TYPES:
            found.names[Lane(Place.GROUP, int(place["id"]))] = f"#{place['name']}"
    if not any(lane.place is not Place.DM for lane in found.names):
        raise InputError(
            f"#{channel['name']} is a forum or a category, which takes no messages.",
            "Pass a text channel to --channel-id, or one of the forum's posts to --thread-id.",
        )
    permissions = await require_history(rest, channel, found.observer_id)
    found.can_create_threads = channel["type"] == _TAKES_THREADS and _NEEDED_FOR_THREADS in permissions
    found.private |= {channel["id"], channel["guild_id"]}


async def _dm(found: DiscordPeers, target: DiscordTarget, responder: Rest | None) -> None:
    recipient = target.dm_recipient_id
    if not (target.dm_channel_id or recipient):
        return
    if responder is None:
        raise InputError(
            f"{BOT_TOKEN} is missing, and only that token can see the bot's DMs.",
            "Set DISCORD_BOT_TOKEN, or remove the DM from the target.",
        )
    try:
        if target.dm_channel_id:
            channel = await _channel(responder, target.dm_channel_id, "DM")
        else:
            channel = await responder.request("POST", "/users/@me/channels", {"recipient_id": str(recipient)})
    except CallRefused as refusal:
        if refusal.reason is Reason.PROMPT_REFUSED:
            raise InputError(
                f"Discord cannot open a DM with {recipient}. {refusal.cause}", _COPY_ID
            ) from None
        # Only the cells that use the DM are blocked. The recipient's id stands in for the channel's.
        found.dm_refusal = refusal
        channel = {"id": target.dm_channel_id or recipient, "type": _DM}
    if channel["type"] != _DM:
        raise InputError(f"The Discord channel {channel['id']} is not a DM.", "Pass it as --channel-id.")
    found.names[Lane(Place.DM, int(channel["id"]))] = "the DM with the bot"
    found.private.update(user[key] for user in channel.get("recipients", ()) for key in ("id", "username"))
