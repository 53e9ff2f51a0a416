"""Mistakes in a file, each with its place."""

from dataclasses import dataclass

from harness.errors import InputError

_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int | None
    cause: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class FileError(InputError):
    """One or more problems. As an `InputError` it reads as a list of the first few."""

    def __init__(self, *problems: Problem) -> None:
        *earlier, last = problems[:_MOST_SHOWN]
        lines = [f"{problem}\n  fix: {problem.fix}" if problem.fix else str(problem) for problem in earlier]
        hidden = len(problems) - _MOST_SHOWN
        lines.append(f"{last} (and {hidden} more after this)" if hidden > 0 else str(last))
        super().__init__("\n".join(lines), last.fix)
        self.problems = problems
