"""Protecting an account across runs: one run at a time, and no call while a long flood wait lasts."""

import hashlib
import json
import os
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from filelock import FileLock, Timeout

from harness.core.reasons import Reason
from harness.errors import Blocked, InputError
from harness.files import atomic
from harness.redact import scrub

# Long enough for a run that is just ending to let go.
_LOCK_WAIT = 1.0
_VERSION = 1


class AccountLock:
    def __init__(self, stem: Path) -> None:
        self._file = stem.with_suffix(".wait")

    def remember_wait(self, seconds: float) -> None:
        record = {"version": _VERSION, "until": time.time() + seconds}
        # The wait is obeyed in this run whether or not the disk has room for it.
        with suppress(OSError):
            atomic.replace(self._file, json.dumps(record).encode(), 0o600)

    def require_no_wait(self) -> None:
        try:
            left = float(json.loads(self._file.read_bytes())["until"]) - time.time()
        except (OSError, ValueError, KeyError, TypeError):
            return
        if left > 0:
            raise Blocked(
                Reason.RATE_LIMITED,
                f"Telegram told this account to wait, and {left:.0f} s of that are left. Nothing was sent.",
                f"Run again after that: earlier calls can lengthen the wait. It is noted in {self._file}.",
            )
        with suppress(OSError):
            self._file.unlink()


@asynccontextmanager
async def lock_account(credential: bytes, what: str, state_dir: Path | None) -> AsyncIterator[AccountLock]:
    """The system frees the lock when its process ends, however it ends."""
    stem = _folder(state_dir) / f"telegram-{hashlib.sha256(b'custody ' + credential).hexdigest()[:24]}"
    holder = stem.with_suffix(".holder")
    lock = FileLock(stem.with_suffix(".lock"), mode=0o600, thread_local=False)
    give_up = anyio.current_time() + _LOCK_WAIT
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if anyio.current_time() > give_up:
                raise InputError(
                    f"{what} is in use by {_read(holder)}.",
                    "Wait for that run or stop it. Runs side by side need an account each.",
                ) from None
            await anyio.sleep(0.05)
    try:
        with suppress(OSError):
            holder.write_text(_this_process(), encoding="utf-8", errors="replace")
        held = AccountLock(stem)
        held.require_no_wait()
        yield held
    finally:
        with suppress(OSError):
            holder.unlink()
        lock.release()


def _folder(state_dir: Path | None) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    # A container often has no home folder that can be written to.
    spare = Path(tempfile.gettempdir(), f"harness-state-{os.getuid() if hasattr(os, 'getuid') else 0}")
    choices = [state_dir] if state_dir else [home / "harness", spare]
    for folder in choices:
        with suppress(OSError):
            if folder.is_absolute() or state_dir:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if os.access(folder, os.W_OK):
                    return folder
    raise InputError(
        f"The lock of the Telegram account cannot be kept in {choices[0]}.",
        "Set XDG_STATE_HOME to a folder that can be written to.",
    )


def _this_process() -> str:
    # Only the subcommand: the other arguments may hold a secret.
    command = " ".join([Path(sys.argv[0]).name.replace("__main__.py", "harness"), *sys.argv[1:2]])
    since = time.strftime("%Y-%m-%d %H:%M:%S")
    return scrub(
        f"process {os.getpid()} on {socket.gethostname()} (`{command}` in {Path.cwd()}, since {since})"
    )


def _read(holder: Path) -> str:
    with suppress(OSError):
        return holder.read_text(encoding="utf-8", errors="replace") or "another run"
    return "another run"
