"""What each action acts on: from a step and the chat so far to an action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import assert_never

from harness.core.actions import Action
from harness.core.labels import distinct
from harness.core.reasons import Reason
from harness.core.user_actions import Offer, UserAction
from harness.core.values import Button, ButtonKind, Menu, MenuKind, Message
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
        raise Blocked(Reason.WRONG_TEXT, f"No message of this conversation contains `{text}`.")


def _fitting(wanted: str, labels: Sequence[str]) -> list[int]:
    """The places of the labels that it could mean. An exact fit rules out the near ones."""
    for names in (distinct(labels), labels):
        if exact := [at for at, name in enumerate(names) if name.strip() == wanted]:
            return exact
    return [at for at, label in enumerate(labels) if same_label(wanted, label.strip())]


def _place_of(wanted: str, offered: Sequence[str], what: str) -> int:
    fitting = _fitting(wanted, offered)
    if not fitting:
        raise Blocked(
            Reason.BUTTON_MISSING,
            f"There is no {what} `{wanted}`. There are: {', '.join(offered) or 'none'}.",
        )
    if len(fitting) > 1:
        names = " or ".join(f"`{distinct(offered)[at]}`" for at in fitting)
        raise Blocked(Reason.AMBIGUOUS_LABEL, f"More than one {what} matches `{wanted}`.", f"Write {names}.")
    return fitting[0]


def _pick(wanted: str, offered: Sequence[str], what: str) -> str:
    return distinct(offered)[_place_of(wanted, offered, what)]


def _on(user_action: UserAction, message: Message, button: Button | None = None) -> UserAction:
    return replace(user_action, lane=message.lane, subject=message.id, button=button)


def _click(user_action: UserAction, chat: ChatSoFar) -> UserAction:
    row, column = map(int, user_action.values) if user_action.values else (0, 0)
    if results := chat.offer.choices:
        if column != 1 or row > len(results):
            row = _place_of(user_action.text, results, "inline result") + 1
        return replace(user_action, text=results[row - 1], values=(str(row), "1"))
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
    message = fitting[0][0]
    near = [button for holder, button in fitting if holder is message]
    buttons = [button for button in near if button.label.strip() == user_action.text] or near
    if len(buttons) > 1 and buttons[0].row:
        places = " or ".join(f"`{{ row = {each.row}, column = {each.column} }}`" for each in buttons[:3])
        cause = f"The message has {len(buttons)} buttons that match `{user_action.text}`."
        raise Blocked(Reason.AMBIGUOUS_LABEL, cause, f"Name one by its place, such as {places}.")
    return replace(_on(user_action, message, buttons[0]), text=buttons[0].label)


def _of_kind(user_action: UserAction, chat: ChatSoFar, kind: ButtonKind, what: str) -> UserAction:
    message = chat.latest(what, lambda message: any(button.kind is kind for button in message.buttons))
    return _on(user_action, message, next(button for button in message.buttons if button.kind is kind))


def _labels(menu: Menu) -> list[str]:
    return [option.label for option in menu.options]


def _menus_named(message: Message, name: int | str | None) -> list[Menu]:
    if name is None:
        return list(message.menus)
    if isinstance(name, int):
        return list(message.menus[name - 1 : name])
    return [menu for menu in message.menus if same_label(name, menu.placeholder.strip())]


def menus_offering(wanted: Sequence[str], menus: Sequence[Menu]) -> list[Menu]:
    """A menu of users, roles or channels lists none, so it fits whatever no other menu has."""
    usable = [menu for menu in menus if not menu.disabled]
    listing = [menu for menu in usable if all(_fitting(value, _labels(menu)) for value in wanted)]
    return listing or [menu for menu in usable if menu.kind is not MenuKind.OPTIONS]


def _choose(user_action: UserAction, name: int | str | None, chat: ChatSoFar) -> UserAction:
    what = "menu" if name is None else f"message with the menu `{name}`"
    message = chat.latest(what, lambda message: _menus_named(message, name))
    menus = _menus_named(message, name)
    fitting = menus_offering(user_action.values, menus)
    if len(fitting) > 1:
        numbers = " or ".join(f"`in_menu = {message.menus.index(menu) + 1}`" for menu in fitting)
        cause = f"{len(fitting)} menus of the message could take `{', '.join(user_action.values)}`."
        raise Blocked(Reason.AMBIGUOUS_LABEL, cause, f"Add {numbers} to the step.")
    if not fitting:
        listed = "; ".join("(disabled) " * menu.disabled + ", ".join(_labels(menu)) for menu in menus)
        cause = f"There is no option `{', '.join(user_action.values)}`. There are: {listed}."
        raise Blocked(Reason.BUTTON_MISSING, cause)
    (menu,) = fitting
    picked = user_action.values
    if menu.kind is MenuKind.OPTIONS:
        picked = tuple(_pick(value, _labels(menu), "option") for value in picked)
    button = Button(picked[0], kind=ButtonKind.OPTION, row=menu.row)
    return replace(_on(user_action, message, button), values=picked)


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
            return _choose(user_action, spec.in_menu, chat)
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
