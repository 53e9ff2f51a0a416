"""Gateway sessions, and which of them an event reaches."""

import asyncio
import json
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from harness.core.outages import Outage
from harness.sandbox.discord.bits import Intent
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.faults import HOLD_BACK, Faults
from harness.sandbox.discord.model import Channel, User
from harness.sandbox.discord.world import World
from harness.sandbox.outages import Outages

_REPLAYABLE = 2000
_IN_A_DM = {
    Intent.GUILD_MESSAGES: Intent.DIRECT_MESSAGES,
    Intent.GUILD_MESSAGE_REACTIONS: Intent.DIRECT_MESSAGE_REACTIONS,
    Intent.GUILD_MESSAGE_POLLS: Intent.DIRECT_MESSAGE_POLLS,
    Intent.GUILD_MESSAGE_TYPING: Intent.DIRECT_MESSAGE_TYPING,
}


class Link(Protocol):
    def send(self, frame: str) -> None: ...

    def close(self, code: int) -> None: ...

    def cut(self) -> None:
        """End the connection with no closing frame, once what was sent has gone out."""

    def meet(self, outage: Outage) -> None: ...


@dataclass(slots=True, eq=False)
class Session:
    """Outlives its connection, and keeps what a resume replays."""

    user: User
    intents: Intent
    gets_guild: bool
    gets_dms: bool
    link: Link | None
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    sequence: int = 0
    backlog: deque[str] = field(default_factory=lambda: deque(maxlen=_REPLAYABLE))
    caught_up: bool = False
    """The client has read READY and the guild."""

    def dispatch(self, name: str, data: Json) -> None:
        self.sequence += 1
        frame = json.dumps({"t": name, "s": self.sequence, "op": 0, "d": data}, separators=(",", ":"))
        self.backlog.append(frame)
        if self.link:
            self.link.send(frame)


Payload = Json | Callable[[Session], Json]


class Hub:
    def __init__(self, world: World) -> None:
        self.world = world
        self.faults = Faults(world)
        self.outages = Outages()
        self.sessions: dict[str, Session] = {}
        self.presences: dict[int, Json] = {}
        self.bot_last_active = 0.0
        """On the monotonic clock."""

    def publish(
        self,
        name: str,
        intent: Intent | None,
        channel: Channel | None,
        payload: Payload,
        only: User | None = None,
    ) -> None:
        """To each session with the intent that sees the channel, or with `only` to that user's alone."""
        private = intent is Intent.DIRECT_MESSAGES or bool(channel and channel.is_dm)
        if intent and private:
            intent = _IN_A_DM.get(intent, intent)
        for session in list(self.sessions.values()):
            user = session.user
            if only:
                entitled = user is only
            else:
                entitled = self.world.sees(user, channel) if channel else bool(self.world.member(user.id))
            on_shard = session.gets_dms if private else session.gets_guild
            if entitled and on_shard and (not intent or intent in session.intents):
                self._push(session, name, payload(session) if callable(payload) else payload)

    def where(self, channel: Channel) -> Json:
        return {"channel_id": str(channel.id)} | ({} if channel.is_dm else self.guild)

    @property
    def guild(self) -> Json:
        return {"guild_id": str(self.world.guild_id)}

    def _push(self, session: Session, name: str, data: Json) -> None:
        faults, switches, user = self.faults, self.world.switches, session.user
        later = asyncio.get_running_loop().call_later
        if faults.revoked(user):
            if session.link:
                session.link.close(4004)
            self.sessions.pop(session.id, None)
            return
        dropped = faults.strikes(user, "drop push", switches.drop)
        if dropped and faults.strikes(user, "drop push before", 0.5):
            self._cut(session)
        if faults.strikes(user, "reorder push", switches.reorder):
            later(HOLD_BACK, session.dispatch, name, data)
        else:
            session.dispatch(name, data)
        if faults.strikes(user, "redeliver", switches.redeliver):
            later(2 * HOLD_BACK, session.dispatch, name, data)
        if dropped:
            self._cut(session)

    def _cut(self, session: Session) -> None:
        if session.link:
            session.link.cut()
            session.link = None

    def drop_connections(self) -> None:
        for session in self.sessions.values():
            if self.faults.meets(session.user):
                self._cut(session)

    def begin_outage(self, outage: Outage) -> None:
        self.outages.begin(outage)
        for session in self.sessions.values():
            if session.user is self.world.bot and session.link:
                session.link.meet(outage)

    def forget(self, user: User) -> None:
        for session in list(self.sessions.values()):
            if session.user is user:
                self._cut(session)
                del self.sessions[session.id]
        self.presences.pop(user.id, None)
