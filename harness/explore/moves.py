"""What the explorer can do: a move is one step of a check, and a path is all that one fresh user does."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from harness.core.actions import Trait
from harness.core.values import Place
from harness.matrix.model import Step


class Kind(StrEnum):
    """What is unusual about a move."""

    PLAIN = "plain"
    WRONG = "wrong"
    """A word for a number, a negative or a huge one, or nothing at all."""
    MARKUP = "markup"
    LONG = "long"
    MEDIA = "media"
    EDIT = "edit"
    AGAIN = "again"
    """A double tap, or a press on a button that an earlier answer left behind."""


def _words(length: int) -> str:
    """Numbered, so that no two parts of it look like a message that was sent twice."""
    return " ".join(f"w{number}" for number in range(length))[: length - 1] + "z"


LONG_TEXTS = {f"text_{length}": _words(length) for length in (300, 1100, 1950, 2100, 3000, 4040)}
"""Variables, so that a written check stays readable. Each length is just past or short of a limit."""
STRANGER = {"name": "Zoë_ *[`<b> &", "username": False, "language": "de"}
"""The profile of the member who takes a stranger's path."""


@dataclass(frozen=True)
class Move:
    keys: str
    """The step's table as JSON, so that a move can be a key."""
    kind: Kind = Kind.PLAIN
    command: str = ""
    """The command that it runs, without arguments."""

    @classmethod
    def of(cls, kind: Kind = Kind.PLAIN, command: str = "", **table: Any) -> Self:
        return cls(json.dumps(table), kind, command)

    @property
    def table(self) -> dict[str, Any]:
        table: dict[str, Any] = json.loads(self.keys)
        return table

    @cached_property
    def step(self) -> Step:
        return Step.model_validate(self.table)

    def changed(self, **keys: Any) -> Self:
        return replace(self, keys=json.dumps(self.table | keys))


@dataclass(frozen=True)
class Path:
    place: Place
    moves: tuple[Move, ...] = ()
    stranger: bool = False
    """It is taken by a member with no rights."""

    def __len__(self) -> int:
        return len(self.moves)

    def then(self, *moves: Move) -> Self:
        return replace(self, moves=(*self.moves, *moves))

    def first(self, count: int) -> Self:
        return replace(self, moves=self.moves[:count])

    @property
    def last(self) -> Move:
        return self.moves[-1]

    @property
    def tables(self) -> list[dict[str, Any]]:
        """Its steps, as a matrix has them."""
        return [move.table | ({"by": "other"} if self.stranger else {}) for move in self.moves]

    @property
    def flow(self) -> str:
        """The command that the last move belongs to."""
        return next((move.command for move in reversed(self.moves) if move.command), "")

    @property
    def last_flow(self) -> Self:
        """From its last command on."""
        start = max((index for index, move in enumerate(self.moves) if move.command), default=0)
        return replace(self, moves=self.moves[start:])

    @property
    def oddity(self) -> Kind:
        """The kind of its latest move that is not plain."""
        return next((move.kind for move in reversed(self.moves) if move.kind is not Kind.PLAIN), Kind.PLAIN)

    @property
    def is_plain(self) -> bool:
        return not self.stranger and all(move.kind is Kind.PLAIN for move in self.moves)

    @property
    def can_begin(self) -> bool:
        """Its first move needs no earlier message."""
        return not self.moves[0].step.action.has(Trait.ON_ANSWER | Trait.ON_PROMPT)

    def has(self, *kinds: Kind) -> bool:
        return any(move.kind in kinds for move in self.moves)


def shortest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (path.stranger, len(path), sum(len(m.keys) for m in path.moves)))
