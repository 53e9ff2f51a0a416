"""The project's own checks, as paths to go on from."""

from collections.abc import Iterator
from itertools import takewhile

from harness.core.actions import PASSIVE, Action, By, Trait
from harness.core.values import Place, Platform
from harness.explore.moves import Kind, Move, Path
from harness.explore.writing import filled
from harness.matrix import templates
from harness.matrix.checks import Check, Matrix, texts
from harness.matrix.load import load_matrices
from harness.matrix.model import Step
from harness.run.request import RunRequest

_MOST = 40


def own_matrices(request: RunRequest) -> tuple[Matrix, ...]:
    """Those that harness.toml names, or else those in the folder `matrices`."""
    folder = request.project.root / "matrices"
    names = request.project.matrices or ([str(folder)] if any(folder.glob("*.toml")) else [])
    return tuple(load_matrices(names, request.variables))


def existing_paths(request: RunRequest, platform: Platform) -> list[Path]:
    checks = (check for matrix in request.matrices for check in matrix.checks)
    paths = [
        path for check in checks if platform in check.table.platforms for path in _paths(check, platform)
    ]
    return paths[:_MOST]


def _paths(check: Check, platform: Platform) -> Iterator[Path]:
    """Up to the first step that needs more than one user in one chat."""
    steps = takewhile(lambda step: _is_simple(step, check), check.table.step)
    moves = tuple(_move(step, check) for step in steps)
    home = Place.DM if platform is Platform.TELEGRAM else Place.GROUP
    for place in check.table.where if moves and not check.table.opt_in else ():
        yield Path(home if place is Place.ANY else place, moves)


def _is_simple(step: Step, check: Check) -> bool:
    used = {name for _, text in texts(_action(step)) for name in templates.names(text)}
    acts_alone = step.action not in (*PASSIVE, Action.RECALL) and not step.action.has(Trait.MEMBERSHIP)
    is_plain = acts_alone and not (step.lane or step.attach or step.actor is By.OTHER)
    return is_plain and used <= {"nonce", *check.variables}


def _action(step: Step) -> dict[str, object]:
    return step.model_dump(
        mode="json", exclude_defaults=True, include={step.action, "mention", "reply", "by"}
    )


def _move(step: Step, check: Check) -> Move:
    table = filled(_action(step), check.variables)
    first_word = step.argument.partition(" ")[0]
    is_command = step.action.has(Trait.WORDS) and first_word[:1] in "/!?.$" and first_word[1:2].isalpha()
    return Move.of(Kind.PLAIN, first_word if is_command else "", **table)
