"""Messages as JSON. What a bot gets depends on who it is and on its Message Content Intent."""

import re

from harness.sandbox.discord import cdn, shapes
from harness.sandbox.discord.bits import Flag, InteractionType
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Interaction, Message, User
from harness.sandbox.discord.world import World, time_of

_IN_A_SNAPSHOT = (
    "type content embeds attachments components timestamp edited_timestamp flags mentions mention_roles"
)
_POST_ON_X = re.compile(r"(?<![<`])https://(?:x|twitter)\.com/(\w+/status/\d+)")


def emoji(name: str) -> Json:
    """A custom one is held as `name:id`."""
    name, _, id = name.partition(":")
    return {"id": id or None, "name": name}


def integration_owners(world: World, interaction: Interaction) -> Json:
    return {"0": "0" if interaction.channel.is_dm else str(world.guild_id)}


def _metadata(world: World, interaction: Interaction) -> Json:
    pressed = interaction.source if interaction.type is InteractionType.COMPONENT else None
    return present(
        id=str(interaction.id),
        type=interaction.type,
        user=shapes.user(interaction.user),
        authorizing_integration_owners=integration_owners(world, interaction),
        interacted_message_id=str(pressed.id) if pressed else None,
        triggering_interaction_metadata=interaction.trigger and _metadata(world, interaction.trigger),
    )


def _answer_to(world: World, found: Message, interaction: Interaction) -> Json:
    shape: Json = {"application_id": str(world.bot.id), "interaction_metadata": _metadata(world, interaction)}
    if interaction.original and interaction.original is not found:
        shape["interaction_metadata"]["original_response_message_id"] = str(interaction.original.id)
    elif interaction.type is InteractionType.COMMAND and not world.switches.omit_command_name:
        shape["interaction"] = {
            "id": str(interaction.id),
            "type": interaction.type,
            "name": interaction.name,
            "user": shapes.user(interaction.user),
        }
    return shape


def _previews(content: str) -> list[Json]:
    """Discord's preview of a post on X has the type of a bot's own embed, and another host than the link."""
    return [
        {"type": "rich", "url": f"https://twitter.com/{path}", "description": "The words of a previewed post"}
        for path in _POST_ON_X.findall(content)[:5]
    ]


def _content(world: World, found: Message, viewer: User, has_intent: bool) -> Json:
    if not (has_intent or found.channel.is_dm or found.author is viewer or viewer in found.mentions.users):
        return {"content": "", "embeds": [], "attachments": [], "components": []}
    body = found.body
    return present(
        content=body.content,
        embeds=[] if body.flags & Flag.SUPPRESS_EMBEDS else [*body.embeds, *_previews(body.content)],
        attachments=[cdn.describe(world, file) for file in body.attachments if file.id not in body.embedded],
        components=list(body.components),
        poll=body.poll
        and body.poll | {"results": body.poll["results"] | {"answer_counts": _counts(found, viewer)}},
        message_snapshots=found.snapshot and [{"message": found.snapshot}],
    )


def _counts(found: Message, viewer: User) -> list[Json]:
    return [
        {"id": id, "count": len(users), "me_voted": viewer in users}
        for id, users in found.votes.items()
        if users
    ]


def snapshot(world: World, found: Message) -> Json:
    """What a forward keeps of a message, which leaves out its author."""
    whole = _basic(world, found, found.author, has_intent=True)
    return found.snapshot or {key: whole[key] for key in _IN_A_SNAPSHOT.split()}


def _basic(world: World, found: Message, viewer: User, has_intent: bool) -> Json:
    thread = world.channels.get(found.id)
    flags = found.body.flags & ~Flag.EPHEMERAL if world.reveals(found, viewer) else found.body.flags
    shape: Json = {
        "id": str(found.id),
        "type": found.type,
        "channel_id": str(found.channel.id),
        "author": shapes.user(found.author),
        **_content(world, found, viewer, has_intent),
        "mentions": [shapes.user(who) for who in found.mentions.users],
        "mention_roles": [str(id) for id in found.mentions.roles],
        "mention_everyone": found.mentions.everyone,
        "timestamp": shapes.timestamp(time_of(found.id)),
        "edited_timestamp": shapes.optional_timestamp(found.edited),
        "flags": flags | (Flag.HAS_THREAD if thread else 0),
        "pinned": found.id in found.channel.pins,
        "tts": found.body.tts,
        **present(
            webhook_id=shapes.optional_id(found.webhook),
            position=found.position,
            thread=shapes.channel(world, thread, viewer) if thread else None,
        ),
    }
    if found.reference:
        shape["message_reference"] = present(
            type=int(bool(found.snapshot)),
            channel_id=str(found.reference.channel.id),
            message_id=str(found.reference.id),
            guild_id=None if found.channel.is_dm else str(world.guild_id),
        )
    return shape | (_answer_to(world, found, found.interaction) if found.interaction else {})


def message(world: World, found: Message, viewer: User, has_intent: bool | None = None) -> Json:
    """`has_intent` is what a gateway session asked for. Over REST the application's setting decides."""
    if has_intent is None:
        has_intent = world.has_content_intent(viewer)
    shape = _basic(world, found, viewer, has_intent)
    if (earlier := found.reference) and found.type.shows_reference:
        hidden = earlier.deleted or (earlier.ephemeral and earlier.author is not viewer)
        shape["referenced_message"] = None if hidden else _basic(world, earlier, viewer, has_intent)
    if found.reactions:
        shape["reactions"] = [
            {
                "emoji": emoji(name),
                "count": len(users),
                "count_details": {"burst": 0, "normal": len(users)},
                "burst_colors": [],
                "me_burst": False,
                "me": viewer in users,
            }
            for name, users in found.reactions.items()
        ]
    return shape


def pushed(world: World, found: Message, viewer: User, has_intent: bool) -> Json:
    """With what the gateway adds. An ephemeral message travels as a DM does."""
    shape: Json = message(world, found, viewer, has_intent) | {"channel_type": found.channel.type}
    if found.channel.is_dm or (found.ephemeral and not world.reveals(found, viewer)):
        return shape
    for who, mention in zip(found.mentions.users, shape["mentions"], strict=True):
        if mentioned := world.member(who.id):
            mention["member"] = shapes.partial_member(mentioned)
    author = world.member(found.author.id)
    return shape | present(guild_id=str(world.guild_id), member=author and shapes.partial_member(author))
