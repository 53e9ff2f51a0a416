"""What the two platform servers have in common."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from harness.core.outages import Outage
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Lane, Platform, SenderKind
from harness.drivers.settings import Settings
from harness.sandbox.community import Community

if TYPE_CHECKING:
    from aiohttp import TCPConnector, web


@dataclass(slots=True)
class Switches:
    """Ways to make the sandbox unkind. Servers read them at each call, so they may change while serving."""

    like_live: bool = False
    """All that is known of the real services and costs time. The drivers pace and poll as they do live."""
    privacy_mode: bool = False
    """Telegram: the bot under test has privacy mode on and is no admin."""
    no_forum: bool = False
    """Telegram: the group has no topics."""
    no_bot_to_bot: bool = False
    """Telegram: neither bot has opted in to messages from bots."""
    join_requests: bool = False
    """Telegram: the group admits new members by request, which the bot must approve."""
    no_members_intent: bool = False
    """Discord: the bot under test lacks the Server Members Intent."""
    no_presence_intent: bool = False
    """Discord: the bot under test lacks the Presence Intent."""
    no_content_intent: bool = False
    """Discord: the bot under test lacks the Message Content Intent."""
    sender_no_content_intent: bool = False
    """Discord: the sender lacks it."""
    deny: frozenset[str] = frozenset()
    """Permissions taken from the bot under test, by Discord's names in lower case (`attach_files`)."""
    sender_deny: frozenset[str] = frozenset()
    """Permissions taken from the sender."""
    bot_absent: bool = False
    """The bot under test is not in the group or server."""
    sender_absent: bool = False
    """The sender is not in the group or server."""
    closed_dms: bool = False
    """Discord: the person accepts no DMs (50007)."""
    omit_command_name: bool = False
    """Discord: replies to commands leave out the deprecated `interaction` field."""
    human_sender: bool = False
    """Discord: the sender is shown as a person, for a bot that ignores bots. Read once, at the start."""
    show_ephemeral: bool = False
    """Discord: the sender sees ephemeral replies in the server as ordinary messages."""
    webhook_port: int = 0
    """Telegram: the loopback port that a webhook with a public URL is delivered to."""
    interactions_url: str = ""
    """Discord: the loopback address of the bot's interactions endpoint."""
    clock_skew: float = 0.0
    """Seconds by which the servers' clock is ahead."""
    throttle_send: int = 0
    """The bot's Nth new message from now gets one 429, with the wait of `retry_after`."""

    rate_limits: bool = False
    """Apply the platforms' documented rates."""
    latency: float = 0.0
    """Seconds added to each answer and each push."""
    group_lag: float = 0.0
    """Telegram: further seconds by which the group's updates reach the user account late."""
    drop: float = 0.0
    """The chance, per call and per push, that the connection is dropped, before or after the effect."""
    redeliver: float = 0.0
    """The chance that a push comes again later."""
    reorder: float = 0.0
    """The chance that a push, or the result of a send, is held back so that later ones overtake it."""
    server_errors: float = 0.0
    """The chance of a 5xx answer, before or after the call has had its effect."""
    throttle: float = 0.0
    """The chance of a 429 or a flood wait."""
    retry_after: float = 1.0
    """The wait that `throttle` asks for. 0 leaves it out where the protocol can."""
    failed_resume: bool = False
    """What was missed during a dropped connection is never replayed."""
    revoked: bool = False
    """The credential is refused from now on."""
    hang: bool = False
    """Calls are accepted and never answered."""
    faults_for: Literal["bot", "sender", "both"] = "both"
    """Who meets the faults from `rate_limits` down."""
    seed: int = 0
    """Seeds the chances."""

    def __post_init__(self) -> None:
        if self.like_live:
            self.rate_limits = True
            self.latency = self.latency or 0.04
            self.group_lag = self.group_lag or 0.8


@dataclass(frozen=True, slots=True)
class Refusal:
    """A call by the bot under test that the sandbox answered with an error."""

    at: float
    """`time.time()` when it was refused."""
    call: str
    error: str
    lane: Lane | None = None
    unimplemented: bool = False
    text: str = ""
    """Of the message that the call tried to post."""
    newest: int = 0
    """The id of the lane's newest message."""
    sent: object = None
    """Its parameters, as JSON."""


class Refusals(list[Refusal]):
    def __init__(self) -> None:
        self.listeners: list[Callable[[Refusal], None]] = []
        """Each hears of a refusal as it happens, before the bot has its answer."""

    def append(self, refusal: Refusal) -> None:
        super().append(refusal)
        for listener in self.listeners:
            listener(refusal)


@dataclass(frozen=True, slots=True)
class BotCall:
    """A call by the bot under test that was accepted."""

    call: str
    sent: object
    """Its parameters, as JSON."""


@dataclass(frozen=True, slots=True)
class Command:
    """One that the bot has registered, as the app offers it."""

    name: str
    """With its slash and its subcommands; or the label in a context menu."""
    description: str = ""
    options: tuple[str, ...] = ()


class SendThrottle:
    """One server's count for `throttle_send`. It starts again whenever the switch has a new value."""

    def __init__(self, switches: Switches) -> None:
        self._switches = switches
        self.arm(switches.throttle_send)
        self.edit_words: set[str] = set()
        """The first edit that holds one of these is refused too."""

    def arm(self, nth: int) -> None:
        """Count from now, on this server alone. 0 calls it off."""
        self._switch, self._left = self._switches.throttle_send, nth

    def strikes(self) -> bool:
        """Count one send."""
        if self._switch != self._switches.throttle_send:
            self.arm(self._switches.throttle_send)
        self._left -= 1
        return self._left == 0

    def strikes_edit(self, text: str) -> bool:
        held = {word for word in self.edit_words if word in text}
        self.edit_words -= held
        return bool(held)


@dataclass(frozen=True, slots=True)
class Service:
    """A server's HTTP side, so that it can also be served in a bot's own network."""

    port: int
    server: "web.Server"
    as_the_bot: "Callable[[web.BaseRequest], web.BaseRequest]"
    """Gives a request the token of the bot under test, whichever it had."""


class BotNetwork:
    """How a server reaches the bot's own ports: its webhook, or its interactions endpoint."""

    def __init__(self) -> None:
        self.new_socket: Callable[[int, int, int], socket.socket] = socket.socket

    def connector(self) -> "TCPConnector":
        import aiohttp  # Slow to import, and a live run needs only the switches of this module.

        # A certificate for 127.0.0.1 can only be self-signed.
        return aiohttp.TCPConnector(ssl=False, socket_factory=lambda address: self.new_socket(*address[:3]))


class Server(Protocol):
    """One platform, serving on loopback. Made by `serve` in the platform's package."""

    platform: Platform
    switches: Switches
    refusals: Refusals
    send_throttle: SendThrottle
    service: Service
    bot_network: BotNetwork
    community: Community
    call_listeners: list[Callable[[BotCall], None]]

    def commands(self, lane: Lane) -> list[Command]: ...

    def group_lane(self) -> Lane: ...

    def bot_env(self) -> dict[str, str]:
        """The variables that point the bot under test here."""

    def spread_ids(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The users and the chats that the bot's allow-list must name. The other member is not among them."""

    def settings(self, sender: SenderKind | None = None) -> Settings:
        """What a driver needs, with every lane in the target. None is the platform's usual sender."""

    async def bot_listening(self) -> None:
        """Return once the bot under test would receive a message sent now."""

    def privileged_intents(self) -> list[str]:
        """Those that the bot has asked for. Only Discord has any."""

    def forget_bot(self) -> None:
        """The bot's process has ended: `bot_listening` waits for a new one."""

    def drop_connections(self) -> None:
        """Cut the connections of whoever `faults_for` names."""

    def begin_outage(self, outage: Outage) -> None:
        """For the bot under test alone, until `end_outage`."""

    def end_outage(self) -> None: ...

    async def person_does(self, user_action: UserAction) -> ActionResult:
        """As whoever `user_action.by` names. Raises `LookupError` if the app would offer no such thing."""

    async def bystanders_say(self, lane: Lane, text: str) -> None:
        """Another person, another bot and, on Discord, a webhook each post the text. Not for a DM."""
