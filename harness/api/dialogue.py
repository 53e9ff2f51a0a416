"""Conversations whose steps arrive one by one. The run's own player plays them; the judge judges."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

import anyio

from harness.api import values
from harness.api.requests import Announcer, public_cell
from harness.authoring.draft import Draft
from harness.core.reasons import Reason, Status
from harness.core.results import CellId, CellResult
from harness.core.values import Attachment, Lane, Message, Place, Platform
from harness.errors import Blocked, InputError
from harness.judge import timing
from harness.judge.conversation import judge
from harness.judge.expectations import captures
from harness.judge.step import answer
from harness.judge.tries import judge_try
from harness.judge.turn import Judging
from harness.matrix.select import PlannedCell
from harness.matrix.validate import validate
from harness.run.downloads import LARGEST
from harness.run.lanes import Hold, LanePool
from harness.run.needs import need_of
from harness.run.platform_session import PlatformSession, new_recording, open_platform
from harness.run.play import Player
from harness.run.request import Context, RunRequest
from harness.run.sandbox_events import sandbox_notes
from harness.run.schedule import HOPELESS, UNREAD
from harness.run.setup import roles_to_make
from harness.run.verdicts import unplayed

_TIDY_SECONDS = 10.0


class ConnectedPlatform:
    """The connection to one platform, and the dialogues that were held on it."""

    def __init__(self, session: PlatformSession) -> None:
        self.session = session
        self.pool = LanePool(session)
        self.dialogues: list[Dialogue] = []
        self.halted: Blocked | None = None
        """Trying on would get an account or an address banned."""

    async def open(self, id: CellId, draft: Draft) -> "Dialogue":
        if self.halted:
            raise self.halted
        if not (hold := self.pool.take(need_of(self.session, PlannedCell(id, draft.check(open_ended=True))))):
            raise Blocked(
                Reason.NO_LANE,
                "Every such DM, group or thread is in use by a chat that is still open.",
                "Close that chat first.",
            )
        try:
            await self.pool.open(hold, id.check)
            newest = await self.session.newest(hold.lanes[0])
        except BaseException as error:
            self.pool.release(hold)
            if isinstance(error, Blocked) and error.reason in HOPELESS:
                self.halted = error
            raise
        self.dialogues.append(dialogue := Dialogue(self, id, draft, hold, newest))
        return dialogue

    async def read_history(self, dialogues: list["Dialogue"]) -> None:
        """Oldest first, so each lane is read once, from its earliest prompt."""
        read: set[Lane] = set()
        for dialogue in dialogues:
            try:
                for lane in {dialogue.lane, dialogue.lane.parent} - read:
                    if self.halted:
                        raise self.halted
                    await self.session.read_history(lane, dialogue.player.conversation.floors[lane.chat])
                    read.add(lane)
            except Blocked as blocked:
                self.halted = self.halted or (blocked if blocked.reason in HOPELESS else None)
                dialogue.player.stop(Blocked(blocked.reason, f"{UNREAD} {blocked.cause}"))

    async def finish(self) -> list[tuple["Dialogue", values.Cell]]:
        """The dialogues that had passed, and that a later event has spoiled."""
        passed = [dialogue for dialogue in self.dialogues if dialogue.passed]
        await self.read_history(passed)
        verdicts = [(dialogue, await dialogue.play()) for dialogue in passed]
        return [(dialogue, fault) for dialogue, fault in verdicts if fault]

    async def tidy(self) -> None:
        failed = (d for d in self.dialogues if d.fault and d.fault.status == "failed")
        with anyio.move_on_after(_TIDY_SECONDS, shield=True):
            await self.pool.remove_created([dialogue.lane for dialogue in failed])

    async def fetch(self, message: Message, file: Attachment) -> bytes:
        content = bytearray()
        async with aclosing(self.session.channel.download(message, file)) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > LARGEST:
                    raise Blocked(Reason.LIMIT_EXCEEDED, f"{file.name} is over the download limit of 50 MiB.")
        return bytes(content)


@asynccontextmanager
async def connect_platform(
    request: RunRequest, platform: Platform, context: Context
) -> AsyncIterator[ConnectedPlatform]:
    # Here the run's timeout and settle are only defaults, which a step's own beat.
    recording = new_recording(replace(request, timeout=None, settle=None), platform, context)
    async with open_platform(request, context, recording, Announcer()) as session:
        connected = ConnectedPlatform(session)
        try:
            yield connected
        finally:
            await connected.tidy()


class Dialogue:
    def __init__(
        self, connected: ConnectedPlatform, id: CellId, draft: Draft, hold: Hold, newest: int
    ) -> None:
        self.connected, self.id, self.draft, self.lane = connected, id, draft, hold.lanes[0]
        self._hold, self._recording = hold, connected.session.recording
        check = draft.check(open_ended=True)
        self.player = Player(connected.session, id, check, 0, (self.lane,), (newest,))
        self.fault: values.Cell | None = None
        """The first verdict that was not a pass. It stands for good."""
        self.passed = False
        """Every step so far has passed, the bot was shown to be alive, and the history was read."""

    async def step(self, draft: Draft) -> values.Cell | None:
        if self.id.place is Place.ANY and self.lane.place is Place.DM and not draft.steps[-1][0].mention:
            cause = "this chat took the DM, where every message addresses the bot"
            raise draft.steps[-1][1].error((), cause, 'For `mention=False`, open it with where="group".')
        step, site = draft.steps[-1]
        if step.expect.hook and step.expect.hook not in self.connected.session.hooks:
            raise site.error(
                (), f"there is no hook `{step.expect.hook}`", "Add it under [hooks] in harness.toml."
            )
        try:
            if self.connected.halted:
                raise self.connected.halted
            need_of(
                self.connected.session, PlannedCell(replace(self.id, place=self.lane.place), draft.check())
            )
        except Blocked as blocked:
            # A skip must not hide what the bot has done wrong since the last step.
            if self.draft.steps:
                await self.connected.read_history([self])
                await self.play(until=len(self.draft.steps))
            self.fault = self.fault or public_cell(CellResult.once(self.id, unplayed(blocked)))
            return self.fault
        self.draft, self.passed = draft, False
        session = self.connected.session
        if session.context.sandbox and (roles := roles_to_make([draft.check()])):
            await session.context.sandbox.add_roles(session.platform, roles)
        return await self.play(until=len(draft.steps))

    async def conclude(self) -> values.Cell | None:
        if self.fault or self.passed:
            return self.fault
        if not self.draft.steps:
            raise InputError(f"the chat {self.id.name} had no step, so it shows nothing", "Send something.")
        validate(self.draft.check())
        if not await self.play():
            self.draft = self.draft.with_control()
            await self.connected.read_history([self])
            self.passed = not await self.play()
        return self.fault

    async def release(self) -> None:
        await self.player.restore_sandbox()
        self.connected.pool.release(self._hold)

    async def play(self, until: int | None = None) -> values.Cell | None:
        """Do what is due. Returns the verdict, if it is not a pass."""
        conversation, ledger = self.player.conversation, self._recording.ledger
        while True:
            await self.player.extend(check := self.draft.check(), until=until)
            verdict = judge(Judging(ledger, conversation, check), now := self._recording.now())
            if verdict.status is Status.PASSED or (verdict.status is None and verdict.step == until):
                return None
            if result := judge_try(ledger, [conversation], self.draft.check(shown=verdict.step), now):
                break
        if result.reason in HOPELESS:
            cause = result.explanation.cause if result.explanation else ""
            self.connected.halted = self.connected.halted or Blocked(
                result.reason, f"It was not tried, after this: {cause}"
            )
        self.fault = public_cell(CellResult.once(self.id, result), notes=sandbox_notes(ledger))
        return self.fault

    async def turn(self, fetch: Callable[[Message, Attachment], bytes]) -> values.Turn:
        conversation = self.player.conversation
        judging, index = (
            Judging(self._recording.ledger, conversation, self.draft.check()),
            len(self.draft.steps) - 1,
        )
        judge(judging, ended := conversation.steps[index].ended_at or self._recording.now())
        turn = answer(judging, index, ended)
        first = turn.first_reply
        found: Mapping[str, str] = captures(turn)
        return values.Turn(
            text=turn.reading.own_text,
            messages=tuple(_public_message(message, fetch) for message in turn.messages),
            captures=found,
            first_reply_ms=None if first is None else max(round((first - timing.origin(turn)) * 1000), 0),
        )


def _public_message(message: Message, fetch: Callable[[Message, Attachment], bytes]) -> values.Message:
    files = (
        values.Attachment(
            name=file.name,
            content_type=file.content_type,
            size=file.size,
            _fetch=partial(fetch, message, file),
        )
        for file in message.attachments
    )
    labels = tuple(button.label for button in message.buttons)
    return values.Message(text=message.text, buttons=labels, attachments=tuple(files))
