"""One server with its people, bots and channels, and who may do what in it."""

import base64
import secrets
import time
from collections.abc import Callable, Mapping, Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.core.sandbox_events import PinChanged
from harness.core.values import Place
from harness.sandbox.base import BotNetwork, Refusal, Refusals, SendThrottle, Switches
from harness.sandbox.discord.bits import (
    ALL_PERMISSIONS,
    ChannelType,
    Intent,
    MessageType,
    Permission,
    permissions_named,
)
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.model import (
    Attachment,
    Body,
    Channel,
    Interaction,
    Invite,
    Member,
    Message,
    Overwrite,
    Role,
    Thread,
    User,
    Webhook,
)

_EPOCH_MS = 1_420_070_400_000
_THREADS = 8
_MOST_DMS = 50
"""DMs are polled. With more, a text that the bot soon edits away could pass between two polls."""
# The same in every run, so that a bot's settings can name them. They date from January 2024.
_GUILD, _GENERAL, _PERSON, _BYSTANDER, _OTHER_BOT, _SENDER, _BOT, _LOG = (
    12 * 10**17 + n for n in range(1, 9)
)
_SPARE, _EACH_PLACE = 12 * 10**17 + 100_000, 10_000
_NEED_SEND = (
    Permission.MENTION_EVERYONE
    | Permission.SEND_TTS_MESSAGES
    | Permission.ATTACH_FILES
    | Permission.EMBED_LINKS
).value
_ANYWHERE = (
    _NEED_SEND
    | (
        Permission.VIEW_CHANNEL
        | Permission.SEND_MESSAGES
        | Permission.READ_MESSAGE_HISTORY
        | Permission.ADD_REACTIONS
        | Permission.USE_EXTERNAL_EMOJIS
        | Permission.SEND_VOICE_MESSAGES
        | Permission.SEND_POLLS
    ).value
)
_IN_A_DM = _ANYWHERE | Permission.PIN_MESSAGES.value
_WHILE_TIMED_OUT = (Permission.VIEW_CHANNEL | Permission.READ_MESSAGE_HISTORY).value
_EVERYONE = (
    _ANYWHERE
    | (
        Permission.CREATE_INSTANT_INVITE
        | Permission.CONNECT
        | Permission.SPEAK
        | Permission.CHANGE_NICKNAME
        | Permission.USE_APPLICATION_COMMANDS
        | Permission.CREATE_PUBLIC_THREADS
        | Permission.CREATE_PRIVATE_THREADS
        | Permission.SEND_MESSAGES_IN_THREADS
    ).value
)


def time_of(snowflake: int) -> float:
    return ((snowflake >> 22) + _EPOCH_MS) / 1000


class World:
    def __init__(
        self,
        switches: Switches,
        origin: str,
        threads: Sequence[int],
        spread: Mapping[Place, int] | None = None,
    ) -> None:
        self.switches = switches
        self.origin = origin
        self.gateway_url = origin.replace("http", "ws", 1)
        self.refusals = Refusals()
        self.send_throttle = SendThrottle(switches)
        self.signing_key = secrets.token_bytes(32)
        self.application_key = Ed25519PrivateKey.generate()
        self.public_key = self.application_key.public_key().public_bytes_raw().hex()
        self.endpoint = switches.interactions_url
        """Where the bot's interactions go, if not to the gateway."""
        self.bot_network = BotNetwork()
        self._last_id = 0

        self.guild_id = _GUILD
        self.users: dict[int, User] = {}
        self._members: dict[int, Member] = {}
        self.banned: set[User] = set()
        self.absent: set[User] = set()
        """Those who have left by themselves, or have yet to join."""
        self.blocking: set[User] = set()
        """Those who have blocked the bot under test."""
        self.other_in: dict[Channel, User] = {}
        """The other member of the check that last acted there."""
        self.pin_listeners: list[Callable[[PinChanged], None]] = []
        self.watchers: list[Callable[[Channel, Message | None], None]] = []
        """They hear of each message that is posted, edited or deleted; with none, of the bot's typing."""
        self.roles = {self.guild_id: Role(self.guild_id, "@everyone", _EVERYONE, 0)}
        crew = Role(self.new_id(), "crew", 0, 1, mentionable=True)
        self.roles[crew.id] = crew
        self.person = self._add_user(_PERSON, "person", [crew.id])
        self.bystander = self._add_user(_BYSTANDER, "bystander", [crew.id])
        self.other_bot = self._add_bot(_OTHER_BOT, "other_bot", 0)
        self.sender = self._add_bot(_SENDER, "sender_bot", Permission.MANAGE_THREADS.value)
        if switches.human_sender:
            self.sender.bot, self.sender.discriminator = False, "0"
        self.bot = self._add_bot(_BOT, "sandbox_bot", ALL_PERMISSIONS & ~Permission.ADMINISTRATOR.value)

        self.channels: dict[int, Channel] = {}
        self.general = self.add_channel(Channel(_GENERAL, ChannelType.TEXT, "general"))
        self.log = self.add_channel(Channel(_LOG, ChannelType.TEXT, "log", position=1))
        ids = dict.fromkeys([*threads, *(self.new_id() for _ in range(_THREADS))])
        self.threads = tuple(ids)
        for number, id in enumerate(ids, 1):
            name = self.add_thread(id, f"thread-{number}", self.general, self.person).name
            # Bots fetch the message that has a thread's id, to learn how the thread began.
            notice = Message(id, self.general, self.person, Body(name), MessageType.THREAD_CREATED)
            self.general.messages[id] = notice
        self.dm = self.open_dm(self.bot, self.person)
        self.other_dm = self.open_dm(self.bot, self.bystander)
        counts = {p: min(n, _MOST_DMS) if p is Place.DM else n for p, n in (spread or {}).items()}
        self.spare = [self._add_spare(place, n) for place, count in counts.items() for n in range(count)]

        self.webhooks: dict[int, Webhook] = {}
        self.webhook = self.add_webhook(self.general, "other_webhook", self.person)
        self.attachments: dict[int, tuple[Attachment, User]] = {}
        """Each with its uploader."""
        self.commands: dict[tuple[int, int | None], dict[int, Json]] = {}
        """By application and guild."""
        self.interactions: dict[str, Interaction] = {}
        self.emojis: dict[User, dict[int, Json]] = {}
        """Each application's own."""
        self.invites: dict[str, Invite] = {}
        self.audit_log: list[Json] = []
        self.intents_asked = Intent(0)
        """By the bot under test, in all its identifies."""
        self.nonces: dict[tuple[int, str], Message] = {}

    def _add_spare(self, place: Place, number: int) -> Channel:
        id = _SPARE + _EACH_PLACE * list(Place).index(place) + number
        if place is Place.THREAD:
            return self.add_thread(id, f"spare-{number}", self.general, self.person)
        if place is Place.GROUP:
            return self.add_channel(Channel(id, ChannelType.TEXT, f"spare-{number}"))
        user = self._add_user(id + _EACH_PLACE * len(Place), f"person{number}", [])
        return self.add_channel(Channel(id, ChannelType.DM, recipients=(self.bot, user)))

    def admit(self, user: User) -> Member | None:
        """None if they were a member already."""
        if user.id in self._members:
            return None
        roles, user.first_roles = [id for id in user.first_roles if id in self.roles], []
        self.absent.discard(user)
        return self._members.setdefault(user.id, Member(user, roles, joined=self.now()))

    def new_bystander(self) -> User:
        """Somebody who has never been in the guild takes over as the other member."""
        user = self.bystander = User(self.new_id(), self.bystander.name)
        self.users[user.id], self.other_dm.recipients = user, (self.bot, user)
        return user

    def dismiss(self, user: User) -> bool:
        return self._members.pop(user.id, None) is not None

    def now(self) -> float:
        return time.time() + self.switches.clock_skew

    def new_id(self) -> int:
        self._last_id = max(self._last_id + 1, (int(self.now() * 1000) - _EPOCH_MS) << 22)
        return self._last_id

    def _add_user(self, id: int, name: str, roles: list[int]) -> User:
        user = User(id, name)
        self.users[user.id] = user
        self._members[user.id] = Member(user, roles)
        return user

    def _add_bot(self, id: int, name: str, permissions: int) -> User:
        role = Role(self.new_id(), name, permissions, len(self.roles))
        self.roles[role.id] = role
        role.bot = user = self._add_user(id, name, [role.id])
        user.bot, user.discriminator = True, str(1000 + role.position)
        public = base64.b64encode(str(user.id).encode()).decode().rstrip("=")
        user.token = f"{public}.G{secrets.token_urlsafe(6)[:5]}.{secrets.token_urlsafe(28)}"
        return user

    def add_channel(self, channel: Channel) -> Channel:
        self.channels[channel.id] = channel
        return channel

    def add_thread(self, id: int, name: str, parent: Channel, owner: User) -> Channel:
        now = self.now()
        thread = Thread(parent, owner, now, now, members={owner.id: now})
        return self.add_channel(Channel(id, ChannelType.PUBLIC_THREAD, name, thread=thread))

    def add_webhook(self, channel: Channel, name: str, creator: User) -> Webhook:
        webhook = Webhook(self.new_id(), channel, name, creator, secrets.token_urlsafe(51))
        self.webhooks[webhook.id] = webhook
        return webhook

    def open_dm(self, bot: User, person: User) -> Channel:
        pair = (bot, person)
        known = next((channel for channel in self.channels.values() if channel.recipients == pair), None)
        return known or self.add_channel(Channel(self.new_id(), ChannelType.DM, recipients=pair))

    def remove_role(self, role: Role) -> None:
        del self.roles[role.id]
        for member in self._members.values():
            member.roles = [id for id in member.roles if id != role.id]

    def user_with_token(self, token: str) -> User | None:
        return next((user for user in self.users.values() if token and user.token == token), None)

    def member(self, user_id: int) -> Member | None:
        absent = {self.bot.id: self.switches.bot_absent, self.sender.id: self.switches.sender_absent}
        return None if absent.get(user_id) else self._members.get(user_id)

    def members(self) -> list[Member]:
        return [member for id in self._members if (member := self.member(id))]

    def guild_channels(self) -> list[Channel]:
        return [channel for channel in self.channels.values() if not channel.is_dm and not channel.thread]

    def has_content_intent(self, bot: User) -> bool:
        if bot is self.sender:
            return not self.switches.sender_no_content_intent
        return not (bot is self.bot and self.switches.no_content_intent)

    def is_granted(self, bot: User, intent: Intent) -> bool:
        """Whether the intent is on for the application. Only a privileged one can be off."""
        if intent is Intent.MESSAGE_CONTENT:
            return self.has_content_intent(bot)
        switched_off = {
            Intent.GUILD_MEMBERS: self.switches.no_members_intent,
            Intent.GUILD_PRESENCES: self.switches.no_presence_intent,
        }
        return not (bot is self.bot and switched_off.get(intent))

    def is_timed_out(self, user: User) -> bool:
        member = self.member(user.id)
        return member is not None and (member.timed_out_until or 0) > self.now()

    def reveals(self, message: Message, viewer: User) -> bool:
        """Whether an ephemeral message is shown to this user as an ordinary one."""
        watches = self.switches.show_ephemeral and viewer is self.sender
        return watches and message.ephemeral and not message.channel.is_dm

    def history(self, channel: Channel, viewer: User) -> list[int]:
        if not self.switches.show_ephemeral:
            return channel.history
        revealed = (id for id, message in channel.messages.items() if self.reveals(message, viewer))
        return sorted([*channel.history, *revealed])

    def refuse(
        self,
        call: str,
        error: str,
        channel: Channel | None,
        unimplemented: bool = False,
        text: str = "",
        sent: object = None,
    ) -> None:
        lane, newest = (channel.lane, max(channel.messages, default=0)) if channel else (None, 0)
        self.refusals.append(Refusal(time.time(), call, error, lane, unimplemented, text, newest, sent))

    # A switch that denies a permission shows as it would on a real server: the bot's own role lacks the
    # bit, and an overwrite takes back what @everyone grants. So a client can work it out for itself.

    def _denied(self, user: User | None) -> int:
        if user is self.bot:
            return permissions_named(self.switches.deny)
        return permissions_named(self.switches.sender_deny) if user is self.sender else 0

    def role_permissions(self, role: Role) -> int:
        return role.permissions & ~self._denied(role.bot)

    def overwrites(self, channel: Channel) -> dict[int, Overwrite]:
        found = dict(channel.overwrites)
        for user in (self.bot, self.sender):
            if denied := self._denied(user):
                own = found.get(user.id, Overwrite(True))
                found[user.id] = Overwrite(True, own.allow & ~denied, own.deny | denied)
        return found

    def permissions(self, user: User, channel: Channel | None = None) -> int:
        """In the channel, or with none in the server as a whole."""
        if channel and channel.is_dm:
            return _IN_A_DM if user in channel.recipients else 0
        member = self.member(user.id)
        if not member:
            return 0
        bits = 0
        for role in (self.guild_id, *member.roles):
            bits |= self.role_permissions(self.roles[role])
        if user is self.person or bits & Permission.ADMINISTRATOR.value:
            return ALL_PERMISSIONS
        if channel:
            bits = self._in_channel(bits, member, channel)
        return bits & _WHILE_TIMED_OUT if self.is_timed_out(user) else bits

    def _in_channel(self, bits: int, member: Member, channel: Channel) -> int:
        overwrites = self.overwrites(channel.thread.parent if channel.thread else channel)
        for layer in ([self.guild_id], member.roles, [member.user.id]):
            applied = [overwrites[id] for id in layer if id in overwrites]
            for overwrite in applied:
                bits &= ~overwrite.deny
            for overwrite in applied:
                bits |= overwrite.allow
        if not bits & Permission.VIEW_CHANNEL.value:
            return 0
        return bits if bits & send_permission(channel).value else bits & ~_NEED_SEND

    def may(self, user: User, permission: Permission, channel: Channel | None = None) -> bool:
        return bool(self.permissions(user, channel) & permission.value)

    def require(self, user: User, permission: Permission, channel: Channel | None = None) -> None:
        if not self.may(user, permission, channel):
            raise ApiError(Code.MISSING_PERMISSIONS, f"needs {str(permission.name).lower()}")

    def sees(self, user: User, channel: Channel) -> bool:
        private = channel.type is ChannelType.PRIVATE_THREAD
        if private and channel.thread and user.id not in channel.thread.members:
            return self.may(user, Permission.MANAGE_THREADS, channel)
        return self.may(user, Permission.VIEW_CHANNEL, channel)


def send_permission(channel: Channel) -> Permission:
    return Permission.SEND_MESSAGES_IN_THREADS if channel.thread else Permission.SEND_MESSAGES
