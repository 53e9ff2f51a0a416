"""What the user did on the page: as a step of a check, and as an action on the very message they chose."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Base64Bytes, BaseModel, Field

from harness.authoring.snapshots import steady_parts, varies
from harness.authoring.toml_writing import literal
from harness.core.actions import PASSIVE, Action, By, Takes, Trait
from harness.core.labels import distinct
from harness.core.run_events import StepBegan
from harness.core.user_actions import ActionResult, FileKind, Offer, UserAction
from harness.core.values import Lane, Message, Place
from harness.errors import Blocked, InputError
from harness.judge.records import Conversation
from harness.matrix.checks import Check
from harness.matrix.load import LARGEST_UPLOAD
from harness.matrix.resolve import Resolved
from harness.run import operator
from harness.run.action_targets import ChatSoFar, user_action_of
from harness.run.actor import Actor
from harness.run.platform_session import PlatformSession

_LONGEST_INLINE = 2000
_LONGEST_QUOTE = 60


class SentFile(BaseModel):
    name: str = Field(pattern=r"^[^/\\\x00]*[^/\\\x00.][^/\\\x00]*$", max_length=200)
    content: Base64Bytes
    kind: FileKind = FileKind.DOCUMENT


class Act(BaseModel):
    room: str
    action: Action
    value: Any = True
    by: By = By.SENDER
    subject: int | None = None
    """The id of the message that is acted on or replied to."""
    menu: int = Field(default=1, ge=1)
    """For `choose`: which of that message's menus."""
    times: int = 1
    mention: bool = True
    files: list[SentFile] = Field(default_factory=list, max_length=10)


@dataclass(frozen=True, slots=True)
class _Aimed(ChatSoFar):
    """A chat in which only the chosen message is left to act on."""

    subject: Message | None
    shown: Offer

    @property
    def answers(self) -> list[Message]:
        return [self.subject] if self.subject else []

    @property
    def prompts(self) -> list[Message]:
        return self.answers

    @property
    def offer(self) -> Offer:
        return Offer() if self.subject else self.shown

    def holding(self, text: str) -> Message:
        return self.latest()


class PageActor(Actor):
    """The person is at the page, so nobody is asked in the chat or waited for."""

    def __init__(
        self,
        session: PlatformSession,
        conversation: Conversation,
        check: Check,
        lane: Lane,
        subject: Message | None,
        shown: Offer,
    ) -> None:
        super().__init__(session, conversation, check)
        self._chat, self._here = _Aimed(session.recording.ledger, conversation, subject, shown), lane

    async def _lane(self, began: StepBegan, spec: Resolved) -> Lane:
        await self._channel.watch(self._here)
        return self._here

    async def _person_sends(self, began: StepBegan, user_action: UserAction, spec: Resolved) -> ActionResult:
        self._recording.add(began)
        return await operator.simulate(self._session, user_action)


def _naming(message: Message, chat: ChatSoFar) -> str:
    """Words by which a step can find the message again."""
    text = chat.ledger.rules.show(message.text).text
    lines = (line.strip() for part in steady_parts(text) for line in part.split("\n"))
    words = max(lines, key=len)[:_LONGEST_QUOTE].strip()
    return str(literal(words or next((file.name for file in message.attachments), "…")))


def _file(file: SentFile) -> dict[str, str]:
    if len(file.content) > LARGEST_UPLOAD:
        raise InputError(f"{file.name} is over the limit of 10 MiB.", "Attach a smaller file.")
    # Two files of one name, as pasted pictures are, each get a folder of their own.
    path = f"files/{hashlib.sha256(file.content).hexdigest()[:8]}/{file.name}"
    if file.kind is not FileKind.DOCUMENT:
        return {"path": path, "kind": file.kind.value}
    text = file.content[:_LONGEST_INLINE].decode(errors="replace")
    whole = text.encode() == file.content and "\0" not in text
    return literal({"name": file.name, "text": text}) if whole else {"path": path}


def _menu_name(message: Message, number: int) -> int | str:
    if number > len(message.menus):
        raise InputError("That menu is no longer there.")
    placeholders = [menu.placeholder.strip() for menu in message.menus]
    own = placeholders[number - 1]
    return literal(own) if own and placeholders.count(own) == 1 and not varies(own) else number


def _inline_result(name: str, shown: Offer) -> str | dict[str, int]:
    """One whose title is shared is named by its place."""
    names = distinct(shown.choices)
    return {"row": names.index(name) + 1} if name in names and name not in shown.choices else literal(name)


def written(act: Act, lane: Lane, subject: Message | None, chat: ChatSoFar, shown: Offer) -> dict[str, Any]:
    """The step's keys but for `expect`. A `click` on a message gives its button's index as the value."""
    action, value = act.action, literal(act.value)
    picks_result = action is Action.CLICK and isinstance(value, str)
    if (
        action.has(Trait.ON_ANSWER | Trait.ON_PROMPT)
        and not subject
        and action is not Action.FILL
        and not picks_result
    ):
        raise InputError(f"`{action}` needs a message to act on.")
    if subject and action is Action.CLICK:
        if value not in range(len(subject.buttons)):
            raise InputError("That button is no longer there.")
        button = subject.buttons[int(value)]
        alone = [other.label.strip() for other in subject.buttons].count(button.label.strip()) == 1
        named = alone and button.label.strip("\u200b ")
        value = literal(button.label.strip()) if named else {"row": button.row, "column": button.column}
    elif picks_result:
        value = _inline_result(act.value, shown)
    elif subject and action is Action.FORWARD:
        value = _naming(subject, chat)
    elif action.takes is Takes.TEXTS and isinstance(value, list) and len(value) == 1:
        value = value[0]
    step: dict[str, Any] = {} if act.files and not value else {action.value: value}
    if subject and action is Action.CHOOSE and (len(subject.menus) > 1 or act.menu > 1):
        step["in_menu"] = _menu_name(subject, act.menu)
    if act.times > 1:
        step["times"] = act.times
    if act.files:
        step["attach"] = list(map(_file, act.files))
    if subject and action is Action.SEND:
        step["reply"] = [answer.id for answer in chat.answers[:1]] == [subject.id] or _naming(subject, chat)
    if not act.mention and lane.place is not Place.DM and action in (Action.SEND, Action.EDIT):
        step["mention"] = False
    if act.by is not By.SENDER and action not in PASSIVE:
        step["by"] = act.by.value
    return step


def aims_at(subject: Message, spec: Resolved, chat: ChatSoFar) -> bool:
    """Whether a run would act on that message too."""
    user_action = UserAction(
        spec.action, subject.lane, text=spec.argument, values=tuple(spec.values.values())
    )
    try:
        return (
            user_action_of(replace(user_action, labels=tuple(spec.values)), spec, chat).subject == subject.id
        )
    except (Blocked, IndexError):
        return False
