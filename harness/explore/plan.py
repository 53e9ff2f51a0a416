"""What to try next. It learns from each screen, and prefers what is new.

It does no I/O and reads no clock, so with one seed the same screens always give the same paths.
"""

import heapq
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from harness.authoring.snapshots import varies
from harness.authoring.toml_writing import literal
from harness.core.actions import Action, Trait
from harness.core.labels import distinct
from harness.core.values import Button, ButtonKind, Place, Platform
from harness.explore import help_texts, slash_commands
from harness.explore.coverage import Coverage
from harness.explore.inputs import COMMON_COMMANDS, NUMBER, WORD, fitting_value, odd_values
from harness.explore.moves import Kind, Move, Path
from harness.explore.screens import Screen, shape_of

# How soon a path is tried.
_USUAL, _GREETING, _FIRST, _NEW, _ODD, _FURTHER, _UNLIKELY, _RANDOM = range(8)
_PER_MOVE = 0.1

_LONGEST_PATH = 14
_MOST_BUTTONS, _MOST_WAYS_ON = 12, 4
_NO_COMMAND = "nosuchcommand"
_PREFIXES = ("!", "?", ".", "$", "-", ">", "+", "/")
_SHOWS_A_LIST = re.compile(r"list|show|summary|history|all|view|my|stat|report|export|top|get")

State = tuple[Place, str, str]
"""Where a user is: the place, the command that they last ran, and the shape of the screen."""


class Plan:
    def __init__(self, platform: Platform, seed: int, *, only_openings: bool = False) -> None:
        """`only_openings` keeps to the plain first move of an ordinary user."""
        self.platform, self._random, self._only_openings = platform, random.Random(seed), only_openings
        self.home = Place.DM if platform is Platform.TELEGRAM else Place.GROUP
        self._away = Place.GROUP if platform is Platform.TELEGRAM else Place.DM
        self._prefixes = ["/"] if platform is Platform.TELEGRAM else []
        self.coverage = Coverage()
        self.screens: dict[Path, Screen] = {}
        """Of each path that was walked to its end with nothing raised, in that order."""
        self.stores: list[Path] = []
        """Those that may leave odd text with the bot. Long text is given twice, to outgrow a message."""
        self._queue: list[tuple[float, float, Path]] = []
        self._ranks: dict[Path, float] = {}
        self._taken: set[Path] = set()
        self._deadly: set[tuple[str, str, Kind]] = set()
        self._usages: set[help_texts.Usage] = set()
        self._states: dict[State, Path] = {}
        """With the path that first led there."""
        self._pressed: set[tuple[Place, str, str]] = set()
        self._ways_on: dict[State, list[Move]] = defaultdict(list)
        self._carrying: dict[State, list[Path]] = defaultdict(list)
        self._menus: dict[Move, None] = {}
        """The context-menu commands."""
        self._questions: set[State] = set()
        self._greet()

    def next_paths(self, count: int) -> list[Path]:
        """Empty once there is nothing left that a bot has answered."""
        if len(self._queue) < count:
            self._wander(count)
        paths: list[Path] = []
        while self._queue and len(paths) < count:
            _, _, path = heapq.heappop(self._queue)
            if path not in self._taken and not self.is_deadly(path) and not self._disturbs_others(path):
                self._taken.add(path)
                paths.append(path)
        return paths

    def start_from(self, path: Path) -> None:
        """Such as a check that the project has."""
        for count in range(1, len(path) + 1):
            self._add(_FIRST, path.first(count))

    def it_killed_the_bot(self, path: Path) -> None:
        self._deadly.add((*self._situation(path), path.last_flow.oddity))

    def is_deadly(self, path: Path) -> bool:
        """Each restart takes time, so no move is made where one like it, or a plain one, killed the bot."""
        for part in (path.first(count + 1) for count in range(len(path) if self._deadly else 0)):
            if {
                (*self._situation(part), kind) for kind in (part.last_flow.oddity, Kind.PLAIN)
            } & self._deadly:
                return True
        return False

    def _disturbs_others(self, path: Path) -> bool:
        """All threads have one user and one parent, so a question left open in one is open in all."""
        asking = {flow for _, flow, _ in self._questions}
        return path.place is Place.THREAD and any(move.command in asking - {""} for move in path.moves)

    def _situation(self, path: Path) -> tuple[str, str]:
        """In which its last move is made: the command, and the screen that the command has led to."""
        flow, step = replace(path.last_flow, stranger=False), path.last.step
        before = self.screens.get(flow.first(len(flow) - 1), Screen())
        return path.flow, f"{before.shape} {step.argument if step.action.has(Trait.PRESS) else step.action}"

    def learn_commands(
        self, offered: Mapping[Place, Sequence[str]], options: Mapping[str, list[slash_commands.Option]]
    ) -> None:
        """Those that the bot has registered."""
        for place, names in offered.items():
            for name in names:
                if self.platform is Platform.TELEGRAM:
                    self._learn_usage(help_texts.Usage(name))
                    continue
                self.coverage.saw_command(name)
                at_home = place is self.home or name not in offered[self.home]
                for move in self._ways_to_run(name, options.get(name, [])):
                    if move.kind is Kind.PLAIN:
                        self._add(_FIRST if at_home else _ODD, self._opening(place, move))
                    elif at_home:
                        self._add(_ODD, self._opening(place, move))

    def learn(self, path: Path, screen: Screen) -> None:
        self.screens[path] = screen
        self.coverage.tried(path, screen)
        leads_nowhere = not screen.answered or self.is_usual_answer(path, screen)
        if leads_nowhere and path.moves[1:] == (self._say(WORD),) and path.moves[0].command:
            # So that command asks no question.
            self._add(_FURTHER, Path(Place.THREAD, path.moves[:1]))
        if not screen.answered:
            return
        if path.last.command and path.last.step.action is Action.SEND:
            self._learn_from_command(path, screen)
        if path.is_plain:
            # A bot that repeats an unknown command has not offered it.
            self._read(screen.own_text if leads_nowhere else screen.text)
        if leads_nowhere:
            return
        state = self._state(path)
        if len(path) > 1 and not path.last.command:
            self._went_on(path)
        if state not in self._states:
            self._states[state] = path
            self._look_around(path, screen)
        if path.has(Kind.LONG, Kind.MARKUP, Kind.MEDIA) and not path.has(Kind.EDIT, Kind.AGAIN):
            self._carry(path, state)

    def answered_prompts(self, place: Place) -> list[Move]:
        """Those that the bot answers when they are the first thing that a user does, the likeliest first."""
        paths = [path for path, screen in self.screens.items() if screen.answered and path.is_plain]
        moves = [path.last for path in paths if len(path) == 1 and path.place is place]
        return sorted(moves, key=lambda move: move.command[1:] not in ("help", "start"))

    def finished_paths(self) -> list[Path]:
        """The usual ways to each screen that asks no question."""
        ends = ((state, path) for state, path in self._states.items() if path.is_plain)
        return [path for state, path in ends if state not in self._questions and not self.screens[path].modal]

    def _add(self, rank: float, path: Path) -> None:
        if self._only_openings and not (len(path) == 1 and path.is_plain and path.place is self.home):
            return
        rank += _PER_MOVE * len(path)
        if len(path) <= _LONGEST_PATH and path not in self._taken and rank < self._ranks.get(path, 99):
            self._ranks[path] = rank
            heapq.heappush(self._queue, (rank, self._random.random(), path))

    def _state(self, path: Path) -> State:
        return path.place, path.flow, self.screens[path].shape

    def _say(self, text: str, kind: Kind = Kind.PLAIN, command: str = "") -> Move:
        """On Discord as a person, since most bots ignore other bots, and with no mention before a prefix."""
        if self.platform is Platform.TELEGRAM:
            return Move.of(kind, command, send=text)
        return Move.of(kind, command, send=text, by="person", mention=False)

    def _opening(self, place: Place, move: Move) -> Path:
        """A context menu needs a message to act on."""
        return Path(place, (self._say("hello"), move) if move.step.action is Action.MENU else (move,))

    def _ways_to_run(self, name: str, options: list[slash_commands.Option]) -> Iterable[Move]:
        if name.startswith("/"):
            return slash_commands.ways_to_run(name, options)
        menu = Move.of(command=name, menu=literal(name))
        self._menus[menu] = None
        return [menu]

    def _greet(self) -> None:
        """What a bot says to any text or command comes first, so that all else can be told from it."""
        home = Path(self.home)
        for text in (WORD, NUMBER):
            self._add(_USUAL, home.then(self._say(text)))
            self._add(_USUAL, Path(self._away, (self._say(text),)))
        for prefix in self._prefixes or _PREFIXES:
            for name in (_NO_COMMAND, "start", "help", "ping"):
                move = self._say(prefix + name, command=prefix + name)
                self._add(_USUAL if name == _NO_COMMAND else _GREETING, home.then(move))
        if self.platform is Platform.DISCORD:
            for text in ("help", "hello"):
                self._add(_FIRST, home.then(self._say(text).changed(mention=True)))
        else:
            self._guess_commands("/")
        for move in self._odd_answers():
            self._add(_ODD, home.then(move))

    def _guess_commands(self, prefix: str, names: Sequence[str] = COMMON_COMMANDS) -> None:
        for move in (self._say(prefix + name, command=prefix + name) for name in names):
            self._add(_NEW, Path(self.home, (move,)))
            if self._away is Place.GROUP:
                self._add(_ODD, Path(self._away, (move,)))

    def _usual_shapes(self, place: Place) -> set[str]:
        """The bot's answers to any text, and to a command that it lacks."""
        unknown = (prefix + _NO_COMMAND for prefix in self._prefixes)
        moves = [self._say(WORD), self._say(NUMBER), *(self._say(name, command=name) for name in unknown)]
        paths = (Path(each, (move,)) for move in moves for each in (place, self.home))
        return {self.screens[path].shape for path in paths if path in self.screens}

    def is_usual_answer(self, path: Path, screen: Screen) -> bool:
        is_greeting = len(path) == 1 and path.last in (self._say(WORD), self._say(NUMBER))
        return not is_greeting and screen.shape in self._usual_shapes(path.place)

    def _learn_from_command(self, path: Path, screen: Screen) -> None:
        command, prefix = path.last.command, path.last.command[0]
        if command.endswith(_NO_COMMAND) or screen.shape in self._usual_shapes(path.place):
            return
        if prefix not in self._prefixes and prefix in _PREFIXES:
            self._prefixes.append(prefix)
            self._guess_commands(prefix)
        if command[1:] == "help":
            names = help_texts.listed_names(screen.text)
            self._guess_commands(prefix, names)
            # Many a command is silent without its argument.
            for listed, word in product((prefix + name for name in names), (WORD, NUMBER)):
                self._add(_NEW, Path(self.home, (self._say(f"{listed} {word}", command=listed),)))
        self._learn_usage(help_texts.Usage(command))
        bare = self.screens.get(Path(path.place, (self._say(command, command=command),)))
        if len(path) == 1 and path.is_plain and (bare is None or bare.shape != screen.shape):
            self._vary_arguments(_ODD, command, path.last.step.argument.split()[1:])

    def _read(self, text: str) -> None:
        for usage in help_texts.usages(text, self._prefixes):
            self._learn_usage(usage)
        for example in help_texts.examples(text):
            if not example.startswith(tuple(self._prefixes)):
                self._learn_usage(help_texts.Usage("", tuple(example.split())))

    def _learn_usage(self, usage: help_texts.Usage) -> None:
        if usage in self._usages:
            return
        self._usages.add(usage)
        command, home = usage.command, Path(self.home)
        if command:
            self.coverage.saw_command(command)
        plain = self._say(literal(" ".join([command, *usage.arguments]).strip()), command=command)
        self._add(_NEW if usage.arguments else _FIRST, home.then(plain))
        if usage.arguments:
            self._vary_arguments(_UNLIKELY if command else _ODD, command, literal(list(usage.arguments)))
            return
        for arguments in (WORD, NUMBER, f"{NUMBER} {WORD}"):
            self._add(_NEW + 0.5, home.then(self._say(f"{command} {arguments}", command=command)))
        self._vary_arguments(_UNLIKELY, command, [WORD])
        self._add(_ODD, Path(self._away, (plain,)))

    def _vary_arguments(self, rank: float, command: str, arguments: Sequence[str]) -> None:
        for index in range(len(arguments)):
            for kind, value in odd_values(self.platform):
                typed = " ".join([command, *arguments[:index], value, *arguments[index + 1 :]]).strip()
                self._add(rank, Path(self.home, (self._say(typed, kind, command),)))

    def _look_around(self, path: Path, screen: Screen) -> None:
        """At a screen that is new."""
        soon = _NEW if path.is_plain and path.place is self.home else _FURTHER
        if soon == _NEW:
            self._add(_ODD + 0.5, replace(path, stranger=True))
        for move in self._presses(path, screen):
            self._add(soon, path.then(move))
        if screen.modal:
            for move in self._fillings(screen.fields):
                self._add(soon if move.kind is Kind.PLAIN else soon + 1, path.then(move))
            return
        for menu in self._menus if path.last.step.action is not Action.MENU else ():
            self._add(soon + 0.5, path.then(menu))
        if screen.poll:
            self._add(soon, path.then(Move.of(vote=literal(distinct(screen.poll)[0]))))
        question = screen.text[-200:]
        for text in (WORD, NUMBER, fitting_value(question), *help_texts.examples(question)):
            self._add(soon + 0.5, path.then(self._say(literal(text))))
        self._misbehave(path, soon + 1)

    def _misbehave(self, path: Path, rank: float) -> None:
        last = path.last
        if last.step.action is Action.SEND and last.step.argument:
            edit = {"edit" if key == "send" else key: value for key, value in last.table.items()}
            self._add(rank, path.then(Move.of(Kind.EDIT, **edit | {"edit": f"{last.step.argument} x"})))
        if last.step.action.has(Trait.PRESS) and last.step.action is not Action.FILL:
            self._add(rank, path.then(replace(last, kind=Kind.AGAIN)))
        if last.step.action is Action.CLICK:
            self._add(rank, path.first(len(path) - 1).then(replace(last.changed(times=2), kind=Kind.AGAIN)))
        if last.command and path.is_plain:
            self._add(rank + 1, path.then(last))
        for move in self._odd_answers():
            self._add(rank + 2, path.then(move))

    def _odd_answers(self) -> Iterator[Move]:
        yield from (self._say(value, kind) for kind, value in odd_values(self.platform))
        by: dict[str, Any] = {"by": "person", "mention": False} if self.platform is Platform.DISCORD else {}
        for kind in ("photo", "sticker") if self.platform is Platform.TELEGRAM else ("photo",):
            yield Move.of(Kind.MEDIA, attach={"kind": kind}, **by)

    def _presses(self, path: Path, screen: Screen) -> Iterator[Move]:
        """Of buttons that differ only in a number, as in a calendar, the first and the last."""
        alike: dict[str, list[Button]] = defaultdict(list)
        for button in screen.buttons:
            if button.pressable and button.kind in (ButtonKind.BUTTON, ButtonKind.OPTION):
                alike[shape_of(button.label)].append(button)
        for label, buttons in list(alike.items())[:_MOST_BUTTONS]:
            self.coverage.saw_button(buttons[0].label)
            if (path.place, screen.shape, label) not in self._pressed:
                self._pressed.add((path.place, screen.shape, label))
                yield from (_press(each, screen) for each in dict.fromkeys((buttons[0], buttons[-1])))

    def _fillings(self, fields: Sequence[str]) -> Iterator[Move]:
        usual = {label: fitting_value(label) for label in fields}
        yield Move.of(fill=usual)
        yield Move.of(fill=dict.fromkeys(fields, NUMBER))
        for label in fields:
            for kind, value in [(Kind.WRONG, ""), *odd_values(self.platform, typed=False)]:
                yield Move.of(kind, fill=usual | {label: value})

    def _went_on(self, path: Path) -> None:
        """Its last move led on from the screen before, so that screen asks a question or offers a choice."""
        before = path.first(len(path) - 1)
        if before not in self.screens or path.last.kind is not Kind.PLAIN:
            return
        state = self._state(before)
        if path.last.step.action is Action.SEND and state not in self._questions:
            self._questions.add(state)
            for move in self._odd_answers():
                self._add(_ODD if path.place is self.home else _UNLIKELY, before.then(move))
        ways = self._ways_on[state]
        if path.last not in ways and len(ways) < _MOST_WAYS_ON and self._state(path) != state:
            ways.append(path.last)
            for carrier in self._carrying[state]:
                self._add(_ODD, carrier.then(path.last))

    def _carry(self, path: Path, state: State) -> None:
        """Odd text does its harm later: when the dialogue ends, or when a list shows what was stored."""
        odd = [move for move in path.moves if move.kind is not Kind.PLAIN]
        others = self._carrying[state]
        if any(odd == [move for move in other.moves if move.kind is not Kind.PLAIN] for other in others):
            return
        others.append(path)
        for move in self._ways_on[state]:
            self._add(_ODD, path.then(move))
        is_one_flow = sum(bool(move.command) for move in path.moves) <= 1
        has_ended = not self._ways_on[state] and state not in self._questions
        if is_one_flow and has_ended and not path.has(Kind.MEDIA) and self._took_it(path):
            stored = path.then(*path.moves) if path.has(Kind.LONG) else path
            self.stores.insert(0 if path.has(Kind.LONG) else len(self.stores), stored)
            for read in self.answered_prompts(path.place):
                if read.command and read.step.argument == read.command != path.flow:
                    self._add(
                        _ODD + 0.3 if _SHOWS_A_LIST.search(read.command) else _UNLIKELY, stored.then(read)
                    )

    def _took_it(self, path: Path) -> bool:
        """A command that answers as it does with no argument has stored nothing."""
        bare = Path(path.place, (self._say(path.flow, command=path.flow),)) if path.flow else None
        return bare not in self.screens or self.screens[bare].shape != self.screens[path].shape

    def _wander(self, count: int) -> None:
        """One user who does several things, and may go back to a button of the first."""
        known = [path for path, screen in self.screens.items() if screen.answered and len(path) <= 4]
        for _ in range(3 * count if known else 0):
            first = self._random.choice(known)
            alike = [path for path in known if (path.place, path.stranger) == (first.place, first.stranger)]
            path = first.then(*self._random.choice(alike).moves)
            if buttons := [button for button in self.screens[first].buttons if button.pressable]:
                path = path.then(
                    replace(_press(self._random.choice(buttons), self.screens[first]), kind=Kind.AGAIN)
                )
            self._add(_RANDOM, path)


def _press(button: Button, screen: Screen) -> Move:
    label = button.label.strip()
    is_unique = [other.label.strip() for other in screen.buttons].count(label) == 1
    if button.kind is ButtonKind.OPTION and is_unique:
        return Move.of(choose=literal(label))
    if not is_unique or not label.strip("\u200b") or varies(label):
        return Move.of(click={"row": button.row, "column": button.column})
    return Move.of(click=literal(label))
