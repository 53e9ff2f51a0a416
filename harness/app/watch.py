"""`--watch`: run again whenever a file is saved."""

import gc
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import watchfiles

from harness.core.reasons import Status
from harness.errors import HarnessError, ungrouped
from harness.files.home import private_dir
from harness.run.execute import Interrupted, execute, selected_cells
from harness.run.request import Listener, Outcome, RunRequest

_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_NOT_EDITS = ("~", ".swp", ".swx", ".tmp", ".pyc", ".log", ".out")
"""What an editor or a program leaves beside a file, and where our own output may be going."""
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".ex", ".java", ".sh")
_QUIET_MS = 25
"""An editor saves in several writes."""


def is_watched(path: Path) -> bool:
    """`path` is from the project's folder."""
    is_foreign = any(name.startswith(".") or name in _INSTALLED for name in path.parts[:-1])
    is_hidden = path.name.startswith(".") and not path.name.startswith(".env")
    return not (is_foreign or is_hidden or path.name.endswith(_NOT_EDITS) or path.name in _INSTALLED)


@dataclass
class Watch:
    root: Path
    load: Callable[[], RunRequest]
    """Reads the project and the matrices anew."""
    progress: Callable[[], AbstractContextManager[Listener]]
    show: Callable[[RunRequest, Outcome], None]
    tell: Callable[[str], None]

    _saved: anyio.Event = field(default_factory=anyio.Event)
    _failed: set[str] = field(default_factory=set)
    _transcripts: Path | None = None
    _bot_writes: list[Path] = field(default_factory=list)
    """Where the running bot's own writes reach the disk."""

    async def run(self, interrupt: anyio.Event) -> None:
        async def stop() -> None:
            await interrupt.wait()
            self._saved.set()

        with ungrouped():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(stop)
                tasks.start_soon(self._notice_saves)
                while not interrupt.is_set():
                    self._saved = anyio.Event()
                    try:
                        await self._round()
                    except HarnessError as error:
                        self.tell(f"error: {error}")
                    await self._rest()
                tasks.cancel_scope.cancel()

    async def _notice_saves(self) -> None:
        root = self.root.resolve()

        def is_an_edit(change: watchfiles.Change, name: str) -> bool:
            path = Path(name)
            is_the_bots = any(map(path.is_relative_to, self._bot_writes)) and path.suffix not in _CODE
            return is_watched(path.relative_to(root)) and not is_the_bots and not path.is_dir()

        changes = watchfiles.awatch(
            root, watch_filter=is_an_edit, step=_QUIET_MS, ignore_permission_denied=True
        )
        async for _ in changes:
            self._saved.set()

    async def _rest(self) -> None:
        # A round's sandbox holds every upload, in objects that refer to each other.
        gc.collect()
        if self._bot_writes:
            # The last of what the bot saved as it stopped is still to be heard of.
            await anyio.sleep(10 * _QUIET_MS / 1000)
            self._bot_writes = []
        if not self._saved.is_set():
            self.tell("\nWaiting for a file to be saved. Ctrl-C ends.")
        await self._saved.wait()

    async def _round(self) -> None:
        """The cells that failed last time, and if those pass, all. Each run has a new sandbox and bot."""
        # A run makes its folder for proofs as it begins.
        request = replace(self.load(), write_proofs=False, proof_dir=private_dir(self.root))
        isolation = request.isolation
        self._bot_writes = isolation.kept_paths(self.root) if isolation.enabled else [self.root.resolve()]
        names = [cell.id.name for cell in selected_cells(request)]
        again = tuple(name for name in names if name in self._failed)
        parts = [request]
        if 0 < len(again) < len(names):
            parts.insert(0, replace(request, checks=again, level=None, shard=None))
        for part in parts:
            outcome = None
            with suppress(Interrupted), self.progress() as listener:
                outcome = await execute(part, listener, self._saved)
            if outcome is None or outcome.interrupted:
                return
            if self._transcripts:
                shutil.rmtree(self._transcripts, ignore_errors=True)
            self._transcripts = outcome.transcript_dir
            self.show(part, outcome)
            self._failed = {c.id.name for c in outcome.cells if c.status in (Status.FAILED, Status.BLOCKED)}
            if self._failed:
                return
