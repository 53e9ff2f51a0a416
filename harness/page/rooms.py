"""One platform on the page: its rooms, the take in each, and the driver that they share."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict, replace

import anyio
from anyio.abc import TaskGroup

from harness.authoring.toml_writing import lines_of
from harness.core.actions import Action, By, Reach, Trait
from harness.core.chat_events import Deleted, Observation, Reacted, Seen, Typing
from harness.core.labels import distinct
from harness.core.run_events import Acted, Offered, StepBegan
from harness.core.sandbox_events import (
    BotExited,
    BotRaised,
    BotStarted,
    HostRefused,
    MemberChanged,
    PinChanged,
)
from harness.core.transcript import Entry
from harness.core.user_actions import UserAction
from harness.core.values import Lane, MenuKind, Message, Place, Platform
from harness.errors import InputError
from harness.judge.effects import describe
from harness.page.acting import Act
from harness.page.board import Board
from harness.page.check_recording import CheckRecording
from harness.page.lines import Lines, room_id
from harness.page.shown_steps import shown_step
from harness.page.step_judge import MOST_STEPS, NAME
from harness.page.why import Why, advice, shown
from harness.report.chats import offer_text
from harness.run.masking import Masker
from harness.run.platform_session import PlatformSession, new_recording, open_platform
from harness.run.request import CheckOptions, Context, Listener, RunRequest
from harness.run.session import sandbox_settings
from harness.sandbox.base import BotCall, Refusal
from harness.sandbox.discord.server import DiscordServer
from harness.sandbox.host import LocalSandbox

_THREADS_AT_FIRST = 2
_SEEN_AS_A_MESSAGE = (Action.SEND, Action.EDIT, Action.DELETE, Action.REACT, Action.FORWARD, Action.SUGGEST)
_PRIVATE = "Not checked: the private reply. To record it, start the chat with `--switch show-ephemeral`."
_PRIVATE_IN_DM = "Only a sandbox run can see this private reply. That it is private is not checked."
_TOLD = {
    Action.CLICK: "You pressed “{}”",
    Action.SLASH: "You used {}",
    Action.MENU: "You used “{}”",
    Action.CHOOSE: "You chose {}",
    Action.VOTE: "You voted for {}",
    Action.FILL: "You submitted the form",
    Action.LOCATION: "You shared the location {}",
    Action.CONTACT: "You shared the contact {}",
    Action.INLINE: "You asked for inline results: {}",
    Action.PAY: "You paid",
    Action.JOIN: "The other member joined",
    Action.LEAVE: "The other member left",
    Action.BLOCK: "You blocked the bot",
    Action.MIGRATE: "The group became a supergroup, with a new id",
    Action.OUTAGE: "The bot's connections fail for {}",
    Action.WAIT: "You wait for {}",
}
"""Any other action is told by its key."""


class Rooms:
    def __init__(
        self, session: PlatformSession, sandbox: LocalSandbox, board: Board, why: Why, tasks: TaskGroup
    ) -> None:
        self.session, self._board, self._why, self._tasks = session, board, why, tasks
        self.platform, self._connection = session.platform, session.channel.connection
        self._server, self._ledger = sandbox.servers[self.platform], session.recording.ledger
        self.lines = Lines(board, self._ledger.header, self._enter, self._names)
        self.lanes: dict[str, Lane] = {}
        self._takes: dict[Lane, CheckRecording] = {}
        self._put_aside: dict[Lane, CheckRecording] = {}
        """After Start over, until the next recording there begins."""
        self._earlier: dict[Lane, list[str]] = {}
        """The TOML of each recording that can no longer be taken up again."""
        self._flagged: set[object] = set()
        self._told: dict[tuple[str, int], str] = {}
        """The line that tells of a step, by its take and its index."""
        self._shown: dict[tuple[str, str], object] = {}
        self._shown_when_full: dict[Lane, object] = {}
        self._latest = self._connection.lanes[0]
        self._masker = Masker()
        self._server.call_listeners.append(self._called)
        for refusal in self._server.refusals:
            self._refused(refusal)
        self._server.refusals.listeners.append(self._refused)
        if isinstance(self._server, DiscordServer):
            self._server.show_private(self._privately)
        threads = [lane for lane in self._connection.lanes if lane.place is Place.THREAD]
        for lane in (*self._connection.lanes, self._connection.other_dm):
            if lane and lane not in threads[_THREADS_AT_FIRST:]:
                self._enter(lane)
        self.show_bot("running")

    def _home(self, lane: Lane) -> Lane:
        """Where the conversation that goes on in this lane began."""
        dm = (each for each in self._connection.lanes if each.place is Place.DM)
        return next(dm) if lane.place is Place.DM else self._ledger.home(lane)

    @property
    def takes(self) -> list[CheckRecording]:
        return [*self._takes.values(), *self._put_aside.values()]

    def id_of(self, take: CheckRecording) -> str:
        return f"{self.platform}:{take.key}"

    def take(self, lane: Lane) -> CheckRecording:
        if (home := self._home(lane)) not in self._takes:
            if old := self._put_aside.pop(home, None):
                old.scope.cancel()
                self._earlier.setdefault(home, []).extend([old.toml] if old.recorded else [])
                self._show_earlier(home)
            other = self._connection.other_dm if home.place is Place.DM else None
            take = self._takes[home] = CheckRecording(
                self.session, (home, other) if other else (home,), self.show_take
            )
            self._tasks.start_soon(take.watch)
        return self._takes[home]

    def start_over(self, lane: Lane) -> None:
        if old := self._takes.pop(self._home(lane), None):
            self._put_aside[old.lane] = old
            self._show_earlier(old.lane)
            self._put_if_changed("takes", old, None)
            self._put_if_changed("offers", old, None)
            self._shown_when_full.pop(old.lane, None)
            self.lines.tell(lane, "A new recording starts here")

    def undo(self, lane: Lane) -> None:
        """The latest edit of the recording, or Start over."""
        if old := self._put_aside.pop(self._home(lane), None):
            self._takes[old.lane] = old
            self.lines.tell(lane, "The earlier recording goes on")
            self._show_earlier(old.lane)
            self.show_take(old)
        else:
            self.take(lane).undo()

    def _rooms_of(self, home: Lane) -> list[str]:
        return [id for id, each in self.lanes.items() if self._home(each) == home]

    def _show_earlier(self, home: Lane) -> None:
        item = {
            "rooms": self._rooms_of(home),
            "undo": home in self._put_aside,
            "tomls": self._earlier.get(home, []),
        }
        self._board.put("earlier", room_id(self.platform, home), item)

    async def suggestions(self, lane: Lane, text: str, by: By) -> list[tuple[str, str]]:
        """The name and the value of each, for a command that is still being typed. It is no step."""
        if not self._is_command(lane, text):
            return []
        try:
            offer = (await self._server.person_does(UserAction(Action.SUGGEST, lane, by, text))).offer
        except LookupError:  # The option has no autocomplete, or the line is not yet a valid command.
            return []
        pairs = zip(offer.choices, offer.values, strict=True) if offer else ()
        return [(shown(name), shown(value)) for name, value in pairs]

    def _names(self) -> dict[MenuKind, dict[int, str]]:
        """Of all that a message can mention, and a menu can list."""
        if not isinstance(self._server, DiscordServer):
            return {}
        world = self._server.world
        return {
            MenuKind.USER: {user.id: user.name for user in world.users.values() if world.member(user.id)},
            MenuKind.ROLE: {role.id: role.name.lstrip("@") for role in world.roles.values()},
            MenuKind.CHANNEL: {each.id: each.name for each in world.channels.values() if not each.is_dm},
        }

    async def act(self, act: Act) -> None:
        lane = self._latest = self.lanes[act.room]
        subject = self.message(lane, act.subject) if act.subject else None
        if lane.place is Place.DM:
            act.by = By.OTHER if lane == self._connection.other_dm else By.SENDER
        if act.action.has(Trait.MEMBERSHIP):
            act.by = By.OTHER
        if subject and act.action.has(Trait.ON_PROMPT):
            steps = (s for c in self._ledger.conversations.values() for s in c.steps)
            act.by = next((s.began.by for s in steps if (s.lane, s.prompt) == (lane, subject.id)), act.by)
        if act.action is Action.SEND and not subject and self._is_command(lane, act.value):
            act.action = Action.SLASH
        await self.take(lane).act(act, lane, subject)
        if subject and act.action is Action.VOTE:
            self.lines.voted(subject, act.by, act.value)

    def message(self, lane: Lane, id: int) -> Message:
        if not (message := self.lines.message(lane, id)):
            raise InputError("That message is no longer there.")
        return message

    def _is_command(self, lane: Lane, text: object) -> bool:
        """Where a command is not a message, the app sends what no command fits as text."""
        names = {command.name.split()[0] for command in self._server.commands(lane)}
        word = next(iter(str(text).split()), "")
        return Action.SLASH.reach[self.platform] is not Reach.LIVE and word[:1] == "/" and word in names

    async def file(self, id: str) -> tuple[str, bytes] | None:
        if id not in self.lines.files:
            return None
        message, file = self.lines.files[id]
        if isinstance(self._server, DiscordServer):
            # No driver can read a private reply.
            stored = self._server.world.attachments.get(int(id))
            return (file.name, stored[0].content) if stored else None
        async with aclosing(self.session.channel.download(message, file)) as chunks:
            return file.name, b"".join([chunk async for chunk in chunks])

    def hear(self, entry: Entry) -> None:
        match event := entry.event:
            case Seen() | Deleted() | Reacted() | Typing():
                self.lines.observe(entry.at, event)
                if isinstance(event, Seen):
                    self._note_if_elsewhere(event.message)
            case StepBegan(action=action) if action not in _SEEN_AS_A_MESSAGE:
                if action is not Action.SLASH or action.reach[self.platform] is not Reach.LIVE:
                    text = _TOLD.get(action, f"{action} {{}}").format(event.text).strip()
                    self._told[event.conversation, event.step] = self.lines.tell(self._latest, text)
            case StepBegan():
                self.lines.await_prompt()
            case Acted(prompt=prompt):
                self.lines.place_after_prompt(self._latest, prompt)
            case Offered(offer=offer) if offer.text:
                self.lines.tell(self._latest, offer_text(replace(offer, modal="", choices=())))
            case MemberChanged(member=member, membership=membership):
                text = f"{self.lines.name_of(member)} is now {describe(membership)}"
                self.lines.tell(self._latest, text)
                self._admit(f"that {text}, for which there is `expect.member`")
            case PinChanged(lane=lane, id=id, pinned=pinned):
                self.lines.pin(lane, id, pinned=pinned)
            case HostRefused(address=address):
                text = f"The bot's connection to {address} was refused. `--allow-host` lets it through."
                self.lines.tell(self._latest, text, trouble=True)
            case BotRaised(output=output):
                last = output.strip().rpartition("\n")[2]
                self.lines.tell(
                    self._latest, f"The bot raised an error; its log has the rest.\n{last}", trouble=True
                )
            case BotExited(code=code, output=output):
                self.show_bot("exited", f"It exited with code {code}.\n{output}")
            case BotStarted():
                self.show_bot("running")

    def _refused(self, refusal: Refusal) -> None:
        self._why.refused(self.platform, refusal)
        text = shown(f"{refusal.call} was refused: {refusal.error}\n{advice(refusal)}")
        self.lines.tell(refusal.lane or self._latest, text, trouble=True)

    def _note_if_elsewhere(self, message: Message) -> None:
        post = self._ledger.posts.get(message.ref)
        if post and not post.anchored and self._home(message.lane) != self._home(self._latest):
            self._admit("the bot's message in another chat, for which there is `expect.elsewhere`")

    def _admit(self, effect: str) -> None:
        """Mark something that the bot has just done as unchecked by the latest step."""
        take = self._takes.get(self._home(self._latest))
        if take and take.steps and effect not in take.steps[-1].effects:
            take.steps[-1].effects.append(effect)
            self.show_take(take)

    def _privately(self, event: Observation, ephemeral: bool) -> None:
        if ephemeral and isinstance(event, Seen):
            self.lines.private.add(event.message.ref)
            take = self._takes.get(self._home(event.message.lane))
            if take and take.steps:
                take.steps[-1].remark = _PRIVATE_IN_DM if event.message.lane.place is Place.DM else _PRIVATE
                self.show_take(take)
        masked, leaks = self._masker.event(event)
        assert isinstance(masked, Observation)
        self.lines.observe(self.session.recording.now(), masked)
        if leaks and ephemeral and isinstance(event, Seen):
            self.lines.tell(event.message.lane, "That private reply shows a secret.", trouble=True)

    def _called(self, call: BotCall) -> None:
        for lane in self.lanes.values() if "commands" in call.call.lower() else ():
            self._show_room(lane)

    def show_bot(self, state: str, detail: str = "") -> None:
        self._board.put("bots", self.platform, {"state": state, "detail": shown(detail.strip())})

    def _enter(self, lane: Lane) -> None:
        if (id := room_id(self.platform, lane)) not in self.lanes:
            self.lanes[id] = lane
            self._show_room(lane)

    def _show_room(self, lane: Lane) -> None:
        threads = [each for each in self.lanes.values() if each.place is Place.THREAD]
        word = "Topic" if self.platform is Platform.TELEGRAM else "Thread"
        titles = {Place.DM: "Other's DM" if lane == self._connection.other_dm else "DM", Place.GROUP: "Group"}
        fitting = (action for action in Action if action.reach[self.platform] is not Reach.NONE)
        room = {
            "platform": self.platform,
            "place": lane.place,
            "title": titles.get(lane.place) or f"{word} {threads.index(lane) + 1}",
            "rank": (lane == self._connection.other_dm, list(self.lanes.values()).index(lane)),
            "address": self.session.channel.address("", lane).strip(),
            "actions": [a for a in fitting if lane.place is not Place.DM or not a.has(Trait.MEMBERSHIP)],
            "commands": [asdict(command) for command in self._server.commands(lane)],
        }
        self._board.put("rooms", room_id(self.platform, lane), room)

    def show_take(self, take: CheckRecording) -> None:
        if self._takes.get(take.lane) is not take:
            return
        lane = latest.lane if (latest := take.latest) else take.lane
        for index in (index for index, taken in enumerate(take.steps) if taken.refused):
            self._board.put("lines", self._told.pop((take.key, index), ""), None)
        for key, fault in take.faults.items():
            if (take.key, key) not in self._flagged:
                self._flagged.add((take.key, key))
                fix = fault.reason.fix if fault.fix is None else fault.fix
                rows = (("actual", fault.actual[:400]), ("cause", fault.cause), ("fix", fix))
                failure = {
                    "status": fault.reason.status,
                    "reason": fault.reason,
                    "summary": fault.reason.summary,
                }
                self.lines.add(lane, failure=failure | {"rows": [(k, shown(v)) for k, v in rows if v]})
        offer = latest and {
            **asdict(take.offer),
            "names": distinct(take.offer.choices),
            "options": [field.menu and self.lines.choices_of(field.menu) for field in take.offer.form],
            "step": f"{take.key}.{latest.began.step}",
            "room": room_id(self.platform, lane),
            "to": latest.began.action,
            "typed": latest.began.text,
        }
        self._put_if_changed("offers", take, offer)
        # A full recording is large, and the talk that goes on after it changes nothing in it.
        state = (take.key, take.times_written, take.name, take.everywhere, len(self.lanes))
        is_full = len(take.steps) > MOST_STEPS
        if not (is_full and self._shown_when_full.get(take.lane) == state):
            self._put_if_changed("takes", take, self._check_panel(take))
            self._shown_when_full[take.lane] = state if is_full else None

    def _check_panel(self, take: CheckRecording) -> dict[str, object]:
        tables = zip(take.recorded.items(), take.tables, strict=True)
        return {
            "id": self.id_of(take),
            "rooms": self._rooms_of(take.lane),
            "undo": take.can_undo,
            "name": take.check_name,
            "everywhere": take.everywhere,
            "steps": [shown_step(index, taken, table) for (index, taken), table in tables],
            "head": list(lines_of(take.head)),
            "closing": [list(lines_of(table)) for table in take.closing_steps],
            "toml": take.toml,
            "full": len(take.steps) > MOST_STEPS and MOST_STEPS,
        }

    def _put_if_changed(self, name: str, take: CheckRecording, item: object) -> None:
        id = room_id(self.platform, take.lane)
        if self._shown.get((name, id)) != item:
            self._shown[name, id] = item
            self._board.put(name, id, item)


@asynccontextmanager
async def open_rooms(
    request: RunRequest, sandbox: LocalSandbox, platform: Platform, board: Board, why: Why
) -> AsyncIterator[Rooms]:
    context = Context(sandbox_settings(request, sandbox, platform), sandbox, sandbox.model)
    # The person is at the page, so no instruction for them is posted in the chat.
    request = replace(request, options={NAME: CheckOptions(notify=False)}, click_record=None)
    recording = new_recording(request, platform, context)
    async with (
        open_platform(request, context, recording, Listener()) as session,
        anyio.create_task_group() as tasks,
    ):
        rooms = Rooms(session, sandbox, board, why, tasks)
        for entry in recording.entries:
            rooms.hear(entry)
        recording.listeners.append(rooms.hear)
        for lane in list(rooms.lanes.values()):
            await session.channel.watch(lane)
        yield rooms
        tasks.cancel_scope.cancel()
