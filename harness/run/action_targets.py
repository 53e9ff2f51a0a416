"""What each action acts on: from a step and the chat so far to an action."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import assert_never

from harness.core.actions import Action
from harness.core.reasons import Reason
from harness.core.user_actions import Offer, UserAction
from harness.core.values import Button, ButtonKind, Message
from harness.errors import Blocked
from harness.judge.expectations import COMPARE_LABELS, same_label
from harness.judge.ledger import Ledger, visible_text
from harness.judge.reading import normal
from harness.judge.records import Conversation
from harness.matrix.resolve import Resolved


@dataclass(frozen=True, slots=True)
class ChatSoFar:
    ledger: Ledger
    conversation: Conversation

    @property
    def answers(self) -> list[Message]:
        """The bot's messages that are still there, the latest first."""
        alive = (post.message for post in self.conversation.posts if post.deleted_at == inf)
        return sorted(alive, key=lambda message: message.id, reverse=True)

    @property
    def prompts(self) -> list[Message]:
        steps = (step for step in reversed(self.conversation.steps) if step.prompt is not None)
        return list(
            filter(None, (self.ledger.others.get((step.lane.chat, step.prompt or 0)) for step in steps))
        )

    @property
    def offer(self) -> Offer:
        """What the latest action left on the user's screen."""
        acts = (step for step in reversed(self.conversation.steps) if step.began.action is not Action.WAIT)
        return next((step.offer for step in acts), None) or Offer()

    def latest(self, what: str = "message", fits: Callable[[Message], object] = lambda _: True) -> Message:
        for message in filter(fits, self.answers):
            return message
        reason = Reason.BUTTON_MISSING if self.answers else Reason.NO_REPLY
        raise Blocked(reason, f"The step acts on the bot's latest {what}, and there is none.")

    def holding(self, text: str) -> Message:
        for message in sorted([*self.answers, *self.prompts], key=lambda message: -message.id):
            if (
                normal(text) in normal(self.ledger.rules.show(visible_text(message)).text)
                or text in message.text
            ):
                return message
        raise Blocked(Reason.WRONG_TEXT, f"No message of this conversation holds `{text}`.")


def _pick(wanted: str, offered: tuple[str, ...], what: str) -> str:
    fitting = [label for label in offered if same_label(wanted, label.strip())]
    if not fitting:
        raise Blocked(
            Reason.BUTTON_MISSING,
            f"There is no {what} `{wanted}`. There are: {', '.join(offered) or 'none'}.",
        )
    return next((label for label in fitting if label.strip() == wanted), fitting[0])


def _on(user_action: UserAction, message: Message, button: Button | None = None) -> UserAction:
    return replace(user_action, lane=message.lane, subject=message.id, button=button)


def _click(user_action: UserAction, chat: ChatSoFar) -> UserAction:
    row, column = map(int, user_action.values) if user_action.values else (0, 0)
    if results := chat.offer.choices:
        at_position = results[row - 1 : row] if column == 1 else ()
        return replace(
            user_action,
            text=next(iter(at_position), None) or _pick(user_action.text, results, "inline result"),
        )
    if row:
        message = chat.latest("message with buttons", lambda message: message.buttons)
        for button in (b for b in message.buttons if (b.row, b.column) == (row, column)):
            if not button.pressable:
                raise Blocked(
                    Reason.BUTTON_MISSING,
                    f"The button in row {row}, column {column} is a link, or is disabled.",
                )
            return replace(_on(user_action, message, button), text=button.label)
        places = ", ".join(f"{button.row}:{button.column}" for button in message.buttons)
        raise Blocked(
            Reason.BUTTON_MISSING, f"There is no button in row {row}, column {column}. There are: {places}."
        )
    offered = [
        (message, button) for message in chat.answers for button in message.buttons if button.pressable
    ]
    fitting = [pair for pair in offered if same_label(user_action.text, pair[1].label.strip())]
    if not fitting:
        labels = ", ".join(button.label for _, button in offered) or "none"
        cause = f"There is no `{user_action.text}` to press. Buttons: {labels}."
        raise Blocked(Reason.BUTTON_MISSING, cause, COMPARE_LABELS if offered else "")
    latest = [pair for pair in fitting if pair[0] is fitting[0][0]]
    message, button = next((pair for pair in latest if pair[1].label.strip() == user_action.text), latest[0])
    return replace(_on(user_action, message, button), text=button.label)


def _of_kind(user_action: UserAction, chat: ChatSoFar, kind: ButtonKind, what: str) -> UserAction:
    message = chat.latest(what, lambda message: any(button.kind is kind for button in message.buttons))
    return _on(user_action, message, next(button for button in message.buttons if button.kind is kind))


def _choose(user_action: UserAction, chat: ChatSoFar) -> UserAction:
    message = chat.latest("menu", lambda message: any(b.kind is ButtonKind.OPTION for b in message.buttons))
    options = {button.label: button for button in message.buttons if button.kind is ButtonKind.OPTION}
    picked = tuple(_pick(value, tuple(options), "option") for value in user_action.values)
    return replace(_on(user_action, message, options[picked[0]]), values=picked)


def user_action_of(user_action: UserAction, spec: Resolved, chat: ChatSoFar) -> UserAction:
    """`deed` has the step's own text and values. Raises `Blocked` if what it acts on is not there."""
    match action := user_action.action:
        case Action.SEND if spec.quotes:
            return _on(user_action, chat.holding(spec.quotes))
        case Action.SEND:
            return _on(user_action, chat.latest()) if spec.step.reply else user_action
        case Action.CLICK:
            return _click(user_action, chat)
        case Action.CHOOSE:
            return _choose(user_action, chat)
        case Action.REACT:
            return _on(user_action, chat.latest())
        case Action.EDIT | Action.DELETE:
            return _on(user_action, chat.prompts[0])
        case Action.FORWARD:
            return _on(user_action, chat.holding(user_action.text))
        case Action.MENU:
            said = sorted([*chat.answers, *chat.prompts], key=lambda message: message.id)
            return _on(user_action, said[-1] if said else chat.latest())
        case Action.FILL:
            if not chat.offer.modal and not chat.conversation.steps[-1].acted:
                return user_action  # Live, only the person can see the modal.
            if not chat.offer.modal:
                raise Blocked(Reason.BUTTON_MISSING, "There is no open modal to fill in.")
            return replace(
                user_action,
                labels=tuple(_pick(label, chat.offer.fields, "field") for label in user_action.labels),
            )
        case Action.VOTE:
            poll = chat.latest("poll", lambda message: message.poll)
            return replace(
                _on(user_action, poll),
                values=tuple(_pick(value, poll.poll, "answer") for value in user_action.values),
            )
        case Action.WEB_APP:
            return _of_kind(user_action, chat, ButtonKind.WEB_APP, "Mini App button")
        case Action.PAY:
            return _of_kind(user_action, chat, ButtonKind.PAY, "invoice")
        case Action.BLOCK | Action.MIGRATE:
            return user_action
        case Action.SLASH | Action.INLINE | Action.SUGGEST | Action.LOCATION | Action.CONTACT:
            return user_action
        case Action.JOIN | Action.LEAVE | Action.HOOK | Action.WAIT | Action.OUTAGE | Action.RECALL:
            return user_action
        case _:
            assert_never(action)
