"""Asking the judge about a recording, so that the Check panel says what a run would."""

import re
from collections.abc import Mapping, Sequence

from harness.authoring.draft import check_of_steps
from harness.authoring.toml_writing import (
    Expectation,
    expect_table,
    step_of,
)
from harness.core.actions import Trait
from harness.errors import HarnessError, InputError
from harness.judge.expectations import captures, unmet
from harness.judge.reading import SlowPattern
from harness.judge.records import Conversation
from harness.judge.step import answer
from harness.judge.turn import Judging, Turn
from harness.matrix.checks import Check
from harness.matrix.model import EFFECTS, Step
from harness.matrix.resolve import Overrides, Resolved, Unresolved, resolve
from harness.page.recorded_step import RecordedStep
from harness.run.platform_session import PlatformSession

NAME = "chat"
MOST_STEPS = 100
"""Later ones are taken and guarded, and not recorded."""

_CAPTURE = re.compile(r"\{\?\w|\(\?P?<\w")


class StepJudge:
    def __init__(
        self,
        session: PlatformSession,
        conversation: Conversation,
        steps: list[RecordedStep],
        files: dict[str, bytes],
    ) -> None:
        """`steps` and `files` are the recording's own, and grow with it."""
        self._session, self._recording = session, session.recording
        self._conversation, self._steps, self._files = conversation, steps, files

    @property
    def recorded(self) -> dict[int, RecordedStep]:
        begun = self._steps[: min(MOST_STEPS, len(self._conversation.steps))]
        return {index: taken for index, taken in enumerate(begun) if not taken.dropped}

    def check(self, steps: list[Step]) -> Check:
        return check_of_steps(steps, self._session.request.variables, self._files, matrix=NAME)

    def resolve(self, step: Step, captured: Mapping[str, str] | None = None) -> Resolved:
        variables = {
            **self._session.request.variables,
            **self._conversation.began.variables,
            **(captured or {}),
        }
        try:
            return resolve(self.check([step]), 0, variables, Overrides(None, self._session.request.settle))
        except Unresolved as error:
            raise InputError(f"{error}.", "For the text itself, double the braces.") from None

    def judging(self, index: int = -1, spec: Resolved | None = None) -> Judging:
        """With `spec` in place of the step that was taken."""
        steps, specs = [taken.for_the_judge for taken in self._steps], [taken.spec for taken in self._steps]
        if spec:
            steps[index], specs[index] = spec.step, spec
        return Judging(self._recording.ledger, self._conversation, self.check(steps), specs)

    def turn(self, index: int, now: float) -> Turn:
        is_interaction = self._steps[index].step.action.has(Trait.INTERACTION)
        return answer(self.judging(), index, now) if is_interaction else self.judging().turn(index, now)

    def _judged(
        self, index: int, expectations: Sequence[Expectation], now: float, captured: Mapping[str, str]
    ) -> Turn:
        step = step_of(self._steps[index].written | {"expect": expect_table(expectations)})
        return answer(self.judging(index, self.resolve(step, captured)), index, now)

    def holds(
        self,
        index: int,
        expectations: Sequence[Expectation],
        now: float,
        captured: Mapping[str, str] | None = None,
    ) -> bool | None:
        """Of expectations with one key. None if only a run can tell."""
        key = expectations[0][0]
        try:
            turn = self._judged(index, expectations, now, captured or {})
            if turn.spec.step.needs_model or key in EFFECTS:
                return None
            if key == "never":
                return not turn.reading.contains(turn.spec.expect.never[0])
            return not turn.messages if key == "silence" else unmet(turn) is None
        except (HarnessError, SlowPattern):
            return False

    def captured_before(self, index: int) -> dict[str, str]:
        """The variables that the earlier steps would have set in a run that went as this talk did."""
        captured: dict[str, str] = {}
        for earlier, taken in self.recorded.items():
            if earlier < index:
                captured |= self._captures(earlier, taken.expect, captured)
        return captured

    def _captures(
        self, index: int, expectations: Sequence[Expectation], captured: Mapping[str, str]
    ) -> dict[str, str]:
        if not any(_CAPTURE.search(typed) for _, typed in expectations):
            return {}
        try:
            return captures(self._judged(index, expectations, self._recording.now(), captured))
        except (HarnessError, SlowPattern):
            return {}

    def judge_edits(self) -> bool:
        """Returns whether the user's own expectations now capture something else."""
        captured: dict[str, str] = {}
        changed, now = False, self._recording.now()
        for index, taken in self.recorded.items():
            if taken.edited:
                taken.holds = {each: self.holds(index, [each], now, captured) for each in taken.others}
                if taken.edits.snapshot:
                    taken.holds |= dict.fromkeys(
                        taken.snapshot, self.holds(index, taken.snapshot, now, captured)
                    )
                own = self._captures(index, [*(taken.edits.snapshot or ()), *taken.others], captured)
                changed, taken.captured = changed or own != taken.captured, own
            captured |= self._captures(index, taken.expect, captured)
        return changed
