"""Asking git. It may not be installed, and the folder may be in no repository."""

import os
import subprocess
from pathlib import Path


def git(cwd: Path, *args: str, stdin: str = "") -> str | None:
    """What it printed, or None if it failed. File names come back as `os.listdir` would give them."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *args],
            cwd=cwd,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=120,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
