"""Asking a person to act, and watching for it. In the sandbox a simulated person obliges."""

from collections.abc import Callable

import anyio

from harness.chat.acts import ClickRecorded, StepBegan
from harness.chat.reasons import Reason
from harness.chat.results import CellId
from harness.chat.values import Lane, Message, Role, SenderKind
from harness.errors import Blocked
from harness.run.click_record import watch_click_record
from harness.run.stage import Stage

LOOK_EVERY = 0.05


def ask(stage: Stage, cell: CellId, lane: Lane, what: str, seconds: float) -> None:
    who = " (the sandbox's simulated person does this)" if stage.context.sandbox else ""
    stage.listener.ask(cell, f"In {stage.channel.describe(lane)}{who}, {what}", seconds)


async def person_sends(stage: Stage, cell: CellId, step: StepBegan, typed: str, seconds: float) -> Message:
    """`typed` is the prompt as the person must send it, address and all."""
    lane, heard = step.lane, stage.tape.ledger.others_in[step.lane]
    position, named = len(heard), stage.tape.ledger.header.person
    wanted, unaddressed = " ".join(step.text.split()), typed == step.text

    def is_prompt(message: Message) -> bool:
        text, author = " ".join(message.text.split()), message.author
        ours = author.role is Role.SENDER or (author.role is Role.PERSON and named in (None, author.id))
        # How an app writes a mention varies; a prompt that must have none has to be exact.
        return ours and (text == " ".join(typed.split()) or (not unaddressed and wanted in text))

    try:
        if sandbox := stage.context.sandbox:
            await sandbox.person_says(stage.platform, lane, typed)
        if not sandbox or stage.channel.connection.sender is SenderKind.PERSON:
            ask(stage, cell, lane, f"send:\n{typed}", seconds)
        with anyio.move_on_after(seconds):
            while True:
                for _, message in heard[position:]:
                    if is_prompt(message):
                        return message
                position = len(heard)
                await anyio.sleep(LOOK_EVERY)
    finally:
        stage.listener.answered(cell)
    raise Blocked(Reason.OPERATOR_TIMEOUT, "The prompt was not sent, word for word, in that chat.")


def scene_of(stage: Stage, step: StepBegan) -> Lane:
    """A button may be in a thread that the bot started from the prompt."""
    if step.subject is None:
        return step.lane
    return stage.tape.ledger.posts[step.lane.chat, step.subject].message.lane


async def simulate(stage: Stage, step: StepBegan, label: str) -> None:
    if not (sandbox := stage.context.sandbox):
        return
    try:
        if step.subject is None:
            await sandbox.person_runs(stage.platform, step.lane, step.text)
        else:
            await sandbox.person_clicks(stage.platform, scene_of(stage, step), step.subject, label)
    except LookupError as error:
        reason = Reason.REGISTRATION_MISMATCH if step.subject is None else Reason.BUTTON_MISSING
        raise Blocked(reason, f"The person could not do it: {error}") from None
    if await sandbox.person_saw_failure(stage.platform, scene_of(stage, step)):
        cause = "The interaction got no response within Discord's 3 s, so the person was told that it failed."
        raise Blocked(Reason.TOO_SLOW, cause)


def record_watcher(stage: Stage, strand: str, step: int, command: str) -> Callable[[], None] | None:
    """Call before the person is asked. Each call of the result notes a change in the bot's click record."""
    if (path := stage.request.click_record) is None:
        return None
    person, application = stage.tape.ledger.header.person, stage.channel.connection.application_id
    read = watch_click_record(path, command, person, application)
    last: ClickRecorded | None = None

    def look() -> None:
        nonlocal last
        if last and last.problem is None:
            return
        state = read()
        event = ClickRecorded(strand, step, state.problem, state.detail, state.command_verified)
        if event != last:
            stage.tape.add(last := event)

    return look
