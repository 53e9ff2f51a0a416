"""From matrices and the command line's selection to cells."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.core.results import CellId
from harness.core.values import Platform
from harness.errors import InputError
from harness.matrix.checks import Check, Matrix
from harness.matrix.load import MOST_CELLS
from harness.matrix.validate import nearest


@dataclass(frozen=True, slots=True)
class PlannedCell:
    id: CellId
    check: Check
    named: bool = False
    """The user asked for it by name, so it may wait for a person."""


def cells_of(check: Check, platforms: Sequence[Platform]) -> list[CellId]:
    return [
        CellId(platform, place, check.name, check.matrix, check.digest)
        for platform in platforms
        if platform in check.table.platforms
        for place in check.table.where
    ]


def selects(pattern: str, cell: CellId) -> bool:
    """A check's name, `place/check` or `platform/place/check`; each part may use `*`."""
    wanted = pattern.strip().split("/")
    parts = cell.name.split("/")[-len(wanted) :]
    return len(wanted) <= 3 and all(map(fnmatchcase, parts, wanted))


def offers(matrix: Matrix, pattern: str) -> bool:
    return any(selects(pattern, id) for check in matrix.checks for id in cells_of(check, list(Platform)))


def select(
    matrices: Sequence[Matrix],
    platforms: Sequence[Platform],
    names: Sequence[str] = (),
    level: int | None = None,
) -> list[PlannedCell]:
    """With `names`, those checks; with `level`, every check up to it; with both, either."""
    offered = [(id, c) for matrix in matrices for c in matrix.checks for id in cells_of(c, platforms)]
    for name in names:
        if not any(selects(name, id) for id, _ in offered):
            known = sorted({id.check for id, _ in offered})
            raise InputError(
                f"no check on {' or '.join(platforms)} matches `{name}` in {_listed(matrices)}",
                f"{nearest(name.split('/')[-1], known)}`harness list` shows the checks.",
            )
    cells = []
    for id, check in offered:
        patterns = [name for name in names if selects(name, id)]
        # A wildcard must not start a check that could ping a whole server.
        named = any(name.strip().split("/")[-1] == check.name for name in patterns)
        by_level = not names if level is None else check.table.level <= level
        if named or ((patterns or by_level) and not check.table.opt_in):
            cells.append(PlannedCell(id, check, named))
    if not cells:
        raise InputError(
            f"nothing in {_listed(matrices)} is selected on {' or '.join(platforms)}",
            "`harness list` shows each check's platforms and level.",
        )
    if len(cells) > MOST_CELLS:
        cause = f"the selection has {len(cells):,} cells, over the limit of {MOST_CELLS:,} cells"
        raise InputError(cause, "Select fewer checks, and split the rest over several runs.")
    return cells


def _listed(matrices: Sequence[Matrix]) -> str:
    return ", ".join(f"`{matrix.name}`" for matrix in matrices)


def _key(cell: CellId) -> tuple[str, str, str, str]:
    return (cell.platform, cell.matrix, cell.check, cell.place)


def shard(cells: Sequence[CellId], index: int, count: int) -> set[CellId]:
    """Every `count`-th cell in name order: even, and the same wherever and however the run is started."""
    return set(sorted(cells, key=_key)[index - 1 :: count])


def selection_digest(cells: Sequence[CellId]) -> str:
    return hashlib.sha256("\n".join(sorted("/".join(_key(cell)) for cell in cells)).encode()).hexdigest()
