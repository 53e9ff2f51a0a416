"""Telegram on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
from aiohttp import web

from harness.core.actions import Action, By, Trait
from harness.core.outages import Outage
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Lane, Place, Platform, SenderKind
from harness.drivers.settings import TelegramSettings, TelegramTarget
from harness.redact import Secret
from harness.sandbox.base import Command, Refusals, Service, Switches
from harness.sandbox.community import Community
from harness.sandbox.isolation.scratch import scratch_folder
from harness.sandbox.telegram import members, payments
from harness.sandbox.telegram.botapi.profile import commands_for
from harness.sandbox.telegram.botapi.service import BotApi
from harness.sandbox.telegram.botapi.webhooks import Courier
from harness.sandbox.telegram.community import TelegramCommunity
from harness.sandbox.telegram.model import Account, Chat, Content, Topic
from harness.sandbox.telegram.mtproto.service import Mtproto
from harness.sandbox.telegram.signin import SignIn
from harness.sandbox.telegram.world import World

HOST = "127.0.0.1"
_USUAL_OPEN_FILES = 1024
_BACKLOG = 2048
"""With `--spread`, every lane connects at once."""


class TelegramServer:
    platform = Platform.TELEGRAM
    service: Service

    def __init__(
        self, world: World, threads: Sequence[int], http_port: int, mtproto_port: int, state_dir: Path
    ) -> None:
        self.switches = world.switches
        self.refusals = Refusals()
        self.world = world
        self.send_throttle = self.world.send_throttle
        self.sign_in = SignIn()
        self.api_url = f"http://{HOST}:{http_port}"
        self.bot_api = BotApi(self.world, self.refusals)
        self.bot_network = self.bot_api.bot_network
        self.call_listeners = self.bot_api.call_listeners
        self.mtproto = Mtproto(self.world, self.sign_in, mtproto_port)
        self._mtproto_port = mtproto_port
        self._state_dir = state_dir
        self._session = Secret(self.sign_in.new_key(authorised=True).session(mtproto_port))
        self._other_session = Secret(self._session_of(world.bystander))
        self._spare_sessions = tuple(
            "" if user is world.user else self._session_of(user) for user in world.spare.values()
        )
        self._community = TelegramCommunity(world, self._session_of)
        self.community: Community = self._community
        self._bot_token = Secret(self.world.bot.token)
        usual = [
            topic
            for topic in world.group.topics.values()
            if world.lane(world.group, topic) not in world.spare
        ]
        self._topics = tuple(
            dict.fromkeys([*(t for t in threads if t in world.group.topics), *(topic.id for topic in usual)])
        )

    def _session_of(self, account: Account) -> str:
        # Each check's new member stays connected to the end of the run.
        _allow_open_files(_USUAL_OPEN_FILES + 4 * len(self.sign_in.keys))
        return self.sign_in.new_key(authorised=True, account=account).session(self._mtproto_port)

    def bot_env(self) -> dict[str, str]:
        return {"TELEGRAM_BOT_TOKEN": self._bot_token.reveal(), "TELEGRAM_API_URL": self.api_url}

    def spread_ids(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        world = self.world
        users = dict.fromkeys((world.user, world.person, world.sender_bot, *world.spare.values()))
        return tuple(user.id for user in users), tuple(world.groups)

    def settings(self, sender: SenderKind | None = None) -> TelegramSettings:
        world = self.world
        return TelegramSettings(
            TelegramTarget(
                f"@{world.bot.username}",
                str(world.group.marked_id),
                self._topics,
                world.person.id if sender is SenderKind.PERSON else None,
            ),
            sender or SenderKind.USER,
            api_id=self.sign_in.api_id,
            api_hash=Secret(self.sign_in.api_hash),
            session=self._session,
            other_session=self._other_session,
            sender_token=Secret(world.sender_bot.token),
            bot_token=self._bot_token,
            api_url=self.api_url,
            paced=self.switches.like_live,
            state_dir=self._state_dir,
            other_dm=Lane(Place.DM, world.bystander.id),
            spare=tuple(world.spare),
            spare_sessions=self._spare_sessions,
        )

    def commands(self, lane: Lane) -> list[Command]:
        person, chat, _ = self._person_in(lane)
        listed = commands_for(self.world, person, chat)
        return [Command(f"/{one['command']}", one["description"]) for one in listed]

    def group_lane(self) -> Lane:
        return Lane(Place.GROUP, self.world.group.marked_id)

    def new_session(self, *, authorised: bool = False) -> Secret:
        """A string session with an auth key of its own, which stands in for the key exchange."""
        return Secret(self.sign_in.new_key(authorised=authorised).session(self._mtproto_port))

    async def bot_listening(self) -> None:
        await self.bot_api.under_test.listening()

    def privileged_intents(self) -> list[str]:
        return []

    def forget_bot(self) -> None:
        self.bot_api.under_test.forget()

    def drop_connections(self) -> None:
        self.bot_api.drop_connections()
        self.mtproto.drop_connections()

    def begin_outage(self, outage: Outage) -> None:
        self.bot_api.outages.begin(outage)

    def end_outage(self) -> None:
        self.bot_api.outages.end()
        self.bot_api.under_test.set_listening(False)

    async def person_does(self, user_action: UserAction) -> ActionResult:
        world = self.world
        person, chat, _ = self._person_in(user_action.lane)
        other = world.accounts[user_action.member] if user_action.member else world.bystander
        if user_action.by is By.OTHER:
            person = other
        if user_action.action is Action.BLOCK:
            in_group = user_action.lane.place is not Place.DM
            self._community.block(world.user if in_group and user_action.by is not By.OTHER else person)
            return ActionResult()
        if user_action.action is Action.MIGRATE:
            self._community.migrate(world.groups[user_action.lane.chat])
            return ActionResult()
        if user_action.action is Action.PAY:
            if invoice := world.find(chat, person, user_action.subject or 0):
                return await payments.pay(world, person, invoice)
            raise LookupError("the invoice is gone")
        if user_action.action.has(Trait.MEMBERSHIP):
            joining, group = user_action.action is Action.JOIN, world.groups[user_action.lane.chat]
            if user_action.member and world.standing(other, group).status == "kicked":
                raise LookupError("the member is banned from the group")
            if joining and self.switches.join_requests:
                notice = await members.ask_to_join(world, group, other)
                return ActionResult((notice.id_for(person),) if notice else ())
            return ActionResult((members.come_or_go(world, group, other, joining=joining).id_for(person),))
        if user_action.action is Action.SEND:
            await self.person_says(user_action.lane, user_action.text)
            return ActionResult()
        if user_action.subject is None:
            await self.person_runs(user_action.lane, user_action.text)
        else:
            await self.person_clicks(user_action.lane, user_action.subject, user_action.text)
        return ActionResult(unanswered=await self.person_saw_failure(user_action.lane))

    async def person_says(self, lane: Lane, text: str) -> None:
        person, chat, topic = self._person_in(lane)
        self.world.post(person, chat, Content(text), topic=topic)

    async def person_runs(self, lane: Lane, command: str) -> None:
        """A command is only a message, registered or not. In a group, the apps add the bot's name."""
        name, space, rest = command.partition(" ")
        if lane.place is not Place.DM and "@" not in name:
            name += f"@{self.world.bot.username}"
        await self.person_says(lane, name + space + rest)

    async def person_clicks(self, lane: Lane, message: int, label: str) -> None:
        person, chat, topic = self._person_in(lane)
        if post := self.world.find(chat, person, message):
            for button in post.buttons:
                if button["text"] == label and "callback_data" in button:
                    self.world.press(person, post, button["callback_data"])
                    return
            if any(
                key["text"] == label for row in (post.content.markup or {}).get("keyboard", ()) for key in row
            ):
                reply_to = None if lane.place is Place.DM else post
                self.world.post(person, chat, Content(label), topic=topic, reply_to=reply_to)
                return
        raise LookupError(f"message {message} has no button {label!r}")

    async def person_saw_failure(self, lane: Lane) -> bool:
        """Telegram's apps show no error for a press that is never answered."""
        return False

    async def bystanders_say(self, lane: Lane, text: str) -> None:
        _, chat, topic = self._person_in(lane)
        for author in (self.world.bystander, self.world.other_bot):
            self.world.post(author, chat, Content(text), topic=topic)

    def _person_in(self, lane: Lane) -> tuple[Account, Chat, Topic | None]:
        """Nobody else can write in the account's DM, so there the person is its owner, on another device."""
        world = self.world
        if lane.place is Place.DM:
            owner = world.user if lane.chat == world.bot.id else world.accounts[lane.chat]
            return owner, world.private(owner, world.bot), None
        group = world.groups[lane.chat]
        return world.person, group, group.topics[lane.thread] if lane.thread else None


@asynccontextmanager
async def serve(
    switches: Switches, threads: Sequence[int] = (), spread: Mapping[Place, int] | None = None
) -> AsyncIterator[TelegramServer]:
    failure: Exception | None = None
    if spread:
        _allow_open_files(_USUAL_OPEN_FILES + 4 * sum(spread.values()))
    async with AsyncExitStack() as stack:
        http, tcp = (stack.enter_context(socket.create_server((HOST, 0), backlog=_BACKLOG)) for _ in range(2))
        # A driver's session locks and remembered flood waits end with the account that they are about.
        state = stack.enter_context(scratch_folder())
        server = TelegramServer(
            World(switches, threads, spread),
            threads,
            http.getsockname()[1],
            tcp.getsockname()[1],
            state,
        )
        runner = web.AppRunner(
            server.bot_api.app,
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.01,
            # pyTelegramBotAPI puts a whole message in the query string.
            max_line_size=1 << 19,
        )
        await runner.setup()
        stack.push_async_callback(_shut_down, runner)
        assert runner.server
        server.service = Service(http.getsockname()[1], runner.server, server.bot_api.as_the_bot)
        await web.SockSite(runner, http, backlog=_BACKLOG).start()
        tasks = await stack.enter_async_context(anyio.create_task_group())

        for inbox in server.bot_api.inboxes.values():
            courier = Courier(
                inbox, server.bot_api.perform, server.bot_api.report_webhook, server.bot_network
            )
            tasks.start_soon(courier.run)

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tasks.start_soon(server.mtproto.serve, reader, writer)

        listener = await asyncio.start_server(connected, sock=tcp, backlog=_BACKLOG)
        try:
            yield server
        except Exception as error:
            # Raised outside the task group, so that the caller gets its own error and not a group.
            failure = error
        finally:
            listener.close()
            tasks.cancel_scope.cancel()
    if failure:
        raise failure


def _allow_open_files(count: int) -> None:
    """Each spare lane has both ends of a connection in this process, and many systems start with 256."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= allowed < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if most < 0 else min(count, most), most))


async def _shut_down(runner: web.AppRunner) -> None:
    with anyio.CancelScope(shield=True):
        await runner.cleanup()
