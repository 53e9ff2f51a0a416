"""Whether a file that holds secrets is kept from others."""

import os
import shlex
import subprocess
from pathlib import Path

from harness.files.problems import Problem


def exposures(path: Path) -> list[Problem]:
    found = []
    name = shlex.quote(str(path))
    if os.name == "posix" and (mode := path.stat().st_mode & 0o777) & 0o044:
        found.append(
            Problem(str(path), None, f"is readable by others (mode {mode:o})", f"Run: chmod 600 {name}")
        )
    if is_tracked(path):
        fix = f"Run: git rm --cached {name}, add it to .gitignore, and replace any secret that was pushed."
        found.append(Problem(str(path), None, "is tracked by git", fix))
    return found


def is_tracked(path: Path) -> bool:
    path = path.resolve()
    if not any(os.path.lexists(folder / ".git") for folder in path.parents):
        return False
    ask = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--", path.name]
    try:
        return bool(subprocess.run(ask, cwd=path.parent, capture_output=True, timeout=10).stdout)
    except (OSError, subprocess.TimeoutExpired):
        return False
