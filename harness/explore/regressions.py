"""`--record`: the paths on which the bot behaved, as checks that expect the same again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.authoring.snapshots import Played, recorded_steps
from harness.core.reasons import Status
from harness.explore.ground import open_ground
from harness.explore.moves import Path
from harness.explore.search import Search
from harness.explore.writing import check_text, matrix_text, name_of
from harness.matrix.load import parse_matrix
from harness.run.execute import execute
from harness.run.request import Listener

_MOST_CHECKS = 40
_MOST_RUNS = 3
_SETTLE = 0.3


async def regression_checks(search: Search, names: list[str]) -> tuple[list[str], int]:
    """Their TOML, and how many more were left out because a run did not pass them. Adds to `names`."""
    paths = _good_paths(search)
    if not paths:
        return [], 0
    # In another order and so as other users, so that a name or a count of all users is seen to vary.
    first, second = await _play(search, paths), await _play(search, paths[::-1])
    checks = {}
    for path in (path for path in paths if path in first and path in second):
        steps = recorded_steps(first[path], second[path])
        if "expect" in steps[-1]:
            names.append(name_of(path, names))
            checks[names[-1]] = check_text(names[-1], search.platform, path, steps, timeout="10s")
    passing = await _passing_together(search, checks)
    return list(passing.values()), len(paths) - len(passing)


def _good_paths(search: Search) -> list[Path]:
    """Those that led to a new screen and leave no question open. Reads come before the writes they show."""

    def is_sound(path: Path) -> bool:
        return not any(search.sightings.on_path.get(path.first(count + 1)) for count in range(len(path)))

    paths = [path for path in search.plan.finished_paths() if is_sound(path)]
    beginnings = {path.first(count) for path in paths for count in range(1, len(path))}
    return sorted((path for path in paths if path not in beginnings), key=len)[:_MOST_CHECKS]


async def _play(search: Search, paths: Sequence[Path]) -> dict[Path, list[Played]]:
    lanes = Counter(path.place for path in paths)
    async with open_ground(search.request, search.platform, lanes, search.patience, Listener()) as ground:
        walkers = await ground.walkers(paths)
        while not ground.is_down and (moving := [walker for walker in walkers if walker.left]):
            await ground.move(moving)
        return {walker.path: walker.played() for walker in walkers if walker.taken == len(walker.path)}


async def _passing_together(search: Search, checks: dict[str, str]) -> dict[str, str]:
    """A run has one user take them in turn, so one check may change what another is shown."""
    timeout, settle = 2 * search.patience.seconds + 1, max(_SETTLE, search.patience.seconds / 2)
    request = replace(
        search.request, platforms=(search.platform,), store=False, timeout=timeout, settle=settle
    )
    for _ in range(_MOST_RUNS):
        if not checks:
            break
        matrix = parse_matrix(
            matrix_text("", "recorded", list(checks.values()), search.request.matrices), "recorded.toml"
        )
        cells = (await execute(replace(request, matrices=(matrix,)))).cells
        failed = {cell.id.check for cell in cells if cell.status is not Status.PASSED}
        if not failed:
            return checks
        checks = {name: text for name, text in checks.items() if name not in failed}
    return {}
