"""Taking one step: by a driver, by a person, or by a hook."""

import logging
import re
import secrets
import string
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from math import inf
from pathlib import PurePosixPath

import anyio

from harness.core.actions import PASSIVE, Action, By, Reach, Trait
from harness.core.http import HttpScript
from harness.core.model import Cue
from harness.core.people import MemberState
from harness.core.reasons import Reason
from harness.core.run_events import Acted, ActionRefused, Offered, StepBegan, Unanswered
from harness.core.user_actions import ActionResult, FileKind, Offer, Upload, UserAction
from harness.core.values import Lane, Message, Place, Platform, Role
from harness.drivers.base import Channel, HasOtherAccounts, Prompt
from harness.errors import Blocked, ungrouped
from harness.files.durations import parse_duration
from harness.files.media import misfit
from harness.files.samples import sample
from harness.judge.records import Conversation
from harness.matrix import templates
from harness.matrix.checks import Check
from harness.matrix.model import File
from harness.matrix.resolve import Overrides, Resolved, resolve
from harness.redact import release_bots_own
from harness.run import operator
from harness.run.action_targets import ChatSoFar, user_action_of
from harness.run.hooks import RESTARTS
from harness.run.masking import holds_configured_secret
from harness.run.needs import hands
from harness.run.people import read_membership, watch_places
from harness.run.platform_session import PlatformSession
from harness.run.request import HookCall
from harness.run.sandbox_events import chat_lag

log = logging.getLogger(__name__)

LOOK_BACK = 500
_NOT_THE_MEMBERS_FAULT = (Reason.CONNECTION_LOST, Reason.RATE_LIMITED, Reason.AUTH_FAILED)
_COMMAND_ADDRESS = re.compile(r"\A(/\w+)@\w+")


def new_nonce() -> str:
    """A letter, a digit, then eight of either: the shape that the ledger looks for."""
    letters = "bcdfghjkmnpqrstvwxz"  # No vowels, so no words.
    rest = (secrets.choice(letters + string.digits) for _ in range(8))
    return secrets.choice(letters) + secrets.choice(string.digits) + "".join(rest)


class Actor:
    def __init__(self, session: PlatformSession, conversation: Conversation, check: Check) -> None:
        self._session, self._recording, self._channel = session, session.recording, session.channel
        self._conversation, self._chat = conversation, ChatSoFar(session.recording.ledger, conversation)
        self._key, self._cell = conversation.began.conversation, conversation.began.cell
        self.check = check
        self.variables: Mapping[str, str] = {**check.variables, **conversation.began.variables}
        self.look_at_record: Callable[[], None] | None = None
        """While a person is asked for a slash command: notes a change in the bot's click record."""

    def call(self, lane: Lane) -> HookCall:
        return HookCall(self._cell, lane, self.variables, self._channel.connection, self._session.context)

    async def act(self, index: int) -> None:
        step, lanes = self.check.steps[index], self._conversation.began.lanes
        lane = lanes[(step.lane or 1) - 1]
        if step.actor is By.OTHER and lane.place is Place.DM:
            lane = await self._other_dm()
        began = StepBegan(self._key, index, step.action, lane, step.argument, by=step.actor)
        log.debug("%s: step %d, %s", self._cell.name, index + 1, step.action)
        await watch_places(self._session, self._conversation, self.check, index, lane)
        if step.http:
            await self._script_http(index)
        if step.action is Action.HOOK:
            self._recording.add(began)
            return self._acted(index, variables=await self._session.hooks[step.argument](self.call(lane)))
        if step.action is Action.RECALL:
            return await self._recall(began)
        nonce = new_nonce() if self.check.is_control(index) else ""
        variables = {**self.variables, "nonce": nonce} if nonce else self.variables
        header = self._recording.ledger.header
        spec = resolve(self.check, index, variables, Overrides(header.timeout, header.settle))
        began = replace(began, text=spec.argument, nonce=nonce)
        if step.action in PASSIVE:
            self._recording.add(began)
            if step.action is Action.OUTAGE:
                await self._outage(spec)
            return self._acted(index)
        try:
            return await self._take(began, spec)
        except Blocked as blocked:
            if len(self._conversation.steps) == index:
                raise  # It was never tried.
            return await self._note_refusal(began, blocked)

    async def _script_http(self, index: int) -> None:
        sandbox, entries = self._session.context.sandbox, self.check.steps[index].http
        assert sandbox is not None
        try:
            answers = tuple(
                entry.answer(index, number, self.variables) for number, entry in enumerate(entries)
            )
        except (KeyError, ValueError) as error:
            raise Blocked(Reason.HOOK_FAILED, f"A variable in `http` has no usable value: {error}") from None
        await sandbox.script_http(self._session.platform, HttpScript(self._conversation.nonce, answers))

    async def _note_refusal(self, began: StepBegan, blocked: Blocked) -> None:
        """If the other member could not act because of what the bot did to them, that is for the judge."""
        in_group = began.lane.place is not Place.DM
        by_member = began.by is By.OTHER and self._conversation.member is not None
        if not (in_group and by_member) or blocked.reason in _NOT_THE_MEMBERS_FAULT:
            raise blocked
        state = (await read_membership(self._session, self._conversation)).state
        if state is MemberState.PRESENT:
            raise blocked
        self._recording.add(ActionRefused(self._key, began.step, state))
        if self._conversation.steps[began.step].acted is None:
            self._acted(began.step)

    async def _outage(self, spec: Resolved) -> None:
        sandbox = self._session.context.sandbox
        assert sandbox, "a check with an outage is skipped in a live run"
        await sandbox.outage(
            self._session.platform, spec.step.fault, parse_duration(spec.argument), spec.timeout
        )

    async def _other_dm(self) -> Lane:
        member = self._conversation.member
        theirs = member.dm if member else self._channel.connection.other_dm
        if (lane := self._conversation.began.lanes[-1]) != theirs:
            raise Blocked(
                Reason.UNSUPPORTED,
                "The other member's DM is not a part of this chat.",
                "Run the check in a group.",
            )
        return lane

    async def _take(self, began: StepBegan, spec: Resolved) -> None:
        session, driver = self._session, hands(self._session, spec.step, began.lane)
        member = self._conversation.member
        if member and began.by is By.OTHER and driver and isinstance(self._channel, HasOtherAccounts):
            driver = self._channel.acting_as(member.dm)
        # Where an account can run a command, a command is a prompt.
        action = (
            Action.SEND
            if began.action is Action.SLASH and began.action.reach[session.platform] is Reach.LIVE
            else began.action
        )
        lane, text = await self._lane(began, spec), spec.argument
        if action in (Action.SEND, Action.EDIT) and spec.step.mention and session.request.mention:
            text = self._channel.address(text, lane)
        user_action = UserAction(
            action, lane, began.by, text, values=tuple(spec.values.values()), files=self._uploads(spec)
        )
        user_action = replace(
            user_action,
            labels=tuple(spec.values),
            member=member.id if member else None,
            times=spec.step.times,
        )
        user_action = user_action_of(user_action, spec, self._chat)
        if any(
            holds_configured_secret(part)
            for part in (text, *(file.content.decode(errors="replace") for file in user_action.files))
        ):
            raise Blocked(Reason.PROMPT_REFUSED, "The prompt holds a configured secret, so it was not sent.")
        release_bots_own(" ".join([text, *map(str, user_action.values)]))
        if model := session.context.model:
            words = spec.argument if began.action.has(Trait.WORDS) else ""
            lag = chat_lag(self._recording.ledger)
            await model.cue(
                Cue(session.platform, self._conversation.nonce, began.step, words, spec.script, lag)
            )
        began = replace(
            began, by_person=driver is None, subject=None if action is Action.SEND else user_action.subject
        )
        if driver is None and action.has(Trait.INTERACTION):
            return await self._ask_person(began, user_action, spec)
        if driver is None and action is Action.SEND:
            done = await self._person_sends(began, user_action, spec)
        else:
            self._recording.add(began)
            acting = self._drive(driver, user_action) if driver else operator.simulate(session, user_action)
            unchecked = action is Action.CLICK and not self.check.table.guards.presses
            done = await (self._without_acknowledgement(acting, spec) if unchecked else acting)
        self._note(began.step, done)
        self._acted(began.step, done.prompts)
        if action is Action.SEND and (after_prompt := session.request.after_prompt):
            await after_prompt(self.call(began.lane))
        return None

    async def _without_acknowledgement(self, press: Awaitable[ActionResult], spec: Resolved) -> ActionResult:
        """Telegram holds a press open for 15 s. If nobody needs its toast, that need not be waited out."""
        done, step = ActionResult(), self._conversation.steps[-1]

        async def give_up() -> None:
            while not self._press_is_over(step.at, spec):
                await anyio.sleep(operator.LOOK_EVERY)
            waiting.cancel_scope.cancel()

        with ungrouped():
            async with anyio.create_task_group() as waiting:
                waiting.start_soon(give_up)
                done = await press
                waiting.cancel_scope.cancel()
        return done

    def _press_is_over(self, began: float, spec: Resolved) -> bool:
        """The bot has shown that it heard the press, and has been quiet since."""
        posts, now = self._conversation.posts, self._recording.now()
        changes = [
            at for post in posts for at in (post.revisions[-1].at, post.deleted_at) if began < at < inf
        ]
        return bool(changes) and now > max(changes) + spec.settle

    async def _lane(self, began: StepBegan, spec: Resolved) -> Lane:
        """The thread that the bot started from a prompt and answered in, unless the step names its lane."""
        home = self._recording.ledger.home
        threads = (m.lane for m in self._chat.answers if m.lane != began.lane == home(m.lane))
        if spec.step.lane or (thread := next(threads, None)) is None:
            return began.lane
        await self._channel.watch(thread)
        return thread

    async def _drive(self, driver: Channel, user_action: UserAction) -> ActionResult:
        ledger, ref = self._recording.ledger, (user_action.lane.chat, user_action.subject or 0)
        subject = ledger.posts[ref].message if ref in ledger.posts else ledger.others.get(ref)
        if user_action.action is Action.SEND and all(
            file.kind is FileKind.DOCUMENT for file in user_action.files
        ):
            return ActionResult(
                (
                    (
                        await driver.send(
                            user_action.lane, Prompt(user_action.text, user_action.files, user_action.subject)
                        )
                    ).id,
                )
            )
        if subject and user_action.action is Action.CLICK and user_action.button and user_action.times == 1:
            toast = await driver.click(subject, user_action.button)
            return ActionResult(offer=Offer(toast) if toast else None, unanswered=toast is None)
        if subject and user_action.action is Action.REACT:
            await driver.react(subject, user_action.text)
        elif subject and user_action.action is Action.EDIT:
            await driver.edit(subject, user_action.text)
        elif subject and user_action.action is Action.DELETE:
            await driver.delete(subject)
        else:
            return await driver.perform(user_action)
        return ActionResult()

    def _note(self, index: int, done: ActionResult) -> None:
        if done.offer:
            self._recording.add(Offered(self._key, index, done.offer))
        if done.unanswered:
            self._recording.add(Unanswered(self._key, index))

    def _acted(
        self, index: int, prompts: tuple[int, ...] = (), variables: Mapping[str, str] | None = None
    ) -> None:
        self.variables = {**self.variables, **(variables or {})}
        first = next(iter(prompts), None)
        self._recording.add(
            Acted(self._key, index, first, dict(variables) if variables else None, album=prompts[1:])
        )

    def _uploads(self, spec: Resolved) -> tuple[Upload, ...]:
        def upload(file: File) -> Upload:
            if file.is_sample:
                return sample(file.kind, templates.fill(file.name or "", self.variables))
            name = (
                templates.fill(file.name, self.variables)
                if file.name
                else PurePosixPath(file.path or "").name
            )
            content = (
                self.check.files[file.path]
                if file.path
                else templates.fill(file.text or "", self.variables).encode()
            )
            if problem := misfit(content, file.kind):
                raise Blocked(Reason.PROMPT_REFUSED, f"{name} {problem}.")
            return Upload(name, content, file.kind)

        try:
            return tuple(map(upload, spec.step.attach))
        except KeyError as name:
            raise Blocked(
                Reason.HOOK_FAILED,
                f"Nothing has set the variable {name}.",
                "Set it with `--var`, or have a hook print it.",
            ) from None

    async def _person_sends(self, began: StepBegan, user_action: UserAction, spec: Resolved) -> ActionResult:
        if began.lane.place is Place.DM and self._session.platform is Platform.DISCORD:
            # Only a message to the person shows whether Discord allows the DM at all.
            notice = await self._channel.notify(
                began.lane, "Release check: please send the next prompt here."
            )
            began = replace(began, notice=notice.id if notice else None)
        self._recording.add(began)
        await self._channel.make_room(began.lane, user_action.text)
        return ActionResult(
            ((await operator.person_sends(self._session, began, self._cell, user_action, spec.timeout)).id,)
        )

    async def _ask_person(self, began: StepBegan, user_action: UserAction, spec: Resolved) -> None:
        session, options, notice = self._session, self._session.options(self._cell.check), None
        what = operator.instruction(user_action)
        if began.action is Action.SLASH:
            self.look_at_record = operator.record_watcher(session, self._key, began.step, spec.argument)
        if options.notify:
            notice = await self._channel.notify(user_action.lane, f"Release check: please {what} here now.")
        self._recording.add(
            replace(began, notice=notice.id if notice else None, needs_record=options.needs_record)
        )
        if began.action is Action.SLASH or not session.context.sandbox:
            operator.ask(session, self._cell, user_action.lane, what, spec.timeout)
        if session.context.sandbox:
            self._acted(began.step)
            self._note(began.step, await operator.simulate(session, user_action))

    def _no_restart_since(self, prompt: Message) -> bool:
        """Known only for a prompt of this run."""
        steps = [
            step
            for conversation in self._recording.ledger.conversations.values()
            for step in conversation.steps
        ]
        sends = (s for s in steps if s.began.action is Action.SEND and s.lane.chat == prompt.lane.chat)
        sent = next((step for step in sends if step.prompt == prompt.id), None)
        hooks = (step for step in steps if step.began.action is Action.HOOK and step.acted)
        return sent is not None and not any(h.began.text in RESTARTS and h.at > sent.at for h in hooks)

    async def _recall(self, began: StepBegan) -> None:
        if not (found := await find_earlier_prompt(self._session, self.check, began.lane)):
            raise Blocked(Reason.SEED_MISSING, f"None of the last {LOOK_BACK} messages is that prompt.")
        prompt, values = found
        restarted = self._session.options(self.check.name).after_restart
        if self.check.table.level == 4 and not restarted and self._no_restart_since(prompt):
            # A check of recovery shows nothing if there was nothing to recover from.
            cause = "This run sent the seed itself, with no restart after it. Each phase is a run of its own."
            raise Blocked(Reason.SEED_MISSING, cause)
        self._recording.add(replace(began, text=templates.fill(began.text, {**self.variables, **values})))
        self._acted(began.step, (prompt.id,), values)
        for lane in dict.fromkeys((began.lane, began.lane.parent)):
            await self._session.read_history(lane, prompt.id)


async def find_earlier_prompt(
    session: PlatformSession, check: Check, lane: Lane
) -> tuple[Message, dict[str, str]] | None:
    history = await session.channel.history(lane, limit=LOOK_BACK)
    for message in reversed(history or ()):
        if message.author.role in (Role.SENDER, Role.PERSON):
            values = templates.read_back(
                check.steps[0].argument, _COMMAND_ADDRESS.sub(r"\1", message.text), check.variables
            )
            if values is not None:
                return message, values
    return None
