"""One strand, played: do what the judge says is due, until it has a verdict."""

import logging
import re
import secrets
import string
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

import anyio

from harness.channels.base import Prompt, Upload
from harness.chat.acts import Acted, Action, StepBegan, StepEnded, Stopped, StrandBegan
from harness.chat.reasons import Reason
from harness.chat.results import CellId
from harness.chat.values import Button, Lane, Message, Place, Platform, Role
from harness.errors import Blocked
from harness.judge.expectations import same_label
from harness.judge.strand import judge
from harness.judge.turn import Scene
from harness.judge.verdict import Held, Next, Pending, Settled
from harness.matrix import templates
from harness.matrix.checks import Check
from harness.matrix.resolve import Overrides, Resolved, resolve
from harness.run import operator
from harness.run.downloads import download
from harness.run.masking import mask
from harness.run.request import HookCall
from harness.run.stage import Stage

log = logging.getLogger(__name__)

LOOK_BACK = 500
_COMMAND_ADDRESS = re.compile(r"\A(/\w+)@\w+")


def new_nonce() -> str:
    """A letter, a digit, then eight of either: the shape that the ledger looks for."""
    letters = "bcdfghjkmnpqrstvwxz"  # No vowels, so no words.
    rest = (secrets.choice(letters + string.digits) for _ in range(8))
    return secrets.choice(letters) + secrets.choice(string.digits) + "".join(rest)


class Conversation:
    def __init__(
        self,
        stage: Stage,
        cell: CellId,
        check: Check,
        attempt: int,
        lanes: tuple[Lane, ...],
        newest: tuple[int, ...],
    ) -> None:
        self._stage, self._cell, self._check = stage, cell, check
        self._tape, self._channel = stage.tape, stage.channel
        self._key, nonce = str(len(stage.tape.ledger.strands) + 1), new_nonce()
        self._variables: Mapping[str, str] = {**check.variables, "nonce": nonce}
        self._over = False
        self._look_at_record: Callable[[], None] | None = None
        self._tape.add(StrandBegan(self._key, cell, attempt, lanes, {"nonce": nonce}, newest))
        self.strand = self._tape.ledger.strands[self._key]

    async def play(self) -> None:
        try:
            if before_each := self._stage.request.before_each:
                for lane in self.strand.began.lanes:
                    await before_each(self._call(lane))
            await self.follow()
        except Blocked as blocked:
            self.stop(blocked)
        except anyio.get_cancelled_exc_class():
            self.stop(Blocked(Reason.INTERRUPTED, ""))
            raise
        finally:
            self._over = True
            self._stage.listener.answered(self._cell)
            with anyio.CancelScope(shield=True):
                await self._clean_up()

    def stop(self, blocked: Blocked) -> None:
        if not self.strand.stopped:
            own_fix = blocked.fix != blocked.reason.fix
            self._tape.add(Stopped(self._key, blocked.reason, str(blocked) if own_fix else blocked.cause))

    async def extend(self, check: Check, *, until: int | None = None) -> None:
        """Go on with a check that has gained steps, and pause before the step `until`."""
        self._check = check
        try:
            await self.follow(until)
        except Blocked as blocked:
            self.stop(blocked)
        except anyio.get_cancelled_exc_class():
            self.stop(Blocked(Reason.INTERRUPTED, ""))
            raise

    async def follow(self, until: int | None = None) -> None:
        """Also called at the end of the run, when late events may have reopened the verdict."""
        while True:
            if self._look_at_record:
                self._look_at_record()
            started = time.perf_counter()
            verdict = judge(Scene(self._tape.ledger, self.strand, self._check), self._tape.now())
            cost, state = time.perf_counter() - started, verdict.state
            if isinstance(state, Next):
                if self._over or verdict.step == until:
                    return
                self._variables = state.variables
                await self._act(verdict.step)
            elif isinstance(state, Pending):
                await self._wait(verdict.step, state)
                await anyio.sleep(self._tape.rest_after(cost))
            else:
                self._end_step()
                if isinstance(state, Held):
                    self._variables = state.captures
                if not isinstance(state, Settled):
                    return

    def _end_step(self) -> None:
        self._look_at_record = None
        if self.strand.steps and self.strand.steps[-1].ended_at is None and not self.strand.stopped:
            self._tape.add(StepEnded(self._key, len(self.strand.steps) - 1))
            self._stage.listener.answered(self._cell)

    async def _wait(self, index: int, pending: Pending) -> None:
        for lane in pending.history:
            await self._stage.read_history(lane, self.strand.floors[lane.chat])
        for message, file in pending.downloads:
            self._tape.add(await download(self._channel, message, file, self._searched_for(index)))
        if not pending.history and not pending.downloads:
            soon = self._tape.now() + operator.LOOK_EVERY if self._look_at_record else pending.until
            await self._tape.wait(self.strand, min(pending.until, soon))

    def _searched_for(self, index: int) -> list[str]:
        scene = Scene(self._tape.ledger, self.strand, self._check)
        judge(scene, self._tape.now())
        files = (wanted for spec in scene.specs[: index + 1] for wanted in spec.expect.attachment)
        return [text for wanted in files for text in wanted.contains]

    async def _clean_up(self) -> None:
        for name in self._check.table.cleanup:
            try:
                await self._stage.hooks[name](self._call(self.strand.began.lanes[0]))
            except Blocked as blocked:
                self._stage.listener.note(f"{self._cell.name}: clean-up failed. {blocked.cause}")
                self.stop(blocked)

    def _call(self, lane: Lane) -> HookCall:
        return HookCall(self._cell, lane, self._variables, self._channel.connection, self._stage.context)

    async def _act(self, index: int) -> None:
        step, lanes = self._check.steps[index], self.strand.began.lanes
        lane = lanes[(step.lane or 1) - 1]
        began = StepBegan(self._key, index, step.action, lane, step.argument)
        log.debug("%s: step %d, %s", self._cell.name, index + 1, step.action)
        if step.hook:
            self._tape.add(began)
            return self._acted(index, variables=await self._stage.hooks[step.hook](self._call(lane)))
        if step.recall:
            return await self._recall(began)
        nonce = new_nonce() if self._check.is_control(index) else ""
        variables = {**self._variables, "nonce": nonce} if nonce else self._variables
        header = self._tape.ledger.header
        spec = resolve(self._check, index, variables, Overrides(header.timeout, header.settle))
        by_person = step.action is not Action.WAIT and self._channel.needs_person(step.action, lane)
        began = replace(began, text=spec.argument, nonce=nonce, by_person=by_person)
        if step.action is Action.CLICK:
            return await self._click(began, spec)
        if step.action is Action.SLASH and self._stage.platform is Platform.DISCORD:
            return await self._ask_person(began, spec, f"run {spec.argument}", "")
        if step.action in (Action.SEND, Action.SLASH):
            return await self._send(began, spec, variables)
        if step.action is Action.REACT:
            message = self._latest_answer()
            self._tape.add(replace(began, subject=message.id))
            await self._channel.react(message, spec.argument)
        elif step.action is Action.EDIT:
            sent = next(s for s in reversed(self.strand.steps) if s.prompt is not None)
            self._tape.add(replace(began, subject=sent.prompt))
            prompt = self._tape.ledger.others[sent.lane.chat, sent.prompt or 0]
            await self._channel.edit(prompt, self._addressed(spec, lane))
        else:
            self._tape.add(began)
        return self._acted(index)

    def _acted(
        self, index: int, *, prompt: int | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        self._variables = {**self._variables, **(variables or {})}
        self._tape.add(Acted(self._key, index, prompt, dict(variables) if variables else None))

    def _addressed(self, spec: Resolved, lane: Lane) -> str:
        mention = spec.step.mention and self._stage.request.mention
        return self._channel.address(spec.argument, lane) if mention else spec.argument

    def _answers(self) -> list[Message]:
        alive = (post.message for post in self.strand.posts if post.deleted_at == float("inf"))
        return sorted(alive, key=lambda message: message.id, reverse=True)

    def _latest_answer(self) -> Message:
        for message in self._answers():
            return message
        raise Blocked(Reason.NO_REPLY, "The step acts on the bot's latest message, and there is none.")

    async def _send(self, began: StepBegan, spec: Resolved, variables: Mapping[str, str]) -> None:
        text, files = self._addressed(spec, began.lane), self._uploads(spec, variables)
        if mask(text)[1] or any(mask(file.content.decode(errors="replace"))[1] for file in files):
            raise Blocked(Reason.PROMPT_REFUSED, "The prompt holds a configured secret, so it was not sent.")
        quoted = self._latest_answer() if spec.step.reply else None
        if began.by_person and began.lane.place is Place.DM and self._stage.platform is Platform.DISCORD:
            # Only a message to the person shows whether Discord allows the DM at all.
            notice = await self._channel.notify(
                began.lane, "Release check: please send the next prompt here."
            )
            began = replace(began, notice=notice.id if notice else None)
        self._tape.add(began)
        if began.by_person:
            sent = await operator.person_sends(self._stage, self._cell, began, text, spec.timeout)
        else:
            # The bot's message may be in a thread that it started from an earlier prompt.
            lane, reply_to = (quoted.lane, quoted.id) if quoted else (began.lane, None)
            sent = await self._channel.send(lane, Prompt(text, files, reply_to))
        self._acted(began.step, prompt=sent.id)
        if after_prompt := self._stage.request.after_prompt:
            await after_prompt(self._call(began.lane))

    def _uploads(self, spec: Resolved, variables: Mapping[str, str]) -> tuple[Upload, ...]:
        try:
            return tuple(
                Upload(
                    templates.fill(file.name, variables)
                    if file.name
                    else PurePosixPath(file.path or "").name,
                    self._check.files[file.path]
                    if file.path
                    else templates.fill(file.text or "", variables).encode(),
                )
                for file in spec.step.attach
            )
        except KeyError as name:
            raise Blocked(Reason.HOOK_FAILED, f"Nothing has set the variable {name}.") from None

    def _find_button(self, label: str) -> tuple[Message, Button]:
        offered = [(message, button) for message in self._answers() for button in message.buttons]
        fitting = [pair for pair in offered if pair[1].pressable and same_label(label, pair[1].label.strip())]
        if not fitting:
            labels = ", ".join(button.label for _, button in offered if button.pressable) or "none"
            raise Blocked(Reason.BUTTON_MISSING, f"There is no `{label}` to press. Buttons: {labels}.")
        latest = [pair for pair in fitting if pair[0] is fitting[0][0]]
        return next((pair for pair in latest if pair[1].label.strip() == label), latest[0])

    async def _click(self, began: StepBegan, spec: Resolved) -> None:
        message, button = self._find_button(spec.argument)
        began = replace(began, subject=message.id)
        if began.by_person:
            return await self._ask_person(began, spec, f"press the button “{button.label}”", button.label)
        self._tape.add(began)
        toast = await self._channel.click(message, button)
        return self._tape.add(Acted(self._key, began.step, toast=toast or ""))

    async def _ask_person(self, began: StepBegan, spec: Resolved, what: str, label: str) -> None:
        stage, options, notice = self._stage, self._stage.options(self._cell.check), None
        if began.action is Action.SLASH:
            self._look_at_record = operator.record_watcher(stage, self._key, began.step, spec.argument)
        lane = operator.scene_of(stage, began)
        if options.notify:
            notice = await self._channel.notify(lane, f"Release check: please {what} here now.")
        began = replace(began, notice=notice.id if notice else None, needs_record=options.needs_record)
        self._tape.add(began)
        if began.action is Action.SLASH or not stage.context.sandbox:
            operator.ask(stage, self._cell, lane, what, spec.timeout)
        if stage.context.sandbox:
            self._acted(began.step)
            await operator.simulate(stage, began, label)

    async def _recall(self, began: StepBegan) -> None:
        if not (found := await find_earlier_prompt(self._stage, self._check, began.lane)):
            raise Blocked(Reason.SEED_MISSING, f"None of the last {LOOK_BACK} messages is that prompt.")
        prompt, values = found
        self._tape.add(replace(began, text=templates.fill(began.text, {**self._variables, **values})))
        self._acted(began.step, prompt=prompt.id, variables=values)
        for lane in dict.fromkeys((began.lane, began.lane.parent)):
            await self._stage.read_history(lane, prompt.id)


async def find_earlier_prompt(
    stage: Stage, check: Check, lane: Lane
) -> tuple[Message, dict[str, str]] | None:
    history = await stage.channel.history(lane, limit=LOOK_BACK)
    for message in reversed(history or ()):
        if message.author.role in (Role.SENDER, Role.PERSON):
            values = templates.read_back(
                check.steps[0].argument, _COMMAND_ADDRESS.sub(r"\1", message.text), check.variables
            )
            if values is not None:
                return message, values
    return None
