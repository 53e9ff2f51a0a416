"""Finding matrices, by built-in name, file or folder, and loading them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType

from harness.errors import InputError
from harness.files import toml
from harness.files.media import misfit
from harness.files.text import read_text
from harness.matrix.checks import SETUP, Check, Loc, Matrix
from harness.matrix.model import CheckTable, Defaults, Guards, MatrixTable, Step
from harness.matrix.validate import nearest, validate

MOST_CELLS = 5000
LARGEST_UPLOAD = 10 * 2**20

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel; beside it in a checkout.
_BUILTIN = _PACKAGE / "matrices" if (_PACKAGE / "matrices").is_dir() else _PACKAGE.parent / "matrices"
NOT_MATRICES = frozenset({"harness.toml", "secrets.toml", "secrets.example.toml", "pyproject.toml"})
_NONE: Mapping[str, str] = MappingProxyType({})


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _BUILTIN.glob("*.toml"))


def load_matrix(
    name_or_path: str | Path,
    variables: Mapping[str, str] = _NONE,
    root: Path = Path(),
    *,
    allow_unset: bool = False,
) -> Matrix:
    """A built-in name, a path, or the name of a file in `root/matrices`."""
    name = str(name_or_path)
    if isinstance(name_or_path, str) and name in builtin_names():
        text = read_text(_BUILTIN / f"{name}.toml")
        return parse_matrix(
            text, f"matrices/{name}.toml", variables, origin=name, folder=_BUILTIN, allow_unset=allow_unset
        )
    path = _find(name, root)
    if path.name == "secrets.toml":
        raise InputError(f"{path} is a secrets file, not a matrix", "Name a file with [[check]] tables.")
    return parse_matrix(read_text(path), str(path), variables, folder=path.parent, allow_unset=allow_unset)


def load_matrices(
    names: Iterable[str | Path],
    variables: Mapping[str, str] = _NONE,
    root: Path = Path(),
    *,
    allow_unset: bool = False,
) -> list[Matrix]:
    """As `load_matrix`, and a folder stands for the matrices in it.

    `allow_unset` is for reading them without running them, when variables may have no value.
    """
    matrices: dict[str, Matrix] = {}
    for name in names:
        folder = root / name
        if str(name) not in builtin_names() and folder.is_dir():
            found = _load_folder(folder, variables, allow_unset)
        else:
            found = [load_matrix(name, variables, root, allow_unset=allow_unset)]
        for matrix in found:
            first = matrices.setdefault(matrix.name, matrix)
            if first.text != matrix.text:
                raise InputError(
                    f"{first.origin} and {matrix.origin} are both named `{matrix.name}`",
                    "Give one of them another `name`.",
                )
    return list(matrices.values())


def _load_folder(folder: Path, variables: Mapping[str, str], allow_unset: bool) -> list[Matrix]:
    matrices = []
    for path in sorted(folder.glob("*.toml")):
        if path.is_symlink() or not path.is_file() or path.name in NOT_MATRICES:
            continue
        try:
            matrices.append(load_matrix(path, variables, allow_unset=allow_unset))
        except InputError:
            if path.exists():  # An editor or a repair may remove a file while we list them.
                raise
    if not matrices:
        raise InputError(f"{folder} contains no matrix", "Put a .toml file with [[check]] tables in it.")
    return matrices


def _find(name: str, root: Path) -> Path:
    for path in (root / name, root / f"{name}.toml", root / "matrices" / f"{name}.toml"):
        if path.exists():
            return path
    known = builtin_names()
    raise InputError(
        f"there is no matrix `{name}`: it is neither a file nor built in",
        f"{nearest(name, known)}Give a path, or one of: {', '.join(known)}.",
    )


def parse_matrix(
    text: str,
    name: str,
    variables: Mapping[str, str] = _NONE,
    *,
    origin: str | None = None,
    folder: Path | None = None,
    allow_unset: bool = False,
) -> Matrix:
    """`attach` paths are read below `folder`; with none, they are left unread."""
    document = toml.parse(text, name)
    _refuse_early(document)
    table = document.validate(MatrixTable)
    if "nonce" in table.vars:
        raise document.error(("vars", "nonce"), "`nonce` is always random", "Use another name.")
    matrix = table.name or re.sub(r"[^\w .-]+|^\W+", "_", Path(name).stem)[:100]
    merged = {**table.vars, **variables}
    setup = []
    for first, part in _setup_parts(table):
        places = [("setup", first + number) for number in range(len(part.step))]
        files = _read_files(document, places, part, folder) if folder else {}
        setup.append(
            Check(matrix, _inherit(part, table.defaults), table.vars, merged, document, first, files)
        )
        validate(setup[-1], allow_unset=allow_unset)
    checks: dict[str, Check] = {}
    for index, written in enumerate(table.check):
        if written.name in checks:
            cause = f"an earlier check is also named `{written.name}`"
            raise document.error(("check", index, "name"), cause, "Give each check its own name.")
        locs = [("check", index, "step", number) for number in range(len(written.step))]
        files = _read_files(document, locs, written, folder) if folder else {}
        inherited = _inherit(written, table.defaults)
        check = Check(matrix, inherited, table.vars, merged, document, index, files, tuple(setup))
        validate(check, allow_unset=allow_unset)
        checks[check.name] = check
    return Matrix(matrix, table.description, tuple(checks.values()), origin or name, text)


def _setup_parts(table: MatrixTable) -> Iterator[tuple[int, CheckTable]]:
    """A run of steps in one place is one conversation. Each comes with its first step's index."""
    first = 0
    for (where, platforms), run in itertools.groupby(table.setup, lambda step: (step.where, step.platforms)):
        steps = tuple(
            Step.model_construct(**{key: getattr(each, key) for key in Step.model_fields}) for each in run
        )
        part = CheckTable.model_construct(
            name=SETUP, where=(where,), platforms=platforms, level=4, step=steps
        )
        yield first, part
        first += len(steps)


def _refuse_early(document: toml.Document) -> None:
    version, checks = document.data.get("version", 1), document.data.get("check")
    if isinstance(version, int) and version > 1:
        cause = f"this matrix is format version {version}, and this harness reads version 1"
        raise document.error(("version",), cause, "Upgrade the harness, or write `version = 1`.")
    if isinstance(checks, list) and len(checks) > MOST_CELLS:
        cause = f"this matrix has more than the limit of {MOST_CELLS:,} cells"
        raise document.error(("check", MOST_CELLS), cause, "Split it into several runs.")


def _inherit(check: CheckTable, defaults: Defaults) -> CheckTable:
    guards = defaults.guards.model_dump(exclude_unset=True) | check.guards.model_dump(exclude_unset=True)
    unset = defaults.model_fields_set - check.model_fields_set
    merged = check.model_copy(
        update={key: getattr(defaults, key) for key in unset}
        | {"guards": Guards(**guards), "never": defaults.never + check.never}
        | {"notices": defaults.notices + check.notices}
        | {"expected_errors": defaults.expected_errors + check.expected_errors}
        | {"where": tuple(dict.fromkeys(check.where)), "platforms": tuple(dict.fromkeys(check.platforms))}
    )
    # Errors use the written keys to tell a check's own line from the line in [defaults].
    merged.model_fields_set.intersection_update(check.model_fields_set)
    return merged


def _read_files(
    document: toml.Document, locs: Iterable[Loc], check: CheckTable, folder: Path
) -> dict[str, bytes]:
    files = {}
    for place, step in zip(locs, check.step, strict=True):
        for written, kind in ((file.path, file.kind) for file in step.attach if file.path):
            loc, path = (*place, "attach"), folder / written.replace("\\", "/")
            try:
                # A matrix from a pull request must not be able to send whatever this machine can read.
                inside = path.resolve().relative_to(folder.resolve())
                if inside.name == "secrets.toml" or any(part.startswith(".") for part in inside.parts):
                    raise ValueError
            except ValueError:
                cause = f"{written} is a hidden or secrets file, or is not below the matrix's folder"
                raise document.error(loc, cause, "Copy the file beside the matrix.") from None
            if not path.is_file():
                raise document.error(
                    loc, f"there is no file {path}", "Paths are relative to the matrix's folder."
                )
            if path.stat().st_size > LARGEST_UPLOAD:
                raise document.error(loc, f"{written} is over the limit of 10 MiB", "Attach a smaller file.")
            files[written] = path.read_bytes()
            if problem := misfit(files[written], kind):
                raise document.error(loc, f"{written} {problem}", "Convert it, or leave `kind` out.")
    return files
