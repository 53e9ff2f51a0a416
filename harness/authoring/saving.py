"""Adding a check to a matrix of the project. What the file held stays as it was, byte for byte."""

import stat
from collections.abc import Mapping
from pathlib import Path

from harness.authoring.toml_writing import without_place
from harness.config.project import Project
from harness.errors import InputError
from harness.files import atomic, toml
from harness.files.problems import FileError
from harness.files.text import decode, read_bytes
from harness.matrix.load import NOT_MATRICES, parse_matrix
from harness.run.masking import holds_configured_secret

_DEFAULT = "matrices/recorded.toml"


def matrix_path(root: Path, typed: str) -> Path:
    try:
        inside = (
            (root / Path(typed.strip().replace("\\", "/")).expanduser()).resolve().relative_to(root.resolve())
        )
    except (ValueError, OSError, RuntimeError):
        raise InputError(f"{typed} is not inside the project.", f"Give a path such as {_DEFAULT}.") from None
    hidden = any(part.startswith(".") for part in inside.parts)
    if inside.suffix != ".toml" or inside.name.lower() in NOT_MATRICES or hidden:
        raise InputError(
            f"{typed or 'An empty name'} cannot be a matrix.", f"Give a path such as {_DEFAULT}."
        )
    return inside


def suggested(project: Project) -> list[str]:
    """The project's own matrices come first, since `harness run` finds a check there."""
    found = []
    for entry in (*(Path(entry).absolute() for entry in project.matrices), project.root / "matrices"):
        for path in sorted(entry.glob("*.toml")) if entry.is_dir() else filter(Path.is_file, [entry]):
            if path.is_relative_to(project.root) and path.name not in NOT_MATRICES:
                found.append(path.relative_to(project.root).as_posix())
    return list(dict.fromkeys([*found, _DEFAULT]))


def _appended(data: bytes, text: str, check: str) -> bytes:
    """With the file's own line ends."""
    end = next((end for end in ("\r\n", "\n", "\r") if end.encode() in data), "\n")
    gap = "" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
    return data + (gap + check).replace("\n", end).encode()


def _with_check(data: bytes, file: str, check: str, name: str, variables: Mapping[str, str]) -> bytes:
    def checks(text: str) -> list[tuple[str, str]]:
        return [
            (each.name, each.digest) for each in parse_matrix(text, file, variables, allow_unset=True).checks
        ]

    if b"\0" in data:
        raise InputError(
            f"{file} is not UTF-8, so nothing can be added to it.", "Save it as UTF-8, and try again."
        )
    text = decode(data, file)
    before = checks(text) if "check" in map(str.lower, toml.parse(text, file).data) else []
    if name in dict(before):
        raise InputError(f"{file} already has a check named `{name}`.", "Give this one another name.")
    whole = _appended(data, text, check)
    try:
        cause = "" if checks(decode(whole, file))[:-1] == before else "its own checks would change"
    except FileError as error:
        cause = error.problems[0].cause
    if cause:
        fix = "Save it in a new file, or in a matrix whose checks are [[check]] tables."
        raise InputError(f"The check cannot be added to the end of {file}: {cause}.", fix)
    return whole


def _missing_files(folder: Path, sent: Mapping[str, bytes]) -> dict[Path, bytes]:
    """Of the files that the check sends, those that are not beside the matrix yet."""
    missing = {}
    for name, content in sent.items():
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"The check sends {name}, which leads out of the matrix's folder.", "Choose another folder."
            )
        if not path.exists():
            missing[path] = content
        elif path.read_bytes() != content:
            raise InputError(
                f"The check sends {name}, and another file has that path.", "Choose another folder."
            )
    return missing


def save(
    root: Path, typed: str, check: str, files: Mapping[str, bytes], variables: Mapping[str, str]
) -> Path:
    """Also writes the files that the check sends. Returns the matrix's path from the root."""
    inside = matrix_path(root, typed)
    path, shown = root / inside, inside.as_posix()
    if holds_configured_secret(check):
        raise InputError("The check holds a secret, so it was not saved.", "Take out the step that has it.")
    with without_place():
        (new,) = parse_matrix(check, "recorded.toml", variables).checks
    try:
        data = read_bytes(path) if path.exists() else b""
        whole = _with_check(data, shown, check, new.name, variables)
        sent = {file.path: files[file.path] for step in new.table.step for file in step.attach if file.path}
        for target, content in _missing_files(path.parent, sent).items():
            target.parent.mkdir(parents=True, exist_ok=True)
            atomic.create(target, content)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            atomic.require_writable(path)
            atomic.replace(path, whole, stat.S_IMODE(path.stat().st_mode))
        else:
            atomic.create(path, whole)
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.", "Choose another path.") from None
    return inside
