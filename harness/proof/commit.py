"""Which build of the bot a proof is for."""

import os
import re
from pathlib import Path

from harness.errors import InputError
from harness.proof.git import git

DIRTY = "-dirty"

_SHA = re.compile(r"[0-9a-f]{4,64}")
# Pruning committed proofs does not change the bot.
_NOT_PROOFS = (":(top)", *(f":(top,exclude,glob)**/{folder}/*Z-*" for folder in ("live", "sandbox")))


def current_commit(cwd: Path) -> str | None:
    """HEAD, with `-dirty` added when tracked files differ from it. Outside git, the commit that CI names."""
    head = _resolve("HEAD", cwd)
    if head is None:
        named = os.environ.get("GITHUB_SHA", "").lower()
        return named if _SHA.fullmatch(named) else None
    changes = git(cwd, "status", "--porcelain", "--untracked-files=no", "--", *_NOT_PROOFS)
    return head if changes == "" else head + DIRTY


def tested_commit(named: str | None, cwd: Path, *, sandbox: bool) -> str | None:
    """A live run is told which build is deployed. The sandbox's bot is the checkout, whatever it is told."""
    if named and not (sandbox and _resolve("HEAD", cwd)):
        return named
    current = current_commit(cwd)
    if named and current and not current.startswith(named.lower()):
        raise InputError(
            f"--commit {named[:12]} is not what is checked out: the sandbox would test {current[:12]}",
            f"Run `git checkout {named[:12]}` first, or leave out --commit.",
        )
    return current


def parse_commit(text: str, cwd: Path) -> str:
    """Git is asked first: a tag such as 20250101 looks like a SHA. The bot's repository may be another."""
    text = text.strip()
    if commit := text and _resolve(text, cwd):
        return commit
    if _SHA.fullmatch(text.lower()):
        return text.lower()
    raise InputError(
        f"--commit {text[:60]!r} is not a commit",
        "Give a SHA of 4 to 64 hex digits, or a tag or branch of this repository.",
    )


def _resolve(name: str, cwd: Path) -> str | None:
    found = git(cwd, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return found.strip() if found and _SHA.fullmatch(found.strip()) else None
