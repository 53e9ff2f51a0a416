"""What the bot showed in answer to a move, and the shape by which two such screens are told apart."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from harness.core.user_actions import Offer
from harness.core.values import Button
from harness.judge.reading import normal
from harness.judge.turn import Turn

_TELLING = 60
"""A list that grows is still the same screen, so only the start of a text counts."""


def shape_of(text: str) -> str:
    return " ".join(re.sub(r"\S*\d\S*", "0", text).split())[:_TELLING]


def _pressed(turn: Turn) -> str:
    """A step may name its button by its place."""
    began = turn.step.began
    post = turn.judging.ledger.posts.get((began.lane.chat, began.subject or 0))
    place = tuple(turn.spec.values.values())
    buttons = post.as_of(turn.step.at).buttons if post else ()
    return next((b.label for b in buttons if (str(b.row), str(b.column)) == place), began.text)


@dataclass(frozen=True)
class Screen:
    text: str = ""
    own_text: str = ""
    """Without the words that the user has typed."""
    buttons: tuple[Button, ...] = ()
    modal: str = ""
    fields: tuple[str, ...] = ()
    poll: tuple[str, ...] = ()
    answered: bool = False
    pressed: str = ""
    """The label of the button that led here."""

    @classmethod
    def of(cls, turn: Turn) -> Self:
        show, offer = turn.judging.ledger.rules.show, turn.step.offer or Offer()
        text = "\n".join(normal(show(message.text).text) for message in turn.messages)
        typed = {word for prompt in turn.judging.prompts for word in re.findall(r"\w+", prompt[:200])}
        return cls(
            text,
            re.sub(r"\w+", lambda word: "" if word[0] in typed else word[0], text),
            tuple(button for message in turn.messages for button in message.buttons),
            offer.modal,
            offer.fields,
            next((message.poll for message in reversed(turn.messages) if message.poll), ()),
            answered=bool(turn.messages),
            pressed=_pressed(turn),
        )

    @cached_property
    def shape(self) -> str:
        labels = sorted({shape_of(button.label) for button in self.buttons})
        return "|".join([shape_of(self.own_text), *labels, self.modal]) if self.answered else ""
