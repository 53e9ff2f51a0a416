"""A route, and the call that its handler is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.sandbox.discord import message_shapes
from harness.sandbox.discord.bits import AuditAction, Intent, Permission
from harness.sandbox.discord.errors import ApiError, Code, Json, Unimplemented
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import Channel, Message, Upload, User
from harness.sandbox.discord.world import World


@dataclass(frozen=True, slots=True)
class Call:
    hub: Hub
    user: User
    """For a route that takes a token in its path, the owner of that token."""
    path: Form
    query: Form
    body: object
    uploads: Sequence[Upload]
    by_driver: bool = False
    """The harness is reading with this user's token."""
    reason: str = ""
    """For the audit log."""

    @property
    def world(self) -> World:
        return self.hub.world

    @property
    def form(self) -> Form:
        return Form({} if self.body is None else self.body)

    def only(self, *fields: str) -> None:
        """Refuse to set any other field, sooner than seem to have done it."""
        if others := [key for key, value in self.form.data.items() if value and key not in fields]:
            raise Unimplemented(f"setting {others[0][:40]}")

    def id(self, name: str) -> int:
        return self.path.need_snowflake(name)

    def channel(self) -> Channel:
        channel = self.world.channels.get(self.id("channel_id"))
        if not channel:
            raise ApiError(Code.UNKNOWN_CHANNEL)
        if not self.world.sees(self.user, channel):
            raise ApiError(Code.MISSING_ACCESS, "cannot view the channel")
        return channel

    def message(self) -> Message:
        message = self.channel().messages.get(self.id("message_id"))
        if not message or message.ephemeral:
            raise ApiError(Code.UNKNOWN_MESSAGE)
        return message

    def check_guild(self) -> None:
        if self.id("guild_id") != self.world.guild_id or not self.world.member(self.user.id):
            raise ApiError(Code.UNKNOWN_GUILD)

    def may(self, permission: Permission, channel: Channel | None = None) -> bool:
        return self.world.may(self.user, permission, channel)

    def require(self, permission: Permission, channel: Channel | None = None) -> None:
        self.world.require(self.user, permission, channel)

    def audit(self, action: AuditAction, target: int, changes: Sequence[Json] = ()) -> None:
        world = self.world
        entry: Json = {
            "id": str(world.new_id()),
            "action_type": action,
            "user_id": str(self.user.id),
            "target_id": str(target),
        }
        if changes:
            entry["changes"] = list(changes)
        if self.reason:
            entry["reason"] = self.reason[:512]
        world.audit_log.append(entry)
        for reader in (world.bot, world.sender):
            if world.may(reader, Permission.VIEW_AUDIT_LOG):
                event = self.hub.guild | entry
                self.hub.publish(
                    "GUILD_AUDIT_LOG_ENTRY_CREATE", Intent.GUILD_MODERATION, None, event, only=reader
                )

    def show(self, message: Message) -> Json:
        return message_shapes.message(self.world, message, self.user)


@dataclass(frozen=True, slots=True)
class Created:
    """A body that goes out with status 201."""

    body: Json


Handler = Callable[[Call], Json | list[Json] | Created | None]


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    """As in Discord's OpenAPI description."""
    handler: Handler

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    def match(self, method: str, segments: Sequence[str]) -> dict[str, str] | None:
        if method != self.method or self.path.count("/") != len(segments):
            return None
        pairs = list(zip(self.path.split("/")[1:], segments, strict=True))
        if any(want != got for want, got in pairs if want[0] != "{"):
            return None
        return {want[1:-1]: got for want, got in pairs if want[0] == "{"}


@dataclass(frozen=True, slots=True)
class Routes:
    """One group of routes. Call it with `"GET /path"` to decorate a handler; None answers 204."""

    title: str
    all: list[Route] = field(default_factory=list)

    def __call__(self, *calls: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            for call in calls:
                method, path = call.split()
                self.all.append(Route(method, path, handler))
            return handler

        return register
