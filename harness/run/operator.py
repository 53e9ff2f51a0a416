"""Asking a person to act, and watching for it. In the sandbox a simulated person obliges."""

from collections.abc import Callable

import anyio

from harness.core.actions import Action, By, Trait
from harness.core.reasons import Reason
from harness.core.results import CellId
from harness.core.run_events import ClickRecorded, StepBegan
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Lane, Message, Role, SenderKind
from harness.errors import Blocked
from harness.run.platform_session import PlatformSession
from harness.run.slash.click_record import watch_click_record

LOOK_EVERY = 0.05


def ask(session: PlatformSession, cell: CellId, lane: Lane, what: str, seconds: float) -> None:
    who = " (the sandbox's simulated person does this)" if session.context.sandbox else ""
    session.listener.ask(cell, f"In {session.channel.describe(lane)}{who}, {what}", seconds)


def instruction(user_action: UserAction) -> str:
    match user_action.action:
        case Action.CLICK if user_action.text.strip("\u200b "):
            return f"press the button “{user_action.text}”"
        case Action.CLICK if user_action.button:
            return f"press the button in row {user_action.button.row}, column {user_action.button.column}"
        case Action.CHOOSE:
            below_others = user_action.button and user_action.button.row > 1
            where = f" in row {user_action.button.row}" if user_action.button and below_others else ""
            return f"choose {', '.join(user_action.values)}{where}"
        case Action.SLASH if user_action.files:
            return f"run {user_action.text} with {', '.join(file.name for file in user_action.files)}"
        case Action.FILL:
            return "submit the form with " + ", ".join(
                map(": ".join, zip(user_action.labels, user_action.values, strict=True))
            )
        case Action.MENU:
            return f"run Apps > {user_action.text} on the message above, or on its author,"
    return f"run {user_action.text}"


async def person_sends(
    session: PlatformSession, step: StepBegan, cell: CellId, user_action: UserAction, seconds: float
) -> Message:
    lane, typed = user_action.lane, user_action.text
    heard = session.recording.ledger.others_in[lane]
    position, named = (
        len(heard),
        None if user_action.by is By.OTHER else session.recording.ledger.header.person,
    )
    wanted, unaddressed = " ".join(step.text.split()), typed == step.text

    posted: tuple[int, ...] = ()

    def is_prompt(message: Message) -> bool:
        text, author = " ".join(message.text.split()), message.author
        ours = author.role is Role.SENDER or (author.role is Role.PERSON and named in (None, author.id))
        # How an app writes a mention varies; a prompt that must have none has to be exact.
        if posted:
            return message.id in posted
        return ours and (text == " ".join(typed.split()) or (not unaddressed and wanted in text))

    try:
        if sandbox := session.context.sandbox:
            posted = (await simulate(session, user_action)).prompts
        if not sandbox or session.channel.connection.sender is SenderKind.PERSON:
            ask(session, cell, lane, f"send:\n{typed}", seconds)
        with anyio.move_on_after(seconds):
            while True:
                for _, message in heard[position:]:
                    if is_prompt(message):
                        return message
                position = len(heard)
                await anyio.sleep(LOOK_EVERY)
    finally:
        session.listener.answered(cell)
    raise Blocked(Reason.OPERATOR_TIMEOUT, "The prompt was not sent, word for word, in that chat.")


async def simulate(session: PlatformSession, user_action: UserAction) -> ActionResult:
    assert session.context.sandbox is not None
    try:
        return await session.context.sandbox.person_does(session.platform, user_action)
    except LookupError as error:
        reason = (
            Reason.REGISTRATION_MISMATCH if user_action.action.has(Trait.COMMAND) else Reason.BUTTON_MISSING
        )
        raise Blocked(reason, f"The person could not do it: {error}") from None


def record_watcher(
    session: PlatformSession, conversation: str, step: int, command: str
) -> Callable[[], None] | None:
    """Call before the person is asked. Each call of the result notes a change in the bot's click record."""
    if (path := session.request.click_record) is None:
        return None
    sandbox = session.context.sandbox
    if launch := sandbox and sandbox.hook_launch(session.platform):
        path = launch.reach(path)
    person, application = session.recording.ledger.header.person, session.channel.connection.application_id
    read = watch_click_record(path, command, person, application)
    last: ClickRecorded | None = None

    def look() -> None:
        nonlocal last
        if last and last.problem is None:
            return
        state = read()
        event = ClickRecorded(conversation, step, state.problem, state.detail, state.command_verified)
        if event != last:
            session.recording.add(last := event)

    return look
