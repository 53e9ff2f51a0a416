"""The Telegram driver for user accounts: which of them acts or watches in a lane."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup, TaskStatus

from harness.core.actions import Action
from harness.core.chat_events import Sink
from harness.core.people import ExtraChat, Member, Membership
from harness.core.reasons import Reason
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Attachment, Button, Lane, Message, Place, Platform, SenderKind
from harness.drivers.addresses import environment_of
from harness.drivers.base import Connection, Prompt, Sign
from harness.drivers.call_log import CallLog, blocks_on_surprise
from harness.drivers.calls import entering
from harness.drivers.settings import TelegramSettings, TelegramTarget
from harness.drivers.tasks import background
from harness.drivers.telegram.account import Account
from harness.drivers.telegram.actions import perform
from harness.drivers.telegram.common import UNATTENDED, addressed, directions, nowhere, require_bot
from harness.drivers.telegram.link import LOG_IN, SESSION, Link, open_link
from harness.drivers.telegram.peers import usernames
from harness.drivers.telegram.second_account import as_member, membership_of
from harness.drivers.telegram.target import look_up
from harness.drivers.watching import Gaps
from harness.errors import Blocked, InputError

_OTHER_SESSION = "The Telegram `other_session`"
_NO_OTHER = "It needs a second account: set `other_session` under [telegram] in secrets.toml."
_BASIC_GROUP = "In a basic group each account numbers the messages itself. Make it a supergroup."


class Accounts:
    """The first account, the second, and the sandbox's spare ones, which connect when they are needed."""

    def __init__(self, settings: TelegramSettings, sink: Sink, calls: CallLog, tasks: TaskGroup) -> None:
        self.settings, self.calls, self.other_dm = settings, calls, settings.other_dm
        self._sink, self._tasks, self._gaps = sink, tasks, Gaps(sink)
        self._sessions = dict(zip(settings.spare, settings.spare_sessions, strict=True))
        self._open: dict[Lane | None, Account] = {}
        self.guests: dict[Lane, Lane] = {}
        """The DMs of the members who were added. With each, the group in which they act too."""
        self._opening: defaultdict[Lane | None, anyio.Lock] = defaultdict(anyio.Lock)

    async def start(self) -> None:
        settings = self.settings
        if settings.other_session and settings.other_session == settings.session:
            raise InputError(f"{_OTHER_SESSION} is the same as `session`.", "Sign in to another account.")
        with entering(SESSION, LOG_IN):
            link = open_link(settings, self._sink, self.calls)
            self.first: Account = await self._tasks.start(self._keep, link, settings.target, True, False)
        if settings.other_session and not self.other_dm:
            # Only the account itself can tell its id, which is its lane's.
            other = await self._connect_other()
            self.other_dm = other.found.dm
            self._open[self.other_dm] = other

    @property
    def private(self) -> frozenset[str]:
        return self.first.found.private.union(*(account.found.private for account in self._open.values()))

    def add(self, chat: ExtraChat) -> None:
        self._sessions.setdefault(chat.lane, chat.session)
        if chat.group:
            self.guests[chat.lane] = chat.group

    async def of(self, lane: Lane | None) -> Account:
        """The account that watches the lane."""
        if lane is None or (lane != self.other_dm and not self._sessions.get(lane)):
            return self.first
        if lane not in self._open:
            async with self._opening[lane]:
                try:
                    self._open[lane] = self._open.get(lane) or await self._connect(lane)
                except InputError as error:
                    raise Blocked(Reason.MISSING_PERMISSION, error.cause, error.fix) from None
        return self._open[lane]

    async def _connect(self, lane: Lane) -> Account:
        if lane == self.other_dm:
            return await self._connect_other()
        target = TelegramTarget(self.settings.target.bot, None if lane.place is Place.DM else str(lane.chat))
        link = self.first.link.beside(self._sessions[lane])
        account: Account = await self._tasks.start(self._keep, link, target, False, lane in self.guests)
        return account

    async def _connect_other(self) -> Account:
        settings, target = self.settings, replace(self.settings.target, topics=())
        link = open_link(
            replace(settings, session=settings.other_session), self._sink, self.calls, _OTHER_SESSION
        )
        try:
            with entering("It", "Sign in to that account again."):
                account: Account = await self._tasks.start(self._keep, link, target, False, True)
        except InputError as error:
            raise InputError(f"With `other_session`: {error.cause}", error.fix) from None
        if account.found.me.id == self.first.found.me.id:
            raise InputError(f"{_OTHER_SESSION} is of the same account as `session`.", "Sign in to another.")
        return account

    async def _keep(
        self,
        opening: AbstractAsyncContextManager[Link],
        target: TelegramTarget,
        first: bool,
        guest: bool,
        *,
        task_status: TaskStatus[Account],
    ) -> None:
        async with opening as link:
            with self.calls.understanding():
                found = replace(await look_up(link, target, first=first), guest=guest)
                if found.dm in self.guests:
                    # The sandbox's member may be out of the group, and then could not look it up.
                    found = replace(found, group=(await self.of(self.guests[found.dm])).found.group)
                account = Account(link, found, self._sink, self._gaps, paced=self.settings.paced)
                await account.feed.start()
            task_status.started(account)
            await self.calls.watch(account.feed.run, self._gaps.missed)
            await anyio.sleep_forever()


@blocks_on_surprise
class AccountChannel:
    """It sends by itself, or watches the account's owner send."""

    def __init__(self, accounts: Accounts, *, as_other: Lane | None = None) -> None:
        """`as_other` is the DM of the member who acts in place of the first account."""
        settings, found = accounts.settings, accounts.first.found
        self.connection = Connection(
            platform=Platform.TELEGRAM,
            environment=environment_of(settings),
            sender=settings.sender,
            bot_id=found.bot.id,
            sender_id=None if settings.sender is SenderKind.PERSON else found.me.id,
            lanes=found.lanes,
            can_create_threads=found.can_create_topics,
            private=accounts.private,
            other_dm=accounts.other_dm if settings.other_session else None,
            spare=settings.spare,
        )
        self.calls = accounts.calls
        self._accounts, self._found, self._as_other = accounts, found, as_other
        self._username = next(iter(usernames(found.bot)), "")
        theirs = self.connection.other_dm
        self.other = self.acting_as(theirs) if theirs and not as_other else None

    def add_chat(self, chat: ExtraChat) -> None:
        self._accounts.add(chat)

    def acting_as(self, dm: Lane) -> "AccountChannel":
        return AccountChannel(self._accounts, as_other=dm)

    async def second_account(self) -> Member:
        return as_member(await self._accounts.of(self.connection.other_dm))

    async def second_accounts_membership(self) -> Membership:
        return await membership_of(await self._accounts.of(self.connection.other_dm))

    def lacks_other(self, lane: Lane) -> str | None:
        if not self.connection.other_dm:
            return _NO_OTHER
        return None if lane.place is Place.DM or self._found.supergroup else _BASIC_GROUP

    def obstacle(self, action: Action, lane: Lane, *, mention: bool = True) -> str | None:
        return nowhere(action, lane)

    def blind_to(self, what: Sign, lane: Lane) -> str | None:
        return None

    def needs_person(self, action: Action, lane: Lane) -> bool:
        return self.connection.sender is SenderKind.PERSON and action not in UNATTENDED

    def address(self, text: str, lane: Lane) -> str:
        return addressed(text, lane, self._username)

    def describe(self, lane: Lane) -> str:
        return directions(lane, self._username, getattr(self._found.group, "title", ""))

    async def watch(self, lane: Lane) -> None:
        await self._accounts.of(lane)

    async def send(self, lane: Lane, prompt: Prompt) -> Message:
        return (await (await self._acting_in(lane)).send(lane, prompt))[0]

    async def make_room(self, lane: Lane, text: str) -> None:
        await (await self._acting_in(lane)).make_room(lane, text)

    async def notify(self, lane: Lane, text: str) -> None:
        """Nothing is posted: coming from the person's own account, it would be a prompt to the bot."""

    async def edit(self, message: Message, text: str) -> None:
        await (await self._acting_in(message.lane)).edit(message, text)

    async def delete(self, message: Message) -> None:
        await (await self._acting_in(message.lane)).delete(message)

    async def react(self, message: Message, emoji: str) -> None:
        await (await self._acting_in(message.lane)).react(message, emoji)

    async def click(self, message: Message, button: Button) -> str | None:
        return await (await self._acting_in(message.lane)).click(message, button)

    async def perform(self, user_action: UserAction) -> ActionResult:
        return await perform(await self._acting_in(user_action.lane), user_action)

    async def history(self, lane: Lane, *, after: int = 0, limit: int | None = None) -> Sequence[Message]:
        return await (await self._accounts.of(lane)).history(lane, after, limit)

    async def newest(self, lane: Lane) -> int:
        return await (await self._accounts.of(lane)).newest(lane)

    async def download(self, message: Message, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        account = await self._accounts.of(message.lane)
        async with aclosing(account.download(message, attachment)) as pieces:
            async for piece in pieces:
                yield piece

    async def create_thread(self, name: str) -> Lane:
        return await self._accounts.first.create_thread(name)

    async def remove_thread(self, lane: Lane) -> None:
        await self._accounts.first.remove_thread(lane)

    async def _acting_in(self, lane: Lane) -> Account:
        is_a_guests = lane == self.connection.other_dm or lane in self._accounts.guests
        is_own = lane == self._as_other if self._as_other else not is_a_guests
        if lane.place is Place.DM and not is_own:
            raise Blocked(
                Reason.UNSUPPORTED,
                "The step acts on a message in somebody else's DM.",
                "Run the check in a group.",
            )
        return await self._accounts.of(self._as_other or lane)


@asynccontextmanager
async def open_account(
    settings: TelegramSettings, sink: Sink, calls: CallLog
) -> AsyncIterator[AccountChannel]:
    require_bot(settings.target)
    async with background() as tasks:
        accounts = Accounts(settings, sink, calls, tasks)
        await accounts.start()
        yield AccountChannel(accounts)
