"""Hooks for the checks that need a file in Lemon's working folder."""

from contextlib import suppress
from pathlib import Path

from harness.core.reasons import Reason
from harness.errors import Blocked
from harness.run.request import Hook, HookCall
from harness.sandbox.isolation.enclosure import Launch


class Workdir:
    def __init__(self, root: Path) -> None:
        self._folder = root.absolute() / "tmp"
        self._folder_is_ours = not self._folder.exists()

    @property
    def hooks(self) -> dict[str, Hook]:
        return {
            "lemon_file_create": self._create,
            "lemon_file_change": self._change,
            "lemon_file_is_restored": self._is_restored,
            "lemon_file_remove": self._remove,
        }

    def _path(self, call: HookCall) -> Path:
        return self._folder / f"harness-{call.variables['nonce']}.txt"

    def _reached(self, call: HookCall) -> Path:
        """In the sandbox the file is among the bot's own, which are dropped after the run."""
        launch = _launch(call)
        return launch.reach(self._path(call)) if launch else self._path(call)

    async def _create(self, call: HookCall) -> dict[str, str]:
        self._write(call, "original")
        launch, path = _launch(call), str(self._path(call))
        return {"file": launch.moved(path) if launch else path}

    async def _change(self, call: HookCall) -> None:
        self._write(call, "changed")

    def _write(self, call: HookCall, state: str) -> None:
        try:
            self._reached(call).parent.mkdir(exist_ok=True)
            self._reached(call).write_bytes(_content(call, state))
        except OSError as error:
            cause = f"A file cannot be written in {self._folder}: {error.strerror}."
            raise Blocked(
                Reason.HOOK_FAILED, cause, "Give --workdir the folder in which Lemon works."
            ) from None

    async def _is_restored(self, call: HookCall) -> None:
        with suppress(OSError):
            if self._reached(call).read_bytes() == _content(call, "original"):
                return
        raise Blocked(
            Reason.WRONG_EFFECT, "The bot said that it restored the file, but the file is not as it was."
        )

    async def _remove(self, call: HookCall) -> None:
        with suppress(OSError):
            self._reached(call).unlink(missing_ok=True)
            if self._folder_is_ours:
                self._reached(call).parent.rmdir()


def _launch(call: HookCall) -> Launch | None:
    sandbox = call.context.sandbox
    return sandbox.hook_launch(call.cell.platform) if sandbox else None


def _content(call: HookCall, state: str) -> bytes:
    return f"{state}-{call.variables['nonce']}\n".encode()
