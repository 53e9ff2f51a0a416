"""A check that is written one step at a time. A line of Python stands where a matrix's line would."""

import inspect
import linecache
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from harness.files import toml
from harness.files.outline import Outline
from harness.files.toml import Document
from harness.matrix.checks import Check, Loc
from harness.matrix.effects import ProfileTable
from harness.matrix.model import CheckTable, Defaults, Expect, Step
from harness.matrix.validate import validate

OPEN_END = Step(send="…", expect=Expect(reply=True))
"""Stands for the steps that are still to come."""
_ANY_CHECK = CheckTable.model_construct(name="chat", level=4, step=())
"""Of the highest level, as whoever takes the steps says how long they may take."""
_NO_DOCUMENT = toml.parse("", "chat")
_OWN_CODE = str(Path(__file__).parent.parent) + os.sep


def check_of_steps(
    steps: Sequence[Step],
    variables: Mapping[str, str],
    files: Mapping[str, bytes],
    *,
    table: CheckTable = _ANY_CHECK,
    document: Document = _NO_DOCUMENT,
    matrix: str = "recorded",
) -> Check:
    """A check that no file holds."""
    return Check(
        matrix, table.model_copy(update={"step": tuple(steps)}), {}, variables, document, 0, dict(files)
    )


class CallSite(Document):
    """The caller's line, as a document in which everything stands on that line."""

    def __init__(self, data: dict[str, Any]) -> None:
        frame = inspect.currentframe()
        while frame and frame.f_back and frame.f_code.co_filename.startswith(_OWN_CODE):
            frame = frame.f_back
        assert frame is not None
        path, self._number = Path(frame.f_code.co_filename), frame.f_lineno
        self._typed = linecache.getline(str(path), self._number).strip()
        name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        super().__init__(str(name), "", data, Outline(""), secret=False)

    def line(self, loc: Loc) -> int:
        return self._number

    def source(self, line: int) -> str:
        return self._typed


class _Options(Defaults):
    profile: ProfileTable | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    table: CheckTable
    variables: Mapping[str, str]
    opened: CallSite
    steps: tuple[tuple[Step, CallSite], ...] = ()
    files: tuple[tuple[str, bytes], ...] = ()

    @classmethod
    def begin(cls, name: str, defaults: dict[str, Any], variables: Mapping[str, str]) -> Self:
        site = CallSite(defaults)
        table = _ANY_CHECK.model_copy(update={"name": name, **dict(site.validate(_Options))})
        draft = cls(table, variables, site)
        validate(draft.check(open_ended=True), unfinished=True)
        return draft

    def then(self, written: dict[str, Any], attach: Mapping[str, str | bytes], kind: str) -> Self:
        """Raises `InputError` for a step that a matrix could not hold either."""
        if not isinstance(attach, Mapping):
            cause = "`attach` must give each file's content by its name"
            raise CallSite(written).error((), cause, 'Write attach={"notes.txt": "text or bytes"}.')
        keys = [f"{len(self.steps)}.{number}" for number in range(len(attach))]
        contents = (data.encode() if isinstance(data, str) else data for data in attach.values())
        files = [{"name": name, "path": key, "kind": kind} for name, key in zip(attach, keys, strict=True)]
        site = CallSite(written | {"attach": files})
        if not all(isinstance(data, str | bytes) for data in attach.values()):
            raise site.error(
                (), "a file in `attach` must be text or bytes", "For a path, use `read_bytes()`."
            )
        draft = replace(
            self,
            steps=(*self.steps, (site.validate(Step), site)),
            files=(*self.files, *zip(keys, contents, strict=True)),
        )
        validate(draft.check(open_ended=True), unfinished=True)
        return draft

    def with_control(self) -> Self:
        """Once the control prompt has been sent, later steps must come after it."""
        added = self.check().steps[len(self.steps) :]
        return replace(self, steps=(*self.steps, *((step, self.steps[-1][1]) for step in added)))

    def check(self, *, open_ended: bool = False, shown: int | None = None) -> Check:
        """Its errors and failures point at the step `shown`, or else at the last."""
        steps = [step for step, _ in self.steps]
        if open_ended:
            steps.append(OPEN_END)
        sites = [self.opened, *(site for _, site in self.steps[: None if shown is None else shown + 1])]
        return check_of_steps(
            steps, self.variables, dict(self.files), table=self.table, document=sites[-1], matrix="python"
        )
