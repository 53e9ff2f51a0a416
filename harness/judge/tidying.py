"""A bot may delete its answer, or take its buttons away, some time after the user has had it."""

from dataclasses import replace

from harness.core.values import Message
from harness.judge.turn import Item, Turn

_IN_TRANSIT = 0.3
"""What we learn of this soon after a step's end may have happened before it."""


def before_tidying(turn: Turn, ended: float) -> Turn:
    """The turn, with what the bot tidied away after the step had settled put back."""
    return turn.keeping([_put_back(item, ended + _IN_TRANSIT) for item in turn.items])


def _put_back(item: Item, settled: float) -> Item:
    post = item.post
    if post.first.at > settled or post.deleted_at <= settled:
        return item
    then = post.as_of(settled)
    if not item.alive or _pressable(item.message) < _pressable(then):
        return replace(item, message=then, alive=True)
    return item


def _pressable(message: Message) -> int:
    return sum(button.pressable for button in message.buttons)
