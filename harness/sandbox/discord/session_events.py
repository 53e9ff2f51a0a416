"""What the gateway tells a session of its own accord, and in answer to its commands."""

from collections.abc import Callable

from harness.sandbox.discord import shapes
from harness.sandbox.discord.bits import Intent
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.events import Hub, Session
from harness.sandbox.discord.forms import Form, present
from harness.sandbox.discord.model import Member
from harness.sandbox.discord.world import time_of

MOST_BYTES = 4096
"""In one payload from a client."""


def _presences(hub: Hub, session: Session, members: list[Member]) -> list[Json]:
    known = hub.presences if Intent.GUILD_PRESENCES in session.intents else {}
    return [known[member.user.id] for member in members if member.user.id in known]


def _guild(hub: Hub, session: Session, own: Member) -> Json:
    world, user = hub.world, session.user
    everybody = world.members()
    # Without the presence intent Discord lists only the bot itself, and the rest must be asked for.
    listed = everybody if Intent.GUILD_PRESENCES in session.intents else [own]
    return shapes.guild(world) | {
        "joined_at": shapes.timestamp(time_of(user.id)),
        "large": False,
        "unavailable": False,
        "member_count": len(everybody),
        "members": [shapes.member(member) for member in listed],
        "channels": [shapes.channel(world, channel, user) for channel in world.guild_channels()],
        "threads": shapes.active_threads(world, user),
        "presences": _presences(hub, session, listed),
        "voice_states": [],
        "stage_instances": [],
        "guild_scheduled_events": [],
        "soundboard_sounds": [],
    }


def greet(hub: Hub, session: Session, identify: Form, version: int) -> None:
    world, user = hub.world, session.user
    member = world.member(user.id) if session.gets_guild else None
    ready = {
        "v": version,
        "user": shapes.own_user(user),
        "guilds": [{"id": str(world.guild_id), "unavailable": True}] if member else [],
        "session_id": session.id,
        "session_type": "normal",
        "resume_gateway_url": world.gateway_url,
        "application": {"id": str(user.id), "flags": shapes.application_flags(world, user)},
        "private_channels": [],
        "relationships": [],
        "presences": [],
        "user_settings": {},
        "_trace": ["sandbox"],
    }
    session.dispatch("READY", ready | present(shard=identify.data.get("shard")))
    if member and Intent.GUILDS in session.intents:
        session.dispatch("GUILD_CREATE", _guild(hub, session, member))
    _set_presence(hub, session, identify.child("presence") or Form({}))


def _set_presence(hub: Hub, session: Session, form: Form) -> None:
    status = (form.text("status", MOST_BYTES) or "online").replace("invisible", "offline")
    presence = hub.guild | {
        "user": {"id": str(session.user.id)},
        "status": status,
        "client_status": {} if status == "offline" else {"web": status},
        "activities": [
            present(
                name=activity.text("name", MOST_BYTES) or "",
                type=activity.integer("type", least=-1) or 0,
                state=activity.text("state", MOST_BYTES),
                url=activity.text("url", MOST_BYTES),
                created_at=int(hub.world.now() * 1000),
            )
            for activity in form.children("activities", MOST_BYTES)
        ],
    }
    hub.presences[session.user.id] = presence
    if hub.world.member(session.user.id):
        hub.publish("PRESENCE_UPDATE", Intent.GUILD_PRESENCES, None, presence)


def _ids(value: object) -> list[str]:
    return [str(id) for id in (value if isinstance(value, list) else [value])]


def _send_members(hub: Hub, session: Session, form: Form) -> None:
    world = hub.world
    if str(world.guild_id) not in _ids(form.data.get("guild_id")) or not world.member(session.user.id):
        return
    members, missing = world.members(), None
    if (wanted := form.data.get("user_ids")) is not None:
        members = [member for member in members if str(member.user.id) in _ids(wanted)]
        missing = [id for id in _ids(wanted) if id not in {str(member.user.id) for member in members}]
    elif query := form.text("query", MOST_BYTES):
        members = [member for member in members if member.is_called(query)][: form.integer("limit") or 100]
    elif Intent.GUILD_MEMBERS not in session.intents:
        members = []
    chunk = present(
        members=[shapes.member(member) for member in members],
        chunk_index=0,
        chunk_count=1,
        not_found=missing,
        nonce=form.text("nonce", MOST_BYTES),
        presences=_presences(hub, session, members) if form.flag("presences") else None,
    )
    session.dispatch("GUILD_MEMBERS_CHUNK", hub.guild | chunk)


def _send_sounds(hub: Hub, session: Session, form: Form) -> None:
    session.dispatch("SOUNDBOARD_SOUNDS", hub.guild | {"soundboard_sounds": []})


def _join_voice(hub: Hub, session: Session, form: Form) -> None:
    if session.user is hub.world.bot and form.snowflake("channel_id"):
        hub.world.refuse("gateway: Update Voice State", "the sandbox does not implement voice", None, True)


COMMANDS: dict[int, Callable[[Hub, Session, Form], None]] = {
    3: _set_presence,
    4: _join_voice,
    8: _send_members,
    31: _send_sounds,
}
"""By opcode: what a client may send once it has identified."""
