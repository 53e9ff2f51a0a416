"""Presses and commands that the bot did not acknowledge before the explorer moved on."""

from harness.core.actions import Trait
from harness.core.values import Platform
from harness.explore import faults
from harness.explore.faults import Fault
from harness.explore.moves import Kind, Path
from harness.explore.screens import Screen


class Acknowledgements:
    def __init__(self, platform: Platform) -> None:
        self._needs_one = Trait.PRESS | Trait.COMMAND if platform is Platform.DISCORD else Trait.PRESS
        self._heeded: set[str] = set()
        """The commands in which some press was acknowledged."""
        self._missed: dict[Path, Screen] = {}

    def note(self, path: Path, screen: Screen, *, acknowledged: bool) -> None:
        action = path.last.step.action
        if acknowledged and action.has(Trait.PRESS):
            self._heeded.add(path.flow)
        elif not acknowledged and action.has(self._needs_one):
            self._missed[path] = screen

    def doubtful(self) -> dict[Fault, list[Path]]:
        """A game may ignore a press on purpose. So one that changed nothing counts only if the button was
        new, and the bot heeded no other press in that command.
        """
        found: dict[Fault, list[Path]] = {}
        for path, screen in self._missed.items():
            was_ignored = path.last.step.action.has(Trait.PRESS) and not screen.answered
            if not was_ignored or (path.last.kind is Kind.PLAIN and path.flow not in self._heeded):
                found.setdefault(faults.unanswered(path), []).append(path)
        return found
