"""What the local Discord answers, and where it is known to differ. The docs are made from this."""

from harness.sandbox.discord.routes import (
    bans,
    channels,
    commands,
    emojis,
    guilds,
    interactions,
    invites,
    messages,
    polls,
    reactions,
    threads,
    users,
    webhooks,
)

GROUPS = tuple(
    module.routes
    for module in (
        users,
        emojis,
        guilds,
        bans,
        invites,
        channels,
        threads,
        messages,
        reactions,
        polls,
        commands,
        interactions,
        webhooks,
    )
)

_GATEWAY = [
    "Identify, with intents and shards",
    "Heartbeat",
    "Resume",
    "Reconnect, in an `outage` step",
    "Update Presence",
    "Request Guild Members",
    "Request Soundboard Sounds",
    "compress=zlib-stream",
    "compress=zstd-stream",
]
_CDN = ["GET /attachments/{channel_id}/{attachment_id}/{filename}", "GET /embed/avatars/{index}.png"]

DIFFERENCES: list[str] = [
    "There is one server. It has no voice, stickers or emoji of its own, and a poll's end is not announced.",
    "A member who was kicked is back, unseen, for their next step. A ban or a timeout lasts until the bot "
    "lifts it, its time is up, or a `join` step brings in a new member. A bot that leaves the server "
    "stays out.",
    "The server starts with no forum, but the bot can make one and post in it. No step posts there, and "
    "nobody joins by an invite.",
    "The audit log has kicks, bans, and changes to members, roles and channels. Only the entries about "
    "members say what changed.",
    "The limits of a request's top-level fields are tested against Discord's OpenAPI description. Some "
    "fields are checked and then ignored, such as a channel's bitrate and a webhook's `thread_name`.",
    "All three privileged intents are on, unless a switch turns one off.",
    "Commands that the bot registers for any other guild id are accepted and can be run in the sandbox's "
    "server, so a bot that names its own test server starts. Discord would answer 50001.",
    "A call that is not implemented gets 400 with code 0, whether or not Discord has it.",
    "An interactions endpoint must be on loopback, may use plain HTTP, and must answer in JSON. It is "
    "verified before the checks start, and not when it is set.",
    "In a message, only a menu with options of its own can be chosen from. A file for a command or a modal "
    "is made of the text that is given for it.",
    "The person owns the server and the applications, so every command is open to them. A command that "
    "the other member may not use never reaches the bot.",
    "Only a link to a post on X gets a preview, a made-up one. Pictures in embeds are not fetched or "
    "measured.",
    "Rate limits apply only with the `rate-limits` switch. Discord publishes only the global one; the "
    "sandbox allows each route 5 writes or 5 readings of history in 5 s, 5 other reads a second, "
    "or 4 `PUT` calls a second.",
    "Threads never archive by themselves, and identifies are not counted.",
    "A 50035 answer names only the first fault in the body. Where Discord documents no wording or inner "
    "code for a fault, the sandbox's may differ.",
    "The inner codes of a 50035 answer are names, as in Discord's reference. Its OpenAPI description, which "
    "every answer is otherwise tested against, calls them integers.",
    "The rules for file names and the statuses that go with 50007 follow reports, not documentation.",
    "The gateway speaks JSON only, and a resume replays at most 2,000 events.",
    "API v9 is served as v10, except that it needs no Message Content Intent in its identify. The deprecated "
    "v6 to v8, which discord.py 1 and discord.js 12 speak, are refused.",
    "The notices of the threads that the server starts with can be fetched by id, but are not in the "
    "channel's history.",
    "The `User-Agent` header is not checked.",
]


def supported() -> dict[str, list[str]]:
    rest = {group.title: [str(route) for route in group.all] for group in GROUPS}
    return rest | {"Gateway": _GATEWAY, "CDN": _CDN}
