"""One step of a recording: what the user did, what the bot showed, and what is expected of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.authoring.snapshots import Played, recorded_steps
from harness.authoring.toml_writing import Expectation, expect_table
from harness.matrix.model import Expect, Step
from harness.matrix.resolve import Resolved

SNAPSHOT = "exactly"
ANY_REPLY = ("reply", "true")


@dataclass(frozen=True, slots=True)
class Edits:
    """What the user has changed. Whatever they have left alone goes on following the answer."""

    snapshot: tuple[Expectation, ...] | None = None
    others: tuple[Expectation, ...] | None = None
    dropped: bool = False


@dataclass(eq=False)
class RecordedStep:
    written: dict[str, Any]
    """Its keys as it was taken, with no expectations."""
    step: Step
    spec: Resolved
    edits: Edits = field(default_factory=Edits)
    refused: bool = False
    shown: list[str] = field(default_factory=list)
    """The snapshot of the answer. Empty if a guard flagged it."""
    proposed: list[Expectation] = field(default_factory=list)
    """Besides the snapshot."""
    general: dict[str, Any] = field(default_factory=dict)
    """Like `written`, with variables for the bot's ids, and with the snapshot as an expectation."""
    captured: dict[str, str] = field(default_factory=dict)
    """The variables that the user's own expectations set."""
    holds: dict[Expectation, bool | None] = field(default_factory=dict)
    """Whether the answer meets each of the user's expectations. None: only a run can tell."""
    unchecked: list[str] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    """What the bot did meanwhile besides answering, which nothing is proposed for."""
    model: list[dict[str, Any]] = field(default_factory=list)
    overlaps: bool = False
    answered_in: float = 0.0
    thinking: float = 0.0
    """For how long the user, as the model, kept the bot waiting."""
    asking: int = 0
    """How many of its calls are waiting for the user."""
    remark: str = ""
    doubt: str = ""
    """What is amiss with the answer so far."""

    @property
    def dropped(self) -> bool:
        return self.refused or self.edits.dropped

    @property
    def edited(self) -> bool:
        return self.edits.snapshot is not None or self.edits.others is not None

    @property
    def snapshot(self) -> list[Expectation]:
        if self.edits.snapshot is not None:
            return list(self.edits.snapshot)
        return [(SNAPSHOT, text) for text in self.general.get("expect", {}).get(SNAPSHOT, ())]

    @property
    def others(self) -> list[Expectation]:
        return self.proposed if self.edits.others is None else list(self.edits.others)

    @property
    def expect(self) -> list[Expectation]:
        return [*self.snapshot, *self.others]

    @property
    def table(self) -> dict[str, Any]:
        keys = {key: value for key, value in (self.general or self.written).items() if key != "expect"}
        extra = {"overlap": self.overlaps, "model": self.model, "expect": expect_table(self.expect)}
        return keys | {key: value for key, value in extra.items() if value}

    @property
    def for_the_judge(self) -> Step:
        """A step that expects something keeps its answer from a `wait` after it, as it will in a run."""
        return self._answered if self.shown or self.others else self.step

    @cached_property
    def _answered(self) -> Step:
        return self.step.model_copy(update={"expect": Expect(reply=True)})

    def edited_to(self, expectations: Sequence[Expectation]) -> Edits:
        snapshot = [each for each in expectations if each[0] == SNAPSHOT]
        others = [each for each in expectations if each[0] != SNAPSHOT]
        return Edits(
            self.edits.snapshot if snapshot == self.snapshot else tuple(snapshot),
            self.edits.others if others == self.others else tuple(others),
        )


def generalize(steps: Sequence[RecordedStep]) -> None:
    """Work out each step's `general`. An id that a later step uses changes how an earlier one is written."""
    played = [Played(step.written, step.shown, step.captured, step.edits.snapshot is None) for step in steps]
    for step, general in zip(steps, recorded_steps(played), strict=True):
        step.general = general
