"""Which of the bot's commands and buttons were seen, and which were tried."""

from dataclasses import dataclass, field

from harness.core.actions import Trait
from harness.explore.moves import Path
from harness.explore.screens import Screen, shape_of


@dataclass
class Coverage:
    _commands: dict[str, None] = field(default_factory=dict)
    _buttons: dict[str, str] = field(default_factory=dict)
    """A label by its shape."""
    _run: set[str] = field(default_factory=set)
    _pressed: set[str] = field(default_factory=set)
    _screens: set[str] = field(default_factory=set)

    def saw_command(self, name: str) -> None:
        self._commands[name] = None

    def saw_button(self, label: str) -> None:
        self._buttons.setdefault(shape_of(label), label)

    def tried(self, path: Path, screen: Screen) -> None:
        self._run.add(path.last.command)
        if path.last.step.action.has(Trait.PRESS):
            self._pressed.add(shape_of(screen.pressed))
        if screen.answered:
            self._screens.add(screen.shape)

    def as_json(self) -> dict[str, object]:
        commands, buttons = self.commands, self.buttons
        return {"commands": commands.as_json(), "buttons": buttons.as_json(), "screens": len(self._screens)}

    @property
    def commands(self) -> "Reached":
        return Reached(list(self._commands), [name for name in self._commands if name not in self._run])

    @property
    def buttons(self) -> "Reached":
        missed = [label for shape, label in self._buttons.items() if shape not in self._pressed]
        return Reached(list(self._buttons.values()), missed)


@dataclass(frozen=True, slots=True)
class Reached:
    seen: list[str]
    never_reached: list[str]

    @property
    def tried(self) -> list[str]:
        return [name for name in self.seen if name not in self.never_reached]

    def as_json(self) -> dict[str, list[str]]:
        return {"seen": self.seen, "tried": self.tried, "never_reached": self.never_reached}
